//! Velocities: the logarithm and the Fisher norm.

use std::borrow::Cow;

use super::drivers::{require_solved, solver_nanoseconds};
use super::lifted::connect;
use crate::batch::collect;
use crate::error::require;
use crate::linalg::{Matrix, Vector, product};
use crate::prepared::{ASYMMETRY, Needs, Normal, Point, Preparer, Routine, Stage, diagnose};
use crate::runtime::{advance, for_each, foresee, ranges, task_len};
use crate::simd::{Dim, Elementary, Mask, Pooled, Real, simd};
use crate::{Defect, Error, Form, Gaussians, Result, Runtime};

/// A batch of velocities (μ′, Σ′), stored like [`Gaussians`]. Each Σ′ is symmetric, and may have any sign.
#[derive(Clone, Debug)]
pub struct Tangents<'a>(pub(super) Gaussians<'a>);

impl<'a> Tangents<'a> {
    /// From `n × dim` and `n × dim × dim` rates of change. Either may instead hold one item that all share.
    pub fn new(dim: usize, means: impl Into<Cow<'a, [f64]>>, covariances: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Gaussians::new(dim, means, covariances).map(Self)
    }

    /// As [`Gaussians::broadcast`].
    pub fn broadcast(
        dim: usize,
        means: (&'a [f64], &[usize]),
        covariances: (&'a [f64], &[usize]),
        shape: &[usize],
    ) -> Result<Self> {
        Gaussians::broadcast(Form::Covariance, dim, means, covariances, shape).map(Self)
    }

    /// The number of velocities.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// μ′. Panics if the index is out of range.
    pub fn mean(&self, index: usize) -> &[f64] {
        self.0.mean(index)
    }

    /// Σ′, row-major. Panics if the index is out of range.
    pub fn covariance(&self, index: usize) -> &[f64] {
        self.0.matrix(index)
    }

    /// As [`Gaussians::into_parts`].
    pub fn into_parts(self) -> (Vec<f64>, Vec<f64>) {
        self.0.into_parts()
    }

    pub(super) fn check(&self) -> Result<()> {
        for_each(ranges(self.len(), task_len(4.0 * self.0.dim().pow(2) as f64)), |mut task| {
            task.try_for_each(|index| self.check_one(index))
        })
    }

    fn check_one(&self, index: usize) -> Result<()> {
        let defect = diagnose::surface_defect(&self.0, index).filter(|&defect| match defect {
            // The diagonal of a velocity may be zero, so asymmetry is measured against its largest entry.
            Defect::Asymmetric => {
                let (matrix, d) = (self.covariance(index), self.0.dim());
                let limit = ASYMMETRY * matrix.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
                (0..d * d).any(|k| (matrix[k] - matrix[k % d * d + k / d]).abs() > limit)
            }
            other => other != Defect::Magnitude,
        });
        require!(defect.is_none(), "v[{index}] {}", defect.map(|defect| defect.to_string()).unwrap_or_default());
        Ok(())
    }
}

/// (L⁻¹μ′, L⁻¹Σ′L⁻ᵀ)
#[inline(always)]
pub(super) fn whiten_velocity<V: Real, D: Dim>(at: Normal<V, D>, velocity: &[V]) -> (Vector<V, D>, Matrix<V, D>) {
    let velocity = Point::read(at.d, velocity);
    let b = product(product(at.inverse(), velocity.matrix).view(), at.inverse().t());
    (at.inverse().apply(velocity.mean), Matrix::from_fn(at.d, |i, j| (b[(i, j)] + b[(j, i)]) * 0.5))
}

/// Writes the velocity as a point, whose status is half its squared norm.
struct Logarithm;

impl Stage for Logarithm {
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], (): (), out: &mut [V]) {
        let b = Normal::new(a.d, b);
        let connection = connect(a, b);
        let (base, moving) = (connection.base.view(), a.equals(b).select(V::zero(), V::one()));
        let (mean, covariance) = connection.curve.velocity();
        let mut covariance = product(product(base, covariance.view()).view(), base.t());
        covariance.update(|_, _, entry| entry * moving);
        Point::write_symmetric(out, &base.apply(&mean), &covariance);
        out[0] = connection.status;
    }
}

/// The velocity at `a[i]` of the Fisher-Rao geodesic that reaches `b[i]` at t = 1. Its [`norm`] is the distance.
pub fn log(a: &Gaussians, b: &Gaussians, runtime: &Runtime) -> Result<Tangents<'static>> {
    let len = a.pair_count(b)?;
    runtime.run(|| {
        let preparer = Preparer::new(a.dim(), Needs::Inverse)?;
        let routine = Routine::new::<Logarithm>(preparer.backend);
        foresee(len);
        let outcome = preparer.points(Form::Covariance, len, solver_nanoseconds(&preparer), |pairs, out| {
            let (from, to) = (preparer.paired(a, pairs.clone())?, preparer.paired(b, pairs.clone())?);
            routine.once((), [from.block(0), to.block(0)], out);
            advance(pairs.len());
            require_solved(&out[..pairs.len()], |lane| pairs.start + lane)
        });
        let velocities = Tangents(preparer.explain(outcome, &[(a, "a"), (b, "b")])?);
        velocities.check().map_err(|error| Error::OutOfRange(format!("a velocity overflows: {error}")))?;
        Ok(velocities)
    })
}

struct Norm;

impl Stage for Norm {
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, velocity: &[V], (): (), out: &mut [V]) {
        let (mean, mut covariance) = whiten_velocity(a, velocity);
        let rows =
            Vector::from_fn(a.d, |i| crate::linalg::sum(0..a.d.get(), |j| covariance[(i, j)].abs()) + mean[i].abs());
        let scale = rows.largest().unit_scale();
        covariance.update(|_, _, entry| entry * scale);
        out[0] =
            (mean.map(|entry| entry * scale).norm_squared() + covariance.view().norm_squared() * 0.5).sqrt() / scale;
    }
}

/// The Fisher norm √(μ′ᵀΣ⁻¹μ′ + ½ tr((Σ⁻¹Σ′)²)) of `v[i]` at `a[i]`.
pub fn norm(a: &Gaussians, v: &Tangents, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(a.pair_count(&v.0)?, runtime, |out| {
        v.check()?;
        let preparer = Preparer::new(a.dim(), Needs::Inverse)?;
        let (copier, routine) =
            (Preparer::on(preparer.backend, Needs::Nothing), Routine::new::<Norm>(preparer.backend));
        let step = preparer.task_len(preparer.nanoseconds());
        let outcome = for_each(ranges(out.len(), step).zip(out.chunks_mut(step)), |(pairs, out)| {
            let (at, velocities) = (preparer.paired(a, pairs.clone())?, copier.paired(&v.0, pairs.clone())?);
            let count = pairs.len().div_ceil(at.width);
            let mut norms = Pooled::doubles(count * at.width);
            routine.repeatedly(
                (),
                count,
                [at.blocks(0..count), velocities.blocks(0..count)],
                [at.slots, velocities.slots],
                &mut norms,
            );
            out.copy_from_slice(&norms[..pairs.len()]);
            match out.iter().position(|norm| !norm.is_finite()) {
                Some(k) => Err(Error::OutOfRange(format!("the norm of v[{}] overflows", pairs.start + k))),
                None => Ok(()),
            }
        });
        preparer.explain(outcome, &[(a, "a")])
    })
}
