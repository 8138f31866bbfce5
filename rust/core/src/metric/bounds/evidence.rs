//! What bounds every metric that ignores affine maps.

use super::reach::{Reach, SLACK, safe};
use super::records::Region;
use crate::linalg::{Vector, sum};
use crate::metric::measure::Formula;
use crate::prepared::Normal;
use crate::simd::{Dim, Mask, Real, simd};
use crate::stage::In;

/// A region's half-width is raised by this much, for the rounding of its centre.
const CENTRE_ROUNDING: f64 = 1e-12;

/// More than the relative rounding of a log determinant, also where its terms cancel.
const LOG_DET_ROUNDING: f64 = 1e-9;

/// Lower bounds on four numbers of a pair.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<V> {
    /// |u|²
    pub uu: V,
    /// |v|²
    pub vv: V,
    /// λmax
    pub growth: V,
    /// 1/λmin
    pub shrinkage: V,
}

impl<V: Real> Evidence<V> {
    /// More than the rounding of a number near 1.
    pub const ROUNDING: f64 = 1e-15;

    /// Lowers the bounds on the eigenvalues for their rounding, and raises them to what the means imply.
    #[inline(always)]
    pub fn new(uu: V, vv: V, growth: V, shrinkage: V) -> Self {
        Self { uu, vv, growth: Self::eigenvalue(growth, uu), shrinkage: Self::eigenvalue(shrinkage, vv) }
    }

    #[inline(always)]
    fn eigenvalue(bound: V, square: V) -> V {
        // Adding 1 rounds a small square, possibly upwards.
        ((bound * (1.0 - SLACK)).max(square * (1.0 - SLACK) + 1.0) - Self::ROUNDING).max(1.0)
    }

    /// The larger of |u|² and |v|².
    #[inline(always)]
    pub fn separation(self) -> V {
        self.uu.max(self.vv)
    }

    #[inline(always)]
    pub fn of_region<D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> Self {
        of_region(query, region)
    }

    #[inline(always)]
    pub fn of_means<D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>) -> Self {
        of_means(query, other)
    }
}

/// The mean of log λ over the eigenvalues of Σ₁ relative to Σ₀, as near to 0 as the region allows. A sum of one convex
/// function of each log λ is at least d times its value here.
#[inline(always)]
pub(crate) fn log_scale<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
    let own = query.half_log_det();
    let d = query.d.get() as f64;
    let rounding = (own.abs() + d) * LOG_DET_ROUNDING;
    let above = (region.least_half_log_det() - own - rounding).max(0.0);
    let below = (own - region.greatest_half_log_det() - rounding).max(0.0);
    (above - below) * (2.0 / d)
}

/// One coordinate of a query and a region.
pub(crate) struct Axis<V> {
    /// The squared distance from the query's mean to the region's means.
    pub gap: V,
    /// The query's.
    pub variance: V,
    /// The region's least and greatest deviation.
    pub narrowest: V,
    pub widest: V,
}

#[inline(always)]
pub(crate) fn each_axis<V: Real, D: Dim>(
    query: In<Normal, V, D>,
    region: In<Region, V, D>,
    mut visit: impl FnMut(Axis<V>),
) {
    for (i, &mean) in query.mean().iter().enumerate() {
        visit(Axis {
            gap: (region.least_mean()[i] - mean).max(mean - region.greatest_mean()[i]).max(0.0).square(),
            variance: query.factor().row_norm_squared(i),
            narrowest: region.least_deviation()[i],
            widest: region.greatest_deviation()[i],
        });
    }
}

#[simd]
fn of_region<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> Evidence<V> {
    let [mut uu, mut vv, mut growth, mut shrinkage] = [V::zero(); 4];
    each_axis(
        query,
        region,
        #[inline(always)]
        |Axis { gap, variance, narrowest, widest }| {
            let (per_own, per_widest) = (variance.recip(), widest.square().recip());
            uu = uu.max(gap * per_own);
            vv = vv.max(gap * per_widest);
            growth = growth.max((gap + narrowest.square()) * per_own);
            shrinkage = shrinkage.max((gap + variance) * per_widest);
        },
    );
    // Interval arithmetic on u sees the thin axes of a query that is not aligned with the region.
    let (mut centre, mut half) = (Vector::<V, D>::unset(query.d), Vector::<V, D>::unset(query.d));
    for (i, &mean) in query.mean().iter().enumerate() {
        let (low, high) = (region.least_mean()[i] - mean, region.greatest_mean()[i] - mean);
        centre[i] = (low + high) * 0.5;
        half[i] = (high - low) * (0.5 + CENTRE_ROUNDING);
    }
    let inverse = query.inverse();
    let middle = inverse.apply(&centre);
    let gaps = Vector::from_fn(
        query.d,
        #[inline(always)]
        |i| (middle[i].abs() - sum(0..i + 1, |j| inverse[(i, j)].abs() * half[j])).max(0.0),
    );
    Evidence::new(uu.max(gaps.norm_squared()), vv, growth, shrinkage)
}

#[simd]
fn of_means<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>) -> Evidence<V> {
    let delta = query.offset(other);
    let (uu, vv) = (query.inverse().apply(&delta).norm_squared(), other.inverse().apply(&delta).norm_squared());
    Evidence::new(uu, vv, V::one(), V::one())
}

/// For a cheap divergence, which costs less here, in place, than gathering the candidates does. Where the `bound` from
/// the means leaves a Gaussian within reach, its value is its bound.
#[inline(always)]
pub(crate) fn screen_then_measure<F: Formula, V: Real, D: Dim>(
    query: In<Normal, V, D>,
    other: In<Normal, V, D>,
    reach: Reach,
    bound: V,
) -> V {
    let rough = safe(bound);
    let within = rough.le(reach.radius);
    if within.any() { within.select(safe(F::value(query, other)).max(rough), rough) } else { rough }
}
