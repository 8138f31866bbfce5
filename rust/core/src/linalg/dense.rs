//! The operations that the dense back end hands to faer.

use faer::diag::{DiagMut, DiagRef};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd,
};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, MatMut, MatRef, Par, Spec};

use super::matrix::{Matrix, Shape, View};
use super::packing::claim_packing_buffer;
use crate::Error;
use crate::error::abandon;
use crate::runtime::{checkpoint, ranges};
use crate::simd::{Dim, Pooled, Real, as_scalars, as_scalars_mut};

const FULL: BlockStructure = BlockStructure::Rectangular;
/// Full products above this size are made in bands of rows, to be interruptible.
pub(super) const BAND: usize = 512;
/// Longer inner products are made in pieces, for the same reason.
pub(super) const PIECE: usize = 1 << 15;
/// faer's default stops dividing an eigenproblem at 128 rows, where its QR iteration is already the slower.
const DIVIDED_FROM: usize = 64;
/// So many reflections or columns are applied in one product.
pub(super) const PANEL: usize = 32;

pub(super) fn borrow<'a, V: Real, D: Dim>(a: View<'a, V, D>) -> MatRef<'a, f64> {
    let n = a.d.get();
    let stored = MatRef::from_row_major_slice_with_stride(as_scalars(a.values), n, n, a.d.stride::<V>());
    if a.transposed { stored.transpose() } else { stored }
}

fn with_structure<'a, V: Real, D: Dim>(a: View<'a, V, D>) -> (MatRef<'a, f64>, BlockStructure) {
    let structure = match a.shape {
        Shape::Full => BlockStructure::Rectangular,
        Shape::Lower => BlockStructure::TriangularLower,
        Shape::Upper => BlockStructure::TriangularUpper,
    };
    (borrow(a), structure)
}

pub(super) fn borrow_mut<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> MatMut<'_, f64> {
    claim_packing_buffer();
    let n = a.d.get();
    let stride = a.d.stride::<V>();
    MatMut::from_column_major_slice_with_stride_mut(as_scalars_mut(a.values_mut()), n, n, stride).transpose_mut()
}

fn scratch_for(need: StackReq) -> MemBuffer {
    MemBuffer::try_new(need).unwrap_or_else(|_| abandon(Error::OutOfMemory { bytes: need.size_bytes() }))
}

pub(super) fn multiply<V: Real, D: Dim>(c: &mut Matrix<V, D>, a: View<V, D>, b: View<V, D>, lower_only: bool) {
    multiply_doubles(borrow_mut(c), lower_only, with_structure(a), with_structure(b));
}

pub(super) fn multiply_full(c: MatMut<f64>, a: MatRef<f64>, b: MatRef<f64>) {
    multiply_doubles(c, false, (a, FULL), (b, FULL));
}

/// The lower half of AAᵀ.
pub(super) fn gram_of_rows(c: MatMut<f64>, a: MatRef<f64>) {
    multiply_doubles(c, true, (a, FULL), (a.transpose(), FULL));
}

/// Subtracts AAᵀ from the lower half of C.
pub(super) fn subtract_gram(c: MatMut<f64>, a: MatRef<f64>) {
    checkpoint();
    claim_packing_buffer();
    matmul(c, BlockStructure::TriangularLower, Accum::Add, a, FULL, a.transpose(), FULL, -1.0, Par::Seq);
}

/// Multiplies from the right by I − vvᵀ·weight, for each row v of the `normals` in turn.
///
/// Their product is I − VᵀTV, where T⁻¹ has the 1/weight on its diagonal and is VVᵀ above that.
pub(super) fn reflect_rows(mut rows: MatMut<f64>, normals: MatRef<f64>, weights: &[f64]) {
    let count = weights.len();
    let mut scratch = Pooled::doubles(count * (2 * count + normals.ncols() + rows.nrows()));
    let mut rest = &mut scratch[..];
    let mut take = |height: usize, width: usize| {
        MatMut::from_row_major_slice_mut(rest.split_off_mut(..height * width).unwrap_or_default(), height, width)
    };
    let (mut overlaps, mut t) = (take(count, count), take(count, count));
    multiply_full(overlaps.as_mut(), normals, normals.transpose());
    t.fill(0.0);
    for i in 0..count {
        t[(i, i)] = weights[i];
        for j in i + 1..count {
            t[(i, j)] = -weights[j] * (i..j).map(|k| t[(i, k)] * overlaps[(j, k)]).sum::<f64>();
        }
    }
    let mut mixed = take(count, normals.ncols());
    multiply_full(mixed.as_mut(), t.as_ref(), normals);
    let mut along = take(rows.nrows(), count);
    multiply_full(along.as_mut(), rows.as_ref(), normals.transpose());
    matmul(rows.as_mut(), FULL, Accum::Add, along, FULL, mixed, FULL, -1.0, Par::Seq);
}

fn multiply_doubles(
    mut c: MatMut<f64>,
    lower_only: bool,
    (a, in_a): (MatRef<f64>, BlockStructure),
    (b, in_b): (MatRef<f64>, BlockStructure),
) {
    claim_packing_buffer();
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
    let mut scratch = scratch_for(cholesky_in_place_scratch::<f64>(a.nrows(), Par::Seq, Default::default()));
    cholesky_in_place(a, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default()).is_ok()
}

pub(super) fn invert_lower<V: Real, D: Dim>(inverse: &mut Matrix<V, D>, l: View<V, D>) {
    checkpoint();
    invert_lower_triangular(borrow_mut(inverse), borrow(l), Par::Seq);
}

/// Fills `values` and the rows of `vectors`, unless the iteration fails. The last entry of `beside` is not read.
pub(super) fn tridiagonal_eigen(
    diagonal: &[f64],
    beside: &[f64],
    values: &mut [f64],
    vectors: MatMut<f64>,
) -> Option<()> {
    checkpoint();
    let mut settings = Spec::<SelfAdjointEvdParams, f64>::default();
    settings.recursion_threshold = DIVIDED_FROM;
    let room = self_adjoint_evd_scratch::<f64>(diagonal.len(), ComputeEigenvectors::Yes, Par::Seq, settings);
    tridiagonal_self_adjoint_evd(
        DiagRef::from_slice(diagonal),
        DiagRef::from_slice(beside),
        DiagMut::from_slice_mut(values),
        Some(vectors.transpose_mut()),
        Par::Seq,
        MemStack::new(&mut scratch_for(room)),
        settings,
    )
    .ok()
}
