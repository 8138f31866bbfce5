//! Solved curves for one block of pairs, behind an interface that is compiled once.

use super::curve::Curve;
use super::local::Local;
use super::path::{Path, between, from_velocity, local};
use super::velocity::whiten_velocity;
use crate::Form;
use crate::linalg::{Matrix, Vector, gram, invert_lower, product, triangularize};
use crate::metric::jeffreys::jeffreys;
use crate::prepared::{Needs, Normal, Point};
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Mask, Pooled, Real, Visitor, as_lanes, as_lanes_mut, as_scalars, carries_token, simd};
use crate::stage::{Blocks, In, Layout, Out, Source, Value};

/// A pair is solved once for this many points or steps in each lane. More are shared between threads.
pub(super) const POINTS_PER_SOLVE: usize = 1024;

/// A smaller variance is not valid, so on its way to zero it is rounded to that.
const LEAST_VARIANCE: f64 = 1e-290;

/// Where the curves go.
#[derive(Clone, Copy)]
pub(super) enum Target<'a, 'v> {
    End(Curve, Source<'a, Normal>),
    Velocity(&'v Blocks<Point>),
}

pub(super) trait Tracer {
    /// NaN in the lanes where the solver did not converge.
    fn status(&self) -> &[f64];
    /// Writes a block of points, whose status is NaN where the curve has left the cone.
    fn point(&self, times: &Blocks<Value>, form: Form, out: &mut Blocks<Point>);
    /// Σ √D_J over `count` of the `steps` steps, from the step `first` in each lane.
    fn jeffreys_sum(&self, first: &Blocks<Value>, count: usize, steps: usize, out: &mut Blocks<Value>);
}

pub(super) fn trace<'a>(backend: Backend, starts: Source<'a, Normal>, target: Target<'a, '_>) -> Box<dyn Tracer + 'a> {
    backend.visit::<Solve>()(backend.dim, starts, target)
}

struct Solve;

impl Visitor for Solve {
    type Output = for<'a> fn(usize, Source<'a, Normal>, Target<'a, '_>) -> Box<dyn Tracer + 'a>;
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |dim, starts, target| Box::new(solve(starts.read::<V, D>(D::new(dim)), target))
    }
}

struct Traced<'a, V: Real, D: Dim> {
    start: In<'a, Normal, V, D>,
    path: Path<V, D>,
    rest: Rest<'a, V, D>,
}

enum Rest<'a, V: Real, D: Dim> {
    End(In<'a, Normal, V, D>),
    /// The path for negative times.
    Backwards(Path<V, D>),
}

carries_token!(Traced<'_, V, D>);

#[simd]
fn solve<'a, V: Real, D: Dim>(start: In<'a, Normal, V, D>, target: Target<'a, '_>) -> Traced<'a, V, D> {
    match target {
        Target::End(curve, ends) => {
            let end = ends.read(start.d);
            Traced { start, path: between(start, end, curve), rest: Rest::End(end) }
        }
        Target::Velocity(velocities) => {
            let (mean, covariance) = whiten_velocity(start, velocities.first_block().read(start.d));
            let backwards =
                from_velocity(start, &mean.map(|x| -x), Matrix::from_fn(start.d, |i, j| -covariance[(i, j)]));
            Traced { start, path: from_velocity(start, &mean, covariance), rest: Rest::Backwards(backwards) }
        }
    }
}

impl<V: Real, D: Dim> Tracer for Traced<'_, V, D> {
    fn status(&self) -> &[f64] {
        as_scalars(std::slice::from_ref(&self.path.status))
    }

    fn point(&self, times: &Blocks<Value>, form: Form, out: &mut Blocks<Point>) {
        write_point(self, &as_lanes(times.values())[0], form, Out::new(self.start.d, as_lanes_mut(out.values_mut())));
    }

    fn jeffreys_sum(&self, first: &Blocks<Value>, count: usize, steps: usize, out: &mut Blocks<Value>) {
        sum_steps(self, &as_lanes(first.values())[0], count, steps, &mut as_lanes_mut(out.values_mut())[0]);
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
fn write_point<V: Real, D: Dim>(traced: &Traced<V, D>, &t: &V, form: Form, mut out: Out<Point, V, D>) {
    let origin = traced.start.mean();
    let mut point = global(&traced.path, origin, t);
    match &traced.rest {
        Rest::End(end) if t.eq(1.0).any() => point.replace(t.eq(1.0), end.mean(), end.factor().to_matrix()),
        Rest::Backwards(backwards) if t.lt(0.0).any() => {
            let before = global(backwards, origin, -t);
            point.replace(t.lt(0.0), &before.mean, before.root);
        }
        _ => {}
    }
    if t.eq(0.0).any() {
        point.replace(t.eq(0.0), origin, traced.start.factor().to_matrix());
    }
    if form.is_factor() {
        out.set(&point.mean, &point.root);
    } else {
        if traced.path.may_be_singular() {
            let variances = Vector::from_fn(point.root.d, |i| point.root.view().row_norm_squared(i));
            point.root.update(|i, _, entry| variances[i].lt(LEAST_VARIANCE).select(V::zero(), entry));
        }
        out.set_symmetric(&point.mean, &gram(point.root.view()));
    }
    *out.status() = V::zero().only_if(point.inside);
}

/// The divergence ignores affine maps, so the points stay in their local coordinates.
#[simd]
fn sum_steps<V: Real, D: Dim>(traced: &Traced<V, D>, &first: &V, count: usize, steps: usize, total: &mut V) {
    let d = traced.start.d;
    let layout = Layout::of::<V, D>(d);
    let [mut before, mut after] = [(); 2].map(|()| Pooled::<V>::lanes(Needs::Inverse.slots(layout)));
    *total = V::zero();
    for k in 0..=count {
        if k % 64 == 63 {
            checkpoint();
        }
        let step = first + k as f64;
        let Local { mean, mut root, .. } = local(&traced.path, step.min(steps as f64) / V::splat(steps as f64));
        triangularize(&mut root, None);
        let mut point = Out::<Normal, V, D>::new(d, &mut after);
        point.mean().copy_from_slice(&mean);
        point.factor().set(&root);
        point.inverse().set(&invert_lower(root.lower()));
        if k > 0 {
            let length = jeffreys(In::new(d, &before), In::new(d, &after)).sqrt();
            *total += step.le(steps as f64).select(length, V::zero());
        }
        std::mem::swap(&mut before, &mut after);
    }
    if let Rest::End(end) = traced.rest {
        *total = traced.start.equals(end).select(V::zero(), *total);
    }
}
