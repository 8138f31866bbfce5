//! Matrices as vectors of the tangent space at a reference C, under [`Metric::Riemann`] or [`Metric::LogEuclidean`].

use super::averages::covariances;
use super::functions::apply;
use super::matrices::Matrices;
use crate::features::{self, Chart, flattened, require_one, require_rows, unflatten};
use crate::metric::spd::Metric;
use crate::slices::add_multiple;
use crate::spectral::{self, Function};
use crate::stage::triangle;
use crate::{Gaussians, Result, Runtime};

/// A row for each matrix P: the upper triangle of a symmetric matrix by rows, times √2 off the diagonal.
///
/// Under `Riemann` that matrix is log(C^(−½) P C^(−½)), as in Barachant, Bonnet, Congedo and Jutten (2012), and a row's
/// length is the distance from C. Under `LogEuclidean` it is the velocity at C itself, which has the units of C.
pub fn tangent_features(reference: &Matrices, p: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    metric.require_riemannian()?;
    let (reference, p, d) = (reference.0.named("reference"), p.0.named("p"), p.0.dim());
    runtime.run(|| {
        if metric == Metric::Riemann {
            return features::features(reference, p, Chart::Plain);
        }
        require_one(&reference).and(p.require_dim(reference.dim()))?;
        let (origin, mut logs) = (apply(reference, Function::Log, p.len())?, apply(p, Function::Log, p.len())?);
        logs.chunks_mut(d * d).for_each(|log| add_multiple(log, -1.0, &origin));
        Ok(flattened(d, &spectral::derivatives(reference, &Gaussians::new(d, vec![0.0; d], logs)?, false)?))
    })
}

/// The matrices that have these rows of [`tangent_features`].
pub fn from_tangent_features(
    reference: &Matrices,
    rows: &[f64],
    metric: Metric,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    metric.require_riemannian()?;
    let (reference, d) = (reference.0.named("reference"), reference.0.dim());
    runtime.run(|| {
        if metric == Metric::Riemann {
            return covariances(features::points(reference, rows, Chart::Plain, runtime)?);
        }
        require_one(&reference).and(require_rows(rows, triangle(d)))?;
        let mut logs = spectral::derivatives(reference, &unflatten(d, d, rows.chunks(triangle(d)), 1.0), true)?;
        let origin = apply(reference, Function::Log, 1)?;
        logs.chunks_mut(d * d).for_each(|log| add_multiple(log, 1.0, &origin));
        spectral::exponentials(&Gaussians::new(d, vec![0.0; d], logs)?)
    })
}
