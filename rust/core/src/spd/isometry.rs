//! Matrices as Gaussians that have the same distances, so that every search and clustering takes them.

use std::f64::consts::SQRT_2;

use super::averages::covariances;
use super::functions::{from_log_coordinates, log_coordinates};
use super::matrices::Matrices;
use crate::error::require;
use crate::linalg::{Matrix, Vector};
use crate::metric::spd::Metric;
use crate::prepared::{Needs, Normal, Point, Preparer};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Nothing, Out, Stage, triangle};
use crate::{Form, Gaussians, Result, Runtime, memory};

/// Gaussians that stand for matrices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Isometric<'a> {
    /// One for each matrix.
    pub gaussians: Gaussians<'a>,
    /// The metric to measure them by.
    pub metric: crate::Metric,
    /// What turns their distances into those of the matrices.
    pub scale: f64,
}

/// The Gaussians for a metric. Under [`Metric::Thompson`] they have twice the dimension.
///
/// ```
/// use gaussgeo::{Runtime, nearest, spd};
///
/// let runtime = Runtime::new();
/// let matrices = spd::Matrices::new(1, &[1.0, 50.0, 2.0])?;
/// let spd::Isometric { gaussians, metric, scale, .. } = spd::to_gaussians(&matrices, spd::Metric::Riemann, &runtime)?;
/// let found = nearest(&gaussians, &gaussians, 2, metric, &runtime)?;
/// assert!((scale * found.of(0).0[1] - 2.0_f64.ln()).abs() < 1e-12);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn to_gaussians<'a>(p: &'a Matrices, metric: Metric, runtime: &Runtime) -> Result<Isometric<'a>> {
    let (given, d) = (p.0.named("p"), p.0.dim());
    runtime.run(|| {
        let preparer = Preparer::new(d, Needs::Inverse)?;
        let roots = |root| preparer.drive::<Root>(given, root).gaussians(Form::Root);
        let (gaussians, metric, scale) = match metric {
            Metric::Riemann => (preparer.check(given).map(|()| p.0.borrowed())?, crate::Metric::CalvoOller, SQRT_2),
            Metric::LogEuclidean => (log_coordinates(given, p.len())?, crate::Metric::Wasserstein, 1.0),
            // With equal determinants, the embedding's own λ = 1 lies between the others.
            Metric::Hilbert => (roots(Root::OfUnitDeterminant)?, crate::Metric::Hilbert, 1.0),
            // Beside its inverse, a matrix has each λ and its reciprocal.
            Metric::Thompson => {
                (side_by_side(&roots(Root::Own)?, &roots(Root::OfInverse)?), crate::Metric::Hilbert, 0.5)
            }
        };
        Ok(Isometric { gaussians, metric, scale })
    })
}

/// The matrices of this `size` that Gaussians stand for, such as centroids of those from [`to_gaussians`].
pub fn from_gaussians(size: usize, gaussians: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    metric.require_riemannian()?;
    require!(size > 0, "the size must be at least 1");
    runtime.run(|| {
        if metric == Metric::Riemann {
            return gaussians.require_dim(size).and_then(|()| covariances(gaussians.borrowed()));
        }
        gaussians.require_dim(triangle(size))?;
        from_log_coordinates(
            size,
            &memory::collect((0..gaussians.len()).flat_map(|index| gaussians.mean(index)).copied()),
        )
    })
}

fn side_by_side(a: &Gaussians, b: &Gaussians) -> Gaussians<'static> {
    let d = a.dim();
    let mut both = Gaussians::zeros(Form::Root, 2 * d, a.len());
    for (index, (_, root)) in both.items_mut().enumerate() {
        let rows = a.matrix(index).chunks(d).chain(b.matrix(index).chunks(d));
        for (i, (out, row)) in root.chunks_mut(2 * d).zip(rows).enumerate() {
            out[i / d * d..][..d].copy_from_slice(row);
        }
    }
    both
}

#[derive(Clone, Copy)]
enum Root {
    Own,
    OfUnitDeterminant,
    /// With the coordinates reversed, so that it is lower triangular.
    OfInverse,
}

impl Stage for Root {
    type First = Normal;
    type Second = Nothing;
    type Output = Point;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, _: In<Nothing, V, D>, root: Root, mut out: Out<Point, V, D>) {
        let (d, factor, inverse) = (normal.d.get(), normal.factor(), normal.inverse());
        let scale = (normal.half_log_det() * (-1.0 / d as f64)).exp();
        let matrix = Matrix::lower_from_fn(
            normal.d,
            #[inline(always)]
            |i, j| match root {
                Root::Own => factor[(i, j)],
                Root::OfUnitDeterminant => factor[(i, j)] * scale,
                Root::OfInverse => inverse[(d - 1 - j, d - 1 - i)],
            },
        );
        out.set(&Vector::zeros(normal.d), &matrix);
    }
}
