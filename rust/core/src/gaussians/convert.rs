//! Checking Gaussians, and changing how they are written.

use super::{Form, Gaussians};
use crate::error::require;
use crate::linalg::{Matrix, gram};
use crate::prepared::{Needs, Normal, Point, Preparer, Stage};
use crate::simd::{Dim, Real, simd};
use crate::{Error, Result, Runtime, memory};

impl Gaussians<'_> {
    /// Which Gaussians are finite, symmetric and positive definite.
    pub fn is_valid(&self, runtime: &Runtime) -> Result<Vec<bool>> {
        runtime.run(|| Preparer::new(self.dim, Needs::Inverse)?.validity(self))
    }

    /// Fails with [`Error::InvalidGaussian`] unless every Gaussian is valid.
    pub fn validate(&self, runtime: &Runtime) -> Result<()> {
        runtime.run(|| Preparer::new(self.dim, Needs::Inverse)?.check(self, "gaussians"))
    }

    /// The same Gaussians in another form, each with a mean and a matrix of its own.
    ///
    /// Factors become covariances unchecked. A change to a factor takes singular matrices too, and any other change
    /// needs valid Gaussians.
    pub fn to_form(&self, form: Form, runtime: &Runtime) -> Result<Gaussians<'static>> {
        runtime.run(|| Ok(self.converted(form, "gaussians")?.pick(0..self.len)))
    }

    pub(crate) fn converted(&self, form: Form, argument: &'static str) -> Result<Gaussians<'_>> {
        if form == self.form || (self.form, form) == (Form::Cholesky, Form::Root) {
            return Ok(Gaussians { form, ..self.borrowed() });
        }
        if self.form.is_factor() && form == Form::Covariance {
            return Preparer::new(self.dim, Needs::Nothing)?.map::<Square>(self, argument, form, ());
        }
        let needs = if form.is_factor() { Needs::Factor } else { Needs::Inverse };
        Preparer::new(self.dim, needs)?.map::<Rewrite>(self, argument, form, form)
    }

    /// Reports a computed Gaussian that is not valid; `name` says which result stands at an index.
    pub(crate) fn require_representable(&self, name: impl Fn(usize) -> String) -> Result<()> {
        Preparer::new(self.dim, Needs::Inverse)?.check(self, "result").map_err(|error| match error {
            Error::InvalidGaussian { index, defect, .. } => {
                Error::OutOfRange(format!("double precision cannot hold {}: it {defect}", name(index)))
            }
            other => other,
        })
    }
}

struct Square;

impl Stage for Square {
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: Normal<V, D>, _: &[V], (): (), out: &mut [V]) {
        let given = Point::read(given.d, given.slots);
        Point::write_symmetric(out, given.mean, &gram(given.matrix));
    }
}

struct Rewrite;

impl Stage for Rewrite {
    type Setting = Form;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: Normal<V, D>, _: &[V], form: Form, out: &mut [V]) {
        let root = if form == Form::Precision { normal.inverse().t() } else { normal.factor() };
        if form.is_factor() {
            Point::write(out, normal.mean(), &Matrix::from_fn(normal.d, |i, j| root[(i, j)]));
        } else {
            Point::write_symmetric(out, normal.mean(), &gram(root));
        }
    }
}

/// Calvo and Oller's embedding [[Σ + aμμᵀ, aμ], [aμᵀ, a]] of each Gaussian, as row-major SPD matrices of size d + 1.
pub fn embed(gaussians: &Gaussians, a: f64, runtime: &Runtime) -> Result<Vec<f64>> {
    require!(a > 0.0 && a.is_finite(), "expected a positive, finite a, not {a}");
    runtime.run(|| {
        memory::ensure_room(gaussians.len.saturating_mul((gaussians.dim + 1).pow(2)));
        gaussians.validate(runtime)?;
        let (gaussians, d) = (gaussians.converted(Form::Covariance, "gaussians")?, gaussians.dim);
        let mut matrices: Vec<f64> = memory::zeros(gaussians.len.saturating_mul((d + 1) * (d + 1)));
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
                return Err(Error::OutOfRange(format!("the embedding of Gaussian {index} overflows")));
            }
        }
        Ok(matrices)
    })
}

/// The Gaussians of dimension `size − 1` that row-major SPD matrices stand for. It undoes [`embed`], for any `a`.
pub fn unembed(size: usize, matrices: &[f64], runtime: &Runtime) -> Result<Gaussians<'static>> {
    require!(size >= 2, "expected matrices of size 2 or more, not {size}");
    runtime.run(|| {
        let matrices = crate::spd::Matrices::new(size, matrices)?.0;
        Preparer::new(size, Needs::Factor)?.check(&matrices, "matrices")?;
        let d = size - 1;
        let mut gaussians = Gaussians::zeros(Form::Covariance, d, matrices.len);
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
        Preparer::new(d, Needs::Inverse)?.check(&gaussians, "matrices")?;
        Ok(gaussians)
    })
}
