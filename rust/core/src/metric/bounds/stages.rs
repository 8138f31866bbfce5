//! What a metric has to give for a search, and the stages that run it.

use std::marker::PhantomData;

use super::reach::{Reach, SLACK, safe};
use super::records::{PIVOTS, Region, Shell, ToPivots};
use crate::prepared::Normal;
use crate::simd::{Backend, Dim, Real};
use crate::stage::{In, Out, Routine, Stage, Value};

/// Zero is always a bound.
pub(crate) trait LowerBound {
    fn reach(radius: f64) -> Reach;
    /// Roughly what the bounds to a leaf's Gaussians take, given what `measuring` them would.
    fn leaf_nanoseconds(dim: f64, measuring: f64) -> f64;
    /// It takes off the [slack](safe) itself, and may give infinity for a bound beyond the reach.
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V;
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V;
    /// From a lower bound on the distance under the pivots' metric.
    fn from_pivot_gap<V: Real>(gap: V) -> V;
}

/// A [`LowerBound`], for code that is compiled once.
pub(crate) struct Bounds {
    pub reach: fn(f64) -> Reach,
    pub leaf_nanoseconds: fn(f64, f64) -> f64,
    pub to_gaussians: fn(Backend) -> Routine<Normal, Normal, Value, Reach>,
    pub to_regions: fn(Backend) -> Routine<Normal, Region, Value>,
    pub by_pivots: fn(Backend) -> Routine<ToPivots, Shell, Value>,
}

impl Bounds {
    pub const fn of<B: LowerBound>() -> Self {
        Self {
            reach: B::reach,
            leaf_nanoseconds: B::leaf_nanoseconds,
            to_gaussians: Routine::new::<ToGaussians<B>>,
            to_regions: Routine::new::<ToRegions<B>>,
            by_pivots: Routine::new::<ByPivots<B>>,
        }
    }
}

struct ToGaussians<B>(PhantomData<B>);

impl<B: LowerBound> Stage for ToGaussians<B> {
    type First = Normal;
    type Second = Normal;
    type Output = Value;
    type Setting = Reach;
    const FIXED_UP_TO: usize = 4;

    #[inline(always)]
    fn run<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach, mut out: Out<Value, V, D>) {
        *out.value() = B::to_gaussians(query, other, reach);
    }
}

struct ToRegions<B>(PhantomData<B>);

impl<B: LowerBound> Stage for ToRegions<B> {
    type First = Normal;
    type Second = Region;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[inline(always)]
    fn run<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>, (): (), mut out: Out<Value, V, D>) {
        *out.value() = safe(B::to_regions(query, region));
    }
}

/// By the triangle inequality.
struct ByPivots<B>(PhantomData<B>);

impl<B: LowerBound> Stage for ByPivots<B> {
    type First = ToPivots;
    type Second = Shell;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn run<V: Real, D: Dim>(query: In<ToPivots, V, D>, shell: In<Shell, V, D>, (): (), mut out: Out<Value, V, D>) {
        let mut gap = V::zero();
        for pivot in 0..PIVOTS {
            let own = query.distances()[pivot];
            let outside = (shell.least()[pivot] - own).max(own - shell.greatest()[pivot]);
            gap = gap.max(outside.sub_product(own, V::splat(SLACK)));
        }
        *out.value() = safe(B::from_pivot_gap(gap));
    }
}
