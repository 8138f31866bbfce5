//! Means and geodesics, under [`Metric::Riemann`] or [`Metric::LogEuclidean`].

use super::functions::{from_log_coordinates, log_coordinates};
use super::matrices::Matrices;
use crate::centroid::{Averager, of_groups};
use crate::error::require;
use crate::groups::Grouping;
use crate::metric::spd::Metric;
use crate::prepared::{Needs, Preparer};
use crate::simd::Backend;
use crate::slices::add_multiple;
use crate::spectral::{self, Function};
use crate::{CentroidOptions, Curve, Error, Form, Gaussians, Result, Runtime, memory};

/// The row-major matrix that minimises Σ wᵢ·distance². A matrix of weight 0 may be invalid.
///
/// ```
/// use gaussgeo::{Runtime, spd};
///
/// let matrices = spd::Matrices::new(1, &[1.0, 16.0])?;
/// let mean = spd::mean(&matrices, spd::Metric::Riemann, Default::default(), &Runtime::new())?;
/// assert!((mean[0] - 4.0).abs() < 1e-9);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn mean(p: &Matrices, metric: Metric, options: CentroidOptions, runtime: &Runtime) -> Result<Vec<f64>> {
    require!(!p.is_empty(), "expected at least one matrix; there is no mean of none");
    runtime.run(|| means(p, &memory::zeros(p.len()), metric, options, runtime))
}

/// The [`mean`] of each group, as in [`centroids`](crate::centroids).
pub fn means(
    p: &Matrices,
    labels: &[usize],
    metric: Metric,
    options: CentroidOptions,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    metric.require_riemannian()?;
    let (p, d) = (p.0.named("p"), p.0.dim());
    runtime.run(|| {
        let grouping = Grouping::new(labels, options.weights, p.len())?;
        if metric == Metric::Riemann {
            return covariances(of_groups(&Averager::new(p, crate::Metric::CalvoOller, options.weights)?, &grouping)?);
        }
        let members = memory::collect((0..grouping.len()).flat_map(|label| grouping.shares(label)));
        let backend = Backend::new(d)?.for_count(members.len());
        let logs = spectral::of_covariances(backend, p, (members.len(), |place| members[place].0), Function::Log);
        let logs = spectral::matrices(logs)
            .or_else(|error| Preparer::new(d, Needs::Inverse)?.check_weighted(p, options.weights).and(Err(error)))?;
        let mut sums = Gaussians::zeros(Form::Covariance, d, grouping.len());
        for (&(index, share), log) in members.iter().zip(logs.chunks(d * d)) {
            add_multiple(sums.matrix_mut(labels[index]), share, log);
        }
        spectral::exponentials(&sums)
    })
}

/// As [`crate::geodesic`].
pub fn geodesic(p: &Matrices, q: &Matrices, times: &[f64], metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    let pairs = p.0.pair_count(&q.0)?;
    if metric == Metric::Riemann {
        return riemannian(runtime, || crate::geodesic(&p.0, &q.0, times, Curve::CalvoOller, runtime));
    }
    let len = pairs.saturating_mul(times.len());
    runtime.run(|| straight([p, q], metric, len, |place| (place % pairs, times[place / pairs])))
}

/// As [`crate::paired_geodesic`].
pub fn paired_geodesic(
    p: &Matrices,
    q: &Matrices,
    times: &[f64],
    metric: Metric,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let pairs = p.0.pair_count(&q.0)?;
    if metric == Metric::Riemann {
        return riemannian(runtime, || crate::paired_geodesic(&p.0, &q.0, times, Curve::CalvoOller, runtime));
    } else if pairs == 1 || times.len() == 1 {
        return geodesic(p, q, times, metric, runtime);
    }
    require!(times.len() == pairs, "expected one t for each of the {pairs} pairs, not {}", times.len());
    runtime.run(|| straight([p, q], metric, pairs, |place| (place, times[place])))
}

fn riemannian(runtime: &Runtime, points: impl FnOnce() -> Result<Gaussians<'static>>) -> Result<Vec<f64>> {
    runtime.run(|| covariances(points()?)).map_err(|mut error| {
        if let Error::InvalidGaussian { argument, .. } = &mut error {
            *argument = if *argument == "a" { "p" } else { "q" };
        }
        error
    })
}

/// `len` points on straight lines between logarithms. `point` gives the pair and the t of each.
fn straight(
    [p, q]: [&Matrices; 2],
    metric: Metric,
    len: usize,
    point: impl Fn(usize) -> (usize, f64),
) -> Result<Vec<f64>> {
    metric.require_riemannian()?;
    let (from, to) = (log_coordinates(p.0.named("p"), p.len())?, log_coordinates(q.0.named("q"), q.len())?);
    let mut points = memory::zeros::<f64>(len.saturating_mul(from.dim()));
    for (place, out) in points.chunks_mut(from.dim()).enumerate() {
        let (pair, t) = point(place);
        require!(t.is_finite(), "expected finite values of t");
        add_multiple(out, 1.0 - t, from.mean(from.paired(pair)));
        add_multiple(out, t, to.mean(to.paired(pair)));
    }
    from_log_coordinates(p.0.dim(), &points)
}

pub(super) fn covariances(gaussians: Gaussians) -> Result<Vec<f64>> {
    if gaussians.form() == Form::Covariance && gaussians.stored_matrices().len() == gaussians.len() {
        return Ok(gaussians.into_parts().1);
    }
    Ok(gaussians.to_form(Form::Covariance, &Runtime::new())?.into_parts().1)
}
