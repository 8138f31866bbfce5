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
            let mut simplified = self.grouped(k, || self.labels(k, method, seed, runtime))?;
            if k < self.len() && matches!(method, Method::Merge { refine: true, .. }) {
                let (records, groups) = (components(self, "components")?, Groups::new(&simplified.labels, k));
                if let Some(mixture) = refine(&records, &groups, &simplified.mixture, seed)? {
                    (simplified.mixture, simplified.refined) = (mixture, true);
                }
            }
            Ok(simplified)
        })
    }

    fn labels(&self, k: usize, method: Method, seed: u64, runtime: &Runtime) -> Result<Vec<usize>> {
        let (components, weights) = (&self.components, Some(self.weights()));
        Ok(match method {
            Method::Merge { cost, .. } => self.merge_tree(cost, MergeSearch::Auto, runtime)?.labels(k),
            Method::KMeans(metric) => {
                kmeans(components, k, metric, KMeansOptions::default().weights(weights).seed(seed), runtime)?.labels
            }
            Method::KMedoids(metric) => {
                kmedoids(components, k, metric, KMedoidsOptions { weights, seed }, runtime)?.labels
            }
            Method::KCenter(metric) => kcenter(components, k, metric, KCenterOptions { seed }, runtime)?.labels,
        })
    }
}
