//! The distance drivers.

use gaussgeo::{Gaussians, Runtime, condensed_len, spd};
use numpy::PyReadwriteArrayDyn;
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Rounded, array_or_float, broadcast, filled};
use crate::call::{Run, parse, raise};

/// Two batches, broadcast against each other.
pub struct Pairs<'a> {
    pub shape: Vec<usize>,
    batches: [Gaussians<'a>; 2],
    own_shapes: [(&'static str, &'a [usize]); 2],
}

impl<'a> Pairs<'a> {
    pub fn new(a: &'a Batch, b: &'a Batch) -> PyResult<Self> {
        Self::with_shape(a, b, broadcast(&a.shape, &b.shape)?)
    }

    pub fn with_shape(a: &'a Batch, b: &'a Batch, shape: Vec<usize>) -> PyResult<Self> {
        Ok(Self {
            batches: [a.view_as(&shape)?, b.view_as(&shape)?],
            own_shapes: [("a", &a.shape), ("b", &b.shape)],
            shape,
        })
    }

    pub fn call<T: Send>(
        &self,
        py: Python,
        run: Run,
        work: impl FnOnce(&Gaussians, &Gaussians, &Runtime) -> gaussgeo::Result<T> + Send,
    ) -> PyResult<T> {
        let [a, b] = &self.batches;
        run.call_shaped(py, &self.shape, &self.own_shapes, |runtime| work(a, b, runtime))
    }
}

#[pyfunction]
pub fn distance<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    metric: &str,
    out: Option<Array<'py>>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (pairs, metric) = (Pairs::new(&a, &b)?, parse(metric)?);
    filled(py, out, &pairs.shape, &[&a.means, &a.matrices, &b.means, &b.matrices], |out| {
        pairs.call(py, run, |a, b, runtime| gaussgeo::distance_into(a, b, metric, out, runtime))
    })
}

#[pyfunction]
pub fn cdist<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    metric: &str,
    out: Option<Array<'py>>,
    run: Run,
) -> PyResult<Array<'py>> {
    let inputs = [&a.means, &a.matrices, &b.means, &b.matrices];
    let (a, b, metric) = (a.view()?, b.view()?, parse(metric)?);
    filled(py, out, &[a.len(), b.len()], &inputs, |out| {
        run.call(py, |runtime| gaussgeo::cdist_into(&a, &b, metric, out, runtime))
    })
}

#[pyfunction]
pub fn pdist<'py>(py: Python<'py>, a: Batch, metric: &str, out: Option<Array<'py>>, run: Run) -> PyResult<Array<'py>> {
    let inputs = [&a.means, &a.matrices];
    let (a, metric) = (a.view()?, parse(metric)?);
    filled(py, out, &[condensed_len(a.len())], &inputs, |out| {
        run.call(py, |runtime| gaussgeo::pdist_into(&a, metric, out, runtime))
    })
}

#[pyfunction]
pub fn fisher_rao_bounds<'py>(py: Python<'py>, a: Batch, b: Batch, run: Run) -> PyResult<(Array<'py>, Array<'py>)> {
    let pairs = Pairs::new(&a, &b)?;
    let (lower, upper) = pairs.call(py, run, gaussgeo::fisher_rao_bounds)?;
    Ok((array_or_float(py, lower, &pairs.shape)?, array_or_float(py, upper, &pairs.shape)?))
}

#[pyfunction]
pub fn spd_distance<'py>(
    py: Python<'py>,
    p: Rounded,
    q: Rounded,
    metric: &str,
    out: Option<Array<'py>>,
    run: Run,
) -> PyResult<Array<'py>> {
    let own_shapes = [("p", p.shape()), ("q", q.shape())];
    let shape = broadcast(own_shapes[0].1, own_shapes[1].1)?;
    let inputs = [&p.array, &q.array];
    let (p, q, metric) = (p.matrices_as(&shape)?, q.matrices_as(&shape)?, parse(metric)?);
    filled(py, out, &shape, &inputs, |out| {
        run.call_shaped(py, &shape, &own_shapes, |runtime| spd::distance_into(&p, &q, metric, out, runtime))
    })
}

#[pyfunction]
pub fn spd_cdist<'py>(
    py: Python<'py>,
    p: Rounded,
    q: Rounded,
    metric: &str,
    out: Option<Array<'py>>,
    run: Run,
) -> PyResult<Array<'py>> {
    let inputs = [&p.array, &q.array];
    let (p, q, metric) = (p.matrices()?, q.matrices()?, parse(metric)?);
    filled(py, out, &[p.len(), q.len()], &inputs, |out| {
        run.call(py, |runtime| spd::cdist_into(&p, &q, metric, out, runtime))
    })
}

#[pyfunction]
pub fn spd_pdist<'py>(
    py: Python<'py>,
    p: Rounded,
    metric: &str,
    out: Option<Array<'py>>,
    run: Run,
) -> PyResult<Array<'py>> {
    let inputs = [&p.array];
    let (p, metric) = (p.matrices()?, parse(metric)?);
    filled(py, out, &[condensed_len(p.len())], &inputs, |out| {
        run.call(py, |runtime| spd::pdist_into(&p, metric, out, runtime))
    })
}

#[pyfunction]
pub fn square_distances(mut distances: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
    gaussgeo::square_distances(distances.as_slice_mut()?).map_err(raise)
}
