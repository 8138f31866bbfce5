//! Allocations whose size comes from the input. When one fails, the running job ends with [`Error::OutOfMemory`].

use std::borrow::Cow;

use super::pages::prefer_huge_pages;
use super::reserve::{LEAST_BYTES, is_spent, without_reserve};
use crate::Error;
use crate::error::abandon;

fn exhausted<T>(len: usize) -> ! {
    abandon(Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}

/// Ends the job if memory has run out somewhere that could not say so.
#[inline]
pub(crate) fn require_reserve() {
    if is_spent() {
        exhausted::<u8>(LEAST_BYTES);
    }
}

/// Zeros that the system provides page by page, so that the threads that fill them share the cost.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let zeros = without_reserve(|| bytemuck::allocation::try_zeroed_vec(len).ok());
    let mut zeros = zeros.unwrap_or_else(|| exhausted::<T>(len));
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
    if vector.capacity() - vector.len() < additional
        && without_reserve(|| vector.try_reserve(additional).ok()).is_none()
    {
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
    if most.is_some() {
        vector.extend(items);
    } else {
        for item in items {
            reserve(&mut vector, 1);
            vector.push(item);
        }
    }
    vector
}

pub(crate) fn own<T: Copy>(items: Cow<[T]>) -> Vec<T> {
    match items {
        Cow::Borrowed(items) => copy(items),
        Cow::Owned(items) => items,
    }
}

pub(crate) fn copy<T: Copy>(items: &[T]) -> Vec<T> {
    collect(items.iter().copied())
}
