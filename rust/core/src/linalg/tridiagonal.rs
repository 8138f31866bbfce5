//! Householder reduction of a symmetric matrix to tridiagonal form.

use super::matrix::split_rows;
use super::vector::{packet_count, packet_dot};
use super::{Matrix, NEGLIGIBLE_SQUARE, ROUNDING, Vector, sum};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, as_entries, as_entries_mut, as_packets_mut, carries_token};

/// A symmetric tridiagonal matrix, scaled to about unit size.
pub(crate) struct Tridiagonal<V: Real, N: Dim> {
    pub(super) diagonal: Vector<V, N>,
    /// Entry i is the square of the entry between rows i and i + 1.
    pub(super) coupling: Vector<V, N>,
    /// What the stored matrix must be multiplied by. NaN if the reduction may have left the range of doubles.
    pub(super) unit: V,
    /// The size of the error that the reduction leaves in the small eigenvalues, in the stored scale.
    pub(super) noise: V,
}

carries_token!(Tridiagonal<V, D>);

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// The mean of the eigenvalues, and the sum of their squared distances from it.
    #[inline(always)]
    pub(super) fn moments(&self) -> (V, V) {
        let n = self.diagonal.d.get();
        let (mean, mut scatter) = (sum(0..n, |i| self.diagonal[i]) * (1.0 / n as f64), V::zero());
        for (&entry, &coupling) in self.diagonal.iter().zip(self.coupling.iter()) {
            scatter += (entry - mean).mul_add(entry - mean, coupling + coupling);
        }
        (mean, scatter)
    }

    /// Reduces the positive semidefinite matrix M whose lower half is given or, with a `u` and an `n` one larger, the matrix
    ///
    /// ```text
    /// [ M + uuᵀ  u ]
    /// [ uᵀ       1 ]
    /// ```
    ///
    /// The first reflection turns u into an axis, so uuᵀ is added last, to one entry, and does not swamp M.
    #[inline(always)]
    pub fn new<D: Dim>(n: N, mut m: Matrix<V, D>, u: Option<&Vector<V, D>>) -> Self {
        let d = m.d.get();
        let mut diagonal = Vector::from_fn(n, |i| if i < d { m[(i, i)] } else { V::one() });
        let mut coupling = Vector::zeros(n);
        reduce(&mut m, u.map_or(&[], Vector::packets), &mut diagonal, &mut coupling);
        let (mut largest, mut size) = (diagonal[0], diagonal[0]);
        for value in &diagonal[1..] {
            (largest, size) = (largest.max(*value), size + *value);
        }
        if n.get() > d {
            diagonal[d - 1] += coupling[d - 1];
            size += coupling[d - 1];
        }
        let scale = size.unit_scale();
        for i in 0..n.get() {
            diagonal[i] *= scale;
            if i + 1 < n.get() {
                coupling[i] *= scale.square();
            }
        }
        let unit = size.exponent().power_of_two().only_if(size.gt(1e-100) & size.lt(1e100));
        Self { diagonal, coupling, unit, noise: largest * scale * (4.0 * ROUNDING) }
    }
}

