//! Replacing a mixture by one with fewer components.

use super::collapse::{Groups, collapse};
use super::refine::refine;
use super::table::Records;
use super::{MergeCost, MergeSearch, Mixture};
use crate::error::require;
use crate::prepared::{Needs, Preparer};
use crate::{Metric, Result, Runtime, kcenter, kmeans, kmedoids, memory, weights};

const KMEANS_PASSES: usize = 100;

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

/// A smaller mixture with the same total weight, mean and covariance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simplified {
    /// The new mixture. Its components are Cholesky factors, unless it is the original.
    pub mixture: Mixture<'static>,
    /// The new component that each original one was merged into.
    pub labels: Vec<usize>,
    /// Whether EM moved the components afterwards, so that each is no longer just the merge of its group.
    pub refined: bool,
    original_weights: Vec<f64>,
}

impl Simplified {
    /// Carries data along: from a row of `attributes` for each original component to one for each new component.
    /// See [`average_by_label`].
    pub fn average(&self, attributes: &[f64]) -> Result<Vec<f64>> {
        average_by_label(attributes, &self.labels, &self.original_weights)
    }
}

/// The weighted mean of the rows of `attributes` that have each label, up to the largest. Rows count equally where
/// their label has no weight, and a label without rows gets zeros.
pub fn average_by_label(attributes: &[f64], labels: &[usize], weights: &[f64]) -> Result<Vec<f64>> {
    let n = labels.len();
    weights::total(weights, n)?;
    require!(attributes.len().is_multiple_of(n), "expected {n} rows of attributes, not {} values", attributes.len());
    let (width, largest) = (attributes.len() / n, labels.iter().copied().max().unwrap_or(0));
    require!(largest < n, "expected labels below {n}, not {largest}");
    Runtime::new().run(|| {
        let (groups, mut means) = (Groups::new(labels, largest + 1), memory::zeros::<f64>((largest + 1) * width));
        for (label, mean) in means.chunks_mut(width.max(1)).enumerate() {
            for (index, share) in groups.shares(label, weights) {
                mean.iter_mut().zip(&attributes[index * width..]).for_each(|(sum, x)| *sum += share * x);
            }
        }
        Ok(means)
    })
}

impl Mixture<'_> {
    /// A mixture of `k` components with the same total weight, mean and covariance. With `k` at least n, it is this
    /// mixture as it is. See [`Mixture`] for an example.
    pub fn simplify(&self, k: usize, method: Method, seed: u64, runtime: &Runtime) -> Result<Simplified> {
        runtime.run(|| {
            let mut simplified = self.grouped(k, || self.labels(k, method, seed, runtime))?;
            if k < self.len() && matches!(method, Method::Merge { refine: true, .. }) {
                let (records, groups) = (Records::new(self, "components")?, Groups::new(&simplified.labels, k));
                if let Some(mixture) = refine(&records, &groups, &simplified.mixture, seed)? {
                    (simplified.mixture, simplified.refined) = (mixture, true);
                }
            }
            Ok(simplified)
        })
    }

    /// Merges the `k` groups that `labels` gives. It is called only if the components are valid and more than `k`.
    pub(super) fn grouped(&self, k: usize, labels: impl FnOnce() -> Result<Vec<usize>>) -> Result<Simplified> {
        require!(k > 0, "expected k >= 1, not 0");
        let (n, original_weights) = (self.len(), memory::copy(&self.weights));
        let (mixture, labels) = if k >= n {
            Preparer::new(self.dim(), Needs::Inverse)?.check(&self.components, "components")?;
            (Mixture::new(memory::copy(&self.weights), self.components.pick(0..n))?, memory::collect(0..n))
        } else {
            let (records, labels) = (Records::new(self, "components")?, labels()?);
            (collapse(self, &records, &Groups::new(&labels, k))?, labels)
        };
        Ok(Simplified { mixture, labels, refined: false, original_weights })
    }

    fn labels(&self, k: usize, method: Method, seed: u64, runtime: &Runtime) -> Result<Vec<usize>> {
        let (components, weights) = (&self.components, Some(self.weights()));
        Ok(match method {
            Method::Merge { cost, .. } => self.merge_tree(cost, MergeSearch::Auto, runtime)?.labels(k),
            Method::KMeans(metric) => kmeans(components, k, metric, weights, seed, KMEANS_PASSES, runtime)?.labels,
            Method::KMedoids(metric) => kmedoids(components, k, metric, weights, seed, runtime)?.labels,
            Method::KCenter(metric) => kcenter(components, k, metric, seed, runtime)?.labels,
        })
    }
}
