//! Hellinger's distance √(1 − ∫√(pq)).

use std::marker::PhantomData;

use super::affinity::{Careful, Fast, Lower};
use super::affinity_gradient::{OnAxes, SteepestDescent};
use super::bounds::Bounds;
use super::definition::{Definition, Ranking};
use super::derivative::{Derivative, DiagonalDerivative};
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages};
use super::{bhattacharyya, calvo_oller};
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Real};
use crate::stage::{In, Nothing, Out, Routine, Stage, Value};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Covariance,
        stages: Stages::checked::<Hellinger<Fast>, Hellinger<Careful>>,
        effort: |_| 0.4,
        wide_at: None,
        product: None,
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 3,
            stages: Stages::checked_on_axes::<Hellinger<Fast>, Hellinger<Careful>>,
            nanoseconds_per_axis: 0.2,
            product: None,
        }),
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: false,
    costs_its_square: true,
    screen: None,
    ranking: Some(Ranking { by: &bhattacharyya::DEFINITION, distance: Routine::new::<OfRank>, limit, ceiling: 1.0 }),
    bounds: Bounds::of::<Lower>(),
    pivots: &calvo_oller::DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<SteepestDescent>,
        reversed: None,
        on_axes: OnAxes::routine,
        of_cost,
    },
    centroid: None,
    ball_choices: None,
};

/// From a formula for Bhattacharyya's distance.
struct Hellinger<F>(PhantomData<F>);

impl<F: Formula> Formula for Hellinger<F> {
    const FIXED_UP_TO: usize = F::FIXED_UP_TO;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        of_rank(F::value(a, b))
    }
}

impl<F: DiagonalFormula> DiagonalFormula for Hellinger<F> {
    #[inline(always)]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        of_rank(F::on_axes(a, b))
    }
}

#[inline(always)]
fn of_rank<V: Real>(bhattacharyya: V) -> V {
    (-bhattacharyya).exp_m1().abs().sqrt()
}

fn of_cost(bhattacharyya: f64) -> (f64, f64) {
    ((-bhattacharyya).exp_m1().abs().sqrt(), (-bhattacharyya).exp())
}

struct OfRank;

impl Stage for OfRank {
    type First = Value;
    type Second = Nothing;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn run<V: Real, D: Dim>(rank: In<Value, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Value, V, D>) {
        *out.value() = of_rank(rank.value());
    }
}

fn limit(radius: f64) -> f64 {
    /// More than the relative rounding of a squared distance.
    const ROUNDING: f64 = 2e-15;
    /// From this rank on, the distance rounds to 1.
    const SATURATED: f64 = 40.0;
    let square = (radius * radius * (1.0 + ROUNDING)).min(1.0);
    if radius < 1.0 { (-(-square).ln_1p()).min(SATURATED) } else { f64::INFINITY }
}
