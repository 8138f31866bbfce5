//! A batch of records.

use std::ops::Range;

use super::Layout;
use crate::simd::Pooled;

/// Records in blocks. The spare lanes of the last block repeat its last record.
pub(crate) struct Blocks {
    values: Pooled<f64>,
    pub len: usize,
    pub width: usize,
    pub slots: usize,
}

impl Blocks {
    /// Room for `len` records, which are yet to be written.
    pub fn unset(len: usize, width: usize, slots: usize) -> Self {
        Self { values: Pooled::doubles(len.next_multiple_of(width).saturating_mul(slots)), len, width, slots }
    }

    pub fn block_len(&self) -> usize {
        self.width * self.slots
    }

    #[inline]
    pub fn blocks(&self, blocks: Range<usize>) -> &[f64] {
        &self.values[blocks.start * self.block_len()..blocks.end * self.block_len()]
    }

    #[inline]
    pub fn block(&self, block: usize) -> &[f64] {
        self.blocks(block..block + 1)
    }

    /// The block and the lane of a record.
    #[inline]
    pub fn locate(&self, index: usize) -> (&[f64], usize) {
        (self.block(index >> self.width.trailing_zeros()), index & (self.width - 1))
    }

    #[inline]
    pub fn get(&self, index: usize, slot: usize) -> f64 {
        let (block, lane) = self.locate(index);
        block[slot * self.width + lane]
    }

    /// The standard deviation of one coordinate of a prepared normal.
    #[inline]
    pub fn deviation(&self, layout: Layout, index: usize, axis: usize) -> f64 {
        let (block, lane) = self.locate(index);
        let row = &block[(layout.factor() + axis * layout.stride) * self.width + lane..];
        (0..=axis).map(|j| row[j * self.width].powi(2)).sum::<f64>().sqrt()
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }
}

/// Copies the chosen slots from one lane of a block to one lane of another.
#[inline]
pub(crate) fn copy_lane(
    (from, from_lane): (&[f64], usize),
    (to, to_lane): (&mut [f64], usize),
    width: usize,
    slots: impl Iterator<Item = usize>,
) {
    let len = from.len().min(to.len()) + 1 - width;
    let (from, to) = (&from[from_lane..][..len], &mut to[to_lane..][..len]);
    for slot in slots {
        to[slot * width] = from[slot * width];
    }
}
