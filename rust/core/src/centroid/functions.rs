//! The public averages.

use super::average::Averager;
use super::center::Center;
use super::many::{each_group, of_groups};
use super::median::median_of;
use crate::error::require;
use crate::groups::Grouping;
use crate::metric::Definition;
use crate::options::options;
use crate::{Error, Gaussian, Gaussians, Metric, Result, Runtime, memory};

options! {
    /// The options of [`centroid`], [`median`] and their forms for groups.
    pub struct CentroidOptions<'a> {
        /// One for each Gaussian. Without them, all count alike. A Gaussian of weight 0 may be invalid.
        weights: Option<&'a [f64]> = None,
    }
}

/// The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c)², or Σ wᵢ·KL(gᵢ ‖ c) for [`Metric::Kl`].
///
/// The metric is one of `FisherRao`, `CalvoOller`, `Wasserstein` and `Kl`. Under `Wasserstein` the Gaussians, and so the
/// result, may be singular.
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
    of_all(gaussians, runtime, |labels| centroids(gaussians, labels, metric, options, runtime))
}

/// The [`centroid`] of the Gaussians that have each label, from 0 to the largest. Every group must have some weight.
pub fn centroids(
    gaussians: &Gaussians,
    labels: &[usize],
    metric: Metric,
    options: CentroidOptions,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    runtime.run(|| {
        let grouping = Grouping::new(labels, options.weights, gaussians.len())?;
        of_groups(&Averager::new(gaussians.named("g"), metric, options.weights)?, &grouping)
    })
}

/// The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c), which a minority cannot drag far. It takes the metrics of
/// [`centroid`], except [`Metric::Kl`], whose sum is least at the centroid.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, median};
///
/// let batch = Gaussians::new(1, &[0.0], &[1.0, 4.0, 1e9])?;
/// let middle = median(&batch, Metric::FisherRao, Default::default(), &Runtime::new())?;
/// assert_eq!(middle.covariance()[(0, 0)], 4.0);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn median(gaussians: &Gaussians, metric: Metric, options: CentroidOptions, runtime: &Runtime) -> Result<Gaussian> {
    of_all(gaussians, runtime, |labels| medians(gaussians, labels, metric, options, runtime))
}

/// The [`median`] of each group, as in [`centroids`].
pub fn medians(
    gaussians: &Gaussians,
    labels: &[usize],
    metric: Metric,
    options: CentroidOptions,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    let has_median = |definition: &Definition| definition.centroid.is_some() && definition.costs_its_square;
    require!(
        has_median(metric.definition()),
        "expected a metric with a median ({}), not {metric}",
        Metric::list(has_median)
    );
    if gaussians.is_empty() {
        return centroids(gaussians, labels, metric, options, runtime);
    }
    runtime.run(|| {
        let grouping = Grouping::new(labels, options.weights, gaussians.len())?;
        let averager = Averager::new(gaussians.named("g"), metric, options.weights)?;
        let centers = each_group(&grouping, &memory::collect(0..grouping.len()), |label, shares| {
            let unconverged = || Error::not_converged(format!("the {metric} median of the group at index {label}"));
            median_of(&averager, shares)?.ok_or_else(unconverged)
        })?;
        Center::collect(&centers, gaussians.form(), averager.needs)
    })
}

fn of_all(
    gaussians: &Gaussians,
    runtime: &Runtime,
    average: impl FnOnce(&[usize]) -> Result<Gaussians<'static>>,
) -> Result<Gaussian> {
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no centroid or median of none");
    runtime.run(|| Gaussian::computed(average(&memory::zeros(gaussians.len()))?))
}
