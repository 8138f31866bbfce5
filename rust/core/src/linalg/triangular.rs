//! Inverting a lower triangular matrix, and solving with one.

use super::dense;
use super::matrix::{Matrix, View};
use super::vector::{Vector, dot};
use crate::simd::{Dim, Mask, Real, simd};

#[simd]
pub(crate) fn invert_lower<V: Real, D: Dim>(l: View<V, D>) -> Matrix<V, D> {
    if const { V::DENSE } {
        // A matrix that has no inverse is not worth the products.
        if (0..l.d.get()).any(|i| !l[(i, i)].abs().gt(0.0).any()) {
            return Matrix::diagonal(&Vector::from_fn(l.d, |_| V::splat(f64::NAN)));
        }
        let mut inverse = Matrix::zeros(l.d);
        dense::invert_lower(&mut inverse, l);
        return inverse;
    }
    let mut inverse = Matrix::zeros(l.d);
    for i in 0..l.d.get() {
        let row = l.row(i);
        let reciprocal = row[i].recip();
        for j in 0..i {
            let mut total = V::zero();
            for k in j..i {
                total = total.sub_product(row[k], inverse[(k, j)]);
            }
            inverse[(i, j)] = total * reciprocal;
        }
        inverse[(i, i)] = reciprocal;
    }
    inverse
}

/// x ← L⁻¹x
#[inline(always)]
pub(crate) fn solve_lower<V: Real, D: Dim>(l: &Matrix<V, D>, x: &mut [V]) {
    for i in 0..l.d.get() {
        x[i] = (x[i] - dot(&l.row(i)[..i], x)) / l[(i, i)];
    }
}

/// x ← L⁻ᵀx, given the reciprocals of L's diagonal.
#[inline(always)]
pub(crate) fn solve_lower_transposed<V: Real, D: Dim>(l: &Matrix<V, D>, reciprocals: &[V], x: &mut [V]) {
    for i in (0..l.d.get()).rev() {
        x[i] *= reciprocals[i];
        let solved = x[i];
        for (x, &entry) in x[..i].iter_mut().zip(l.row(i)) {
            *x = x.sub_product(entry, solved);
        }
    }
}
