//! Damped Newton descent on the fibre, from one start or several.

use super::Fibre;
use super::conjugate_gradients::Basis;
use super::newton::{Trust, step};
use super::starts::Starts;
use crate::linalg::{CONVERGED_COSINE, Matrix};
use crate::simd::{Dim, Mask, Real, simd};

/// The steps that each start gets. A descent that needs more is crawling along a narrow valley, whose end is usually
/// beside another start.
const TRIAL_STEPS: usize = 60;
/// The same, while it is still above the best so far.
const LOSING_STEPS: usize = 20;
/// Along such a valley the descent leaps, and then has this many steps to find the floor again.
const STEPS_PER_LEAP: usize = 40;
const MAX_LEAPS: usize = 200;
/// A pair that needs more would hold up the other lanes of the fast stage.
const QUICK_STEPS: usize = 10;
const STEPS_PER_BASIS: usize = 4;
const MOST_OTHER_STARTS: usize = 4;
/// No second geodesic has been seen while the largest tᵢ was below 7.
const OTHER_STARTS_BEYOND: f64 = 6.0;
/// How far the minimum near a start may be below the start's estimate, in units of √f.
const ESTIMATE_MARGIN: f64 = 1.25;
/// The start is wrong by at most about f² relative to f, which below this is nothing.
const CLOSE: f64 = 1e-8;

/// What the descent is for, which decides when it stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The value at Ω = 0.
    Bound,
    /// The least value. The last step is folded into it without being taken, which leaves a third-order error.
    Length,
    /// The same, but NaN where one start is not enough, so that such pairs can be gathered into full vectors.
    LengthFromOneStart,
    /// The place of the least value.
    Direction,
}

pub(crate) struct Minimum<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    /// f = Σ tᵢ². NaN if the descent did not converge, and infinite if K is beyond the range of doubles.
    pub value: V,
    largest_t: V,
    unfinished: V::Mask,
}

impl<V: Real, D: Dim> Minimum<V, D> {
    #[inline(always)]
    fn may_lose_to(&self, estimate: V) -> V::Mask {
        estimate.lt(self.value + self.value.sqrt() * ESTIMATE_MARGIN)
    }

    #[inline(always)]
    fn replace(&mut self, lanes: V::Mask, other: &Self) {
        self.x.replace(lanes, &other.x);
        self.value = lanes.select(other.value, self.value);
        self.unfinished = (lanes & other.unfinished) | (!lanes & self.unfinished);
    }
}

#[simd]
pub(crate) fn shortest<V: Real, D: Dim>(fibre: &Fibre<V, D>, goal: Goal) -> Minimum<V, D> {
    let (no_rival, searching) = (V::splat(f64::NAN), fibre.d.get() > 1);
    let start = if goal == Goal::Bound { Matrix::zeros(fibre.d) } else { fibre.guess() };
    let steps = if goal == Goal::LengthFromOneStart { QUICK_STEPS } else { TRIAL_STEPS };
    let mut best = descend(fibre, start, goal, V::Mask::splat(searching), no_rival, steps);
    let far = best.largest_t.gt(OTHER_STARTS_BEYOND) & V::Mask::splat(searching && goal != Goal::Bound);
    if far.any() {
        let mut starts = Starts::new(fibre, best.unfinished);
        let (first_x, first_value, first_unfinished) = (best.x.view().to_matrix(), best.value, best.unfinished);
        for _ in 0..MOST_OTHER_STARTS {
            let promising = far & best.may_lose_to(starts.best_estimate());
            if goal == Goal::LengthFromOneStart || !promising.any() {
                best.unfinished = best.unfinished | promising;
                break;
            }
            let other = descend(fibre, starts.take_best(fibre), goal, promising, best.value, TRIAL_STEPS);
            best.replace(promising & other.value.lt(best.value * (1.0 - 1e-9)), &other);
        }
        let overtaken = first_unfinished & best.value.lt(first_value) & best.may_lose_to(first_value);
        if overtaken.any() {
            let mut first = Minimum { x: first_x, value: first_value, unfinished: overtaken, ..best };
            follow_valley(fibre, &mut first, goal);
            best.replace(overtaken & first.value.lt(best.value * (1.0 - 1e-9)), &first);
        }
    }
    if goal != Goal::LengthFromOneStart && best.unfinished.any() {
        follow_valley(fibre, &mut best, goal);
    }
    best.value = best.value.only_if(!best.unfinished);
    best
}

