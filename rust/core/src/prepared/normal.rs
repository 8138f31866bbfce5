//! The records of a Gaussian: as it was given, and factorised.

use crate::gaussians::Form;
use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Real};
use crate::stage::{In, Lane, Layout, Out, Record, record};

record! {
    /// A vector and a full matrix: a Gaussian as users hold it, or a velocity.
    pub(crate) struct Point {
        /// Not finite where the stage that wrote it failed.
        status: Scalar,
        mean: Row,
        matrix: Square,
    }
}

record! {
    /// N(μ, Σ), with Σ = LLᵀ.
    pub(crate) struct Normal {
        /// NaN if it is not valid.
        status: Scalar,
        mean: Row,
        /// L
        factor: Lower,
        /// L⁻¹
        inverse: Lower,
        /// ½ log det Σ
        half_log_det: Scalar,
        /// tr Σ
        trace: Scalar,
        /// Σ. The record ends before it unless it [is needed](Needs::Covariance).
        covariance: Symmetric,
    }
}

/// What a computation needs of each Gaussian, which decides what counts as valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    /// The factor L, which may be singular.
    Factor,
    /// L and its inverse.
    Inverse,
    /// Those and Σ itself.
    Covariance,
}

impl Needs {
    /// Whether a matrix of this form may be singular, though it must first be factorised.
    #[inline(always)]
    pub fn takes_singular(self, form: Form) -> bool {
        self == Self::Factor && form == Form::Covariance
    }

    /// The slots of a [`Normal`].
    pub fn slots(self, layout: Layout) -> usize {
        match self {
            Self::Factor | Self::Inverse => Normal::covariance().start(layout),
            Self::Covariance => Normal::slots(layout),
        }
    }
}

impl<V: Real, D: Dim> In<'_, Normal, V, D> {
    /// δ, the way from this mean to the other's.
    #[inline(always)]
    pub fn offset(self, other: In<Normal, V, D>) -> Vector<V, D> {
        let (from, to) = (self.mean(), other.mean());
        Vector::from_fn(self.d, |i| to[i] - from[i])
    }

    /// The lanes in which two normals are the same.
    #[inline(always)]
    pub fn equals(self, other: In<Normal, V, D>) -> V::Mask {
        self.factor().equals(other.factor()) & self.offset(other).map(V::abs).largest().eq(0.0)
    }
}

impl Lane<Normal, &[f64]> {
    /// The standard deviation of one coordinate.
    #[inline]
    pub fn deviation(&self, axis: usize) -> f64 {
        (0..=axis).map(|j| self.slot(Normal::factor().slot(self.layout, axis, j)).powi(2)).sum::<f64>().sqrt()
    }
}

impl<V: Real, D: Dim> Out<'_, Point, V, D> {
    #[inline(always)]
    pub fn set(&mut self, mean: &[V], matrix: &Matrix<V, D>) {
        *self.status() = V::zero();
        self.mean().copy_from_slice(mean);
        self.matrix().set(matrix);
    }

    /// Mirrors the lower half of the matrix.
    #[inline(always)]
    pub fn set_symmetric(&mut self, mean: &[V], lower: &Matrix<V, D>) {
        *self.status() = V::zero();
        self.mean().copy_from_slice(mean);
        self.matrix().set_symmetric(lower);
    }
}
