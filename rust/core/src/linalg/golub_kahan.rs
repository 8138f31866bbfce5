//! The first steps of Golub and Kahan's bidiagonalisation of one matrix, which squares nothing.
//!
//! A step reflects the columns so that the last row ends on the diagonal, and then the rows so that the last column
//! keeps one entry above it. That leaves a block that is one smaller. The second reflection is delayed until the next
//! step, so each step reads the block once. As in Lanczos' iteration, the largest singular values leave it first.

use super::bidiagonal::{Bidiagonal, Squares};
use super::matrix::{Matrix, split_rows};
use super::reflector::Reflector;
use super::rounding::ROUNDING;
use super::vector::{Vector, dot, packet_count};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Real, as_entries, as_packets_mut, as_scalar, simd};

/// Beside entries of about 1, a vector whose square is below this needs no reflection.
const NEGLIGIBLE: f64 = 1e-120;
/// So many rows share each load of the vectors.
const GROUP: usize = 4;

/// Takes steps on the leading block of this `size` until the squares of the rest add up to less than `enough`.
/// Returns the part of B that they found. The rest stays in the leading rows and columns, and its last row is the one
/// that B's last entry belongs to.
#[simd]
#[inline(never)]
pub(super) fn split_off<V: Real, D: Dim>(m: &mut Matrix<V, D>, mut size: usize, enough: f64) -> Bidiagonal {
    let mut found = Bidiagonal::default();
    let mut left = as_scalar(m.view().norm_squared());
    let doubt = left * size as f64 * ROUNDING;
    if left + doubt < enough {
        return found;
    }
    // The delayed reflection subtracts uzᵀ.
    let [mut u, mut z] = [Vector::zeros(m.d), Vector::zeros(m.d)];
    while size > 0 && left + doubt >= enough {
        checkpoint();
        size -= 1;
        let squares = step(m, size, &mut u, &mut z);
        left -= squares.diagonal + squares.below;
        found.rows.push(squares);
    }
    for i in 0..size {
        for (entry, &z) in m.row_mut(i)[..size].iter_mut().zip(z.iter()) {
            *entry = entry.sub_product(u[i], z);
        }
    }
    found
}

#[inline(always)]
fn step<V: Real, D: Dim>(m: &mut Matrix<V, D>, last: usize, u: &mut Vector<V, D>, z: &mut Vector<V, D>) -> Squares {
    let mut v = Vector::zeros(m.d);
    for ((v, &entry), &z) in v[..=last].iter_mut().zip(m.row(last)).zip(z.iter()) {
        *v = entry.sub_product(u[last], z);
    }
    let of_columns = Reflector::new(v[last], v.norm_squared());
    if last == 0 {
        return Squares { diagonal: as_scalar(of_columns.square), below: 0.0 };
    }
    v[last] = of_columns.head;

    let mut next_z = Vector::<V, D>::zeros(m.d);
    let count = packet_count::<V>(last + 1);
    let mut pass = Pass {
        stride: packet_count::<V>(m.d.stride::<V>()),
        m: as_packets_mut(m.values_mut()),
        last,
        weight: of_columns.weight(NEGLIGIBLE),
        z_along_v: dot(z, &v),
        u,
        z: &z.packets()[..count],
        v: &v.packets()[..count],
        next_z: &mut next_z.packets_mut()[..count],
    };
    for first in 0..last % GROUP {
        pass.rows::<1>(first);
    }
    for first in (last % GROUP..last).step_by(GROUP) {
        pass.rows::<GROUP>(first);
    }

    let of_rows = Reflector::new(u[last - 1], dot(&u[..last], u));
    let moved = of_rows.norm.with_sign_of(u[last - 1]);
    let weight = of_rows.weight(NEGLIGIBLE);
    u[last - 1] = of_rows.head;
    for ((z, &sum), &entry) in z[..last].iter_mut().zip(next_z.iter()).zip(m.row(last - 1)) {
        *z = sum.add_product(moved, entry) * weight;
    }
    Squares { diagonal: as_scalar(of_columns.square), below: as_scalar(of_rows.square) }
}

/// One reading of the block. It applies the delayed reflection and I − vvᵀ·`weight`, puts the new last column in `u`,
/// and adds the rows times that column's entries to `next_z`.
struct Pass<'a, V: Real> {
    m: &'a mut [V::Packet],
    stride: usize,
    last: usize,
    weight: V,
    z_along_v: V,
    u: &'a mut [V],
    z: &'a [V::Packet],
    v: &'a [V::Packet],
    next_z: &'a mut [V::Packet],
}

impl<V: Real> Pass<'_, V> {
    #[inline(always)]
    fn rows<const ROWS: usize>(&mut self, first: usize) {
        let count = self.v.len();
        let (v, z, next_z) = (self.v, &self.z[..count], &mut self.next_z[..count]);
        let mut rows = split_rows::<_, ROWS>(self.m, self.stride, first, count);
        let mut sums = [V::Packet::zero(); ROWS];
        for k in 0..count {
            for r in 0..ROWS {
                sums[r] = sums[r].add_product(rows[r][k], v[k]);
            }
        }
        let at_last = |packets: &[V::Packet]| as_entries::<V>(packets)[self.last];
        let mut factors = [[V::Packet::zero(); 3]; ROWS];
        for r in 0..ROWS {
            let of_z = self.u[first + r];
            let of_v = V::total(sums[r]).sub_product(of_z, self.z_along_v) * self.weight;
            self.u[first + r] = at_last(rows[r]).sub_product(of_z, at_last(z)).sub_product(of_v, at_last(v));
            factors[r] = [of_z.to_packet(), of_v.to_packet(), self.u[first + r].to_packet()];
        }
        for k in 0..count {
            let mut total = next_z[k];
            for (row, &[of_z, of_v, in_column]) in rows.iter_mut().zip(&factors) {
                row[k] = row[k].sub_product(of_z, z[k]).sub_product(of_v, v[k]);
                total = total.add_product(row[k], in_column);
            }
            next_z[k] = total;
        }
    }
}
