//! Damped Newton descent on the fibre, from one start or two.

use super::Fibre;
use super::newton::step;
use crate::linalg::{CONVERGED_COSINE, Matrix};
use crate::simd::{Dim, Mask, Real, simd};

const MAX_STEPS: usize = 200;
/// No second geodesic has been seen while the largest tᵢ was below 7.
const SECOND_START_BEYOND: f64 = 6.0;
/// Ω = 0 is wrong by about f² relative to f, which below this is nothing.
const CLOSE: f64 = 1e-8;

/// What the descent is for, which decides when it stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The value at Ω = 0.
    Bound,
    /// The least value. The last step is folded into it without being taken, which leaves a third-order error.
    Length,
    /// The place of the least value.
    Direction,
}

pub(crate) struct Minimum<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    /// f = Σ tᵢ². NaN if the descent did not converge, and infinite if K is beyond the range of doubles.
    pub value: V,
    largest_t: V,
}

#[simd]
pub(crate) fn shortest<V: Real, D: Dim>(fibre: &Fibre<V, D>, goal: Goal) -> Minimum<V, D> {
    let mut best = descend(fibre, Matrix::zeros(fibre.d), goal, V::Mask::splat(fibre.d.get() > 1), V::splat(f64::NAN));
    let far = best.largest_t.gt(SECOND_START_BEYOND) & V::Mask::splat(goal != Goal::Bound && fibre.d.get() > 1);
    if far.any() {
        let other = descend(fibre, fibre.far_start(), goal, far, best.value);
        let shorter = far & other.value.lt(best.value * (1.0 - 1e-9));
        best.x.replace(shorter, &other.x);
        best.value = shorter.select(other.value, best.value).only_if(!far | other.value.ge(0.0));
    }
    best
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
) -> Minimum<V, D> {
    let d = fibre.d;
    let (tolerance, cosine) = if goal == Goal::Direction { (1e-15, CONVERGED_COSINE) } else { (2e-9, 1e-4) };
    let (mut value, mut largest_t, mut decrement) = (V::splat(f64::INFINITY), V::zero(), V::zero());
    let (mut left, mut change) = (Matrix::identity(d), Matrix::zeros(d));
    let (mut length, mut stretch) = (V::one(), V::splat(0.25));
    for iteration in 0..MAX_STEPS {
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
        }

        let (next, exact) = step(fibre, &lift, f, f * (tolerance * 1e-4), accepted);
        change.replace(accepted, &next.change);
        decrement = accepted.select(next.decrement, decrement);
        // The convex model is too cautious on a ridge, so a run of its steps grows longer.
        stretch = accepted.select(exact.select(V::splat(0.25), stretch * 2.0), V::splat(0.25));
        length = accepted.select(stretch.max(1.0), length * 0.25);

        let predicted = value - decrement * 0.5;
        let converged = accepted & decrement.le(value * exact.select(V::splat(tolerance), V::splat(1e-15)));
        let doubt = decrement * decrement.sqrt();
        let beaten = accepted & exact & decrement.le(value * 1e-5) & (predicted + doubt).ge(rival);
        // Rounding in f hides what little is left to gain.
        let stalled = active & !accepted & decrement.le(value * 1e-7) & length.lt(0.01);
        x.update(|i, j, entry| converged.select(entry + change[(i, j)], entry));
        value = converged.select(predicted, value);
        active = active & !(converged | beaten | stalled);
        if !active.any() {
            break;
        }
        left = lift.left;
    }
    Minimum { x, value: value.only_if(!active), largest_t }
}
