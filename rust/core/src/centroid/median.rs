//! The geometric median, whose cost has a corner at each member.
//!
//! A descent finds a minimum between the members. One at a corner is found by trying the nearest member now and then.

use super::average::{Averager, CLEARLY_LOWER, Method, SECANTS, TOLERANCE, most_passes};
use super::center::Center;
use super::descent::{Descent, NOISE, inner};
use super::gradients::{Members, Objective};
use super::starts::{if_in_range, may_miss, other_starts};
use crate::slices::{add_multiple, dot};
use crate::{Gaussians, Result, memory};

/// The nearest member is tried after so many passes, which are enough for most minima between members.
const PASSES_OF_A_ROUND: usize = 25;
/// Among distant members, so many of the other starts are followed.
const OTHER_STARTS: usize = 3;

/// Nothing, if the iteration reached its cap.
pub(super) fn median_of(averager: &Averager, shares: &[(usize, f64)]) -> Result<Option<Center>> {
    let members = match averager.method {
        Method::FixedPoint(gradients) | Method::Descent { gradients, .. } => Some(gradients.of(shares)?),
        Method::Axes | Method::Moments => None,
    };
    let search = Search { averager, shares, members };
    let start = averager.start(shares)?.0;
    let mut starts = Vec::new();
    if let Some(members) = search.curved()
        && may_miss(members, &start)?
    {
        starts = other_starts(&averager.gaussians, members, |center| Ok(search.visit(center)?.cost))?;
    }
    let mut best = search.minimum_from(start)?;
    for start in starts.into_iter().take(OTHER_STARTS) {
        if let Some(other) = if_in_range(search.minimum_from(start))?.flatten()
            && best.as_ref().is_none_or(|best| other.1 < best.1 * (1.0 - CLEARLY_LOWER))
        {
            best = Some(other);
        }
    }
    Ok(best.map(|(center, _)| center))
}

struct Search<'a> {
    averager: &'a Averager<'a>,
    shares: &'a [(usize, f64)],
    /// Diagonal Gaussians under transport need none.
    members: Option<Members<'a>>,
}

/// The cost around a centre.
struct Visit {
    /// The mean distance.
    cost: f64,
    /// The steepest descent, and its length, which is at most 1.
    descent: Vec<f64>,
    steepness: f64,
    /// Σ w/distance, by which Weiszfeld's step divides the descent.
    stiffness: f64,
    nearest: usize,
}

impl Search<'_> {
    /// The members, if their velocities are whitened ones, and not changes to a root.
    fn curved(&self) -> Option<&Members<'_>> {
        self.members.as_ref().filter(|_| matches!(self.averager.method, Method::Descent { .. }))
    }

    fn visit(&self, center: &Center) -> Result<Visit> {
        self.visit_at(center, None)
    }

    /// Rounding leaves a `member` at some distance from itself as a centre, so it is named.
    fn visit_at(&self, center: &Center, member: Option<usize>) -> Result<Visit> {
        let each = match &self.members {
            Some(members) => members.each(center, f64::INFINITY)?,
            None => along_axes(&center.view()?, &self.averager.gaussians, self.shares),
        };
        let distances = memory::collect(each.iter().map(|own| (2.0 * own.value).sqrt()));
        let cost: f64 = distances.iter().zip(self.shares).map(|(distance, member)| distance * member.1).sum();
        let mut descent = memory::zeros(each[0].velocity.len());
        let mut stiffness = 0.0;
        let mut held = 0.0;
        for ((own, &distance), &(index, share)) in each.iter().zip(&distances).zip(self.shares) {
            if distance == 0.0 || member.is_some_and(|member| self.averager.gaussians.same(member, index)) {
                held += share;
            } else {
                add_multiple(&mut descent, share / distance, &own.velocity);
                stiffness += share / distance;
            }
        }
        let square = if self.curved().is_some() {
            inner(center.dim(), 1.0, &descent, &descent)
        } else {
            dot(&descent, &descent)
        };
        // The members at the centre hold it back with their whole weight, after Vardi and Zhang (2000).
        let steepness = (square.sqrt() - held).max(0.0);
        descent.iter_mut().for_each(|x| *x *= steepness / square.sqrt().max(f64::MIN_POSITIVE));
        let nearest = (0..each.len()).min_by(|&i, &j| distances[i].total_cmp(&distances[j])).unwrap_or(0);
        Ok(Visit { cost, descent, steepness, stiffness, nearest: self.shares[nearest].0 })
    }

    /// A round of passes. Returns whether it came to rest.
    fn descend(&self, center: &mut Center) -> Result<bool> {
        if let Some(members) = self.curved() {
            let descent = Descent { passes: PASSES_OF_A_ROUND, tolerance: TOLERANCE, memory: SECANTS };
            return descent.minimize(center, members, |center| {
                let Visit { cost, mut descent, .. } = self.visit(center)?;
                descent.iter_mut().for_each(|x| *x *= cost);
                Ok(Objective { value: 0.5 * cost * cost, velocity: descent })
            });
        }
        // Under transport, Weiszfeld's step always lowers the cost.
        for _ in 0..PASSES_OF_A_ROUND {
            let Visit { mut descent, steepness, stiffness, .. } = self.visit(center)?;
            if steepness <= TOLERANCE {
                return Ok(true);
            }
            descent.iter_mut().for_each(|x| *x /= stiffness);
            *center = center.transported(&descent)?;
        }
        Ok(false)
    }

    /// A local minimum and its cost.
    fn minimum_from(&self, mut center: Center) -> Result<Option<(Center, f64)>> {
        let mut last_cost = f64::INFINITY;
        for _ in 0..most_passes(self.shares.len()) / PASSES_OF_A_ROUND {
            let at_rest = self.descend(&mut center)?;
            let here = self.visit(&center)?;
            if here.steepness <= TOLERANCE {
                return Ok(Some((center, here.cost)));
            }
            let member = self.averager.member(here.nearest)?;
            let there = if_in_range(self.visit_at(&member, Some(here.nearest)))?
                .filter(|there| there.cost <= here.cost * (1.0 + NOISE));
            let stalled = here.cost >= std::mem::replace(&mut last_cost, here.cost);
            match there {
                Some(there) if there.steepness <= TOLERANCE || stalled => return Ok(Some((member, there.cost))),
                // Transport could not leave the span of a singular member.
                Some(_) if self.curved().is_some() => center = member,
                _ if at_rest || stalled => return Ok(Some((center, here.cost))),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// The changes to the mean and the deviations that take a diagonal centre to each member.
fn along_axes(center: &Gaussians, gaussians: &Gaussians, shares: &[(usize, f64)]) -> Vec<Objective> {
    memory::collect(shares.iter().map(|&(index, _)| {
        let to_mean = gaussians.mean(index).iter().zip(center.mean(0)).map(|(to, from)| to - from);
        let to_root =
            gaussians.matrix(index).iter().zip(center.matrix(0)).map(|(to, from)| to.max(0.0).sqrt() - from.sqrt());
        let velocity = memory::collect(to_mean.chain(to_root));
        Objective { value: 0.5 * dot(&velocity, &velocity), velocity }
    }))
}
