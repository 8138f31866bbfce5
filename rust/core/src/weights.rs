//! Weights as users give them, and draws by weight.

use crate::error::require;
use crate::{Result, memory};

/// The sum of `len` weights, after checking that they are finite, not negative, and not all zero.
pub(crate) fn total(weights: &[f64], len: usize) -> Result<f64> {
    named_total(weights, len, "weights")
}

/// The same for an argument of another name.
pub(crate) fn named_total(weights: &[f64], len: usize, name: &str) -> Result<f64> {
    let total = total_or_zero(weights, len, name)?;
    require!(total > 0.0, "expected {name} with a positive, finite sum, not 0");
    Ok(total)
}

/// The same for weights that may all be zero.
pub(crate) fn total_or_zero(weights: &[f64], len: usize, name: &str) -> Result<f64> {
    require!(weights.len() == len, "expected one weight for each of the {len} Gaussians, not {}", weights.len());
    let bad = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight));
    require!(bad.is_none(), "expected finite weights that are not negative, but {name}[{}] is not", bad.unwrap_or(0));
    let total: f64 = weights.iter().sum();
    require!(total.is_finite(), "expected {name} with a finite sum, not {total}");
    // An empty sum is −0.
    Ok(total.abs())
}

/// Weights that sum to 1, equal if none are given, and the sum that they had.
pub(crate) fn shares(weights: Option<&[f64]>, len: usize) -> Result<(Vec<f64>, f64)> {
    let Some(weights) = weights else { return Ok((memory::filled(len, 1.0 / len as f64), len as f64)) };
    let total = total(weights, len)?;
    Ok((memory::collect(weights.iter().map(|weight| weight / total)), total))
}

/// Maps fractions in [0, 1) to indices, each of which gets a part in proportion to its weight.
pub(crate) struct Roulette(Vec<f64>);

impl Roulette {
    pub fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut sums = memory::collect(weights);
        (1..sums.len()).for_each(|i| sums[i] += sums[i - 1]);
        Self(sums)
    }

    pub fn total(&self) -> f64 {
        self.0.last().copied().unwrap_or(0.0)
    }

    pub fn pick(&self, fraction: f64) -> usize {
        let total = self.total();
        self.0.partition_point(|&sum| sum <= fraction * total && sum < total)
    }

    /// The index, and how far through its part the fraction lies. A second roulette can go on from that.
    pub fn pick_within(&self, fraction: f64) -> (usize, f64) {
        let index = self.pick(fraction);
        let start = index.checked_sub(1).map_or(0.0, |before| self.0[before]);
        (index, (fraction * self.total() - start) / (self.0[index] - start))
    }
}
