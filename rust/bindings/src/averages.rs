//! Centroids and medians of groups, and what learns from them.

use gaussgeo::{CentroidOptions, Gaussians, LogDistances, Potato, PotatoOptions, Runtime, spd};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, Packed, Rounded, array, packed};
use crate::call::{Run, parse};

/// The group of each item, the shape that the groups make, and the weights.
#[derive(FromPyObject)]
pub struct Grouping<'py>(PyReadonlyArray1<'py, usize>, Vec<usize>, Option<Doubles<'py>>);

impl Grouping<'_> {
    fn options(&self) -> CentroidOptions<'_> {
        CentroidOptions::default().weights(self.2.as_ref().map(Doubles::values))
    }
}

#[pyfunction]
pub fn averages<'py>(
    py: Python<'py>,
    g: Batch,
    metric: &str,
    median: bool,
    groups: Grouping,
    run: Run,
) -> PyResult<Packed<'py>> {
    let (view, metric, labels, options) = (g.view()?, parse(metric)?, groups.0.as_slice()?, groups.options());
    let average = if median { gaussgeo::medians } else { gaussgeo::centroids };
    let work = |runtime: &Runtime| average(&view, labels, metric, options, runtime);
    packed(py, run.call_shaped(py, &g.shape, &[("g", &g.shape)], work)?, &groups.1)
}

#[pyfunction]
pub fn spd_means<'py>(py: Python<'py>, p: Rounded, metric: &str, groups: Grouping, run: Run) -> PyResult<Array<'py>> {
    let (matrices, metric, labels, options) = (p.matrices()?, parse(metric)?, groups.0.as_slice()?, groups.options());
    let work = |runtime: &Runtime| spd::means(&matrices, labels, metric, options, runtime);
    array(py, run.call_shaped(py, p.shape(), &[("p", p.shape())], work)?, &[&groups.1, &[p.array.dim(); 2]])
}

#[pyfunction]
pub fn tangent_features<'py>(
    py: Python<'py>,
    reference: Batch,
    g: Batch,
    metric: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    let (reference, g, metric) = (reference.view()?, g.view()?, parse(metric)?);
    let values = run.call(py, |runtime| gaussgeo::tangent_features(&reference, &g, metric, runtime))?;
    let len = values.len();
    array(py, values, &[&[len]])
}

#[pyfunction]
pub fn from_tangent_features<'py>(
    py: Python<'py>,
    reference: Batch,
    rows: Doubles,
    metric: &str,
    run: Run,
) -> PyResult<Packed<'py>> {
    let (reference, values, metric) = (reference.view()?, rows.values(), parse(metric)?);
    let points = run.call(py, |runtime| gaussgeo::from_tangent_features(&reference, values, metric, runtime))?;
    packed(py, points, rows.batch_shape(1))
}

/// The centre, and the mean and the deviation of the log distances.
#[pyfunction]
pub fn potato<'py>(
    py: Python<'py>,
    g: Batch,
    metric: &str,
    weights: Option<Doubles>,
    threshold: f64,
    run: Run,
) -> PyResult<(Packed<'py>, f64, f64)> {
    let (g, metric) = (g.view()?, parse(metric)?);
    let options = PotatoOptions::default().weights(weights.as_ref().map(Doubles::values)).threshold(threshold);
    let Potato { center, logs, .. } = run.call(py, |runtime| Potato::fit(&g, metric, options, runtime))?;
    Ok((packed(py, Gaussians::clone(&center), &[])?, logs.mean, logs.deviation))
}

#[pyfunction]
pub fn z_scores<'py>(py: Python<'py>, distances: Doubles, mean: f64, deviation: f64) -> PyResult<Array<'py>> {
    let scores = distances.values().iter().map(|&distance| LogDistances { mean, deviation }.z_score(distance));
    array(py, scores.collect(), &[distances.shape()])
}
