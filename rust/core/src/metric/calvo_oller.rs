//! Calvo and Oller's distance √(½ Σ log²λ).

use std::f64::consts::FRAC_1_SQRT_2;

use super::bounds::{ABSOLUTE_ROUNDING, Bounds, Evidence, LowerBound, Reach, Region, safe};
use super::cone::{self, Decomposed, Spectral, careful_logs, hyperbolic, squared_length};
use super::definition::{Averaging, Definition};
use super::derivative::{AxisDerivatives, AxisGradients, Derivative, DiagonalDerivative, of_half_square, write_axes};
use super::gradient::Gradient;
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages};
use crate::linalg::Vector;
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Out, Routine, Stage};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Inverse,
        stages: Stages::checked::<Fast, Careful>,
        effort: |_| 2.0,
        wide_at: Some(2..=3),
        product: None,
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 9,
            stages: Stages::whole_on_axes::<Careful>,
            nanoseconds_per_axis: 5.0,
            product: None,
        }),
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: false,
    costs_its_square: true,
    screen: None,
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<SteepestDescent>,
        reversed: None,
        on_axes: OnAxes::routine,
        of_cost: of_half_square,
    },
    centroid: Some(Averaging::Descent { hessian: Some(cone::hessian), on_geodesic: false }),
    ball_choices: None,
};

struct Fast;

impl Formula for Fast {
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        if a.d.get() > 1 {
            return (squared_length(a, b, a.d.next()) * 0.5).sqrt();
        }
        let (first, second) = (a.factor()[(0, 0)], b.factor()[(0, 0)]);
        let log_ratio = ((first - second).abs() * a.inverse()[(0, 0)].max(b.inverse()[(0, 0)])).ln_1p();
        hyperbolic(a, b, 1.0).square().add_product(log_ratio, log_ratio).sqrt()
    }
}

struct Careful;

impl Formula for Careful {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        (careful_logs(a, b, a.d.get() + 1).squares * 0.5).sqrt()
    }
}

impl DiagonalFormula for Careful {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        (cone::squared_length_on_axes(a, b, None) * 0.5).sqrt()
    }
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
        let decomposed = Decomposed::new(a, b);
        *out.value() = decomposed.logs.norm_squared() * 0.25;
        decomposed.write_gradient(a.d, &decomposed.logs, &mut out);
    }
}

struct OnAxes;

impl DiagonalDerivative for OnAxes {
    #[simd]
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    ) {
        let (mut by_x, mut by_w) = (Vector::zeros(a.d), Vector::zeros(a.d));
        *out.value() = cone::squared_length_on_axes(a, b, Some([&mut by_x, &mut by_w])) * 0.25;
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |i, axis| AxisDerivatives::invariant(axis, by_x[i] * 0.25, by_w[i] * 0.25),
        );
    }
}

#[inline(always)]
pub(super) fn bound_by_extremes<V: Real>(evidence: Evidence<V>) -> V {
    ((evidence.growth.ln().square() + evidence.shrinkage.ln().square()) * 0.5).sqrt()
}

/// acosh²(1 + x) is concave, so Σ log²λ is least when one eigenvalue makes all of Jeffreys' divergence.
#[inline(always)]
pub(super) fn bound_by_jeffreys<V: Real>(jeffreys: V) -> V {
    jeffreys.acosh_1p() * FRAC_1_SQRT_2
}

#[inline(always)]
fn bound<V: Real>(evidence: Evidence<V>) -> V {
    bound_by_extremes(evidence).max((evidence.separation() * 2.0).acosh_1p() * 0.5)
}

pub(super) struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        let rounded = radius + ABSOLUTE_ROUNDING;
        Reach { condition: (2.0 * rounded).exp(), ..Reach::new(radius, rounded) }
    }

    fn leaf_nanoseconds(dim: f64, _: f64) -> f64 {
        cone::leaf_nanoseconds(dim)
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        let Some(spectral) = Spectral::new(query, other, reach) else { return V::splat(f64::INFINITY) };
        safe(bound(spectral.evidence).max(bound_by_jeffreys(spectral.jeffreys)))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        bound(Evidence::of_region(query, region))
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        gap
    }
}
