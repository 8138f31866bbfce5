//! The ways to simplify a mixture.

use super::costs::MergeCost;
use crate::{Error, Metric, Result};

/// How components are put into groups, each of which is then merged into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Greedy merging, as in a [`MergeTree`](super::MergeTree). The default has the KL cost, and is refined.
    Merge {
        /// What each merge minimises.
        cost: MergeCost,
        /// Whether EM follows. Its result is kept only if fresh samples show that it lowers the KL divergence.
        refine: bool,
    },
    /// Weighted k-means, which suits [`Metric::Kl`].
    KMeans(Metric),
    /// Weighted k-medoids, under a symmetric metric.
    KMedoids(Metric),
    /// Farthest-first k-center, under a symmetric metric. It ignores the weights.
    KCenter(Metric),
}

impl Default for Method {
    fn default() -> Self {
        Self::Merge { cost: MergeCost::Kl, refine: true }
    }
}

impl Method {
    /// From the names that Python uses. For "merge" the `metric` is a [`MergeCost`], and EM, which lowers the KL
    /// divergence, follows only that cost. Without a `metric`, each method has the one that suits it.
    pub fn parse(name: &str, metric: Option<&str>, refine: bool) -> Result<Self> {
        let metric_or = |default: Metric| metric.map_or(Ok(default), str::parse);
        match name {
            "merge" => {
                let cost = metric.map_or(Ok(MergeCost::Kl), str::parse)?;
                Ok(Self::Merge { cost, refine: refine && cost == MergeCost::Kl })
            }
            "kmeans" => metric_or(Metric::Kl).map(Self::KMeans),
            "kmedoids" => metric_or(Metric::default()).map(Self::KMedoids),
            "kcenter" => metric_or(Metric::default()).map(Self::KCenter),
            _ => Err(Error::argument(format!(
                "unknown method '{name}'; expected one of merge, kmeans, kmedoids, kcenter"
            ))),
        }
    }
}
