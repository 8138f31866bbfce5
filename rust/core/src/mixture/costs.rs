//! What a merge costs, and the search for a component's cheapest partner.

use std::cmp::Ordering;
use std::f64::consts::{LN_2, TAU};
use std::marker::PhantomData;

use super::component::Component;
use super::pair::Weighted;
use crate::error::named;
use crate::linalg::ROUNDING;
use crate::memory;
use crate::quantile::quantile;
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, as_scalars, as_scalars_mut, inlined_closure, simd};
use crate::stage::{In, Many, Out, Routine, Rows, Stage, record};

/// What greedy merging minimises at each step. The weights w are shares of the mixture's total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MergeCost {
    /// Runnalls' bound on the KL divergence, ½(w log det Σ − w₀ log det Σ₀ − w₁ log det Σ₁). It ignores scale.
    #[default]
    Kl,
    /// The integrated squared error ∫(w₀N₀ + w₁N₁ − wN)². If the volume √det Σ of the merge exceeds max(100, 5ᵈ) times
    /// its usual volume, the error is multiplied by that excess, so that no vast, faint component swallows the rest. An
    /// original component's usual volume is its own, or the median one if that is larger. A merge's is the geometric
    /// mean of its two parts'.
    L2,
}

named!(MergeCost, "merge cost", Kl "kl", L2 "l2");

impl MergeCost {
    pub(super) fn scan(self, backend: Backend) -> ScanRoutine {
        match self {
            Self::Kl => Routine::new::<Scan<Runnalls>>(backend),
            Self::L2 => Routine::new::<Scan<SquaredError>>(backend),
        }
    }

    /// The cost that a rank stands for.
    pub(super) fn of_rank(self, rank: f64, dim: usize) -> f64 {
        match self {
            Self::Kl => rank,
            Self::L2 => (rank - 0.5 * dim as f64 * TAU.ln()).exp(),
        }
    }
}

/// Ranks are compared without so many of their last bits, so that rounding does not choose among equal costs.
const NOISY_BITS: u32 = 20;

#[inline]
pub(super) fn coarse(rank: f64) -> f64 {
    f64::from_bits(rank.to_bits() >> NOISY_BITS << NOISY_BITS)
}

/// A number that rises with the cost of a merge. `gap` is the squared distance between the features of the two.
/// For `vast`, see [`vast_from`].
trait Rank {
    const FIXED_UP_TO: usize;

    /// A lower bound that is much quicker to find.
    fn at_least<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>, gap: V) -> V;
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>, gap: V, vast: V) -> V;
}

struct Runnalls;

impl Rank for Runnalls {
    const FIXED_UP_TO: usize = 5;

    /// With shares p and q, and S = pΣ₀ + qΣ₁, the cost is ½ w log(1 + pq δᵀS⁻¹δ) for the means, plus a term for the
    /// covariances. One coordinate bounds the first, and the gap t between the values of (log det Σ)/d the second.
    #[inline(always)]
    fn at_least<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>, gap: V) -> V {
        let weight = a.weight() + b.weight();
        let d = a.d.get() as f64;
        let t = (a.half_log_det() - b.half_log_det()).abs() * (2.0 / d);
        let reciprocal = (weight * (t + 2.0)).recip();
        let share = reciprocal * (t + 2.0);
        let (p, q) = (a.weight() * share, b.weight() * share);
        let mut x = V::zero();
        for i in 0..a.d.get() {
            x = x.max((a.mean()[i] - b.mean()[i]).square() * (a.sharpness()[i] * q).min(b.sharpness()[i] * p));
        }
        x *= V::splat(0.5);
        // The chords of log₂ between powers of two lie below it.
        let octave = (x + 1.0).exponent();
        let chord = x.lt(1.0).select(x, (x + 1.0).mul_add((-octave).power_of_two(), octave - 1.0));
        let bound = (chord * (0.5 * LN_2)).add_product(p * q * (0.5 * d), t.square() * (reciprocal * weight));
        without_noise(bound.add_product(p * q * 0.5, gap) * weight, a.weight().min(b.weight()), d)
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>, gap: V, _: V) -> V {
        let ratio = light.weight / heavy.weight;
        let (merged, rise) = heavy.merged(light, ratio);
        let cost = (merged.weight * rise).add_product(light.weight, heavy.half_log_det - light.half_log_det);
        let cost = cost.add_product(light.weight * (ratio + 1.0).recip() * 0.5, gap);
        without_noise(cost, light.weight, heavy.mean.len() as f64)
    }
}

/// Duplicates must tie: ranked by their noise, they would all choose one partner, again after each merge.
#[inline(always)]
fn without_noise<V: Real>(cost: V, lighter_weight: V, d: f64) -> V {
    cost.le(lighter_weight * (32.0 * ROUNDING * d)).select(V::zero(), cost)
}

/// Ranks by the logarithm, because squared weights and densities leave the range of doubles.
struct SquaredError;

