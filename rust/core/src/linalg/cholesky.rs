//! The Cholesky factorisation, and solving with its factor.

use super::matrix::split_rows;
use super::vector::packet_count;
use super::{Matrix, Vector, View, dense, dot};
use crate::simd::{Dim, Mask, Real, as_entries_mut, as_packets, simd};

/// Beyond this size, faer's blocked factorisation is the faster.
const BLOCKED_BEYOND: usize = 448;

/// Overwrites the lower half of A with L, where A = LLᵀ, and returns the lanes in which A is positive definite.
#[inline(always)]
pub(crate) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> V::Mask {
    let mut scales = eliminate(a);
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

/// Cholesky's factorisation without its square roots. Overwrites the lower half of A with T, where A = TP⁻¹Tᵀ and the
/// pivots P are T's diagonal. Returns their reciprocals, which are NaN from the first pivot that is not positive.
#[inline(always)]
pub(crate) fn eliminate<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> Vector<V, D> {
    let (d, stride, mut reciprocals) = (a.d, a.d.stride::<V>(), Vector::<V, D>::unset(a.d));
    if V::DENSE && d.get() > BLOCKED_BEYOND {
        let (definite, roots) = (V::Mask::splat(dense::cholesky(a)), Vector::from_fn(d, |i| a[(i, i)]));
        a.update(|_, j, entry| entry * roots[j]);
        return roots.map(|root| root.square().recip().only_if(definite));
    }
    let mut multipliers = Vector::<V, D>::unset(d);
    let (values, out, multipliers) = (a.values_mut(), reciprocals.packets_mut(), multipliers.packets_mut());
    d.each(
        #[inline(always)]
        |j| {
            // The reciprocals that are yet to come are zero, which keeps a dense row's last packet clean.
            let (rows, known) = (&mut values[j * stride..], &mut multipliers[..packet_count::<V>(j)]);
            for ((multiplier, &entry), &reciprocal) in known.iter_mut().zip(as_packets(rows)).zip(&*out) {
                *multiplier = entry * reciprocal;
            }
            if const { D::FIXED } {
                d.each(
                    #[inline(always)]
                    |i| {
                        if j + i < d.get() {
                            finish_column(split_rows::<V, 1>(rows, stride, i, stride), j, known);
                        }
                    },
                );
            } else {
                finish_column_in_groups(rows, stride, d.get() - j, j, known);
            }
            as_entries_mut::<V>(out)[j] = rows[j].recip().only_if(rows[j].gt(0.0));
        },
    );
    reciprocals
}

/// Several rows at once share the loads of the multipliers, and fill the pipeline.
#[inline(always)]
fn finish_column_in_groups<V: Real>(rows: &mut [V], stride: usize, count: usize, j: usize, known: &[V::Packet]) {
    match count % 4 {
        1 => finish_column(split_rows::<V, 1>(rows, stride, 0, stride), j, known),
        2 => finish_column(split_rows::<V, 2>(rows, stride, 0, stride), j, known),
        3 => finish_column(split_rows::<V, 3>(rows, stride, 0, stride), j, known),
        _ => {}
    }
    for group in 0..count / 4 {
        finish_column(split_rows::<V, 4>(rows, stride, count % 4 + 4 * group, stride), j, known);
    }
}

#[inline(always)]
fn finish_column<V: Real, const ROWS: usize>(rows: [&mut [V]; ROWS], j: usize, known: &[V::Packet]) {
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
        rows[r][j] -= V::total(totals[r]);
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

/// x ← L⁻¹x, given the reciprocals of L's diagonal.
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
