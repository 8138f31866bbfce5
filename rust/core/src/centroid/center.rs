//! A Gaussian that is being moved about, held as a Cholesky factor so that it stays valid.

use crate::linalg::{cholesky_of, multiply_rows};
use crate::prepared::{Needs, Normal, Preparer};
use crate::{Error, Form, Gaussians, Result, Runtime};

/// What a singular result is raised by, which is just enough to be valid.
const LEAST_RIDGE: f64 = 1e-12;

/// Its velocities are whitened, (L⁻¹μ′, L⁻¹Σ′L⁻ᵀ), and flattened: the vector, then the matrix by rows.
#[derive(Clone)]
pub(crate) struct Center {
    mean: Vec<f64>,
    factor: Vec<f64>,
    /// The length of step that last suited the cost, in units of its gradient.
    pub(super) stride: f64,
}

impl Center {
    /// From a batch of one. A singular Gaussian is made valid.
    pub fn of(gaussian: &Gaussians) -> Result<Self> {
        let preparer = Preparer::new(gaussian.dim(), Needs::Inverse)?;
        let prepared = preparer.paired(gaussian.named("center"), 0..1).or_else(|_| {
            let raised = gaussian.regularized(LEAST_RIDGE, &Runtime::new()).map_err(|error| match error {
                Error::InvalidGaussian { defect, .. } => {
                    Error::out_of_range(format!("double precision cannot hold a centre: it {defect}"))
                }
                other => other,
            });
            preparer.paired(raised?.named("center"), 0..1)
        })?;
        let d = gaussian.dim();
        let (mut mean, mut factor) = (vec![0.0; d], vec![0.0; d * d]);
        prepared.lane(0).take(Normal::mean(), &mut mean);
        prepared.lane(0).take(Normal::factor(), &mut factor);
        Ok(Self { mean, factor, stride: 1.0 })
    }

    pub fn dim(&self) -> usize {
        self.mean.len()
    }

    pub fn view(&self) -> Result<Gaussians<'_>> {
        Gaussians::with_form(Form::Cholesky, self.dim(), &self.mean[..], &self.factor[..])
    }

    /// As covariances, unless the data's `form` is a factor or a covariance cannot hold one of them.
    pub fn collect(centers: &[Self], form: Form) -> Result<Gaussians<'static>> {
        let mut factors = Gaussians::zeros(Form::Cholesky, centers[0].dim(), centers.len());
        for ((mean, factor), center) in factors.items_mut().zip(centers) {
            mean.copy_from_slice(&center.mean);
            factor.copy_from_slice(&center.factor);
        }
        if form.is_factor() {
            return Ok(factors);
        }
        let covariances = factors.converted(Form::Covariance, "centers")?.into_owned();
        Ok(if covariances.is_valid(&Runtime::new())?.contains(&false) { factors } else { covariances })
    }

    /// Whether some coordinate is so nearly fixed by the others that a covariance has lost digits.
    pub(super) fn is_thin(&self) -> bool {
        self.factor.chunks(self.dim()).enumerate().any(|(i, row)| row[i] < 1e-3 * norm(row))
    }

    /// μ ← μ + La, L ← LT, where `transposed` is the transpose of the lower triangular T.
    fn compose(&mut self, a: &[f64], transposed: &[f64]) {
        let (d, old) = (self.dim(), self.factor.clone());
        for (mean, row) in self.mean.iter_mut().zip(old.chunks(d)) {
            *mean += row.iter().zip(a).map(|(entry, a)| entry * a).sum::<f64>();
        }
        multiply_rows(&mut self.factor, &old, transposed, d);
    }

    /// A point that agrees with the geodesic to first order, and is valid for any velocity.
    pub(super) fn moved(&self, velocity: &[f64]) -> Self {
        let (d, mut moved) = (self.dim(), self.clone());
        let (a, b) = velocity.split_at(d);
        let roots: Vec<f64> = (0..d).map(|i| (b[i * d + i] / 4.0).exp()).collect();
        let entry = |i: usize, j: usize| {
            roots[i]
                * roots[j]
                * if i == j {
                    1.0
                } else if i > j {
                    b[i * d + j]
                } else {
                    0.0
                }
        };
        let a: Vec<f64> = a.iter().zip(&roots).map(|(a, root)| a * root).collect();
        moved.compose(&a, &(0..d * d).map(|k| entry(k % d, k / d)).collect::<Vec<_>>());
        moved
    }

    /// Moves to the Gaussian with these whitened first and second moments, if it is valid.
    pub(super) fn set_moments(&mut self, moments: &[f64]) {
        let (d, mut moved) = (self.dim(), self.clone());
        let (a, squares) = moments.split_at(d);
        let covariance: Vec<f64> = (0..d * d).map(|k| squares[k] - a[k / d] * a[k % d]).collect();
        if let Some(factor) = cholesky_of(&covariance, d) {
            moved.compose(a, &(0..d * d).map(|k| factor[k % d * d + k / d]).collect::<Vec<_>>());
            if moved.view().is_ok_and(|moved| moved.validate(&Runtime::new()).is_ok()) {
                *self = moved;
            }
        }
    }

    /// Adds an unwhitened change to the mean and the root. Returns its largest size, relative to its coordinate's.
    pub(super) fn shift_root(&mut self, change: &[f64]) -> Result<f64> {
        let (d, add) =
            (self.dim(), |old: &[f64], change: &[f64]| old.iter().zip(change).map(|(x, y)| x + y).collect::<Vec<_>>());
        let size = self
            .factor
            .chunks(d)
            .zip(change[d..].chunks(d))
            .map(|(row, change)| norm(change) / norm(row))
            .fold(0.0, f64::max);
        *self = Self::of(&Gaussians::with_form(
            Form::Root,
            d,
            add(&self.mean, &change[..d]),
            add(&self.factor, &change[d..]),
        )?)?;
        Ok(size)
    }

    /// The length of the shortest step that rounding does not hide.
    pub(super) fn resolution(&self) -> f64 {
        let rows = self.factor.chunks(self.dim()).zip(&self.mean).enumerate();
        rows.map(|(i, (row, mean))| (mean.abs() + norm(row)) / row[i] * f64::EPSILON).sum()
    }
}

fn norm(values: &[f64]) -> f64 {
    values.iter().map(|x| x * x).sum::<f64>().sqrt()
}
