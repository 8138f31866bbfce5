//! A batch of records.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use super::field::{Field, Layout, Record};
use super::lane::Lane;
use super::record::{In, Many, Nothing, Value};
use crate::memory;
use crate::simd::{Dim, Pooled, Real, as_lanes};

/// Lanes are copied in or out so many slots at a time, which then stay in the first-level cache.
const CACHED_SLOTS: usize = 64;

/// Records in blocks. Whoever fills them makes the spare lanes of the last block harmless to compute on.
pub(crate) struct Blocks<R, S = Pooled<f64>> {
    values: S,
    pub len: usize,
    pub layout: Layout,
    /// The slots of one record.
    pub slots: usize,
    record: PhantomData<R>,
}

/// Records that lie one after another.
pub(crate) type Rows<R> = Blocks<R, Vec<f64>>;

/// Blocks as the input of a stage.
pub(crate) struct Source<'a, R> {
    pub(super) values: &'a [f64],
    /// The doubles from one block to the next. It is 0 if one block serves every time.
    pub(super) step: usize,
    record: PhantomData<R>,
}

impl<R> Clone for Source<'_, R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Source<'_, R> {}

impl Source<'static, Nothing> {
    pub const NONE: Self = Self { values: &[], step: 0, record: PhantomData };
}

impl<'a, R: Record> Source<'a, R> {
    #[inline(always)]
    pub fn skip(self, blocks: usize) -> Self {
        Self { values: &self.values[blocks * self.step..], ..self }
    }

    /// All the blocks, for a stage that takes them at once.
    #[inline(always)]
    pub fn at_once(self) -> Source<'a, Many<R>> {
        Source { values: self.values, step: 0, record: PhantomData }
    }

    /// The first block, as lanes.
    #[inline(always)]
    pub fn read<V: Real, D: Dim>(self, d: D) -> In<'a, R, V, D> {
        In::new(d, as_lanes(self.values))
    }
}

impl<R: Record> Blocks<R> {
    /// Room for `len` records, which are yet to be written.
    #[inline]
    pub fn unset(len: usize, layout: Layout) -> Self {
        Self::with_slots(len, layout, R::slots(layout))
    }

    /// The same for records that have a rest, or that end before their last fields.
    #[inline]
    pub fn with_slots(len: usize, layout: Layout, slots: usize) -> Self {
        Self::over(Pooled::doubles(len.next_multiple_of(layout.width).saturating_mul(slots)), len, layout, slots)
    }

    pub fn zeroed_block(layout: Layout, slots: usize) -> Self {
        let mut block = Self::with_slots(layout.width, layout, slots);
        block.values.fill(0.0);
        block
    }
}

impl<R: Record> Rows<R> {
    pub fn zeros(len: usize, layout: Layout) -> Self {
        let layout = Layout { width: 1, ..layout };
        Self::over(memory::zeros(len.saturating_mul(R::slots(layout))), len, layout, R::slots(layout))
    }

    /// Keeps the first `len` records, or adds zeros up to them.
    pub fn resize(&mut self, len: usize) {
        memory::reserve(&mut self.values, len.saturating_sub(self.len) * self.slots);
        self.values.resize(len * self.slots, 0.0);
        self.len = len;
    }
}

