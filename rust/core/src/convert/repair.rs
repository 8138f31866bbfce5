//! Making singular and indefinite covariances valid.

use std::sync::OnceLock;

use crate::error::require;
use crate::gaussians::{Form, Gaussians};
use crate::linalg::{Matrix, Vector, symmetric_eigen, weighted_outer_products};
use crate::prepared::{Needs, Point, Preparer, diagnose, map_points};
use crate::quantile::quantile;
use crate::runtime::{for_each, ranges};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Nothing, Out, Stage};
use crate::{Defect, Result, Runtime, memory};

impl Gaussians<'_> {
    /// Adds `amount` times each variance to itself, so that a change of units changes the result only by those units.
    ///
    /// A variance of zero borrows a scale from its coordinate in the rest of the batch. A covariance that is still not
    /// positive definite has the eigenvalues of its correlation matrix raised to `amount`. Precisions are repaired in
    /// the same way, as precisions. NaN, infinities and asymmetry are errors.
    pub fn regularized(&self, amount: f64, runtime: &Runtime) -> Result<Gaussians<'static>> {
        require!((1e-12..f64::INFINITY).contains(&amount), "expected a finite amount of at least 1e-12, not {amount}");
        runtime.run(|| {
            let (d, preparer) = (self.dim(), Preparer::new(self.dim(), Needs::Inverse)?);
            memory::ensure_room(self.len().saturating_mul(d * d));
            let form = if self.form() == Form::Precision { Form::Precision } else { Form::Covariance };
            let (given, mut result) = (self.converted(form, "gaussians")?, Gaussians::zeros(form, d, self.len()));
            let beyond_repair = |&index: &usize| {
                diagnose::surface_defect(self, index).is_some_and(|defect| defect != Defect::Magnitude)
            };
            let (borrowed_scales, step) = (OnceLock::new(), preparer.task_len(0.0));
            for_each(ranges(self.len(), step).zip(result.chunks_mut(step)), |(task, (means, matrices))| {
                if task.clone().any(|index| beyond_repair(&index)) {
                    return diagnose::report(self.named("gaussians"), (0..self.len()).filter(beyond_repair));
                }
                for (index, (mean, matrix)) in task.zip(means.chunks_mut(d).zip(matrices.chunks_mut(d * d))) {
                    mean.copy_from_slice(given.mean(index));
                    widen(
                        given.matrix(index),
                        d,
                        amount,
                        |i| borrowed_scales.get_or_init(|| scales(&given))[i],
                        matrix,
                    );
                }
                Ok(())
            })?;
            let valid = preparer.validity(&result)?;
            let broken = memory::collect((0..self.len()).filter(|&index| !valid[index]));
            let clipped = map_points::<Clip>(&result.pick(broken.iter().copied()), form, amount)?;
            for (k, index) in broken.iter().enumerate() {
                result.parts_mut().1[index * d * d..][..d * d].copy_from_slice(clipped.matrix(k));
            }
            if !broken.is_empty() {
                preparer.check(result.named("gaussians"))?;
            }
            Ok(result)
        })
    }
}

/// Symmetrises a matrix, and adds `amount` times each diagonal entry to itself, or times a borrowed scale to a zero.
fn widen(matrix: &[f64], d: usize, amount: f64, borrowed_scale: impl Fn(usize) -> f64, out: &mut [f64]) {
    for i in 0..d {
        for j in 0..i {
            out[i * d + j] = matrix[i * d + j].midpoint(matrix[j * d + i]);
            out[j * d + i] = out[i * d + j];
        }
        let own = matrix[i * d + i].abs();
        out[i * d + i] = own + amount * if own > 0.0 { own } else { borrowed_scale(i) };
    }
}

/// A typical diagonal entry for each coordinate: the median of those that are not zero; else one that follows from
/// the spread of the means, else from their size; else the geometric mean over the other coordinates.
fn scales(gaussians: &Gaussians) -> Vec<f64> {
    let (d, all) = (gaussians.dim(), 0..gaussians.len());
    let median = |values: &mut dyn Iterator<Item = f64>| quantile(values.filter(|&value| value > 0.0), 0.5);
    let of_coordinate = |i: usize| {
        let squares_from = |origin: f64| median(&mut all.clone().map(|k| (gaussians.mean(k)[i] - origin).powi(2)));
        let variance = || squares_from(gaussians.mean(0)[i]).or_else(|| squares_from(0.0));
        median(&mut all.clone().map(|k| gaussians.matrix(k)[i * d + i].abs())).or_else(|| {
            variance().map(|variance| if gaussians.form() == Form::Precision { 1.0 / variance } else { variance })
        })
    };
    let scales: Vec<_> = (0..d).map(of_coordinate).collect();
    let known = scales.iter().flatten();
    let typical = (known.clone().map(|scale| scale.ln()).sum::<f64>() / known.count().max(1) as f64).exp();
    scales.into_iter().map(|scale| scale.unwrap_or(typical)).collect()
}

struct Clip;

impl Stage for Clip {
    type First = Point;
    type Second = Nothing;
    type Output = Point;
    type Setting = f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Point, V, D>, _: In<Nothing, V, D>, floor: f64, mut out: Out<Point, V, D>) {
        let (d, matrix) = (given.d, given.matrix());
        let deviations = Vector::from_fn(d, |i| matrix[(i, i)].sqrt());
        let correlations = Matrix::from_fn(d, |i, j| matrix[(i, j)] / deviations[i] / deviations[j]);
        let (values, mut vectors) = symmetric_eigen(correlations);
        let floor = values.largest().max(1.0) * floor;
        vectors.update(|_, j, entry| entry * deviations[j]);
        let clipped = weighted_outer_products(&vectors, &values.map(|value| value.max(floor)), &vectors);
        out.set_symmetric(given.mean(), &clipped);
    }
}
