//! A reserve for the allocations that cannot report a failure: the small ones, and those inside other crates.
//!
//! When one of them fails, the reserve is given back to the system and it is tried again. The job then ends at its next
//! checkpoint, and the next job claims a new reserve.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, PoisonError};

use super::pages::{Pages, grow_main_stack};

/// Enough for what all threads allocate between two checkpoints, with a matrix or two at d = 2,048.
const FULL_BYTES: usize = 64 << 20;
/// The system's allocator asks for this much at a time, so less is no reserve.
pub(super) const LEAST_BYTES: usize = 1 << 20;

static RESERVE: Mutex<Option<Pages>> = Mutex::new(None);
/// Whether a reserve is wanted and is not full.
static SHORT: AtomicBool = AtomicBool::new(false);
/// Whether one is wanted and there is none.
static SPENT: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CAN_FAIL: Cell<bool> = const { Cell::new(false) };
}

/// The system's allocator, with 64 MB of address space in reserve on Linux.
///
/// Large arrays that do not fit are always [`Error::OutOfMemory`](crate::Error::OutOfMemory). With this allocator so
/// are the small allocations of a call, which Rust would answer by aborting.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: gaussgeo::ReserveAllocator = gaussgeo::ReserveAllocator;
///
/// ALLOCATOR.claim_reserve();
/// ```
#[derive(Debug)]
pub struct ReserveAllocator;

impl ReserveAllocator {
    /// To be called once, on the main thread, while there is still memory.
    pub fn claim_reserve(&self) {
        grow_main_stack();
        SHORT.store(true, Relaxed);
        restock();
    }
}

// SAFETY: every block comes from `System` and goes back to it. A request that failed changed nothing, and may be repeated.
unsafe impl GlobalAlloc for ReserveAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        insist(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        insist(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        insist(|| unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn insist(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() { spend(&allocate) } else { block }
}

#[cold]
fn spend(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    if CAN_FAIL.get() {
        return std::ptr::null_mut();
    }
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    if reserve.is_some() {
        SPENT.store(true, Relaxed);
        SHORT.store(true, Relaxed);
        *reserve = None;
    }
    allocate()
}

/// Runs an allocation whose failure the caller handles, and which may therefore not use the reserve.
#[inline]
pub(super) fn without_reserve<T>(allocate: impl FnOnce() -> Option<T>) -> Option<T> {
    if is_spent() {
        return None;
    }
    CAN_FAIL.set(true);
    let outcome = allocate();
    CAN_FAIL.set(false);
    outcome
}

#[inline]
pub(super) fn is_spent() -> bool {
    SPENT.load(Relaxed)
}

/// Claims as much of the reserve as can be had.
#[inline]
pub(crate) fn restock() {
    if SHORT.load(Relaxed)
        && let Ok(mut reserve) = RESERVE.try_lock()
    {
        let held = reserve.as_ref().map_or(0, |pages| pages.bytes);
        let sizes = std::iter::successors(Some(FULL_BYTES), |bytes| Some(bytes / 2));
        if let Some(pages) = sizes.take_while(|&bytes| bytes > held && bytes >= LEAST_BYTES).find_map(Pages::claim) {
            SHORT.store(pages.bytes < FULL_BYTES, Relaxed);
            *reserve = Some(pages);
        }
        SPENT.store(reserve.is_none(), Relaxed);
    }
}

/// Runs `work`, which takes up to so many bytes and cannot report a failure, if there is room for them.
pub(crate) fn with_room<T>(bytes: usize, work: impl FnOnce() -> T) -> Option<T> {
    // Two threads must not count on the same room. The lock holds a process's number, so a forked child finds it open.
    static HOLDER: AtomicU32 = AtomicU32::new(0);
    struct Unlock;
    impl Drop for Unlock {
        fn drop(&mut self) {
            HOLDER.store(0, Release);
        }
    }
    let process = std::process::id();
    while HOLDER.swap(process, Acquire) == process {
        std::thread::yield_now();
    }
    let _unlock = Unlock;
    let has_room = !is_spent() && Pages::claim(bytes).is_some();
    has_room.then(work)
}
