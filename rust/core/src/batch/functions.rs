//! The public distance functions.

use super::drivers::{all_pairs, collect, condensed, condensed_len, paired};
use crate::metric::fisher_rao::UPPER_BOUND;
use crate::{Error, Gaussians, Metric, Result, Runtime};

/// The distance between `a[i]` and `b[i]` for each `i`. A batch of one is paired with every Gaussian of the other.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, distance};
///
/// let a = Gaussians::new(1, &[0.0], &[1.0])?;
/// let b = Gaussians::new(1, &[0.0, 3.0], &[1.0, 25.0])?;
/// assert_eq!(distance(&a, &b, Metric::Wasserstein, &Runtime::new())?, [0.0, 5.0]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn distance(a: &Gaussians, b: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(a.pair_count(b)?, runtime, |out| distance_into(a, b, metric, out, runtime))
}

/// [`distance`] into a slice with one entry for each pair.
pub fn distance_into(a: &Gaussians, b: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| paired(a.named("a"), b.named("b"), &metric.definition().value, out))
}

/// The row-major `a.len() × b.len()` matrix of the distances from each of `a` to each of `b`.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, cdist};
///
/// let batch = Gaussians::from_diagonal(2, &[0.0, 0.0, 1.0, 1.0], &[1.0, 0.1, 0.1, 1.0])?;
/// let matrix = cdist(&batch, &batch, Metric::FisherRao, &Runtime::new().threads(2))?;
/// assert_eq!(matrix[0], 0.0);
/// assert!((matrix[1] - 3.1329316711).abs() < 1e-9);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn cdist(a: &Gaussians, b: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(a.len().saturating_mul(b.len()), runtime, |out| cdist_into(a, b, metric, out, runtime))
}

/// [`cdist`] into a slice of `a.len() * b.len()` entries.
pub fn cdist_into(a: &Gaussians, b: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| all_pairs(a.named("a"), b.named("b"), &metric.definition().value, out))
}

/// The distances of the pairs (0, 1), (0, 2), …, (1, 2), … of one batch. The metric must be symmetric.
pub fn pdist(a: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(condensed_len(a.len()), runtime, |out| pdist_into(a, metric, out, runtime))
}

/// [`pdist`] into a slice of n(n − 1)/2 entries.
pub fn pdist_into(a: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    if let Some(other) = metric.definition().symmetric_form {
        return Err(Error::argument(format!(
            "pdist needs a symmetric metric, and {metric} is not; use cdist, or {other}"
        )));
    }
    runtime.run(|| condensed(a.named("a"), &metric.definition().value, out))
}

/// A lower and an upper bound on the Fisher-Rao distance of each pair, paired as in [`distance`].
///
/// The lower is the Calvo-Oller distance. The upper is where the exact solver starts.
pub fn fisher_rao_bounds(a: &Gaussians, b: &Gaussians, runtime: &Runtime) -> Result<(Vec<f64>, Vec<f64>)> {
    let lower = distance(a, b, Metric::CalvoOller, runtime)?;
    let mut upper = collect(lower.len(), runtime, |out| paired(a.named("a"), b.named("b"), &UPPER_BOUND, out))?;
    // The bounds meet when the means do, and rounding must not cross them.
    upper.iter_mut().zip(&lower).for_each(|(upper, &lower)| *upper = upper.max(lower));
    Ok((lower, upper))
}

/// Squares distances in place.
///
/// # Errors
/// If a square is too large for double precision.
pub fn square_distances(distances: &mut [f64]) -> Result<()> {
    let mut finite = true;
    for distance in distances {
        *distance *= *distance;
        finite &= distance.is_finite();
    }
    finite.then_some(()).ok_or_else(|| Error::out_of_range("a squared distance is too large for double precision"))
}
