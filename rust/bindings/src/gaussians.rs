//! Making, checking and converting batches.

use gaussgeo::{AffineMaps, Gaussians, QuaternionOrder, Runtime, SampleOptions, Shrinkage, SimdLevel, spd};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrays::{Array, Batch, Doubles, Packed, Rounded, array, broadcast, packed};
use crate::call::{Run, parse, raise};

#[pyfunction]
pub fn simd_level() -> PyResult<String> {
    SimdLevel::active().map(|level| level.to_string()).map_err(raise)
}

#[pyfunction]
pub fn simd_levels() -> Vec<String> {
    SimdLevel::available().iter().map(SimdLevel::to_string).collect()
}

fn on<T: Send>(
    py: Python,
    batch: &Batch,
    run: Run,
    work: impl FnOnce(&Gaussians, &Runtime) -> gaussgeo::Result<T> + Send,
) -> PyResult<T> {
    let gaussians = batch.view()?;
    run.call_shaped(py, &batch.shape, &[("gaussians", &batch.shape)], |runtime| work(&gaussians, runtime))
}

#[pyfunction]
pub fn is_valid<'py>(py: Python<'py>, batch: Batch, run: Run) -> PyResult<Array<'py>> {
    array(py, on(py, &batch, run, |gaussians, runtime| gaussians.is_valid(runtime))?, &[&batch.shape])
}

#[pyfunction]
pub fn regularized<'py>(py: Python<'py>, batch: Batch, amount: Option<f64>, run: Run) -> PyResult<Packed<'py>> {
    packed(py, on(py, &batch, run, |gaussians, runtime| gaussians.regularized(amount, runtime))?, &batch.shape)
}

#[pyfunction]
pub fn spd_is_valid<'py>(py: Python<'py>, p: Rounded, run: Run) -> PyResult<Array<'py>> {
    let matrices = p.matrices()?;
    array(py, run.call(py, |runtime| spd::is_valid(&matrices, runtime))?, &[p.shape()])
}

#[pyfunction]
pub fn to_form<'py>(py: Python<'py>, batch: Batch, form: &str) -> PyResult<Packed<'py>> {
    let form = parse(form)?;
    packed(py, on(py, &batch, Run::default(), |gaussians, runtime| gaussians.to_form(form, runtime))?, &batch.shape)
}

#[pyfunction]
pub fn variances<'py>(py: Python<'py>, batch: Batch) -> PyResult<Array<'py>> {
    let variances = on(py, &batch, Run::default(), |gaussians, runtime| gaussians.variances(runtime))?;
    array(py, variances, &[&batch.shape, &[batch.means.dim()]])
}

#[pyfunction]
pub fn concatenate<'py>(py: Python<'py>, batches: Vec<Batch>, shape: Vec<usize>) -> PyResult<Packed<'py>> {
    let views = batches.iter().map(Batch::view).collect::<PyResult<Vec<_>>>()?;
    packed(
        py,
        Run::default().call(py, |runtime| Gaussians::concatenate(&views.iter().collect::<Vec<_>>(), runtime))?,
        &shape,
    )
}

#[pyfunction]
pub fn embed<'py>(py: Python<'py>, batch: Batch, a: f64) -> PyResult<Array<'py>> {
    let matrices = on(py, &batch, Run::default(), |gaussians, runtime| gaussgeo::embed(gaussians, a, runtime))?;
    array(py, matrices, &[&batch.shape, &[batch.means.dim() + 1; 2]])
}

#[pyfunction]
pub fn unembed<'py>(py: Python<'py>, matrices: Rounded) -> PyResult<Packed<'py>> {
    let stack = matrices.matrices()?;
    let shape = matrices.shape();
    let unembed = |runtime: &Runtime| stack.unembed(runtime);
    packed(py, Run::default().call_shaped(py, shape, &[("matrices", shape)], unembed)?, shape)
}

/// The samples and the weights hold the groups one after another.
#[derive(FromPyObject)]
pub struct Groups<'py> {
    samples: Rounded<'py>,
    weights: Option<Doubles<'py>>,
    sizes: Bound<'py, PyList>,
    shape: Vec<usize>,
}

/// A shrinkage of `None` is OAS.
#[pyfunction]
pub fn from_samples<'py>(
    py: Python<'py>,
    groups: Groups,
    ddof: f64,
    shrinkage: Option<f64>,
    run: Run,
) -> PyResult<Packed<'py>> {
    let dim = groups.samples.array.dim();
    let samples = split(groups.samples.array.values(), &groups.sizes, dim)?;
    let weights = groups.weights.as_ref().map(|weights| split(weights.values(), &groups.sizes, 1)).transpose()?;
    let options = SampleOptions::default()
        .ddof(ddof)
        .weights(weights.as_deref())
        .shrinkage(shrinkage.map_or(Shrinkage::Oas, Shrinkage::Fixed))
        .rounding(groups.samples.rounding);
    packed(py, run.call(py, |runtime| Gaussians::from_samples(dim, &samples, options, runtime))?, &groups.shape)
}

