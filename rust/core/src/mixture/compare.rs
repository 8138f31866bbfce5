//! How far one mixture is from another. Both are first scaled to a total weight of 1.

use std::f64::consts::{LN_2, TAU};

use super::Mixture;
use super::pair::Component;
use super::sample::draw;
use super::table::{Records, Slots};
use crate::error::require;
use crate::prepared::{Normal, Routine, Stage};
use crate::runtime::{advance, checkpoint, foresee, map, ranges, task_len};
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, simd};
use crate::{Error, Result, Runtime};

/// A Monte Carlo estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean over the samples.
    pub value: f64,
    /// The standard error of that mean.
    pub standard_error: f64,
}

impl Estimate {
    /// Of the mean of a − b.
    pub(super) fn of_difference(a: &[f64], b: &[f64]) -> Self {
        let (n, differences) = (a.len() as f64, a.iter().zip(b).map(|(a, b)| a - b));
        let value = differences.clone().sum::<f64>() / n;
        let squares: f64 = differences.map(|x| (x - value).powi(2)).sum();
        Self { value, standard_error: (squares / (n * (n - 1.0))).sqrt() }
    }
}

/// KL(p ‖ q) in nats: the mean of log p − log q over `samples` points of p, which depend only on p and the seed.
///
/// ```
/// use gaussgeo::{Gaussians, Mixture, Runtime, mixture_kl};
///
/// let p = Mixture::new(&[1.0], Gaussians::new(1, &[0.0], &[1.0])?)?;
/// let q = Mixture::new(&[1.0], Gaussians::new(1, &[1.0], &[1.0])?)?;
/// let kl = mixture_kl(&p, &q, 10_000, 0, &Runtime::new())?;
/// assert!((kl.value - 0.5).abs() < 4.0 * kl.standard_error);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn mixture_kl(p: &Mixture, q: &Mixture, samples: usize, seed: u64, runtime: &Runtime) -> Result<Estimate> {
    q.components.require_dim(p.dim())?;
    require!(samples >= 2, "expected at least 2 samples, not {samples}");
    runtime.run(|| {
        let points = draw(&Records::new(p, "p")?, samples, seed)?;
        let estimate = Estimate::of_difference(&p.log_density(&points, "p")?, &q.log_density(&points, "q")?);
        if !estimate.standard_error.is_finite() {
            return Err(Error::OutOfRange("the mixtures are too far apart for double precision".into()));
        }
        Ok(estimate)
    })
}

/// The integrated squared error ∫(p − q)², in closed form and quadratic time. Its error is rounding in ∫p² + ∫q².
pub fn mixture_ise(p: &Mixture, q: &Mixture, runtime: &Runtime) -> Result<f64> {
    q.components.require_dim(p.dim())?;
    runtime.run(|| {
        let (p, q) = (with_log_weights(p, "p")?, with_log_weights(q, "q")?);
        // No product of two components exceeds the largest square, so nothing overflows in this unit.
        let d = p.slots.0 as f64;
        let rows = [&p, &q].into_iter().flat_map(|records| records.values.chunks(records.slots.count()));
        let squares = rows.map(|row| 2.0 * row[Slots::WEIGHT] - row[Slots::HALF_LOG_DET] - 0.5 * d * LN_2);
        let log_unit = squares.fold(f64::NEG_INFINITY, f64::max);
        foresee(p.len() * (p.len() + q.len()) + q.len() * q.len());
        let error = overlap(&p, &p, log_unit)? + overlap(&q, &q, log_unit)? - 2.0 * overlap(&p, &q, log_unit)?;
        let error = (error.max(0.0).ln() + log_unit - 0.5 * d * TAU.ln()).exp();
        if error.is_finite() { Ok(error) } else { Err(Error::OutOfRange("the squared error overflows".into())) }
    })
}

fn with_log_weights(mixture: &Mixture, argument: &'static str) -> Result<Records> {
    let mut records = Records::new(mixture, argument)?;
    (0..mixture.len()).for_each(|index| records.row_mut(index)[Slots::WEIGHT] = mixture.log_share(index));
    Ok(records)
}

/// ∫ab, in the given unit.
fn overlap(a: &Records, b: &Records, log_unit: f64) -> Result<f64> {
    let (backend, size) = (Backend::new(a.slots.0)?, a.slots.count());
    let (routine, width) = (Routine::new::<Overlap>(backend), backend.width);
    let (columns, run) = (b.interleave(width, b.len(), |index| index), task_len((size * width) as f64));
    let sums = map(ranges(a.len(), task_len((size * b.len()) as f64 / 4.0)), |rows| {
        let (mut products, mut total) = (Pooled::doubles(run * width), 0.0);
        for index in rows {
            let row = a.interleave(width, width, |_| index);
            for blocks in ranges(b.len().div_ceil(width), run) {
                checkpoint();
                let (count, products) = (blocks.len(), &mut products[..blocks.len() * width]);
                routine.repeatedly(log_unit, count, [row.block(0), columns.blocks(blocks)], [0, size], products);
                total += products.iter().sum::<f64>();
            }
            advance(b.len());
        }
        Ok(total)
    })?;
    Ok(sums.iter().sum())
}

struct Overlap;

impl Stage for Overlap {
    type Setting = f64;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], log_unit: f64, out: &mut [V]) {
        let (a, b) = (Component::read(a.d, |slot| a.slots[slot]), Component::read(a.d, |slot| b[slot]));
        let log = a.log_overlap(&b) + (a.weight + b.weight - log_unit);
        // Vacant lanes are NaN, and so are pairs too far apart to overlap.
        out[0] = log.gt(-700.0).select(log.exp(), V::zero());
    }
}
