//! One Gaussian, in nalgebra's types.

use std::ops::Deref;
use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector, Dim, Matrix, RawStorage, Vector};

use crate::error::require;
use crate::gaussians::{Form, Gaussians};
use crate::{Curve, Metric, Result, Runtime};

/// One valid multivariate normal. It dereferences to a batch of one, so it fits wherever [`Gaussians`] does.
/// Only a result under the Wasserstein metric can be singular.
///
/// ```
/// use gaussgeo::nalgebra::{matrix, vector};
/// # use gaussgeo::nalgebra;
/// use gaussgeo::{Gaussian, Metric};
///
/// let a = Gaussian::new(&vector![0.0, 0.0], &matrix![1.0, 0.0; 0.0, 0.1])?;
/// let b = Gaussian::new(&vector![1.0, 1.0], &matrix![0.1, 0.0; 0.0, 1.0])?;
/// assert!((a.distance(&b, Metric::FisherRao)? - 3.1329316711).abs() < 1e-9);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gaussian {
    batch: Gaussians<'static>,
    /// That of a diagonal Gaussian is made only when it is asked for.
    covariance: OnceLock<DMatrix<f64>>,
}

impl Gaussian {
    /// From a mean and a covariance of any nalgebra size and storage.
    pub fn new<N: Dim, R: Dim, C: Dim>(
        mean: &Vector<f64, N, impl RawStorage<f64, N>>,
        covariance: &Matrix<f64, R, C, impl RawStorage<f64, R, C>>,
    ) -> Result<Self> {
        Self::with_form(Form::Covariance, mean, covariance)
    }

    /// As [`new`](Self::new), from a precision or a factor.
    pub fn with_form<N: Dim, R: Dim, C: Dim>(
        form: Form,
        mean: &Vector<f64, N, impl RawStorage<f64, N>>,
        matrix: &Matrix<f64, R, C, impl RawStorage<f64, R, C>>,
    ) -> Result<Self> {
        let dim = mean.len();
        require!(matrix.shape() == (dim, dim), "expected a {dim}×{dim} matrix, not one of shape {:?}", matrix.shape());
        let rows: Vec<f64> = (0..dim * dim).map(|k| matrix[(k / dim, k % dim)]).collect();
        Self::try_from(Gaussians::with_form(form, dim, mean.iter().copied().collect::<Vec<_>>(), rows)?)
    }

    /// From a result of this crate, a batch of one that may be singular.
    pub(crate) fn computed(batch: Gaussians) -> Result<Self> {
        let covariance = OnceLock::new();
        if batch.form() != Form::Diagonal {
            let (_, rows) = batch.to_form(Form::Covariance, &Runtime::new())?.into_parts();
            covariance.get_or_init(|| DMatrix::from_row_slice(batch.dim(), batch.dim(), &rows));
        }
        Ok(Self { covariance, batch: batch.into_owned() })
    }

    /// The mean μ.
    pub fn mean_vector(&self) -> DVector<f64> {
        DVector::from_column_slice(self.batch.mean(0))
    }

    /// The covariance Σ.
    pub fn covariance(&self) -> &DMatrix<f64> {
        self.covariance.get_or_init(|| DMatrix::from_diagonal(&DVector::from_column_slice(self.batch.matrix(0))))
    }

    /// The distance to `other`.
    pub fn distance(&self, other: &Self, metric: Metric) -> Result<f64> {
        let mut distance = [0.0];
        crate::distance_into(self, other, metric, &mut distance, &Runtime::new())?;
        Ok(distance[0])
    }

    /// The point at `t` on the curve that is here at 0 and at `other` at 1.
    pub fn geodesic(&self, other: &Self, t: f64, curve: Curve) -> Result<Self> {
        Self::computed(crate::geodesic(self, other, &[t], curve, &Runtime::new())?)
    }
}

impl Deref for Gaussian {
    type Target = Gaussians<'static>;

    fn deref(&self) -> &Gaussians<'static> {
        &self.batch
    }
}

impl TryFrom<Gaussians<'_>> for Gaussian {
    type Error = crate::Error;

    fn try_from(batch: Gaussians<'_>) -> Result<Self> {
        require!(batch.len() == 1, "expected one Gaussian, not {}", batch.len());
        batch.validate(&Runtime::new())?;
        Self::computed(batch)
    }
}

impl TryFrom<&[Gaussian]> for Gaussians<'static> {
    type Error = crate::Error;

    fn try_from(items: &[Gaussian]) -> Result<Self> {
        Self::concatenate(&items.iter().map(|item| &item.batch).collect::<Vec<_>>(), &Runtime::new())
    }
}

impl Gaussians<'_> {
    /// A copy of one Gaussian, if it is there and valid.
    pub fn get(&self, index: usize) -> Result<Gaussian> {
        self.select(&[index])?.try_into()
    }
}
