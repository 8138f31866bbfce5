//! The result of every method, and the checks that they share.

use crate::error::require;
use crate::{Error, Gaussians, Metric, Result};

/// Gaussians in `k` clusters, none of them empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Clustering {
    /// The centre of each cluster.
    pub centers: Gaussians<'static>,
    /// The cluster of each Gaussian, whose centre is a nearest one.
    pub labels: Vec<usize>,
    /// The distance from each Gaussian to its centre.
    pub distances: Vec<f64>,
    /// What the method minimises.
    pub cost: f64,
    /// Which Gaussians the centres are, for k-center and k-medoids.
    pub indices: Option<Vec<usize>>,
    /// The iterations of k-means, or the passes of k-medoids.
    pub iterations: usize,
    /// False if the iterations ended at their cap.
    pub converged: bool,
}

impl Clustering {
    /// Around centres that are among the Gaussians. The cost is the largest distance.
    pub(super) fn around(gaussians: &Gaussians, indices: Vec<usize>, labels: Vec<usize>, distances: Vec<f64>) -> Self {
        let centers = gaussians.pick(indices.iter().copied());
        let cost = distances.iter().copied().fold(0.0, f64::max);
        Self { centers, labels, distances, cost, indices: Some(indices), iterations: 0, converged: true }
    }
}

/// Σ weight·cost, from weights that were divided by their `total`.
pub(super) fn weighted_cost(costs: impl Iterator<Item = f64>, shares: &[f64], total: f64) -> Result<f64> {
    let cost = total * costs.zip(shares).map(|(cost, share)| cost * share).sum::<f64>();
    if cost.is_finite() { Ok(cost) } else { Err(Error::out_of_range("the cost overflows; scale the weights down")) }
}

pub(super) fn require_k(k: usize, gaussians: &Gaussians) -> Result<()> {
    require!(
        (1..=gaussians.len()).contains(&k),
        "expected k from 1 to the number of Gaussians, {}, not {k}",
        gaussians.len()
    );
    Ok(())
}

pub(super) fn require_symmetric(metric: Metric) -> Result<()> {
    let Some(other) = metric.definition().symmetric_form else { return Ok(()) };
    Err(Error::argument(format!("expected a symmetric metric, not {metric}; {other} is its symmetric form")))
}

/// The first of `n_init` runs that has the least cost.
pub(super) fn best_of(n_init: usize, mut run: impl FnMut() -> Result<Clustering>) -> Result<Clustering> {
    require!(n_init > 0, "expected n_init >= 1, not 0");
    (1..n_init).try_fold(run()?, |best, _| run().map(|other| if other.cost < best.cost { other } else { best }))
}
