//! Matrix products that skip the zeros of triangular factors.

use std::ops::RangeInclusive;

use super::dense;
use super::matrix::{Matrix, Shape, View};
use super::vector::{packet_count, per_packet};
use crate::simd::{Dim, Real, Strided, as_packets_mut, simd};

/// At these sizes, faer spends longer arranging a triangular product than computing it.
pub(super) const SMALL_TRIANGLES: RangeInclusive<usize> = 16..=128;

#[inline(always)]
pub(crate) fn product<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>) -> Matrix<V, D> {
    let lower = a.shape == Shape::Lower && b.shape == Shape::Lower;
    let mut c = multiply(a, b, lower);
    if lower && !D::FIXED && !V::DENSE {
        for i in 0..a.d.get() {
            c.row_mut(i)[i + 1..].fill(V::zero());
        }
    }
    c
}

/// The lower half of AAᵀ. The entries above it are unset.
#[inline(always)]
pub(crate) fn gram<V: Real, D: Dim>(a: View<V, D>) -> Matrix<V, D> {
    multiply(a, a.t(), true)
}

/// The same for the product of two lower triangular matrices.
#[inline(always)]
pub(crate) fn gram_of_product<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>) -> Matrix<V, D> {
    // The tiles of both products are the same, so the second reads no zero that the first has not written.
    gram(multiply(a, b, true).lower())
}

/// Every back end but the dense one adds the terms of an entry in the same order.
#[inline(always)]
fn multiply<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>, lower_only: bool) -> Matrix<V, D> {
    let mut c = Matrix::unset(a.d);
    if const { V::DENSE } {
        if !SMALL_TRIANGLES.contains(&a.d.get()) || (a.shape == Shape::Full && b.shape == Shape::Full) {
            dense::multiply(&mut c, a, b, lower_only);
        } else {
            // Packets run along rows.
            let copy = if b.transposed { Some(b.to_matrix()) } else { None };
            let b = copy.as_ref().map_or(b, |copy| View { shape: b.shape, ..copy.view() });
            multiply_in_tiles::<V, D, 4, 2>(&mut c, a, b, lower_only);
            // The padding of a record's rows may hold anything.
            c.clear_padding();
        }
    } else if const { D::FIXED } {
        a.d.each(
            #[inline(always)]
            |i| {
                for j in 0..a.d.get() {
                    let (rows, columns) = (a.support(i, i), b.t().support(j, j));
                    let mut total = V::splat(-0.0);
                    for k in 0..a.d.get() {
                        if rows.contains(&k) && columns.contains(&k) && (j <= i || !lower_only) {
                            total = total.add_product(a[(i, k)], b[(k, j)]);
                        }
                    }
                    c[(i, j)] = total;
                }
            },
        );
    } else if a.d.get() >= 3 {
        multiply_in_tiles::<V, D, 3, 3>(&mut c, a, b, lower_only);
    } else if a.d.get() >= 2 {
        multiply_in_tiles::<V, D, 2, 2>(&mut c, a, b, lower_only);
    } else {
        c[(0, 0)] = a[(0, 0)] * b[(0, 0)];
    }
    c
}

/// The inner products of some lines with some others, summed in registers.
#[inline(always)]
pub(crate) fn tile<T: Copy, P: Real, const ROWS: usize, const COLUMNS: usize>(
    rows: Strided<T, ROWS>,
    columns: Strided<P, COLUMNS>,
    widen: impl Fn(T) -> P,
) -> [[P; COLUMNS]; ROWS] {
    if const { ROWS * COLUMNS + 4 <= P::REGISTERS || ROWS * COLUMNS == 1 } {
        return sum_products(rows, columns, widen, |column| column);
    }
    // There are too few registers for all the lanes at once.
    let first = sum_products(rows, columns, |x| widen(x).halves()[0], |column| column.halves()[0]);
    let second = sum_products(rows, columns, |x| widen(x).halves()[1], |column| column.halves()[1]);
    let mut totals = [[P::zero(); COLUMNS]; ROWS];
    for i in 0..ROWS {
        for j in 0..COLUMNS {
            totals[i][j] = P::from_halves([first[i][j], second[i][j]]);
        }
    }
    totals
}

#[inline(always)]
fn sum_products<T: Copy, U: Copy, P: Real, const ROWS: usize, const COLUMNS: usize>(
    rows: Strided<T, ROWS>,
    columns: Strided<U, COLUMNS>,
    from_row: impl Fn(T) -> P,
    from_column: impl Fn(U) -> P,
) -> [[P; COLUMNS]; ROWS] {
    let mut totals = [[P::splat(-0.0); COLUMNS]; ROWS];
    for k in 0..rows.len().min(columns.len()) {
        for (i, totals) in totals.iter_mut().enumerate() {
            let x = from_row(rows.get(i, k));
            for (j, total) in totals.iter_mut().enumerate() {
                *total = total.add_product(x, from_column(columns.get(j, k)));
            }
        }
    }
    totals
}

/// Where the tiles of `0..len` begin. The first may overlap the second, which costs least where a triangle is thin.
#[inline(always)]
fn tile_starts<const SIZE: usize>(len: usize) -> impl Iterator<Item = usize> {
    let overlap = len.next_multiple_of(SIZE) - len;
    (0..len.div_ceil(SIZE)).map(move |tile| (tile * SIZE).saturating_sub(overlap))
}

#[simd]
#[inline(never)]
fn multiply_in_tiles<V: Real, D: Dim, const ROWS: usize, const PACKETS: usize>(
    c: &mut Matrix<V, D>,
    a: View<V, D>,
    b: View<V, D>,
    lower_only: bool,
) {
    let n = a.d.get();
    let per_packet = per_packet::<V>();
    let (a_row, a_next) = a.steps();
    let (b_next, b_column) = b.steps();
    let b_next = b_next / per_packet;
    let c_row = a.d.stride::<V>() / per_packet;
    let c_values = as_packets_mut(c.values_mut());
    for top in tile_starts::<ROWS>(n) {
        let in_a = a.support(top, top + ROWS - 1);
        let c_rows = &mut c_values[top * c_row..];
        let last_start = if !lower_only {
            n
        } else if V::DENSE {
            (top + ROWS - 1) / per_packet
        } else {
            top
        };
        for left in tile_starts::<PACKETS>(packet_count::<V>(n)).take_while(|&left| left <= last_start) {
            let in_b = b.t().support(left * per_packet, ((left + PACKETS) * per_packet).min(n) - 1);
            let first = in_a.start.max(in_b.start);
            let len = in_a.end.min(in_b.end).saturating_sub(first);
            let rows = Strided::<_, ROWS>::new(a.values, top * a_row + first * a_next, (a_row, a_next), len);
            let columns =
                Strided::<_, PACKETS>::of_packets(b.values, left * b_column + first * b_next, (b_column, b_next), len);
            for (i, totals) in tile(rows, columns, V::to_packet).into_iter().enumerate() {
                c_rows[i * c_row + left..][..PACKETS].copy_from_slice(&totals);
            }
        }
    }
}
