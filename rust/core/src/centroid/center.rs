//! A Gaussian that is being moved about, held as a Cholesky factor.

use crate::linalg::{cholesky_of, factor_and_rotation_of, multiply_rows};
use crate::prepared::{Needs, Normal, Preparer};
use crate::slices::dot;
use crate::{Error, Form, Gaussians, Result, Runtime, memory};

/// What a singular result is raised by, which is just enough to be valid.
const LEAST_RIDGE: f64 = 1e-12;
/// A coordinate is all but fixed by the others if they leave it this share of its deviation.
const THIN: f64 = 1e-3;

/// Its velocities are whitened, (L⁻¹μ′, L⁻¹Σ′L⁻ᵀ), and flattened: the vector, then the matrix by rows.
pub(crate) struct Center {
    mean: Vec<f64>,
    /// The variances, if the form is diagonal. Such a centre is only ever [transported](Self::transported).
    factor: Vec<f64>,
    form: Form,
    /// The length of step that last suited the cost, in units of its gradient.
    pub(super) stride: f64,
}

impl Clone for Center {
    fn clone(&self) -> Self {
        Self { mean: memory::copy(&self.mean), factor: memory::copy(&self.factor), ..*self }
    }
}

impl Center {
    /// From a batch of one. If an inverse is needed, a singular Gaussian is made valid.
    pub fn of(gaussian: &Gaussians, needs: Needs) -> Result<Self> {
        let preparer = Preparer::new(gaussian.dim(), needs)?;
        let prepared = preparer.paired(gaussian.named("center"), 0..1).or_else(|_| {
            let raised = gaussian.regularized(LEAST_RIDGE, &Runtime::new());
            raised.and_then(|raised| preparer.paired(raised.named("center"), 0..1)).map_err(|error| match error {
                Error::InvalidGaussian { defect, .. } => {
                    Error::out_of_range(format!("double precision cannot hold a centre: it {defect}"))
                }
                other => other,
            })
        })?;
        let d = gaussian.dim();
        let mut mean = memory::zeros(d);
        let mut factor = memory::zeros(d * d);
        prepared.lane(0).take(Normal::mean(), &mut mean);
        prepared.lane(0).take(Normal::factor(), &mut factor);
        Ok(Self { mean, factor, form: Form::Cholesky, stride: 1.0 })
    }

    pub(super) fn diagonal(mean: Vec<f64>, variances: Vec<f64>) -> Self {
        Self { mean, factor: variances, form: Form::Diagonal, stride: 1.0 }
    }

    pub fn dim(&self) -> usize {
        self.mean.len()
    }

