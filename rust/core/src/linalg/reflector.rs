//! How a Householder reflection is made.

use crate::simd::{Mask, Real};

/// I − vvᵀ/h, which takes a vector x to ∓|x| on the axis of one entry, the pivot. v is x with that entry moved away
/// from zero, so nothing cancels. Each caller keeps x where its own loops want it.
#[derive(Clone, Copy)]
pub(crate) struct Reflector<V> {
    /// |x|
    pub norm: V,
    /// The entry of v that stands in the pivot's place.
    pub head: V,
    /// ½|v|²
    pub h: V,
    /// |x|²
    pub square: V,
}

impl<V: Real> Reflector<V> {
    /// From the pivot and |x|².
    #[inline(always)]
    pub fn new(pivot: V, square: V) -> Self {
        let norm = square.sqrt();
        Self { norm, head: pivot + norm.with_sign_of(pivot), h: square.add_product(norm, pivot.abs()), square }
    }

    /// 1/h. Where |x|² is `negligible` it is zero, which makes the reflection the identity.
    #[inline(always)]
    pub fn weight(self, negligible: f64) -> V {
        self.square.gt(negligible).select(self.h.recip(), V::zero())
    }
}
