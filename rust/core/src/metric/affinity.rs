//! What Bhattacharyya's and Hellinger's distances share: −log ∫√(pq), which with S = ½(Σ₀ + Σ₁) is
//! ⅛ δᵀS⁻¹δ + ½ log(det S / √(det Σ₀ det Σ₁)).

use super::bounds::{Evidence, LowerBound, Reach, Region, each_axis, log_scale, screen_then_measure};
use super::frame::Canonical;
use super::measure::{DiagonalFormula, Formula, TOLERANCE};
use crate::linalg::{Matrix, ROUNDING, Vector, View, eliminate, gram, invert_lower, product, sum};
use crate::prepared::{DiagonalNormal, Normal};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::In;

/// This many ratios of pivots are multiplied before a logarithm is taken.
const PIVOTS_PER_LOG: usize = 16;
/// And this many coordinates of a diagonal pair, whose deviations may then differ by a factor of 1e4 each.
const AXES_PER_LOG: usize = 64;
/// The pivots show Σ Sᵢᵢ(S⁻¹)ᵢᵢ well while they are mild. Two small ones can hide as much as their product.
const PIVOTS_TELL_UP_TO: f64 = 200.0;

/// Σ Aᵢᵢ(A⁻¹)ᵢᵢ for the sum A of the `terms`, from the T that [`eliminate`] made of it.
#[simd]
#[inline(never)]
fn true_conditioning<V: Real, D: Dim>(t: &Matrix<V, D>, terms: [View<V, D>; 2]) -> V {
    let inverse = invert_lower(t.lower());
    let mut total = V::zero();
    let diagonal = Vector::from_fn(t.d, |i| terms[0][(i, i)] + terms[1][(i, i)]);
    for i in 0..t.d.get() {
        for (&entry, &variance) in inverse.row(i)[..=i].iter().zip(diagonal.iter()) {
            total = total.add_product(entry * t[(i, i)], entry * variance);
        }
    }
    total
}

pub(super) struct Fast;

impl Formula for Fast {
    const FIXED_UP_TO: usize = 8;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let n = a.d.get();
        let (first, second) = (a.covariance(), b.covariance());
        let mut total = Matrix::unset(a.d);
        let mut solved = a.offset(b);
        let reciprocals = eliminate(&mut total, Some([first, second]), Some(&mut solved));
        let total = total.view();
        let (first_inverse, second_inverse) = (a.inverse(), b.inverse());
        let mut distance = V::splat(-0.0);
        let mut ratio = V::one();
        let mut conditioning = V::splat(-0.0);
        for (i, (&solved, &reciprocal)) in solved.iter().zip(reciprocals.iter()).enumerate() {
            distance = distance.add_product(solved * 0.25, solved * reciprocal);
            ratio *= total[(i, i)] * (first_inverse[(i, i)] * second_inverse[(i, i)] * 0.5);
            conditioning = conditioning.add_product(first[(i, i)] + second[(i, i)], reciprocal);
            if i % PIVOTS_PER_LOG == PIVOTS_PER_LOG - 1 || i + 1 == n {
                distance = distance.add_product(ratio.ln(), V::splat(0.5));
                ratio = V::one();
            }
        }
        let doubtful = conditioning.gt(PIVOTS_TELL_UP_TO + n as f64);
        if n > 2 && doubtful.any() {
            let lower = Matrix::lower_from_fn(a.d, |i, j| total[(i, j)]);
            conditioning = doubtful.select(true_conditioning(&lower, [first, second]) * 0.5, conditioning);
        }
        let error = conditioning.add_product(conditioning, distance.abs()) * (4.0 * ROUNDING / TOLERANCE);
        distance.only_if(error.le(distance))
    }
}

pub(super) struct Careful;

impl Formula for Careful {
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let near = of_near_pair(a, b);
        if !(!near.is_finite()).any() {
            return near;
        }
        let Canonical { s, m, .. } = Canonical::new(a, b);
        let means = sum(0..a.d.get(), |i| m[i].square() / (s[i].square() + 1.0));
        let shapes = sum(0..a.d.get(), |i| ((s[i] - 1.0).square() / (s[i] + s[i])).ln_1p());
        let distance = means * 0.25 + shapes * 0.5;
        near.is_finite().select(near, distance.only_if(distance.ge(0.0)))
    }
}

