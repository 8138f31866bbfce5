//! Evenly spaced items of a slice, with one bounds check for all of them.

use std::marker::PhantomData;

use super::real::Real;

/// `LINES` lines of `len` items each.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a, T, const LINES: usize> {
    start: *const T,
    across: usize,
    along: usize,
    len: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Copy, const LINES: usize> Strided<'a, T, LINES> {
    /// The lines begin `across` apart from `start` on, and the items of each lie `along` apart, where
    /// `steps` is (across, along).
    #[inline(always)]
    pub fn new(values: &'a [T], start: usize, steps: (usize, usize), len: usize) -> Self {
        Self::within(values.as_ptr(), values.len(), start, steps, len)
    }

    /// `count` items can be read from `first` on.
    #[inline(always)]
    fn within(first: *const T, count: usize, start: usize, (across, along): (usize, usize), len: usize) -> Self {
        // With these terms below 2³¹, the last index cannot overflow.
        let small = const { LINES < 256 } && (start | across | along | len) < 1 << 31;
        let last = || start as u64 + (LINES as u64 - 1) * across as u64 + (len as u64 - 1) * along as u64;
        assert!(len == 0 || (small && last() < count as u64));
        Self { start: first.wrapping_add(start), across, along, len, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(self, line: usize, k: usize) -> T {
        assert!(line < LINES && k < self.len);
        // SAFETY: the index is at most the last one, which `within` checked.
        unsafe { self.start.add(line * self.across + k * self.along).read_unaligned() }
    }
}

impl<'a, P: Real, const LINES: usize> Strided<'a, P, LINES> {
    /// As [`new`](Self::new) on the packets of `entries`, which need not be aligned.
    #[inline(always)]
    pub fn of_packets<V: Real<Packet = P>>(entries: &'a [V], start: usize, steps: (usize, usize), len: usize) -> Self {
        Self::within(entries.as_ptr().cast(), size_of_val(entries) / size_of::<P>(), start, steps, len)
    }
}
