//! Row-major slices of any shape, and their products.

use faer::{Accum, MatMut, MatRef, Par};

use super::dense::PIECE;
use super::packing::claim_packing_buffer;
use crate::runtime::{checkpoint, ranges};

/// Calling faer takes as long as a product with so many entries, of rows up to length 4.
const FEW_ENTRIES: usize = 16;

fn rows(values: &[f64], row_len: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, values.len() / row_len, row_len)
}

/// `out[i * n + j]` becomes the inner product of row `i` of `a` and row `j` of the `n` rows of `b`.
#[inline]
pub(crate) fn multiply_rows(out: &mut [f64], a: &[f64], b: &[f64], row_len: usize) {
    match (row_len, out.len()) {
        (1, ..=FEW_ENTRIES) => multiply_short_rows::<1>(out, a, b),
        (2, ..=FEW_ENTRIES) => multiply_short_rows::<2>(out, a, b),
        (3, ..=FEW_ENTRIES) => multiply_short_rows::<3>(out, a, b),
        (4, ..=FEW_ENTRIES) => multiply_short_rows::<4>(out, a, b),
        _ => multiply(out, rows(a, row_len), rows(b, row_len).transpose()),
    }
}

/// AB, where `b` has `inner` rows. faer packs nothing for this, so at middling sizes it is the faster product.
#[inline]
pub(crate) fn multiply_matrices(out: &mut [f64], a: &[f64], b: &[f64], inner: usize) {
    match (inner, b.len(), out.len()) {
        (2, 4, ..=FEW_ENTRIES) => multiply_by_small_square::<2>(out, a, b),
        (3, 9, ..=FEW_ENTRIES) => multiply_by_small_square::<3>(out, a, b),
        (4, 16, ..=FEW_ENTRIES) => multiply_by_small_square::<4>(out, a, b),
        _ => multiply(out, rows(a, inner), rows(b, b.len() / inner)),
    }
}

/// AᵀA
pub(crate) fn gram_of_columns(out: &mut [f64], a: &[f64], row_len: usize) {
    multiply(out, rows(a, row_len).transpose(), rows(a, row_len));
}

fn multiply_short_rows<const LEN: usize>(out: &mut [f64], a: &[f64], b: &[f64]) {
    let mut out = out.iter_mut();
    for x in a.as_chunks::<LEN>().0 {
        for (y, entry) in b.as_chunks::<LEN>().0.iter().zip(&mut out) {
            *entry = (0..LEN).map(|k| x[k] * y[k]).sum();
        }
    }
}

fn multiply_by_small_square<const LEN: usize>(out: &mut [f64], a: &[f64], b: &[f64]) {
    let b = &b.as_chunks::<LEN>().0[..LEN];
    for (row, x) in out.as_chunks_mut::<LEN>().0.iter_mut().zip(a.as_chunks::<LEN>().0) {
        *row = std::array::from_fn(|j| (0..LEN).map(|k| x[k] * b[k][j]).sum());
    }
}

fn multiply(out: &mut [f64], a: MatRef<f64>, b: MatRef<f64>) {
    claim_packing_buffer();
    // faer is at home with columns, so it is given the transposed product.
    let mut out = MatMut::from_column_major_slice_mut(out, b.ncols(), a.nrows());
    for piece in ranges(a.ncols(), PIECE) {
        let (a, b) = (a.subcols(piece.start, piece.len()), b.subrows(piece.start, piece.len()));
        if piece.start > 0 {
            checkpoint();
        }
        let accumulate = if piece.start == 0 { Accum::Replace } else { Accum::Add };
        faer::linalg::matmul::matmul(out.as_mut(), accumulate, b.transpose(), a.transpose(), 1.0, Par::Seq);
    }
}

/// It never stops early, which lets it run in vectors.
#[inline]
pub(crate) fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() < f64::INFINITY))
}
