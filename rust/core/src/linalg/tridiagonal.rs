//! Householder reduction of a symmetric matrix to tridiagonal form.

use super::vector::packet_count;
use super::{Matrix, NEGLIGIBLE_SQUARE, ROUNDING, Vector, dot};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token};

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
    /// Reduces the symmetric matrix M whose lower half is given or, if `n` is one larger than M, the matrix
    ///
    /// ```text
    /// [ M + uuᵀ  u ]
    /// [ uᵀ       1 ]
    /// ```
    ///
    /// The first reflection turns u into an axis, so uuᵀ is added last, to one entry, and does not swamp M.
    #[inline(always)]
    pub fn new<D: Dim>(n: N, mut m: Matrix<V, D>, u: &[V]) -> Self {
        let d = m.d.get();
        let mut diagonal = Vector::from_fn(n, |i| if i < d { m[(i, i)] } else { V::one() });
        let mut coupling = Vector::zeros(n);
        reduce(&mut m, u, &mut diagonal, &mut coupling);
        let mut largest = V::zero();
        for value in diagonal.iter() {
            largest = largest.max(value.abs());
        }
        if n.get() > d {
            diagonal[d - 1] += coupling[d - 1];
        }
        let mut size = V::zero();
        for i in 0..n.get() {
            size += diagonal[i].abs().add_product(coupling[i], V::zero());
        }
        let scale = size.unit_scale();
        for i in 0..n.get() {
            diagonal[i] *= scale;
            coupling[i] *= scale.square();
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
    border: &[V],
    diagonal: &mut Vector<V, N>,
    coupling: &mut Vector<V, N>,
) {
    let (d, n) = (m.d, diagonal.d.get());
    let mut work = Work {
        v: Vector::unset(d),
        w: Vector::unset(d),
        x: Vector::unset(d),
        by_row: Vector::unset(d),
        by_column: Vector::unset(d),
    };
    diagonal.d.each(
        #[inline(always)]
        |step| {
            let (last, pending) = (n - 1 - step, step > 0);
            if V::DENSE && last % 32 == 31 {
                checkpoint();
            }
            if last == 0 {
                return;
            }
            let Work { v, w, x: next, by_row, by_column } = &mut work;
            let row = if last == d.get() { border } else { m.row(last) };
            for k in 0..last {
                next[k] = if pending { row[k].sub_product(v[last], w[k]).sub_product(w[last], v[k]) } else { row[k] };
            }
            for i in 0..if pending { last + 1 } else { 0 } {
                diagonal[i] = diagonal[i].sub_product(v[i] + v[i], w[i]);
            }
            let square = dot(&next[..last], next);
            coupling[last - 1] = square;
            if last == 1 {
                return;
            }
            let (norm, pivot) = (square.sqrt(), next[last - 1]);
            next[last - 1] = pivot + norm.with_sign_of(pivot);
            let weight = square.gt(NEGLIGIBLE_SQUARE).select(square.add_product(norm, pivot.abs()).recip(), V::zero());

            by_column[..last].fill(V::splat(-0.0));
            by_row[0] = V::splat(-0.0);
            if pending {
                multiply::<V, D, true>(m, last, &mut work);
            } else {
                multiply::<V, D, false>(m, last, &mut work);
            }
            let Work { v, w, x: next, by_row, by_column } = &mut work;
            for i in 0..last {
                v[i] = next[i];
                w[i] = (by_row[i] + by_column[i]).add_product(diagonal[i], v[i]) * weight;
            }
            let along = dot(&w[..last], v) * (weight * 0.5);
            for i in 0..last {
                w[i] = w[i].sub_product(along, v[i]);
            }
        },
    );
}

struct Work<V: Real, D: Dim> {
    /// The delayed update.
    v: Vector<V, D>,
    w: Vector<V, D>,
    /// The next v.
    x: Vector<V, D>,
    /// The products of x with the part of M below the diagonal, and with its transpose.
    by_row: Vector<V, D>,
    by_column: Vector<V, D>,
}

/// Applies the update, if it is `PENDING`, to the part of the first `size` rows below the diagonal, and multiplies that
/// part and its transpose by x.
#[inline(always)]
fn multiply<V: Real, D: Dim, const PENDING: bool>(m: &mut Matrix<V, D>, size: usize, work: &mut Work<V, D>) {
    if const { D::FIXED } {
        return m.d.each(
            #[inline(always)]
            |i| {
                if (1..size).contains(&i) {
                    multiply_rows::<V, D, PENDING, 1>(m, i, work);
                }
            },
        );
    }
    let mut i = 1;
    while V::DENSE && i + 4 <= size {
        multiply_rows::<V, D, PENDING, 4>(m, i, work);
        i += 4;
    }
    while !V::DENSE && i + 2 <= size {
        multiply_rows::<V, D, PENDING, 2>(m, i, work);
        i += 2;
    }
    for i in i..size {
        multiply_rows::<V, D, PENDING, 1>(m, i, work);
    }
}

/// Several rows at once share their loads of the vectors.
#[inline(always)]
fn multiply_rows<V: Real, D: Dim, const PENDING: bool, const ROWS: usize>(
    m: &mut Matrix<V, D>,
    first: usize,
    work: &mut Work<V, D>,
) {
    let Work { v, w, x, by_row, by_column } = work;
    let (per_packet, count) = (V::Packet::WIDTH / V::WIDTH, packet_count::<V>(first + ROWS - 1));
    let (vs, ws, xs, columns) =
        (&v.packets()[..count], &w.packets()[..count], &x.packets()[..count], &mut by_column.packets_mut()[..count]);
    let mut rows = m.rows_packets::<ROWS>(first, count);
    let (mut own, mut totals) = ([[V::Packet::zero(); 3]; ROWS], [V::Packet::splat(-0.0); ROWS]);
    for r in 0..ROWS {
        own[r] = [v[first + r].spread(), w[first + r].spread(), x[first + r].spread()];
    }
    let mut visit = std::convert::identity(
        #[inline(always)]
        |k: usize, near_diagonal: bool| {
            let mut column = columns[k];
            for r in 0..ROWS {
                let (left, [v_i, w_i, x_i]) = ((first + r).saturating_sub(k * per_packet), own[r]);
                if near_diagonal && !V::DENSE && left == 0 {
                    continue;
                }
                let entry =
                    if PENDING { rows[r][k].sub_product(v_i, ws[k]).sub_product(w_i, vs[k]) } else { rows[r][k] };
                let entry = if near_diagonal { V::keep_first(entry, left) } else { entry };
                if PENDING {
                    rows[r][k] = entry;
                }
                (totals[r], column) = (totals[r].add_product(entry, xs[k]), column.add_product(entry, x_i));
            }
            columns[k] = column;
        },
    );
    let shared = (first / per_packet).min(count);
    for k in 0..shared {
        visit(k, false);
    }
    for k in shared..count {
        visit(k, true);
    }
    for r in 0..ROWS {
        by_row[first + r] = V::total(totals[r]);
    }
}