impl<R: Record, S: Deref<Target = [f64]>> Blocks<R, S> {
    #[inline(always)]
    fn over(values: S, len: usize, layout: Layout, slots: usize) -> Self {
        Self { values, len, layout, slots, record: PhantomData }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.layout.width
    }

    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The blocks that hold these records. The width is a power of two.
    #[inline(always)]
    pub fn covering(&self, records: Range<usize>) -> Source<'_, R> {
        let mask = self.width() - 1;
        let values = &self.values[(records.start & !mask) * self.slots..((records.end + mask) & !mask) * self.slots];
        Source { values, step: self.width() * self.slots, record: PhantomData }
    }

    /// The block that holds a record, again and again.
    #[inline(always)]
    pub fn block_of(&self, index: usize) -> Source<'_, R> {
        Source { step: 0, ..self.covering(index..index + 1) }
    }

    #[inline(always)]
    pub fn first_block(&self) -> Source<'_, R> {
        self.block_of(0)
    }

    /// The block that holds a record.
    pub fn copy_of_block(&self, index: usize) -> Blocks<R> {
        let mut copy = Blocks::with_slots(self.width(), self.layout, self.slots);
        copy.values.copy_from_slice(self.block_of(index).values);
        copy
    }

    #[inline(always)]
    fn start_of(&self, index: usize) -> usize {
        let lane = index & (self.width() - 1);
        (index - lane) * self.slots + lane
    }

    #[inline(always)]
    pub fn lane(&self, index: usize) -> Lane<R, &[f64]> {
        Lane::new(&self.values[self.start_of(index)..], self.layout, self.slots)
    }

    /// Gathers a field of the first lanes of the first block into a row-major array.
    pub fn take_rows(&self, field: Field<R>, out: &mut [f64]) {
        let (width, span) = (self.width(), field.span(self.layout, self.slots));
        let (rows, row_len) = field.shape(self.layout, self.slots);
        if width == 1 || (rows > 1 && self.layout.stride != row_len) {
            return out.chunks_exact_mut(rows * row_len).enumerate().for_each(|(k, out)| self.lane(k).take(field, out));
        }
        for (piece, slots) in self.values[span.start * width..span.end * width].chunks(CACHED_SLOTS * width).enumerate()
        {
            for (lane, out) in out.chunks_exact_mut(rows * row_len).enumerate() {
                out[piece * CACHED_SLOTS..]
                    .iter_mut()
                    .zip(slots.chunks_exact(width))
                    .for_each(|(out, slot)| *out = slot[lane]);
            }
        }
    }

    /// A scalar field in every lane of the first block.
    #[inline(always)]
    pub fn lanes(&self, field: Field<R>) -> &[f64] {
        &self.values[field.start(self.layout) * self.width()..][..self.width()]
    }
}

impl<R: Record, S: DerefMut<Target = [f64]>> Blocks<R, S> {
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    #[inline(always)]
    pub fn lane_mut(&mut self, index: usize) -> Lane<R, &mut [f64]> {
        let start = self.start_of(index);
        Lane::new(&mut self.values[start..], self.layout, self.slots)
    }

    /// Scatters a row-major array into a field in every lane of the first block.
    #[inline]
    pub fn put_everywhere(&mut self, field: Field<R>, values: &[f64]) {
        let (_, row_len) = field.shape(self.layout, self.slots);
        let width = self.width();
        for (i, row) in values.chunks_exact(row_len).enumerate() {
            let slots = &mut self.values[field.slot(self.layout, i, 0) * width..];
            for (k, &value) in row.iter().enumerate() {
                slots[k * width..][..width].fill(value);
            }
        }
    }

    /// Scatters `row(lane)` into a field of one row in each lane of the first block.
    pub fn put_rows<'a>(&mut self, field: Field<R>, row: impl Fn(usize) -> &'a [f64]) {
        let (width, span) = (self.width(), field.span(self.layout, self.slots));
        let slots = &mut self.values[span.start * width..span.end * width];
        for (piece, slots) in slots.chunks_mut(CACHED_SLOTS * width).enumerate() {
            for lane in 0..width {
                let values = &row(lane)[piece * CACHED_SLOTS..];
                slots.chunks_exact_mut(width).zip(values).for_each(|(slot, &value)| slot[lane] = value);
            }
        }
    }

    /// Copies one record over another.
    pub fn copy_within(&mut self, from: usize, to: usize) {
        let (from, to) = (self.start_of(from), self.start_of(to));
        for slot in (0..self.slots * self.width()).step_by(self.width()) {
            self.values[to + slot] = self.values[from + slot];
        }
    }

    /// Pieces of `step` records, which make whole blocks, each with the places of its records.
    pub fn pieces(
        &mut self,
        step: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, Blocks<R, &mut [f64]>)> + Send {
        let Self { len, layout, slots, .. } = *self;
        self.values.chunks_mut((step * slots).max(1)).enumerate().map(move |(number, values)| {
            let places = number * step..len.min((number + 1) * step);
            (places.clone(), Blocks::over(values, places.len(), layout, slots))
        })
    }
}

impl Blocks<Value> {
    /// One block, with `value(lane)` in each lane.
    pub fn from_fn(layout: Layout, value: impl Fn(usize) -> f64) -> Self {
        let mut block = Self::unset(layout.width, layout);
        block.values.iter_mut().enumerate().for_each(|(lane, slot)| *slot = value(lane));
        block
    }
}
