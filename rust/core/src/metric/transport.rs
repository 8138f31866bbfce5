//! The gradient of the Wasserstein distance in the first normal's root, which may be singular.

use super::gradient::Gradient;
use super::measure::TOLERANCE;
use crate::linalg::{
    Matrix, Permutation, ROUNDING, Svd, Vector, View, factor_and_rotation, gram, product, symmetric_eigen,
    triangularize, weighted_outer_products,
};
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Out, Stage};

/// L₁ᵀL₀ times `scale`, which keeps its square within range.
#[inline(always)]
pub(super) fn overlap<V: Real, D: Dim>(l0: View<V, D>, l1: View<V, D>, scale: V) -> Matrix<V, D> {
    let mut overlap = product(l1.t(), l0);
    overlap.update(|_, _, entry| entry * scale);
    overlap
}

/// Squaring leaves eleven digits in a singular value whose square is this share of the largest.
const LEAST_SQUARED_SHARE: f64 = 1e-5;
/// The careful route leaves about so many roundings too.
const AS_CAREFUL: f64 = 16.0;

/// L₁Q, the root of Σ₁ that is nearest to L₀, with Q = M(MᵀM)^(−½) for M = L₁ᵀL₀. Also how many roundings it is off
/// by, which is NaN if too many.
#[simd]
fn facing_by_squares<V: Real, D: Dim>(l0: View<V, D>, l1: View<V, D>, scale: V) -> (Matrix<V, D>, V) {
    let m = overlap(l0, l1, scale);
    // Pivots that differ widely are a hint, at no cost, that the spectrum is too wide.
    let pivots = Vector::from_fn(l0.d, |i| (l0[(i, i)] * l1[(i, i)] * scale).square());
    let hopeful = pivots.smallest().gt(pivots.largest() * LEAST_SQUARED_SHARE);
    if !hopeful.any() {
        return (m, V::splat(f64::NAN));
    }
    let (squares, vectors) = symmetric_eigen(gram(m.t()));
    let trusted = hopeful & squares.smallest().gt(squares.largest() * LEAST_SQUARED_SHARE);
    let inverse_root = weighted_outer_products(&vectors, &squares.map(|square| square.sqrt().recip()), &vectors);
    (
        product(l1, product(m.view(), inverse_root.view()).view()),
        (squares.largest() / squares.smallest()).only_if(trusted),
    )
}

/// The same root for any pair, less the part that nothing in L₀ is matched with, and that part's squared norm.
#[simd]
#[inline(never)]
fn facing_carefully<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, scale: V) -> (Matrix<V, D>, V) {
    let variances = Vector::from_fn(a.d, |i| a.factor().row_norm_squared(i) + b.factor().row_norm_squared(i));
    // With the widest coordinates first, L₁ᵀL₀ is graded and keeps its small singular values.
    let order = Permutation::sorting(&variances);
    let (l0, rotation) = factor_and_rotation(order.of_rows(a.factor()).view());
    let mut l1 = order.of_rows(b.factor());
    triangularize(&mut l1, None);
    let svd = Svd::new(overlap(l0.lower(), l1.lower(), scale).view());
    let y = product(l1.lower(), svd.left.t());
    let unmatched = svd.values.smallest().eq(0.0).select((b.trace() - y.view().norm_squared()).max(0.0), V::zero());
    let root = product(y.view(), product(svd.right.view(), rotation.t()).view());
    (order.undone(root.view()), unmatched)
}

/// Its matrix is L₁Q − L₀, the steepest descent in L₀.
pub(super) struct Transport;

impl Stage for Transport {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = f64;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, _: f64, mut out: Out<Gradient, V, D>) {
        let delta = a.offset(b);
        let scale = a.trace().max(1e-300).sqrt_scale() * b.trace().max(1e-300).sqrt_scale();
        let (mut change, roundings) = facing_by_squares(a.factor(), b.factor(), scale);
        change.update(|i, j, entry| entry - a.factor()[(i, j)]);
        let allowed = (delta.norm_squared() + change.view().norm_squared()) * (TOLERANCE / ROUNDING).powi(2);
        let trusted = roundings.le(AS_CAREFUL) | (roundings.square() * b.trace()).le(allowed);
        let mut unmatched = V::zero();
        if (!trusted).any() {
            let (root, left_out) = facing_carefully(a.any_size(), b.any_size(), scale);
            change.update(|i, j, entry| trusted.select(entry, root[(i, j)] - a.factor()[(i, j)]));
            unmatched = trusted.select(unmatched, left_out);
        }
        let same = a.factor().equals(b.factor());
        if same.any() {
            change.replace(same, &Matrix::zeros(a.d));
            unmatched = same.select(V::zero(), unmatched);
        }
        *out.value() = (delta.norm_squared() + change.view().norm_squared() + unmatched) * 0.5;
        out.mean().copy_from_slice(&delta);
        out.matrix().set(&change);
    }
}
