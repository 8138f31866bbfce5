//! Clustering under any metric.

mod kmeans;
mod kmedoids;
mod seeding;
mod swaps;

pub use kmeans::kmeans;
pub use kmedoids::kmedoids;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use seeding::Cover;

use crate::error::require;
use crate::{Error, Gaussians, Metric, Result, Runtime, memory};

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
    fn around(gaussians: &Gaussians, indices: Vec<usize>, labels: Vec<usize>, distances: Vec<f64>) -> Self {
        let (centers, cost) = (gaussians.pick(indices.iter().copied()), distances.iter().copied().fold(0.0, f64::max));
        Self { centers, labels, distances, cost, indices: Some(indices), iterations: 0, converged: true }
    }
}

/// Σ weight·cost, from weights that were divided by their `total`.
fn weighted_cost(costs: impl Iterator<Item = f64>, shares: &[f64], total: f64) -> Result<f64> {
    let cost = total * costs.zip(shares).map(|(cost, share)| cost * share).sum::<f64>();
    if cost.is_finite() {
        Ok(cost)
    } else {
        Err(Error::OutOfRange("the cost overflows; scale the weights down".into()))
    }
}

fn require_k(k: usize, gaussians: &Gaussians) -> Result<()> {
    require!(
        (1..=gaussians.len()).contains(&k),
        "expected k from 1 to the number of Gaussians, {}, not {k}",
        gaussians.len()
    );
    Ok(())
}

fn require_symmetric(metric: Metric) -> Result<()> {
    require!(metric.is_symmetric(), "expected a symmetric metric, not {metric}; jeffreys is its symmetric form");
    Ok(())
}

/// The indices and weights of each cluster's members.
fn members(labels: &[usize], weights: &[f64], k: usize) -> Vec<Vec<(usize, f64)>> {
    let mut members = memory::filled(k, Vec::new());
    for (index, (&label, &weight)) in labels.iter().zip(weights).enumerate() {
        memory::reserve(&mut members[label], 1);
        members[label].push((index, weight));
    }
    members
}

/// Gonzalez's farthest-first traversal, from a random Gaussian. The cost is the covering radius.
///
/// Under a metric with the triangle inequality it is within twice the least radius that any `k` centres can have.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, kcenter};
///
/// let batch = Gaussians::new(1, &[0.0, 1.0, 100.0], &[1.0])?;
/// let clusters = kcenter(&batch, 2, Metric::Wasserstein, 0, &Runtime::new())?;
/// assert_eq!(clusters.cost, 1.0);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn kcenter(gaussians: &Gaussians, k: usize, metric: Metric, seed: u64, runtime: &Runtime) -> Result<Clustering> {
    require_k(k, gaussians)?;
    require_symmetric(metric)?;
    runtime.run(|| {
        let first = Xoshiro256PlusPlus::seed_from_u64(seed).random_range(0..gaussians.len());
        let cover = Cover::new(gaussians, metric)?.farthest_first(k, first)?;
        Ok(Clustering::around(gaussians, cover.centers, cover.labels, cover.distances))
    })
}

pub(crate) fn farthest_first(gaussians: &Gaussians, k: usize, metric: Metric, first: usize) -> Result<Vec<usize>> {
    Ok(Cover::new(gaussians, metric)?.farthest_first(k, first)?.centers)
}
