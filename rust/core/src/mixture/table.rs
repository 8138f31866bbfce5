//! Factorised components, one to a row.

use std::ops::Range;

use super::Mixture;
use crate::prepared::{Blocks, Layout, Needs, Preparer};
use crate::runtime::{for_each, ranges};
use crate::{Result, memory};

/// Where row `i` of a packed lower triangle begins.
#[inline(always)]
pub(super) fn triangle(i: usize) -> usize {
    i * (i + 1) / 2
}

/// The slots of a component's record in this many dimensions.
///
/// ```text
/// weight | log det L | mean | 1/Σᵢᵢ | L, packed
/// ```
#[derive(Clone, Copy)]
pub(super) struct Slots(pub usize);

impl Slots {
    pub const WEIGHT: usize = 0;
    pub const HALF_LOG_DET: usize = 1;
    pub const MEAN: usize = 2;

    #[inline(always)]
    pub fn means(self) -> Range<usize> {
        Self::MEAN..Self::MEAN + self.0
    }

    #[inline(always)]
    pub fn sharpness(self, i: usize) -> usize {
        Self::MEAN + self.0 + i
    }

    #[inline(always)]
    pub fn factor(self, i: usize, j: usize) -> usize {
        Self::MEAN + 2 * self.0 + triangle(i) + j
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.factor(self.0, 0)
    }
}

/// One row for each component, which `write` fills from its index and the slots of its prepared record.
pub(super) fn tabulate(
    mixture: &Mixture,
    argument: &'static str,
    row_len: usize,
    write: impl Fn(usize, Prepared, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let (components, preparer) = (&mixture.components, Preparer::new(mixture.dim(), Needs::Inverse)?);
    let (mut rows, step) = (memory::zeros(mixture.len().saturating_mul(row_len)), preparer.task_len(30.0));
    let outcome = for_each(ranges(mixture.len(), step).zip(rows.chunks_mut(step * row_len)), |(part, rows)| {
        let blocks = preparer.some(components, part.len(), |k| part.start + k)?;
        for (k, row) in rows.chunks_mut(row_len).enumerate() {
            let (block, lane) = blocks.locate(k);
            write(part.start + k, Prepared { lane: &block[lane..], width: blocks.width, layout: preparer.layout }, row);
        }
        Ok(())
    });
    preparer.explain(outcome, &[(components, argument)]).map(|()| rows)
}

/// One lane of a prepared block.
pub(super) struct Prepared<'a> {
    lane: &'a [f64],
    width: usize,
    pub layout: Layout,
}

impl Prepared<'_> {
    pub fn get(&self, slot: usize) -> f64 {
        self.lane[slot * self.width]
    }

    pub fn copy(&self, slots: impl Iterator<Item = usize>, out: &mut [f64]) {
        slots.enumerate().for_each(|(k, slot)| out[k] = self.get(slot));
    }
}

/// Records that [`Slots`] describes.
pub(super) struct Records {
    pub values: Vec<f64>,
    pub slots: Slots,
}

impl Records {
    /// The components, each with its share of the weight.
    pub fn new(mixture: &Mixture, argument: &'static str) -> Result<Self> {
        let slots = Slots(mixture.dim());
        let values = tabulate(mixture, argument, slots.count(), |index, prepared, row| {
            let layout = prepared.layout;
            row[Slots::WEIGHT] = mixture.share(index);
            row[Slots::HALF_LOG_DET] = prepared.get(layout.half_log_det());
            prepared.copy(layout.means(), &mut row[slots.means()]);
            prepared.copy(layout.lower(layout.factor()), &mut row[slots.factor(0, 0)..]);
            for i in 0..slots.0 {
                let variance: f64 = row[slots.factor(i, 0)..=slots.factor(i, i)].iter().map(|x| x * x).sum();
                row[slots.sharpness(i)] = variance.recip();
            }
        })?;
        Ok(Self { values, slots })
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.slots.count()
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.slots.count()..][..self.slots.count()]
    }

    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.slots.count()..][..self.slots.count()]
    }

    /// The records `index(0..len)`, one to a lane. Spare lanes are vacant: their weight is NaN.
    pub fn interleave(&self, width: usize, len: usize, index: impl Fn(usize) -> usize) -> Blocks {
        let mut blocks = Blocks::unset(len, width, self.slots.count());
        let block_len = blocks.block_len();
        for (number, block) in blocks.values_mut().chunks_mut(block_len).enumerate() {
            for (lane, position) in (number * width..).take(width).enumerate() {
                put_lane(self.row(index(position.min(len - 1))), block, width, lane);
                if position >= len {
                    block[lane] = f64::NAN;
                }
            }
        }
        blocks
    }
}

#[inline]
pub(super) fn put_lane(row: &[f64], block: &mut [f64], width: usize, lane: usize) {
    row.iter().enumerate().for_each(|(slot, &value)| block[slot * width + lane] = value);
}

#[inline]
pub(super) fn take_lane(block: &[f64], width: usize, lane: usize, row: &mut [f64]) {
    row.iter_mut().enumerate().for_each(|(slot, value)| *value = block[slot * width + lane]);
}