/// The error is quadratic in a slight change to the heavier component, and would drown in rounding. A change below
/// this is magnified to it, and its error is scaled back.
const SLIGHT: f64 = 1e-5;

/// A vast component is too faint to have much error, and losing another in it costs less than a poor merge with a
/// neighbour. So it would swallow most of a set of thin splats. Beyond this many times the usual width on every axis,
/// the error is therefore multiplied by the volume, which makes it independent of size.
const VAST_WIDTH: f64 = 5.0;
/// In one or two dimensions, ordinary merges exceed that width. They stay below this many times the volume.
const LEAST_VAST_VOLUME: f64 = 100.0;

/// For each component, the ½ log det Σ from which a merge of its like is vast. A merge takes the mean of its parts'
/// values: the larger would let one huge stray swallow the rest, and the smaller would charge every broad component.
pub(super) fn vast_from(records: &Rows<Component>) -> Vec<f64> {
    let sizes = || (0..records.len).map(|index| records.lane(index).get(Component::half_log_det()));
    let median = quantile(sizes(), 0.5).unwrap_or(0.0);
    let growth = (records.layout.dim as f64 * VAST_WIDTH.ln()).max(LEAST_VAST_VOLUME.ln());
    memory::collect(sizes().map(|size| size.max(median) + growth))
}

impl Rank for SquaredError {
    const FIXED_UP_TO: usize = 3;

    #[inline(always)]
    fn at_least<V: Real, D: Dim>(_: In<Component, V, D>, _: In<Component, V, D>, _: V) -> V {
        V::splat(-f64::MAX)
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>, gap: V, vast: V) -> V {
        let d = heavy.mean.len() as f64;
        let mut ratio = light.weight / heavy.weight;
        let mut log_unit = heavy.weight.ln();
        if ratio.lt(SLIGHT).any() {
            let change = heavy.merged(light, ratio).1.add_product(ratio, gap.sqrt() + d);
            let magnification = (change.max(ratio).recip() * SLIGHT).max(1.0);
            ratio *= magnification;
            log_unit -= magnification.ln();
        }
        let merged = heavy.merged(light, ratio).0;
        let (log_light, log_both, own) = (ratio.ln(), ratio.ln_1p(), -0.5 * d * LN_2);
        let squares = [
            -heavy.half_log_det + own,
            log_light * 2.0 - light.half_log_det + own,
            log_both * 2.0 - merged.half_log_det + own,
        ];
        let top = squares[0].max(squares[1]).max(squares[2]);
        let mut error = V::zero();
        for square in squares {
            error += (square - top).exp();
        }
        let kept = (ratio + 1.0).recip();
        for (a, b, log_weights, share_of_gap, times) in [
            (heavy, light, log_light, V::one(), 2.0),
            (heavy, &merged, log_both, (ratio * kept).square(), -2.0),
            (light, &merged, log_light + log_both, kept.square(), -2.0),
        ] {
            error += (a.log_overlap(b) + log_weights - share_of_gap * gap * 0.25 - top).exp() * times;
        }
        let log_penalty = (merged.half_log_det - vast).max(0.0);
        let noise = (top.abs() + 8.0 * d) * (8.0 * ROUNDING);
        error.le(noise).select(V::splat(-f64::MAX), error.ln() + top + log_unit * 2.0 + log_penalty)
    }
}

/// Whose partner is sought.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub position: usize,
    /// Whether to look before its own position too, for partners whose standing offer it undercuts.
    pub everywhere: bool,
    pub feature_count: usize,
}

record! {
    /// What the search knows of a component besides its Gaussian.
    pub(super) struct Bidder {
        /// The coarse rank of its last offer.
        standing: Scalar,
        /// See [`vast_from`].
        vast: Scalar,
        features: Rest,
    }
}

record! {
    /// The cheapest partner, in every lane. Among equals it is the next after the query, counting round.
    pub(super) struct Partner {
        /// Infinite if there is no partner.
        rank: Scalar,
        position: Scalar,
    }
}

pub(super) type ScanRoutine = Routine<Many<Component>, Many<Bidder>, Partner, Query>;

struct Scan<R>(PhantomData<R>);

