//! Borrowing NumPy arrays, and handing results back.

use gaussgeo::{Form, Gaussians, Rounding, spd};
use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::call::{parse, raise};

pub type Array<'py> = Bound<'py, PyAny>;
/// Means, matrices, and the names of their form and their rounding.
pub type Packed<'py> = (Array<'py>, Array<'py>, &'static str, &'static str);

/// An aligned, C-ordered array of doubles.
pub struct Doubles<'py>(PyReadonlyArrayDyn<'py, f64>);

impl<'py> FromPyObject<'_, 'py> for Doubles<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = array.cast::<PyArrayDyn<f64>>()?.try_readonly()?;
        if !array.is_c_contiguous() || array.as_slice().is_err() {
            return Err(PyValueError::new_err("expected an aligned array in C order"));
        }
        Ok(Self(array))
    }
}

impl Doubles<'_> {
    pub fn values(&self) -> &[f64] {
        self.0.as_slice().unwrap_or_default()
    }

    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The shape without its last `axes` axes.
    pub fn batch_shape(&self, axes: usize) -> &[usize] {
        &self.shape()[..self.shape().len().saturating_sub(axes)]
    }

    pub fn dim(&self) -> usize {
        self.shape().last().copied().unwrap_or(0)
    }
}

/// Doubles, and the type that they came in.
pub struct Rounded<'py> {
    pub array: Doubles<'py>,
    pub rounding: Rounding,
}

impl<'py> FromPyObject<'_, 'py> for Rounded<'py> {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (array, rounding): (Doubles, Bound<PyAny>) = pair.extract()?;
        Ok(Self { array, rounding: parse(rounding.extract()?)? })
    }
}

impl Rounded<'_> {
    /// The batch shape of a stack of matrices.
    pub fn shape(&self) -> &[usize] {
        self.array.batch_shape(2)
    }

    pub fn matrices(&self) -> PyResult<spd::Matrices<'_>> {
        self.matrices_as(self.shape())
    }

    pub fn matrices_as(&self, shape: &[usize]) -> PyResult<spd::Matrices<'_>> {
        let matrices = spd::Matrices::broadcast(self.array.dim(), (self.array.values(), self.shape()), shape);
        Ok(matrices.map_err(raise)?.with_rounding(self.rounding))
    }
}

pub fn broadcast(a: &[usize], b: &[usize]) -> PyResult<Vec<usize>> {
    gaussgeo::broadcast_shapes(a, b).map_err(raise)
}

/// The arrays of a `gaussgeo.Gaussians`.
pub struct Batch<'py> {
    pub means: Doubles<'py>,
    pub matrices: Doubles<'py>,
    pub form: Form,
    rounding: Rounding,
    pub shape: Vec<usize>,
}

impl<'py> FromPyObject<'_, 'py> for Batch<'py> {
    type Error = PyErr;

    fn extract(packed: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (means, matrices, form, rounding): (Doubles, Doubles, Bound<PyAny>, Bound<PyAny>) = packed.extract()?;
        let form: Form = parse(form.extract()?)?;
        let shape = broadcast(means.batch_shape(1), matrices.batch_shape(form.matrix_axes()))?;
        Ok(Self { means, matrices, form, rounding: parse(rounding.extract()?)?, shape })
    }
}

impl Batch<'_> {
    pub fn view(&self) -> PyResult<Gaussians<'_>> {
        self.view_as(&self.shape)
    }

    pub fn view_as(&self, shape: &[usize]) -> PyResult<Gaussians<'_>> {
        let (means, matrices) = self.parts();
        let gaussians = Gaussians::broadcast(self.form, self.means.dim(), means, matrices, shape).map_err(raise)?;
        Ok(gaussians.with_rounding(self.rounding))
    }

    #[expect(clippy::type_complexity, reason = "the arguments of `Gaussians::broadcast`")]
    pub fn parts(&self) -> ((&[f64], &[usize]), (&[f64], &[usize])) {
        (
            (self.means.values(), self.means.batch_shape(1)),
            (self.matrices.values(), self.matrices.batch_shape(self.form.matrix_axes())),
        )
    }
}

/// An array that owns `values`, of the shape that the parts make in a row.
pub fn array<'py, T: Element>(py: Python<'py>, values: Vec<T>, shape: &[&[usize]]) -> PyResult<Array<'py>> {
    Ok(PyArray1::from_vec(py, values).reshape(shape.concat())?.into_any())
}

/// An array of NumPy's index type.
pub fn indices<'py>(py: Python<'py>, values: Vec<usize>, shape: &[usize]) -> PyResult<Array<'py>> {
    array(py, values.into_iter().map(usize::cast_signed).collect(), &[shape])
}

/// As [`array`], but a float for the empty shape.
pub fn array_or_float<'py>(py: Python<'py>, values: Vec<f64>, shape: &[usize]) -> PyResult<Array<'py>> {
    if shape.is_empty() { Ok(values[0].into_pyobject(py)?.into_any()) } else { array(py, values, &[shape]) }
}

/// An item that all share stays shared.
pub fn packed<'py>(py: Python<'py>, gaussians: Gaussians, shape: &[usize]) -> PyResult<Packed<'py>> {
    let (d, form) = (gaussians.dim(), gaussians.form());
    let rounding = gaussians.rounding();
    let (len, item) = (gaussians.len(), &[d, d][..form.matrix_axes()]);
    let (means, matrices) = gaussians.into_parts();
    let own_shape = |values: &[f64], size: usize| if values.len() == len * size { shape } else { &[] };
    let (mean_shape, matrix_shape) = (own_shape(&means, d), own_shape(&matrices, item.iter().product()));
    Ok((
        array(py, means, &[mean_shape, &[d]])?,
        array(py, matrices, &[matrix_shape, item])?,
        form.name(),
        rounding.name(),
    ))
}

/// Whether an array in C order has an address in common with `values`. NumPy's own record of borrows knows only of
/// arrays that have the same base object.
fn overlaps(array: &Bound<PyArrayDyn<f64>>, values: &[f64]) -> bool {
    let start = array.data().cast_const();
    let other = values.as_ptr_range();
    start.max(other.start) < start.wrapping_add(array.len()).min(other.end)
}

/// Fills `out`, which is checked and may not overlap the `inputs`, or else a new array. For the empty shape and no
/// `out`, the result is a float.
pub fn filled<'py>(
    py: Python<'py>,
    out: Option<Array<'py>>,
    shape: &[usize],
    inputs: &[&Doubles],
    fill: impl FnOnce(&mut [f64]) -> PyResult<()>,
) -> PyResult<Array<'py>> {
    static OUTPUT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if out.is_none() && shape.is_empty() {
        let mut value = [0.0];
        fill(&mut value)?;
        return Ok(value[0].into_pyobject(py)?.into_any());
    }
    let out = OUTPUT.import(py, "gaussgeo._arrays", "output")?.call1((out, shape))?;
    let array = out.cast::<PyArrayDyn<f64>>()?;
    let shared = || PyValueError::new_err("expected an out that shares no memory with an input or another call");
    if inputs.iter().any(|input| overlaps(array, input.values())) {
        return Err(shared());
    }
    fill(array.try_readwrite().map_err(|_| shared())?.as_slice_mut()?)?;
    Ok(out)
}
