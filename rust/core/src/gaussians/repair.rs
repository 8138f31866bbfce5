//! Making singular and indefinite covariances valid.

use super::{Form, Gaussians};
use crate::error::require;
use crate::linalg::{Matrix, Vector, symmetric_eigen, weighted_outer_products};
use crate::prepared::{Needs, Normal, Point, Preparer, Stage, diagnose};
use crate::simd::{Dim, Real, simd};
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
            let (d, preparer) = (self.dim, Preparer::new(self.dim, Needs::Inverse)?);
            memory::ensure_room(self.len.saturating_mul(d * d));
            let beyond_repair =
                |index| Some(diagnose::surface_defect(self, index)?).filter(|&defect| defect != Defect::Magnitude);
            diagnose::report(self, "gaussians", (0..self.len).filter(|&index| beyond_repair(index).is_some()))?;
            let form = if self.form == Form::Precision { Form::Precision } else { Form::Covariance };
            let given = self.converted(form, "gaussians")?;
            let mut result = given.pick(0..self.len);
            let mut borrowed_scales = None;
            for (_, matrix) in result.items_mut() {
                for i in 0..d {
                    for j in 0..i {
                        matrix[i * d + j] = matrix[i * d + j].midpoint(matrix[j * d + i]);
                        matrix[j * d + i] = matrix[i * d + j];
                    }
                    let own = matrix[i * d + i].abs();
                    let scale = if own > 0.0 { own } else { borrowed_scales.get_or_insert_with(|| scales(&given))[i] };
                    matrix[i * d + i] = own + amount * scale;
                }
            }
            let valid = preparer.validity(&result)?;
            let broken = memory::collect((0..self.len).filter(|&index| !valid[index]));
            let clipped = Preparer::new(d, Needs::Nothing)?;
            let clipped = clipped.map::<Clip>(&result.pick(broken.iter().copied()), "gaussians", form, amount)?;
            for (k, index) in broken.iter().enumerate() {
                result.parts_mut().1[index * d * d..][..d * d].copy_from_slice(clipped.matrix(k));
            }
            if !broken.is_empty() {
                preparer.check(&result, "gaussians")?;
            }
            Ok(result)
        })
    }
}

/// A typical diagonal entry for each coordinate: the median of those that are not zero; else one that follows from
/// the spread of the means, else from their size; else the geometric mean over the other coordinates.
fn scales(gaussians: &Gaussians) -> Vec<f64> {
    let (d, all) = (gaussians.dim, 0..gaussians.len);
    let median = |values: &mut dyn Iterator<Item = f64>| {
        let mut values = memory::collect(values.filter(|&value| value > 0.0));
        let middle = values.len() / 2;
        (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
    };
    let of_coordinate = |i: usize| {
        let squares_from = |origin: f64| median(&mut all.clone().map(|k| (gaussians.mean(k)[i] - origin).powi(2)));
        let variance = || squares_from(gaussians.mean(0)[i]).or_else(|| squares_from(0.0));
        median(&mut all.clone().map(|k| gaussians.matrix(k)[i * d + i].abs())).or_else(|| {
            variance().map(|variance| if gaussians.form == Form::Precision { 1.0 / variance } else { variance })
        })
    };
    let scales: Vec<_> = (0..d).map(of_coordinate).collect();
    let known = scales.iter().flatten();
    let typical = (known.clone().map(|scale| scale.ln()).sum::<f64>() / known.count().max(1) as f64).exp();
    scales.into_iter().map(|scale| scale.unwrap_or(typical)).collect()
}

struct Clip;

impl Stage for Clip {
    type Setting = f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: Normal<V, D>, _: &[V], floor: f64, out: &mut [V]) {
        let (d, given) = (given.d, Point::read(given.d, given.slots));
        let deviations = Vector::from_fn(d, |i| given.matrix[(i, i)].sqrt());
        let correlations = Matrix::from_fn(d, |i, j| given.matrix[(i, j)] / deviations[i] / deviations[j]);
        let (values, mut vectors) = symmetric_eigen(correlations);
        let floor = values.largest().max(1.0) * floor;
        vectors.update(|_, j, entry| entry * deviations[j]);
        let clipped = weighted_outer_products(&vectors, &values.map(|value| value.max(floor)), &vectors);
        Point::write_symmetric(out, given.mean, &clipped);
    }
}
