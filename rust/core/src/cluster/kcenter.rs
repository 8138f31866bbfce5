//! k-center, which serves the worst case.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::clustering::{Clustering, require_k, require_symmetric};
use crate::cover::Cover;
use crate::options::options;
use crate::{Gaussians, Metric, Result, Runtime};

options! {
    /// The options of [`kcenter`].
    pub struct KCenterOptions {
        /// For the draw of the first centre.
        seed: u64 = 0,
    }
}

/// Gonzalez's farthest-first traversal, from a random Gaussian. The cost is the covering radius.
///
/// Under a metric with the triangle inequality it is within twice the least radius that any `k` centres can have.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, kcenter};
///
/// let batch = Gaussians::new(1, &[0.0, 1.0, 100.0], &[1.0])?;
/// let clusters = kcenter(&batch, 2, Metric::Wasserstein, Default::default(), &Runtime::new())?;
/// assert_eq!(clusters.cost, 1.0);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn kcenter(
    gaussians: &Gaussians,
    k: usize,
    metric: Metric,
    options: KCenterOptions,
    runtime: &Runtime,
) -> Result<Clustering> {
    require_k(k, gaussians)?;
    require_symmetric(metric)?;
    runtime.run(|| {
        let first = Xoshiro256PlusPlus::seed_from_u64(options.seed).random_range(0..gaussians.len());
        let mut cover = Cover::new(gaussians.named("g"), metric.definition().ranked_by())?.farthest_first(k, first)?;
        metric.convert_ranks(&mut cover.distances)?;
        Ok(Clustering::around(gaussians, cover.centers, cover.labels, cover.distances))
    })
}
