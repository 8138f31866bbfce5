//! The Cholesky factorisation.

use super::eliminate::eliminate;
use super::matrix::Matrix;
use crate::simd::{Dim, Real};

/// Overwrites the lower half of A with L, where A = LLᵀ, and returns the lanes in which A is positive definite.
#[inline(always)]
pub(crate) fn cholesky<V: Real, D: Dim>(a: &mut Matrix<V, D>) -> V::Mask {
    let mut scales = eliminate(a, None, None);
    for scale in scales.iter_mut() {
        *scale = scale.sqrt();
    }
    for i in 0..a.d.get() {
        for (entry, &scale) in a.row_mut(i)[..=i].iter_mut().zip(scales.iter()) {
            *entry *= scale;
        }
    }
    scales[a.d.get() - 1].is_finite()
}
