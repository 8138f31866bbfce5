//! Plain symmetric positive definite matrices: their distances, validity and repair, on the kernels that the Gaussians use.
//!
//! ```
//! use gaussgeo::{Runtime, spd};
//!
//! let matrices = spd::Matrices::new(2, &[1.0, 0.0, 0.0, 1.0, 4.0, 0.0, 0.0, 0.5])?;
//! let distances = spd::pdist(&matrices, spd::Metric::Hilbert, &Runtime::new())?;
//! assert!((distances[0] - 8.0_f64.ln()).abs() < 1e-12);
//! # Ok::<(), gaussgeo::Error>(())
//! ```

use crate::batch::{all_pairs, collect, condensed, condensed_len, paired};
pub use crate::metric::spd::Metric;
use crate::{Form, Gaussians, Result, Rounding, Runtime, convert};

/// A batch of row-major matrices.
#[derive(Clone, Debug)]
pub struct Matrices<'a>(Gaussians<'a>);

impl<'a> Matrices<'a> {
    /// From `n × size × size` values.
    pub fn new(size: usize, values: &'a [f64]) -> Result<Self> {
        let shape = [values.len() / size.max(1) / size.max(1)];
        Self::broadcast(size, (values, &shape), &shape)
    }

    /// From matrices with a batch shape, broadcast to `shape` as in [`Gaussians::broadcast`].
    pub fn broadcast(size: usize, matrices: (&'a [f64], &[usize]), shape: &[usize]) -> Result<Self> {
        Gaussians::broadcast(Form::Covariance, size, (vec![0.0; size], &[]), matrices, shape)
            .map(|batch| Self(batch.plain()))
    }

    /// As [`Gaussians::with_rounding`].
    #[must_use]
    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self(self.0.with_rounding(rounding))
    }

    /// As [`crate::unembed`], for matrices that may have a [rounding](Self::with_rounding).
    pub fn unembed(&self, runtime: &Runtime) -> Result<Gaussians<'static>> {
        convert::from_embedding(&self.0, runtime)
    }

    /// The number of matrices.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// As [`Gaussians::is_valid`].
pub fn is_valid(p: &Matrices, runtime: &Runtime) -> Result<Vec<bool>> {
    p.0.is_valid(runtime)
}

/// As [`Gaussians::regularized`]. The result holds the row-major matrices one after another.
pub fn regularized(p: &Matrices, amount: impl Into<Option<f64>>, runtime: &Runtime) -> Result<Vec<f64>> {
    runtime.run(|| Ok(convert::regularized(p.0.named("p"), amount.into())?.into_parts().1))
}

/// As [`crate::distance`].
pub fn distance(p: &Matrices, q: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(p.0.pair_count(&q.0)?, runtime, |out| distance_into(p, q, metric, out, runtime))
}

/// As [`crate::distance_into`].
pub fn distance_into(p: &Matrices, q: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| paired(p.0.named("p"), q.0.named("q"), metric.measure(), out))
}

/// As [`crate::cdist`].
pub fn cdist(p: &Matrices, q: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(p.len().saturating_mul(q.len()), runtime, |out| cdist_into(p, q, metric, out, runtime))
}

/// As [`crate::cdist_into`].
pub fn cdist_into(p: &Matrices, q: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| all_pairs(p.0.named("p"), q.0.named("q"), metric.measure(), out))
}

/// As [`crate::pdist`].
pub fn pdist(p: &Matrices, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(condensed_len(p.len()), runtime, |out| pdist_into(p, metric, out, runtime))
}

/// As [`crate::pdist_into`].
pub fn pdist_into(p: &Matrices, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| condensed(p.0.named("p"), metric.measure(), out))
}
