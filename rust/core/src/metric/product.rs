//! Measures that are an inner product of features of the two Gaussians.

use crate::prepared::Normal;
use crate::simd::Backend;
use crate::stage::{Routine, record};

record! {
    /// Typical values of each coordinate. The features are relative to them, so that they cancel as little as may be.
    pub(crate) struct Reference {
        mean: Row,
        deviation: Row,
    }
}

record! {
    /// One Gaussian's side of the product. A pair's rounding error is at most about two roundings of the sum of its
    /// extents times the sum of its sharpnesses, plus the sum of its floors.
    pub(crate) struct Features {
        extent: Scalar,
        sharpness: Scalar,
        floor: Scalar,
        values: Rest,
    }
}

/// Which Gaussian of the pair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    First,
    Second,
}

pub(crate) struct Factors<R = Normal> {
    /// How many features there are, given d.
    pub count: fn(usize) -> usize,
    pub features: fn(Backend) -> Routine<R, Reference, Features, Side>,
    /// Whether the product is the square of the measure.
    pub is_square: bool,
}

/// The rounding of a sum of d like terms is about this many times that of one of the size of the sum.
pub(super) fn growth_of_rounding(dim: usize) -> f64 {
    2.0 + (dim as f64).sqrt() / 4.0
}