/// Where the first normal is N(0, I), S is I + ½(E + Eᵀ + EEᵀ), with E = C − I formed from L₁ − L₀. Each of its pivots
/// exceeds Cᵢᵢ by terms of second order in E, and only those are computed. NaN if C is too far from I for that.
#[inline(always)]
fn of_near_pair<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
    let change = Matrix::lower_from_fn(a.d, |i, j| b.factor()[(i, j)] - a.factor()[(i, j)]);
    let excess = product(a.inverse(), change.lower());
    let mut t = gram(excess.lower());
    let squares = Vector::from_fn(a.d, |i| t[(i, i)]);
    for i in 0..a.d.get() {
        for (entry, &excess) in t.row_mut(i)[..i].iter_mut().zip(excess.row(i)) {
            *entry = (*entry + excess) * 0.5;
        }
        t[(i, i)] = squares[i] * 0.5 + excess[(i, i)] + 1.0;
    }
    let mut solved = a.inverse().apply(&a.offset(b));
    let reciprocals = eliminate(&mut t, None, Some(&mut solved));
    let [mut means, mut shapes, mut cancelled] = [V::zero(); 3];
    for i in 0..a.d.get() {
        let per_diagonal = a.factor()[(i, i)] * b.inverse()[(i, i)];
        let eliminated = sum(0..i, |k| t[(i, k)].square() * reciprocals[k]);
        means = means.add_product(solved[i], solved[i] * reciprocals[i]);
        shapes += ((squares[i] * 0.5 - eliminated) * per_diagonal).ln_1p();
        cancelled = cancelled.add_product(squares[i], per_diagonal);
    }
    let distance = means * 0.125 + shapes * 0.5;
    // S is at least ½I, so its size bounds its conditioning.
    let conditioning = sum(0..a.d.get(), |i| squares[i]) + 1.0;
    distance.only_if(((cancelled + distance) * conditioning * (4.0 * ROUNDING / TOLERANCE)).le(distance))
}

/// Each coordinate has the affinity √c·exp(−δ²/4(σ₀² + σ₁²)), with c = 2σ₀σ₁/(σ₀² + σ₁²). A logarithm is taken after
/// every `per_log` of them, and is NaN if their product has underflowed.
#[simd]
fn of_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>, per_log: usize) -> V {
    let (mut means, mut shapes) = (V::zero(), V::zero());
    let mut axes = a.axes(b);
    while axes.len() > 0 {
        // The shortfall is 1 − Πc, as a sum in which nothing cancels.
        let (mut product, mut shortfall) = (V::one(), V::zero());
        for _ in 0..per_log {
            let Some(axis) = axes.next() else { break };
            let reciprocal = axis.first.square().add_product(axis.second, axis.second).recip();
            means = means.add_product(axis.offset() * reciprocal, axis.offset());
            shortfall = shortfall.add_product(product, (axis.second - axis.first).square() * reciprocal);
            product *= axis.first * axis.second * (reciprocal + reciprocal);
        }
        shapes += (shortfall / product).ln_1p();
    }
    means * 0.25 + shapes * 0.5
}

impl DiagonalFormula for Fast {
    #[inline(always)]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        of_axes(a, b, AXES_PER_LOG)
    }
}

impl DiagonalFormula for Careful {
    #[inline(always)]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        of_axes(a, b, 1)
    }
}

#[inline(always)]
fn bound<V: Real>(evidence: Evidence<V>) -> V {
    (evidence.separation() * 0.5).max(evidence.growth.max(evidence.shrinkage) * 0.25 - 1.0).ln_1p() * 0.25
}

/// √(1 + y²) − 1, from y². Its derivative is below tanh y.
#[inline(always)]
fn below_log_cosh<V: Real>(square: V) -> V {
    square / ((square + 1.0).sqrt() + 1.0)
}

pub(super) struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        Reach::of_divergence(radius)
    }

    fn leaf_nanoseconds(_: f64, measuring: f64) -> f64 {
        measuring
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        screen_then_measure::<Fast, V, D>(query, other, reach, bound(Evidence::of_means(query, other)))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        let mut marginal = V::zero();
        each_axis(
            query,
            region,
            #[inline(always)]
            |axis| marginal = marginal.max(axis.gap / (axis.variance + axis.widest.square()) * 0.25),
        );
        let shapes = below_log_cosh(log_scale(query, region).square() * 0.25) * (0.5 * query.d.get() as f64);
        bound(Evidence::of_region(query, region)).max(marginal + shapes)
    }

    /// The distance is at least that of the centred embeddings, ½ Σ log cosh(½ log λ). For a given Calvo-Oller
    /// distance that is least with one λ alone.
    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        below_log_cosh(gap.square() * 0.5) * 0.5
    }
}
