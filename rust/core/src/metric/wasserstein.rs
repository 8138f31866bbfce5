//! The 2-Wasserstein distance √(|δ|² + ‖L₀ − L₁Q‖²), where Q is the rotation that makes it least.

use super::frame::{Sorted, sort_coordinates};
use super::{Measure, TOLERANCE};
use crate::linalg::{Matrix, NuclearNorm, ROUNDING, Svd, Vector, View, nuclear_norm, product, sum};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// L₁ᵀL₀ times `scale`, which keeps its square within range.
#[inline(always)]
fn overlap<V: Real, D: Dim>(l0: View<V, D>, l1: View<V, D>, scale: V) -> Matrix<V, D> {
    let mut overlap = product(l1.t(), l0);
    overlap.update(|_, _, entry| entry * scale);
    overlap
}

pub(super) struct Fast;

impl Stage for Fast {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    /// The trace form: ‖L₀ − L₁Q‖² = tr Σ₀ + tr Σ₁ − 2 Σ σᵢ(L₁ᵀL₀).
    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], _: Measure, out: &mut [V]) {
        let (b, n) = (Normal::new(a.d, b), a.d.get());
        let (l0, l1, means) = (a.factor(), b.factor(), a.offset(b).norm_squared());
        if n == 1 {
            let square = means + (l0[(0, 0)] - l1[(0, 0)]).square();
            out[0] = square.sqrt().only_if(square.gt(1e-290));
            return;
        }
        let traces = a.trace() + b.trace();
        let (scale, unit) = (traces.unit_scale(), traces.exponent().power_of_two());
        let m = overlap(l0, l1, scale);
        let NuclearNorm { value: singular_sum, roundings } = nuclear_norm(
            &m,
            #[inline(always)]
            || (0..n).fold(V::one(), |det, i| det * (l0[(i, i)] * l1[(i, i)] * scale)),
        );
        let square = traces.sub_product(singular_sum, unit + unit) + means;
        let error = (roundings + 8.0) * unit * (ROUNDING / TOLERANCE);
        out[0] = square.sqrt().only_if(error.le(square) & traces.gt(1e-290));
    }
}

/// Roots X = L₀V of Σ₀ and Y = L₁U of Σ₁ that optimal transport pairs column by column, where L₁ᵀL₀ = UσVᵀ.
pub(crate) struct Matched<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    pub y: Matrix<V, D>,
    /// The part of a singular pair's L₁ that nothing in L₀ is matched with, its rows in some order.
    unmatched: Matrix<V, D>,
}

#[simd]
pub(crate) fn match_roots<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>) -> Matched<V, D> {
    // With the widest coordinates first, L₁ᵀL₀ is graded and keeps its small singular values.
    let variances = Vector::from_fn(a.d, |i| a.factor().row_norm_squared(i) + b.factor().row_norm_squared(i));
    let Sorted { l0, l1, order } = sort_coordinates(a, b, &variances);
    let scale = a.trace().max(1e-300).sqrt_scale() * b.trace().max(1e-300).sqrt_scale();
    let svd = Svd::new(overlap(l0.lower(), l1.lower(), scale).view());
    let (x, y) = (product(l0.lower(), svd.right.t()), product(l1.lower(), svd.left.t()));
    let mut unmatched = product(y.view(), svd.left.view());
    unmatched.update(|i, j, matched| l1[(i, j)] - matched);
    Matched { x: product(order.t(), x.view()), y: product(order.t(), y.view()), unmatched }
}

pub(super) struct Careful;

impl Stage for Careful {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], _: Measure, out: &mut [V]) {
        let (b, n) = (Normal::new(a.d, b), a.d.get());
        let Matched { x, y, unmatched } = match_roots(a, b);
        let (same, delta) = (a.factor().equals(b.factor()), a.offset(b));
        let size = delta.map(V::abs).largest() + same.select(V::zero(), (a.trace() + b.trace()).sqrt());
        let scale = size.unit_scale();
        let rows = Vector::from_fn(a.d, |i| {
            sum(0..n, |j| ((x[(i, j)] - y[(i, j)]) * scale).square() + (unmatched[(i, j)] * scale).square())
        });
        let shapes = same.select(V::zero(), sum(0..n, |i| rows[i]));
        out[0] = (shapes + delta.map(|entry| entry * scale).norm_squared()).sqrt() / scale;
    }
}
