//! A matrix times a vector on the dense back end, which reads a few rows at a time.

use super::vector::{Vector, packet_count, per_packet};
use crate::simd::{Dim, Real, as_entries_mut, inlined_closure, simd};

/// So many rows share each load of a vector.
const GROUP: usize = 4;

/// Row-major entries, which need not be aligned.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, V> {
    pub values: &'a [V],
    pub stride: usize,
    /// Whether to stop at the diagonal.
    pub lower: bool,
}

/// Ax, or Aᵀx if `TRANSPOSED`.
#[simd]
#[inline(never)]
pub(super) fn apply<V: Real, D: Dim, const TRANSPOSED: bool>(x: &Vector<V, D>, a: Rows<V>) -> Vector<V, D> {
    let n = x.d.get();
    // A dense vector begins as zeros.
    let mut y = Vector::unset(x.d);
    for first in 0..n % GROUP {
        apply_rows::<V, D, TRANSPOSED, 1>(a, first, x, &mut y);
    }
    for first in (n % GROUP..n).step_by(GROUP) {
        apply_rows::<V, D, TRANSPOSED, GROUP>(a, first, x, &mut y);
    }
    y
}

#[inline(always)]
fn apply_rows<V: Real, D: Dim, const TRANSPOSED: bool, const ROWS: usize>(
    a: Rows<V>,
    first: usize,
    x: &Vector<V, D>,
    y: &mut Vector<V, D>,
) {
    let per_packet = per_packet::<V>();
    let len = |r: usize| if a.lower { first + r + 1 } else { x.d.get() };
    let whole = len(0) / per_packet;
    let count = packet_count::<V>(len(ROWS - 1));
    let mut rows = [a.values; ROWS];
    // Each row's multiplier if transposed, and else its running sum.
    let mut own = [V::Packet::zero(); ROWS];
    for r in 0..ROWS {
        rows[r] = &a.values[(first + r) * a.stride..][..count * per_packet];
        if TRANSPOSED {
            own[r] = x[first + r].to_packet();
        }
    }
    let (from, to) = (&x.packets()[..count], &mut y.packets_mut()[..count]);
    let mut visit = inlined_closure(
        #[inline(always)]
        |k: usize, at_end: bool| {
            let mut total = to[k];
            for r in 0..ROWS {
                let mut entries = [V::Packet::zero()];
                as_entries_mut::<V>(&mut entries).copy_from_slice(&rows[r][k * per_packet..][..per_packet]);
                let entries =
                    if at_end { V::keep_first(entries[0], len(r).saturating_sub(k * per_packet)) } else { entries[0] };
                if TRANSPOSED {
                    total = total.add_product(entries, own[r]);
                } else {
                    own[r] = own[r].add_product(entries, from[k]);
                }
            }
            if TRANSPOSED {
                to[k] = total;
            }
        },
    );
    for k in 0..whole.min(count) {
        visit(k, false);
    }
    for k in whole..count {
        visit(k, true);
    }
    if !TRANSPOSED {
        for r in 0..ROWS {
            y[first + r] = V::total(own[r]);
        }
    }
}
