//! Row-major square matrices of lanes, owned and borrowed.

use std::ops::{Index, IndexMut, Range};

use super::apply::{Rows, apply};
use super::vector::{Vector, dot, packet_count, per_packet};
use crate::simd::{Dim, Mask, Real, Storage, as_packets_mut, carries_token, simd};

pub(crate) struct Matrix<V: Real, D: Dim> {
    storage: D::Square<V>,
    pub d: D,
}

/// Which entries may be non-zero. The others are stored all the same, as zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Full,
    Lower,
    Upper,
}

#[derive(Clone, Copy)]
pub(crate) struct View<'a, V, D> {
    pub(super) values: &'a [V],
    pub(super) transposed: bool,
    pub(super) shape: Shape,
    pub d: D,
}

carries_token!(Matrix<V, D>);
carries_token!(View<'_, V, D>);

impl<V: Real, D: Dim> Matrix<V, D> {
    /// A matrix whose entries are yet to be written. On the dense back end they are zeros.
    #[inline(always)]
    pub fn unset(d: D) -> Self {
        Self { storage: Storage::reserve(d.get() * d.stride::<V>()), d }
    }

    #[inline(always)]
    pub fn from_fn(d: D, mut entry: impl FnMut(usize, usize) -> V) -> Self {
        let mut matrix = Self::unset(d);
        for i in 0..d.get() {
            for (j, value) in matrix.row_mut(i).iter_mut().enumerate() {
                *value = entry(i, j);
            }
        }
        matrix
    }

    /// A lower triangular matrix, or the lower half of a symmetric one.
    #[inline(always)]
    pub fn lower_from_fn(d: D, mut entry: impl FnMut(usize, usize) -> V) -> Self {
        let mut matrix = Self::unset(d);
        for i in 0..d.get() {
            let (lower, upper) = matrix.row_mut(i).split_at_mut(i + 1);
            for (j, value) in lower.iter_mut().enumerate() {
                *value = entry(i, j);
            }
            upper.fill(V::zero());
        }
        matrix
    }

    /// (A + Aᵀ)/2, times `scale`.
    #[inline(always)]
    pub fn symmetric_part(&self, scale: f64) -> Self {
        Self::from_fn(self.d, |i, j| (self[(i, j)] + self[(j, i)]) * (0.5 * scale))
    }

    #[inline(always)]
    pub fn zeros(d: D) -> Self {
        if const { V::DENSE } { Self::unset(d) } else { Self::from_fn(d, |_, _| V::zero()) }
    }

    #[inline(always)]
    pub fn identity(d: D) -> Self {
        Self::diagonal(&Vector::from_fn(d, |_| V::one()))
    }

    #[inline(always)]
    pub fn diagonal(entries: &Vector<V, D>) -> Self {
        let mut matrix = Self::zeros(entries.d);
        for (i, &entry) in entries.iter().enumerate() {
            matrix[(i, i)] = entry;
        }
        matrix
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, V, D> {
        View::new(self.d, self.storage.values())
    }

    #[inline(always)]
    pub fn t(&self) -> View<'_, V, D> {
        self.view().t()
    }

    #[inline(always)]
    pub fn lower(&self) -> View<'_, V, D> {
        self.view().lower()
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[V] {
        self.view().row(i)
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [V] {
        &mut self.storage.values_mut()[i * self.d.stride::<V>()..][..self.d.get()]
    }

    /// Rows `i < j`.
    #[inline(always)]
    pub fn two_rows(&mut self, i: usize, j: usize) -> (&mut [V], &mut [V]) {
        let n = self.d.get();
        let stride = self.d.stride::<V>();
        let (before, after) = self.values_mut().split_at_mut(j * stride);
        (&mut before[i * stride..][..n], &mut after[..n])
    }

    /// Rows `i < j`, in packets.
    #[inline(always)]
    pub(super) fn two_rows_packets(&mut self, i: usize, j: usize) -> (&mut [V::Packet], &mut [V::Packet]) {
        let count = packet_count::<V>(self.d.get());
        let stride = packet_count::<V>(self.d.stride::<V>());
        let (before, after) = as_packets_mut(self.values_mut()).split_at_mut(j * stride);
        (&mut before[i * stride..][..count], &mut after[..count])
    }

    #[inline(always)]
    pub fn store(&self, slots: &mut [V]) {
        let values = self.storage.values();
        slots[..values.len()].copy_from_slice(values);
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [V] {
        self.storage.values_mut()
    }

    /// Zeroes the rest of each row's last packet.
    #[inline(always)]
    pub(super) fn clear_padding(&mut self) {
        let n = self.d.get();
        let (last, kept) = (n / per_packet::<V>(), n % per_packet::<V>());
        if kept > 0 {
            let stride = packet_count::<V>(self.d.stride::<V>());
            for row in as_packets_mut(self.values_mut()).chunks_mut(stride) {
                row[last] = V::keep_first(row[last], kept);
            }
        }
    }

    /// The size of the leading block outside which every entry is zero, in all lanes.
    #[inline(always)]
    pub(super) fn occupied(&self) -> usize {
        let mut size = 0;
        for i in (0..self.d.get()).rev() {
            let from = if i < size { size } else { 0 };
            if let Some(j) = self.row(i)[from..].iter().rposition(|entry| (!entry.eq(0.0)).any()) {
                size = size.max(i + 1).max(from + j + 1);
            }
        }
        size
    }

    /// Overwrites each entry with a function of its place and value.
    #[inline(always)]
    pub fn update(&mut self, entry: impl Fn(usize, usize, V) -> V) {
        for i in 0..self.d.get() {
            for (j, value) in self.row_mut(i).iter_mut().enumerate() {
                *value = entry(i, j, *value);
            }
        }
    }

    /// Takes `other`'s entries in the chosen lanes.
    #[inline(always)]
    pub fn replace(&mut self, lanes: V::Mask, other: &Self) {
        self.update(|i, j, value| lanes.select(other[(i, j)], value));
    }
}

impl<V: Real, D: Dim> Index<(usize, usize)> for Matrix<V, D> {
    type Output = V;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &V {
        &self.storage.values()[i * self.d.stride::<V>() + j]
    }
}

impl<V: Real, D: Dim> IndexMut<(usize, usize)> for Matrix<V, D> {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut V {
        &mut self.storage.values_mut()[i * self.d.stride::<V>() + j]
    }
}

impl<'a, V: Real, D: Dim> View<'a, V, D> {
    #[inline(always)]
    pub fn new(d: D, values: &'a [V]) -> Self {
        Self { values: &values[..d.get() * d.stride::<V>()], transposed: false, shape: Shape::Full, d }
    }

    /// Declares the matrix lower triangular, so that products skip its zeros.
    #[inline(always)]
    pub fn lower(self) -> Self {
        Self { shape: Shape::Lower, ..self }
    }

    #[inline(always)]
    pub fn t(self) -> Self {
        let shape = match self.shape {
            Shape::Full => Shape::Full,
            Shape::Lower => Shape::Upper,
            Shape::Upper => Shape::Lower,
        };
        Self { transposed: !self.transposed, shape, ..self }
    }

    /// A row as it is stored.
    #[inline(always)]
    pub fn row(self, i: usize) -> &'a [V] {
        debug_assert!(!self.transposed);
        &self.values[i * self.d.stride::<V>()..][..self.d.get()]
    }

    /// The distances in memory between rows, and between columns.
    #[inline(always)]
    pub(super) fn steps(self) -> (usize, usize) {
        if self.transposed { (1, self.d.stride::<V>()) } else { (self.d.stride::<V>(), 1) }
    }

    /// The columns in which the rows `first..=last` may be non-zero.
    #[inline(always)]
    pub(super) fn support(self, first: usize, last: usize) -> Range<usize> {
        match self.shape {
            Shape::Full => 0..self.d.get(),
            Shape::Lower => 0..last + 1,
            Shape::Upper => first..self.d.get(),
        }
    }

    #[inline(always)]
    pub fn to_matrix(self) -> Matrix<V, D> {
        if const { V::DENSE } && self.transposed {
            let mut copy = Matrix::zeros(self.d);
            for i in 0..self.d.get() {
                let support = self.support(i, i);
                let column = self.values[support.start * self.d.stride::<V>()..].chunks(self.d.stride::<V>());
                copy.row_mut(i)[support].iter_mut().zip(column).for_each(|(entry, row)| *entry = row[i]);
            }
            return copy;
        } else if self.transposed {
            return Matrix::from_fn(self.d, |i, j| self[(i, j)]);
        }
        let mut copy = Matrix::unset(self.d);
        for i in 0..self.d.get() {
            copy.row_mut(i).copy_from_slice(self.row(i));
        }
        copy
    }

    /// The product with a vector.
    #[inline(always)]
    pub fn apply(self, x: &[V]) -> Vector<V, D> {
        if const { V::DENSE } {
            let mut aligned = Vector::unset(self.d);
            aligned.copy_from_slice(&x[..self.d.get()]);
            let rows = Rows { values: self.values, stride: self.d.stride::<V>(), lower: self.shape != Shape::Full };
            return if self.transposed {
                apply::<V, D, true>(&aligned, rows)
            } else {
                apply::<V, D, false>(&aligned, rows)
            };
        }
        Vector::from_fn(
            self.d,
            #[inline(always)]
            |i| {
                let support = self.support(i, i);
                if !self.transposed {
                    return dot(&self.row(i)[support.clone()], &x[support]);
                }
                let mut total = V::splat(-0.0);
                for k in support {
                    total = total.add_product(self[(i, k)], x[k]);
                }
                total
            },
        )
    }

    #[inline(always)]
    pub fn row_norm_squared(self, i: usize) -> V {
        let row = &self.row(i)[self.support(i, i)];
        dot(row, row)
    }

    /// The squared Frobenius norm.
    #[inline(always)]
    pub fn norm_squared(self) -> V {
        let mut total = V::splat(-0.0);
        for i in 0..self.d.get() {
            total += self.row_norm_squared(i);
        }
        total
    }

    /// The lanes in which two matrices are the same.
    #[inline(always)]
    pub fn equals(self, other: Self) -> V::Mask {
        equal_entries(self, other)
    }
}

#[simd]
fn equal_entries<V: Real, D: Dim>(a: View<V, D>, b: View<V, D>) -> V::Mask {
    let mut same = V::Mask::splat(true);
    for i in 0..a.d.get() {
        for j in a.support(i, i) {
            same = same & a[(i, j)].eq(b[(i, j)]);
        }
    }
    same
}

impl<V: Real, D: Dim> Index<(usize, usize)> for View<'_, V, D> {
    type Output = V;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &V {
        let (row_step, column_step) = self.steps();
        &self.values[i * row_step + j * column_step]
    }
}

/// The first `count` items of `ROWS` rows from `first`.
#[inline(always)]
pub(super) fn split_rows<T, const ROWS: usize>(
    values: &mut [T],
    stride: usize,
    first: usize,
    count: usize,
) -> [&mut [T]; ROWS] {
    let mut rest = &mut values[first * stride..][..ROWS * stride];
    let mut rows: [&mut [T]; ROWS] = std::array::from_fn(|_| Default::default());
    for row in &mut rows {
        let (this, after) = rest.split_at_mut(stride);
        (*row, rest) = (&mut this[..count], after);
    }
    rows
}
