//! The ways to write the shape of a Gaussian.

use crate::error::named;

/// What the matrix of a Gaussian stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// The covariance Σ.
    Covariance,
    /// The precision Σ⁻¹.
    Precision,
    /// The lower triangular L with Σ = LLᵀ.
    Cholesky,
    /// Any square F with Σ = FFᵀ.
    Root,
    /// The d variances of a diagonal Σ.
    Diagonal,
}

named!(Form, "form", Covariance "covariance", Precision "precision", Cholesky "cholesky", Root "root", Diagonal "diagonal");

impl Form {
    /// The axes of one Gaussian's matrix, each of which has length d.
    pub fn matrix_axes(self) -> usize {
        if self == Self::Diagonal { 1 } else { 2 }
    }

    #[inline]
    pub(crate) fn matrix_len(self, dim: usize) -> usize {
        if self == Self::Diagonal { dim } else { dim.saturating_mul(dim) }
    }

    /// Factors hold twice as many digits of a thin axis as their squares do.
    pub(crate) fn is_factor(self) -> bool {
        matches!(self, Self::Cholesky | Self::Root)
    }
}