fn split<'a>(mut rest: &'a [f64], sizes: &Bound<PyList>, width: usize) -> PyResult<Vec<&'a [f64]>> {
    let mut parts = Vec::new();
    parts.try_reserve_exact(sizes.len()).map_err(|error| PyMemoryError::new_err(error.to_string()))?;
    for size in sizes {
        parts.push(rest.split_off(..size.extract::<usize>()? * width).unwrap_or_default());
    }
    Ok(parts)
}

fn order(scalar_first: bool) -> QuaternionOrder {
    if scalar_first { QuaternionOrder::ScalarFirst } else { QuaternionOrder::ScalarLast }
}

/// The roots of the covariances.
#[pyfunction]
pub fn from_scale_rotation<'py>(
    py: Python<'py>,
    scales: Doubles,
    quaternions: Doubles,
    scalar_first: bool,
) -> PyResult<Array<'py>> {
    let (shape, scales, quaternions) = (scales.batch_shape(1), scales.values(), quaternions.values());
    let splats = Run::default()
        .call(py, |_| Gaussians::from_scale_rotation(&[0.0; 3], scales, quaternions, order(scalar_first)))?;
    array(py, splats.into_parts().1, &[shape, &[3, 3]])
}

#[pyfunction]
pub fn to_scale_rotation<'py>(py: Python<'py>, batch: Batch, scalar_first: bool) -> PyResult<(Array<'py>, Array<'py>)> {
    let (scales, quaternions) =
        on(py, &batch, Run::default(), |splats, runtime| splats.to_scale_rotation(order(scalar_first), runtime))?;
    Ok((array(py, scales, &[&batch.shape, &[3]])?, array(py, quaternions, &[&batch.shape, &[4]])?))
}

#[pyfunction]
pub fn from_packed<'py>(py: Python<'py>, dim: usize, values: Doubles, order: &str) -> PyResult<Array<'py>> {
    let (entries, order) = (values.values(), parse(order)?);
    let gaussians = Run::default().call(py, |_| Gaussians::from_packed(dim, vec![0.0; dim], entries, order))?;
    array(py, gaussians.into_parts().1, &[values.batch_shape(1), &[dim; 2]])
}

#[pyfunction]
pub fn to_packed<'py>(py: Python<'py>, batch: Batch, order: &str) -> PyResult<Array<'py>> {
    let (d, order) = (batch.means.dim(), parse(order)?);
    let values = on(py, &batch, Run::default(), |gaussians, runtime| gaussians.to_packed(order, runtime))?;
    array(py, values, &[&batch.shape, &[d * (d + 1) / 2]])
}

#[pyfunction]
pub fn transformed<'py>(
    py: Python<'py>,
    batch: Batch,
    matrix: Doubles,
    shift: Doubles,
    run: Run,
) -> PyResult<Packed<'py>> {
    let shape = broadcast(&broadcast(&batch.shape, matrix.batch_shape(2))?, shift.batch_shape(1))?;
    let (matrices, shifts) = ((matrix.values(), matrix.batch_shape(2)), (shift.values(), shift.batch_shape(1)));
    let maps = AffineMaps::broadcast((shift.dim(), matrix.dim()), matrices, shifts, &shape).map_err(raise)?;
    let gaussians = batch.view_as(&shape)?;
    let work = |runtime: &Runtime| gaussians.transformed(&maps, runtime);
    packed(py, run.call_shaped(py, &shape, &[("gaussians", &batch.shape)], work)?, &shape)
}

#[pyfunction]
pub fn whitened<'py>(py: Python<'py>, batch: Batch, reference: Batch, run: Run) -> PyResult<Packed<'py>> {
    let shape = broadcast(&batch.shape, &reference.shape)?;
    let (gaussians, origins) = (batch.view_as(&shape)?, reference.view_as(&shape)?);
    let own_shapes = [("gaussians", &batch.shape[..]), ("reference", &reference.shape[..])];
    packed(py, run.call_shaped(py, &shape, &own_shapes, |runtime| gaussians.whitened(&origins, runtime))?, &shape)
}

#[pyfunction]
pub fn marginal<'py>(py: Python<'py>, batch: Batch, coordinates: Vec<usize>, run: Run) -> PyResult<Packed<'py>> {
    packed(py, on(py, &batch, run, |gaussians, runtime| gaussians.marginal(&coordinates, runtime))?, &batch.shape)
}