impl<R: Rank> Stage for Scan<R> {
    type First = Many<Component>;
    type Second = Many<Bidder>;
    type Output = Partner;
    type Setting = Query;
    const FIXED_UP_TO: usize = R::FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(
        blocks: In<Many<Component>, V, D>,
        bidders: In<Many<Bidder>, V, D>,
        query: Query,
        mut out: Out<Partner, V, D>,
    ) {
        let count = blocks.count();
        let (home, home_lane) = (query.position / V::WIDTH, query.position % V::WIDTH);
        let home_slots = blocks.block(home).slots();
        let bidder = inlined_closure(
            #[inline(always)]
            |number: usize| bidders.block_with_rest(number, query.feature_count),
        );
        let mut scratch = Pooled::<V>::lanes(home_slots.len() + query.feature_count + count);
        let (own, rest) = scratch.split_at_mut(home_slots.len());
        let (own_features, bounds) = rest.split_at_mut(query.feature_count);
        broadcast(home_slots, home_lane, own);
        broadcast(bidder(home).features(), home_lane, own_features);
        let own = In::new(blocks.d, own);
        let own_vast = V::splat(as_scalars(&[bidder(home).vast()])[home_lane]);

        // A partner's rank must be below its limit, which is NaN where it is no partner.
        let mut home_limits = [bidder(home).standing()];
        let lanes = as_scalars_mut(&mut home_limits);
        lanes[if query.everywhere { home_lane } else { 0 }..=home_lane].fill(f64::NAN);
        lanes[home_lane + 1..].fill(f64::INFINITY);
        let limits = |number: usize| match number.cmp(&home) {
            Ordering::Less => bidder(number).standing(),
            Ordering::Equal => home_limits[0],
            Ordering::Greater => V::splat(f64::INFINITY),
        };

        let first = if query.everywhere { 0 } else { home };
        let mut least = V::splat(f64::INFINITY);
        let mut likeliest = V::splat(home as f64);
        for number in first..count {
            let block = blocks.block(number);
            let bound = R::at_least(own, block, squared_distance(own_features, bidder(number).features()));
            let bound = bound.is_finite().select(bound, V::splat(-f64::MAX));
            bounds[number] = bound.only_if(block.weight().gt(0.0) & bound.lt(limits(number)));
            let lower = bounds[number].lt(least);
            least = lower.select(bounds[number], least);
            likeliest = lower.select(V::splat(number as f64), likeliest);
        }
        // The block with the least bound goes first, so that its cost rules out most others.
        let (least, likeliest) = ([least], [likeliest]);
        let pairs = as_scalars(&least).iter().zip(as_scalars(&likeliest));
        let likeliest = *pairs.reduce(|a, b| if b.0 < a.0 { b } else { a }).map_or(&0.0, |pair| pair.1) as usize;
        let mut best = Best::new(query.position);
        for step in first..count + 1 {
            let number = if step == first { likeliest } else { step - 1 };
            let bound = bounds[number];
            let ceiling = best.ceiling(number * V::WIDTH, number == home);
            let open = bound.lt(ceiling);
            if !open.any() {
                continue;
            }
            bounds[number] = V::splat(f64::NAN);
            if V::DENSE {
                checkpoint();
            }
            let (heavy, light) = Weighted::by_weight(own, blocks.block(number));
            let gap = squared_distance(own_features, bidder(number).features());
            let rank = R::of(&heavy, &light, gap, (own_vast + bidder(number).vast()) * 0.5);
            // A pair whose cost overflows comes last. No rank is below its bound, or the order of the visits would matter.
            let rank = rank.is_finite().select(rank.max(bound), V::splat(f64::MAX));
            let rank = rank.only_if(open & rank.lt(limits(number)));
            if rank.lt(ceiling).any() {
                (number * V::WIDTH..).zip(as_scalars(&[rank])).for_each(|(position, &rank)| best.offer(rank, position));
            }
        }
        *out.rank() = V::splat(best.rank);
        *out.position() = V::splat(best.position as f64);
    }
}

/// Copies one lane of each slot into every lane.
#[inline(always)]
fn broadcast<V: Real>(slots: &[V], lane: usize, out: &mut [V]) {
    for (out, lanes) in out.iter_mut().zip(as_scalars(slots).chunks_exact(V::WIDTH)) {
        *out = V::splat(lanes[lane]);
    }
}

#[inline(always)]
fn squared_distance<V: Real>(a: &[V], b: &[V]) -> V {
    let mut total = V::zero();
    for (&a, &b) in a.iter().zip(b) {
        total = total.add_product(a - b, a - b);
    }
    total
}

/// The best partner so far. It is the same in whatever order they are offered, and so for any number of lanes.
struct Best {
    own: usize,
    rank: f64,
    position: usize,
}

impl Best {
    #[inline]
    fn new(own: usize) -> Self {
        Self { own, rank: f64::INFINITY, position: own }
    }

    #[inline]
    fn wins_a_tie(&self, position: usize) -> bool {
        position.wrapping_sub(self.own) < self.position.wrapping_sub(self.own)
    }

    /// A better partner in the block that starts at this position has a rank below this.
    #[inline]
    fn ceiling(&self, start: usize, holds_own: bool) -> f64 {
        /// More than the relative gap between coarse ranks.
        const GAP: f64 = f64::EPSILON * (2 << NOISY_BITS) as f64;
        let rank = coarse(self.rank);
        if holds_own || self.wins_a_tie(start) { rank + (rank.abs() * GAP).max(f64::MIN_POSITIVE) } else { rank }
    }

    #[inline]
    fn offer(&mut self, rank: f64, position: usize) {
        let (new, old) = (coarse(rank), coarse(self.rank));
        if new < old || (new == old && self.wins_a_tie(position)) {
            (self.rank, self.position) = (rank, position);
        }
    }
}
