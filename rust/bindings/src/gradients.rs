//! Gradients of the distances.

use gaussgeo::{Gradient, GradientOptions};
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, array, array_or_float};
use crate::call::{Run, parse};
use crate::distances::Pairs;

type Arrays<'py> = (Array<'py>, Array<'py>);

fn arrays<'py>(py: Python<'py>, gradient: Gradient, batch: &Batch, shape: &[usize]) -> PyResult<Arrays<'py>> {
    let item = &[batch.means.dim(); 2][..batch.form.matrix_axes()];
    Ok((array(py, gradient.means, &[shape, &item[..1]])?, array(py, gradient.matrices, &[shape, item])?))
}

#[pyfunction]
pub fn distance_and_gradient<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    metric: &str,
    squared: bool,
    run: Run,
) -> PyResult<(Array<'py>, Arrays<'py>, Arrays<'py>)> {
    let (pairs, metric, options) = (Pairs::new(&a, &b)?, parse(metric)?, GradientOptions::default().squared(squared));
    let (values, to_a, to_b) =
        pairs.call(py, run, |a, b, runtime| gaussgeo::distance_and_gradient(a, b, metric, options, runtime))?;
    let shape = &pairs.shape;
    Ok((array_or_float(py, values, shape)?, arrays(py, to_a, &a, shape)?, arrays(py, to_b, &b, shape)?))
}

#[pyfunction]
pub fn cdist_gradient<'py>(
    py: Python<'py>,
    a: Batch,
    b: Batch,
    weights: Doubles,
    metric: &str,
    squared: bool,
    run: Run,
) -> PyResult<(Arrays<'py>, Arrays<'py>)> {
    let (first, second, weights) = (a.view()?, b.view()?, weights.values());
    let (metric, options) = (parse(metric)?, GradientOptions::default().squared(squared));
    let (to_a, to_b) =
        run.call(py, |runtime| gaussgeo::cdist_gradient(&first, &second, weights, metric, options, runtime))?;
    Ok((arrays(py, to_a, &a, &a.shape)?, arrays(py, to_b, &b, &b.shape)?))
}
