//! The eigenvectors of one symmetric matrix on the dense back end.

use super::dense;
use super::householder::reduce_keeping_reflectors;
use super::matrix::Matrix;
use super::symmetric_qr::diagonalize;
use super::vector::Vector;
use crate::runtime::ranges;
use crate::simd::{Dim, Mask, Real, as_scalars, as_scalars_mut, simd};

/// Up to this size the rows stay in cache, and plain QR is faster than dividing the problem.
const BY_QR_UP_TO: usize = 160;

/// The eigenvalues, and the eigenvectors as rows, from the lower half of a finite matrix of about unit size.
/// Their errors are a few roundings of the largest eigenvalue.
#[simd]
#[inline(never)]
pub(super) fn dense_eigen<V: Real, D: Dim>(mut a: Matrix<V, D>) -> Option<(Vector<V, D>, Matrix<V, D>)> {
    let (d, n) = (a.d, a.d.get());
    let [mut diagonal, mut beside, mut weights, mut values] = [d; 4].map(Vector::<V, D>::unset);
    reduce_keeping_reflectors(&mut a, &mut diagonal, &mut beside, &mut weights);
    let mut vectors = Matrix::identity(d);
    if n <= BY_QR_UP_TO {
        diagonalize(&mut diagonal, &mut beside, &mut vectors).any().then_some(())?;
        values = diagonal;
    } else {
        let rows = dense::borrow_mut(&mut vectors);
        dense::tridiagonal_eigen(as_scalars(&diagonal), as_scalars(&beside), as_scalars_mut(&mut values), rows)?;
    }
    let mut rows = dense::borrow_mut(&mut vectors);
    let normals = dense::borrow(a.view());
    for panel in ranges(n, dense::PANEL) {
        let reach = panel.end - 1;
        let normals = normals.submatrix(panel.start, 0, panel.len(), reach);
        dense::reflect_rows(rows.as_mut().subcols_mut(0, reach), normals, as_scalars(&weights[panel]));
    }
    Some((values, vectors))
}
