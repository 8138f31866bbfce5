//! The centroid of a batch, or of some of its members.

use super::center::Center;
use super::descent::{Descent, Objective};
use super::gradients::Gradients;
use super::moments::match_moments;
use crate::error::require;
use crate::metric::Averaging;
use crate::options::options;
use crate::{Error, Form, Gaussian, Gaussians, Metric, Result, Runtime, memory, weights};

/// The passes over the members that a centroid gets: more for few members, whose cost can have long, flat valleys.
fn most_passes(members: usize) -> usize {
    (2_000_000 / members).clamp(5000, 100_000)
}

/// The gradient at which a centroid is found, relative to the root mean square distance.
const TOLERANCE: f64 = 1e-10;
/// The root mean square distance below which no second minimum has been seen.
const ONE_MINIMUM_WITHIN: f64 = 4.0;
const OTHER_STARTS: usize = 40;
const OTHER_PASSES: usize = 300;

options! {
    /// The options of [`centroid`].
    pub struct CentroidOptions<'a> {
        /// One for each Gaussian. Without them, all count alike.
        weights: Option<&'a [f64]> = None,
    }
}

/// The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c)², or Σ wᵢ·KL(gᵢ ‖ c) for [`Metric::Kl`].
///
/// The metric is one of `FisherRao`, `CalvoOller`, `Wasserstein` and `Kl`.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, centroid};
///
/// let batch = Gaussians::new(1, &[0.0], &[1.0, 16.0])?;
/// let middle = centroid(&batch, Metric::FisherRao, Default::default(), &Runtime::new())?;
/// assert!((middle.covariance()[(0, 0)] - 4.0).abs() < 1e-8);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn centroid(
    gaussians: &Gaussians,
    metric: Metric,
    options: CentroidOptions,
    runtime: &Runtime,
) -> Result<Gaussian> {
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no centroid of none");
    runtime.run(|| {
        let averager = Averager::new(gaussians, metric)?;
        let members = memory::collect(weights::shares(options.weights, gaussians.len())?.0.into_iter().enumerate());
        let mut center = averager.start(&members)?;
        let mut arrived = averager.improve(&mut center, &members, None)?;
        if averager.averaging == (Averaging::Descent { several_minima: true }) {
            averager.try_other_starts(&mut center, &mut arrived, &members)?;
        }
        if !arrived {
            return Err(Error::not_converged(format!("the {metric} centroid")));
        }
        Center::collect(&[center], gaussians.form())?.try_into()
    })
}

/// Finds the centroids of subsets of one batch. Members are indices with weights, whose sum is positive.
pub(crate) struct Averager<'a> {
    averaging: Averaging,
    covariances: Gaussians<'a>,
    gradients: Gradients<'a>,
}

impl<'a> Averager<'a> {
    pub fn new(gaussians: &'a Gaussians<'a>, metric: Metric) -> Result<Self> {
        let Some((averaging, gradient)) = metric.definition().centroid.zip(metric.definition().gradient) else {
            let expected = Metric::list(|metric| metric.centroid.is_some());
            return Err(Error::argument(format!("expected a metric with a centroid ({expected}), not {metric}")));
        };
        let gradients = Gradients::new(gaussians, metric.definition().value.needs, gradient)?;
        Ok(Self { averaging, covariances: gaussians.converted(Form::Covariance, "g")?, gradients })
    }

    /// A member that all the others with any weight are copies of. Their centroid is that one, unrounded.
    fn only_gaussian(&self, members: &[(usize, f64)]) -> Option<usize> {
        let mut counted = members.iter().filter(|member| member.1 > 0.0);
        let first = counted.next()?.0;
        counted.all(|&(index, _)| self.gradients.gaussians.same(first, index)).then_some(first)
    }

    /// A valid Gaussian near the members.
    pub fn start(&self, members: &[(usize, f64)]) -> Result<Center> {
        if let Some(only) = self.only_gaussian(members) {
            return Center::of(&self.gradients.gaussians.pick([only].into_iter()));
        }
        Center::of(&match_moments(&self.covariances, members.iter().copied()))
    }

    /// Among distant members the cost may have other minima. They lie towards the members, of which the most promising are tried.
    fn try_other_starts(&self, center: &mut Center, arrived: &mut bool, members: &[(usize, f64)]) -> Result<()> {
        let cost = |center: &Center| self.gradients.weighted_sum(center, members).map(|objective| objective.value);
        let mut least = cost(center)?;
        if (2.0 * least).sqrt() < ONE_MINIMUM_WITHIN {
            return Ok(());
        }
        let mut heaviest = memory::collect(members.iter().filter(|member| member.1 > 0.0));
        heaviest.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let sample = heaviest.iter().step_by(heaviest.len().div_ceil(OTHER_STARTS));
        let starts = sample.map(|&&member| self.start(&[member]).and_then(|start| Ok((cost(&start)?, start))));
        let mut starts = starts.collect::<Result<Vec<_>>>()?;
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, mut other) in starts.into_iter().take((20_000 / members.len()).max(2)) {
            let other_arrived = self.improve(&mut other, members, Some(OTHER_PASSES))?;
            if cost(&other)? < least * (1.0 - 1e-9) {
                *arrived = other_arrived || self.improve(&mut other, members, None)?;
                (least, *center) = (cost(&other)?, other);
            }
        }
        Ok(())
    }

    /// Moves the centre to the centroid, or towards it if only so many `passes` over the members are allowed.
    /// Returns whether it arrived.
    pub fn improve(&self, center: &mut Center, members: &[(usize, f64)], passes: Option<usize>) -> Result<bool> {
        let total: f64 = members.iter().map(|(_, weight)| weight).sum();
        let members = memory::collect(
            members.iter().filter(|member| member.1 > 0.0).map(|&(index, weight)| (index, weight / total)),
        );
        let alone = self.only_gaussian(&members).is_some();
        if alone || self.averaging == Averaging::Moments {
            *center = self.start(&members)?;
        }
        let passes = passes.unwrap_or(most_passes(members.len()));
        let objective = |center: &Center| self.gradients.weighted_sum(center, &members);
        match self.averaging {
            _ if alone => Ok(true),
            Averaging::Moments => {
                // Moments taken in the frame of a first estimate keep the digits of thin axes.
                for _ in 0..if center.is_thin() { 2 } else { 0 } {
                    center.set_moments(&objective(center)?.velocity);
                }
                Ok(true)
            }
            Averaging::FixedPoint => transport(center, objective, passes),
            Averaging::Descent { .. } => {
                Descent { passes, tolerance: TOLERANCE, memory: 12 }.minimize(center, objective)
            }
        }
    }
}

/// The fixed point of averaging the members' roots, each rotated to face the centre's. Every step lowers the cost.
fn transport(center: &mut Center, objective: impl Fn(&Center) -> Result<Objective>, passes: usize) -> Result<bool> {
    let mut cost = f64::INFINITY;
    for pass in 0..passes {
        let Objective { value, velocity } = objective(center)?;
        let change = center.shift_root(&velocity)?;
        // Towards a singular barycentre the steps shrink slowly, long after the cost has stopped falling.
        if change <= TOLERANCE * 0.1 || (pass > 200 && cost - value <= 1e-12 * value) {
            return Ok(true);
        }
        cost = value;
    }
    Ok(false)
}
