//! The density of a mixture, with one point to a lane.

use std::f64::consts::TAU;
use std::marker::PhantomData;

use super::Mixture;
use super::table::{put_lane, tabulate, triangle};
use crate::error::require;
use crate::linalg::Vector;
use crate::prepared::{Normal, Routine, Stage};
use crate::runtime::{advance, checkpoint, for_each, foresee, task_len};
use crate::simd::{Backend, DENSE_FROM, Dim, Elementary, Mask, Pooled, Real, simd};
use crate::{Result, Runtime, memory};

/// How many terms are found before they are summed.
const BATCH: usize = 64;
/// Terms whose logarithms lie this far below the largest are lost in its rounding.
const NEGLIGIBLE: f64 = 44.0;

/// The terms w·N(x; μ, LLᵀ) of a density, one to a row.
///
/// ```text
/// log(w / det L) | μ | L⁻¹, packed
/// ```
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub rows: &'a [f64],
    pub dim: usize,
}

impl Terms<'_> {
    #[inline(always)]
    pub fn row_len(dim: usize) -> usize {
        1 + dim + triangle(dim)
    }

    /// Lanes hold points, not matrices, so they suit every dimension. Stages take the real one from the terms.
    pub fn backend(dim: usize) -> Result<Backend> {
        Backend::new(dim.min(DENSE_FROM - 1))
    }
}

/// Overwrites `u` with L⁻¹(x − μ), and returns the logarithm of the term, less its constant −(d/2) log 2π.
#[inline(always)]
pub(super) fn log_term<V: Real, D: Dim>(row: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
    let n = u.d.get();
    let (mean, inverse) = row[1..Terms::row_len(n)].split_at(n);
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
    square.mul_add(V::splat(-0.5), V::splat(row[0]))
}

struct LogDensity<'a>(PhantomData<&'a ()>);

impl<'a> Stage for LogDensity<'a> {
    type Setting = Terms<'a>;
    const FIXED_UP_TO: usize = 6;

    #[simd]
    fn run<V: Real, D: Dim>(points: Normal<V, D>, _: &[V], terms: Terms<'a>, out: &mut [V]) {
        let d = D::new(terms.dim);
        let (x, row_len) = (&points.slots[..d.get()], Terms::row_len(d.get()));
        let (mut u, mut logs) = (Vector::zeros(d), Pooled::<V>::lanes(BATCH));
        let (mut top, mut total) = (V::splat(-f64::MAX), V::zero());
        for (number, rows) in terms.rows.chunks(BATCH * row_len).enumerate() {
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
        out[0] = total.gt(0.0).select(log, V::splat(f64::NEG_INFINITY));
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
        let rows = tabulate(self, argument, Terms::row_len(d), |index, prepared, row| {
            let layout = prepared.layout;
            row[0] = self.log_share(index) - prepared.get(layout.half_log_det());
            prepared.copy(layout.means().chain(layout.lower(layout.inverse())), &mut row[1..]);
        })?;
        let (terms, backend) = (Terms { rows: &rows, dim: d }, Terms::backend(d)?);
        let (routine, width) = (Routine::new::<LogDensity>(backend), backend.width);
        let step = task_len(10.0 + 0.03 * rows.len() as f64).next_multiple_of(width);
        let mut logs = memory::zeros(points.len() / d);
        foresee(logs.len());
        for_each(points.chunks(step * d).zip(logs.chunks_mut(step)).enumerate(), |(task, (points, logs))| {
            if let Some(bad) = points.iter().position(|x| !x.is_finite()) {
                require!(false, "expected finite points, but point {} is not", task * step + bad / d);
            }
            let (mut block, mut out) = (Pooled::doubles(d * width), Pooled::doubles(width));
            for (points, logs) in points.chunks(width * d).zip(logs.chunks_mut(width)) {
                for (lane, point) in points.chunks(d).cycle().take(width).enumerate() {
                    put_lane(point, &mut block, width, lane);
                }
                routine.once(terms, [&block, &[]], &mut out);
                logs.copy_from_slice(&out[..logs.len()]);
            }
            advance(logs.len());
            Ok(())
        })?;
        Ok(logs)
    }
}
