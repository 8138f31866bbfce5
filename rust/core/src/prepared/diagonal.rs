//! Diagonal Gaussians, in records that grow only as d.

use super::factorize::LARGEST_VARIANCE;
use super::normal::{Needs, Normal};
use crate::gaussians::Rounding;
use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Nothing, Out, Stage, record};

record! {
    /// As users hold it.
    pub(super) struct DiagonalPoint {
        mean: Row,
        variances: Row,
    }
}

record! {
    /// N(μ, diag(σ²))
    pub(crate) struct DiagonalNormal {
        /// NaN if it is not valid.
        status: Scalar,
        /// ½ log det Σ, unless only [the factor](Needs::Factor) is needed.
        half_log_det: Scalar,
        mean: Row,
        deviations: Row,
    }
}

/// One coordinate of a pair.
#[derive(Clone, Copy)]
pub(crate) struct AxisPair<V> {
    /// μ₀ and μ₁. An iterator that subtracted them would not be inlined.
    pub means: [V; 2],
    /// σ₀
    pub first: V,
    /// σ₁
    pub second: V,
}

impl<V: Real> AxisPair<V> {
    /// δ
    #[inline(always)]
    pub fn offset(self) -> V {
        self.means[1] - self.means[0]
    }
}

impl<'a, V: Real, D: Dim> In<'a, DiagonalNormal, V, D> {
    /// The coordinates of the pair that this makes with another.
    #[inline(always)]
    pub fn axes(self, other: In<'a, DiagonalNormal, V, D>) -> impl ExactSizeIterator<Item = AxisPair<V>> + 'a {
        let (from, to) = (self.mean(), other.mean());
        let (first, second) = (self.deviations(), other.deviations());
        (0..self.d.get()).map(move |i| AxisPair { means: [from[i], to[i]], first: first[i], second: second[i] })
    }
}

/// Takes the roots of the variances, with the test of validity.
pub(super) struct TakeRoots;

impl Stage for TakeRoots {
    type First = DiagonalPoint;
    type Second = Nothing;
    type Output = DiagonalNormal;
    type Setting = (Rounding, Needs);
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(
        point: In<DiagonalPoint, V, D>,
        _: In<Nothing, V, D>,
        setting: (Rounding, Needs),
        mut out: Out<DiagonalNormal, V, D>,
    ) {
        let (rounding, needs) = setting;
        let mut status = V::zero();
        let mut largest = V::zero();
        for (&mean, &variance) in point.mean().iter().zip(point.variances()) {
            status += mean.zero_or_nan() + variance.zero_or_nan();
            largest = largest.max(variance);
        }
        // Sums in a narrow type leave errors that follow their largest terms.
        let least_zero = if rounding == Rounding::Double { V::zero() } else { largest * -rounding.slack() };
        let may_be_zero = V::Mask::splat(needs == Needs::Factor);
        let mut valid = largest.le(LARGEST_VARIANCE);
        for (deviation, &variance) in out.deviations().iter_mut().zip(point.variances()) {
            valid = valid
                & (variance.ge(1.0 / LARGEST_VARIANCE) | (may_be_zero & variance.le(0.0) & variance.ge(least_zero)));
            *deviation = variance.max(0.0).sqrt();
        }
        *out.status() = status.only_if(valid);
        *out.half_log_det() = if needs == Needs::Factor { V::zero() } else { V::ln_of_product(out.deviations()) };
        out.mean().copy_from_slice(point.mean());
    }
}

/// Writes out the zeros, for a stage that takes full matrices.
pub(super) struct Expand;

impl Stage for Expand {
    type First = DiagonalNormal;
    type Second = Nothing;
    type Output = Normal;
    type Setting = Needs;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(
        normal: In<DiagonalNormal, V, D>,
        _: In<Nothing, V, D>,
        needs: Needs,
        mut out: Out<Normal, V, D>,
    ) {
        let deviations = Vector::copy_of(normal.d, normal.deviations());
        *out.status() = normal.status();
        out.mean().copy_from_slice(normal.mean());
        out.factor().set(&Matrix::diagonal(&deviations));
        out.inverse().set(&Matrix::diagonal(&deviations.map(V::recip)));
        *out.half_log_det() = normal.half_log_det();
        *out.trace() = deviations.norm_squared();
        if needs == Needs::Covariance {
            out.covariance().set(&Matrix::diagonal(&deviations.map(V::square)));
        }
    }
}
