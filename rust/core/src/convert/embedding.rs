//! Gaussians as SPD matrices of one more dimension.

use crate::error::require;
use crate::gaussians::{Form, Gaussians, Rounding};
use crate::prepared::{Needs, Preparer};
use crate::{Error, Result, Runtime, memory};

/// Calvo and Oller's embedding [[Σ + aμμᵀ, aμ], [aμᵀ, a]] of each Gaussian, as row-major SPD matrices of size d + 1.
pub fn embed(gaussians: &Gaussians, a: f64, runtime: &Runtime) -> Result<Vec<f64>> {
    require!(a > 0.0 && a.is_finite(), "expected a positive, finite a, not {a}");
    runtime.run(|| {
        memory::ensure_room(gaussians.len().saturating_mul((gaussians.dim() + 1).pow(2)));
        gaussians.validate(runtime)?;
        let (gaussians, d) = (gaussians.converted(Form::Covariance, "gaussians")?, gaussians.dim());
        let mut matrices: Vec<f64> = memory::zeros(gaussians.len().saturating_mul((d + 1) * (d + 1)));
        for (index, matrix) in matrices.chunks_mut((d + 1) * (d + 1)).enumerate() {
            let (mean, covariance) = (gaussians.mean(index), gaussians.matrix(index));
            for i in 0..d {
                for j in 0..d {
                    matrix[i * (d + 1) + j] =
                        covariance[i * d + j].midpoint(covariance[j * d + i]) + a * (mean[i] * mean[j]);
                }
                matrix[i * (d + 1) + d] = a * mean[i];
                matrix[d * (d + 1) + i] = a * mean[i];
            }
            matrix[d * (d + 2)] = a;
            if !matrix.iter().all(|entry| entry.is_finite()) {
                return Err(Error::out_of_range(format!("the embedding of Gaussian {index} overflows")));
            }
        }
        Ok(matrices)
    })
}

/// The Gaussians of dimension `size − 1` that row-major SPD matrices stand for. It undoes [`embed`], for any `a`.
pub fn unembed(size: usize, matrices: &[f64], runtime: &Runtime) -> Result<Gaussians<'static>> {
    let matrices = Gaussians::new(size, vec![0.0; size], matrices)?.plain();
    from_embedding(&matrices, runtime)
}

pub(crate) fn from_embedding(matrices: &Gaussians, runtime: &Runtime) -> Result<Gaussians<'static>> {
    let size = matrices.dim();
    require!(size >= 2, "expected matrices of size 2 or more, not {size}");
    runtime.run(|| {
        // Doubles may lose a direction to a far mean and still hold the covariance, which is checked below.
        let has_corners = (0..matrices.len()).all(|index| matrices.diagonal(index, size - 1) != 0.0);
        let may_be_singular = has_corners && matrices.rounding() == Rounding::Double;
        let needs = if may_be_singular { Needs::Factor } else { Needs::Inverse };
        Preparer::new(size, needs)?.check(matrices.named("matrices"))?;
        let d = size - 1;
        let mut gaussians = Gaussians::zeros(Form::Covariance, d, matrices.len());
        for (index, (mean, covariance)) in gaussians.items_mut().enumerate() {
            let matrix = matrices.matrix(index);
            let entry = |i: usize, j: usize| matrix[i * size + j].midpoint(matrix[j * size + i]);
            for i in 0..d {
                mean[i] = entry(i, d) / entry(d, d);
                for j in 0..=i {
                    covariance[i * d + j] = (-mean[i]).mul_add(entry(j, d), entry(i, j));
                    covariance[j * d + i] = covariance[i * d + j];
                }
            }
        }
        Preparer::new(d, Needs::Inverse)?.check(gaussians.borrowed().plain().named("matrices"))?;
        Ok(gaussians)
    })
}
