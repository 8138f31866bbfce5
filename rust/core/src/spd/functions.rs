//! Logarithms, exponentials and powers. Results hold the row-major matrices one after another.

use super::matrices::Matrices;
use crate::error::require;
use crate::features::{flattened, unflatten};
use crate::gaussians::Argument;
use crate::prepared::{Needs, Preparer};
use crate::simd::Backend;
use crate::spectral::{self, Function};
use crate::stage::triangle;
use crate::{Error, Gaussians, Result, Runtime, Tangents};

/// The symmetric logarithm of each matrix.
pub fn logm(p: &Matrices, runtime: &Runtime) -> Result<Vec<f64>> {
    runtime.run(|| apply(p.0.named("p"), Function::Log, p.len()))
}

/// Each matrix to a power. For a positive one they may be singular.
pub fn powm(p: &Matrices, exponent: f64, runtime: &Runtime) -> Result<Vec<f64>> {
    require!(exponent.is_finite(), "expected a finite exponent, not {exponent}");
    runtime.run(|| apply(p.0.named("p"), Function::Power(exponent), p.len()))
}

/// The exponential of each symmetric matrix, which may have any sign.
pub fn expm(s: &Matrices, runtime: &Runtime) -> Result<Vec<f64>> {
    runtime.run(|| Tangents(s.0.borrowed()).check("s").and_then(|()| spectral::exponentials(&s.0)))
}

/// On the back end that suits `count` matrices.
pub(super) fn apply(p: Argument, function: Function, count: usize) -> Result<Vec<f64>> {
    let backend = Backend::new(p.dim())?.for_count(count);
    spectral::matrices(spectral::of_covariances(backend, p, (p.len(), |index| index), function))
}

/// Points whose Euclidean distances are the log-Euclidean ones. A matrix that was broadcast is decomposed once.
pub(super) fn log_coordinates(p: Argument, count: usize) -> Result<Gaussians<'static>> {
    let logs = apply(p.stored_matrices().named(p.name), Function::Log, count).or_else(|error| match error {
        // Its index must be that in the broadcast batch.
        Error::InvalidGaussian { .. } => Preparer::new(p.dim(), Needs::Inverse)?.check(p).and(Err(error)),
        other => Err(other),
    })?;
    Ok(p.points_for_matrices(triangle(p.dim()), flattened(p.dim(), &logs)))
}

/// The matrices of size `d` at such points.
pub(super) fn from_log_coordinates(d: usize, points: &[f64]) -> Result<Vec<f64>> {
    spectral::exponentials(&unflatten(d, d, points.chunks(triangle(d)), 1.0))
}
