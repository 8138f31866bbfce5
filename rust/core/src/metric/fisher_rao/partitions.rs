//! Estimates of f near the points where it can have other minima.
//!
//! Sort the axes of the canonical frame by falling s, and cut them into runs. With Ωᵢⱼ = ½ mᵢmⱼ sign(sⱼ − sᵢ) between
//! runs and 0 within them, K is block triangular, which stands for a path that moves the mean in one run of axes
//! after another. The minima of f lie near such points, and f there has a cheap estimate: a sum over the runs.

use super::fibre::Fibre;
use crate::linalg::{Matrix, Vector, least, sum};
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

/// A cut makes a local minimum only if it removes about the largest block of δδᵀ from K: the run before it must have
/// this many times the |u|² of the run after it, and the other way round for |v|². They have been seen down to about 1.
const LEAST_CONTRAST: f64 = 0.5;
/// One partition has an estimate for each of its runs. They differ only by rounding, which is less than this.
const SAME_ESTIMATE: f64 = 1e-12;

/// Entry c is 1 if a run begins at sorted axis c, and 0 if not. No cut at all is Ω = 0.
pub(super) type Cuts<V, D> = Vector<V, D>;

pub(super) struct Partitions<V: Real, D: Dim> {
    /// The axis at each sorted place.
    axes: Vector<V, D>,
    /// What each sorted axis adds to the barrier between partitions that put it in different runs.
    barriers: Vector<V, D>,
    /// Entry (last, first) estimates f for the best partition with the run `first..=last`. It is infinite once taken.
    estimates: Matrix<V, D>,
    row_least: Vector<V, D>,
    /// Where the run that ends at each axis begins in the best partition up to it, and the other way round.
    run_first: Vector<V, D>,
    run_last: Vector<V, D>,
}

carries_token!(Partitions<V, D>);

impl<V: Real, D: Dim> Partitions<V, D> {
    /// None if none of the chosen lanes has a cut that could make a local minimum.
    #[inline(always)]
    pub fn new(fibre: &Fibre<V, D>, lanes: V::Mask) -> Option<Self> {
        rank(fibre, lanes)
    }

    /// The least estimate that is left.
    #[inline(always)]
    pub fn best_estimate(&self) -> V {
        self.row_least.smallest()
    }

    /// Removes the partition that has this estimate, and returns it.
    #[inline(always)]
    pub fn take(&mut self, estimate: V) -> Cuts<V, D> {
        take(self, estimate)
    }

    /// The highest barrier that a cut of `moved` would cross on its way to a cut of `fixed`, or to an end.
    #[inline(always)]
    pub fn barrier(&self, moved: &Cuts<V, D>, fixed: &Cuts<V, D>) -> V {
        let n = fixed.d.get();
        let mut leftwards = Vector::<V, D>::zeros(fixed.d);
        for c in 1..n {
            leftwards[c] = fixed[c].gt(0.0).select(V::zero(), leftwards[c - 1] + self.barriers[c - 1]);
        }
        let mut highest = V::zero();
        let mut rightwards = V::zero();
        for c in (1..n).rev() {
            rightwards = fixed[c].gt(0.0).select(V::zero(), rightwards + self.barriers[c]);
            highest = highest.max(leftwards[c].min(rightwards) * moved[c]);
        }
        highest
    }

    /// For each axis of the canonical frame, how many cuts come before it.
    #[inline(always)]
    pub fn runs(&self, cuts: &Cuts<V, D>) -> Vector<V, D> {
        let mut runs = Vector::zeros(cuts.d);
        let mut count = V::zero();
        for (&axis, &cut) in self.axes.iter().zip(cuts.iter()).skip(1) {
            count += cut;
            for (i, run) in runs.iter_mut().enumerate() {
                *run = axis.eq(i as f64).select(count, *run);
            }
        }
        runs
    }
}

#[inline(always)]
fn total<V: Real>(values: &[V]) -> V {
    sum(0..values.len(), |i| values[i])
}

/// Roughly acosh²(exp(level)), where the level of a singular value σ of K is log σ. For large σ it is
/// (level + log 2)², and the last term bends that down to 0 at σ = 1.
#[inline(always)]
fn t_squared<V: Real>(level: V) -> V {
    level.mul_add(level + 1.4, (level * 0.3).min(0.5))
}

/// Sums over some axes, of which each has u = m, v = m/s and the weight w = m²/(1 + s²).
#[derive(Clone, Copy)]
struct Run<V> {
    uu: V,
    uv: V,
    vv: V,
    w: V,
    /// The levels of (s + 1/s)/2, times u², v² and w.
    levels: [V; 3],
    w_log_s: V,
}

impl<V: Real> Run<V> {
    #[inline(always)]
    fn empty() -> Self {
        let zero = V::zero();
        Self { uu: zero, uv: zero, vv: zero, w: zero, levels: [zero; 3], w_log_s: zero }
    }

    #[inline(always)]
    fn add(&mut self, [uu, uv, vv, w]: [V; 4], level: V, log_s: V) {
        (self.uu, self.uv, self.vv, self.w) = (self.uu + uu, self.uv + uv, self.vv + vv, self.w + w);
        for (total, weight) in self.levels.iter_mut().zip([uu, vv, w]) {
            *total = total.add_product(weight, level);
        }
        self.w_log_s = self.w_log_s.add_product(w, log_s);
    }

