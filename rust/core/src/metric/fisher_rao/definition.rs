//! All that is true of the Fisher-Rao distance.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::compression::COMPRESSED_FROM;
use super::connection::logarithm;
use super::ladder::diagonal_stages;
use super::stages::{UpperBound, stages};
use super::velocity::{Load, load};
use crate::linalg::Vector;
use crate::metric::bounds::{Bounds, Evidence, LowerBound, Reach, Region, each_axis, safe};
use crate::metric::calvo_oller::{self, bound_by_extremes, bound_by_jeffreys};
use crate::metric::cone::{self, Spectral};
use crate::metric::definition::{Averaging, Definition};
use crate::metric::derivative::{
    AxisDerivatives, AxisGradients, Derivative, DiagonalDerivative, of_half_square, write_axes,
};
use crate::metric::gradient::{Gradient, write_velocity};
use crate::metric::measure::{DiagonalMeasure, Measure, Stages};
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Out, Routine, Stage};

/// On the low side, as a task should hold enough pairs to fill the vectors of several rungs.
const COMPRESSED_EFFORT: f64 = 2.0;

pub(crate) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Inverse,
        stages,
        effort: |dim| if dim < COMPRESSED_FROM as f64 { effort(dim) } else { COMPRESSED_EFFORT },
        wide_at: None,
        product: None,
        iteration: Some("the Fisher-Rao distance"),
        diagonal: Some(DiagonalMeasure {
            from_dim: COMPRESSED_FROM,
            stages: diagonal_stages,
            nanoseconds_per_axis: 8.0,
            product: None,
        }),
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: false,
    costs_its_square: true,
    screen: Some(&calvo_oller::DEFINITION.value),
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &calvo_oller::DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<SteepestDescent>,
        reversed: None,
        on_axes: GradientsOnAxes::routine,
        of_cost: of_half_square,
    },
    centroid: Some(Averaging::Descent { hessian: None, on_geodesic: true }),
    ball_choices: Some(|_| 2),
};

/// The upper bound that needs no iteration.
pub(crate) static UPPER_BOUND: Measure = Measure {
    needs: Needs::Inverse,
    stages: |backend| Stages::Whole(Routine::new::<UpperBound>(backend)),
    effort,
    wide_at: None,
    product: None,
    iteration: None,
    diagonal: None,
};

fn effort(dim: f64) -> f64 {
    20.0 + 2.0 * dim.min(40.0)
}

struct SteepestDescent;

impl Stage for SteepestDescent {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = f64;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, _: f64, mut out: Out<Gradient, V, D>) {
        let (velocity, base) = logarithm(a, b);
        *out.value() = velocity.status;
        write_velocity(a, &base, &velocity.mean, &velocity.covariance, &mut out);
    }
}

struct GradientsOnAxes;

impl DiagonalDerivative for GradientsOnAxes {
    #[simd]
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    ) {
        let (mut x, mut w) = (Vector::unset(a.d), Vector::unset(a.d));
        for (i, axis) in a.axes(b).enumerate() {
            (x[i], w[i]) =
                ((axis.second / axis.first).ln(), axis.offset() / axis.first * (axis.offset() / axis.second));
        }
        let Load { excess, values, derivatives } = load(&x, &w);
        *out.value() = x.norm_squared() + excess * 0.5;
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |i, axis| AxisDerivatives::invariant(axis, x[i] * 2.0 + w[i] * derivatives[i] * 0.5, values[i] * 0.5),
        );
    }
}

#[inline(always)]
fn bound<V: Real>(evidence: Evidence<V>) -> V {
    bound_by_extremes(evidence).max(evidence.separation().acosh_1p() * FRAC_1_SQRT_2)
}

/// The distance between two marginals is at least this, given δ²/4σ₀σ₁ for them.
#[inline(always)]
fn bound_by_marginals<V: Real>(separation: V) -> V {
    safe(separation.acosh_1p() * SQRT_2)
}

struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        calvo_oller::Lower::reach(radius)
    }

    fn leaf_nanoseconds(dim: f64, _: f64) -> f64 {
        cone::leaf_nanoseconds(dim)
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        let Some(spectral) = Spectral::new(query, other, reach) else { return V::splat(f64::INFINITY) };
        safe(
            bound(spectral.evidence)
                .max(bound_by_jeffreys(spectral.jeffreys))
                .max(bound_by_marginals(spectral.marginal)),
        )
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        let mut separation = V::zero();
        each_axis(
            query,
            region,
            #[inline(always)]
            |axis| separation = separation.max(axis.gap / (axis.variance.sqrt() * axis.widest) * 0.25),
        );
        bound(Evidence::of_region(query, region)).max(bound_by_marginals(separation))
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        gap
    }
}
