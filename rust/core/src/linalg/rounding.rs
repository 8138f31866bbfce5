//! The limits of double precision.

/// The rounding error of one operation, at most.
pub(crate) const ROUNDING: f64 = f64::EPSILON / 2.0;
/// A sum of squares below this may have lost digits to underflow, and counts as zero.
pub(crate) const NEGLIGIBLE_SQUARE: f64 = 1e-280;
