//! Rotations of two vectors in their plane.

use crate::simd::Real;

/// The cosine and sine of the smaller rotation that makes two vectors with these inner products orthogonal.
#[inline(always)]
pub(super) fn orthogonalizing<V: Real>(xx: V, yy: V, xy: V) -> (V, V) {
    let half_gap = (yy - xx) * 0.5;
    let radius = half_gap.square().add_product(xy, xy).sqrt();
    let adjacent = half_gap.abs() + radius;
    let square = (radius + radius) * adjacent;
    let normalizer = square.sqrt() * square.recip();
    (adjacent * normalizer, xy.with_sign_of(half_gap) * normalizer)
}

#[inline(always)]
pub(super) fn rotate<P: Real>(x: &mut [P], y: &mut [P], cos: P, sin: P) {
    for (x, y) in x.iter_mut().zip(y) {
        (*x, *y) = ((cos * *x).sub_product(sin, *y), (cos * *y).add_product(sin, *x));
    }
}