/// Works upwards from the last row, which is `border` if there is one more row than `m` has.
///
/// A reflection I − vvᵀ/h changes M by −vwᵀ − wvᵀ. That update is delayed until the pass that multiplies M by the
/// next v, so each step reads the matrix once. The diagonal is kept apart, which lets dense rows end in whole packets.
#[inline(always)]
fn reduce<V: Real, D: Dim, N: Dim>(
    m: &mut Matrix<V, D>,
    border: &[V::Packet],
    diagonal: &mut Vector<V, N>,
    coupling: &mut Vector<V, N>,
) {
    let (d, n) = (m.d, diagonal.d);
    let (mut v, mut w, mut x) = (Vector::<V, D>::unset(d), Vector::<V, D>::unset(d), Vector::<V, D>::unset(d));
    let (mut by_row, mut by_column) = (Vector::<V, D>::unset(d), Vector::<V, D>::unset(d));
    // Plain slices stay in registers, where the fields of a matrix would be read again after every store.
    let mut work = Work::<V, D> {
        d,
        m: as_packets_mut(m.values_mut()),
        v: v.packets_mut(),
        w: w.packets_mut(),
        x: x.packets_mut(),
        by_row: by_row.packets_mut(),
        by_column: by_column.packets_mut(),
    };
    let (diagonal, coupling) = (diagonal.packets_mut(), &mut **coupling);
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
/// Returns the square of the corner's new off-diagonal entry.
#[inline(always)]
fn rotate_corner<V: Real>(diagonal: &mut [V], entry: V, x: [V; 2], square: V) -> V {
    let (scale, gap) = (square.gt(NEGLIGIBLE_SQUARE).select(square.recip(), V::zero()), diagonal[0] - diagonal[1]);
    let (sin_squared, sin_cos) = (x[0] * x[0] * scale, x[0] * x[1] * scale);
    let moved = (sin_squared * gap).add_product(sin_cos, entry + entry);
    (diagonal[0], diagonal[1]) = (diagonal[0] - moved, diagonal[1] + moved);
    entry.sub_product(sin_squared, entry + entry).add_product(sin_cos, gap).square()
}

struct Work<'a, V: Real, D: Dim> {
    d: D,
    m: &'a mut [V::Packet],
    /// The delayed update.
    v: &'a mut [V::Packet],
    w: &'a mut [V::Packet],
    /// The next v.
    x: &'a mut [V::Packet],
    /// The products of x with the part of M below the diagonal, and with its transpose.
    by_row: &'a mut [V::Packet],
    by_column: &'a mut [V::Packet],
}

