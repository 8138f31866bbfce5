//! A point of a curve, in the coordinates that the curve was solved in.

use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Elementary, Real};

/// N(mean, root·rootᵀ), in the lanes where the curve is still `inside` the cone.
pub(super) struct Local<V: Real, D: Dim> {
    pub mean: Vector<V, D>,
    pub root: Matrix<V, D>,
    pub inside: V::Mask,
}

impl<V: Real, D: Dim> Local<V, D> {
    /// Takes another point in the chosen lanes.
    #[inline(always)]
    pub fn replace(&mut self, lanes: V::Mask, mean: &[V], root: Matrix<V, D>) {
        self.mean.replace(lanes, mean);
        self.root.replace(lanes, &root);
        self.inside = self.inside | lanes;
    }
}

/// sinh(rate·t)/rate
#[inline(always)]
pub(super) fn sinh_over_rate<V: Real>(t: V, rate: V) -> V {
    t * (t * rate).cosh_sinhc().1
}
