//! The two kinds of record.
//!
//! ```text
//! Point:  status | vector | matrix
//! Normal: status | mean | L | L⁻¹ | log det L | tr Σ | Σ, if needed
//! ```

use std::ops::Range;

use crate::linalg::{Matrix, Vector, View};
use crate::simd::{Backend, Dim, Real, carries_token};

/// What a computation needs of each Gaussian, which decides what counts as valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    /// The input as it is, in a [`Point`].
    Nothing,
    /// The factor L, which may be singular.
    Factor,
    /// L and its inverse.
    Inverse,
    /// Those and Σ itself.
    Covariance,
}

/// Where the parts of a record are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub dim: usize,
    pub stride: usize,
}

impl Layout {
    pub const MEAN: usize = 1;

    pub fn new(backend: Backend) -> Self {
        Self { dim: backend.dim, stride: backend.stride }
    }

    #[inline(always)]
    pub fn of<V: Real, D: Dim>(d: D) -> Self {
        Self { dim: d.get(), stride: d.stride::<V>() }
    }

    #[inline(always)]
    pub fn factor(self) -> usize {
        Self::MEAN + self.dim
    }

    #[inline(always)]
    pub fn inverse(self) -> usize {
        self.factor() + self.dim * self.stride
    }

    #[inline(always)]
    pub fn half_log_det(self) -> usize {
        self.inverse() + self.dim * self.stride
    }

    #[inline(always)]
    pub fn trace(self) -> usize {
        self.half_log_det() + 1
    }

    #[inline(always)]
    pub fn covariance(self) -> usize {
        self.trace() + 1
    }

    pub fn slots(self, needs: Needs) -> usize {
        match needs {
            Needs::Nothing => self.inverse(),
            Needs::Factor | Needs::Inverse => self.covariance(),
            Needs::Covariance => self.covariance() + self.dim * self.stride,
        }
    }

    pub fn means(self) -> Range<usize> {
        Self::MEAN..self.factor()
    }

    /// The slots of the lower triangle of the matrix that begins at `start`.
    pub fn lower(self, start: usize) -> impl Iterator<Item = usize> {
        (0..self.dim).flat_map(move |i| (0..=i).map(move |j| start + i * self.stride + j))
    }

    /// Writes a vector and a row-major matrix into one lane of a block of points.
    #[inline]
    pub fn put(self, block: &mut [f64], width: usize, lane: usize, vector: &[f64], matrix: &[f64]) {
        let mut put_row = |start: usize, row: &[f64]| {
            if width == 1 {
                return block[start..][..row.len()].copy_from_slice(row);
            }
            for (k, &value) in row.iter().enumerate() {
                block[(start + k) * width + lane] = value;
            }
        };
        put_row(Self::MEAN, vector);
        if self.stride == self.dim {
            return put_row(self.factor(), matrix);
        }
        for (i, row) in matrix.chunks_exact(self.dim).enumerate() {
            put_row(self.factor() + i * self.stride, row);
        }
    }

    /// As [`put`](Self::put), into every lane.
    pub fn put_everywhere(self, block: &mut [f64], width: usize, vector: &[f64], matrix: &[f64]) {
        let rows = matrix.chunks_exact(self.dim).enumerate().map(|(i, row)| (self.factor() + i * self.stride, row));
        for (start, row) in std::iter::once((Self::MEAN, vector)).chain(rows) {
            for (k, &value) in row.iter().enumerate() {
                block[(start + k) * width..][..width].fill(value);
            }
        }
    }

    /// The reverse of [`put`](Self::put).
    #[inline]
    pub fn take(self, block: &[f64], width: usize, lane: usize, vector: &mut [f64], matrix: &mut [f64]) {
        let take_row = |start: usize, row: &mut [f64]| {
            for (k, value) in row.iter_mut().enumerate() {
                *value = block[(start + k) * width + lane];
            }
        };
        take_row(Self::MEAN, vector);
        for (i, row) in matrix.chunks_exact_mut(self.dim).enumerate() {
            take_row(self.factor() + i * self.stride, row);
        }
    }
}

/// A prepared N(μ, Σ) in each lane, with Σ = LLᵀ.
#[derive(Clone, Copy)]
pub(crate) struct Normal<'a, V, D> {
    pub slots: &'a [V],
    pub d: D,
}

carries_token!(Normal<'_, V, D>);

impl<'a, V: Real, D: Dim> Normal<'a, V, D> {
    #[inline(always)]
    pub fn new(d: D, slots: &'a [V]) -> Self {
        Self { slots, d }
    }

    #[inline(always)]
    fn layout(self) -> Layout {
        Layout::of::<V, D>(self.d)
    }

    #[inline(always)]
    pub fn mean(self) -> &'a [V] {
        &self.slots[Layout::MEAN..][..self.d.get()]
    }

    /// L
    #[inline(always)]
    pub fn factor(self) -> View<'a, V, D> {
        View::new(self.d, &self.slots[self.layout().factor()..]).lower()
    }

    /// L⁻¹
    #[inline(always)]
    pub fn inverse(self) -> View<'a, V, D> {
        View::new(self.d, &self.slots[self.layout().inverse()..]).lower()
    }

    /// The lower half of Σ.
    #[inline(always)]
    pub fn covariance(self) -> View<'a, V, D> {
        View::new(self.d, &self.slots[self.layout().covariance()..])
    }

    /// log det L, which is ½ log det Σ.
    #[inline(always)]
    pub fn half_log_det(self) -> V {
        self.slots[self.layout().half_log_det()]
    }

    /// tr Σ
    #[inline(always)]
    pub fn trace(self) -> V {
        self.slots[self.layout().trace()]
    }

    /// δ, the way from this mean to the other's.
    #[inline(always)]
    pub fn offset(self, other: Self) -> Vector<V, D> {
        let (from, to) = (self.mean(), other.mean());
        Vector::from_fn(self.d, |i| to[i] - from[i])
    }

    /// The lanes in which two normals are the same.
    #[inline(always)]
    pub fn equals(self, other: Self) -> V::Mask {
        self.factor().equals(other.factor()) & self.offset(other).map(V::abs).largest().eq(0.0)
    }
}

/// A vector and a full matrix in each lane: a Gaussian as users hold it, or a tangent vector.
pub(crate) struct Point<'a, V, D> {
    pub mean: &'a [V],
    pub matrix: View<'a, V, D>,
}

impl<'a, V: Real, D: Dim> Point<'a, V, D> {
    #[inline(always)]
    pub fn read(d: D, slots: &'a [V]) -> Self {
        let (mean, matrix) = slots[Layout::MEAN..].split_at(d.get());
        Self { mean, matrix: View::new(d, matrix) }
    }

    #[inline(always)]
    pub fn write(slots: &mut [V], mean: &[V], matrix: &Matrix<V, D>) {
        slots[0] = V::zero();
        let (mean_slots, matrix_slots) = slots[Layout::MEAN..].split_at_mut(matrix.d.get());
        mean_slots.copy_from_slice(mean);
        matrix.store(matrix_slots);
    }

    /// Mirrors the lower half of the matrix.
    #[inline(always)]
    pub fn write_symmetric(slots: &mut [V], mean: &[V], lower: &Matrix<V, D>) {
        Self::write(slots, mean, &Matrix::from_fn(lower.d, |i, j| lower[(i.max(j), i.min(j))]));
    }
}
