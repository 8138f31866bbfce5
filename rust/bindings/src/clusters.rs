//! Balls and clustering.

use gaussgeo::{BallOptions, Clustering, Gaussians, KCenterOptions, KMeansOptions, KMedoidsOptions};
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, Packed, array, indices, packed};
use crate::call::{Run, parse};

/// The fields of `gaussgeo.Clustering`.
type Fields<'py> = (Packed<'py>, Array<'py>, Array<'py>, f64, Option<Array<'py>>, usize, bool);

/// The seed, and the number of runs.
type Starts = (u64, usize);

fn fields(py: Python<'_>, clustering: Clustering) -> PyResult<Fields<'_>> {
    let Clustering { centers, labels, distances, cost, indices: chosen, iterations, converged, .. } = clustering;
    let (k, n) = ([centers.len()], [labels.len()]);
    let chosen = chosen.map(|chosen| indices(py, chosen, &k)).transpose()?;
    Ok((
        packed(py, centers, &k)?,
        indices(py, labels, &n)?,
        array(py, distances, &[&n])?,
        cost,
        chosen,
        iterations,
        converged,
    ))
}

#[pyfunction]
pub fn enclosing_ball<'py>(
    py: Python<'py>,
    g: Batch,
    metric: &str,
    tolerance: f64,
    run: Run,
) -> PyResult<(Packed<'py>, f64)> {
    let (g, metric) = (g.view()?, parse(metric)?);
    let options = BallOptions::default().tolerance(tolerance);
    let ball = run.call(py, |runtime| gaussgeo::enclosing_ball(&g, metric, options, runtime))?;
    Ok((packed(py, Gaussians::clone(&ball.center), &[])?, ball.radius))
}

#[pyfunction]
pub fn kcenter<'py>(py: Python<'py>, g: Batch, k: usize, metric: &str, seed: u64, run: Run) -> PyResult<Fields<'py>> {
    let (g, metric) = (g.view()?, parse(metric)?);
    let options = KCenterOptions::default().seed(seed);
    fields(py, run.call(py, |runtime| gaussgeo::kcenter(&g, k, metric, options, runtime))?)
}

#[pyfunction]
pub fn kmedoids<'py>(
    py: Python<'py>,
    g: Batch,
    k: usize,
    metric: &str,
    weights: Option<Doubles>,
    starts: Starts,
    run: Run,
) -> PyResult<Fields<'py>> {
    let (g, metric, weights) = (g.view()?, parse(metric)?, weights.as_ref().map(Doubles::values));
    let options = KMedoidsOptions::default().weights(weights).seed(starts.0).n_init(starts.1);
    fields(py, run.call(py, |runtime| gaussgeo::kmedoids(&g, k, metric, options, runtime))?)
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "those of the Python function")]
pub fn kmeans<'py>(
    py: Python<'py>,
    g: Batch,
    k: usize,
    metric: &str,
    weights: Option<Doubles>,
    starts: Starts,
    max_iter: usize,
    tol: f64,
    run: Run,
) -> PyResult<Fields<'py>> {
    let (g, metric, weights) = (g.view()?, parse(metric)?, weights.as_ref().map(Doubles::values));
    let options = KMeansOptions::default().weights(weights).seed(starts.0).n_init(starts.1).max_iter(max_iter).tol(tol);
    fields(py, run.call(py, |runtime| gaussgeo::kmeans(&g, k, metric, options, runtime))?)
}
