//! What a merge costs, and the search for a component's cheapest partner.

use std::f64::consts::{LN_2, TAU};
use std::marker::PhantomData;

use super::pair::Component;
use super::table::Slots;
use crate::error::named;
use crate::linalg::ROUNDING;
use crate::prepared::{Normal, Routine, Stage};
use crate::runtime::checkpoint;
use crate::simd::{Backend, Dim, Elementary, Mask, Real, as_scalars, as_scalars_mut, simd};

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
    pub(super) fn scan(self, backend: Backend) -> Routine<Query> {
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
    fn at_least<V: Real>(slots: Slots, a: &[V], b: &[V]) -> V;
    fn of<V: Real, D: Dim>(heavy: &Component<V, D>, light: &Component<V, D>) -> V;
}

struct Runnalls;

impl Rank for Runnalls {
    const FIXED_UP_TO: usize = 5;

    /// With shares p and q, and S = pΣ₀ + qΣ₁, the cost is ½ w log(1 + pq δᵀS⁻¹δ) for the means, plus a term for the
    /// covariances. One coordinate bounds the first, and the gap t between the values of (log det Σ)/d the second.
    #[inline(always)]
    fn at_least<V: Real>(slots: Slots, a: &[V], b: &[V]) -> V {
        let (weight, d) = (a[Slots::WEIGHT] + b[Slots::WEIGHT], slots.0 as f64);
        let t = (a[Slots::HALF_LOG_DET] - b[Slots::HALF_LOG_DET]).abs() * (2.0 / d);
        let reciprocal = (weight * (t + 2.0)).recip();
        let share = reciprocal * (t + 2.0);
        let (p, q) = (a[Slots::WEIGHT] * share, b[Slots::WEIGHT] * share);
        let mut x = V::zero();
        for i in 0..slots.0 {
            let (mean, sharpness) = (Slots::MEAN + i, slots.sharpness(i));
            x = x.max((a[mean] - b[mean]).square() * (a[sharpness] * q).min(b[sharpness] * p));
        }
        x *= V::splat(0.5);
        // The chords of log₂ between powers of two lie below it.
        let octave = (x + 1.0).exponent();
        let chord = x.lt(1.0).select(x, (x + 1.0).mul_add((-octave).power_of_two(), octave - 1.0));
        (chord * (0.5 * LN_2)).add_product(p * q * (0.5 * d), t.square() * (reciprocal * weight)) * weight
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Component<V, D>, light: &Component<V, D>) -> V {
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
    fn at_least<V: Real>(_: Slots, _: &[V], _: &[V]) -> V {
        V::splat(-f64::MAX)
    }

    #[inline(always)]
    fn of<V: Real, D: Dim>(heavy: &Component<V, D>, light: &Component<V, D>) -> V {
        let (d, mut ratio) = (heavy.mean.len() as f64, light.weight / heavy.weight);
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

/// From blocks of records to the rank and the position of the cheapest partner, in the first two doubles of two slots.
/// The rank is infinite if there is no partner. The other slots are scratch: a record, then one for each block.
struct Scan<R>(PhantomData<R>);

impl<R: Rank> Stage for Scan<R> {
    type Setting = Query;
    const FIXED_UP_TO: usize = R::FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(blocks: Normal<V, D>, _: &[V], query: Query, out: &mut [V]) {
        let (d, slots) = (blocks.d, Slots(blocks.d.get()));
        let (size, home) = (slots.count(), query.position / V::WIDTH);
        let (found, own) = out.split_at_mut(2);
        let (own, bounds) = own.split_at_mut(size);
        let lane = &as_scalars(&blocks.slots[home * size..])[query.position % V::WIDTH..];
        for slot in 0..size {
            own[slot] = V::splat(lane[slot * V::WIDTH]);
        }
        let (count, first) = (blocks.slots.len() / size, if query.everywhere { 0 } else { home });
        let (bounds, mut least, mut likeliest) = (&mut bounds[..count], V::splat(f64::INFINITY), V::splat(home as f64));
        for number in first..count {
            let block = &blocks.slots[number * size..][..size];
            let occupied = block[Slots::WEIGHT].gt(0.0);
            let bound = R::at_least(slots, own, block);
            bounds[number] = bound.is_finite().select(bound, V::splat(-f64::MAX)).only_if(occupied);
            if number == home {
                as_scalars_mut(&mut bounds[home..])[query.position % V::WIDTH] = f64::NAN;
            }
            let lower = bounds[number].lt(least);
            (least, likeliest) =
                (lower.select(bounds[number], least), lower.select(V::splat(number as f64), likeliest));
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
            let block = &blocks.slots[number * size..][..size];
            if V::DENSE {
                checkpoint();
            }
            let (heavy, light) = Component::by_weight(d, own, block);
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
        as_scalars_mut(found)[..2].copy_from_slice(&[best, partner as f64]);
    }
}
