//! Sums over the spectrum of one matrix on the dense back end, as integrals of smooth counts over log p.

use super::bidiagonal::{Bidiagonal, Count};
use super::golub_kahan::split_off;
use super::matrix::Matrix;
use super::nuclear::{HIDDEN_ERROR, NODE_RATIO, NODE_WEIGHT, NuclearNorm, TAIL};
use super::product::gram;
use super::rounding::ROUNDING;
use super::tridiagonal::Tridiagonal;
use super::vector::Vector;
use crate::simd::{Dim, Mask, Real, as_scalar, simd};

/// The nuclear norm of a matrix whose entries are at most about 1. It is squared only when its largest singular values
/// have been split off, and the squares of the rest add up to less than `squared_below`.
#[simd]
#[inline(never)]
pub(crate) fn dense_nuclear_norm<V: Real, D: Dim>(mut m: Matrix<V, D>, squared_below: V) -> NuclearNorm<V> {
    let size = m.occupied();
    let mut b = split_off(&mut m, size, as_scalar(squared_below));
    let steps = b.rows.len();
    let mut squared = Bidiagonal::default();
    if steps < size {
        let rest = if size - steps == m.d.get() { m } else { Matrix::from_fn(D::new(size - steps), |i, j| m[(i, j)]) };
        if squared.append(&reduced(gram(rest.view()))).is_none() {
            return NuclearNorm { value: V::splat(f64::NAN), roundings: V::splat(f64::NAN) };
        }
    }
    b.rows.extend(&squared.rows);
    let ceiling = b.ceiling().sqrt();
    if ceiling < NEGLIGIBLE_VALUE {
        return NuclearNorm { value: V::zero(), roundings: V::splat(size as f64 * ceiling / ROUNDING) };
    }
    let floor = b.floor().sqrt();
    let (value, hidden) = sum_of_roots::<V>(&b, ceiling, floor.max(ceiling * ROUNDING));
    // A root magnifies the rounding of the largest square.
    let magnified = if steps < size { 2.0 * squared.ceiling() / floor } else { 0.0 };
    // The steps' errors have either sign, but in singular values that are themselves hardly more than rounding.
    let raised = 0.25 * steps as f64 * (ceiling * VANISHING / floor).min(1.0);
    let from_steps = ((steps as f64).sqrt() + raised) * ceiling;
    let roundings = magnified + from_steps + 4.0 * value + hidden / ROUNDING;
    NuclearNorm { value: V::splat(value), roundings: V::splat(roundings) }
}

/// Smaller singular values are far below the rounding of entries near 1, and their nodes would underflow.
const NEGLIGIBLE_VALUE: f64 = 1e-40;
/// Below this part of the largest, errors only raise a singular value. Above it, that bias falls as its reciprocal.
const VANISHING: f64 = 64.0 * ROUNDING;

#[simd]
#[inline(never)]
fn reduced<V: Real, D: Dim>(m: Matrix<V, D>) -> Tridiagonal<V, D> {
    Tridiagonal::new(m.d, m, None::<&Vector<V, D>>)
}

/// Σ √λ by the rule of [`nuclear`](super::nuclear), and the error from any √λ below `floor`.
#[inline(always)]
fn sum_of_roots<V: Real>(b: &Bidiagonal, ceiling: f64, floor: f64) -> (f64, f64) {
    let mut rule = Vec::from(TAIL.map(|(node, weight)| (ceiling * ceiling / node, ceiling * weight / node)));
    let mut root = ceiling;
    rule.push((root * root, root * NODE_WEIGHT));
    while root > floor {
        root *= NODE_RATIO;
        rule.push((root * root, root * NODE_WEIGHT));
    }
    let lowest = rule.len() - 1;
    rule.extend(TAIL.map(|(node, weight)| (root * root * node, root * weight)));
    let counts = b.counts::<V>(&rule.iter().map(|&(node, _)| node).collect::<Vec<_>>());
    let value = rule.iter().zip(&counts).rev().map(|(&(_, weight), count)| weight * count.above).sum();
    let hidden = if floor <= ceiling * ROUNDING { 2.0 * counts[lowest].below * root * HIDDEN_ERROR } else { 0.0 };
    (value, hidden)
}

/// The distance between the logs of the nodes. The rule's error is about 40 exp(−2π²/h) for each λ.
const SPACING: f64 = 0.5;
/// So far beyond the spectrum, the integrand is a geometric series to within a rounding.
const SERIES_BEYOND: f64 = 1e9;
/// What the integral adds to the error, in roundings for each λ.
const ROUNDINGS_EACH: f64 = 16.0;

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// Σ log²λ, where that is good to the relative `tolerance`. Only for the dense back end.
    ///
    /// It is 2 ∫ x (Σ λ/(λ + p) − n/(1 + p)) dx, with p = eˣ.
    #[inline(always)]
    pub fn integrated_squared_logs(&self, tolerance: f64) -> Option<V> {
        let mut b = Bidiagonal::default();
        b.append(self)?;
        let n = b.rows.len() as f64;
        let floor = b.floor();
        let noise = as_scalar(self.noise * self.unit);
        (noise < floor).then_some(())?;
        let upper = nodes(SPACING.exp(), b.ceiling());
        let lower = nodes((-SPACING).exp(), floor.recip());
        let counts = b.counts::<V>(&[&upper[..], &lower].concat());
        let (at_upper, at_lower) = counts.split_at(upper.len());
        let total = half_line(&upper, at_upper, |p, count| count.above - n / (1.0 + p))
            + half_line(&lower, at_lower, |p, count| count.below - n * p / (1.0 + p));
        // The derivative of log²λ is 2 log(λ)/λ, and Σ 1/λ is 1/floor.
        let largest_log = floor.ln().abs().max(b.ceiling().ln().abs()).min(total.sqrt());
        let error = 2.0 * largest_log * noise / floor + ROUNDINGS_EACH * ROUNDING * n;
        V::splat(error).le(tolerance * total).any().then_some(V::splat(total))
    }
}

/// The powers of `ratio` from the first on, until they are far beyond 1 and a spectrum that goes as far as `reach`.
fn nodes(ratio: f64, reach: f64) -> Vec<f64> {
    let count = ((reach.max(1.0) * SERIES_BEYOND).ln() / SPACING) as usize;
    std::iter::successors(Some(ratio), |node| Some(node * ratio)).take(count).collect()
}

/// 2 ∫ x f dx from 0 on, by the trapezoidal rule, for an f that falls as e⁻ˣ after the last node.
fn half_line(nodes: &[f64], counts: &[Count], f: impl Fn(f64, Count) -> f64) -> f64 {
    let len = nodes.len();
    let series = 1.0 / SPACING.exp_m1();
    let tail = f(nodes[len - 1], counts[len - 1]) * series * (len as f64 + 1.0 + series);
    let terms = (0..len).rev().map(|k| (k + 1) as f64 * f(nodes[k], counts[k]));
    2.0 * SPACING * SPACING * terms.fold(tail, |total, term| total + term)
}
