//! The centroid of some members of a batch.

use super::barycenter;
use super::center::Center;
use super::descent::Descent;
use super::gradients::{Gradients, Members};
use super::newton;
use super::starts::{between, if_in_range, may_miss, other_starts};
use crate::gaussians::Argument;
use crate::metric::{Averaging, Hessian};
use crate::moments::{Moments, Scatter, Shares};
use crate::prepared::Needs;
use crate::simd::Backend;
use crate::{Error, Form, Gaussians, Metric, Result, memory};

/// The passes over the members that a centroid gets: more for few members, whose cost can have long, flat valleys.
pub(super) fn most_passes(members: usize) -> usize {
    (2_000_000 / members).clamp(5000, 100_000)
}

/// The gradient at which a centroid is found, relative to the root mean square distance.
pub(super) const TOLERANCE: f64 = 1e-10;
/// A descent from another start first goes only so far, which is enough to tell whether its minimum is lower.
const TRIAL: Descent = Descent { passes: 300, tolerance: 1e-4, memory: SECANTS };
/// A cost must be lower by this share to be another minimum, and not the rounding of the same.
pub(super) const CLEARLY_LOWER: f64 = 1e-9;
/// A step towards a centroid is one pass for the gradient, and one to check the step.
const PASSES_OF_A_STEP: usize = 2;
pub(super) const SECANTS: usize = 12;

/// Finds the centroids of subsets of one batch. Members are indices with weights, whose sum is positive.
pub(crate) struct Averager<'a> {
    pub needs: Needs,
    pub(super) metric: Metric,
    pub(super) gaussians: Argument<'a>,
    moments: Moments<'a>,
    pub(super) method: Method<'a>,
}

pub(super) enum Method<'a> {
    Moments,
    /// The fixed point of diagonal Gaussians.
    Axes,
    FixedPoint(Gradients<'a>),
    Descent {
        gradients: Gradients<'a>,
        hessian: Option<fn(Backend) -> Hessian>,
        on_geodesic: bool,
    },
}

impl<'a> Averager<'a> {
    /// It checks the Gaussians, but for those to which `weights` give nothing.
    pub fn new(gaussians: Argument<'a>, metric: Metric, weights: Option<&[f64]>) -> Result<Self> {
        let definition = metric.definition();
        let needs = definition.value.needs;
        let gradients = Gradients { gaussians, needs, routine: definition.derivative.at_first };
        let method = match definition.centroid {
            Some(Averaging::Moments) => Method::Moments,
            Some(Averaging::FixedPoint) if gaussians.form() == Form::Diagonal => Method::Axes,
            Some(Averaging::FixedPoint) => Method::FixedPoint(gradients),
            Some(Averaging::Descent { hessian, on_geodesic }) => Method::Descent { gradients, hessian, on_geodesic },
            None => {
                let expected = Metric::list(|metric| metric.centroid.is_some());
                return Err(Error::argument(format!("expected a metric with a centroid ({expected}), not {metric}")));
            }
        };
        Ok(Self { needs, metric, gaussians, moments: Moments::of_weighted(gaussians, needs, weights)?, method })
    }

    /// See [`Moments::for_repeated_use`]. Every Gaussian must be valid.
    pub fn for_repeated_use(self) -> Result<Self> {
        Ok(Self { moments: self.moments.for_repeated_use()?, ..self })
    }

