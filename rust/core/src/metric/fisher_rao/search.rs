//! The search for the shortest geodesic: a descent from each promising start in turn.

use super::descent::Descent;
use super::fibre::Fibre;
use super::guess::guess;
use super::partitions::Partitions;
use super::starts::{Starts, choose_first, may_have_several_minima};
use super::stopping::{Goal, ROUNDING_OF_F};
use crate::linalg::Matrix;
use crate::simd::{Backend, Dim, Mask, Real, Visitor, simd};

/// Only a guard against a hang. A pair that uses them all has not converged.
const MAX_LEAPS: usize = 200;
/// A leap after a success is this many times the last move, so that the moves grow along a straight stretch.
const LEAP_GROWTH: f64 = 2.0;
/// A leap after a failure is this share of the last.
const LEAP_SHRINKAGE: f64 = 0.25;
/// A shorter leap is no different from none.
const SHORTEST_LEAP: f64 = 0.01;
/// Two descents into one minimum end within this share of f of each other.
const SAME_MINIMUM: f64 = 1e-9;

pub(super) struct Minimum<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    /// A start for the singular vectors at `x`.
    pub left: Matrix<V, D>,
    /// f = Σ tᵢ². NaN if the descent did not converge, and infinite if K is beyond the range of doubles.
    pub value: V,
}

/// Searches to the end in every lane.
#[inline(always)]
pub(super) fn shortest<V: Real, D: Dim>(fibre: &Fibre<V, D>, goal: Goal) -> Minimum<V, D> {
    shortest_from(fibre, if goal == Goal::Bound { Matrix::zeros(fibre.d) } else { guess(fibre) }, goal)
}

/// The same, given a point near the minimum that is nearest to Ω = 0.
#[simd]
#[inline(never)]
pub(super) fn shortest_from<V: Real, D: Dim>(fibre: &Fibre<V, D>, start: Matrix<V, D>, goal: Goal) -> Minimum<V, D> {
    let mut search = Search::new(fibre.d, V::Mask::splat(true));
    search.begin(fibre, start, goal, 0);
    while search.unfinished().any() {
        search.resume(fibre, goal, 0);
    }
    // The last point of a far pair may lie at another minimum, and its vectors would mix rows of very unequal length.
    search.descent.left.replace(may_have_several_minima(fibre), &Matrix::identity(fibre.d));
    Minimum { value: search.value(), x: search.best_x, left: search.descent.left }
}

pub(super) struct Search<V: Real, D: Dim> {
    descent: Descent<V, D>,
    starts: Option<Starts<V, D>>,
    /// The least value that a descent has ended at, and the same but NaN if that descent was stuck.
    least: V,
    best: V,
    best_x: Matrix<V, D>,
}

impl<V: Real, D: Dim> Search<V, D> {
    /// Chooses the first start, and descends from it in the active lanes until at most `stragglers` are left. The other
    /// lanes become active there.
    #[inline(always)]
    pub fn begin(&mut self, fibre: &Fibre<V, D>, start: Matrix<V, D>, goal: Goal, stragglers: u32) {
        let goal = if fibre.d.get() > 1 { goal } else { Goal::Bound };
        let idle = !self.descent.active;
        let far = may_have_several_minima(fibre) & V::Mask::splat(goal != Goal::Bound);
        self.descent.x = start;
        if far.any() {
            begin_far(fibre, self, goal, far, stragglers);
        } else {
            self.descent.advance(fibre, goal, self.best, stragglers);
        }
        self.descent.active = self.descent.active | idle;
        self.conclude(fibre, goal, !self.descent.active);
    }

    #[inline(always)]
    pub fn new(d: D, active: V::Mask) -> Self {
        let none = V::splat(f64::INFINITY);
        Self {
            best_x: Matrix::unset(d),
            descent: Descent::new(Matrix::zeros(d), active),
            starts: None,
            least: none,
            best: none,
        }
    }

    /// Goes on until at most `stragglers` of the unfinished lanes are still in the same descent.
    #[inline(always)]
    pub fn resume(&mut self, fibre: &Fibre<V, D>, goal: Goal, stragglers: u32) {
        let before = self.descent.active;
        self.descent.advance(fibre, goal, self.best, stragglers);
        self.conclude(fibre, goal, before & !self.descent.active);
    }

