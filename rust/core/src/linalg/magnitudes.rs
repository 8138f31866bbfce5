//! Σ log²λ by way of magnitudes: the eigenvalues λ themselves or, where that is cheaper, the ratios of neighbouring
//! coefficients of the characteristic polynomial.
//!
//! Both kinds multiply to the determinant, carry a few roundings of the largest, and turn into their reciprocals when
//! the matrix is inverted. So a caller can mend the small ones without knowing which kind it has.

use std::f64::consts::{LN_2, PI};

use super::characteristic::{LEADING, pays};
use super::rounding::ROUNDING;
use super::tridiagonal::Tridiagonal;
use super::vector::{Vector, sum};
use crate::simd::{Dim, Elementary, Mask, Real};

/// Smaller matrices have their eigenvalues almost by formula.
const INTEGRATED_FROM: usize = 5;

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// In ascending order. A failure makes the largest NaN.
    #[inline(always)]
    pub fn magnitudes(self) -> Vector<V, N> {
        let n = self.diagonal.d.get();
        if !pays::<V>(n, INTEGRATED_FROM) {
            return sorted(self.eigenvalues());
        }
        let coefficients = self.coefficients();
        let mut ratios = Vector::unset(self.diagonal.d);
        let mut ratio = coefficients[0] * (1.0 / LEADING) * self.unit;
        ratios[n - 1] = ratio;
        for k in 1..n {
            // After one that rounding has swamped, the rest could be anything.
            let next = coefficients[k] / coefficients[k - 1] * self.unit;
            ratio = next.lt(ratio).select(next, V::zero());
            ratios[n - 1 - k] = ratio;
        }
        ratios
    }
}

#[inline(always)]
fn sorted<V: Real, N: Dim>(mut values: Vector<V, N>) -> Vector<V, N> {
    let n = values.d.get();
    let failure = sum(0..n, |i| values[i]).zero_or_nan();
    for i in 1..n {
        let mut sinking = values[i];
        for k in (0..i).rev() {
            (sinking, values[k + 1]) = (sinking.min(values[k]), sinking.max(values[k]));
        }
        values[0] = sinking;
    }
    values[n - 1] += failure;
    values
}

/// Σ log²λ, from the logs of the magnitudes. Also the error that this adds to theirs, when the sum of the logs is
/// wrong by so many `roundings`.
#[inline(always)]
pub(crate) fn sum_of_squared_logs<V: Real, N: Dim>(logs: &Vector<V, N>, roundings: V) -> (V, V) {
    let n = logs.d.get();
    if !pays::<V>(n, INTEGRATED_FROM) {
        return (logs.norm_squared(), V::zero());
    }
    // Divided by their geometric mean, the λ have a polynomial that begins and ends with 1.
    let mean = sum(0..n, |i| logs[i]) * (1.0 / n as f64);
    let mut coefficients = Vector::unset(logs.d);
    let mut log = V::zero();
    for k in 0..n - 1 {
        log += logs[n - 1 - k] - mean;
        coefficients[k] = log.exp();
    }
    coefficients[n - 1] = V::one();
    let error = (roundings + 2.0 * n as f64) * (8.0 * ROUNDING);
    (integrate(&coefficients).add_product(mean * n as f64, mean), error)
}

/// √r. With r = e⁻ʰ, the error below is 4h exp(−2π²/h) for each λ.
const FIRST_NODE: f64 = 49.0 / 64.0;
const RATIO: f64 = FIRST_NODE * FIRST_NODE;
/// h
const SPACING: f64 = 0.534_125_570_498_090_5;
/// Once every λt is below this, [`TAIL_TERMS`] terms of a series give the rest of the product.
const TAIL_FROM: f64 = 0.004;
const TAIL_TERMS: usize = INTEGRATED_FROM;
/// With larger traces, the nodes would underflow.
const LARGEST_TRACE: f64 = 1e150;

/// By Jacobi's triple product, log²λ + π²/3 − h²/12 = 2h log Π (1 + λt)(1 + t/λ), over t = r^½, r^1½ and so on.
/// The `coefficients` are those of Π (1 + λt) after the first.
#[inline(always)]
fn integrate<V: Real, N: Dim>(coefficients: &Vector<V, N>) -> V {
    let n = coefficients.d.get();
    let inner = &coefficients[..coefficients.d.get() - 1];
    let both_traces = inner[0] + inner[n - 2];
    let lowest_node = V::splat(TAIL_FROM) / both_traces.only_if(both_traces.lt(LARGEST_TRACE));
    let mut t = V::splat(FIRST_NODE);
    let mut tail_node = V::zero();
    let mut active = V::Mask::splat(true);
    let (mut mantissa, mut exponent) = (V::one(), V::zero());
    while active.any() {
        let (mut forward, mut backward) = (V::one(), V::one());
        for (&low, &high) in inner.iter().zip(inner.iter().rev()) {
            (forward, backward) = (forward.mul_add(t, high), backward.mul_add(t, low));
        }
        let factor = active.select(forward.mul_add(t, V::one()) * backward.mul_add(t, V::one()), V::one());
        mantissa *= factor * (-factor.exponent()).power_of_two();
        exponent += factor.exponent();
        t = t * RATIO;
        tail_node = active.select(t, tail_node);
        active = t.gt(lowest_node);
    }
    let tails =
        tail(tail_node, |k| coefficients[k]) + tail(tail_node, |k| if k + 1 < n { inner[n - 2 - k] } else { V::one() });
    let log = (mantissa.ln() + tails).add_product(exponent, V::splat(LN_2)).only_if(lowest_node.gt(0.0));
    log.mul_add(V::splat(2.0 * SPACING), V::splat(n as f64 * (SPACING * SPACING / 12.0 - PI * PI / 3.0)))
}

/// log Π (1 + λt) over all nodes from `t` down, from the sums of powers that Newton's identities give.
#[inline(always)]
fn tail<V: Real>(t: V, coefficient: impl Fn(usize) -> V) -> V {
    let [mut terms, mut powers] = [[V::zero(); TAIL_TERMS]; 2];
    let mut power = V::one();
    let mut total = V::zero();
    for m in 0..TAIL_TERMS {
        power *= t;
        terms[m] = coefficient(m) * power;
        powers[m] = terms[m] * (m + 1) as f64;
        for k in 0..m {
            powers[m] = powers[m].sub_product(powers[k], terms[m - 1 - k]);
        }
        total = total.add_product(powers[m], V::splat(1.0 / ((m + 1) as f64 * (1.0 - RATIO.powi(m as i32 + 1)))));
    }
    total
}