    /// The Cholesky factors from which the iterations of `count` groups start. They may be singular.
    pub(super) fn matched<S: Shares>(
        &self,
        count: usize,
        group: impl Fn(usize) -> S + Sync,
    ) -> Result<Gaussians<'static>> {
        let scatter = match self.method {
            Method::FixedPoint(_) | Method::Axes => Scatter::Ignored,
            Method::Moments | Method::Descent { .. } => Scatter::Added,
        };
        self.moments.of_groups(count, group, scatter)
    }

    /// One of the Gaussians, as a centre.
    pub fn member(&self, index: usize) -> Result<Center> {
        match self.method {
            Method::Axes => Ok(barycenter::of_diagonals(&self.gaussians, &[(index, 1.0)])),
            _ => Center::of(&self.gaussians.pick([index].into_iter()), self.needs),
        }
    }

    /// The centroid, and whether the iteration arrived at it. A `guess` that is near it saves passes.
    pub fn centroid(&self, members: &[(usize, f64)], guess: Option<Center>) -> Result<(Center, bool)> {
        let shares = shares(members);
        let (start, is_centroid) = self.start(&shares)?;
        let passes = most_passes(shares.len());
        match self.method {
            Method::FixedPoint(gradients) if !is_centroid => {
                // The iteration could not leave the span of a singular guess.
                let mut center = guess.filter(|guess| !guess.is_thin()).unwrap_or(start);
                let arrived = barycenter::approach(&mut center, &gradients.of(&shares)?, passes, TOLERANCE)?;
                Ok((center, arrived))
            }
            Method::Descent { gradients, hessian, on_geodesic } if !is_centroid => {
                let members = gradients.of(&shares)?;
                let exact = match shares[..] {
                    [a, b] if on_geodesic => between(&self.gaussians, a, b)?,
                    _ => None,
                };
                if exact.is_none() && may_miss(&members, &start)? {
                    return self.lowest_minimum(&members, start, guess);
                }
                let mut center = exact.or(guess).unwrap_or(start);
                let arrived = match hessian {
                    Some(hessian) if newton::minimize(&mut center, &members, hessian, TOLERANCE)? => true,
                    _ => descend(&mut center, &members, passes)?,
                };
                Ok((center, arrived))
            }
            _ => Ok((start, true)),
        }
    }

    /// A cheap step towards the centroid, from a centre or from a new start, and whether it is known to have arrived.
    pub fn step(&self, members: &[(usize, f64)], from: Option<Center>) -> Result<(Center, bool)> {
        let shares = shares(members);
        let (mut center, arrived) = match from {
            Some(center) if !self.has_closed_form(&shares) => (center, false),
            _ => self.start(&shares)?,
        };
        match self.method {
            Method::FixedPoint(gradients) if !arrived => {
                barycenter::approach(&mut center, &gradients.of(&shares)?, 1, TOLERANCE)?;
            }
            Method::Descent { gradients, .. } if !arrived => {
                descend(&mut center, &gradients.of(&shares)?, PASSES_OF_A_STEP)?;
            }
            _ => {}
        }
        Ok((center, arrived))
    }

    fn are_copies(&self, shares: &[(usize, f64)]) -> bool {
        shares.iter().all(|&(index, _)| self.gaussians.same(shares[0].0, index))
    }

    fn has_closed_form(&self, shares: &[(usize, f64)]) -> bool {
        let matrix = |place: usize| self.gaussians.matrix(shares[place].0);
        match self.method {
            Method::Moments | Method::Axes => true,
            Method::FixedPoint(_) => {
                (1..shares.len()).all(|place| std::ptr::eq(matrix(place), matrix(0)) || matrix(place) == matrix(0))
            }
            Method::Descent { .. } => self.are_copies(shares),
        }
    }

    /// A Gaussian near the centroid, and whether it is the centroid itself.
    pub(super) fn start(&self, shares: &[(usize, f64)]) -> Result<(Center, bool)> {
        if self.are_copies(shares) {
            return Ok((self.member(shares[0].0)?, true));
        }
        if matches!(self.method, Method::Axes) {
            return Ok((barycenter::of_diagonals(&self.gaussians, shares), true));
        }
        let matched = self.matched(1, |_| shares.iter().copied())?;
        Ok((Center::of(&matched, self.needs)?, self.has_closed_form(shares)))
    }

    /// Descends from several starts.
    fn lowest_minimum(&self, members: &Members, mut center: Center, guess: Option<Center>) -> Result<(Center, bool)> {
        let passes = most_passes(members.shares.len());
        let cost = |center: &Center| members.weighted_sum(center).map(|objective| objective.value);
        let mut arrived = descend(&mut center, members, passes)?;
        let mut least = cost(&center)?;
        for mut other in other_starts(&self.gaussians, members, cost)?.into_iter().chain(guess) {
            let tried = TRIAL.minimize(&mut other, members, |center| members.weighted_sum(center));
            if if_in_range(tried)?.is_some() && cost(&other)? < least * (1.0 - CLEARLY_LOWER) {
                arrived = descend(&mut other, members, passes)?;
                least = cost(&other)?;
                center = other;
            }
        }
        Ok((center, arrived))
    }
}

/// The members that count, with weights that sum to 1.
fn shares(members: &[(usize, f64)]) -> Vec<(usize, f64)> {
    let total: f64 = members.iter().map(|(_, weight)| weight).sum();
    memory::collect(members.iter().map(|&(index, weight)| (index, weight / total)).filter(|member| member.1 > 0.0))
}

fn descend(center: &mut Center, members: &Members, passes: usize) -> Result<bool> {
    Descent { passes, tolerance: TOLERANCE, memory: SECANTS }
        .minimize(center, members, |center| members.weighted_sum(center))
}
