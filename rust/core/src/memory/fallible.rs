//! Allocations whose size comes from the input. When one fails, the running job ends with [`Error::OutOfMemory`].

use crate::Error;
use crate::error::abandon;

fn exhausted<T>(len: usize) -> ! {
    abandon(Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}

/// Asks for huge pages, as NumPy does: first touching small ones takes longer than the cheap kernels do.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(values) >= 1 << 22 {
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(1 << 16);
        // SAFETY: the range lies within `values`, and this advice changes no content.
        unsafe {
            libc::madvise(start.add(skipped).cast(), (size_of_val(values) - skipped) & !0xffff, libc::MADV_HUGEPAGE)
        };
    }
}

/// Zeros that the system provides page by page, so that the threads that fill them share the cost.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let mut zeros = bytemuck::allocation::try_zeroed_vec(len).unwrap_or_else(|()| exhausted::<T>(len));
    prefer_huge_pages(&mut zeros);
    zeros
}

/// A longer `step` for tasks that fill `len` new items of so many doubles. Threads that first touch one huge page
/// together would each clear it.
pub(crate) fn whole_pages(step: usize, len: usize, doubles: usize) -> usize {
    ((1 << 20) / doubles).min(len / 16).max(1).next_multiple_of(step)
}

/// Fails now if `len` doubles that will be needed later cannot be had.
pub(crate) fn ensure_room(len: usize) {
    let mut probe = Vec::<f64>::new();
    reserve(&mut probe, len);
    std::hint::black_box(probe);
}

pub(crate) fn reserve<T>(vector: &mut Vec<T>, additional: usize) {
    if vector.try_reserve(additional).is_err() {
        exhausted::<T>(vector.len().saturating_add(additional));
    }
}

pub(crate) fn filled<T: Clone>(len: usize, value: T) -> Vec<T> {
    collect(std::iter::repeat_n(value, len))
}

pub(crate) fn collect<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let items = items.into_iter();
    let (least, most) = items.size_hint();
    let mut vector = Vec::new();
    reserve(&mut vector, most.unwrap_or(least));
    vector.extend(items);
    vector
}

pub(crate) fn copy<T: Copy>(items: &[T]) -> Vec<T> {
    collect(items.iter().copied())
}
