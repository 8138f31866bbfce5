//! The tridiagonal form of a symmetric matrix.

use super::householder::{SMALLEST_SIZE, reduce};
use super::matrix::Matrix;
use super::rounding::ROUNDING;
use super::vector::{Vector, sum};
use crate::simd::{Dim, Elementary, Real, carries_token};

/// With a larger trace, the reduction's vᵀMv, which is of third order, may overflow.
const LARGEST_SIZE: f64 = 1e100;
/// What the reduction leaves in the small eigenvalues, in roundings of the largest entry on the diagonal.
const NOISE: f64 = 4.0;

/// A symmetric tridiagonal matrix, scaled to about unit size.
pub(crate) struct Tridiagonal<V: Real, N: Dim> {
    pub(super) diagonal: Vector<V, N>,
    /// Entry i is the square of the entry between rows i and i + 1.
    pub(super) coupling: Vector<V, N>,
    /// What the stored matrix must be multiplied by. NaN if the reduction may have left the range of doubles.
    pub(super) unit: V,
    /// The size of the error that the reduction leaves in the small eigenvalues, in the stored scale.
    pub(super) noise: V,
}

carries_token!(Tridiagonal<V, D>);

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// The mean of the eigenvalues of the first `n` rows, and the sum of their squared distances from it.
    #[inline(always)]
    pub(super) fn moments(&self, n: usize) -> (V, V) {
        let mean = sum(0..n, |i| self.diagonal[i]) * (1.0 / n as f64);
        let mut scatter = V::zero();
        for (&entry, &coupling) in self.diagonal[..n].iter().zip(self.coupling.iter()) {
            scatter += (entry - mean).mul_add(entry - mean, coupling + coupling);
        }
        (mean, scatter)
    }

    /// Reduces the positive semidefinite matrix M whose lower half is given or, with a `u` and an `n` one larger, the matrix
    ///
    /// ```text
    /// [ M + uuᵀ  u ]
    /// [ uᵀ       1 ]
    /// ```
    ///
    /// The first reflection turns u into an axis, so uuᵀ is added last, to one entry, and does not swamp M.
    #[inline(always)]
    pub fn new<D: Dim>(n: N, mut m: Matrix<V, D>, u: Option<&Vector<V, D>>) -> Self {
        let d = m.d.get();
        let (mut diagonal, mut coupling) = (Vector::unset(n), Vector::unset(n));
        diagonal[n.get() - 1] = V::one();
        coupling[n.get() - 1] = V::zero();
        reduce(&mut m, u.map_or(&[], Vector::packets), n, &mut diagonal, &mut coupling);
        let mut largest = diagonal[0];
        let mut size = diagonal[0];
        for value in &diagonal[1..] {
            largest = largest.max(*value);
            size += *value;
        }
        if n.get() > d {
            diagonal[d - 1] += coupling[d - 1];
            size += coupling[d - 1];
        }
        Self::scaled(diagonal, coupling, size, largest)
    }

    /// From entries that are not yet scaled, their trace, and the size of the entries whose rounding they carry.
    #[inline(always)]
    pub(super) fn scaled(mut diagonal: Vector<V, N>, mut coupling: Vector<V, N>, size: V, largest: V) -> Self {
        let n = diagonal.d;
        let scale = size.unit_scale();
        for i in 0..n.get() {
            diagonal[i] *= scale;
            if i + 1 < n.get() {
                coupling[i] *= scale.square();
            }
        }
        let unit = size.exponent().power_of_two().only_if(size.gt(SMALLEST_SIZE) & size.lt(LARGEST_SIZE));
        Self { diagonal, coupling, unit, noise: largest * scale * (NOISE * ROUNDING) }
    }
}
