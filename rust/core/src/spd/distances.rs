//! The distance functions.

use super::functions::log_coordinates;
use super::matrices::Matrices;
use crate::batch::{all_pairs, collect, condensed, condensed_len, paired};
use crate::gaussians::Argument;
use crate::metric::spd::Metric;
use crate::{Result, Runtime};

/// As [`crate::distance`].
pub fn distance(p: &Matrices, q: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(p.0.pair_count(&q.0)?, runtime, |out| distance_into(p, q, metric, out, runtime))
}

/// As [`crate::distance_into`].
pub fn distance_into(p: &Matrices, q: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| measured([p, q], metric, |[p, q]| paired(p, q, metric.measure(), out)))
}

/// As [`crate::cdist`].
pub fn cdist(p: &Matrices, q: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(p.len().saturating_mul(q.len()), runtime, |out| cdist_into(p, q, metric, out, runtime))
}

/// As [`crate::cdist_into`].
pub fn cdist_into(p: &Matrices, q: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| measured([p, q], metric, |[p, q]| all_pairs(p, q, metric.measure(), out)))
}

/// As [`crate::pdist`].
pub fn pdist(p: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(condensed_len(p.len()), runtime, |out| pdist_into(p, metric, out, runtime))
}

/// As [`crate::pdist_into`].
pub fn pdist_into(p: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| measured([p], metric, |[p]| condensed(p, metric.measure(), out)))
}

/// Runs a driver on what the metric's measure reads.
fn measured<const N: usize>(
    given: [&Matrices; N],
    metric: Metric,
    driver: impl FnOnce([Argument; N]) -> Result<()>,
) -> Result<()> {
    const NAMES: [&str; 2] = ["p", "q"];
    if metric != Metric::LogEuclidean {
        return driver(std::array::from_fn(|side| given[side].0.named(NAMES[side])));
    }
    given[N - 1].0.require_dim(given[0].0.dim())?;
    // On one back end, equal matrices get equal logarithms.
    let most = given.iter().map(|p| p.len()).max().unwrap_or(0);
    let points = given.iter().zip(NAMES).map(|(p, name)| log_coordinates(p.0.named(name), most));
    let points = points.collect::<Result<Vec<_>>>()?;
    driver(std::array::from_fn(|side| points[side].named(NAMES[side])))
}
