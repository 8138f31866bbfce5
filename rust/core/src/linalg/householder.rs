//! Householder reduction of a symmetric matrix to tridiagonal form.
//!
//! A reflection I − vvᵀ/h changes M by −vwᵀ − wvᵀ. That update is delayed until the pass that multiplies M by the
//! next v, so each step reads the matrix once. The diagonal is kept apart, which lets dense rows end in whole packets.

use super::Matrix;
use super::matrix::split_rows;
use super::table::{Table, entry};
use super::vector::packet_count;
use crate::runtime::checkpoint;
use crate::simd::{Dim, Mask, Real, as_entries, as_packets_mut, inlined_closure};

/// A row whose square is below this needs no reflection. With a trace above [`SMALLEST_SIZE`], no vᵀMv underflows.
const NEGLIGIBLE_ROW: f64 = 1e-200;
pub(super) const SMALLEST_SIZE: f64 = 1e-80;

// The vectors in the table: the delayed update, the next v, the products of that with the part of M below the diagonal
// and with the rest of M, and M's diagonal.
const V_OLD: usize = 0;
const W: usize = 1;
const X: usize = 2;
const BY_ROW: usize = 3;
const BY_COLUMN: usize = 4;
const DIAGONAL: usize = 5;

/// Works upwards from the last row, which is `border` if `n` is one more than `m` has. It leaves the border's own
/// entry of the diagonal alone. `coupling` gets the squares of the entries beside the diagonal.
#[inline(always)]
pub(super) fn reduce<V: Real, D: Dim, N: Dim>(
    m: &mut Matrix<V, D>,
    border: &[V::Packet],
    n: N,
    diagonal: &mut [V],
    coupling: &mut [V],
) {
    let (d, mut table) = (m.d, Table::<V, D>::unset(m.d));
    // Plain slices stay in registers, where the fields of a matrix would be read again after every store.
    let mut work =
        Work { d, m: as_packets_mut(m.values_mut()), table: table.rows(), weight: V::zero(), along: V::zero() };
    d.each(
        #[inline(always)]
        |i| {
            let entry = as_entries::<V>(work.m)[i * (d.stride::<V>() + 1)];
            (*work.entry(DIAGONAL, i), diagonal[i]) = (entry, entry);
        },
    );
    work.table[0][BY_ROW] = V::Packet::splat(-0.0);
    n.each(
        #[inline(always)]
        |step| {
            let last = n.get() - 1 - step;
            if V::DENSE && last % 32 == 31 {
                checkpoint();
            }
            if last == 0 || (last == 1 && step > 0) {
                return;
            }
            if step > 0 {
                work.reflect::<true>(last, border, diagonal, coupling);
            } else {
                work.reflect::<false>(last, border, diagonal, coupling);
            }
        },
    );
}

/// The last step, as a rotation of the 2×2 corner that takes x to the second axis. It needs no square root.
/// Returns the corner's new diagonal, and the square of its other entry.
#[inline(always)]
fn rotate_corner<V: Real>([first, second]: [V; 2], entry: V, x: [V; 2], square: V) -> (V, V, V) {
    let (scale, gap) = (square.gt(NEGLIGIBLE_ROW).select(square.recip(), V::zero()), first - second);
    let (sin_squared, sin_cos) = (x[0] * x[0] * scale, x[0] * x[1] * scale);
    let moved = (sin_squared * gap).add_product(sin_cos, entry + entry);
    (first - moved, second + moved, entry.sub_product(sin_squared, entry + entry).add_product(sin_cos, gap).square())
}

/// w from Mv, and the diagonal after the update.
#[inline(always)]
fn update<P: Real>(vectors: &[P; 6], weight: P, along: P) -> (P, P) {
    let &[_, _, v, by_row, by_column, diagonal] = vectors;
    let w = ((by_row + by_column) * weight).sub_product(along, v);
    (w, diagonal.sub_product(v + v, w))
}

struct Work<'a, V: Real, D: Dim> {
    d: D,
    m: &'a mut [V::Packet],
    table: &'a mut [[V::Packet; 6]],
    /// 1/h and vᵀMv/2h² of the last reflection.
    weight: V,
    along: V,
}

