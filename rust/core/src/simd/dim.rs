//! Matrix sizes: known at compile time for the smallest, so that their loops unroll and their entries stay in registers.

use std::ops::Range;

use super::buffer::LINE;
use super::{Pooled, Real};

pub(crate) const TABLE_COLUMNS: usize = 6;

pub(crate) trait Dim: Copy + 'static {
    /// The size, or 0 if it is known only at run time.
    const SIZE: usize;
    const FIXED: bool = Self::SIZE > 0;
    /// One more.
    type Next: Dim;
    /// The number of entries below the diagonal.
    type Pairs: Dim;
    type Row<V: Real>: Storage<V>;
    type Square<V: Real>: Storage<V>;
    /// Room for [`TABLE_COLUMNS`] rows.
    type Table<V: Real>: Storage<V>;

    fn new(size: usize) -> Self;
    fn get(self) -> usize;

    /// The distance between the rows of a matrix.
    #[inline(always)]
    fn stride<V: Real>(self) -> usize {
        row_stride(self.get(), V::WIDTH)
    }

    /// Calls `step` on `0..size`. A fixed size gets a copy for each index, in which the inner loops have fixed bounds.
    #[inline(always)]
    fn each(self, step: impl FnMut(usize)) {
        Self::each_below(self.get(), step);
    }

    /// The same on `0..end`, which is no more than the size.
    #[inline(always)]
    fn each_below(end: usize, mut step: impl FnMut(usize)) {
        macro_rules! unrolled {
            ($($index:literal)*) => {$(
                if const { $index < Self::SIZE } && $index < end {
                    step($index);
                }
            )*};
        }
        unrolled!(0 1 2 3 4 5 6 7 8);
        if const { !Self::FIXED } {
            for index in 0..end {
                step(index);
            }
        }
    }

    /// The same for a step that is too long to copy for any but the smallest sizes.
    #[inline(always)]
    fn each_in(indices: Range<usize>, mut step: impl FnMut(usize)) {
        if const { Self::FIXED && Self::SIZE <= 3 } {
            Self::each_below(
                indices.len(),
                #[inline(always)]
                |k| step(indices.start + k),
            );
        } else {
            for index in indices {
                step(index);
            }
        }
    }

    #[inline(always)]
    fn next(self) -> Self::Next {
        Dim::new(self.get() + 1)
    }

    #[inline(always)]
    fn pairs(self) -> Self::Pairs {
        Dim::new(self.get() * (self.get() - 1) / 2)
    }
}

/// Dense rows are whole cache lines. Long strides are odd, or the rows would compete for the same cache sets.
#[inline(always)]
pub(super) fn row_stride(size: usize, width: usize) -> usize {
    match width {
        1 => (size.div_ceil(LINE) | 1) * LINE,
        _ if size > 8 => size | 1,
        _ => size,
    }
}

pub(crate) trait Storage<V> {
    /// Room for `len` values, of any content.
    fn reserve(len: usize) -> Self;
    fn values(&self) -> &[V];
    fn values_mut(&mut self) -> &mut [V];
}

impl<V: Real, const LEN: usize> Storage<V> for [V; LEN] {
    #[inline(always)]
    fn reserve(_len: usize) -> Self {
        [V::zero(); LEN]
    }

    #[inline(always)]
    fn values(&self) -> &[V] {
        self
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [V] {
        self
    }
}

impl<V: Real> Storage<V> for Pooled<V> {
    #[inline(always)]
    fn reserve(len: usize) -> Self {
        let mut values = Self::lanes(len);
        if V::DENSE {
            // Packets reach into the padding at the end of a row.
            values.fill(V::zero());
        }
        values
    }

    #[inline(always)]
    fn values(&self) -> &[V] {
        self
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [V] {
        self
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Fixed<const SIZE: usize>;

macro_rules! fixed {
    ($($size:literal: $next:ty, $pairs:ty;)*) => {$(
        impl Dim for Fixed<$size> {
            const SIZE: usize = $size;
            type Next = $next;
            type Pairs = $pairs;
            type Row<V: Real> = [V; $size];
            type Square<V: Real> = [V; $size * $size];
            type Table<V: Real> = [V; $size * TABLE_COLUMNS];

            #[inline(always)]
            fn new(_size: usize) -> Self {
                Self
            }

            #[inline(always)]
            fn get(self) -> usize {
                $size
            }
        }
    )*};
}

fixed! {
    1: Fixed<2>, usize;
    2: Fixed<3>, Fixed<1>;
    3: Fixed<4>, Fixed<3>;
    4: Fixed<5>, Fixed<6>;
    5: Fixed<6>, usize;
    6: Fixed<7>, usize;
    7: Fixed<8>, usize;
    8: Fixed<9>, usize;
    9: usize, usize;
}

impl Dim for usize {
    const SIZE: usize = 0;
    type Next = usize;
    type Pairs = usize;
    type Row<V: Real> = Pooled<V>;
    type Square<V: Real> = Pooled<V>;
    type Table<V: Real> = Pooled<V>;

    #[inline(always)]
    fn new(size: usize) -> Self {
        size
    }

    #[inline(always)]
    fn get(self) -> usize {
        self
    }
}
