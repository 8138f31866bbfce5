//! Bhattacharyya's distance −log ∫√(pq).

use super::affinity::{Careful, Fast, Lower};
use super::affinity_gradient::{OnAxes, SteepestDescent};
use super::bounds::Bounds;
use super::calvo_oller;
use super::definition::Definition;
use super::derivative::{Derivative, DiagonalDerivative, of_divergence};
use super::measure::{DiagonalMeasure, Measure, Stages};
use crate::prepared::Needs;
use crate::stage::Routine;

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Covariance,
        stages: Stages::checked::<Fast, Careful>,
        effort: |_| 0.4,
        wide_at: None,
        product: None,
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 3,
            stages: Stages::checked_on_axes::<Fast, Careful>,
            nanoseconds_per_axis: 0.2,
            product: None,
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
        at_first: Routine::new::<SteepestDescent>,
        reversed: None,
        on_axes: OnAxes::routine,
        of_cost: of_divergence,
    },
    centroid: None,
    ball_choices: None,
};
