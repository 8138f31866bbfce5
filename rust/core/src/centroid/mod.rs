//! Centroids and enclosing balls.

mod ball;
mod center;
mod descent;
mod moments;
mod pull;

pub use ball::{Ball, enclosing_ball};
pub(crate) use center::Center;
use descent::{Descent, Slope};
use moments::match_moments;
use pull::{Pull, Puller};

use crate::error::require;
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

/// The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c)², or Σ wᵢ·KL(gᵢ ‖ c) for [`Metric::Kl`].
///
/// The metric is one of `FisherRao`, `CalvoOller`, `Wasserstein` and `Kl`. Without weights, all count alike.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, centroid};
///
/// let batch = Gaussians::new(1, &[0.0], &[1.0, 16.0])?;
/// let middle = centroid(&batch, Metric::FisherRao, None, &Runtime::new())?;
/// assert!((middle.covariance()[(0, 0)] - 4.0).abs() < 1e-8);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn centroid(gaussians: &Gaussians, metric: Metric, weights: Option<&[f64]>, runtime: &Runtime) -> Result<Gaussian> {
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no centroid of none");
    runtime.run(|| {
        let averager = Averager::new(gaussians, metric)?;
        let members = memory::collect(weights::shares(weights, gaussians.len())?.0.into_iter().enumerate());
        let mut center = averager.start(&members)?;
        let mut arrived = averager.improve(&mut center, &members, None)?;
        if metric == Metric::CalvoOller {
            averager.try_other_starts(&mut center, &mut arrived, &members)?;
        }
        if !arrived {
            return Err(Error::NotConverged(format!("the {metric} centroid")));
        }
        Center::collect(&[center], gaussians.form())?.try_into()
    })
}

/// Finds the centroids of subsets of one batch. Members are indices with weights, whose sum is positive.
pub(crate) struct Averager<'a> {
    metric: Metric,
    covariances: Gaussians<'a>,
    puller: Puller<'a>,
}

impl<'a> Averager<'a> {
    pub fn new(gaussians: &'a Gaussians<'a>, metric: Metric) -> Result<Self> {
        require!(
            matches!(metric, Metric::FisherRao | Metric::CalvoOller | Metric::Kl | Metric::Wasserstein),
            "expected a metric with a centroid (fisher_rao, calvo_oller, kl or wasserstein), not {metric}"
        );
        let puller = Puller::new(gaussians, metric)?;
        Ok(Self { metric, covariances: gaussians.converted(Form::Covariance, "g")?, puller })
    }

    /// A member that all the others with any weight are copies of. Their centroid is that one, unrounded.
    fn only_gaussian(&self, members: &[(usize, f64)]) -> Option<usize> {
        let (all, mut counted) = (self.puller.gaussians, members.iter().filter(|member| member.1 > 0.0));
        let first = counted.next()?.0;
        counted.all(|&(index, _)| all.same(first, index)).then_some(first)
    }

    /// A valid Gaussian near the members.
    pub fn start(&self, members: &[(usize, f64)]) -> Result<Center> {
        if let Some(only) = self.only_gaussian(members) {
            return Center::of(&self.puller.gaussians.pick([only].into_iter()));
        }
        Center::of(&match_moments(&self.covariances, members.iter().copied()))
    }

    /// The embedded normals curve within the cone, so among distant members the Calvo-Oller cost has several minima.
    /// The others lie towards the members, of which the most promising are tried.
    fn try_other_starts(&self, center: &mut Center, arrived: &mut bool, members: &[(usize, f64)]) -> Result<()> {
        let cost =
            |center: &Center| self.puller.weighted_sum(center, members, Pull::CalvoOller).map(|slope| slope.value);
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
        if alone || self.metric == Metric::Kl {
            *center = self.start(&members)?;
        }
        let passes = passes.unwrap_or(most_passes(members.len()));
        let slope = |center: &Center, pull| self.puller.weighted_sum(center, &members, pull);
        Ok(match self.metric {
            _ if alone => true,
            // Moments taken in the frame of a first estimate keep the digits of thin axes.
            Metric::Kl if center.is_thin() => (0..2)
                .try_for_each(|_| slope(center, Pull::Moments).map(|moments| center.set_moments(&moments.velocity)))
                .map(|()| true)?,
            Metric::Kl => true,
            Metric::Wasserstein => transport(center, |center| slope(center, Pull::Transport), passes)?,
            metric => {
                let pull = if metric == Metric::FisherRao { Pull::FisherRao } else { Pull::CalvoOller };
                let descent = Descent { passes, tolerance: TOLERANCE, memory: 12 };
                descent.minimize(center, |center| slope(center, pull))?
            }
        })
    }
}

/// The fixed point of averaging the members' roots, each rotated to face the centre's. Every step lowers the cost.
fn transport(center: &mut Center, slope: impl Fn(&Center) -> Result<Slope>, passes: usize) -> Result<bool> {
    let mut cost = f64::INFINITY;
    for pass in 0..passes {
        let Slope { value, velocity } = slope(center)?;
        let change = center.shift_root(&velocity)?;
        // Towards a singular barycentre the steps shrink slowly, long after the cost has stopped falling.
        if change <= TOLERANCE * 0.1 || (pass > 200 && cost - value <= 1e-12 * value) {
            return Ok(true);
        }
        cost = value;
    }
    Ok(false)
}
