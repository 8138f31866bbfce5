//! Replacing a mixture by one with fewer components.

use super::method::Method;
use super::model::Mixture;
use super::refine::{Candidate, Limits, refine};
use super::simplified::Simplified;
use super::tree::MergeSearch;
use crate::cluster::{KCenterOptions, KMeansOptions, KMedoidsOptions, kcenter, kmeans, kmedoids};
use crate::error::{require, require_not_negative};
use crate::options::options;
use crate::{MergeCost, Result, Runtime};

options! {
    /// The options of [`Mixture::simplify`] and [`quantize`](crate::quantize).
    pub struct SimplifyOptions {
        /// For the draws of refinement and of clustering.
        seed: u64 = 0,
        /// The most passes of a refinement, or iterations of k-means.
        max_iter: Option<usize> = None,
        /// A refinement ends when a pass gains less than this: in nats, or for the squared error as a share of ∫p².
        /// For k-means it is [`KMeansOptions::tol`].
        tol: Option<f64> = None,
    }
}

impl Mixture<'_> {
    /// A mixture of `k` components with the same total weight and, but for [`Method::Optimize`], the same mean and
    /// covariance. With `k` at least n, it is this mixture as it is. See [`Mixture`] for an example.
    pub fn simplify(
        &self,
        k: usize,
        method: Method,
        options: SimplifyOptions,
        runtime: &Runtime,
    ) -> Result<Simplified> {
        let SimplifyOptions { seed, max_iter, tol } = options;
        let refinement = method.refinement()?;
        let iterates = refinement.is_some() || matches!(method, Method::KMeans(_));
        require!(
            iterates || (max_iter, tol) == (None, None),
            "expected max_iter and tol only with a refinement or kmeans"
        );
        require_not_negative("tol", tol.unwrap_or(0.0))?;
        require!(
            refinement.is_none() || max_iter != Some(0),
            "expected max_iter >= 1; for components that are not moved, merge without refine"
        );
        runtime.run(|| {
            let mut converged = true;
            let mut simplified = self.grouped(k, method.needs(), || {
                let labels;
                (labels, converged) = self.labels(k, method, options, runtime)?;
                Ok(labels)
            })?;
            simplified.converged = converged;
            if let Some(cost) = refinement.filter(|_| k < self.len())
                && let Some(refined) = refine(self, &simplified, cost, (Limits { max_iter, tol }, seed), runtime)?
            {
                Candidate { mixture: simplified.mixture, labels: simplified.labels, converged: simplified.converged } =
                    refined;
                simplified.refined = true;
            }
            Ok(simplified)
        })
    }

    /// The groups, and whether the method ended before its cap.
    fn labels(
        &self,
        k: usize,
        method: Method,
        options: SimplifyOptions,
        runtime: &Runtime,
    ) -> Result<(Vec<usize>, bool)> {
        let (components, weights) = (&self.components, Some(self.weights()));
        let SimplifyOptions { seed, max_iter, tol } = options;
        let merged = |cost| Ok((self.merge_tree(cost, MergeSearch::Auto, runtime)?.labels(k), true));
        let clustering = match method {
            Method::Merge { cost, .. } => return merged(cost),
            Method::Optimize => return merged(MergeCost::L2),
            Method::KMeans(metric) => {
                let usual = KMeansOptions::default().weights(weights).seed(seed);
                let options = usual.max_iter(max_iter.unwrap_or(usual.max_iter)).tol(tol.unwrap_or(usual.tol));
                kmeans(components, k, metric, options, runtime)?
            }
            Method::KMedoids(metric) => {
                kmedoids(components, k, metric, KMedoidsOptions::default().weights(weights).seed(seed), runtime)?
            }
            Method::KCenter(metric) => kcenter(components, k, metric, KCenterOptions { seed }, runtime)?,
        };
        Ok((clustering.labels, clustering.converged))
    }
}
