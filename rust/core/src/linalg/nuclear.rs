//! The nuclear norm, which is the sum of the singular values. It is often cheaper than the values themselves.

use super::characteristic::{self, LEADING};
use super::matrix::Matrix;
use super::product::gram;
use super::rounding::ROUNDING;
use super::tridiagonal::Tridiagonal;
use super::vector::{Vector, cross, dot, sum};
use crate::simd::{Dim, Mask, Real};

/// Smaller matrices have a formula.
const INTEGRATED_FROM: usize = 4;
/// Added to the squared cofactors of a 3×3 matrix, it keeps every step finite at rank 0.
const LEAST_COFACTORS: f64 = 1e-80;

pub(crate) struct NuclearNorm<V> {
    pub value: V,
    /// The error that comes from squaring the matrix, in roundings.
    pub roundings: V,
}

/// For a matrix with two or more rows, entries of at most about 1, and a `determinant` that is not negative.
#[inline(always)]
pub(crate) fn nuclear_norm<V: Real, D: Dim>(m: &Matrix<V, D>, determinant: impl Fn() -> V) -> NuclearNorm<V> {
    let n = m.d.get();
    if n < INTEGRATED_FROM {
        return NuclearNorm {
            value: if n == 2 { of_two(m) } else { of_three(m, determinant()) },
            roundings: V::zero(),
        };
    }
    let squares = Tridiagonal::new(m.d, gram(m.view()), None);
    if characteristic::pays::<V>(n, INTEGRATED_FROM) {
        return integrate_roots(&squares);
    }
    let squares = squares.eigenvalues();
    let largest = squares.largest();
    // A square root magnifies the rounding of the largest eigenvalue in the small ones.
    let magnified = largest / squares.smallest().max(largest * ROUNDING).sqrt();
    NuclearNorm { value: sum(0..n, |i| squares[i].abs().sqrt()), roundings: magnified * 4.0 }
}

#[inline(always)]
fn of_two<V: Real, D: Dim>(m: &Matrix<V, D>) -> V {
    let trace = m[(0, 0)] + m[(1, 1)];
    let skew = m[(0, 1)] - m[(1, 0)];
    trace.square().add_product(skew, skew).sqrt()
}

/// The sum s and the sum of products in pairs, e, solve s² = ‖M‖² + 2e and e² = ‖adj M‖² + 2s det M.
#[inline(always)]
fn of_three<V: Real, D: Dim>(m: &Matrix<V, D>, determinant: V) -> V {
    let squares = m.view().norm_squared();
    let twice_det = determinant + determinant;
    let row = |i: usize| [m[(i, 0)], m[(i, 1)], m[(i, 2)]];
    let mut cofactors = V::splat(LEAST_COFACTORS);
    for (i, k) in [(0, 1), (0, 2), (1, 2)] {
        for cofactor in cross(row(i), row(k)) {
            cofactors = cofactors.add_product(cofactor, cofactor);
        }
    }
    // As s ≤ √3 ‖M‖, this e is at most 17% too large, and four of Newton's steps leave less than a rounding.
    let pairs = cofactors.add_product(twice_det, (squares * 3.0).sqrt()).sqrt();
    let mut s = (squares + pairs + pairs).sqrt();
    let least_slope = s * s * s * (4.0 * ROUNDING);
    let half_squares = squares * 0.5;
    for _ in 0..4 {
        let pairs = (s * 0.5).mul_add(s, -half_squares);
        let excess = pairs.mul_add(pairs, -cofactors.add_product(twice_det, s));
        s -= excess / (s + s).mul_add(pairs, -twice_det).max(least_slope);
    }
    s
}

