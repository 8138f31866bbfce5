//! Solved curves for one block of pairs, behind an interface that is compiled once.

use super::Curve;
use super::curves::{Local, Path, between, from_velocity, local};
use super::tangent::whiten_velocity;
use crate::Form;
use crate::linalg::{Matrix, Vector, gram, invert_lower, product, triangularize};
use crate::metric::divergence::jeffreys;
use crate::prepared::{Layout, Needs, Normal, Point};
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Mask, Pooled, Real, Visitor, as_lanes, as_lanes_mut, as_scalars, carries_token, simd};

/// What the second block holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// The far ends, prepared.
    End(Curve),
    /// Velocities, as points.
    Velocity,
}

pub(super) trait Tracer {
    /// NaN in the lanes where the solver did not converge.
    fn status(&self) -> &[f64];
    /// Writes a block of points, whose status is NaN where the curve has left the cone.
    fn point(&self, times: &[f64], form: Form, out: &mut [f64]);
    /// Σ √D_J over `count` of the `steps` steps, from the step `first` in each lane.
    fn jeffreys_sum(&self, first: &[f64], count: usize, steps: usize, out: &mut [f64]);
}

pub(super) fn trace<'a>(backend: Backend, target: Target, a: &'a [f64], b: &'a [f64]) -> Box<dyn Tracer + 'a> {
    backend.visit::<Solve>()(backend.dim, target, a, b)
}

struct Solve;

impl Visitor for Solve {
    type Output = for<'a> fn(usize, Target, &'a [f64], &'a [f64]) -> Box<dyn Tracer + 'a>;
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |dim, target, a, b| Box::new(solve(Normal::new(D::new(dim), as_lanes::<V>(a)), as_lanes(b), target))
    }
}

struct Traced<'a, V: Real, D: Dim> {
    start: Normal<'a, V, D>,
    path: Path<V, D>,
    /// The far end, or the path for negative times.
    rest: Result<Normal<'a, V, D>, Path<V, D>>,
}

carries_token!(Traced<'_, V, D>);

#[simd]
fn solve<'a, V: Real, D: Dim>(start: Normal<'a, V, D>, second: &'a [V], target: Target) -> Traced<'a, V, D> {
    if let Target::End(curve) = target {
        let end = Normal::new(start.d, second);
        return Traced { start, path: between(start, end, curve), rest: Ok(end) };
    }
    let (mean, covariance) = whiten_velocity(start, second);
    let backwards = from_velocity(start, &mean.map(|x| -x), Matrix::from_fn(start.d, |i, j| -covariance[(i, j)]));
    Traced { start, path: from_velocity(start, &mean, covariance), rest: Err(backwards) }
}

impl<V: Real, D: Dim> Tracer for Traced<'_, V, D> {
    fn status(&self) -> &[f64] {
        as_scalars(std::slice::from_ref(&self.path.status))
    }

    fn point(&self, times: &[f64], form: Form, out: &mut [f64]) {
        write_point(self, &as_lanes(times)[0], form, as_lanes_mut(out));
    }

    fn jeffreys_sum(&self, first: &[f64], count: usize, steps: usize, out: &mut [f64]) {
        sum_steps(self, &as_lanes(first)[0], count, steps, &mut as_lanes_mut(out)[0]);
    }
}

#[simd]
fn global<V: Real, D: Dim>(path: &Path<V, D>, origin: &[V], t: V) -> Local<V, D> {
    let Local { mean, root, inside } = local(path, t);
    let offset = path.base.view().apply(&mean);
    Local {
        mean: Vector::from_fn(mean.d, |i| origin[i] + offset[i]),
        root: product(path.base.view(), root.view()),
        inside,
    }
}

#[simd]
fn write_point<V: Real, D: Dim>(traced: &Traced<V, D>, &t: &V, form: Form, out: &mut [V]) {
    let origin = traced.start.mean();
    let mut point = global(&traced.path, origin, t);
    match &traced.rest {
        Ok(end) if t.eq(1.0).any() => point.replace(t.eq(1.0), end.mean(), end.factor().to_matrix()),
        Err(backwards) if t.lt(0.0).any() => {
            let before = global(backwards, origin, -t);
            point.replace(t.lt(0.0), &before.mean, before.root);
        }
        _ => {}
    }
    if t.eq(0.0).any() {
        point.replace(t.eq(0.0), origin, traced.start.factor().to_matrix());
    }
    if form.is_factor() {
        Point::write(out, &point.mean, &point.root);
    } else {
        Point::write_symmetric(out, &point.mean, &gram(point.root.view()));
    }
    out[0] = V::zero().only_if(point.inside);
}

/// The divergence ignores affine maps, so the points stay in their local coordinates.
#[simd]
fn sum_steps<V: Real, D: Dim>(traced: &Traced<V, D>, &first: &V, count: usize, steps: usize, total: &mut V) {
    let d = traced.start.d;
    let layout = Layout::of::<V, D>(d);
    let [mut before, mut after] = [(); 2].map(|()| Pooled::<V>::lanes(layout.slots(Needs::Inverse)));
    *total = V::zero();
    for k in 0..=count {
        if k % 64 == 63 {
            checkpoint();
        }
        let step = first + k as f64;
        let Local { mean, mut root, .. } = local(&traced.path, step.min(steps as f64) / V::splat(steps as f64));
        triangularize(&mut root, None);
        Point::write(&mut after, &mean, &root);
        invert_lower(root.lower()).store(&mut after[layout.inverse()..]);
        if k > 0 {
            let length = jeffreys(Normal::new(d, &before), Normal::new(d, &after)).sqrt();
            *total += step.le(steps as f64).select(length, V::zero());
        }
        std::mem::swap(&mut before, &mut after);
    }
    if let Ok(end) = traced.rest {
        *total = traced.start.equals(end).select(V::zero(), *total);
    }
}
