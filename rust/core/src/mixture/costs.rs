//! What a merge costs, and the search for a component's cheapest partner.

use std::f64::consts::{LN_2, TAU};
use std::marker::PhantomData;

use super::component::Component;
use super::pair::Weighted;
use crate::error::named;
use crate::linalg::ROUNDING;
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, as_scalars, as_scalars_mut, simd};
use crate::stage::{In, Many, Nothing, Out, Routine, Stage, record};

/// What greedy merging minimises at each step. The weights w are shares of the mixture's total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MergeCost {
    /// Runnalls' bound on the KL divergence, ½(w log det Σ − w₀ log det Σ₀ − w₁ log det Σ₁). It ignores scale.
    #[default]
    Kl,
    /// The integrated squared error ∫(w₀N₀ + w₁N₁ − wN)².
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

/// A number that rises with the cost of a merge.
trait Rank {
    const FIXED_UP_TO: usize;

    /// A lower bound that is much quicker to find.
    fn at_least<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>) -> V;
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>) -> V;
}

struct Runnalls;

impl Rank for Runnalls {
    const FIXED_UP_TO: usize = 5;

    /// With shares p and q, and S = pΣ₀ + qΣ₁, the cost is ½ w log(1 + pq δᵀS⁻¹δ) for the means, plus a term for the
    /// covariances. One coordinate bounds the first, and the gap t between the values of (log det Σ)/d the second.
    #[inline(always)]
    fn at_least<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>) -> V {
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
        (chord * (0.5 * LN_2)).add_product(p * q * (0.5 * d), t.square() * (reciprocal * weight)) * weight
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>) -> V {
        let (merged, rise) = heavy.merged(light, light.weight / heavy.weight);
        let cost = (merged.weight * rise).add_product(light.weight, heavy.half_log_det - light.half_log_det);
        // Duplicates must tie: ranked by their noise, they would all choose one partner, again after each merge.
        cost.le(light.weight * (32.0 * ROUNDING * heavy.mean.len() as f64)).select(V::zero(), cost)
    }
}

/// Ranks by the logarithm, because squared weights and densities leave the range of doubles.
struct SquaredError;

/// The error is quadratic in a slight change to the heavier component, and would drown in rounding. A change below
/// this is magnified to it, and its error is scaled back.
const SLIGHT: f64 = 1e-5;

impl Rank for SquaredError {
    const FIXED_UP_TO: usize = 3;

    #[inline(always)]
    fn at_least<V: Real, D: Dim>(_: In<Component, V, D>, _: In<Component, V, D>) -> V {
        V::splat(-f64::MAX)
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Weighted<V, D>, light: &Weighted<V, D>) -> V {
        let d = heavy.mean.len() as f64;
        let mut ratio = light.weight / heavy.weight;
        let mut log_unit = heavy.weight.ln();
        if ratio.lt(SLIGHT).any() {
            let change = heavy.merged(light, ratio).1.add_product(ratio, V::splat(d));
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
        for (a, b, log_weights, times) in [
            (heavy, light, log_light, 2.0),
            (heavy, &merged, log_both, -2.0),
            (light, &merged, log_light + log_both, -2.0),
        ] {
            error += (a.log_overlap(b) + log_weights - top).exp() * times;
        }
        let noise = (top.abs() + 8.0 * d) * (8.0 * ROUNDING);
        error.le(noise).select(V::splat(-f64::MAX), error.ln() + top + log_unit * 2.0)
    }
}

/// Whose partner is sought.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub position: usize,
    /// Whether to look in the blocks before its own too.
    pub everywhere: bool,
}

record! {
    /// The cheapest partner, in every lane.
    pub(super) struct Partner {
        /// Infinite if there is no partner.
        rank: Scalar,
        position: Scalar,
    }
}

pub(super) type ScanRoutine = Routine<Many<Component>, Nothing, Partner, Query>;

struct Scan<R>(PhantomData<R>);

impl<R: Rank> Stage for Scan<R> {
    type First = Many<Component>;
    type Second = Nothing;
    type Output = Partner;
    type Setting = Query;
    const FIXED_UP_TO: usize = R::FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(
        blocks: In<Many<Component>, V, D>,
        _: In<Nothing, V, D>,
        query: Query,
        mut out: Out<Partner, V, D>,
    ) {
        let count = blocks.count();
        let (home, home_lane) = (query.position / V::WIDTH, query.position % V::WIDTH);
        let home_slots = blocks.block(home).slots();
        let mut scratch = Pooled::<V>::lanes(home_slots.len() + count);
        let (own, bounds) = scratch.split_at_mut(home_slots.len());
        for (own, lanes) in own.iter_mut().zip(as_scalars(home_slots).chunks_exact(V::WIDTH)) {
            *own = V::splat(lanes[home_lane]);
        }
        let own = In::new(blocks.d, own);

        let first = if query.everywhere { 0 } else { home };
        let mut least = V::splat(f64::INFINITY);
        let mut likeliest = V::splat(home as f64);
        for number in first..count {
            let block = blocks.block(number);
            let bound = R::at_least(own, block);
            bounds[number] = bound.is_finite().select(bound, V::splat(-f64::MAX)).only_if(block.weight().gt(0.0));
            if number == home {
                as_scalars_mut(&mut bounds[home..])[home_lane] = f64::NAN;
            }
            let lower = bounds[number].lt(least);
            least = lower.select(bounds[number], least);
            likeliest = lower.select(V::splat(number as f64), likeliest);
        }
        // The block with the least bound goes first, so that its cost rules out most others.
        let (least, likeliest) = ([least], [likeliest]);
        let pairs = as_scalars(&least).iter().zip(as_scalars(&likeliest));
        let likeliest = *pairs.reduce(|a, b| if b.0 < a.0 { b } else { a }).map_or(&0.0, |pair| pair.1) as usize;
        let (mut best, mut partner) = (f64::INFINITY, 0);
        for step in first..count + 1 {
            let number = if step == first { likeliest } else { step - 1 };
            let open = bounds[number].lt(best);
            if !open.any() {
                continue;
            }
            bounds[number] = V::splat(f64::NAN);
            if V::DENSE {
                checkpoint();
            }
            let (heavy, light) = Weighted::by_weight(own, blocks.block(number));
            let rank = R::of(&heavy, &light);
            // A pair whose cost overflows comes last.
            let rank = rank.is_finite().select(rank, V::splat(f64::MAX)).only_if(open);
            if rank.lt(best).any() {
                for (position, &rank) in (number * V::WIDTH..).zip(as_scalars(&[rank])) {
                    if rank < best {
                        (best, partner) = (rank, position);
                    }
                }
            }
        }
        *out.rank() = V::splat(best);
        *out.position() = V::splat(partner as f64);
    }
}