/// The square root of the ratio between neighbouring nodes, e^(−h/2). The rule's error is 4 exp(−2π²/h).
pub(super) const NODE_RATIO: f64 = 99.0 / 128.0;
/// h/π
pub(super) const NODE_WEIGHT: f64 = 0.163_554_249_142_685_18;
/// The nodes and weights of Gauss's rule for the sum over all the trapezoidal nodes below p = 1. It is good to a
/// rounding for λ ≥ 1, and to [`HIDDEN_ERROR`] for any λ. Inverting p gives the rule for the nodes above.
///
/// To make it again, in 60 digits, with r = [`NODE_RATIO`]: the moments are mⱼ = (h/π) r²ʲ⁺¹/(1 − r²ʲ⁺¹). The nodes are
/// the roots of p⁷ + Σ cⱼpʲ, where Σⱼ mᵢ₊ⱼcⱼ = −mᵢ₊₇ for i, j < 7, and the weights solve Σₖ wₖpₖʲ = mⱼ for j < 7.
pub(super) const TAIL: [(f64, f64); 7] = [
    (0.003_187_154_316_115_189_8, 0.071_483_544_485_589_65),
    (0.027_435_017_050_357_887, 0.066_768_057_450_899_53),
    (0.070_016_634_688_431, 0.059_383_894_545_934_62),
    (0.127_313_694_911_121_16, 0.060_635_833_861_906_66),
    (0.214_050_275_635_005_42, 0.075_730_719_862_403_44),
    (0.357_849_824_391_374_2, 0.097_839_327_834_351_94),
    (0.598_205_566_366_851, 0.126_498_989_721_873_9),
];
/// The most by which [`TAIL`] misses √λ for a λ below 1.
pub(super) const HIDDEN_ERROR: f64 = 0.02;
/// The nodes stop at this part of the largest eigenvalue, so that the tail stays clear of its rounding.
const LOWEST_NODE: f64 = 1e-11;
/// An eigenvalue below a node adds more than this to the smooth count of those below it.
const ONE_BELOW: f64 = 0.5;

/// Σ √λ = (1/π) ∫ √p Σ λ/(λ + p) d log p, by the trapezoidal rule.
#[inline(always)]
fn integrate_roots<V: Real, N: Dim>(t: &Tridiagonal<V, N>) -> NuclearNorm<V> {
    let polynomial = Characteristic::new(t);
    let n = t.diagonal.d.get();
    let couplings = sum(0..n - 1, |i| t.coupling[i]);
    let top = (dot(&t.diagonal, &t.diagonal) + couplings + couplings).sqrt();
    let mut root = top.sqrt();
    let mut upper_tail = V::zero();
    for (node, weight) in TAIL {
        upper_tail = upper_tail.add_product(polynomial.count_above(top * node.recip()), V::splat(weight / node));
    }
    let mut total = upper_tail * root;
    let floor = root * LOWEST_NODE.sqrt();
    let mut active = V::Mask::splat(true);
    let mut last_root = root;
    let mut below = V::zero();
    while active.any() {
        let above = polynomial.count_above(root.square());
        total = active.select(total.add_product(root * NODE_WEIGHT, above), total);
        last_root = active.select(root, last_root);
        below = active.select(-above + n as f64, below);
        active = active & below.gt(ONE_BELOW) & root.gt(floor);
        root = root * NODE_RATIO;
    }
    let bottom = last_root.square();
    let mut lower_tail = V::zero();
    for (node, weight) in TAIL {
        lower_tail = lower_tail.add_product(polynomial.count_above(bottom * node), V::splat(weight));
    }
    let hidden = below.gt(ONE_BELOW).select(below * last_root * (HIDDEN_ERROR / ROUNDING), V::zero());
    let unit = t.unit.sqrt();
    NuclearNorm {
        value: total.add_product(lower_tail, last_root) * unit,
        roundings: (top / last_root).mul_add(V::splat(2.0), hidden) * unit,
    }
}

struct Characteristic<V: Real, N: Dim> {
    /// The coefficients of det(p + T).
    plain: Vector<V, N>,
    /// Those of det(p + T) Σ λ/(λ + p).
    weighted: Vector<V, N>,
}

impl<V: Real, N: Dim> Characteristic<V, N> {
    #[inline(always)]
    fn new(t: &Tridiagonal<V, N>) -> Self {
        let plain = t.coefficients();
        Self { weighted: Vector::from_fn(plain.d, |k| plain[k] * (k + 1) as f64), plain }
    }

    /// Σ λ/(λ + p), a smooth count of the eigenvalues above p.
    #[inline(always)]
    fn count_above(&self, p: V) -> V {
        let mut plain = p.mul_add(V::splat(LEADING), self.plain[0]);
        let mut weighted = self.weighted[0];
        for (&next_plain, &next_weighted) in self.plain[1..].iter().zip(&self.weighted[1..]) {
            (plain, weighted) = (plain.mul_add(p, next_plain), weighted.mul_add(p, next_weighted));
        }
        weighted / plain
    }
}
