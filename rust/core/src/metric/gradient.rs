//! The records of first and second derivatives.

use crate::linalg::{Matrix, Vector, product};
use crate::prepared::{Normal, Point};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Nothing, Out, Routine, record};

record! {
    /// Half the squared distance, or a divergence, and the whitened velocity (L₀⁻¹μ′, L₀⁻¹Σ′L₀⁻ᵀ) of its steepest descent at the first
    /// normal, unless the metric's [`Averaging`](super::Averaging) says otherwise.
    pub(crate) struct Gradient {
        value: Scalar,
        mean: Row,
        matrix: Square,
    }
}

/// Its setting is the sharpness of the soft maximum that rounds the corners of a metric that has any.
pub(crate) type GradientRoutine = Routine<Normal, Normal, Gradient, f64>;

record! {
    /// Half the squared distance of a pair, and what a [`Hessian`] keeps of it.
    pub(crate) struct Expansion {
        value: Scalar,
        kept: Rest,
    }
}

/// The stages of a second derivative in the first normal.
#[derive(Clone, Copy)]
pub(crate) struct Hessian {
    /// How many values an expansion keeps.
    pub slots: usize,
    pub expand: Routine<Normal, Normal, Expansion>,
    pub gradient: Routine<Nothing, Expansion, Gradient>,
    /// The product with a whitened velocity.
    pub apply: Routine<Point, Expansion, Gradient>,
}

/// A velocity that was whitened by `base`, another root of Σ₀, as L₀ whitens it.
#[simd]
pub(super) fn whitened_by_factor<V: Real, D: Dim>(
    first: In<Normal, V, D>,
    base: &Matrix<V, D>,
    mean: &[V],
    covariance: &Matrix<V, D>,
) -> (Vector<V, D>, Matrix<V, D>) {
    let rotation = product(first.inverse(), base.view());
    (rotation.view().apply(mean), product(product(rotation.view(), covariance.view()).view(), rotation.t()))
}

/// Writes the same.
#[inline(always)]
pub(super) fn write_velocity<V: Real, D: Dim>(
    first: In<Normal, V, D>,
    base: &Matrix<V, D>,
    mean: &[V],
    covariance: &Matrix<V, D>,
    out: &mut Out<Gradient, V, D>,
) {
    let (mean, covariance) = whitened_by_factor(first, base, mean, covariance);
    out.mean().copy_from_slice(&mean);
    out.matrix().set_symmetric(&covariance);
}
