//! Where the fields of a record lie.

use std::marker::PhantomData;
use std::ops::Range;

use crate::simd::{Backend, Dim, Real};

/// All that the size of a field and the place of a lane depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub dim: usize,
    /// The distance between the rows of a matrix.
    pub stride: usize,
    /// The lanes of a block.
    pub width: usize,
}

impl Layout {
    #[inline]
    pub fn new(backend: Backend) -> Self {
        Self { dim: backend.dim, stride: backend.stride, width: backend.width }
    }

    #[inline(always)]
    pub fn of<V: Real, D: Dim>(d: D) -> Self {
        Self { dim: d.get(), stride: d.stride::<V>(), width: V::WIDTH }
    }

    /// How many blocks hold `len` records. The width is a power of two.
    #[inline(always)]
    pub fn blocks_for(self, len: usize) -> usize {
        (len + self.width - 1) >> self.width.trailing_zeros()
    }

    /// For records that lie one after another, without lanes.
    #[inline(always)]
    pub fn in_rows(dim: usize) -> Self {
        Self { dim, stride: dim, width: 1 }
    }
}

/// Where row `i` of a packed lower triangle begins.
#[inline(always)]
pub(crate) fn triangle(i: usize) -> usize {
    i * (i + 1) / 2
}

/// How many slots a field has, and which of them hold anything.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// So many values, whatever the dimension.
    Values(usize),
    Row,
    Square,
    /// A square of which only the lower half is read.
    LowerHalf,
    Packed,
    /// All the slots that are left, which their stage divides.
    Rest,
}

/// A kind of record. [`record!`](super::record) defines one.
pub(crate) trait Record: Sized + Send + Sync + 'static {
    const KINDS: &'static [Kind];

    /// The slots of all fields but a [`Kind::Rest`].
    #[inline(always)]
    fn slots(layout: Layout) -> usize {
        const { Extent::of(Self::KINDS, Self::KINDS.len()) }.slots(layout)
    }
}

/// A number of slots, as a function of the layout.
#[derive(Clone, Copy)]
struct Extent {
    values: usize,
    rows: usize,
    squares: usize,
    triangles: usize,
}

impl Extent {
    const fn of(kinds: &[Kind], count: usize) -> Self {
        let mut extent = Self { values: 0, rows: 0, squares: 0, triangles: 0 };
        let mut place = 0;
        while place < count {
            match kinds[place] {
                Kind::Values(count) => extent.values += count,
                Kind::Row => extent.rows += 1,
                Kind::Square | Kind::LowerHalf => extent.squares += 1,
                Kind::Packed => extent.triangles += 1,
                Kind::Rest => assert!(place + 1 == kinds.len(), "only the last field can take the rest"),
            }
            place += 1;
        }
        extent
    }

    #[inline(always)]
    fn slots(self, Layout { dim, stride, .. }: Layout) -> usize {
        self.values + self.rows * dim + self.squares * dim * stride + self.triangles * triangle(dim)
    }
}

/// One field of the record `R`.
pub(crate) struct Field<R> {
    before: Extent,
    kind: Kind,
    record: PhantomData<R>,
}

impl<R> Clone for Field<R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Field<R> {}

impl<R: Record> Field<R> {
    pub const fn at(place: usize) -> Self {
        Self { before: Extent::of(R::KINDS, place), kind: R::KINDS[place], record: PhantomData }
    }

    #[inline(always)]
    pub fn start(self, layout: Layout) -> usize {
        self.before.slots(layout)
    }

    /// The rows of the field as users hold it, and the length of each, in a record of `slots` slots.
    #[inline(always)]
    pub fn shape(self, layout: Layout, slots: usize) -> (usize, usize) {
        match self.kind {
            Kind::Values(count) => (1, count),
            Kind::Row => (1, layout.dim),
            Kind::Square | Kind::LowerHalf => (layout.dim, layout.dim),
            Kind::Packed => (1, triangle(layout.dim)),
            Kind::Rest => (1, slots - self.start(layout)),
        }
    }

    /// The slots from its first to its last, in a record of `slots` slots.
    #[inline(always)]
    pub(super) fn span(self, layout: Layout, slots: usize) -> Range<usize> {
        let len = match self.kind {
            Kind::Square | Kind::LowerHalf => layout.dim * layout.stride,
            _ => self.shape(layout, slots).1,
        };
        self.start(layout)..self.start(layout) + len
    }

    /// The slot of entry (i, j) of a matrix.
    #[inline(always)]
    pub fn slot(self, layout: Layout, i: usize, j: usize) -> usize {
        self.start(layout) + j + if let Kind::Packed = self.kind { triangle(i) } else { i * layout.stride }
    }

    /// The slots that a stage reads, in order.
    pub fn slots(self, layout: Layout) -> impl Iterator<Item = usize> {
        let (rows, len) = self.shape(layout, self.start(layout));
        let row_len = move |i: usize| if let Kind::LowerHalf = self.kind { i + 1 } else { len };
        (0..rows).flat_map(move |i| (0..row_len(i)).map(move |j| self.slot(layout, i, j)))
    }
}
