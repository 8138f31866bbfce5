//! Replacing a mixture by one with fewer components.

use super::component::components;
use super::method::Method;
use super::model::Mixture;
use super::refine::refine;
use super::simplified::Simplified;
use super::tree::MergeSearch;
use crate::cluster::{KCenterOptions, KMeansOptions, KMedoidsOptions, kcenter, kmeans, kmedoids};
use crate::groups::Groups;
use crate::options::options;
use crate::{Result, Runtime};

options! {
    /// The options of [`Mixture::simplify`] and [`quantize`](crate::quantize).
    pub struct SimplifyOptions {
        /// For the draws of refinement and of clustering.
        seed: u64 = 0,
    }
}

impl Mixture<'_> {
    /// A mixture of `k` components with the same total weight, mean and covariance. With `k` at least n, it is this
    /// mixture as it is. See [`Mixture`] for an example.
    pub fn simplify(
        &self,
        k: usize,
        method: Method,
        options: SimplifyOptions,
        runtime: &Runtime,
    ) -> Result<Simplified> {
        let SimplifyOptions { seed } = options;
        runtime.run(|| {
            let mut converged = true;
            let mut simplified = self.grouped(k, method.needs(), || {
                let labels;
                (labels, converged) = self.labels(k, method, seed, runtime)?;
                Ok(labels)
            })?;
            simplified.converged = converged;
            if k < self.len() && method.is_refined() {
                let (records, groups) = (components(self, "components")?, Groups::new(&simplified.labels, k));
                if let Some(mixture) = refine(&records, &groups, &simplified.mixture, seed)? {
                    (simplified.mixture, simplified.refined) = (mixture, true);
                }
            }
            Ok(simplified)
        })
    }

    /// The groups, and whether the method ended before its cap.
    fn labels(&self, k: usize, method: Method, seed: u64, runtime: &Runtime) -> Result<(Vec<usize>, bool)> {
        let (components, weights) = (&self.components, Some(self.weights()));
        let clustering = match method {
            Method::Merge { cost, .. } => {
                return Ok((self.merge_tree(cost, MergeSearch::Auto, runtime)?.labels(k), true));
            }
            Method::KMeans(metric) => {
                kmeans(components, k, metric, KMeansOptions::default().weights(weights).seed(seed), runtime)?
            }
            Method::KMedoids(metric) => {
                kmedoids(components, k, metric, KMedoidsOptions::default().weights(weights).seed(seed), runtime)?
            }
            Method::KCenter(metric) => kcenter(components, k, metric, KCenterOptions { seed }, runtime)?,
        };
        Ok((clustering.labels, clustering.converged))
    }
}
