//! Scratch for a few vectors that are walked together. Interleaved, they need one pointer and one bounds check.

use super::vector::{packet_count, per_packet};
use crate::simd::{Dim, Real, Storage, TABLE_COLUMNS, align_spills, as_entries_mut, as_packets_mut};

pub(super) struct Table<V: Real, D: Dim> {
    storage: D::Table<V>,
    d: D,
}

impl<V: Real, D: Dim> Table<V, D> {
    #[inline(always)]
    pub fn unset(d: D) -> Self {
        // The loops that walk a table are those that run out of registers.
        align_spills::<V>();
        Self { storage: Storage::reserve(d.stride::<V>() * TABLE_COLUMNS), d }
    }

    /// One row for each packet of the vectors.
    #[inline(always)]
    pub fn rows<const COLUMNS: usize>(&mut self) -> &mut [[V::Packet; COLUMNS]] {
        const { assert!(COLUMNS <= TABLE_COLUMNS) };
        &mut as_packets_mut(self.storage.values_mut()).as_chunks_mut().0[..packet_count::<V>(self.d.get())]
    }
}

/// Entry `i` of the vector in one column of a table's rows.
#[inline(always)]
pub(super) fn entry<V: Real, const COLUMNS: usize>(
    rows: &mut [[V::Packet; COLUMNS]],
    column: usize,
    i: usize,
) -> &mut V {
    let per_packet = per_packet::<V>();
    &mut as_entries_mut::<V>(&mut rows[i / per_packet][column..=column])[i % per_packet]
}
