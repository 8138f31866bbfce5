//! Functions and geodesics of plain matrices.

use gaussgeo::{Runtime, spd};
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, Packed, Rounded, array, broadcast, packed};
use crate::call::{Run, parse};

fn map<'py>(
    py: Python<'py>,
    p: &Rounded,
    run: Run,
    function: impl FnOnce(&spd::Matrices, &Runtime) -> gaussgeo::Result<Vec<f64>> + Send,
) -> PyResult<Array<'py>> {
    let matrices = p.matrices()?;
    let values = run.call_shaped(py, p.shape(), &[("p", p.shape())], |runtime| function(&matrices, runtime))?;
    array(py, values, &[p.array.shape()])
}

#[pyfunction]
pub fn spd_regularized<'py>(py: Python<'py>, p: Rounded, amount: Option<f64>, run: Run) -> PyResult<Array<'py>> {
    map(py, &p, run, |p, runtime| spd::regularized(p, amount, runtime))
}

#[pyfunction]
pub fn spd_logm<'py>(py: Python<'py>, p: Rounded, run: Run) -> PyResult<Array<'py>> {
    map(py, &p, run, spd::logm)
}

#[pyfunction]
pub fn spd_expm<'py>(py: Python<'py>, s: Rounded, run: Run) -> PyResult<Array<'py>> {
    map(py, &s, run, spd::expm)
}

#[pyfunction]
pub fn spd_powm<'py>(py: Python<'py>, p: Rounded, exponent: f64, run: Run) -> PyResult<Array<'py>> {
    map(py, &p, run, |p, runtime| spd::powm(p, exponent, runtime))
}

/// If `paired`, `t` already has the shape of the result.
#[pyfunction]
pub fn spd_geodesic<'py>(
    py: Python<'py>,
    p: Rounded,
    q: Rounded,
    t: Doubles,
    metric: &str,
    paired: bool,
    run: Run,
) -> PyResult<Array<'py>> {
    let shape = if paired { t.shape().to_vec() } else { broadcast(p.shape(), q.shape())? };
    let (from, to, times, metric) = (p.matrices_as(&shape)?, q.matrices_as(&shape)?, t.values(), parse(metric)?);
    let follow = if paired { spd::paired_geodesic } else { spd::geodesic };
    let own_shapes = [("p", p.shape()), ("q", q.shape())];
    let points = run.call_shaped(py, &shape, &own_shapes, |runtime| follow(&from, &to, times, metric, runtime))?;
    array(py, points, &[if paired { &[] } else { t.shape() }, &shape, &[p.array.dim(); 2]])
}

#[pyfunction]
pub fn spd_tangent_features<'py>(
    py: Python<'py>,
    reference: Rounded,
    p: Rounded,
    metric: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    let (reference, p, metric) = (reference.matrices()?, p.matrices()?, parse(metric)?);
    let values = run.call(py, |runtime| spd::tangent_features(&reference, &p, metric, runtime))?;
    let len = values.len();
    array(py, values, &[&[len]])
}

#[pyfunction]
pub fn spd_from_tangent_features<'py>(
    py: Python<'py>,
    reference: Rounded,
    rows: Doubles,
    metric: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    let (origin, values, metric) = (reference.matrices()?, rows.values(), parse(metric)?);
    let points = run.call(py, |runtime| spd::from_tangent_features(&origin, values, metric, runtime))?;
    array(py, points, &[rows.batch_shape(1), reference.array.shape()])
}

/// The Gaussians, the name of their metric, and the scale of their distances.
#[pyfunction]
pub fn spd_to_gaussians<'py>(
    py: Python<'py>,
    p: Rounded,
    metric: &str,
    run: Run,
) -> PyResult<(Packed<'py>, &'static str, f64)> {
    let (matrices, metric) = (p.matrices()?, parse(metric)?);
    let (gaussians, metric, scale) = run.call(py, |runtime| {
        let found = spd::to_gaussians(&matrices, metric, runtime)?;
        Ok((found.gaussians.into_owned(), found.metric, found.scale))
    })?;
    Ok((packed(py, gaussians, p.shape())?, metric.name(), scale))
}

#[pyfunction]
pub fn spd_from_gaussians<'py>(py: Python<'py>, size: usize, g: Batch, metric: &str, run: Run) -> PyResult<Array<'py>> {
    let (gaussians, metric) = (g.view()?, parse(metric)?);
    array(py, run.call(py, |runtime| spd::from_gaussians(size, &gaussians, metric, runtime))?, &[&g.shape, &[size; 2]])
}
