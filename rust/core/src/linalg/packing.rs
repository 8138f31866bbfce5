//! The buffer that faer packs its products in. Each thread allocates one at its first product, or aborts.

use std::cell::Cell;

use faer::{Accum, Mat, Par};

use crate::error::abandon;
use crate::{Error, memory};

/// A product of this size is large enough to be packed.
const PACKED_SIZE: usize = 32;
/// What faer takes the last cache to be where it cannot tell, with room to spare.
const LEAST_CACHE_BYTES: usize = 4 << 20;

thread_local! {
    static CLAIMED: Cell<bool> = const { Cell::new(false) };
}

/// To be called before anything that may multiply in faer.
#[inline]
pub(super) fn claim_packing_buffer() {
    if !CLAIMED.get() {
        claim();
    }
}

#[cold]
fn claim() {
    // It is twice the size of all last-level caches. The rest is for CPUs whose cores are not all alike.
    let bytes = 3 * last_caches_bytes().unwrap_or(0).max(LEAST_CACHE_BYTES);
    let [factor, mut product] = [(); 2].map(|()| Mat::<f64>::zeros(PACKED_SIZE, PACKED_SIZE));
    let multiply = || faer::linalg::matmul::matmul(&mut product, Accum::Replace, &factor, &factor, 1.0, Par::Seq);
    memory::with_room(bytes, multiply).unwrap_or_else(|| abandon(Error::OutOfMemory { bytes }));
    CLAIMED.set(true);
}

fn last_caches_bytes() -> Option<usize> {
    let read = |name: &str| std::fs::read_to_string(format!("/sys/devices/system/cpu/{name}")).ok();
    let kilobytes: usize = read("cpu0/cache/index3/size")?.trim().strip_suffix('K')?.parse().ok()?;
    let sharing = read("cpu0/cache/index3/shared_cpu_map")?;
    let sharing: u32 = sharing.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
    let last_cpu: u32 = read("online")?.trim().rsplit([',', '-']).next()?.parse().ok()?;
    Some(kilobytes * 1024 * (last_cpu + 1).div_ceil(sharing.max(1)) as usize)
}
