//! Batches of plain matrices, their validity and their repair.

use crate::{Form, Gaussians, Result, Rounding, Runtime, convert};

/// A batch of row-major matrices.
#[derive(Clone, Debug)]
pub struct Matrices<'a>(pub(super) Gaussians<'a>);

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
