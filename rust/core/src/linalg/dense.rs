//! The operations that the dense back end hands to faer.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, MatMut, MatRef, Par, Spec};

use super::matrix::{Matrix, Shape, View};
use super::packing::claim_packing_buffer;
use crate::runtime::{checkpoint, ranges};
use crate::simd::{Dim, Real, as_scalars, as_scalars_mut};

/// Full products above this size are made in bands of rows, to be interruptible.
pub(super) const BAND: usize = 512;
/// Longer inner products are made in pieces, for the same reason.
pub(super) const PIECE: usize = 1 << 15;
/// faer's default stops dividing an eigenproblem at 128 rows, where its QR iteration is already the slower.
const DIVIDED_FROM: usize = 64;
/// faer's eigensolver cannot be interrupted, and beyond this size it takes too long for that.
pub(super) const LARGEST_EIGENPROBLEM: usize = 768;

fn borrow<'a, V: Real, D: Dim>(a: View<'a, V, D>) -> (MatRef<'a, f64>, BlockStructure) {
    let n = a.d.get();
    let stored = MatRef::from_row_major_slice_with_stride(as_scalars(a.values), n, n, a.d.stride::<V>());
    let structure = match a.shape {
        Shape::Full => BlockStructure::Rectangular,
        Shape::Lower => BlockStructure::TriangularLower,
        Shape::Upper => BlockStructure::TriangularUpper,
    };
    (if a.transposed { stored.transpose() } else { stored }, structure)
}

fn borrow_mut<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> MatMut<'_, f64> {
    claim_packing_buffer();
    let n = a.d.get();
    let stride = a.d.stride::<V>();
    MatMut::from_column_major_slice_with_stride_mut(as_scalars_mut(a.values_mut()), n, n, stride).transpose_mut()
}

pub(super) fn multiply<V: Real, D: Dim>(c: &mut Matrix<V, D>, a: View<V, D>, b: View<V, D>, lower_only: bool) {
    multiply_doubles(borrow_mut(c), lower_only, borrow(a), borrow(b));
}

fn multiply_doubles(
    mut c: MatMut<f64>,
    lower_only: bool,
    (a, in_a): (MatRef<f64>, BlockStructure),
    (b, in_b): (MatRef<f64>, BlockStructure),
) {
    let in_c = if lower_only { BlockStructure::TriangularLower } else { BlockStructure::Rectangular };
    let band = if in_c.is_dense() && in_a.is_dense() { BAND } else { usize::MAX };
    for rows in ranges(c.nrows(), band) {
        checkpoint();
        let c = c.as_mut().subrows_mut(rows.start, rows.len());
        let a = a.subrows(rows.start, rows.len());
        matmul(c, in_c, Accum::Replace, a, in_a, b, in_b, 1.0, Par::Seq);
    }
}

/// Whether the matrix was positive definite.
pub(super) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> bool {
    cholesky_doubles(borrow_mut(a))
}

fn cholesky_doubles(a: MatMut<f64>) -> bool {
    checkpoint();
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(a.nrows(), Par::Seq, Default::default()));
    cholesky_in_place(a, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default()).is_ok()
}

pub(super) fn invert_lower<V: Real, D: Dim>(inverse: &mut Matrix<V, D>, l: View<V, D>) {
    checkpoint();
    invert_lower_triangular(borrow_mut(inverse), borrow(l).0, Par::Seq);
}

/// Fills the rows of `vectors` from the lower half of a symmetric matrix, and returns whether that converged.
pub(super) fn eigenvectors<V: Real, D: Dim>(a: View<V, D>, vectors: &mut Matrix<V, D>) -> bool {
    eigenvectors_of_doubles(borrow(a).0, borrow_mut(vectors).transpose_mut())
}

fn eigenvectors_of_doubles(a: MatRef<f64>, vectors: MatMut<f64>) -> bool {
    let n = a.nrows();
    let mut values = Diag::zeros(a.nrows());
    let mut settings = Spec::<SelfAdjointEvdParams, f64>::default();
    settings.recursion_threshold = DIVIDED_FROM;
    let mut scratch = MemBuffer::new(self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, settings));
    self_adjoint_evd(a, values.as_mut(), Some(vectors), Par::Seq, MemStack::new(&mut scratch), settings).is_ok()
}

/// `out[i * n + j]` becomes the inner product of row `i` of `a` and row `j` of the `n` rows of `b`.
pub(crate) fn multiply_rows(out: &mut [f64], a: &[f64], b: &[f64], row_len: usize) {
    claim_packing_buffer();
    let rows = |values| MatRef::from_row_major_slice(values, <[f64]>::len(values) / row_len, row_len);
    let (a, b) = (rows(a), rows(b));
    let mut out = MatMut::from_column_major_slice_mut(out, b.nrows(), a.nrows());
    for piece in ranges(row_len, PIECE) {
        let (a, b) = (a.subcols(piece.start, piece.len()), b.subcols(piece.start, piece.len()));
        if piece.start > 0 {
            checkpoint();
        }
        let accumulate = if piece.start == 0 { Accum::Replace } else { Accum::Add };
        faer::linalg::matmul::matmul(out.as_mut(), accumulate, b, a.transpose(), 1.0, Par::Seq);
    }
}