    #[inline(always)]
    pub fn unfinished(&self) -> V::Mask {
        self.descent.active
    }

    /// As in [`Minimum`], for the lanes that have finished.
    #[inline(always)]
    pub fn value(&self) -> V {
        self.best
    }

    /// Keeps the better of the descents that have `ended` and those before them, and takes the next start.
    #[inline(always)]
    fn conclude(&mut self, fibre: &Fibre<V, D>, goal: Goal, ended: V::Mask) {
        let descent = &mut self.descent;
        if (ended & descent.stuck).any() {
            follow_valley(fibre, descent, goal, ended & descent.stuck);
        }
        // Among equal values the earlier start wins, unless it was stuck.
        let to_beat =
            self.least * self.best.eq(self.least).select(V::splat(1.0 - SAME_MINIMUM), V::splat(1.0 + SAME_MINIMUM));
        let better = ended & descent.progress.value.le(to_beat);
        self.least = better.select(descent.progress.value, self.least);
        self.best = better.select(descent.progress.value.only_if(!descent.stuck), self.best);
        self.best_x.replace(better, &descent.x);
        if let Some(starts) = &mut self.starts {
            let promising = ended & starts.may_beat(self.least);
            if promising.any() {
                descent.restart(promising, starts.take(fibre, promising));
            }
        }
    }

    /// Everything that an unfinished lane needs in order to find its value.
    #[inline(always)]
    pub fn each_part(&mut self, mut visit: impl FnMut(&mut [V])) {
        visit(std::slice::from_mut(&mut self.least));
        visit(std::slice::from_mut(&mut self.best));
        match &mut self.starts {
            Some(starts) => starts.each_part(&mut visit),
            none => none.insert(Starts::none(self.best_x.d)).each_part(&mut visit),
        }
        self.descent.each_part(visit);
    }
}

#[simd]
#[inline(never)]
fn begin_far<V: Real, D: Dim>(
    fibre: &Fibre<V, D>,
    search: &mut Search<V, D>,
    goal: Goal,
    far: V::Mask,
    stragglers: u32,
) {
    let Some(partitions) = &mut Partitions::new(fibre, far) else {
        return search.descent.advance(fibre, goal, search.best, stragglers);
    };
    let first = choose_first(fibre, partitions, &mut search.descent.x);
    search.descent.advance(fibre, goal, search.best, stragglers);
    search.starts = Some(Starts::new(partitions, &first, search.descent.progress.value));
}

/// The slots that [`Search::each_part`] visits.
pub(super) fn part_slots(backend: Backend) -> usize {
    backend.visit::<CountParts>()(backend.dim)
}

struct CountParts;

impl Visitor for CountParts {
    type Output = fn(usize) -> usize;
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |dim| {
            let mut slots = 0;
            Search::<V, D>::new(D::new(dim), V::Mask::splat(false)).each_part(|part| slots += part.len());
            slots
        }
    }
}

/// Goes on with the `stuck` lanes. Where the singular values are far apart, f has curved valleys that are too
/// narrow for any straight step, so each round starts from an extrapolation of the last and may go uphill at first.
#[simd]
#[inline(never)]
fn follow_valley<V: Real, D: Dim>(fibre: &Fibre<V, D>, best: &mut Descent<V, D>, goal: Goal, mut stuck: V::Mask) {
    let mut before = best.x.view().to_matrix();
    let mut reach = V::zero();
    for _ in 0..MAX_LEAPS {
        let start = Matrix::from_fn(fibre.d, |i, j| best.x[(i, j)].add_product(reach, best.x[(i, j)] - before[(i, j)]));
        let mut landed = Descent::new(start, stuck);
        landed.advance(fibre, goal, V::splat(f64::NAN), 0);
        let lower = stuck & landed.progress.value.le(best.progress.value * (1.0 + ROUNDING_OF_F));
        reach = lower.select(V::splat(LEAP_GROWTH), reach.gt(SHORTEST_LEAP).select(reach * LEAP_SHRINKAGE, V::zero()));
        before.replace(lower, &best.x);
        best.x.replace(lower, &landed.x);
        best.progress.value = lower.select(landed.progress.value, best.progress.value);
        let arrived = lower & !landed.stuck;
        best.stuck = best.stuck & !arrived;
        stuck = stuck & !arrived;
        if !stuck.any() {
            break;
        }
    }
}
