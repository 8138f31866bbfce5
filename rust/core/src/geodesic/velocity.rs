//! The logarithm and the Fisher norm.

use super::ends::Ends;
use super::tangent::Tangents;
use crate::batch::collect;
use crate::linalg::{Matrix, Vector, product, sum};
use crate::metric::fisher_rao::logarithm;
use crate::prepared::{Needs, Normal, Point, as_points};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{Driver, In, Out, Routine, Stage, Value};
use crate::{Error, Form, Gaussians, Result, Runtime};

/// (L⁻¹μ′, L⁻¹Σ′L⁻ᵀ)
#[inline(always)]
pub(super) fn whiten_velocity<V: Real, D: Dim>(
    at: In<Normal, V, D>,
    velocity: In<Point, V, D>,
) -> (Vector<V, D>, Matrix<V, D>) {
    let b = product(product(at.inverse(), velocity.matrix()).view(), at.inverse().t());
    (at.inverse().apply(velocity.mean()), Matrix::from_fn(at.d, |i, j| (b[(i, j)] + b[(j, i)]) * 0.5))
}

/// Writes the velocity as a point, whose status is half its squared norm.
struct Logarithm;

impl Stage for Logarithm {
    type First = Normal;
    type Second = Normal;
    type Output = Point;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), mut out: Out<Point, V, D>) {
        let (velocity, base) = logarithm(a, b);
        let base = base.view();
        let moving = a.equals(b).select(V::zero(), V::one());
        let mut covariance = product(product(base, velocity.covariance.view()).view(), base.t());
        covariance.update(|_, _, entry| entry * moving);
        out.set_symmetric(&base.apply(&velocity.mean), &covariance);
        *out.status() = velocity.status;
    }
}

/// The velocity at `a[i]` of the Fisher-Rao geodesic that reaches `b[i]` at t = 1. Its [`norm`] is the distance.
pub fn log(a: &Gaussians, b: &Gaussians, runtime: &Runtime) -> Result<Tangents<'static>> {
    let ends = Ends::new(a, b, 1, Needs::Inverse)?;
    let preparer = ends.preparer;
    let routine = Routine::new::<Logarithm>(preparer.backend);
    runtime.run(|| {
        let driver =
            Driver::new(preparer.layout, ends.len, preparer.nanoseconds() + ends.solver_nanoseconds(), |pairs, out| {
                let (from, to) = (preparer.paired(ends.a, pairs.clone())?, preparer.paired(ends.b, pairs.clone())?);
                routine.once(from.first_block(), to.first_block(), (), out);
                ends.require_solved(&out.lanes(Point::status())[..pairs.len()], |lane| pairs.start + lane)
            });
        let velocities = Tangents(driver.reporting().gaussians(Form::Covariance)?);
        velocities.check("v").map_err(|error| Error::out_of_range(format!("a velocity overflows: {error}")))?;
        Ok(velocities)
    })
}

struct Norm;

impl Stage for Norm {
    type First = Normal;
    type Second = Point;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, velocity: In<Point, V, D>, (): (), mut out: Out<Value, V, D>) {
        let (mean, mut covariance) = whiten_velocity(a, velocity);
        let rows = Vector::from_fn(a.d, |i| sum(0..a.d.get(), |j| covariance[(i, j)].abs()) + mean[i].abs());
        let scale = rows.largest().unit_scale();
        covariance.update(|_, _, entry| entry * scale);
        *out.value() =
            (mean.map(|entry| entry * scale).norm_squared() + covariance.view().norm_squared() * 0.5).sqrt() / scale;
    }
}

/// The Fisher norm √(μ′ᵀΣ⁻¹μ′ + ½ tr((Σ⁻¹Σ′)²)) of `v[i]` at `a[i]`.
pub fn norm(a: &Gaussians, v: &Tangents, runtime: &Runtime) -> Result<Vec<f64>> {
    let ends = Ends::new(a, &v.0, 1, Needs::Inverse)?;
    let preparer = ends.preparer;
    let routine = Routine::new::<Norm>(preparer.backend);
    collect(ends.len, runtime, |norms| {
        v.check("v")?;
        let driver = Driver::new(preparer.layout, ends.len, 2.0 * preparer.nanoseconds(), |pairs, out| {
            let at = preparer.paired(ends.a, pairs.clone())?;
            let velocities = as_points(preparer.layout, &v.0, pairs.len(), |lane| v.0.paired(pairs.start + lane));
            routine.once(at.first_block(), velocities.first_block(), (), out);
            let Some((pair, _)) = pairs.zip(out.values()).find(|(_, norm)| !norm.is_finite()) else { return Ok(()) };
            Err(Error::out_of_range(format!("the norm of v[{pair}] overflows")).blaming(ends.indices(pair)))
        });
        driver.map([(Value::value(), norms)])
    })
}
