//! Outliers by the z-score of their log distance from a centroid, after Barachant, Andreev and Congedo (2013).

use crate::error::require;
use crate::options::options;
use crate::{CentroidOptions, Gaussian, Gaussians, Metric, Result, Runtime, centroid, distance, memory, weights};

/// Distances that agree to this share are equal but for rounding, and no scale for the others.
const LEAST_DEVIATION: f64 = 1e-8;
/// A smaller share of the mean distance is the rounding of zero, whose logarithm says nothing.
const COINCIDENT: f64 = 1e-9;

options! {
    /// The options of [`Potato::fit`].
    pub struct PotatoOptions<'a> {
        /// One for each Gaussian. Without them, all count alike.
        weights: Option<&'a [f64]> = None,
        /// The z-score from which a Gaussian is an outlier.
        threshold: f64 = 3.0,
    }
}

/// The region around the centroid of the Gaussians that are not outliers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Potato {
    /// Their centroid.
    pub center: Gaussian,
    /// Their log distances to it.
    pub logs: LogDistances,
}

/// The mean and the standard deviation of some log distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogDistances {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
}

impl LogDistances {
    fn of(distances: &[f64], weights: &[f64]) -> Self {
        let pairs = || distances.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
        let typical = pairs().map(|(distance, weight)| distance * weight).sum::<f64>() / weights.iter().sum::<f64>();
        let apart = || pairs().filter(|(distance, _)| **distance > COINCIDENT * typical);
        let total: f64 = apart().map(|(_, weight)| weight).sum();
        if total == 0.0 {
            return Self { mean: COINCIDENT.ln(), deviation: 1.0 };
        }
        let mean = apart().map(|(distance, weight)| weight / total * distance.ln()).sum::<f64>();
        let variance: f64 = apart().map(|(distance, weight)| weight / total * (distance.ln() - mean).powi(2)).sum();
        Self { mean, deviation: variance.sqrt().max(LEAST_DEVIATION) }
    }

    /// How many deviations the logarithm of a distance is above the mean. NaN counts as infinitely far.
    pub fn z_score(self, distance: f64) -> f64 {
        if distance.is_nan() {
            return f64::INFINITY;
        }
        (distance.max(f64::MIN_POSITIVE).ln() - self.mean) / self.deviation
    }
}

impl Potato {
    /// Drops the outliers and finds the centroid again, until none is left. The metric is one that has a [`centroid`].
    pub fn fit(gaussians: &Gaussians, metric: Metric, options: PotatoOptions, runtime: &Runtime) -> Result<Self> {
        let PotatoOptions { weights, threshold } = options;
        require!(threshold > 0.0, "expected a threshold above 0, not {threshold}");
        require!(!gaussians.is_empty(), "expected at least one Gaussian");
        runtime.run(|| {
            let mut shares = weights::shares(weights, gaussians.len())?.0;
            loop {
                let center = centroid(gaussians, metric, CentroidOptions::default().weights(Some(&shares)), runtime)?;
                let kept = memory::collect((0..shares.len()).filter(|&index| shares[index] > 0.0));
                let distances = distance(&gaussians.subset(&kept), &center, metric, runtime)?;
                let logs = LogDistances::of(&distances, &memory::collect(kept.iter().map(|&index| shares[index])));
                let mut outliers =
                    kept.iter().zip(distances).filter(|(_, own)| logs.z_score(*own) >= threshold).peekable();
                if outliers.peek().is_none() {
                    return Ok(Self { center, logs });
                }
                outliers.for_each(|(&index, _)| shares[index] = 0.0);
            }
        })
    }
}