/// Goes on with the unfinished lanes. Where the singular values are far apart, f has curved valleys that are too
/// narrow for any straight step, so each round starts from an extrapolation of the last and may go uphill at first.
#[simd]
#[inline(never)]
fn follow_valley<V: Real, D: Dim>(fibre: &Fibre<V, D>, best: &mut Minimum<V, D>, goal: Goal) {
    let (mut before, mut reach) = (best.x.view().to_matrix(), V::zero());
    for _ in 0..MAX_LEAPS {
        let start = Matrix::from_fn(fibre.d, |i, j| best.x[(i, j)].add_product(reach, best.x[(i, j)] - before[(i, j)]));
        let landed = descend(fibre, start, goal, best.unfinished, V::splat(f64::NAN), STEPS_PER_LEAP);
        let lower = best.unfinished & landed.value.le(best.value * (1.0 + 1e-11));
        reach = lower.select(V::splat(2.0), reach.gt(0.01).select(reach * 0.25, V::zero()));
        before.replace(lower, &best.x);
        best.replace(lower, &landed);
        if !best.unfinished.any() {
            break;
        }
    }
}

/// Descends in the chosen lanes. It gives up early on a minimum that will not be below `rival`.
#[simd]
#[inline(never)]
fn descend<V: Real, D: Dim>(
    fibre: &Fibre<V, D>,
    mut x: Matrix<V, D>,
    goal: Goal,
    mut active: V::Mask,
    rival: V,
    steps: usize,
) -> Minimum<V, D> {
    let d = fibre.d;
    let (tolerance, cosine) = if goal == Goal::Direction { (1e-15, CONVERGED_COSINE) } else { (2e-9, 1e-4) };
    let (mut value, mut largest_t, mut decrement) = (V::splat(f64::INFINITY), V::zero(), V::zero());
    let (mut left, mut change, mut length) = (Matrix::identity(d), Matrix::zeros(d), V::one());
    let mut trust = Trust { decrement: V::zero(), damping: V::splat(0.25), basis: Basis { kept: None, stale: active } };
    let mut lost = V::Mask::splat(false);
    for iteration in 0..steps {
        let trial = Matrix::from_fn(d, |i, j| x[(i, j)].add_product(length, change[(i, j)]));
        let lift = fibre.lift(&trial, left, active, cosine);
        let f = lift.t.norm_squared();
        let mut accepted = active & f.le(value * (1.0 + 1e-11));
        value = accepted.select(f, value);
        largest_t = accepted.select(lift.t.largest(), largest_t);
        x.replace(accepted, &trial);
        if iteration == 0 {
            active = accepted & f.gt(CLOSE) & V::Mask::splat(goal != Goal::Bound);
            accepted = active;
            if !active.any() {
                break;
            }
            trust.decrement = f.min(largest_t * 2.0);
        } else {
            let after_success = length.eq(1.0).select(trust.decrement.max(decrement * 3.0), decrement * length);
            trust.decrement = accepted.select(after_success, trust.decrement);
        }

        trust.basis.stale = trust.basis.stale | fibre.graded | V::Mask::splat(iteration % STEPS_PER_BASIS == 0);
        let previous = length.eq(1.0).select(decrement, V::zero());
        let (next, undamped) = step(fibre, &lift, f, f * (tolerance * 1e-4), &mut trust, accepted);
        change.replace(accepted, &next.change);
        decrement = accepted.select(next.decrement, decrement);
        length = accepted.select(V::one(), length * 0.3);

        // Convergence is quadratic, so the last two decrements tell the error of the prediction.
        let (predicted, scale) = (value - decrement * 0.5, value.min(4.0) * tolerance);
        let foreseen = decrement.le(scale * 2e3) & decrement.square().le(scale * previous * 5e-3);
        let newton_done = undamped & (foreseen | decrement.le(value * tolerance));
        let converged = accepted & (newton_done | decrement.le(value * 1e-18));
        x.update(|i, j, entry| converged.select(entry + change[(i, j)], entry));
        value = converged.select(predicted, value);

        active = active & !converged;
        if !active.any() {
            break;
        }

        let same_as_rival = decrement.le(value * 1e-5) & predicted.add_product(decrement, decrement.sqrt()).ge(rival);
        let above_rival = decrement.le(0.3) & (value - decrement * 4.0).gt(rival);
        let losing = value.ge(rival) & V::Mask::splat(iteration >= LOSING_STEPS);
        let beaten = (accepted & undamped & (same_as_rival | above_rival)) | losing;
        // Rounding in f hides what little is left to gain.
        let stalled = !accepted & decrement.le(value * 1e-7) & length.lt(0.01);
        active = active & !(beaten | stalled);
        lost = lost | (active & !(decrement.is_finite() & length.gt(1e-15)));
        active = active & !lost;
        if !active.any() {
            break;
        }
        left = lift.left;
    }
    Minimum { x, value, largest_t, unfinished: active | lost }
}