    /// How much the mean adds to f. It takes the axes that dominate u, v and w, and leaves one singular value near
    /// ¼|u||v| and two that make up the determinant.
    #[inline(always)]
    fn excess(&self) -> V {
        let (u, v) = (self.uu.sqrt(), self.vv.sqrt());
        let per_w = self.w.recip();
        let taken = [self.levels[0] / self.uu, self.levels[1] / self.vv, self.levels[2] * per_w];
        let top = (self.uv * 0.5 * per_w).add_product(u, v * 0.25).ln();
        let rest = (taken[0] + taken[1] + taken[2] - top + (self.w * 0.5).ln_1p()).max(0.0);
        let gap = (taken[0] - taken[1] + (v / u).ln()).add_product(self.w_log_s, per_w).abs().min(rest);
        t_squared(top) + t_squared((rest + gap) * 0.5) + t_squared((rest - gap) * 0.5)
            - (t_squared(taken[0]) + t_squared(taken[1]) + t_squared(taken[2]))
    }
}

#[simd]
#[inline(never)]
fn rank<V: Real, D: Dim>(fibre: &Fibre<V, D>, lanes: V::Mask) -> Option<Partitions<V, D>> {
    let d = fibre.d;
    let n = d.get();
    let infinity = V::splat(f64::INFINITY);
    let mut s = fibre.s.map(|s| s);
    let mut uu = fibre.m.map(V::square);
    let mut axes = Vector::from_fn(d, |i| V::splat(i as f64));
    for i in 0..n {
        for j in i + 1..n {
            let swap = s[i].lt(s[j]);
            for values in [&mut s, &mut uu, &mut axes] {
                (values[i], values[j]) = (swap.select(values[j], values[i]), swap.select(values[i], values[j]));
            }
        }
    }
    let reciprocals = s.map(V::recip);
    let vv = Vector::from_fn(d, |i| uu[i] * reciprocals[i].square());
    // Zero where a run may begin, and infinite elsewhere.
    let mut closed = Vector::<V, D>::zeros(d);
    for c in 1..n {
        let contrast = (total(&uu[c..]) * LEAST_CONTRAST).lt(total(&uu[..c]))
            & (total(&vv[..c]) * LEAST_CONTRAST).lt(total(&vv[c..]));
        closed[c] = (lanes & contrast).select(V::zero(), infinity);
    }
    if !closed[1..].iter().any(|closed| closed.eq(0.0).any()) {
        return None;
    }

    let weights = Vector::from_fn(d, |i| uu[i] / (s[i].square() + 1.0));
    let levels = Vector::from_fn(d, |i| ((s[i] + reciprocals[i]) * 0.5).ln());
    let logs = s.map(V::ln);
    let mut excess = Matrix::lower_from_fn(d, |_, _| infinity);
    for first in 0..n {
        let mut run = Run::empty();
        for last in first..n {
            run.add([uu[last], uu[last] * reciprocals[last], vv[last], weights[last]], levels[last], logs[last]);
            let open = closed[first].eq(0.0) & closed[(last + 1) % n].eq(0.0);
            if open.any() {
                let growth = run.excess();
                excess[(last, first)] = (open & growth.is_finite()).select(growth, infinity);
            }
        }
    }

    // The best partitions of the axes before each one and after it, by dynamic programming.
    let (mut head, mut tail) = (Vector::<V, D>::zeros(d), Vector::<V, D>::zeros(d));
    let (mut run_first, mut run_last) = (Vector::<V, D>::zeros(d), Vector::<V, D>::zeros(d));
    for cut in 1..n {
        let back = n - cut;
        (head[cut], tail[back - 1]) = (infinity, infinity);
        for (first, last) in (0..cut).zip(back..n) {
            let (before, after) = (head[first] + excess[(cut - 1, first)], excess[(last, back)] + tail[last]);
            run_first[cut - 1] = before.lt(head[cut]).select(V::splat(first as f64), run_first[cut - 1]);
            run_last[back] = after.lt(tail[back - 1]).select(V::splat(last as f64), run_last[back]);
            (head[cut], tail[back - 1]) = (before.min(head[cut]), after.min(tail[back - 1]));
        }
    }
    let equal_means = sum(0..n, |i| t_squared(levels[i]));
    let estimates =
        Matrix::lower_from_fn(d, |last, first| equal_means + head[first] + excess[(last, first)] + tail[last]);
    let row_least = Vector::from_fn(d, |last| least(&estimates.row(last)[..=last]));
    let barriers = Vector::from_fn(d, |i| weights[i] * (levels[i] + 2.0));
    Some(Partitions { axes, barriers, estimates, row_least, run_first, run_last })
}

#[simd]
#[inline(never)]
fn take<V: Real, D: Dim>(partitions: &mut Partitions<V, D>, best: V) -> Cuts<V, D> {
    let d = partitions.axes.d;
    let n = d.get();
    let same = best.add_product(best.abs(), V::splat(SAME_ESTIMATE));
    let (mut begin, mut end) = (V::zero(), V::splat(n as f64));
    for last in 0..n {
        if !(partitions.row_least[last].le(same) & best.is_finite()).any() {
            continue;
        }
        let row = &mut partitions.estimates.row_mut(last)[..=last];
        for (first, estimate) in row.iter_mut().enumerate() {
            let here = estimate.eq(best) & best.is_finite();
            (begin, end) = (here.select(V::splat(first as f64), begin), here.select(V::splat((last + 1) as f64), end));
            *estimate = estimate.le(same).select(V::splat(f64::INFINITY), *estimate);
        }
        partitions.row_least[last] = least(row);
    }
    let mut cuts = Vector::<V, D>::zeros(d);
    for (right, left) in (1..n).zip((1..n).rev()) {
        let (at_begin, at_end) = (begin.eq(left as f64), end.eq(right as f64));
        begin = at_begin.select(partitions.run_first[left - 1], begin);
        end = at_end.select(partitions.run_last[right] + 1.0, end);
        cuts[left] = at_begin.select(V::one(), cuts[left]);
        cuts[right] = at_end.select(V::one(), cuts[right]);
    }
    cuts
}
