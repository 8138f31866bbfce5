//! Householder reduction of a symmetric matrix to tridiagonal form.

use super::vector::packet_count;
use super::{Matrix, NEGLIGIBLE_SQUARE, ROUNDING, Vector, dot, sum};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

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
        let size = sum(0..n.get(), |i| diagonal[i].abs() + coupling[i] * 0.0);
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
#[simd]
fn reduce<V: Real, D: Dim, N: Dim>(
    m: &mut Matrix<V, D>,
    border: &[V],
    diagonal: &mut Vector<V, N>,
    coupling: &mut Vector<V, N>,
) {
    let (d, n) = (m.d, diagonal.d.get());
    let [mut v, mut w, mut next_v, mut by_row, mut by_column] = [(); 5].map(|()| Vector::<V, D>::zeros(d));
    for last in (1..n).rev() {
        if V::DENSE && last % 32 == 0 {
            checkpoint();
        }
        let pending = last + 1 < n;
        if last == d.get() {
            next_v.copy_from_slice(border);
        } else if pending {
            let (row, v_last, w_last) = (m.row(last), v[last], w[last]);
            for k in 0..last {
                next_v[k] = row[k].sub_product(v_last, w[k]).sub_product(w_last, v[k]);
            }
            diagonal[last] = diagonal[last].sub_product(v_last + v_last, w_last);
        } else {
            next_v[..last].copy_from_slice(&m.row(last)[..last]);
        }
        let square = dot(&next_v[..last], &next_v);
        coupling[last - 1] = square;
        if last == 1 {
            diagonal[0] = diagonal[0].sub_product(v[0] + v[0], w[0]);
            break;
        }
        let (norm, pivot) = (square.sqrt(), next_v[last - 1]);
        next_v[last - 1] = pivot + norm.with_sign_of(pivot);
        let weight = square.gt(NEGLIGIBLE_SQUARE).select(square.add_product(norm, pivot.abs()).recip(), V::zero());

        by_column[..last].fill(V::zero());
        for i in 0..last {
            let count = packet_count::<V>(i);
            let (v_i, w_i, next_i) = (v[i].spread(), w[i].spread(), next_v[i].spread());
            let (row, columns) = (&mut m.row_packets(i)[..count], &mut by_column.packets_mut()[..count]);
            let (vs, ws, nexts) = (&v.packets()[..count], &w.packets()[..count], &next_v.packets()[..count]);
            let mut total = V::Packet::splat(-0.0);
            for k in 0..count {
                let mut entry = row[k];
                if pending {
                    entry = entry.sub_product(v_i, ws[k]).sub_product(w_i, vs[k]);
                    if V::DENSE && k + 1 == count {
                        entry = V::keep_first(entry, i - k * V::Packet::WIDTH);
                    }
                    row[k] = entry;
                } else if V::DENSE && k + 1 == count {
                    entry = V::keep_first(entry, i - k * V::Packet::WIDTH);
                }
                total = total.add_product(entry, nexts[k]);
                columns[k] = columns[k].add_product(entry, next_i);
            }
            by_row[i] = V::total(total);
        }
        for i in 0..last {
            if pending {
                diagonal[i] = diagonal[i].sub_product(v[i] + v[i], w[i]);
            }
            v[i] = next_v[i];
            w[i] = (by_row[i] + by_column[i]).add_product(diagonal[i], v[i]) * weight;
        }
        let along = dot(&w[..last], &v) * (weight * 0.5);
        for i in 0..last {
            w[i] = w[i].sub_product(along, v[i]);
        }
    }
}
