//! The distance from x = log s and w = m²/s, with a given number of nodes.

use std::f64::consts::PI;

use super::compression::{Compressed, nodes_needed};
use super::stopping::Goal;
use crate::linalg::{Rule, Vector, dot, least, sum};
use crate::metric::measure::TOLERANCE;
use crate::simd::{Dim, Elementary, Mask, Real};

/// G is analytic up to about π from the real axis. So a rule integrates it to rounding if it has this many nodes for
/// each unit of the range of x.
const NODES_PER_RANGE: f64 = 4.0;
/// The smallest such rule. The others have twice as many nodes, and so on.
const FEWEST_STAND_INS: usize = 12;
/// Such a rule pays for itself if it has at most one node for this many axes.
const AXES_PER_STAND_IN: usize = 3;
/// A rule whose estimated error is below this share of ρ² shows where the others must end.
const INFORMATIVE: f64 = 1e-3;
/// A ceiling lies this many estimated errors above such a rule's ρ², and this share for the rounding of a far pair.
const CEILING_ERRORS: f64 = 3.0;
const CEILING_SLACK: f64 = 1e-6;

pub(super) struct Outcome<V> {
    /// NaN if there were too few nodes.
    pub distance: V,
    pub needed: V,
    /// A rule with a larger ρ² than this has missed the shortest geodesic. It is 0 while none is known.
    pub ceiling: V,
}

/// `ceiling` is that of the last attempt.
#[inline(always)]
pub(super) fn attempt<V: Real, R: Dim>(nodes: R, x: &[V], w: &[V], ceiling: V) -> Outcome<V> {
    let equal_means = dot(x, x) * 2.0;
    let mass = sum(0..w.len(), |i| w[i]);
    // With no node at all G is x / sinh x, which is at most 1.
    let slight = (mass * (1.0 / PI)).square().le((equal_means + mass) * TOLERANCE) & mass.lt(1.0);
    let mut square = equal_means;
    if (slight & mass.gt(0.0)).any() {
        square += sum(
            0..x.len(),
            #[inline(always)]
            |i| w[i] / x[i].cosh_sinhc().1,
        );
    }
    if !(!slight).any() {
        return Outcome { distance: square.sqrt(), needed: V::zero(), ceiling };
    }
    let thinned = thin(x, w, !slight);
    let (x, w) = thinned.as_ref().map_or((x, w), |rule| (&rule.nodes, &rule.weights));
    let Compressed { excess, load, excess_error, .. } = Compressed::new(nodes, x, w, Goal::Length);
    let square = slight.select(square, equal_means + excess);
    let allowed = square * TOLERANCE;
    let plausible = ceiling.eq(0.0) | square.le(ceiling);
    let informative = plausible & excess_error.le(square * INFORMATIVE) & square.is_finite();
    Outcome {
        distance: square.sqrt().only_if(slight | (plausible & excess_error.le(allowed))),
        needed: nodes_needed(nodes.get(), (load * (1.0 / PI)).square(), excess_error, allowed),
        ceiling: informative.select(square * (1.0 + CEILING_SLACK) + excess_error * CEILING_ERRORS, ceiling),
    }
}

/// The axes, with a rule that is as good in their place wherever that is much shorter. Points without weight fill the
/// lanes up to the same length. None if no chosen lane gains.
#[inline(always)]
fn thin<V: Real>(x: &[V], w: &[V], lanes: V::Mask) -> Option<Rule<V, usize>> {
    let most = x.len() / AXES_PER_STAND_IN;
    if most < FEWEST_STAND_INS {
        return None;
    }
    let mut highest = x[0];
    for &x in x {
        highest = highest.max(x);
    }
    let needed = (highest - least(x)) * NODES_PER_RANGE;
    let mut size = FEWEST_STAND_INS << (most / FEWEST_STAND_INS).ilog2();
    let mut thinned = (lanes & needed.gt(size as f64)).any().then(
        #[inline(always)]
        || Rule { nodes: Vector::copy_of(x.len(), x), weights: Vector::copy_of(x.len(), w) },
    );
    while size >= FEWEST_STAND_INS {
        let too_many = needed.le((size / 2) as f64) & V::Mask::splat(size > FEWEST_STAND_INS);
        let chosen = lanes & needed.le(size as f64) & !too_many;
        if chosen.any() {
            let rule = Rule::gauss(size, x, w);
            match &mut thinned {
                Some(Rule { nodes, weights }) => {
                    for i in 0..nodes.len() {
                        nodes[i] = chosen.select(rule.nodes[i.min(size - 1)], nodes[i]);
                        weights[i] = chosen.select(if i < size { rule.weights[i] } else { V::zero() }, weights[i]);
                    }
                }
                none => *none = Some(rule),
            }
        }
        size /= 2;
    }
    thinned
}
