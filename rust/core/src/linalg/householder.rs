//! Householder reduction of a symmetric matrix to tridiagonal form.
//!
//! The steps go upwards from the last row. Each takes x, the part of its row left of the diagonal, and works on the
//! block M above that row:
//!
//! ```text
//! I − vvᵀ/h   takes x to its last axis
//! w = Mv/h − v·vᵀMv/2h²
//! M ← M − vwᵀ − wvᵀ
//! ```
//!
//! The update is delayed until the next step multiplies M by its own v, so each step reads the matrix once. Only the
//! part below the diagonal is read. The diagonal is kept apart, which lets dense rows end in whole packets.

use super::matrix::{Matrix, split_rows};
use super::reflector::Reflector;
use super::table::{Table, entry};
use super::vector::{packet_count, per_packet};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Mask, Real, as_entries, as_packets_mut, inlined_closure};

/// A row whose square is below this needs no reflection. With a trace above [`SMALLEST_SIZE`], no vᵀMv underflows.
const NEGLIGIBLE_ROW: f64 = 1e-200;
pub(super) const SMALLEST_SIZE: f64 = 1e-80;
/// So many steps take a few milliseconds at d = 2,000.
const STEPS_PER_CHECKPOINT: usize = 32;

// The vectors in the table.
/// The v and w of the delayed update.
const DELAYED_V: usize = 0;
const DELAYED_W: usize = 1;
/// This step's x, and then its v.
const NEW_V: usize = 2;
/// Mv in two parts: from below the diagonal, and from the rest.
const FROM_BELOW: usize = 3;
const FROM_REST: usize = 4;
/// M's diagonal.
const DIAGONAL: usize = 5;

/// The last row is `border` if `n` is one more than `m` has, and its own entry of `diagonal` is then left alone.
/// `coupling` gets the squares of the entries beside the diagonal.
#[inline(always)]
pub(super) fn reduce<V: Real, D: Dim, N: Dim>(
    m: &mut Matrix<V, D>,
    border: &[V::Packet],
    n: N,
    diagonal: &mut [V],
    coupling: &mut [V],
) {
    let d = m.d;
    let mut table = Table::<V, D>::unset(d);
    // Plain slices stay in registers, where the fields of a matrix would be read again after every store.
    let mut work =
        Work { d, m: as_packets_mut(m.values_mut()), table: table.rows(), weight: V::zero(), along: V::zero() };
    d.each(
        #[inline(always)]
        |i| {
            diagonal[i] = work.stored(i, i);
            *work.entry(DIAGONAL, i) = diagonal[i];
        },
    );
    // The first row has nothing below the diagonal, so no step writes this.
    work.table[0][FROM_BELOW] = V::Packet::splat(-0.0);
    n.each(
        #[inline(always)]
        |step| {
            let last = n.get() - 1 - step;
            if V::DENSE && (last + 1).is_multiple_of(STEPS_PER_CHECKPOINT) {
                checkpoint();
            }
            // The step for row 2 finishes the rows above it.
            if last == 0 || (last == 1 && step > 0) {
                return;
            }
            if step > 0 {
                work.step::<true>(last, border, diagonal, coupling);
            } else {
                work.step::<false>(last, border, diagonal, coupling);
            }
        },
    );
}

/// The same, with all that it takes to undo it. `beside` gets the entries beside the diagonal,
/// each row of `m` the v that cleared it, and `weights` its 1/h.
#[inline(always)]
pub(super) fn reduce_keeping_reflectors<V: Real, D: Dim>(
    m: &mut Matrix<V, D>,
    diagonal: &mut [V],
    beside: &mut [V],
    weights: &mut [V],
) {
    let d = m.d;
    let stride = packet_count::<V>(d.stride::<V>());
    let mut table = Table::<V, D>::unset(d);
    // Zeros stand for an update that changes nothing.
    table.rows::<6>().fill([V::Packet::zero(); 6]);
    let mut work =
        Work { d, m: as_packets_mut(m.values_mut()), table: table.rows(), weight: V::zero(), along: V::zero() };
    for i in 0..d.get() {
        *work.entry(DIAGONAL, i) = work.stored(i, i);
    }
    for last in (1..d.get()).rev() {
        if (last + 1).is_multiple_of(STEPS_PER_CHECKPOINT) {
            checkpoint();
        }
        let (square, on_diagonal) = work.take_row::<true>(last, &[], diagonal);
        beside[last - 1] = -square.sqrt().with_sign_of(*work.entry(NEW_V, last - 1));
        work.reflect::<true>(last, square, on_diagonal);
        weights[last] = work.weight;
        for (k, packet) in work.m[last * stride..][..stride].iter_mut().enumerate() {
            *packet = if k < packet_count::<V>(last) { work.table[k][NEW_V] } else { V::Packet::zero() };
        }
    }
    // The last reflection changes only a sign.
    diagonal[0] = *work.entry(DIAGONAL, 0);
    work.m[..stride].fill(V::Packet::zero());
    weights[0] = V::zero();
}

