//! Points on Fisher-Rao geodesics, and the geodesic from a velocity.

use std::f64::consts::SQRT_2;

use super::local::{Local, sinh_over_rate};
use crate::linalg::{Enough, Matrix, Vector, invert_lower, orthogonalize_rows, symmetric_eigen, triangularize};
use crate::metric::fisher_rao::Lifted;
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// Calvo and Oller's solution for the whitened velocity (a, B): P = cosh(tΓ/2) − BΓ⁻¹sinh(tΓ/2), with
/// Γ² = B² + 2aaᵀ. It returns the curve and the rotation, as rows, that its coordinates are in.
#[simd]
#[inline(never)]
pub(super) fn launch<V: Real, D: Dim>(b: Matrix<V, D>, a: &[V]) -> (Lifted<V, D>, Matrix<V, D>) {
    let d = b.d;
    let (b, axes) = symmetric_eigen(b);
    let a = axes.view().apply(a);
    let mut rows = Matrix::diagonal(&b);
    let (mut last_column, mut x) = (a.map(|entry| entry * SQRT_2), Matrix::identity(d));
    let all = V::Mask::splat(true);
    let gamma = orthogonalize_rows(&mut rows, &mut last_column, Some(&mut x), all, Enough::EXACT).map(V::sqrt);
    let c = last_column.map(|entry| entry * (1.0 / SQRT_2));
    // P = e^(−tΓ/2) + (Γ − B)Γ⁻¹sinh(tΓ/2), and (γ − b)(γ + b)x = 2a(a·x) gives γ − b without cancellation.
    let y = Matrix::from_fn(d, |i, j| {
        b[j].gt(0.0).select(a[j] * c[i] / (gamma[i] + b[j]), (gamma[i] - b[j]) * x[(i, j)] * 0.5)
    });
    (Lifted { x, y, c, rates: gamma.map(|gamma| gamma * 0.5), two_ended: false }, axes)
}

/// A curve from a velocity must be asked for t ≥ 0.
#[simd]
pub(super) fn point<V: Real, D: Dim>(curve: &Lifted<V, D>, t: V) -> Local<V, D> {
    let Lifted { x, y, c, rates, .. } = curve;
    let d = x.d;
    let (mut p, mut carried) = (Matrix::unset(d), Vector::<V, D>::zeros(d));
    for i in 0..d.get() {
        let (alpha, beta) = if curve.two_ended {
            let whole = rates[i].cosh_sinhc().1.recip();
            (sinh_over_rate(V::one() - t, rates[i]) * whole, sinh_over_rate(t, rates[i]) * whole)
        } else {
            ((-t * rates[i]).exp(), sinh_over_rate(t, rates[i]))
        };
        for j in 0..d.get() {
            p[(j, i)] = (alpha * x[(i, j)]).add_product(beta, y[(i, j)]);
        }
        carried[i] = beta * c[i];
    }
    triangularize(&mut p, Some(&mut carried));
    let root = invert_lower(p.lower()).t().to_matrix();
    Local { mean: root.view().apply(&carried), root, inside: V::Mask::splat(true) }
}
