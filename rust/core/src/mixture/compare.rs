//! How far one mixture is from another. Both are first scaled to a total weight of 1.

use std::f64::consts::{LN_2, TAU};

use super::component::{Component, Weigh, components, interleave, tabulate};
use super::model::Mixture;
use super::pair::Weighted;
use super::sample::draw;
use crate::error::require;
use crate::options::options;
use crate::runtime::{advance, checkpoint, foresee, ranges, task_len};
use crate::simd::{Backend, Dim, Elementary, Mask, Real, simd};
use crate::stage::{Blocks, In, Layout, Out, Routine, Rows, Stage, Value, sum_in_order};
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

options! {
    /// The options of [`mixture_kl`].
    pub struct KlOptions {
        /// How many points are drawn.
        samples: usize = 10_000,
        /// For their draw.
        seed: u64 = 0,
    }
}

/// KL(p ‖ q) in nats: the mean of log p − log q over points of p, which depend only on p and the seed.
///
/// ```
/// use gaussgeo::{Gaussians, Mixture, Runtime, mixture_kl};
///
/// let p = Mixture::new(&[1.0], Gaussians::new(1, &[0.0], &[1.0])?)?;
/// let q = Mixture::new(&[1.0], Gaussians::new(1, &[1.0], &[1.0])?)?;
/// let kl = mixture_kl(&p, &q, Default::default(), &Runtime::new())?;
/// assert!((kl.value - 0.5).abs() < 4.0 * kl.standard_error);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn mixture_kl(p: &Mixture, q: &Mixture, options: KlOptions, runtime: &Runtime) -> Result<Estimate> {
    let KlOptions { samples, seed } = options;
    q.components.require_dim(p.dim())?;
    require!(samples >= 2, "expected at least 2 samples, not {samples}");
    runtime.run(|| {
        let points = draw(&components(p, "p")?, samples, seed)?;
        let estimate = Estimate::of_difference(&p.log_density(&points, "p")?, &q.log_density(&points, "q")?);
        if !estimate.standard_error.is_finite() {
            return Err(Error::out_of_range("the mixtures are too far apart for double precision"));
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
        let d = p.layout.dim as f64;
        let rows = [&p, &q].into_iter().flat_map(|records| (0..records.len).map(|index| records.lane(index)));
        let squares =
            rows.map(|row| 2.0 * row.get(Component::weight()) - row.get(Component::half_log_det()) - 0.5 * d * LN_2);
        let log_unit = squares.fold(f64::NEG_INFINITY, f64::max);
        foresee(p.len * (p.len + q.len) + q.len * q.len);
        let error = overlap(&p, &p, log_unit)? + overlap(&q, &q, log_unit)? - 2.0 * overlap(&p, &q, log_unit)?;
        let error = (error.max(0.0).ln() + log_unit - 0.5 * d * TAU.ln()).exp();
        if error.is_finite() { Ok(error) } else { Err(Error::out_of_range("the squared error overflows")) }
    })
}

fn with_log_weights(mixture: &Mixture, argument: &'static str) -> Result<Rows<Component>> {
    tabulate::<Weigh>(mixture, argument, |index| mixture.log_share(index))
}

/// ∫ab, in the given unit.
fn overlap(a: &Rows<Component>, b: &Rows<Component>, log_unit: f64) -> Result<f64> {
    let backend = Backend::new(a.layout.dim)?;
    let layout = Layout::new(backend);
    let routine = Routine::new::<Overlap>(backend);
    let columns = interleave(b, layout, b.len, |index| index);
    let run = task_len((a.slots * layout.width) as f64) * layout.width;
    let total = sum_in_order(1, ranges(a.len, task_len((a.slots * b.len) as f64 / 4.0)), |rows, total| {
        let mut products = Blocks::unset(run, layout);
        for index in rows {
            let row = interleave(a, layout, layout.width, |_| index);
            for others in ranges(b.len, run) {
                checkpoint();
                let count = layout.blocks_for(others.len());
                routine.repeatedly(count, row.first_block(), columns.covering(others), log_unit, &mut products);
                total[0] += products.values()[..count * layout.width].iter().sum::<f64>();
            }
            advance(b.len);
        }
        Ok(())
    })?;
    Ok(total[0])
}

/// Its components' weights are logarithms.
struct Overlap;

impl Stage for Overlap {
    type First = Component;
    type Second = Component;
    type Output = Value;
    type Setting = f64;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>, log_unit: f64, mut out: Out<Value, V, D>) {
        let (a, b) = (Weighted::read(a), Weighted::read(b));
        let log = a.log_overlap(&b) + (a.weight + b.weight - log_unit);
        // Vacant lanes are NaN, and so are pairs too far apart to overlap.
        *out.value() = log.gt(-700.0).select(log.exp(), V::zero());
    }
}
