//! Matrix products that skip the zeros of triangular factors.

use super::matrix::Shape;
use super::vector::packet_count;
use super::{Matrix, View, dense};
use crate::simd::{Dim, Real, as_packets, as_packets_mut, simd};

/// Up to this size, faer spends longer arranging a triangular product than computing it.
const SMALL_TRIANGLE: usize = 128;

#[inline(always)]
pub(crate) fn product<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>) -> Matrix<V, D> {
    multiply(a, b, a.shape == Shape::Lower && b.shape == Shape::Lower)
}

/// The lower half of AAᵀ, with zeros above it.
#[inline(always)]
pub(crate) fn gram<V: Real, D: Dim>(a: View<V, D>) -> Matrix<V, D> {
    multiply(a, a.t(), true)
}

/// Every back end but the dense one adds the terms of an entry in the same order.
#[inline(always)]
fn multiply<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>, lower_only: bool) -> Matrix<V, D> {
    let mut c = Matrix::unset(a.d);
    if const { V::DENSE } {
        if a.d.get() > SMALL_TRIANGLE || (a.shape == Shape::Full && b.shape == Shape::Full) {
            dense::multiply(&mut c, a, b, lower_only);
        } else {
            // Packets run along aligned rows.
            let copy = b.to_matrix();
            multiply_in_blocks::<V, D, 4, 2>(&mut c, a, View { shape: b.shape, ..copy.view() }, lower_only);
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
    } else if const { V::REGISTERS >= 16 } {
        multiply_in_blocks::<V, D, 3, 3>(&mut c, a, b, lower_only);
    } else {
        multiply_in_blocks::<V, D, 2, 2>(&mut c, a, b, lower_only);
    }
    c
}

/// Keeps a block of the result in registers. A block that overhangs the edge repeats its last row or column.
#[simd]
#[inline(never)]
fn multiply_in_blocks<V: Real, D: Dim, const ROWS: usize, const PACKETS: usize>(
    c: &mut Matrix<V, D>,
    a: View<V, D>,
    b: View<V, D>,
    lower_only: bool,
) {
    let (n, per_packet, packets) = (a.d.get(), V::Packet::WIDTH / V::WIDTH, packet_count::<V>(a.d.get()));
    let ((a_row, a_next), (b_next, b_column)) = (a.steps(), b.steps());
    let (b_values, b_next, c_row) = (as_packets(b.values), b_next / per_packet, a.d.stride::<V>() / per_packet);
    let c_values = as_packets_mut(c.values_mut());
    for top in (0..n).step_by(ROWS) {
        let rows: [usize; ROWS] = std::array::from_fn(|i| (top + i).min(n - 1));
        for left in (0..if lower_only { rows[ROWS - 1] / per_packet + 1 } else { packets }).step_by(PACKETS) {
            let columns: [usize; PACKETS] = std::array::from_fn(|j| (left + j).min(packets - 1));
            let last_column = ((left + PACKETS) * per_packet).min(n) - 1;
            let (in_a, in_b) = (a.support(top, rows[ROWS - 1]), b.t().support(left * per_packet, last_column));
            let mut block = [[V::Packet::splat(-0.0); PACKETS]; ROWS];
            for k in in_a.start.max(in_b.start)..in_a.end.min(in_b.end) {
                // Reaching the last row and column first spares the others their bounds checks.
                let (xs, ys) = (
                    &a.values[k * a_next..][..=rows[ROWS - 1] * a_row],
                    &b_values[k * b_next..][..=columns[PACKETS - 1] * b_column],
                );
                for i in 0..ROWS {
                    let x = xs[rows[i] * a_row].spread();
                    for j in 0..PACKETS {
                        block[i][j] = block[i][j].add_product(x, ys[columns[j] * b_column]);
                    }
                }
            }
            for i in 0..ROWS {
                for j in 0..PACKETS {
                    c_values[rows[i] * c_row + columns[j]] = block[i][j];
                }
            }
        }
    }
    if lower_only {
        for i in 0..n {
            c.row_mut(i)[i + 1..].fill(V::zero());
        }
    }
}
