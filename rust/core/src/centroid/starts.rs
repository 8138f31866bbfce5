//! Where else to begin, when a cost may have several minima.

use super::center::Center;
use super::gradients::Members;
use crate::prepared::Needs;
use crate::{Curve, Error, Gaussians, Result, Runtime, geodesic, memory};

/// This [separation](Members::separation) is about 7 deviations. No second minimum has been seen below 4.7.
const ONE_MINIMUM_WITHIN: f64 = 4.0;
/// A Gaussian's own samples lie √d deviations out, so in many dimensions means within this many times that are close.
const CLOSE: f64 = 2.0;
const MOST_MEMBERS: usize = 24;
/// Every pair among so many members gives a start.
const MOST_PAIRED: usize = 6;
/// The other starts get about this long, if each takes so many passes. There are never fewer than two.
const NANOSECONDS: f64 = 1e8;
const PASSES_EACH: f64 = 30.0;

/// Whether the means lie so far apart, around that of `middle`, that a descent may end in a local minimum.
pub(super) fn may_miss(members: &Members, middle: &Center) -> Result<bool> {
    Ok(members.separation(middle)? > safe_separation(middle.dim()))
}

pub(super) fn safe_separation(dim: usize) -> f64 {
    ONE_MINIMUM_WITHIN.max((CLOSE * CLOSE * dim as f64).ln())
}

/// Members, and points on the geodesics between them, from the least `cost` up.
pub(super) fn other_starts(
    gaussians: &Gaussians,
    members: &Members,
    cost: impl Fn(&Center) -> Result<f64>,
) -> Result<Vec<Center>> {
    let affordable = ((NANOSECONDS / (PASSES_EACH * members.nanoseconds())) as usize).max(2);
    let mut heaviest = memory::copy(members.shares);
    heaviest.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let step = heaviest.len().div_ceil(MOST_MEMBERS.min(2 * affordable));
    let sample = memory::collect(heaviest.into_iter().step_by(step));
    let mut starts = Vec::new();
    for (place, &member) in sample.iter().enumerate() {
        starts.push(Center::of(&gaussians.pick([member.0].into_iter()), Needs::Inverse)?);
        for &other in sample[..place].iter().filter(|_| place < MOST_PAIRED) {
            starts.extend(between(gaussians, other, member)?);
        }
    }
    let mut ranked = Vec::new();
    for start in starts {
        ranked.extend(if_in_range(cost(&start))?.map(|cost| (cost, start)));
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(ranked.into_iter().take(affordable).map(|(_, start)| start).collect())
}

/// The Fisher-Rao centroid of two weighted members, which is on their geodesic, if doubles can hold it.
pub(super) fn between(gaussians: &Gaussians, a: (usize, f64), b: (usize, f64)) -> Result<Option<Center>> {
    let end = |index: usize| Center::of(&gaussians.pick([index].into_iter()), Needs::Inverse);
    let point =
        geodesic(&end(a.0)?.view()?, &end(b.0)?.view()?, &[b.1 / (a.1 + b.1)], Curve::FisherRao, &Runtime::new());
    if_in_range(point.and_then(|point| Center::of(&point, Needs::Inverse)))
}

/// A start that leads beyond double precision is no failure, as there are others.
pub(super) fn if_in_range<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OutOfRange { .. } | Error::NotConverged { .. }) => Ok(None),
        other => other.map(Some),
    }
}
