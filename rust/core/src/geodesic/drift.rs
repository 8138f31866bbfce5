//! How far the rounding of a velocity moves the points of its geodesic.
//!
//! At worst the drift grows as e to the length, but along many geodesics, such as changes of scale, it does not grow.
//! So where the worst would be too much, the velocity's last digits are changed and the geodesic is followed again.

use super::tracer::{Target, Tracer, trace};
use super::velocity::whiten_velocity;
use crate::Form;
use crate::linalg::{Matrix, ROUNDING, Vector, gram, invert_lower, product, sum, triangularize};
use crate::prepared::{Normal, Point};
use crate::simd::{Backend, Dim, Elementary, Mask, Real, simd};
use crate::stage::{Blocks, In, Layout, Out, Routine, Source, Stage, Value, triangle};

/// The relative change to each entry, at most. It is what a velocity that was computed may be off by.
const NUDGE: f64 = 32.0 * ROUNDING;
/// The same for each whitened entry, relative to the speed. A logarithm comes from an iteration, and is no better.
const WHITENED_NUDGE: f64 = 32.0 * NUDGE;
/// A whitened entry is taken to be off by at most so many times itself, so that the zeros of a change of scale stay
/// harmless. A logarithm whose mean stands still needed no iteration, and its small entries are better.
const MOST_TIMES_ITSELF: f64 = 1e6;
const MOST_TIMES_WITH_A_STILL_MEAN: f64 = 16.0;
/// The Fisher-Rao distance by which the nudges may move a point.
const LARGEST_DRIFT: f64 = 0.01;
/// Entry k is nudged by the cosine of k times this angle, and then by the sine, so no two entries go together twice.
const GOLDEN_ANGLE: f64 = 2.399963229728653;

/// The check for one block of geodesics.
pub(super) struct Drift<'a> {
    backend: Backend,
    horizons: Blocks<Value>,
    /// Empty if no time is beyond a horizon.
    nudged: Vec<Box<dyn Tracer + 'a>>,
}

impl<'a> Drift<'a> {
    pub fn new(backend: Backend, starts: Source<'a, Normal>, velocities: &Blocks<Point>, times: &[f64]) -> Self {
        let mut horizons = Blocks::unset(backend.width, Layout::new(backend));
        Routine::new::<Horizon>(backend).once(starts, velocities.first_block(), (), &mut horizons);
        let latest = times.iter().fold(0.0, |latest, t| t.abs().max(latest));
        let mut nudged = Vec::new();
        if horizons.values().iter().any(|&horizon| latest > horizon) {
            for wave in [f64::cos, f64::sin] {
                let mut changed = Blocks::unset(backend.width, horizons.layout);
                Routine::new::<Nudge>(backend).once(starts, velocities.first_block(), wave, &mut changed);
                nudged.push(trace(backend, starts, Target::Velocity(&changed)));
            }
        }
        Self { backend, horizons, nudged }
    }

    /// The first lane whose point the velocity does not determine.
    pub fn first_lost(&self, tracer: &dyn Tracer, times: &Blocks<Value>) -> Option<usize> {
        let doubtful = |lane: usize| times.values()[lane].abs() > self.horizons.values()[lane];
        let mut lanes = 0..self.backend.width;
        if !lanes.clone().any(doubtful) {
            return None;
        }
        let point_of = |tracer: &dyn Tracer| {
            let mut point = Blocks::unset(times.len, times.layout);
            tracer.point(times, Form::Root, &mut point);
            point
        };
        let own = point_of(tracer);
        let gaps = Vec::from_iter(self.nudged.iter().map(|nudged| {
            let mut gaps = Blocks::unset(times.len, times.layout);
            Routine::new::<Gap>(self.backend).once(own.first_block(), point_of(&**nudged).first_block(), (), &mut gaps);
            gaps
        }));
        lanes.find(|&lane| doubtful(lane) && !gaps.iter().all(|gaps| gaps.values()[lane] <= LARGEST_DRIFT))
    }
}

