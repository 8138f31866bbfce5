//! The Cholesky factorisation, and solving with its factor.

use super::vector::{packet_count, packet_dot};
use super::{Matrix, Vector, View, dense, dot};
use crate::simd::{Dim, Mask, Real, simd};

/// Beyond this size, faer's blocked factorisation is the faster.
const BLOCKED_BEYOND: usize = 448;
const ROWS_AT_ONCE: usize = 4;

/// Overwrites the lower half of A with L, where A = LLᵀ, and returns the reciprocals of L's diagonal.
/// Where A is not positive definite, the last of them is not finite.
#[inline(always)]
pub(crate) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> Vector<V, D> {
    if V::DENSE && a.d.get() > BLOCKED_BEYOND {
        let definite = V::Mask::splat(dense::cholesky(a));
        return Vector::from_fn(a.d, |i| a[(i, i)].recip().only_if(definite));
    }
    let (d, mut reciprocals) = (a.d, Vector::unset(a.d));
    // A copy of the pivot's row that ends in zeros, so that dense rows can be read in whole packets.
    let mut known = Vector::<V, D>::unset(d);
    d.each(
        #[inline(always)]
        |j| {
            known[..j].copy_from_slice(&a.row(j)[..j]);
            let known = &known.packets()[..packet_count::<V>(j)];
            let diagonal = (a[(j, j)] - packet_dot::<V>(known, known)).sqrt();
            let reciprocal = diagonal.recip();
            (a[(j, j)], reciprocals[j]) = (diagonal, reciprocal);
            // Several rows at once share the loads of the pivot's row, and fill the pipeline.
            let mut i = j + 1;
            while !D::FIXED && i + ROWS_AT_ONCE <= d.get() {
                eliminate::<V, D, ROWS_AT_ONCE>(a, i, j, known, reciprocal);
                i += ROWS_AT_ONCE;
            }
            for i in i..d.get() {
                eliminate::<V, D, 1>(a, i, j, known, reciprocal);
            }
        },
    );
    reciprocals
}

/// Finishes column `j` in `ROWS` rows from `first`.
#[inline(always)]
fn eliminate<V: Real, D: Dim, const ROWS: usize>(
    a: &mut Matrix<V, D>,
    first: usize,
    j: usize,
    known: &[V::Packet],
    reciprocal: V,
) {
    let rows = a.rows_packets::<ROWS>(first, known.len());
    let mut totals = [V::Packet::splat(-0.0); ROWS];
    for k in 0..known.len() {
        for r in 0..ROWS {
            totals[r] = totals[r].add_product(known[k], rows[r][k]);
        }
    }
    for r in 0..ROWS {
        a[(first + r, j)] = (a[(first + r, j)] - V::total(totals[r])) * reciprocal;
    }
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
