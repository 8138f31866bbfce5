//! Damped Newton descent on the fibre. Each lane keeps its own count of steps, so a descent can pause and go on
//! beside others.

use super::Fibre;
use super::conjugate_gradients::Basis;
use super::newton::{Trust, always_iterates, step};
use super::starts::WELLS_BEYOND;
use crate::linalg::{Enough, Matrix, Vector};
use crate::simd::{Dim, Mask, Real, simd};

/// A descent that needs more steps is crawling along a narrow valley.
const MAX_STEPS: f64 = 40.0;
/// The steps that it gets while it is above its rival by more than a crawl gains, in units of √f.
const LOSING_STEPS: f64 = 20.0;
const CRAWLING_GAIN: f64 = 0.2;
/// The start is wrong by at most about f² relative to f, which below this is nothing.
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

impl Goal {
    /// An axis that both normals share has t = 0, and its row is rounding noise that no sweep would settle.
    pub fn enough(self) -> Enough {
        match self {
            Self::Direction => Enough { negligible: 1e-24, ..Enough::EXACT },
            _ => Enough { cosine: 1e-4, negligible: 1e-18 },
        }
    }
}

pub(super) struct Descent<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    /// f = Σ tᵢ² at `x`. Infinite before the first step, and if K is beyond the range of doubles.
    pub value: V,
    /// The lanes that are under way.
    pub active: V::Mask,
    /// The lanes that have stopped short of a minimum.
    pub stuck: V::Mask,
    /// The next point to try is x + length × change.
    change: Matrix<V, D>,
    length: V,
    decrement: V,
    /// The singular vectors of the last point tried.
    left: Matrix<V, D>,
    trust: Trust<V, D>,
    steps: V,
}

const VALUES: usize = 7;

/// The slots that [`Descent::each_part`] visits.
pub(super) fn part_slots(dim: usize, stride: usize) -> usize {
    VALUES + (3 + usize::from(always_iterates(dim))) * dim * stride
}

impl<V: Real, D: Dim> Descent<V, D> {
    #[inline(always)]
    pub fn new(x: Matrix<V, D>, active: V::Mask) -> Self {
        Self {
            change: Matrix::zeros(x.d),
            left: Matrix::identity(x.d),
            x,
            value: V::splat(f64::INFINITY),
            active,
            stuck: V::Mask::splat(false),
            length: V::one(),
            decrement: V::zero(),
            trust: Trust { decrement: V::zero(), damping: V::splat(0.25), basis: Basis::unknown() },
            steps: V::zero(),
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
        (self.active, self.stuck) = (self.active | lanes, self.stuck & !lanes);
    }

    #[inline(always)]
    fn values(&mut self) -> [&mut V; VALUES] {
        let Self { value, length, decrement, trust, steps, .. } = self;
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

/// The decrement that a first step may promise. A far pair's is small, or it could leap over the well that it starts in.
#[inline(always)]
fn first_trust<V: Real, D: Dim>(f: V, t: &Vector<V, D>) -> V {
    let longest = t.largest();
    longest.gt(WELLS_BEYOND).select(longest * 0.5, f.min(longest * 2.0))
}

#[simd]
#[inline(never)]
fn advance<V: Real, D: Dim>(fibre: &Fibre<V, D>, descent: &mut Descent<V, D>, goal: Goal, rival: V, stragglers: u32) {
    let Descent { x, change, left, trust, stuck, .. } = descent;
    let Descent { mut value, mut active, mut length, mut decrement, mut steps, .. } = *descent;
    let (tolerance, enough) = (if goal == Goal::Direction { 1e-15 } else { 2e-9 }, goal.enough());
    loop {
        let trial = Matrix::from_fn(fibre.d, |i, j| x[(i, j)].add_product(length, change[(i, j)]));
        let lift = fibre.lift(&trial, left, active, enough);
        let (f, first) = (lift.t.norm_squared(), steps.eq(0.0));
        let mut accepted = active & f.le(value * (1.0 + 1e-11));
        value = accepted.select(f, value);
        x.replace(accepted, &trial);
        steps = active.select(steps + 1.0, steps);
        active = active & (!first | (accepted & f.gt(CLOSE) & V::Mask::splat(goal != Goal::Bound)));
        accepted = accepted & active;
        if !active.any() {
            break;
        }

        let after_success = length.eq(1.0).select(trust.decrement.max(decrement * 3.0), decrement * length);
        trust.decrement = accepted.select(first.select(first_trust(f, &lift.t), after_success), trust.decrement);
        let previous = length.eq(1.0).select(decrement, V::zero());
        let (next, undamped) = step(fibre, &lift, f, f * (tolerance * 1e-4), trust, accepted);
        change.replace(accepted, &next.change);
        decrement = accepted.select(next.decrement, decrement);
        length = (active & !accepted).select(length * 0.3, V::one());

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

        if rival.is_finite().any() {
            let same_as_rival =
                decrement.le(value * 1e-5) & predicted.add_product(decrement, decrement.sqrt()).ge(rival);
            let above_rival = decrement.le(0.3) & (value - decrement * 4.0).gt(rival);
            let losing = steps.gt(LOSING_STEPS) & (value - rival).max(0.0).square().gt(rival * CRAWLING_GAIN.powi(2));
            active = active & !(accepted & undamped & (same_as_rival | above_rival)) & !losing;
        }
        // Rounding in f hides what little is left to gain.
        let stalled = !accepted & decrement.le(value * 1e-7) & length.lt(0.01);
        active = active & !stalled;
        let able = decrement.is_finite() & length.gt(1e-15) & steps.lt(MAX_STEPS);
        (*stuck, active) = (*stuck | (active & !able), active & able);
        if active.count() <= stragglers {
            break;
        }
    }
    (descent.value, descent.active, descent.length) = (value, active, length);
    (descent.decrement, descent.steps) = (decrement, steps);
}
