//! The ways to write the shape of a Gaussian.

use crate::error::named;

/// What the matrix of a Gaussian stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The covariance Σ.
    Covariance,
    /// The precision Σ⁻¹.
    Precision,
    /// The lower triangular L with Σ = LLᵀ.
    Cholesky,
    /// Any square F with Σ = FFᵀ.
    Root,
}

named!(Form, "form", Covariance "covariance", Precision "precision", Cholesky "cholesky", Root "root");

impl Form {
    /// Factors hold twice as many digits of a thin axis as their squares do.
    pub(crate) fn is_factor(self) -> bool {
        matches!(self, Self::Cholesky | Self::Root)
    }
}
