//! The Cholesky factorisation, and solving with its factor.

use super::{Matrix, Vector, View, dense, dot};
use crate::simd::{Dim, Mask, Real, simd};

/// Overwrites the lower half of A with L, where A = LLᵀ, and returns the reciprocals of L's diagonal.
/// Where A is not positive definite, the last of them is not finite.
#[inline(always)]
pub(crate) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> Vector<V, D> {
    if const { V::DENSE } {
        let definite = V::Mask::splat(dense::cholesky(a));
        Vector::from_fn(a.d, |i| a[(i, i)].recip().only_if(definite))
    } else if const { D::FIXED } {
        by_columns(a)
    } else {
        by_columns_outlined(a)
    }
}

#[simd]
#[inline(never)]
fn by_columns_outlined<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> Vector<V, D> {
    by_columns(a)
}

#[inline(always)]
fn by_columns<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> Vector<V, D> {
    let mut reciprocals = Vector::zeros(a.d);
    for j in 0..a.d.get() {
        let known = &a.row(j)[..j];
        let diagonal = (a[(j, j)] - dot(known, known)).sqrt();
        let reciprocal = diagonal.recip();
        a[(j, j)] = diagonal;
        reciprocals[j] = reciprocal;
        for i in j + 1..a.d.get() {
            let (pivot_row, row) = a.two_rows(j, i);
            row[j] = (row[j] - dot(&pivot_row[..j], row)) * reciprocal;
        }
    }
    reciprocals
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

/// x ← L⁻¹x
#[inline(always)]
pub(crate) fn solve_lower<V: Real, D: Dim>(l: &Matrix<V, D>, reciprocals: &[V], x: &mut [V]) {
    for i in 0..l.d.get() {
        x[i] = (x[i] - dot(&l.row(i)[..i], x)) * reciprocals[i];
    }
}

/// x ← L⁻ᵀx
#[inline(always)]
pub(crate) fn solve_lower_transposed<V: Real, D: Dim>(l: &Matrix<V, D>, reciprocals: &[V], x: &mut [V]) {
    for i in (0..l.d.get()).rev() {
        x[i] *= reciprocals[i];
        for k in 0..i {
            x[k] = x[k].sub_product(l[(i, k)], x[i]);
        }
    }
}