/// The delayed update's w, and the diagonal after that update.
#[inline(always)]
fn finish_update<P: Real>(vectors: &[P; 6], weight: P, along: P) -> (P, P) {
    let v = vectors[NEW_V];
    let w = ((vectors[FROM_BELOW] + vectors[FROM_REST]) * weight).sub_product(along, v);
    (w, vectors[DIAGONAL].sub_product(v + v, w))
}

/// In its methods, an update is `PENDING` from the second step on.
struct Work<'a, V: Real, D: Dim> {
    d: D,
    m: &'a mut [V::Packet],
    table: &'a mut [[V::Packet; 6]],
    /// 1/h of the last reflection.
    weight: V,
    /// Its vᵀMv/2h².
    along: V,
}

impl<V: Real, D: Dim> Work<'_, V, D> {
    #[inline(always)]
    fn entry(&mut self, vector: usize, i: usize) -> &mut V {
        entry(self.table, vector, i)
    }

    #[inline(always)]
    fn stored(&self, i: usize, j: usize) -> V {
        as_entries::<V>(self.m)[i * self.d.stride::<V>() + j]
    }

    /// Clears row `last` but for the entry beside the diagonal.
    #[inline(always)]
    fn step<const PENDING: bool>(&mut self, last: usize, border: &[V::Packet], diagonal: &mut [V], coupling: &mut [V]) {
        let (square, on_diagonal) = self.take_row::<PENDING>(last, border, diagonal);
        coupling[last - 1] = square;
        if last == 2 {
            self.rotate_corner::<PENDING>(square, diagonal, coupling);
        } else if last > 2 {
            self.reflect::<PENDING>(last, square, on_diagonal);
        }
    }

    /// Brings row `last` and the diagonal up to date, and makes the row the new x. Returns Σ xᵢ² and Σ Mᵢᵢxᵢ².
    #[inline(always)]
    fn take_row<const PENDING: bool>(&mut self, last: usize, border: &[V::Packet], diagonal: &mut [V]) -> (V, V) {
        let [mut v_last, mut w_last] = [V::zero(); 2];
        if PENDING {
            let own = std::array::from_fn(|vector| *self.entry(vector, last));
            v_last = own[NEW_V];
            (w_last, diagonal[last]) = finish_update(&own, self.weight, self.along);
        }
        let count = packet_count::<V>(last);
        let row = if last == self.d.get() { border } else { &self.m[last * packet_count::<V>(self.d.stride::<V>())..] };
        let row = &row[..count];
        let table = &mut self.table[..count];
        let [mut square, mut on_diagonal] = [V::Packet::splat(-0.0); 2];
        D::each_below(
            count,
            #[inline(always)]
            |k| {
                let vectors = &mut table[k];
                let mut x = row[k];
                if PENDING {
                    (vectors[DELAYED_W], vectors[DIAGONAL]) =
                        finish_update(vectors, self.weight.to_packet(), self.along.to_packet());
                    vectors[DELAYED_V] = vectors[NEW_V];
                    x = x.sub_product(w_last.to_packet(), vectors[DELAYED_V]);
                    x = x.sub_product(v_last.to_packet(), vectors[DELAYED_W]);
                }
                if const { V::DENSE } {
                    x = V::keep_first(x, last - k * per_packet::<V>());
                    vectors[FROM_BELOW] = V::Packet::zero();
                }
                vectors[NEW_V] = x;
                vectors[FROM_REST] = vectors[DIAGONAL] * x;
                square = square.add_product(x, x);
                on_diagonal = on_diagonal.add_product(vectors[FROM_REST], x);
            },
        );
        (V::total(square), V::total(on_diagonal))
    }

    /// Turns x into v, and finds all that its update needs. The other arguments are from `take_row`.
    #[inline(always)]
    fn reflect<const PENDING: bool>(&mut self, last: usize, square: V, on_diagonal: V) {
        let reflector = Reflector::new(*self.entry(NEW_V, last - 1), square);
        let beside = *self.entry(DIAGONAL, last - 1);
        *self.entry(NEW_V, last - 1) = reflector.head;
        *self.entry(FROM_REST, last - 1) = beside * reflector.head;
        self.weight = reflector.weight(NEGLIGIBLE_ROW);
        // The head squared is |v|² − |x|² more than the pivot squared.
        let on_diagonal = on_diagonal.add_product(beside, reflector.h + reflector.h - square);
        let half_form = self.multiply::<PENDING>(last).add_product(on_diagonal, V::splat(0.5));
        self.along = half_form * self.weight * self.weight;
    }

    /// The last step, as a rotation of the 2×2 corner that takes x to the second axis. It needs no square root.
    #[inline(always)]
    fn rotate_corner<const PENDING: bool>(&mut self, square: V, diagonal: &mut [V], coupling: &mut [V]) {
        let mut pair = |vector| [*self.entry(vector, 0), *self.entry(vector, 1)];
        let [corner, x, v, w] = [pair(DIAGONAL), pair(NEW_V), pair(DELAYED_V), pair(DELAYED_W)];
        let mut between = self.stored(1, 0);
        if PENDING {
            between = between.sub_product(v[1], w[0]).sub_product(w[1], v[0]);
        }
        let scale = square.gt(NEGLIGIBLE_ROW).select(square.recip(), V::zero());
        let sin_squared = x[0] * x[0] * scale;
        let sin_cos = x[0] * x[1] * scale;
        let gap = corner[0] - corner[1];
        let moved = (sin_squared * gap).add_product(sin_cos, between + between);
        diagonal[0] = corner[0] - moved;
        diagonal[1] = corner[1] + moved;
        coupling[0] = between.sub_product(sin_squared, between + between).add_product(sin_cos, gap).square();
    }

    /// Applies the update to the part of the first `size` rows below the diagonal, and multiplies that part and its
    /// transpose by v. Returns its share of vᵀMv.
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

    /// The same for the `ROWS` rows from `first`, which share their loads of the vectors.
    #[inline(always)]
    fn multiply_rows<const PENDING: bool, const ROWS: usize>(&mut self, first: usize, total: &mut V) {
        let count = packet_count::<V>(first + ROWS - 1);
        // These packets are wholly below the diagonal in all the rows.
        let whole = first / per_packet::<V>();
        let mut own = [[V::zero(); 3]; ROWS];
        for (r, own) in own.iter_mut().enumerate() {
            let i = first + r;
            *own = [*self.entry(DELAYED_V, i), *self.entry(DELAYED_W, i), *self.entry(NEW_V, i)];
        }
        let mut sums = [V::Packet::splat(-0.0); ROWS];
        let table = &mut self.table[..count];
        let mut rows = split_rows::<_, ROWS>(self.m, packet_count::<V>(self.d.stride::<V>()), first, count);
        let mut visit = inlined_closure(
            #[inline(always)]
            |k: usize, from_row: usize, near_diagonal: bool| {
                let [v, w, new_v] = [table[k][DELAYED_V], table[k][DELAYED_W], table[k][NEW_V]];
                let mut column = table[k][FROM_REST];
                for r in from_row..ROWS {
                    let [own_v, own_w, own_new_v] = own[r];
                    let mut entry = rows[r][k];
                    if PENDING {
                        entry = entry.sub_product(own_v.to_packet(), w).sub_product(own_w.to_packet(), v);
                    }
                    if near_diagonal {
                        entry = V::keep_first(entry, (first + r).saturating_sub(k * per_packet::<V>()));
                    }
                    if PENDING {
                        rows[r][k] = entry;
                    }
                    sums[r] = sums[r].add_product(entry, new_v);
                    column = column.add_product(entry, own_new_v.to_packet());
                }
                table[k][FROM_REST] = column;
            },
        );
        for k in 0..whole.min(count) {
            visit(k, 0, false);
        }
        if const { V::DENSE } {
            for k in whole..count {
                visit(k, 0, true);
            }
        } else if const { ROWS == 2 } {
            // The second row is one entry longer.
            visit(first, 1, false);
        }
        for r in 0..ROWS {
            let [.., own_new_v] = own[r];
            let sum = V::total(sums[r]);
            *self.entry(FROM_BELOW, first + r) = sum;
            *total = total.add_product(sum, own_new_v);
        }
    }
}