impl<V: Real, D: Dim> Work<'_, V, D> {
    const PER_PACKET: usize = V::Packet::WIDTH / V::WIDTH;

    /// Clears row `last` but for the entry beside the diagonal, whose square goes to `coupling`. An update is `PENDING`
    /// from the second step on.
    #[inline(always)]
    fn reflect<const PENDING: bool>(
        &mut self,
        last: usize,
        border: &[V::Packet],
        diagonal: &mut [V::Packet],
        coupling: &mut [V],
    ) {
        let count = packet_count::<V>(last);
        let row = if last == self.d.get() { border } else { &self.m[last * packet_count::<V>(self.d.stride::<V>())..] };
        let (row, x) = (&row[..count], &mut self.x[..count]);
        if PENDING {
            let (v_last, w_last) = (as_entries::<V>(self.v)[last].spread(), as_entries::<V>(self.w)[last].spread());
            for (((x, &entry), &v), &w) in x.iter_mut().zip(row).zip(&*self.v).zip(&*self.w) {
                *x = entry.sub_product(v_last, w).sub_product(w_last, v);
            }
            for ((entry, &v), &w) in diagonal[..packet_count::<V>(last + 1)].iter_mut().zip(&*self.v).zip(&*self.w) {
                *entry = entry.sub_product(v + v, w);
            }
        } else {
            x.copy_from_slice(row);
        }
        x[count - 1] = V::keep_first(x[count - 1], last - (count - 1) * Self::PER_PACKET);
        let square = packet_dot::<V>(x, x);
        coupling[last - 1] = square;
        if last == 1 {
            return;
        }
        if last == 2 {
            let (x, v, w) = (as_entries::<V>(x), as_entries::<V>(self.v), as_entries::<V>(self.w));
            let entry = as_entries::<V>(self.m)[self.d.stride::<V>()];
            let entry = if PENDING { entry.sub_product(v[1], w[0]).sub_product(w[1], v[0]) } else { entry };
            coupling[0] = rotate_corner(as_entries_mut::<V>(diagonal), entry, [x[0], x[1]], square);
            return;
        }
        let (norm, pivot) = (square.sqrt(), as_entries::<V>(x)[last - 1]);
        as_entries_mut::<V>(x)[last - 1] = pivot + norm.with_sign_of(pivot);
        let weight = square.gt(NEGLIGIBLE_SQUARE).select(square.add_product(norm, pivot.abs()).recip(), V::zero());

        self.by_column[..count].fill(V::Packet::splat(-0.0));
        self.by_row[0] = V::Packet::splat(-0.0);
        self.multiply::<PENDING>(last);
        let (v, w, x) = (&mut self.v[..count], &mut self.w[..count], &self.x[..count]);
        let (by_row, by_column, diagonal) = (&self.by_row[..count], &self.by_column[..count], &diagonal[..count]);
        let mut along = V::Packet::splat(-0.0);
        for k in 0..count {
            w[k] = (by_row[k] + by_column[k]).add_product(diagonal[k], x[k]) * weight.spread();
            along = along.add_product(w[k], x[k]);
        }
        let along = (V::total(along) * (weight * 0.5)).spread();
        for k in 0..count {
            (v[k], w[k]) = (x[k], w[k].sub_product(along, x[k]));
        }
    }

    /// Applies the update to the part of the first `size` rows below the diagonal, and multiplies that part and its
    /// transpose by x.
    #[inline(always)]
    fn multiply<const PENDING: bool>(&mut self, size: usize) {
        if const { D::FIXED } {
            return self.d.each(
                #[inline(always)]
                |i| {
                    if (1..size).contains(&i) {
                        self.multiply_rows::<PENDING, 1>(i);
                    }
                },
            );
        }
        let mut i = 1;
        while V::DENSE && i + 4 <= size {
            self.multiply_rows::<PENDING, 4>(i);
            i += 4;
        }
        while i + 2 <= size {
            self.multiply_rows::<PENDING, 2>(i);
            i += 2;
        }
        if i < size {
            self.multiply_rows::<PENDING, 1>(i);
        }
    }

    /// Several rows at once share their loads of the vectors.
    #[inline(always)]
    fn multiply_rows<const PENDING: bool, const ROWS: usize>(&mut self, first: usize) {
        let count = packet_count::<V>(first + ROWS - 1);
        let (mut own, mut totals) = ([[V::Packet::zero(); 3]; ROWS], [V::Packet::splat(-0.0); ROWS]);
        for (place, vector) in [&self.v, &self.w, &self.x].into_iter().enumerate() {
            let entries = &as_entries::<V>(vector)[first..][..ROWS];
            for r in 0..ROWS {
                own[r][place] = entries[r].spread();
            }
        }
        let (v, w, x, columns) = (&self.v[..count], &self.w[..count], &self.x[..count], &mut self.by_column[..count]);
        let mut rows = split_rows::<_, ROWS>(self.m, packet_count::<V>(self.d.stride::<V>()), first, count);
        let mut visit = std::convert::identity(
            #[inline(always)]
            |k: usize, near_diagonal: bool| {
                let mut column = columns[k];
                for r in 0..ROWS {
                    let (left, [v_i, w_i, x_i]) = ((first + r).saturating_sub(k * Self::PER_PACKET), own[r]);
                    if near_diagonal && !V::DENSE && left == 0 {
                        continue;
                    }
                    let entry =
                        if PENDING { rows[r][k].sub_product(v_i, w[k]).sub_product(w_i, v[k]) } else { rows[r][k] };
                    let entry = if near_diagonal { V::keep_first(entry, left) } else { entry };
                    if PENDING {
                        rows[r][k] = entry;
                    }
                    (totals[r], column) = (totals[r].add_product(entry, x[k]), column.add_product(entry, x_i));
                }
                columns[k] = column;
            },
        );
        let shared = (first / Self::PER_PACKET).min(count);
        for k in 0..shared {
            visit(k, false);
        }
        for k in shared..count {
            visit(k, true);
        }
        let by_row = &mut as_entries_mut::<V>(self.by_row)[first..][..ROWS];
        for r in 0..ROWS {
            by_row[r] = V::total(totals[r]);
        }
    }
}
