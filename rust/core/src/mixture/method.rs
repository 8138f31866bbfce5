//! The ways to simplify a mixture.

use super::costs::MergeCost;
use crate::error::require;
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
        /// Whether the KL divergence is then minimised. Under [`MergeCost::L2`] that is an error.
        refine: bool,
    },
    /// Merging under [`MergeCost::L2`], and then the least integrated squared error. It alone does not keep the moments.
    Optimize,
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
    /// The error that is minimised after the groups are merged.
    pub(super) fn refinement(self) -> Result<Option<MergeCost>> {
        match self {
            Self::Merge { cost: MergeCost::L2, refine: true } => Err(Error::argument(
                "a refinement that keeps the moments would undo what l2 has gained; for the least error use optimize",
            )),
            Self::Merge { cost, refine } => Ok(refine.then_some(cost)),
            Self::Optimize => Ok(Some(MergeCost::L2)),
            Self::KMeans(_) | Self::KMedoids(_) | Self::KCenter(_) => Ok(None),
        }
    }

    /// Whether the components, and so their merges, may be singular.
    pub(super) fn needs(self) -> Needs {
        match self {
            Self::Merge { .. } | Self::Optimize => Needs::Inverse,
            Self::KMeans(metric) | Self::KMedoids(metric) | Self::KCenter(metric) => metric.definition().value.needs,
        }
    }

    /// From the names that Python uses. For "merge" and "optimize" the `metric` is a [`MergeCost`]. Without a `metric`
    /// or a `refine`, each method has the one that suits it.
    pub fn parse(name: &str, metric: Option<&str>, refine: impl Into<Option<bool>>) -> Result<Self> {
        let refine = refine.into();
        let metric_or = |default: Metric| metric.map_or(Ok(default), str::parse);
        let cost_or = |default: MergeCost| metric.map_or(Ok(default), str::parse);
        let method =
            match name {
                "merge" => cost_or(MergeCost::Kl)
                    .map(|cost| Self::Merge { cost, refine: refine.unwrap_or(cost == MergeCost::Kl) }),
                "optimize" => cost_or(MergeCost::L2)
                    .map(|cost| if cost == MergeCost::L2 { Self::Optimize } else { Self::default() }),
                "kmeans" => metric_or(Metric::Kl).map(Self::KMeans),
                "kmedoids" => metric_or(Metric::default()).map(Self::KMedoids),
                "kcenter" => metric_or(Metric::default()).map(Self::KCenter),
                _ => Err(Error::argument(format!(
                    "unknown method '{name}'; expected one of merge, optimize, kmeans, kmedoids, kcenter"
                ))),
            }?;
        let refines = method.refinement()?.is_some();
        require!(refine != Some(true) || refines, "expected no refine with {name}: only merge under kl is refined");
        require!(refine != Some(false) || !refines, "expected merge, not {name}, for components that are not moved");
        Ok(method)
    }
}
