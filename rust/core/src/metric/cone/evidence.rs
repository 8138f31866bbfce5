//! Bounds on the λ from their mean and variance, which need no eigenvalue.

use crate::linalg::{Vector, dot, gram_of_product, sum};
use crate::metric::bounds::{Evidence, Reach, SLACK};
use crate::prepared::Normal;
use crate::simd::{Dim, Mask, Real, simd};
use crate::stage::In;

/// Rounding in the thin axes of CCᵀ can hide this share of its size from the stretch along u.
const HIDDEN_STRETCH: f64 = 1e-7;

pub(crate) fn leaf_nanoseconds(dim: f64) -> f64 {
    2.0 * dim.powi(3)
}

pub(crate) struct Spectral<V> {
    pub evidence: Evidence<V>,
    /// At most Jeffreys' divergence.
    pub jeffreys: V,
    /// At most δ²/4σ₀σ₁ for the marginals along some direction.
    pub marginal: V,
}

impl<V: Real> Spectral<V> {
    /// None if λmax/λmin is beyond the reach in every lane.
    #[inline(always)]
    pub fn new<D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> Option<Self> {
        gather(query, other, reach.condition * (1.0 + 4.0 * SLACK))
    }
}

#[simd]
fn gather<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, hopeless: f64) -> Option<Spectral<V>> {
    let delta = query.offset(other);
    let (u, v) = (query.inverse().apply(&delta), other.inverse().apply(&delta));
    let (uu, vv) = (u.norm_squared(), v.norm_squared());
    if !(!((uu + 1.0) * (vv + 1.0)).gt(hopeless)).any() {
        return None;
    }
    let (forward, backward) = (Moments::new(query, other, &u), Moments::new(other, query, &v));
    let (growth, shrinkage) = (forward.largest_at_least(&backward), backward.largest_at_least(&forward));
    if !(!(growth * shrinkage).gt(hopeless)).any() {
        return None;
    }
    Some(Spectral {
        evidence: Evidence::new(uu, vv, growth, shrinkage),
        jeffreys: (forward.mean + backward.mean - (2.0 + SLACK)).max(0.0) * (0.5 * (query.d.get() + 1) as f64),
        marginal: forward.marginal.max(backward.marginal),
    })
}

/// The mean and the variance of the eigenvalues of BBᵀ, and a number that none exceeds.
struct Moments<V> {
    mean: V,
    variance: V,
    ceiling: V,
    /// δ²/4σ₀σ₁ for the marginals along u.
    marginal: V,
}

impl<V: Real> Moments<V> {
    #[inline(always)]
    fn new<D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, u: &Vector<V, D>) -> Self {
        let d = a.d.get();
        let mut m = gram_of_product(a.inverse(), b.factor());
        let uu = u.norm_squared();
        let image = m.lower().apply(u);
        let (mut on_diagonal, mut size) = (V::zero(), V::zero());
        for i in 0..d {
            on_diagonal = on_diagonal.add_product(m[(i, i)], u[i].square());
            size += m[(i, i)];
        }
        let stretch = ((dot(&image, u) * 2.0 - on_diagonal) / uu).sqrt();
        let stretch = stretch + size.sqrt() * HIDDEN_STRETCH;
        let marginal = uu * 0.25 / stretch;
        let mut across = uu;
        for i in 0..d {
            for j in 0..=i {
                m[(i, j)] = m[(i, j)].add_product(u[i], u[j]);
            }
            across += dot(&m.row(i)[..i], m.row(i));
        }
        let mean = (size + uu + 1.0) * (1.0 / (d + 1) as f64);
        let scatter = sum(0..d, |i| (m[(i, i)] - mean).square()) + (mean - 1.0).square() + (across + across);
        let variance = scatter * (1.0 / (d + 1) as f64);
        Self { marginal, mean, variance, ceiling: (mean + (variance * d as f64).sqrt()) * (1.0 + SLACK) }
    }

    /// By Bhatia and Davis, variance ≤ (λmax − mean)(mean − λmin), and the reversed pair bounds λmin.
    #[inline(always)]
    fn largest_at_least(&self, reversed: &Self) -> V {
        let largest = self.mean + self.variance * reversed.ceiling / (self.mean * reversed.ceiling - 1.0).max(SLACK);
        largest.is_finite().select(largest, V::one())
    }
}