    pub fn view(&self) -> Result<Gaussians<'_>> {
        Gaussians::with_form(self.form, self.dim(), &self.mean[..], &self.factor[..])
    }

    /// As covariances, unless the data's `form` is a factor or a covariance cannot hold one of them. Diagonal
    /// centres stay so.
    pub fn collect(centers: &[Self], form: Form, needs: Needs) -> Result<Gaussians<'static>> {
        let mut factors = Gaussians::zeros(centers[0].form, centers[0].dim(), centers.len());
        for ((mean, factor), center) in factors.items_mut().zip(centers) {
            center.write(mean, factor);
        }
        Self::held(factors, form, needs)
    }

    /// The same for centres that are already in a batch.
    pub(super) fn held(factors: Gaussians<'static>, form: Form, needs: Needs) -> Result<Gaussians<'static>> {
        if form.is_factor() || factors.form() == Form::Diagonal {
            return Ok(factors);
        }
        let covariances = factors.converted(Form::Covariance, "centers")?.into_owned();
        let all_valid = !Preparer::new(factors.dim(), needs)?.validity(&covariances)?.contains(&false);
        Ok(if all_valid { covariances } else { factors })
    }

    pub(super) fn write(&self, mean: &mut [f64], factor: &mut [f64]) {
        mean.copy_from_slice(&self.mean);
        factor.copy_from_slice(&self.factor);
    }

    /// Whether some coordinate is all but fixed by the others.
    pub(super) fn is_thin(&self) -> bool {
        self.factor.chunks(self.dim()).enumerate().any(|(i, row)| row[i] <= THIN * norm(row))
    }

    /// μ ← μ + La, L ← LT, where `transposed` is the transpose of the lower triangular T.
    fn compose(&mut self, a: &[f64], transposed: &[f64]) {
        let d = self.dim();
        let old = memory::copy(&self.factor);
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
        moved.compose(&a, &memory::collect((0..d * d).map(|k| entry(k % d, k / d))));
        moved
    }

    /// A point that agrees with the geodesic to second order, if the step is short enough for that to be valid.
    pub(super) fn along_geodesic(&self, velocity: &[f64]) -> Option<Self> {
        // The mean is a + ½Ba, and the covariance exp(B) − ½aaᵀ. Half of B's mean eigenvalue is taken out exactly.
        let d = self.dim();
        let (a, b) = velocity.split_at(d);
        let growth = b.iter().step_by(d + 1).sum::<f64>() / (2 * d) as f64;
        let identity = |k: usize| f64::from(k.is_multiple_of(d + 1));
        let half = memory::collect((0..d * d).map(|k| 0.25 * (b[k] + b[k % d * d + k / d]) - growth * identity(k)));
        let mut root = memory::zeros(d * d);
        multiply_rows(&mut root, &half, &half, d);
        for (k, entry) in root.iter_mut().enumerate() {
            *entry = identity(k) + half[k] + 0.5 * *entry - 0.25 * a[k / d] * a[k % d];
        }
        let mut covariance = memory::zeros(d * d);
        multiply_rows(&mut covariance, &root, &root, d);
        let factor = cholesky_of(&covariance, d)?;
        let scale = growth.exp();
        let mean = memory::collect(half.chunks(d).zip(a).map(|(row, entry)| scale * (entry + dot(row, a))));
        let mut moved = self.clone();
        moved.compose(&mean, &memory::collect((0..d * d).map(|k| scale * factor[k % d * d + k / d])));
        Some(moved)
    }

    pub(super) fn factor(&self) -> &[f64] {
        &self.factor
    }

    /// Takes the covariance XXᵀ, and returns the rotation Q for which XQ is the new factor.
    pub(super) fn set_root(&mut self, root: &[f64]) -> Result<Vec<f64>> {
        let overflow = || Error::out_of_range("double precision cannot hold a centre");
        let (factor, rotation) = factor_and_rotation_of(root, self.dim()).ok_or_else(overflow)?;
        self.factor = factor;
        Ok(rotation)
    }

    /// After a change to the mean and to the root, which for a diagonal centre is its deviations.
    pub(super) fn transported(&self, change: &[f64]) -> Result<Self> {
        let (mut moved, (to_mean, to_root)) = (self.clone(), change.split_at(self.dim()));
        moved.shift_mean(to_mean);
        if self.form == Form::Diagonal {
            moved.factor.iter_mut().zip(to_root).for_each(|(variance, x)| *variance = (variance.sqrt() + x).powi(2));
        } else {
            moved.set_root(&memory::collect(self.factor.iter().zip(to_root).map(|(entry, x)| entry + x)))?;
        }
        Ok(moved)
    }

    pub(super) fn shift_mean(&mut self, shift: &[f64]) {
        self.mean.iter_mut().zip(shift).for_each(|(mean, shift)| *mean += shift);
    }

    /// The length of the shortest step that rounding does not hide.
    pub(super) fn resolution(&self) -> f64 {
        let rows = self.factor.chunks(self.dim()).zip(&self.mean).enumerate();
        rows.map(|(i, (row, mean))| (mean.abs() + norm(row)) / row[i] * f64::EPSILON).sum()
    }
}

fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}
