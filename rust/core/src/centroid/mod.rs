//! Centroids and enclosing balls.

mod ball;
mod center;
mod descent;
pub(crate) mod moments;
mod pull;

pub use ball::{Ball, enclosing_ball};
pub(crate) use center::Center;
use descent::{Descent, Slope};
use pull::{Pull, Puller};

use crate::error::require;
use crate::{Error, Form, Gaussian, Gaussians, Metric, Result, Runtime, memory, weights};

const MAX_PASSES: usize = 5000;
/// The gradient at which a centroid is found, relative to the root mean square distance.
const TOLERANCE: f64 = 1e-10;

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
        averager.improve(&mut center, &members, None)?;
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
        let mut moments = Gaussians::zeros(Form::Covariance, self.covariances.dim(), 1);
        let (mean, covariance) = moments.parts_mut();
        moments::match_moments(&self.covariances, members.iter().copied(), mean, covariance);
        Center::of(&moments)
    }

    /// Moves the centre to the centroid, or towards it if only so many `passes` over the members are allowed.
    pub fn improve(&self, center: &mut Center, members: &[(usize, f64)], passes: Option<usize>) -> Result<()> {
        let total: f64 = members.iter().map(|(_, weight)| weight).sum();
        let members = memory::collect(
            members.iter().filter(|member| member.1 > 0.0).map(|&(index, weight)| (index, weight / total)),
        );
        let alone = self.only_gaussian(&members).is_some();
        if alone || self.metric == Metric::Kl {
            *center = self.start(&members)?;
        }
        let slope = |center: &Center, pull| self.puller.weighted_sum(center, &members, pull);
        let settled = match self.metric {
            _ if alone => true,
            // Moments taken in the frame of a first estimate keep the digits of thin axes.
            Metric::Kl if center.is_thin() => (0..2)
                .try_for_each(|_| slope(center, Pull::Moments).map(|moments| center.set_moments(&moments.velocity)))
                .map(|()| true)?,
            Metric::Kl => true,
            Metric::Wasserstein => {
                transport(center, |center| slope(center, Pull::Transport), passes.unwrap_or(MAX_PASSES))?
            }
            metric => {
                let pull = if metric == Metric::FisherRao { Pull::FisherRao } else { Pull::CalvoOller };
                let descent = Descent { passes: passes.unwrap_or(MAX_PASSES), tolerance: TOLERANCE, memory: 12 };
                descent.minimize(center, |center| slope(center, pull))?
            }
        };
        if settled || passes.is_some() {
            Ok(())
        } else {
            Err(Error::NotConverged(format!("the {} centroid", self.metric)))
        }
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
