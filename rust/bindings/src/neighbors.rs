//! Neighbour search.

use gaussgeo::{Metric, Neighbors};
use numpy::PyReadwriteArrayDyn;
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, array, indices};
use crate::call::{Run, parse, raise};

fn table<'py>(py: Python<'py>, found: Neighbors, k: usize) -> PyResult<(Array<'py>, Array<'py>)> {
    let shape = [found.offsets.len() - 1, k];
    Ok((array(py, found.distances, &[&shape])?, indices(py, found.indices, &shape)?))
}

#[pyfunction]
pub fn nearest<'py>(
    py: Python<'py>,
    queries: Batch,
    data: Batch,
    k: usize,
    metric: &str,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (queries, data, metric) = (queries.view()?, data.view()?, parse(metric)?);
    table(py, run.call(py, |runtime| gaussgeo::nearest(&queries, &data, k, metric, runtime))?, k)
}

#[pyfunction]
pub fn ranked_by(metric: &str) -> PyResult<&'static str> {
    Ok(parse::<Metric>(metric)?.ranked_by().name())
}

#[pyfunction]
pub fn convert_ranks(mut ranks: PyReadwriteArrayDyn<f64>, metric: &str) -> PyResult<()> {
    parse::<Metric>(metric)?.convert_ranks(ranks.as_slice_mut()?).map_err(raise)
}

#[pyclass(frozen, module = "gaussgeo._core")]
pub struct NeighborIndex(gaussgeo::NeighborIndex);

#[pymethods]
impl NeighborIndex {
    #[new]
    fn new(py: Python, data: Batch, metric: &str, run: Run) -> PyResult<Self> {
        let (data, metric) = (data.view()?, parse(metric)?);
        run.call(py, |runtime| gaussgeo::NeighborIndex::new(&data, metric, runtime)).map(Self)
    }

    fn query<'py>(&self, py: Python<'py>, queries: Batch, k: usize, run: Run) -> PyResult<(Array<'py>, Array<'py>)> {
        let queries = queries.view()?;
        table(py, run.call(py, |runtime| self.0.query(&queries, k, runtime))?, k)
    }

    /// The distances and indices of all queries in a row, and where each query's begin.
    fn query_radius<'py>(
        &self,
        py: Python<'py>,
        queries: Batch,
        radius: f64,
        run: Run,
    ) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
        let queries = queries.view()?;
        let found = run.call(py, |runtime| self.0.query_radius(&queries, radius, runtime))?;
        let shape = [found.indices.len()];
        let offsets = indices(py, found.offsets, &[queries.len() + 1])?;
        Ok((array(py, found.distances, &[&shape])?, indices(py, found.indices, &shape)?, offsets))
    }
}
