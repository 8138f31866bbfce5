//! The precision that matrices came in, and what it can and cannot tell.

use crate::error::named;

/// The type that matrices were held in before they became doubles. It decides which are singular, indefinite or
/// asymmetric, and which only seem so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rounding {
    /// `f64`, or exact values.
    #[default]
    Double,
    /// `f32`.
    Single,
    /// IEEE half precision.
    Half,
}

named!(Rounding, "rounding", Double "float64", Single "float32", Half "float16");

impl Rounding {
    /// The gap between 1 and the next number.
    pub(crate) const fn epsilon(self) -> f64 {
        match self {
            Self::Double => f64::EPSILON,
            Self::Single => f32::EPSILON as f64,
            Self::Half => 1.0 / 1024.0,
        }
    }

    /// An eigenvalue of a correlation matrix that is below this cannot be told from zero.
    pub(crate) const fn resolution(self) -> f64 {
        match self {
            // Doubles have digits to spare, so this is hundreds of roundings.
            Self::Double => 1e-13,
            // Matrix products of rank-deficient samples leave up to 8ε. The thinnest fitted diffusion tensors have 14ε.
            Self::Single => 10.0 * self.epsilon(),
            // Such matrices are summed in a wider type, and rounded once.
            Self::Half => self.epsilon(),
        }
    }

    /// The asymmetry or negative eigenvalue, as a correlation, that is put down to rounding.
    pub(crate) const fn slack(self) -> f64 {
        match self {
            // A few hundred roundings in single precision, which doubles have often been through.
            Self::Double | Self::Single => 2e-5,
            Self::Half => 4.0 * self.epsilon(),
        }
    }
}
