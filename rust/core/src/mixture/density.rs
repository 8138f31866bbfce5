//! The density of a mixture, with one point to a lane.

use std::f64::consts::TAU;
use std::marker::PhantomData;

use super::model::Mixture;
use super::terms::{TermRecord, Terms, TiedTerm, diagonal_terms, full_terms};
use crate::error::require;
use crate::linalg::Vector;
use crate::prepared::{Needs, Normal, Preparer, Set};
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, simd};
use crate::stage::{Blocks, Driver, In, Layout, Nothing, Out, Routine, Rows, Source, Stage, Value, record};
use crate::{Form, Result, Runtime, memory};

/// How many terms are found before they are summed.
const BATCH: usize = 64;
/// Terms whose logarithms lie this far below the largest are lost in its rounding.
const NEGLIGIBLE: f64 = 44.0;

record! {
    struct Sample {
        coordinates: Row,
    }
}

struct LogDensity<'a, T>(PhantomData<&'a T>);

impl<'a, T: TermRecord> Stage for LogDensity<'a, T> {
    type First = Sample;
    type Second = Nothing;
    type Output = Value;
    type Setting = Terms<'a>;
    const FIXED_UP_TO: usize = T::FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(
        sample: In<Sample, V, D>,
        _: In<Nothing, V, D>,
        terms: Terms<'a>,
        mut out: Out<Value, V, D>,
    ) {
        let d = sample.d;
        let x = sample.coordinates();
        let row_len = T::slots(Layout::in_rows(d.get()));
        let mut u = Vector::zeros(d);
        let mut logs = Pooled::<V>::lanes(BATCH);
        let (mut top, mut total) = (V::splat(-f64::MAX), V::zero());
        for (number, rows) in terms.rows.chunks(BATCH * row_len).enumerate() {
            if number % 16 == 15 {
                checkpoint();
            }
            let (earlier, logs) = (top, &mut logs[..rows.len() / row_len]);
            for (log, row) in logs.iter_mut().zip(rows.chunks_exact(row_len)) {
                *log = T::log(row, terms.shared_inverse, x, &mut u);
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
        self.require_weight("it")?;
        let components = self.components.named(argument);
        let preparer = Preparer::new(self.dim(), Needs::Inverse)?;
        let layout = Layout::in_rows(self.dim());
        if components.form() == Form::Diagonal && Set::is_compact(&components) {
            return sum_terms(&diagonal_terms(self, argument)?, &[], points);
        }
        if Set::is_compact(&components)
            && let Set::Tied { shared, .. } = Set::new(&preparer, components, self.len(), |index| index)?
        {
            let normal = shared.lane(0);
            let inverse = memory::collect(Normal::inverse().slots(shared.layout).map(|slot| normal.slot(slot)));
            let mut terms = Rows::zeros(self.len(), layout);
            for index in 0..self.len() {
                let mut term = terms.lane_mut(index);
                term.set(TiedTerm::log_scale(), self.log_share(index) - normal.get(Normal::half_log_det()));
                term.put(TiedTerm::mean(), components.mean(index));
            }
            return sum_terms(&terms, &inverse, points);
        }
        sum_terms(&full_terms(self, argument)?, &[], points)
    }
}

fn sum_terms<T: TermRecord>(rows: &Rows<T>, shared_inverse: &[f64], points: &[f64]) -> Result<Vec<f64>> {
    let d = rows.layout.dim;
    let terms = Terms { rows: rows.values(), shared_inverse };
    let backend = Backend::new(d)?.in_lanes();
    let layout = Layout::new(backend);
    let routine = Routine::new::<LogDensity<T>>(backend);
    let nanoseconds = 10.0 + 0.03 * (rows.len * (rows.slots + shared_inverse.len())) as f64;
    let driver = Driver::new(layout, points.len() / d, nanoseconds, |items, out| {
        let points = &points[items.start * d..items.end * d];
        let bad = points.iter().position(|x| !x.is_finite());
        require!(bad.is_none(), "expected finite points, but point {} is not", items.start + bad.unwrap_or(0) / d);
        let mut samples = Blocks::unset(items.len(), layout);
        for (lane, point) in points.chunks(d).cycle().take(layout.width).enumerate() {
            samples.lane_mut(lane).put(Sample::coordinates(), point);
        }
        routine.once(samples.first_block(), Source::NONE, terms, out);
        Ok(())
    });
    let mut logs = memory::zeros(driver.len());
    driver.reporting().map([(Value::value(), &mut logs)])?;
    Ok(logs)
}
