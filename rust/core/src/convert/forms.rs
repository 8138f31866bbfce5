//! Checking Gaussians, and changing how they are written.

use super::noise::without_rounding;
use crate::error::require;
use crate::gaussians::{Form, Gaussians, Rounding};
use crate::linalg::{Matrix, gram};
use crate::prepared::{Needs, Normal, Point, Preparer, map_points};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Nothing, Out, Stage};
use crate::{Error, Result, Runtime, memory};

impl Gaussians<'_> {
    /// Which Gaussians are finite, symmetric and positive definite.
    pub fn is_valid(&self, runtime: &Runtime) -> Result<Vec<bool>> {
        runtime.run(|| Preparer::new(self.dim(), Needs::Inverse)?.validity(self))
    }

    /// Fails with [`Error::InvalidGaussian`] unless every Gaussian is valid.
    pub fn validate(&self, runtime: &Runtime) -> Result<()> {
        runtime.run(|| Preparer::new(self.dim(), Needs::Inverse)?.check(self.named("gaussians")))
    }

    /// The same Gaussians in another form, each with a mean and a matrix of its own.
    ///
    /// Factors and variances become covariances unchecked. A change to a factor takes singular matrices too, and any other change
    /// needs valid Gaussians.
    pub fn to_form(&self, form: Form, runtime: &Runtime) -> Result<Gaussians<'static>> {
        runtime.run(|| Ok(self.converted(form, "gaussians")?.pick(0..self.len())))
    }

    /// The `n × dim` diagonals of the covariances. Precisions must be valid.
    pub fn variances(&self, runtime: &Runtime) -> Result<Vec<f64>> {
        runtime.run(|| {
            let form = if self.form() == Form::Precision { Form::Cholesky } else { self.form() };
            let (given, d) = (self.converted(form, "gaussians")?, self.dim());
            Ok(memory::collect((0..self.len().saturating_mul(d)).map(|k| given.diagonal(k / d, k % d))))
        })
    }

    /// The batches one after another. Mixed forms become square roots if any is a factor, else covariances.
    ///
    /// If their forms or [roundings](Rounding) differ, a matrix that is singular in its own precision is moved, by about
    /// its rounding, to be singular in double precision.
    pub fn concatenate(batches: &[&Gaussians], runtime: &Runtime) -> Result<Gaussians<'static>> {
        require!(!batches.is_empty(), "expected at least one batch of Gaussians to concatenate");
        let form = match batches[0].form() {
            form if batches.iter().all(|batch| batch.form() == form) => form,
            _ if batches.iter().any(|batch| batch.form().is_factor()) => Form::Root,
            _ => Form::Covariance,
        };
        let rounding = batches[0].rounding();
        let alike = batches.iter().all(|batch| (batch.form(), batch.rounding()) == (form, rounding));
        runtime.run(|| {
            let (d, len) =
                (batches[0].dim(), batches.iter().fold(0, |len: usize, batch| len.saturating_add(batch.len())));
            let (mut means, mut matrices) = (Vec::new(), Vec::new());
            memory::reserve(&mut means, len.saturating_mul(d));
            memory::reserve(&mut matrices, len.saturating_mul(form.matrix_len(d)));
            for batch in batches {
                batch.require_dim(d)?;
                let batch = if alike { batch.borrowed() } else { without_rounding(batch)? };
                batch.converted(form, "gaussians")?.append_to(&mut means, &mut matrices);
            }
            let all = Gaussians::broadcast(form, d, (means, &[len]), (matrices, &[len]), &[len])?;
            Ok(all.with_rounding(if alike { rounding } else { Rounding::Double }))
        })
    }

    pub(crate) fn converted(&self, form: Form, argument: &'static str) -> Result<Gaussians<'_>> {
        if form == self.form() || (self.form(), form) == (Form::Cholesky, Form::Root) {
            return Ok(self.read_as(form));
        }
        require!(
            form != Form::Diagonal,
            "expected a diagonal batch, not one of the form {}; variances() gives its diagonals",
            self.form()
        );
        if (self.form(), form) == (Form::Diagonal, Form::Covariance) {
            let mut full = Gaussians::zeros(form, self.dim(), self.len());
            for (index, (mean, matrix)) in full.items_mut().enumerate() {
                mean.copy_from_slice(self.mean(index));
                matrix
                    .iter_mut()
                    .step_by(self.dim() + 1)
                    .zip(self.matrix(index))
                    .for_each(|(entry, &own)| *entry = own);
            }
            return Ok(full.with_rounding(self.rounding()));
        }
        if self.form().is_factor() && form == Form::Covariance {
            return map_points::<Square>(self, form, ());
        }
        let needs = if form.is_factor() { Needs::Factor } else { Needs::Inverse };
        Preparer::new(self.dim(), needs)?.drive::<Rewrite>(self.named(argument), form).gaussians(form)
    }

    /// Reports a computed Gaussian that is not valid; `name` says which result stands at an index.
    pub(crate) fn require_representable(&self, needs: Needs, name: impl Fn(usize) -> String) -> Result<()> {
        Preparer::new(self.dim(), needs)?.check(self.named("result")).map_err(|error| match error {
            Error::InvalidGaussian { index, defect, .. } => {
                Error::out_of_range(format!("double precision cannot hold {}: it {defect}", name(index)))
            }
            other => other,
        })
    }
}

struct Square;

impl Stage for Square {
    type First = Point;
    type Second = Nothing;
    type Output = Point;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Point, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Point, V, D>) {
        out.set_symmetric(given.mean(), &gram(given.matrix()));
    }
}

struct Rewrite;

impl Stage for Rewrite {
    type First = Normal;
    type Second = Nothing;
    type Output = Point;
    type Setting = Form;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, _: In<Nothing, V, D>, form: Form, mut out: Out<Point, V, D>) {
        let root = if form == Form::Precision { normal.inverse().t() } else { normal.factor() };
        if form.is_factor() {
            out.set(normal.mean(), &Matrix::from_fn(normal.d, |i, j| root[(i, j)]));
        } else {
            out.set_symmetric(normal.mean(), &gram(root));
        }
    }
}
