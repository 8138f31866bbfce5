//! The ways to simplify a mixture.

use super::costs::MergeCost;
use crate::prepared::Needs;
use crate::{Error, Metric, Result};

/// How components are put into groups, each of which is then merged into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Greedy merging, as in a [`MergeTree`](super::MergeTree). The default has the KL cost, and is refined.
    Merge {
        /// What each merge minimises.
        cost: MergeCost,
        /// Whether EM follows, which it does only after [`MergeCost::Kl`]. Its result is kept only if fresh samples
        /// show that it lowers the KL divergence.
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
    /// EM lowers the KL divergence, so it would undo what another cost has gained.
    pub(super) fn is_refined(self) -> bool {
        self == Self::Merge { cost: MergeCost::Kl, refine: true }
    }

    /// Whether the components, and so their merges, may be singular.
    pub(super) fn needs(self) -> Needs {
        match self {
            Self::Merge { .. } => Needs::Inverse,
            Self::KMeans(metric) | Self::KMedoids(metric) | Self::KCenter(metric) => metric.definition().value.needs,
        }
    }

    /// From the names that Python uses. For "merge" the `metric` is a [`MergeCost`]. Without a `metric`,
    /// each method has the one that suits it.
    pub fn parse(name: &str, metric: Option<&str>, refine: bool) -> Result<Self> {
        let metric_or = |default: Metric| metric.map_or(Ok(default), str::parse);
        match name {
            "merge" => metric.map_or(Ok(MergeCost::Kl), str::parse).map(|cost| Self::Merge { cost, refine }),
            "kmeans" => metric_or(Metric::Kl).map(Self::KMeans),
            "kmedoids" => metric_or(Metric::default()).map(Self::KMedoids),
            "kcenter" => metric_or(Metric::default()).map(Self::KCenter),
            _ => Err(Error::argument(format!(
                "unknown method '{name}'; expected one of merge, kmeans, kmedoids, kcenter"
            ))),
        }
    }
}