/// Changes each entry by a share of itself, and each whitened entry by a share of the speed.
struct Nudge;

impl Stage for Nudge {
    type First = Normal;
    type Second = Point;
    type Output = Point;
    type Setting = fn(f64) -> f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        a: In<Normal, V, D>,
        velocity: In<Point, V, D>,
        wave: Self::Setting,
        mut out: Out<Point, V, D>,
    ) {
        let n = a.d.get();
        let share = |entry: usize| wave((entry + 1) as f64 * GOLDEN_ANGLE);
        let of_matrix = |i: usize, j: usize| n + triangle(i.max(j)) + i.min(j);
        let (mean, mut covariance) = whiten_velocity(a, velocity);
        let speed = speed(&mean, &covariance);
        let times =
            mean.norm_squared().eq(0.0).select(V::splat(MOST_TIMES_WITH_A_STILL_MEAN), V::splat(MOST_TIMES_ITSELF));
        let step = |entry: V, number: usize| (speed * WHITENED_NUDGE).min(entry.abs() * times) * share(number);
        let mean = a.factor().apply(&Vector::from_fn(a.d, |i| step(mean[i], i)));
        covariance.update(|i, j, entry| step(entry, of_matrix(i, j)));
        let mut covariance = product(product(a.factor(), covariance.view()).view(), a.factor().t());
        covariance.update(|i, j, change| velocity.matrix()[(i, j)] * (1.0 + NUDGE * share(of_matrix(i, j))) + change);
        out.set(&Vector::from_fn(a.d, |i| velocity.mean()[i] * (1.0 + NUDGE * share(i)) + mean[i]), &covariance);
        *out.status() = V::zero();
    }
}

#[inline(always)]
fn speed<V: Real, D: Dim>(mean: &Vector<V, D>, covariance: &Matrix<V, D>) -> V {
    (mean.norm_squared() + covariance.view().norm_squared() * 0.5).sqrt()
}

/// The time up to which even the worst drift is small enough. No curvature is below −1.
struct Horizon;

impl Stage for Horizon {
    type First = Normal;
    type Second = Point;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, velocity: In<Point, V, D>, (): (), mut out: Out<Value, V, D>) {
        let n = a.d.get();
        let (mean, covariance) = whiten_velocity(a, velocity);
        let speed = speed(&mean, &covariance);
        // The entries of |L⁻¹||μ′| and |L⁻¹||Σ′||L⁻ᵀ|, added up.
        let reach = Vector::from_fn(a.d, |j| sum(j..n, |i| a.inverse()[(i, j)].abs()));
        let mut rounding = speed * (n as f64 * WHITENED_NUDGE / NUDGE);
        for i in 0..n {
            rounding +=
                reach[i] * (velocity.mean()[i].abs() + sum(0..n, |j| velocity.matrix()[(i, j)].abs() * reach[j]));
        }
        *out.value() = (speed / rounding * (LARGEST_DRIFT / NUDGE)).max(1.0).ln() / speed;
    }
}

/// The distance between two close points, which hold roots.
struct Gap;

impl Stage for Gap {
    type First = Point;
    type Second = Point;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Point, V, D>, b: In<Point, V, D>, (): (), mut out: Out<Value, V, D>) {
        let mut factor = a.matrix().to_matrix();
        triangularize(&mut factor, None);
        let inverse = invert_lower(factor.lower());
        let mean = inverse.lower().apply(&Vector::from_fn(a.d, |i| b.mean()[i] - a.mean()[i]));
        let whitened = gram(product(inverse.lower(), b.matrix()).view());
        let change = Matrix::from_fn(a.d, |i, j| whitened[(i.max(j), i.min(j))] - if i == j { 1.0 } else { 0.0 });
        *out.value() = (mean.norm_squared() + change.view().norm_squared() * 0.5).sqrt();
    }
}
