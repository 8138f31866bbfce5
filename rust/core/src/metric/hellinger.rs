//! Hellinger's distance √(1 − ∫√(pq)).

use std::marker::PhantomData;

use super::affinity::{Careful, Fast, Lower};
use super::bounds::{ABSOLUTE_ROUNDING, Bounds, Reach};
use super::definition::Definition;
use super::measure::{Formula, Measure, Stages};
use crate::prepared::{Needs, Normal};
use crate::simd::{Dim, Elementary, Real};
use crate::stage::In;

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Covariance,
        stages: Stages::checked::<Hellinger<Fast>, Hellinger<Careful>>,
        effort: |_| 0.4,
        wide_at: None,
        product: None,
        iteration: None,
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: false,
    costs_its_square: true,
    screen: None,
    // The bounds are on Bhattacharyya's distance, which grows with this one and does not saturate.
    bounds: Bounds { reach, ..Bounds::of::<Lower>() },
    pivots: &DEFINITION,
    gradient: None,
    centroid: None,
    ball_choices: None,
};

/// From a formula for Bhattacharyya's distance.
struct Hellinger<F>(PhantomData<F>);

impl<F: Formula> Formula for Hellinger<F> {
    const FIXED_UP_TO: usize = F::FIXED_UP_TO;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        (-F::value(a, b)).exp_m1().abs().sqrt()
    }
}

/// The Bhattacharyya distance beyond which Hellinger's rounds to 1.
const SATURATED: f64 = 40.0;

fn reach(radius: f64) -> Reach {
    // Near 1, distances that differ round to the same number.
    let square = ((radius + ABSOLUTE_ROUNDING).powi(2) * (1.0 + 1e-15)).min(1.0);
    let ceiling = if radius < 1.0 { SATURATED } else { f64::INFINITY };
    let reach = Reach::new(radius, (-(-square).ln_1p()).min(ceiling));
    if radius == 1.0 { Reach { tied: SATURATED, ..reach } } else { reach }
}
