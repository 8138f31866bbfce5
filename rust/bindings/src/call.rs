//! Running a call without the GIL, and the one mapping from errors to exceptions.

use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use gaussgeo::{Error, Runtime};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pyo3::import_exception!(gaussgeo._errors, InvalidGaussianError);
pyo3::import_exception!(gaussgeo._errors, ConvergenceError);
pyo3::import_exception!(gaussgeo._errors, OutOfRangeError);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::InvalidGaussian { argument, index, count, total, defect, remedy } => {
            InvalidGaussianError::new_err((argument, index, count, total, defect.to_string(), remedy))
        }
        Error::NotConverged { .. } => ConvergenceError::new_err(error.to_string()),
        Error::OutOfRange { .. } => OutOfRangeError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

pub fn parse<T: FromStr<Err = Error>>(name: &str) -> PyResult<T> {
    name.parse().map_err(raise)
}

/// The `workers` and `progress` keywords.
#[derive(Clone, Copy, Default)]
pub struct Run {
    threads: usize,
    progress: bool,
}

impl FromPyObject<'_, '_> for Run {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (workers, progress): (Option<i128>, Bound<PyAny>) = pair.extract()?;
        let threads = match workers {
            None | Some(-1) => 0,
            Some(count @ 1..) => count.try_into().unwrap_or(usize::MAX),
            Some(other) => return Err(PyValueError::new_err(format!("expected workers >= 1, or None, not {other}"))),
        };
        Ok(Self { threads, progress: progress.is_truthy()? })
    }
}

struct Watch {
    bar: Option<Py<PyAny>>,
    raised: OnceLock<PyErr>,
}

impl Run {
    pub fn call<T: Send>(self, py: Python, work: impl FnOnce(&Runtime) -> gaussgeo::Result<T> + Send) -> PyResult<T> {
        self.call_shaped(py, &[], &[], work)
    }

    /// For arguments that were broadcast to `shape`: an invalid Gaussian is reported by its index in its own shape.
    pub fn call_shaped<T: Send>(
        self,
        py: Python,
        shape: &[usize],
        arguments: &[(&str, &[usize])],
        work: impl FnOnce(&Runtime) -> gaussgeo::Result<T> + Send,
    ) -> PyResult<T> {
        let bar = self.progress.then(|| py.import("gaussgeo._progress")?.call_method0("Bar")).transpose()?;
        let watch = Arc::new(Watch { bar: bar.map(Bound::unbind), raised: OnceLock::new() });
        let watching = watch.clone();
        let runtime = Runtime::new().threads(self.threads).observe(move |progress| {
            let report = |py: Python| {
                py.check_signals()?;
                watching
                    .bar
                    .iter()
                    .try_for_each(|bar| bar.call_method1(py, "show", (progress.done, progress.total)).map(drop))
            };
            match Python::try_attach(report) {
                Some(Ok(())) => return ControlFlow::Continue(()),
                Some(Err(exception)) => drop(watching.raised.set(exception)),
                None => {}
            }
            ControlFlow::Break(())
        });
        let outcome = py.detach(|| work(&runtime));
        if let Some(bar) = &watch.bar {
            bar.call_method1(py, "close", (outcome.is_ok(),))?;
        }
        if let Some(exception) = watch.raised.get() {
            return Err(exception.clone_ref(py));
        }
        outcome.map_err(|error| relocate(py, &error, shape, arguments).unwrap_or_else(|| raise(error)))
    }
}

fn relocate(py: Python, error: &Error, shape: &[usize], arguments: &[(&str, &[usize])]) -> Option<PyErr> {
    let Error::InvalidGaussian { argument, mut index, count, total, defect, remedy } = *error else { return None };
    let own = arguments.iter().find(|(name, _)| *name == argument)?.1;
    let mut place = own.to_vec();
    for (place, extent) in place.iter_mut().rev().zip(shape.iter().rev()) {
        (*place, index) = (index % extent, index / extent);
    }
    let place = PyTuple::new(py, place).ok()?;
    let place = if own.len() == 1 { place.get_item(0).ok()? } else { place.into_any() }.unbind();
    let own_total: usize = own.iter().product();
    let details = (argument, place, count / (total / own_total), own_total, defect.to_string(), remedy);
    Some(InvalidGaussianError::new_err(details))
}
