//! The largest eigenvalue of one large positive definite operator, by Lanczos' iteration.
//!
//! After k steps from a unit vector s, the next vector is p(A)s for a known polynomial p, and has length 1. So an
//! eigenvector for any λ has a component of at most 1/|p(λ)| in s, and p grows beyond the largest Ritz value. The
//! iteration stops when that leaves no room for an eigenvalue above the answer, unless a pseudo-random s is all but
//! orthogonal to its eigenvector. Nothing is assumed about gaps in the spectrum.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::tridiagonal::Tridiagonal;
use super::vector::{Vector, dot, sum};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Pooled, Real, as_scalar};

/// About the chance that the start hides an eigenvalue. Each further digit costs half a step.
const CHANCE_OF_MISSING: f64 = 1e-9;
/// How far above the answer an eigenvalue may lie, as a part of the range of the spectrum.
const MARGIN: f64 = 4e-12;
/// Nearer than this part of the answer, p is only rounding.
const LEAST_MARGIN: f64 = 1e-15;
/// Before this step, the growth of p says little about the steps to come.
const JUDGED_FROM: usize = 4;
/// Beyond these values, squares of the operator's entries may leave the range of doubles.
const IN_RANGE: std::ops::Range<f64> = 1e-70..1e90;

/// Gives nothing as soon as it seems that more than `most_steps` are needed. Only for the dense back end.
#[inline(always)]
pub(crate) fn largest_eigenvalue<V: Real, D: Dim>(
    d: D,
    most_steps: usize,
    operator: impl Fn(&Vector<V, D>) -> Vector<V, D>,
) -> Option<V> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut next = Vector::from_fn(d, |_| V::splat(rng.random::<f64>() - 0.5));
    let mut length = next.norm_squared().sqrt();
    let len = next.packets().len();
    let mut basis = Pooled::<V::Packet>::lanes(most_steps * len);
    let (mut diagonal, mut beside) = (Vec::new(), Vec::new());
    let wanted = (d.get() as f64).sqrt() / CHANCE_OF_MISSING;
    let mut reached = 1.0;
    for step in 1..=most_steps {
        checkpoint();
        let scale = length.recip();
        next.iter_mut().for_each(|entry| *entry *= scale);
        let basis = &mut basis[..step * len];
        basis[(step - 1) * len..].copy_from_slice(next.packets());
        next = operator(&next);
        // The second pass takes out the rounding of the first, which keeps the basis orthogonal.
        let along = remove(&mut next, &basis[step.saturating_sub(2) * len..]) + remove(&mut next, basis);
        length = next.norm_squared().sqrt();
        diagonal.push(as_scalar(along));
        beside.push(as_scalar(length));

        let largest = largest_ritz_value::<V>(&diagonal, &beside);
        let range = largest - diagonal.iter().copied().fold(largest, f64::min);
        let growth = polynomial(&diagonal, &beside, largest + MARGIN * range + LEAST_MARGIN * largest);
        if !IN_RANGE.contains(&largest) || growth.is_nan() {
            return None;
        } else if growth >= wanted {
            return Some(V::splat(largest));
        } else if step >= JUDGED_FROM && growth * (growth / reached).powi((most_steps - step) as i32) < wanted {
            return None;
        }
        reached = growth;
    }
    None
}

/// Makes x orthogonal to the orthonormal `vectors`, and returns what it had of the last.
#[inline(always)]
fn remove<V: Real, D: Dim>(x: &mut Vector<V, D>, vectors: &[V::Packet]) -> V {
    let mut along = V::zero();
    for vector in vectors.chunks(x.packets().len()) {
        along = V::total(dot(x.packets(), vector));
        for (x, &entries) in x.packets_mut().iter_mut().zip(vector) {
            *x = x.sub_product(along.to_packet(), entries);
        }
    }
    along
}

#[inline(always)]
fn largest_ritz_value<V: Real>(diagonal: &[f64], beside: &[f64]) -> f64 {
    let n = diagonal.len();
    let coupling = Vector::from_fn(n, |i| V::splat(if i + 1 < n { beside[i] * beside[i] } else { 0.0 }));
    let diagonal = Vector::from_fn(n, |i| V::splat(diagonal[i]));
    let trace = sum(0..n, |i| diagonal[i]);
    as_scalar(Tridiagonal::scaled(diagonal, coupling, trace, trace).extremes(false).largest)
}

/// p(x), by the recurrence that the vectors obey.
fn polynomial(diagonal: &[f64], beside: &[f64], x: f64) -> f64 {
    let (mut before, mut now) = (0.0, 1.0);
    let mut last_beside = 0.0;
    for (&entry, &beside) in diagonal.iter().zip(beside) {
        (before, now) = (now, ((x - entry) * now - last_beside * before) / beside);
        last_beside = beside;
    }
    now
}
