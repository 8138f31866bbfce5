//! Damped Newton descent on the fibre. Each lane keeps its own count of steps, so a descent can pause and go on
//! beside others.

use super::conjugate_gradients::Basis;
use super::fibre::Fibre;
use super::newton::{Trust, always_iterates, step};
use super::starts::SEVERAL_MINIMA_BEYOND;
use super::stopping::{CLOSE, Goal, Progress, ROUNDING_OF_F};
use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Mask, Real, simd};

/// A step that goes uphill is cut to this share. Cutting by more than half saves a decomposition in steep places.
const BACKTRACK: f64 = 0.3;
/// After a full step that went downhill, the next may promise this many times as much.
const TRUST_GROWTH: f64 = 3.0;
/// The first damping that is tried is a quarter of this, well short of the 1 that makes any model convex.
const FIRST_DAMPING: f64 = 0.25;
/// An iterative solve may leave this share of the tolerance, so that its error does not decide when to stop.
const STEP_ACCURACY: f64 = 1e-4;

pub(super) struct Descent<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    pub progress: Progress<V>,
    /// The lanes that are under way.
    pub active: V::Mask,
    /// The lanes that have stopped short of a minimum.
    pub stuck: V::Mask,
    /// The next point to try is x + length × change.
    change: Matrix<V, D>,
    /// The singular vectors of the last point tried.
    pub left: Matrix<V, D>,
    trust: Trust<V, D>,
}

impl<V: Real, D: Dim> Descent<V, D> {
    #[inline(always)]
    pub fn new(x: Matrix<V, D>, active: V::Mask) -> Self {
        Self {
            change: Matrix::zeros(x.d),
            left: Matrix::identity(x.d),
            x,
            progress: Progress {
                value: V::splat(f64::INFINITY),
                decrement: V::zero(),
                length: V::one(),
                steps: V::zero(),
            },
            active,
            stuck: V::Mask::splat(false),
            trust: Trust { decrement: V::zero(), damping: V::splat(FIRST_DAMPING), basis: Basis::unknown() },
        }
    }

    /// Starts the chosen lanes again from `x`.
    #[inline(always)]
    pub fn restart(&mut self, lanes: V::Mask, x: Matrix<V, D>) {
        let mut new = Self::new(x, lanes);
        for (old, new) in self.values().into_iter().zip(new.values()) {
            *old = lanes.select(*new, *old);
        }
        for (old, new) in [(&mut self.x, new.x), (&mut self.change, new.change), (&mut self.left, new.left)] {
            old.replace(lanes, &new);
        }
        self.active = self.active | lanes;
        self.stuck = self.stuck & !lanes;
    }

    #[inline(always)]
    fn values(&mut self) -> [&mut V; 7] {
        let Self { progress: Progress { value, length, decrement, steps }, trust, .. } = self;
        [value, length, decrement, &mut trust.decrement, &mut trust.damping, &mut trust.basis.age, steps]
    }

    /// Everything that an active lane needs in order to go on.
    #[inline(always)]
    pub fn each_part(&mut self, mut visit: impl FnMut(&mut [V])) {
        for value in self.values() {
            visit(std::slice::from_mut(value));
        }
        let d = self.x.d;
        let basis = always_iterates(d.get()).then(|| self.trust.basis.kept(d));
        for matrix in [&mut self.x, &mut self.change, &mut self.left].into_iter().chain(basis) {
            visit(matrix.values_mut());
        }
    }

    /// Takes steps until at most `stragglers` lanes are active. A lane gives up on a minimum that will not be below `rival`.
    #[inline(always)]
    pub fn advance(&mut self, fibre: &Fibre<V, D>, goal: Goal, rival: V, stragglers: u32) {
        if self.active.any() {
            advance(fibre, self, goal, rival, stragglers);
        }
    }
}

/// The decrement that a first step may promise. A far pair's is small, or it could leap over the local minimum
/// that it starts near.
#[inline(always)]
fn first_trust<V: Real, D: Dim>(f: V, t: &Vector<V, D>) -> V {
    let longest = t.largest();
    longest.gt(SEVERAL_MINIMA_BEYOND).select(longest * 0.5, f.min(longest * 2.0))
}

#[simd]
#[inline(never)]
fn advance<V: Real, D: Dim>(fibre: &Fibre<V, D>, descent: &mut Descent<V, D>, goal: Goal, rival: V, stragglers: u32) {
    let Descent { x, change, left, trust, stuck, .. } = descent;
    let mut now = descent.progress;
    let mut active = descent.active;
    let tolerance = goal.tolerance();
    loop {
        // Try the step, and move there if it is not uphill.
        let trial = Matrix::from_fn(fibre.d, |i, j| x[(i, j)].add_product(now.length, change[(i, j)]));
        let lift = fibre.lift(&trial, left, active, goal.enough());
        let f = lift.t.norm_squared();
        let first = now.steps.eq(0.0);
        let mut accepted = active & f.le(now.value * (1.0 + ROUNDING_OF_F));
        now.value = accepted.select(f, now.value);
        x.replace(accepted, &trial);
        now.steps = active.select(now.steps + 1.0, now.steps);
        active = active & (!first | (accepted & f.gt(CLOSE) & V::Mask::splat(goal != Goal::Bound)));
        accepted = accepted & active;
        if !active.any() {
            break;
        }

        // The lanes that moved get a new step, and the others a shorter one.
        let was_full = now.length.eq(1.0);
        let earned = was_full.select(trust.decrement.max(now.decrement * TRUST_GROWTH), now.decrement * now.length);
        trust.decrement = accepted.select(first.select(first_trust(f, &lift.t), earned), trust.decrement);
        let previous = was_full.select(now.decrement, V::zero());
        let (next, undamped) = step(fibre, &lift, f, f * (tolerance * STEP_ACCURACY), trust, accepted);
        change.replace(accepted, &next.change);
        now.decrement = accepted.select(next.decrement, now.decrement);
        now.length = (active & !accepted).select(now.length * BACKTRACK, V::one());

        // The last step is taken without being tried.
        let converged = accepted & now.has_converged(previous, undamped, tolerance);
        x.update(|i, j, entry| converged.select(entry + change[(i, j)], entry));
        now.value = converged.select(now.predicted(), now.value);
        active = active & !converged;
        if !active.any() {
            break;
        }

        if rival.is_finite().any() {
            active = active & !(accepted & undamped & now.cannot_beat(rival)) & !now.crawls_behind(rival);
        }
        active = active & (accepted | !now.has_stalled());
        let able = now.can_go_on();
        *stuck = *stuck | (active & !able);
        active = active & able;
        if active.count() <= stragglers {
            break;
        }
    }
    descent.progress = now;
    descent.active = active;
}
