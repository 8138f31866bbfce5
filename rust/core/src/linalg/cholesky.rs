//! The Cholesky factorisation, and solving with its factor.

use super::matrix::split_rows;
use super::vector::{packet_count, packet_dot};
use super::{Matrix, Vector, View, dense, dot};
use crate::simd::{Dim, Mask, Real, as_packets, simd};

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
    let (d, stride, mut reciprocals) = (a.d, a.d.stride::<V>(), Vector::unset(a.d));
    // Dense rows are read in whole packets, against a copy of the pivot's row that ends in zeros.
    let mut copy = if const { V::DENSE } { Some(Vector::<V, D>::unset(d)) } else { None };
    let (values, out) = (a.values_mut(), &mut *reciprocals);
    d.each(
        #[inline(always)]
        |j| {
            let (pivot, below) = values[j * stride..].split_at_mut(stride);
            let (known, rest) = pivot.split_at_mut(j);
            let known = match &mut copy {
                Some(copy) => {
                    copy[..j].copy_from_slice(known);
                    &copy.packets()[..packet_count::<V>(j)]
                }
                None => as_packets(known),
            };
            rest[0] = (rest[0] - packet_dot::<V>(known, known)).sqrt();
            let (reciprocal, count, mut done) = (rest[0].recip(), d.get() - 1 - j, 0);
            out[j] = reciprocal;
            // Several rows at once share the loads of the pivot's row, and fill the pipeline.
            while !D::FIXED && done + ROWS_AT_ONCE <= count {
                eliminate(split_rows::<V, ROWS_AT_ONCE>(below, stride, done, stride), j, known, reciprocal);
                done += ROWS_AT_ONCE;
            }
            for i in done..count {
                eliminate(split_rows::<V, 1>(below, stride, i, stride), j, known, reciprocal);
            }
        },
    );
    reciprocals
}

/// Finishes column `j` of some rows.
#[inline(always)]
fn eliminate<V: Real, const ROWS: usize>(rows: [&mut [V]; ROWS], j: usize, known: &[V::Packet], reciprocal: V) {
    let (mut packets, mut totals) = ([known; ROWS], [V::Packet::splat(-0.0); ROWS]);
    for r in 0..ROWS {
        packets[r] = &as_packets(rows[r])[..known.len()];
    }
    for k in 0..known.len() {
        for r in 0..ROWS {
            totals[r] = totals[r].add_product(known[k], packets[r][k]);
        }
    }
    for r in 0..ROWS {
        rows[r][j] = (rows[r][j] - V::total(totals[r])) * reciprocal;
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
    let (l, x, reciprocals) = (l.view(), &mut x[..l.d.get()], &reciprocals[..l.d.get()]);
    for i in 0..l.d.get() {
        x[i] = (x[i] - dot(&l.row(i)[..i], x)) * reciprocals[i];
    }
}

/// x ← L⁻ᵀx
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