impl<V: Real, D: Dim> Work<'_, V, D> {
    const PER_PACKET: usize = V::Packet::WIDTH / V::WIDTH;

    #[inline(always)]
    fn entry(&mut self, vector: usize, i: usize) -> &mut V {
        entry(self.table, vector, i)
    }

    /// Clears row `last` but for the entry beside the diagonal. An update is `PENDING` from the second step on.
    #[inline(always)]
    fn reflect<const PENDING: bool>(
        &mut self,
        last: usize,
        border: &[V::Packet],
        diagonal: &mut [V],
        coupling: &mut [V],
    ) {
        let (mut v_last, mut w_last) = (V::zero(), V::zero());
        if PENDING {
            let own = std::array::from_fn(|vector| *self.entry(vector, last));
            (v_last, (w_last, diagonal[last])) = (own[X], update(&own, self.weight, self.along));
        }
        let count = packet_count::<V>(last);
        let row = if last == self.d.get() { border } else { &self.m[last * packet_count::<V>(self.d.stride::<V>())..] };
        let [mut square, mut on_diagonal] = [V::Packet::splat(-0.0); 2];
        let (table, row) = (&mut self.table[..count], &row[..count]);
        D::each_below(
            count,
            #[inline(always)]
            |k| {
                let (vectors, mut x) = (&mut table[k], row[k]);
                if PENDING {
                    (vectors[W], vectors[DIAGONAL]) = update(vectors, self.weight.to_packet(), self.along.to_packet());
                    vectors[V_OLD] = vectors[X];
                    x = x.sub_product(w_last.to_packet(), vectors[V_OLD]).sub_product(v_last.to_packet(), vectors[W]);
                }
                if const { V::DENSE } {
                    (x, vectors[BY_ROW]) = (V::keep_first(x, last - k * Self::PER_PACKET), V::Packet::zero());
                }
                (vectors[X], vectors[BY_COLUMN]) = (x, vectors[DIAGONAL] * x);
                (square, on_diagonal) = (square.add_product(x, x), on_diagonal.add_product(vectors[BY_COLUMN], x));
            },
        );
        let square = V::total(square);
        coupling[last - 1] = square;
        if last == 1 {
            return;
        }
        if last == 2 {
            let mut pair = |vector| [*self.entry(vector, 0), *self.entry(vector, 1)];
            let (corner, x, v, w) = (pair(DIAGONAL), pair(X), pair(V_OLD), pair(W));
            let entry = as_entries::<V>(self.m)[self.d.stride::<V>()];
            let entry = if PENDING { entry.sub_product(v[1], w[0]).sub_product(w[1], v[0]) } else { entry };
            (diagonal[0], diagonal[1], coupling[0]) = rotate_corner(corner, entry, x, square);
            return;
        }
        let (norm, pivot, beside) = (square.sqrt(), *self.entry(X, last - 1), *self.entry(DIAGONAL, last - 1));
        let (moved, h) = (pivot + norm.with_sign_of(pivot), square.add_product(norm, pivot.abs()));
        (*self.entry(X, last - 1), *self.entry(BY_COLUMN, last - 1)) = (moved, beside * moved);
        self.weight = square.gt(NEGLIGIBLE_ROW).select(h.recip(), V::zero());
        // `moved` squared is 2h − square more than the pivot squared.
        let on_diagonal = V::total(on_diagonal).add_product(beside, h + h - square);
        let half = self.multiply::<PENDING>(last).add_product(on_diagonal, V::splat(0.5));
        self.along = half * self.weight * self.weight;
    }

    /// Applies the update to the part of the first `size` rows below the diagonal, and multiplies that part and its
    /// transpose by x. Returns its share of xᵀMx.
    #[inline(always)]
    fn multiply<const PENDING: bool>(&mut self, size: usize) -> V {
        let mut total = V::splat(-0.0);
        if const { D::FIXED } {
            D::each_below(
                size - 1,
                #[inline(always)]
                |i| self.multiply_rows::<PENDING, 1>(i + 1, &mut total),
            );
            return total;
        }
        // What is left over from the groups goes first, where rows are short.
        let mut i = 1;
        if size.is_multiple_of(2) {
            self.multiply_rows::<PENDING, 1>(i, &mut total);
            i += 1;
        }
        while i < size {
            if V::DENSE && (size - i).is_multiple_of(4) {
                self.multiply_rows::<PENDING, 4>(i, &mut total);
                i += 4;
            } else {
                self.multiply_rows::<PENDING, 2>(i, &mut total);
                i += 2;
            }
        }
        total
    }

    /// Several rows at once share their loads of the vectors.
    #[inline(always)]
    fn multiply_rows<const PENDING: bool, const ROWS: usize>(&mut self, first: usize, total: &mut V) {
        let (count, shared) = (packet_count::<V>(first + ROWS - 1), first / Self::PER_PACKET);
        let (mut own, mut sums) = ([[V::zero(); 3]; ROWS], [V::Packet::splat(-0.0); ROWS]);
        for (r, own) in own.iter_mut().enumerate() {
            *own = [*self.entry(V_OLD, first + r), *self.entry(W, first + r), *self.entry(X, first + r)];
        }
        let table = &mut self.table[..count];
        let mut rows = split_rows::<_, ROWS>(self.m, packet_count::<V>(self.d.stride::<V>()), first, count);
        let mut visit = inlined_closure(
            #[inline(always)]
            |k: usize, from_row: usize, near_diagonal: bool| {
                let (v, w, x, mut column) = (table[k][V_OLD], table[k][W], table[k][X], table[k][BY_COLUMN]);
                for r in from_row..ROWS {
                    let (mut entry, [v_i, w_i, x_i]) = (rows[r][k], own[r]);
                    if PENDING {
                        entry = entry.sub_product(v_i.to_packet(), w).sub_product(w_i.to_packet(), v);
                    }
                    if near_diagonal {
                        entry = V::keep_first(entry, (first + r).saturating_sub(k * Self::PER_PACKET));
                    }
                    if PENDING {
                        rows[r][k] = entry;
                    }
                    (sums[r], column) = (sums[r].add_product(entry, x), column.add_product(entry, x_i.to_packet()));
                }
                table[k][BY_COLUMN] = column;
            },
        );
        for k in 0..shared.min(count) {
            visit(k, 0, false);
        }
        if const { V::DENSE } {
            for k in shared..count {
                visit(k, 0, true);
            }
        } else if const { ROWS == 2 } {
            visit(first, 1, false);
        }
        for r in 0..ROWS {
            let sum = V::total(sums[r]);
            (*self.entry(BY_ROW, first + r), *total) = (sum, total.add_product(sum, own[r][2]));
        }
    }
}
