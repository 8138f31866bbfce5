//! Curves and velocities.

use gaussgeo::{Gaussians, Runtime, Tangents};
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, Packed, array, array_or_float, broadcast, packed};
use crate::call::{Run, parse, raise};
use crate::distances::Pairs;

#[pyfunction]
pub fn geodesic<'py>(py: Python<'py>, a: Batch, b: Batch, t: Doubles, curve: &str, run: Run) -> PyResult<Packed<'py>> {
    let (pairs, times, curve) = (Pairs::new(&a, &b)?, t.values(), parse(curve)?);
    let points = pairs.call(py, run, |a, b, runtime| gaussgeo::geodesic(a, b, times, curve, runtime))?;
    packed(py, points, &[t.shape(), &pairs.shape].concat())
}

/// `t` has the shape of the result.
#[pyfunction]
pub fn paired_geodesic<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    t: Doubles,
    curve: &str,
    run: Run,
) -> PyResult<Packed<'py>> {
    let (pairs, times, curve) = (Pairs::with_shape(&a, &b, t.shape().to_vec())?, t.values(), parse(curve)?);
    packed(py, pairs.call(py, run, |a, b, runtime| gaussgeo::paired_geodesic(a, b, times, curve, runtime))?, t.shape())
}

#[pyfunction]
pub fn jeffreys_length<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    steps: usize,
    curve: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    let (pairs, curve) = (Pairs::new(&a, &b)?, parse(curve)?);
    let lengths = pairs.call(py, run, |a, b, runtime| gaussgeo::jeffreys_length(a, b, steps, curve, runtime))?;
    array_or_float(py, lengths, &pairs.shape)
}

#[pyfunction]
pub fn log<'py>(py: Python<'py>, a: Batch, b: Batch, run: Run) -> PyResult<(Array<'py>, Array<'py>)> {
    let (pairs, d) = (Pairs::new(&a, &b)?, a.means.dim());
    let (means, covariances) = pairs.call(py, run, gaussgeo::log)?.into_parts();
    Ok((array(py, means, &[&pairs.shape, &[d]])?, array(py, covariances, &[&pairs.shape, &[d, d]])?))
}

/// Runs `work` on points and velocities, and returns their common shape too.
fn with_velocities<T: Send>(
    py: Python,
    (a, v): (Batch, Batch),
    run: Run,
    work: impl FnOnce(&Gaussians, &Tangents, &Runtime) -> gaussgeo::Result<T> + Send,
) -> PyResult<(T, Vec<usize>)> {
    let (shape, (means, covariances)) = (broadcast(&a.shape, &v.shape)?, v.parts());
    let (at, velocities) =
        (a.view_as(&shape)?, Tangents::broadcast(v.means.dim(), means, covariances, &shape).map_err(raise)?);
    Ok((run.call_shaped(py, &shape, &[("a", &a.shape)], |runtime| work(&at, &velocities, runtime))?, shape))
}

#[pyfunction]
pub fn exp<'py>(py: Python<'py>, a: Batch, v: Batch, t: Doubles, run: Run) -> PyResult<Packed<'py>> {
    let times = t.values();
    let (points, shape) = with_velocities(py, (a, v), run, |a, v, runtime| gaussgeo::exp(a, v, times, runtime))?;
    packed(py, points, &[t.shape(), &shape].concat())
}

#[pyfunction]
pub fn norm<'py>(py: Python<'py>, a: Batch, v: Batch, run: Run) -> PyResult<Array<'py>> {
    let (norms, shape) = with_velocities(py, (a, v), run, gaussgeo::norm)?;
    array_or_float(py, norms, &shape)
}
