//! What a filter does with its mixture: scaling, merging by label or within a gate, and pictures.

use gaussgeo::ReduceOptions;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Array, Doubles, array, indices};
use crate::call::{Run, raise};
use crate::mixtures::{Reduced, Weighted, reduced};

#[pyfunction]
pub fn scaled_weights<'py>(py: Python<'py>, mixture: Weighted, factors: Doubles) -> PyResult<Array<'py>> {
    let mixture = mixture.view()?;
    let (weights, components) = mixture.scaled(factors.values()).map_err(raise)?.into_parts();
    array(py, weights, &[&[components.len()]])
}

#[pyfunction]
pub fn reduce<'py>(
    py: Python<'py>,
    mixture: Weighted,
    prune: f64,
    gate: f64,
    max_components: Option<usize>,
    run: Run,
) -> PyResult<Reduced<'py>> {
    let mixture = mixture.view()?;
    let options = ReduceOptions::default().prune(prune).gate(gate).max_components(max_components);
    reduced(py, run.call(py, |runtime| mixture.reduce(options, runtime))?)
}

#[pyfunction]
pub fn merge<'py>(
    py: Python<'py>,
    mixture: Weighted,
    labels: PyReadonlyArray1<usize>,
    run: Run,
) -> PyResult<Reduced<'py>> {
    let (mixture, labels) = (mixture.view()?, labels.as_slice()?);
    reduced(py, run.call(py, |runtime| mixture.merge(labels, runtime))?)
}

#[pyfunction]
pub fn leaders_by_label<'py>(
    py: Python<'py>,
    labels: PyReadonlyArray1<usize>,
    weights: Doubles,
) -> PyResult<Array<'py>> {
    let leaders = gaussgeo::leaders_by_label(labels.as_slice()?, weights.values()).map_err(raise)?;
    let len = leaders.len();
    indices(py, leaders, &[len])
}

#[pyfunction]
pub fn pixel_densities<'py>(
    py: Python<'py>,
    mixture: Weighted,
    extent: Doubles,
    resolution: usize,
) -> PyResult<Array<'py>> {
    let (mixture, extent) = (mixture.view()?, extent.values().as_chunks().0);
    let densities = Run::default().call(py, |runtime| mixture.pixel_densities(extent, resolution, runtime))?;
    array(py, densities, &[&vec![resolution; mixture.dim()]])
}
