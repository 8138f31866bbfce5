//! What there is to say about a metric. No field has a default, so a metric that leaves one out does not compile.

use super::bounds::Bounds;
use super::derivative::Derivative;
use super::gradient::Hessian;
use super::measure::Measure;
use crate::simd::Backend;
use crate::stage::{Nothing, Routine, Value};

pub(crate) struct Definition {
    pub value: Measure,
    /// For a metric that depends on the order of the pair, the name of one that does not.
    pub symmetric_form: Option<&'static str>,
    pub triangle_inequality: bool,
    /// Whether it has the units of the means. The others ignore every affine map.
    pub has_units: bool,
    /// Whether a centroid minimises the sum of its squares, and not of its values.
    pub costs_its_square: bool,
    /// A much cheaper measure that is never above this one and has the same needs, if there is one from d = 2 on.
    pub screen: Option<&'static Measure>,
    /// For a metric whose values round together where those of another, with the same order, do not.
    pub ranking: Option<Ranking>,
    pub bounds: Bounds,
    /// A metric with the triangle inequality, which [`Bounds::by_pivots`] turns into a bound on this one.
    pub pivots: &'static Definition,
    pub derivative: Derivative,
    /// How the gradient leads to a centroid.
    pub centroid: Option<Averaging>,
    /// If enclosing balls are found: among how many things the gradient's sharpness chooses for each Gaussian, given d.
    pub ball_choices: Option<fn(usize) -> usize>,
}

/// Whatever is chosen by distance is chosen `by` the other metric, whose values are called ranks.
pub(crate) struct Ranking {
    pub by: &'static Definition,
    /// From a rank to the distance, to the bit as [`Definition::value`] gives it.
    pub distance: fn(Backend) -> Routine<Value, Nothing, Value>,
    /// No rank above this gives a distance within the radius.
    pub limit: fn(f64) -> f64,
    /// The distance that high ranks approach.
    pub ceiling: f64,
}

#[derive(Clone, Copy)]
pub(crate) enum Averaging {
    /// By descent on the manifold. Among distant members it needs several starts.
    Descent {
        /// Where it is known, it takes far fewer passes.
        hessian: Option<fn(Backend) -> Hessian>,
        /// Whether the centroid of two lies on their Fisher-Rao geodesic.
        on_geodesic: bool,
    },
    /// The gradient is the change to the mean and the root that would end the distance, and its average is a step.
    FixedPoint,
    /// The centroid has the members' moments, and needs no gradient.
    Moments,
}

impl Definition {
    pub fn ranked_by(&'static self) -> &'static Self {
        self.ranking.as_ref().map_or(self, |ranking| ranking.by)
    }

    /// What a member at this distance adds to the cost of a centroid.
    pub fn cost(&self, distance: f64) -> f64 {
        if self.costs_its_square { distance * distance } else { distance }
    }
}
