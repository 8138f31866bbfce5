//! From a Gaussian as it was given to a [`Normal`], with the test of validity.

use super::normal::{Needs, Normal, Point};
use crate::gaussians::{Form, Rounding};
use crate::linalg::{Matrix, Vector, cholesky, gram, invert_lower, sum, triangularize};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Nothing, Out, Stage};

/// A matrix of doubles is singular when some Σᵢᵢ(Σ⁻¹)ᵢᵢ exceeds this, whatever its units. Factors may reach its square.
const SINGULAR: f64 = 1.0 / Rounding::Double.resolution();
/// Variances stay between this and its reciprocal, so that sums of them and their reciprocals are finite.
pub(super) const LARGEST_VARIANCE: f64 = 1e290;

pub(super) struct Factorize;

impl Stage for Factorize {
    type First = Point;
    type Second = Nothing;
    type Output = Normal;
    type Setting = (Form, Rounding, Needs);
    const FIXED_UP_TO: usize = 4;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(
        point: In<Point, V, D>,
        _: In<Nothing, V, D>,
        setting: (Form, Rounding, Needs),
        mut out: Out<Normal, V, D>,
    ) {
        let (form, rounding, needs) = setting;
        let (d, n) = (point.d, point.d.get());
        let (mean, given) = (point.mean(), point.matrix());
        let mut valid = sum(0..n, |i| mean[i].zero_or_nan()).eq(0.0);
        let mut factor;
        if form.is_factor() {
            factor = given.to_matrix();
            valid = valid & given.norm_squared().is_finite();
            if form == Form::Root {
                triangularize(&mut factor, None);
            } else {
                valid = valid & sum(0..n, |i| sum(i + 1..n, |j| given[(i, j)].abs())).eq(0.0);
                factor.update(|_, j, entry| entry.with_sign_of(given[(j, j)]));
            }
        } else {
            let deviations = Vector::from_fn(d, |i| given[(i, i)].sqrt());
            // A precision is factorised from its last row up, which gives the inverse of the covariance's factor.
            let place = |i: usize| if form == Form::Precision { n - 1 - i } else { i };
            factor = Matrix::lower_from_fn(d, |i, j| {
                let (i, j) = (place(i), place(j));
                let (entry, mirrored) = (given[(i, j)], given[(j, i)]);
                valid = valid & (entry - mirrored).abs().le(deviations[i] * deviations[j] * rounding.slack());
                (entry + mirrored) * 0.5
            });
            if needs == Needs::Covariance {
                out.covariance().set(&factor);
            }
            valid = valid & cholesky(&mut factor);
            if form == Form::Precision {
                factor = Matrix::from_fn(d, |i, j| factor[(place(j), place(i))]);
            }
        }
        let mut inverse = invert_lower(factor.lower());
        if form == Form::Precision {
            std::mem::swap(&mut factor, &mut inverse);
        }

        let variances = Vector::from_fn(d, |i| factor.lower().row_norm_squared(i));
        valid = valid & variances.largest().le(LARGEST_VARIANCE);
        if !(needs == Needs::Factor && form.is_factor()) {
            let mut precisions = Vector::<V, D>::zeros(d);
            for i in 0..n {
                for (total, &entry) in precisions.iter_mut().zip(&inverse.row(i)[..=i]) {
                    *total = total.add_product(entry, entry);
                }
            }
            let limit = if form.is_factor() { SINGULAR * SINGULAR } else { SINGULAR };
            for i in 0..n {
                valid = valid & (variances[i] * precisions[i]).le(limit) & variances[i].ge(1.0 / LARGEST_VARIANCE);
            }
            // Where a singular covariance will do, a factor that exists by luck is as good as any.
            if rounding != Rounding::Double && !needs.takes_singular(form) {
                // This sum is at least the reciprocal of the correlations' least eigenvalue, and clears most matrices.
                let doubtful = valid & sum(0..n, |i| variances[i] * precisions[i]).ge(1.0 / rounding.resolution());
                if doubtful.any() {
                    valid = valid & (!doubtful | correlations_exceed(point.any_size(), rounding.resolution()));
                }
            }
        }

        *out.status() = V::zero().only_if(valid);
        out.mean().copy_from_slice(mean);
        out.factor().set(&factor);
        out.inverse().set(&inverse);
        *out.half_log_det() = V::ln_of_product(&Vector::from_fn(d, |i| factor[(i, i)]));
        *out.trace() = sum(0..n, |i| variances[i]);
        if needs == Needs::Covariance && form != Form::Covariance {
            out.covariance().set(&gram(factor.lower()));
        }
    }
}

/// The lanes in which every eigenvalue of the correlation matrix is above `least`.
#[simd]
#[inline(never)]
fn correlations_exceed<V: Real>(point: In<Point, V, usize>, least: f64) -> V::Mask {
    let given = point.matrix();
    let share = |i: usize, j: usize| if i == j { 0.5 * (1.0 - least) } else { 0.5 };
    cholesky(&mut Matrix::lower_from_fn(point.d, |i, j| (given[(i, j)] + given[(j, i)]) * share(i, j)))
}
