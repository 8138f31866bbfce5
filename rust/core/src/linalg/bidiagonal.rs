//! One matrix BBᵀ with B bidiagonal, and smooth counts of its eigenvalues.
//!
//! The counts take a few operations for each row, none of which subtracts, so they keep their digits at any scale.
//! The dense back end gets its sums over a spectrum from them, with one node in each entry of a packet.

use super::tridiagonal::Tridiagonal;
use crate::simd::{Dim, Real, as_scalar, as_scalars, as_scalars_mut, simd};

/// So many packets of nodes hide the latency of a division.
const PACKETS: usize = 4;
/// The terms of so many rows are added first, so that the rounding of a count hardly grows with the size.
const ROWS_PER_SUM: usize = 32;

#[derive(Default)]
pub(super) struct Bidiagonal {
    pub rows: Vec<Squares>,
}

/// The squares of an entry on B's diagonal, and of the one below it.
#[derive(Clone, Copy)]
pub(super) struct Squares {
    pub diagonal: f64,
    pub below: f64,
}

/// At a node p.
#[derive(Clone, Copy)]
pub(super) struct Count {
    /// Σ λ/(λ + p)
    pub above: f64,
    /// Σ p/(λ + p)
    pub below: f64,
}

impl Bidiagonal {
    /// Appends the Cholesky factor of `t`, from its last row up, unless that is not positive definite.
    pub fn append<V: Real, N: Dim>(&mut self, t: &Tridiagonal<V, N>) -> Option<()> {
        let (diagonal, coupling) = (as_scalars(&t.diagonal), as_scalars(&t.coupling));
        let unit = as_scalar(t.unit);
        let mut below = 0.0;
        self.rows.reserve(diagonal.len());
        for i in (0..diagonal.len()).rev() {
            let pivot = diagonal[i] - below;
            (pivot * unit > 0.0).then_some(())?;
            below = if i > 0 { coupling[i - 1] / pivot } else { 0.0 };
            self.rows.push(Squares { diagonal: pivot * unit, below: below * unit });
        }
        Some(())
    }

    /// At least the largest eigenvalue, and at most four times that.
    pub fn ceiling(&self) -> f64 {
        let largest = |square: fn(&Squares) -> f64| self.rows.iter().map(square).fold(0.0, f64::max).sqrt();
        (largest(|row| row.diagonal) + largest(|row| row.below)).powi(2)
    }

    /// At most the smallest eigenvalue: it is 1/Σ(1/λ).
    pub fn floor(&self) -> f64 {
        let mut total = 0.0;
        let mut carried = 1.0;
        for row in &self.rows {
            let reciprocal = row.diagonal.recip();
            total += carried * reciprocal;
            carried = 1.0 + carried * (row.below * reciprocal);
        }
        if total.is_finite() { total.recip() } else { 0.0 }
    }

    #[inline(always)]
    pub fn counts<V: Real>(&self, nodes: &[f64]) -> Vec<Count> {
        count_at(V::zero(), &self.rows, nodes)
    }
}

/// The pivots of I + BBᵀ/p are (qᵢ/p + τᵢ), with τᵢ₊₁ = 1 + τᵢ(eᵢ/p)/pivotᵢ, for the squares q and e. The counts are the
/// derivatives of their logs. So τ is held in two parts: its derivative by −log p, and the rest.
#[simd]
#[inline(never)]
fn count_at<V: Real>(_token: V, rows: &[Squares], nodes: &[f64]) -> Vec<Count> {
    let zeros = [V::Packet::zero(); PACKETS];
    let mut counts = Vec::with_capacity(nodes.len());
    for nodes in nodes.chunks(PACKETS * V::Packet::WIDTH) {
        let mut scales = [V::Packet::one(); PACKETS];
        as_scalars_mut(&mut scales).iter_mut().zip(nodes).for_each(|(scale, node)| *scale = node.recip());
        let (mut derivative, mut rest) = (zeros, [V::Packet::one(); PACKETS]);
        let (mut above, mut below) = (zeros, zeros);
        for rows in rows.chunks(ROWS_PER_SUM) {
            let (mut more_above, mut more_below) = (zeros, zeros);
            for row in rows {
                for k in 0..PACKETS {
                    let q = scales[k] * row.diagonal;
                    let tau = derivative[k] + rest[k];
                    let reciprocal = (q + tau).recip();
                    more_above[k] = more_above[k].add_product(q + derivative[k], reciprocal);
                    more_below[k] = more_below[k].add_product(rest[k], reciprocal);
                    let passed = scales[k] * row.below * reciprocal * reciprocal;
                    derivative[k] = tau.square().add_product(derivative[k], q) * passed;
                    rest[k] = V::Packet::one().add_product(rest[k] * q, passed);
                }
            }
            for k in 0..PACKETS {
                above[k] += more_above[k];
                below[k] += more_below[k];
            }
        }
        let pairs = as_scalars(&above).iter().zip(as_scalars(&below)).take(nodes.len());
        counts.extend(pairs.map(|(&above, &below)| Count { above, below }));
    }
    counts
}
