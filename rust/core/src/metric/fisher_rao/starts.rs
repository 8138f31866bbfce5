//! Where to start for a far pair, which can have several geodesics: at the partition with the least estimate, then at
//! the others that come near enough to the best value and lie beyond a barrier.

use super::fibre::Fibre;
use super::partitions::{Cuts, Partitions};
use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Mask, Real, simd};

/// Each costs a descent, and room in every paused search.
const MOST_OTHERS: usize = 4;
/// No second geodesic has been seen while the largest tᵢ was below 7.
pub(super) const SEVERAL_MINIMA_BEYOND: f64 = 6.0;
/// How far the minimum near a start may be below the start's estimate, in units of √f. Cases above 0.6 have been seen.
const ESTIMATE_MARGIN: f64 = 0.7;
/// Partitions with a lower barrier between them are taken to lead to the same minimum. Where two minima
/// almost merge, they may not.
const LOWEST_BARRIER: f64 = 20.0;
/// The list is drawn up for a value this much higher, as the last step of a descent can raise its value by rounding.
const VALUE_SLACK: f64 = 1e-6;

/// The estimates that could still lead below this value of f.
#[inline(always)]
fn within_reach<V: Real>(value: V) -> V {
    value.add_product(value.sqrt(), V::splat(ESTIMATE_MARGIN))
}

/// How many starts there can be after the first.
fn other_count(dim: usize) -> usize {
    if dim < 4 { (1 << (dim - 1)) - 1 } else { MOST_OTHERS }
}

/// The X of a partition, given each axis's run.
#[simd]
fn place<V: Real, D: Dim>(fibre: &Fibre<V, D>, runs: &Vector<V, D>) -> Matrix<V, D> {
    fibre.in_frame(|i, j| (runs[i] - runs[j]).max(-1.0).min(1.0))
}

/// Roughly the largest singular value of K at Ω = 0.
#[inline(always)]
pub(super) fn largest_cosh<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> V {
    (fibre.s.largest().max(fibre.s.smallest().recip()) * 0.5).add_product(fibre.uv, V::splat(0.25))
}

#[inline(always)]
pub(super) fn may_have_several_minima<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> V::Mask {
    largest_cosh(fibre).gt(SEVERAL_MINIMA_BEYOND.cosh())
}

/// Takes the best partition, and moves `x` there if it has a cut.
#[inline(always)]
pub(super) fn choose_first<V: Real, D: Dim>(
    fibre: &Fibre<V, D>,
    partitions: &mut Partitions<V, D>,
    x: &mut Matrix<V, D>,
) -> Cuts<V, D> {
    let first = partitions.take(partitions.best_estimate());
    let cut = first.largest().gt(0.0);
    if cut.any() {
        x.replace(cut, &place(fibre, &partitions.runs(&first)));
    }
    first
}

/// The starts that are yet to be tried, the most promising first.
pub(super) struct Starts<V: Real, D: Dim> {
    /// Infinite where there are no more.
    estimates: [V; MOST_OTHERS],
    runs: [Vector<V, D>; MOST_OTHERS],
}

impl<V: Real, D: Dim> Starts<V, D> {
    #[inline(always)]
    pub fn none(d: D) -> Self {
        Self {
            estimates: [V::splat(f64::INFINITY); MOST_OTHERS],
            runs: [Vector::zeros(d), Vector::zeros(d), Vector::zeros(d), Vector::zeros(d)],
        }
    }

    /// Those that could lead below `value`. A greater value only lengthens the list.
    #[inline(always)]
    pub fn new(partitions: &mut Partitions<V, D>, first: &Cuts<V, D>, value: V) -> Self {
        shortlist(partitions, first, within_reach(value * (1.0 + VALUE_SLACK)))
    }

    #[inline(always)]
    pub fn may_beat(&self, value: V) -> V::Mask {
        self.estimates[0].lt(within_reach(value))
    }

    /// Takes the next start in the chosen lanes.
    #[inline(always)]
    pub fn take(&mut self, fibre: &Fibre<V, D>, lanes: V::Mask) -> Matrix<V, D> {
        let x = place(fibre, &self.runs[0]);
        let last = other_count(fibre.d.get()).max(1) - 1;
        for k in 0..last {
            let (now, later) = self.runs.split_at_mut(k + 1);
            now[k].replace(lanes, &later[0]);
            self.estimates[k] = lanes.select(self.estimates[k + 1], self.estimates[k]);
        }
        self.estimates[last] = lanes.select(V::splat(f64::INFINITY), self.estimates[last]);
        x
    }

    #[inline(always)]
    pub fn each_part(&mut self, mut visit: impl FnMut(&mut [V])) {
        let count = other_count(self.runs[0].d.get());
        visit(&mut self.estimates[..count]);
        for runs in &mut self.runs[..count] {
            visit(runs);
        }
    }
}

#[simd]
#[inline(never)]
fn shortlist<V: Real, D: Dim>(partitions: &mut Partitions<V, D>, first: &Cuts<V, D>, limit: V) -> Starts<V, D> {
    let d = first.d;
    let room = other_count(d.get());
    let mut starts = Starts::none(d);
    let mut count = V::zero();
    // Places that are still empty repeat the first.
    let mut listed = Starts::<V, D>::none(d).runs;
    listed.iter_mut().for_each(|cuts| cuts.copy_from_slice(first));
    loop {
        let estimate = partitions.best_estimate();
        let mut wanted = estimate.lt(limit) & count.lt(room as f64);
        if !wanted.any() {
            return starts;
        }
        let cuts = partitions.take(estimate);
        for other in std::iter::once(first).chain(&listed[..room - 1]) {
            wanted = wanted & partitions.barrier(&cuts, other).max(partitions.barrier(other, &cuts)).ge(LOWEST_BARRIER);
        }
        if wanted.any() {
            let runs = partitions.runs(&cuts);
            for k in 0..room {
                let here = wanted & count.eq(k as f64);
                starts.estimates[k] = here.select(estimate, starts.estimates[k]);
                starts.runs[k].replace(here, &runs);
                listed[k].replace(here, &cuts);
            }
            count = wanted.select(count + 1.0, count);
        }
    }
}
