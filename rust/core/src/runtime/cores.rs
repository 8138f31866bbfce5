//! The cores that the calling thread may use at present.

use std::cell::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cores {
    pub count: usize,
    /// A bit for each core.
    affinity: [u64; 16],
}

thread_local! {
    static LAST_SEEN: Cell<Option<Cores>> = const { Cell::new(None) };
}

impl Cores {
    /// Counting reads the container's quota from files, so it is done again only when the affinity has changed.
    pub fn now() -> Self {
        let affinity = affinity();
        LAST_SEEN.get().filter(|seen| seen.affinity == affinity).unwrap_or_else(|| {
            let cores = Self { count: std::thread::available_parallelism().map_or(1, usize::from), affinity };
            LAST_SEEN.set(Some(cores));
            cores
        })
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn affinity() -> [u64; 16] {
    let mut bits = [0; 16];
    // SAFETY: it writes at most the given number of bytes, and any bits are valid.
    unsafe { libc::sched_getaffinity(0, size_of_val(&bits), bits.as_mut_ptr().cast()) };
    bits
}

#[cfg(not(target_os = "linux"))]
fn affinity() -> [u64; 16] {
    [0; 16]
}
