//! Matrix products that skip the zeros of triangular factors.

use super::matrix::Shape;
use super::{Matrix, View, dense};
use crate::simd::{Dim, Real, simd};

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
        dense::multiply(&mut c, a, b, lower_only);
    } else if const { D::FIXED } {
        for i in 0..a.d.get() {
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
        }
    } else if const { V::REGISTERS >= 16 } {
        multiply_in_blocks::<V, D, 3>(&mut c, a, b, lower_only);
    } else {
        multiply_in_blocks::<V, D, 2>(&mut c, a, b, lower_only);
    }
    c
}

/// Keeps a block of the result in registers. A block that overhangs the edge repeats its last row or column.
#[simd]
#[inline(never)]
fn multiply_in_blocks<V: Real, D: Dim, const BLOCK: usize>(
    c: &mut Matrix<V, D>,
    a: View<V, D>,
    b: View<V, D>,
    lower_only: bool,
) {
    let n = a.d.get();
    let ((a_row, a_next), (b_next, b_column)) = (a.steps(), b.steps());
    for top in (0..n).step_by(BLOCK) {
        let rows: [usize; BLOCK] = std::array::from_fn(|i| (top + i).min(n - 1));
        for left in (0..if lower_only { top + 1 } else { n }).step_by(BLOCK) {
            let columns: [usize; BLOCK] = std::array::from_fn(|j| (left + j).min(n - 1));
            let (in_a, in_b) = (a.support(top, rows[BLOCK - 1]), b.t().support(left, columns[BLOCK - 1]));
            let mut block = [[V::splat(-0.0); BLOCK]; BLOCK];
            for k in in_a.start.max(in_b.start)..in_a.end.min(in_b.end) {
                for i in 0..BLOCK {
                    let x = a.values[rows[i] * a_row + k * a_next];
                    for j in 0..BLOCK {
                        block[i][j] = block[i][j].add_product(x, b.values[k * b_next + columns[j] * b_column]);
                    }
                }
            }
            for i in 0..BLOCK {
                for j in 0..BLOCK {
                    c[(rows[i], columns[j])] = block[i][j];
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
