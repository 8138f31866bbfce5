//! Where else to start for a far pair, which can have several geodesics.
//!
//! Sort the axes of the diagonal frame by falling s, and cut them into runs. With Ωᵢⱼ = ½ mᵢmⱼ sign(sⱼ − sᵢ) between
//! runs and 0 within them, K is block triangular, which stands for a path that moves the mean in one run of axes
//! after another. The other minima of f lie near such points, and f there has a cheap estimate: a sum over the runs.

use super::Fibre;
use crate::linalg::{Matrix, Vector, sum};
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

/// The ridge between a start and the uncut one grows with each run's Σ m²/(1 + s²) times its t. Below this there is none.
const LOWEST_RIDGE: f64 = 4.0;

pub(super) struct Starts<V: Real, D: Dim> {
    /// s, falling.
    sorted: Vector<V, D>,
    /// Entry c estimates f for the best partition that has a cut before axis c. It is infinite once that is tried.
    estimates: Vector<V, D>,
    /// The next cut to the left and to the right of c in that partition.
    cut_before: Vector<V, D>,
    cut_after: Vector<V, D>,
}

carries_token!(Starts<V, D>);

impl<V: Real, D: Dim> Starts<V, D> {
    /// Where the first descent is still `crawling`, a start with no ridge before it is a short cut.
    #[inline(always)]
    pub fn new(fibre: &Fibre<V, D>, crawling: V::Mask) -> Self {
        rank(fibre, crawling.select(V::splat(1e-200), V::splat(LOWEST_RIDGE)))
    }

    /// The estimate for the next start.
    #[inline(always)]
    pub fn best_estimate(&self) -> V {
        self.estimates.smallest()
    }

    #[inline(always)]
    pub fn take_best(&mut self, fibre: &Fibre<V, D>) -> Matrix<V, D> {
        take_best(self, fibre)
    }
}

/// Roughly acosh²(exp(level)).
#[inline(always)]
fn t_squared<V: Real>(level: V) -> V {
    level * (level + 1.4 + V::splat(0.6) / (level + 1.0))
}

#[simd]
fn rank<V: Real, D: Dim>(fibre: &Fibre<V, D>, lowest_ridge: V) -> Starts<V, D> {
    let (d, n) = (fibre.d, fibre.d.get());
    let (mut s, mut m2) = (fibre.s.map(|s| s), fibre.m.map(V::square));
    for i in 0..n {
        for j in i + 1..n {
            let swap = s[i].lt(s[j]);
            for values in [&mut s, &mut m2] {
                (values[i], values[j]) = (swap.select(values[j], values[i]), swap.select(values[i], values[j]));
            }
        }
    }
    let reciprocals = s.map(V::recip);
    let weights = Vector::from_fn(d, |i| m2[i] / (s[i].square() + 1.0));
    let levels = Vector::from_fn(d, |i| ((s[i] + reciprocals[i]) * 0.5).ln());
    // Each singular value σ of K has the level log σ. In a run, the mean takes the axis that dominates u and the one
    // that dominates v, and leaves one value near ¼|u||v| and another that makes up the determinant.
    let mut excess = Matrix::unset(d);
    for first in 0..n {
        let [mut uu, mut uv, mut vv, mut weight, mut u_level, mut v_level] = [V::zero(); 6];
        for last in first..n {
            let (mixed, v2) = (m2[last] * reciprocals[last], m2[last] * reciprocals[last].square());
            (uu, uv, vv, weight) = (uu + m2[last], uv + mixed, vv + v2, weight + weights[last]);
            (u_level, v_level) = (u_level.add_product(m2[last], levels[last]), v_level.add_product(v2, levels[last]));
            let taken = [u_level / uu, v_level / vv];
            let top = (uv * 0.5 / weight).add_product(uu.sqrt(), vv.sqrt() * 0.25).ln();
            let rest = (taken[0] + taken[1] - top + (weight * 0.5).ln_1p()).max(0.0);
            let growth = t_squared(top) + t_squared(rest) - t_squared(taken[0]) - t_squared(taken[1]);
            excess[(first, last)] =
                (weight * (taken[0].max(taken[1]) + 2.0)).ge(lowest_ridge).select(growth, V::splat(f64::INFINITY));
        }
    }
    // The best partitions of the axes before each cut and after it, by dynamic programming.
    let (mut head, mut cut_before) = (Vector::<V, D>::zeros(d), Vector::zeros(d));
    let (mut tail, mut cut_after) = (Vector::<V, D>::zeros(d), Vector::zeros(d));
    for cut in 1..n {
        head[cut] = V::splat(f64::INFINITY);
        for other in 0..cut {
            let total = head[other] + excess[(other, cut - 1)];
            cut_before[cut] = total.lt(head[cut]).select(V::splat(other as f64), cut_before[cut]);
            head[cut] = total.min(head[cut]);
        }
    }
    for cut in (1..n).rev() {
        (tail[cut], cut_after[cut]) = (excess[(cut, n - 1)], V::splat(n as f64));
        for other in cut + 1..n {
            let total = excess[(cut, other - 1)] + tail[other];
            cut_after[cut] = total.lt(tail[cut]).select(V::splat(other as f64), cut_after[cut]);
            tail[cut] = total.min(tail[cut]);
        }
    }
    let equal_means = sum(0..n, |i| t_squared(levels[i]));
    let estimates =
        Vector::from_fn(d, |c| if c == 0 { V::splat(f64::INFINITY) } else { equal_means + head[c] + tail[c] });
    Starts { sorted: s, estimates, cut_before, cut_after }
}

#[simd]
fn take_best<V: Real, D: Dim>(starts: &mut Starts<V, D>, fibre: &Fibre<V, D>) -> Matrix<V, D> {
    let (d, n, best) = (fibre.d, fibre.d.get(), starts.best_estimate());
    let mut chosen = V::zero();
    for cut in 1..n {
        chosen = starts.estimates[cut].eq(best).select(V::splat(cut as f64), chosen);
        let same_partition = starts.estimates[cut].le(best * (1.0 + 1e-12));
        starts.estimates[cut] = same_partition.select(V::splat(f64::INFINITY), starts.estimates[cut]);
    }
    // Each axis counts the cuts before it. The chosen cut counts twice, which changes no sign.
    let mut runs = Vector::<V, D>::zeros(d);
    for (links, leftwards) in [(&starts.cut_before, true), (&starts.cut_after, false)] {
        let mut next = chosen;
        for k in 1..n {
            let cut = if leftwards { n - k } else { k };
            let here = next.eq(cut as f64);
            next = here.select(links[cut], next);
            for i in 0..n {
                runs[i] += (here & fibre.s[i].le(starts.sorted[cut])).select(V::one(), V::zero());
            }
        }
    }
    fibre.in_frame(|i, j| (runs[i] - runs[j]).max(-1.0).min(1.0))
}
