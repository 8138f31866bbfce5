//! How near a candidate has to be, with room for rounding.

use crate::simd::{Mask, Real};

/// Every bound is lowered by this much, for its own rounding and the distance's. Thin factors round at 1e-8.
pub(crate) const SLACK: f64 = 1e-6;
/// A distance without units is rounded absolutely near 0, by less than this.
pub(crate) const ABSOLUTE_ROUNDING: f64 = 1e-13;

/// What a candidate has to be within.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// The radius, in the unit of the bounds.
    pub radius: f64,
    /// From this bound on, a candidate can at best tie.
    pub tied: f64,
    /// The largest λmax/λmin within the radius, where the radius limits it.
    pub condition: f64,
}

impl Reach {
    /// For a search within `distance`, which is `radius` in the unit of the bounds.
    pub fn new(distance: f64, radius: f64) -> Self {
        Self { radius, tied: if distance == 0.0 { 0.0 } else { f64::INFINITY }, condition: f64::INFINITY }
    }

    /// For a divergence, which is like the square of a distance.
    pub fn of_divergence(divergence: f64) -> Self {
        Self::new(divergence, (divergence.sqrt() + ABSOLUTE_ROUNDING).powi(2))
    }
}

/// Takes the slack off a bound. One that overflowed proves nothing.
#[inline(always)]
pub(crate) fn safe<V: Real>(bound: V) -> V {
    (bound.gt(0.0) & bound.is_finite()).select(bound * (1.0 - SLACK), V::zero())
}
