//! The Cholesky factorisation, and solving with its factor.

use super::{Matrix, View, dense, eliminate};
use crate::simd::{Dim, Real, simd};

/// Overwrites the lower half of A with L, where A = LLᵀ, and returns the lanes in which A is positive definite.
#[inline(always)]
pub(crate) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> V::Mask {
    let mut scales = eliminate(a, None, None);
    for scale in scales.iter_mut() {
        *scale = scale.sqrt();
    }
    for i in 0..a.d.get() {
        for (entry, &scale) in a.row_mut(i)[..=i].iter_mut().zip(scales.iter()) {
            *entry *= scale;
        }
    }
    scales[a.d.get() - 1].is_finite()
}

#[simd]
pub(crate) fn invert_lower<V: Real, D: Dim>(l: View<V, D>) -> Matrix<V, D> {
    let mut inverse = Matrix::zeros(l.d);
    if const { V::DENSE } {
        dense::invert_lower(&mut inverse, l);
        return inverse;
    }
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
