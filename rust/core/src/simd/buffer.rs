//! Aligned storage, and views of doubles as lanes.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use super::Real;
use crate::memory;

/// Doubles in a cache line, which is also the widest vector.
pub(super) const LINE: usize = 8;

/// Aligns the frame of the function that it is inlined into. LLVM does so only for variables, and the vectors that it
/// spills from registers would straddle cache lines.
#[inline(always)]
pub(crate) fn align_spills<V: Real>() {
    std::hint::black_box(&MaybeUninit::<V>::uninit());
}

thread_local! {
    static SPARE: RefCell<Vec<Box<[f64]>>> = const { RefCell::new(Vec::new()) };
}

/// Longer buffers go back to the allocator, so that a thread does not sit on them.
const LONGEST_SPARE: usize = 1 << 19;
const MOST_SPARES: usize = 64;

/// Aligned scratch from the thread's spare buffers. It starts with whatever its last user left in it.
pub(crate) struct Pooled<T> {
    start: *mut T,
    len: usize,
    /// A leaked box, a cache line longer than the items. They begin at its first whole line.
    owner: *mut [f64],
}

// SAFETY: `start` points into `owner`, so this is an owned buffer of doubles like any other.
unsafe impl Send for Pooled<f64> {}
// SAFETY: as above.
unsafe impl Sync for Pooled<f64> {}

impl Pooled<f64> {
    pub fn doubles(len: usize) -> Self {
        Self::take(len, 1)
    }
}

impl<V: Real> Pooled<V> {
    #[inline(always)]
    pub fn lanes(len: usize) -> Self {
        Self::take(len, V::WIDTH)
    }
}

impl<T> Pooled<T> {
    #[inline(always)]
    fn take(len: usize, width: usize) -> Self {
        let owner = Box::into_raw(spare(len.saturating_mul(width).saturating_add(LINE)));
        let start = owner.cast::<T>().map_addr(|address| address.next_multiple_of(LINE * size_of::<f64>()));
        Self { start, len, owner }
    }
}

#[inline(never)]
fn spare(len: usize) -> Box<[f64]> {
    SPARE.with_borrow_mut(Vec::pop).filter(|buffer| buffer.len() >= len).unwrap_or_else(|| memory::zeros(len).into())
}

#[inline(never)]
fn give_back(buffer: Box<[f64]>) {
    if buffer.len() <= LONGEST_SPARE {
        // This fails only while the thread ends, and then the buffer is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARES {
                spare.push(buffer);
            }
        });
    }
}

impl<T> Drop for Pooled<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `take` leaked this box, and nothing uses it after this.
        give_back(unsafe { Box::from_raw(self.owner) });
    }
}

impl<T> Deref for Pooled<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `owner` holds at least `len` aligned items, and `T` is a double or an array of them.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> DerefMut for Pooled<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`; nothing reaches the memory through `owner`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// Defines a shared and a mutable view of a slice as another type that is made of doubles.
macro_rules! view {
    ($shared:ident, $mutable:ident, $from:ty => $to:ty) => {
        #[inline(always)]
        pub(crate) fn $shared<V: Real>(values: &[$from]) -> &[$to] {
            let start = values.as_ptr().cast::<$to>();
            assert!(align_of::<$to>() <= align_of::<$from>() || start.is_aligned() || values.is_empty());
            let len = size_of_val(values) / size_of::<$to>();
            // SAFETY: both types are arrays of doubles, the start is aligned, and the length rounds down.
            if values.is_empty() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
        }

        #[inline(always)]
        pub(crate) fn $mutable<V: Real>(values: &mut [$from]) -> &mut [$to] {
            let len = $shared::<V>(values).len();
            // SAFETY: as above, where the alignment was checked.
            if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), len) } }
        }
    };
}

view!(as_lanes, as_lanes_mut, f64 => V);
view!(as_scalars, as_scalars_mut, V => f64);
view!(as_packets, as_packets_mut, V => V::Packet);
view!(as_entries, as_entries_mut, V::Packet => V);

/// The first lane, which is the only one on the dense back end.
#[inline(always)]
pub(crate) fn as_scalar<V: Real>(value: V) -> f64 {
    as_scalars(&[value])[0]
}
