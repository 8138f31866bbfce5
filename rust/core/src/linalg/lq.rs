//! A triangular factor together with the rotation that leads to it.

use super::matrix::{Matrix, View};
use super::triangularize::triangularize;
use crate::simd::{Dim, Real, simd};

/// The lower triangular L = FQ, and the orthogonal Q. F may be singular.
#[simd]
#[inline(never)]
pub(crate) fn factor_and_rotation<V: Real, D: Dim>(f: View<V, D>) -> (Matrix<V, D>, Matrix<V, D>) {
    // Rows of the identity below F take the same reflections, and those that come later meet only zeros.
    let n = f.d.get();
    let mut stacked = Matrix::<V, usize>::zeros(2 * n);
    for i in 0..n {
        stacked.row_mut(i)[..n].copy_from_slice(f.row(i));
        stacked[(n + i, i)] = V::one();
    }
    triangularize(&mut stacked, None);
    (Matrix::from_fn(f.d, |i, j| stacked[(i, j)]), Matrix::from_fn(f.d, |i, j| stacked[(n + i, j)]))
}
