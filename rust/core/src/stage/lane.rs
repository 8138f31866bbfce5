//! One record within a block, as code that is compiled once sees it.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::field::{Field, Layout, Record};

/// `S` is a shared or a mutable slice, which begins at the record's first slot.
pub(crate) struct Lane<R, S> {
    values: S,
    pub layout: Layout,
    slots: usize,
    record: PhantomData<R>,
}

impl<R> Clone for Lane<R, &[f64]> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Lane<R, &[f64]> {}

impl<R: Record, S: Deref<Target = [f64]>> Lane<R, S> {
    #[inline(always)]
    pub(super) fn new(values: S, layout: Layout, slots: usize) -> Self {
        Self { values, layout, slots, record: PhantomData }
    }

    #[inline(always)]
    pub fn slot(&self, slot: usize) -> f64 {
        self.values[slot * self.layout.width]
    }

    #[inline(always)]
    pub fn get(&self, field: Field<R>) -> f64 {
        self.entry(field, 0)
    }

    #[inline(always)]
    pub fn entry(&self, field: Field<R>, i: usize) -> f64 {
        self.slot(field.start(self.layout) + i)
    }

    /// Gathers a field into a row-major array.
    #[inline]
    pub fn take(&self, field: Field<R>, out: &mut [f64]) {
        let (_, row_len) = field.shape(self.layout, self.slots);
        for (i, row) in out.chunks_exact_mut(row_len).enumerate() {
            let start = field.slot(self.layout, i, 0);
            row.iter_mut().enumerate().for_each(|(j, value)| *value = self.slot(start + j));
        }
    }
}

impl<'a, R: Record> Lane<R, &'a [f64]> {
    /// The record at the start of a slice of [`Rows`](super::Rows).
    #[inline(always)]
    pub fn of_row(values: &'a [f64], dim: usize) -> Self {
        let layout = Layout::in_rows(dim);
        Self::new(&values[..R::slots(layout)], layout, R::slots(layout))
    }

    /// The doubles from its first slot on.
    #[inline(always)]
    pub fn values(&self) -> &'a [f64] {
        self.values
    }

    /// A field of a record that lies in [`Rows`](super::Rows).
    #[inline(always)]
    pub fn slice(&self, field: Field<R>) -> &'a [f64] {
        debug_assert_eq!(self.layout.width, 1);
        &self.values[field.span(self.layout, self.slots)]
    }
}

impl<R: Record, S: DerefMut<Target = [f64]>> Lane<R, S> {
    /// A field of a record that lies in [`Rows`](super::Rows).
    #[inline(always)]
    pub fn slice_mut(&mut self, field: Field<R>) -> &mut [f64] {
        debug_assert_eq!(self.layout.width, 1);
        &mut self.values[field.span(self.layout, self.slots)]
    }

    #[inline(always)]
    pub fn set(&mut self, field: Field<R>, value: f64) {
        self.set_entry(field, 0, value);
    }

    #[inline(always)]
    pub fn set_entry(&mut self, field: Field<R>, i: usize, value: f64) {
        self.values[(field.start(self.layout) + i) * self.layout.width] = value;
    }

    /// Scatters a row-major array into a field.
    #[inline(always)]
    pub fn put(&mut self, field: Field<R>, values: &[f64]) {
        let Layout { width, stride, .. } = self.layout;
        let (rows, row_len) = field.shape(self.layout, self.slots);
        if rows == 1 || stride == row_len {
            return put_run(&mut self.values[field.start(self.layout) * width..], width, values);
        }
        for (i, row) in values.chunks_exact(row_len).enumerate() {
            put_run(&mut self.values[field.slot(self.layout, i, 0) * width..], width, row);
        }
    }

    /// Copies the chosen slots of a record whose matrices have the same stride.
    #[inline(always)]
    pub fn copy_slots(&mut self, from: &Lane<R, &[f64]>, slots: impl Iterator<Item = usize>) {
        for slot in slots {
            self.values[slot * self.layout.width] = from.slot(slot);
        }
    }

    #[inline]
    pub fn copy_from(&mut self, from: &Lane<R, &[f64]>) {
        self.copy_slots(from, 0..self.slots);
    }
}

#[inline(always)]
fn put_run(slots: &mut [f64], width: usize, values: &[f64]) {
    if width == 1 {
        return slots[..values.len()].copy_from_slice(values);
    }
    for (k, &value) in values.iter().enumerate() {
        slots[k * width] = value;
    }
}
