//! Jeffreys' divergence, the sum of KL in both directions.

use super::bounds::{Bounds, Evidence, LowerBound, Reach, Region, log_scale, screen_then_measure};
use super::definition::Definition;
use super::derivative::{Derivative, DiagonalDerivative, of_divergence};
use super::divergence::{Embedded, EmbeddedAxes, factor_change};
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages};
use super::{calvo_oller, kl};
use crate::linalg::{product, sum};
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Routine};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Inverse,
        stages: |backend| Stages::Whole(Routine::new::<Jeffreys>(backend)),
        effort: |_| 0.3,
        wide_at: None,
        product: Some(Embedded::<true>::FACTORS),
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 2,
            stages: Stages::whole_on_axes::<Jeffreys>,
            nanoseconds_per_axis: 0.2,
            product: Some(EmbeddedAxes::<true>::FACTORS),
        }),
    },
    symmetric_form: None,
    triangle_inequality: false,
    has_units: false,
    costs_its_square: false,
    screen: None,
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &calvo_oller::DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<kl::SteepestDescent<true, true>>,
        reversed: None,
        on_axes: kl::OnAxes::<true>::routine,
        of_cost: of_divergence,
    },
    centroid: None,
    ball_choices: None,
};

/// ½ (‖C − C⁻ᵀ‖² + |u|² + |v|²)
#[simd]
pub(crate) fn jeffreys<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
    let (change, delta) = (factor_change(a, b), a.offset(b));
    // C − I and I − C⁻¹, which overlap only on the diagonal once the second is transposed.
    let (forward, backward) = (product(a.inverse(), change.lower()), product(b.inverse(), change.lower()));
    let overlap = sum(0..a.d.get(), |i| forward[(i, i)] * backward[(i, i)]);
    let means = a.inverse().apply(&delta).norm_squared() + b.inverse().apply(&delta).norm_squared();
    (forward.lower().norm_squared() + backward.lower().norm_squared() + means).mul_add(V::splat(0.5), overlap)
}

struct Jeffreys;

impl Formula for Jeffreys {
    const FIXED_UP_TO: usize = 4;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        jeffreys(a, b)
    }
}

impl DiagonalFormula for Jeffreys {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        let mut total = V::zero();
        for axis in a.axes(b) {
            // (s − 1/s)² + m² + m²/s², with each ratio taken before anything is squared.
            let (per_first, per_second) = (axis.first.recip(), axis.second.recip());
            let shape = (axis.second - axis.first) * (per_first + per_second);
            total += shape.square() + (axis.offset() * per_first).square() + (axis.offset() * per_second).square();
        }
        total * 0.5
    }
}

#[inline(always)]
fn bound<V: Real>(Evidence { uu, vv, growth, shrinkage }: Evidence<V>) -> V {
    ((growth - 1.0).square() / growth + (shrinkage - 1.0).square() / shrinkage).max(uu + vv) * 0.5
}

struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        Reach::of_divergence(radius)
    }

    fn leaf_nanoseconds(_: f64, measuring: f64) -> f64 {
        measuring
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        screen_then_measure::<Jeffreys, V, D>(query, other, reach, bound(Evidence::of_means(query, other)))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        let evidence = Evidence::of_region(query, region);
        // cosh x − 1 is at least two terms of its series.
        let square = log_scale(query, region).square();
        let shapes = square * (square * (1.0 / 12.0) + 1.0) * query.d.get() as f64;
        bound(evidence).max((evidence.uu + evidence.vv + shapes) * 0.5)
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        gap.square()
    }
}
