//! The Kullback-Leibler and Jeffreys divergences, written in L₁ − L₀ so that close pairs do not cancel.

use super::{Measure, Metric, TOLERANCE};
use crate::linalg::{Matrix, ROUNDING, Vector, product, sum};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

#[inline(always)]
fn factor_change<V: Real, D: Dim>(from: Normal<V, D>, to: Normal<V, D>) -> Matrix<V, D> {
    let (from, to) = (from.factor(), to.factor());
    Matrix::lower_from_fn(from.d, |i, j| to[(i, j)] - from[(i, j)])
}

/// ½ (‖C − C⁻ᵀ‖² + |u|² + |v|²)
#[inline(always)]
pub(crate) fn jeffreys<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>) -> V {
    let (change, delta) = (factor_change(a, b), a.offset(b));
    // C − I and I − C⁻¹, which overlap only on the diagonal once the second is transposed.
    let (forward, backward) = (product(a.inverse(), change.lower()), product(b.inverse(), change.lower()));
    let overlap = sum(0..a.d.get(), |i| forward[(i, i)] * backward[(i, i)]);
    let means = a.inverse().apply(&delta).norm_squared() + b.inverse().apply(&delta).norm_squared();
    (forward.lower().norm_squared() + backward.lower().norm_squared() + means).mul_add(V::splat(0.5), overlap)
}

/// With F = C⁻¹ − I, KL is ½ (‖F‖² + |v|²) + Σ (Fᵢᵢ − log(1 + Fᵢᵢ)). This returns the first term, and F.
#[inline(always)]
fn kl_quadratic<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>) -> (V, Matrix<V, D>) {
    let f = product(b.inverse(), factor_change(b, a).lower());
    ((f.lower().norm_squared() + b.inverse().apply(&a.offset(b)).norm_squared()) * 0.5, f)
}

pub(crate) struct Fast;

impl Stage for Fast {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 4;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if measure == Measure::Gaussian(Metric::Jeffreys) {
            jeffreys(a, b)
        } else {
            let (quadratic, f) = kl_quadratic(a, b);
            let kl = quadratic + sum(0..a.d.get(), |i| f[(i, i)]) + (b.half_log_det() - a.half_log_det());
            kl.only_if(((a.half_log_det().abs() + 4.0 * a.d.get() as f64) * (4.0 * ROUNDING / TOLERANCE)).le(kl))
        };
    }
}

pub(super) struct Careful;

impl Stage for Careful {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        if measure == Measure::Gaussian(Metric::Jeffreys) {
            out[0] = jeffreys(a, b);
            return;
        }
        let (quadratic, f) = kl_quadratic(a, b);
        let logs = Vector::from_fn(a.d, |i| {
            let (x, ratio) = (f[(i, i)], a.factor()[(i, i)] * b.inverse()[(i, i)]);
            let series = x.square() * (x * (x * (x * -0.2 + 0.25) - 1.0 / 3.0) + 0.5);
            x.abs().lt(1e-3).select(series, x - x.lt(-0.5).select(ratio.ln(), x.ln_1p()))
        });
        out[0] = quadratic + sum(0..a.d.get(), |i| logs[i]);
    }
}
