//! The density of a mixture, with one point to a lane.

use std::f64::consts::TAU;
use std::marker::PhantomData;

use super::component::tabulate;
use super::model::Mixture;
use crate::error::require;
use crate::linalg::Vector;
use crate::prepared::Normal;
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, simd};
use crate::stage::{
    Blocks, Driver, In, Lane, Layout, Nothing, Out, Record, Routine, Source, Stage, Value, record, triangle,
};
use crate::{Result, Runtime, memory};

/// How many terms are found before they are summed.
const BATCH: usize = 64;
/// Terms whose logarithms lie this far below the largest are lost in its rounding.
const NEGLIGIBLE: f64 = 44.0;

record! {
    /// One term w·N(x; μ, LLᵀ) of a density.
    pub(super) struct Term {
        /// log(w / det L)
        log_scale: Scalar,
        mean: Row,
        /// L⁻¹
        inverse: Packed,
    }
}

record! {
    struct Sample {
        coordinates: Row,
    }
}

/// From a normal and the logarithm of its weight.
struct MakeTerm;

impl Stage for MakeTerm {
    type First = Normal;
    type Second = Value;
    type Output = Term;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, log_weight: In<Value, V, D>, (): (), mut out: Out<Term, V, D>) {
        *out.log_scale() = log_weight.value() - normal.half_log_det();
        out.mean().copy_from_slice(normal.mean());
        for i in 0..normal.d.get() {
            out.inverse()[triangle(i)..][..=i].copy_from_slice(&normal.inverse().row(i)[..=i]);
        }
    }
}

/// Overwrites `u` with L⁻¹(x − μ) for the [`Term`] at the start of `rows`, and returns the logarithm of the term, less
/// its constant −(d/2) log 2π.
#[inline(always)]
pub(super) fn log_term<V: Real, D: Dim>(rows: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
    let n = u.d.get();
    let term = Lane::of_row(rows, n);
    let (mean, inverse) = (term.slice(Term::mean()), term.slice(Term::inverse()));
    for i in 0..n {
        u[i] = x[i] - mean[i];
    }
    let mut square = V::zero();
    for i in (0..n).rev() {
        let entries = &inverse[triangle(i)..][..i + 1];
        let mut total = u[i] * entries[i];
        for (&offset, &entry) in u[..i].iter().zip(entries) {
            total = total.add_product(offset, V::splat(entry));
        }
        u[i] = total;
        square = square.add_product(total, total);
    }
    square.mul_add(V::splat(-0.5), V::splat(term.get(Term::log_scale())))
}

struct LogDensity<'a>(PhantomData<&'a ()>);

impl<'a> Stage for LogDensity<'a> {
    type First = Sample;
    type Second = Nothing;
    type Output = Value;
    /// Rows of [`Term`].
    type Setting = &'a [f64];
    const FIXED_UP_TO: usize = 6;

    #[simd]
    fn run<V: Real, D: Dim>(
        sample: In<Sample, V, D>,
        _: In<Nothing, V, D>,
        terms: &'a [f64],
        mut out: Out<Value, V, D>,
    ) {
        let d = sample.d;
        let x = sample.coordinates();
        let row_len = Term::slots(Layout::in_rows(d.get()));
        let mut u = Vector::zeros(d);
        let mut logs = Pooled::<V>::lanes(BATCH);
        let (mut top, mut total) = (V::splat(-f64::MAX), V::zero());
        for (number, rows) in terms.chunks(BATCH * row_len).enumerate() {
            if number % 16 == 15 {
                checkpoint();
            }
            let (earlier, logs) = (top, &mut logs[..rows.len() / row_len]);
            for (log, row) in logs.iter_mut().zip(rows.chunks_exact(row_len)) {
                *log = log_term(row, x, &mut u);
                top = log.gt(top).select(*log, top);
            }
            total *= (earlier - top).exp();
            for &log in logs.iter() {
                let counts = (log - top).gt(-NEGLIGIBLE);
                if counts.any() {
                    total += counts.select((log - top).exp(), V::zero());
                }
            }
        }
        let log = top + (total.ln() - 0.5 * d.get() as f64 * TAU.ln());
        *out.value() = total.gt(0.0).select(log, V::splat(f64::NEG_INFINITY));
    }
}

impl Mixture<'_> {
    /// log Σ (wᵢ/w) N(x; μᵢ, Σᵢ) at each of the row-major points, where w is the total weight. It is accurate far into
    /// the tails, and −∞ only where the logarithm itself overflows.
    ///
    /// ```
    /// use gaussgeo::{Gaussians, Mixture, Runtime};
    ///
    /// let mixture = Mixture::new(&[3.0], Gaussians::new(1, &[0.0], &[1.0])?)?;
    /// let logs = mixture.logpdf(&[0.0, 100.0], &Runtime::new())?;
    /// assert!((logs[0] - logs[1] - 5000.0).abs() < 1e-9);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn logpdf(&self, points: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        let d = self.dim();
        require!(points.len().is_multiple_of(d), "expected whole points of dimension {d}, not {} values", points.len());
        runtime.run(|| self.log_density(points, "components"))
    }

    pub(super) fn log_density(&self, points: &[f64], argument: &'static str) -> Result<Vec<f64>> {
        let d = self.dim();
        let terms = tabulate::<MakeTerm>(self, argument, |index| self.log_share(index))?;
        let backend = Backend::new(d)?.in_lanes();
        let layout = Layout::new(backend);
        let routine = Routine::new::<LogDensity>(backend);
        let driver = Driver::new(layout, points.len() / d, 10.0 + 0.03 * terms.values().len() as f64, |items, out| {
            let points = &points[items.start * d..items.end * d];
            let bad = points.iter().position(|x| !x.is_finite());
            require!(bad.is_none(), "expected finite points, but point {} is not", items.start + bad.unwrap_or(0) / d);
            let mut samples = Blocks::unset(items.len(), layout);
            for (lane, point) in points.chunks(d).cycle().take(layout.width).enumerate() {
                samples.lane_mut(lane).put(Sample::coordinates(), point);
            }
            routine.once(samples.first_block(), Source::NONE, terms.values(), out);
            Ok(())
        });
        let mut logs = memory::zeros(driver.len());
        driver.reporting().map([(Value::value(), &mut logs)])?;
        Ok(logs)
    }
}
