//! Merging two components, and the integral of their product.

use super::component::Component;
use crate::linalg::{Matrix, Vector, absorb, solve_lower};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Out, Stage, triangle};

/// w·N(μ, LLᵀ) in each lane.
pub(super) struct Weighted<V: Real, D: Dim> {
    pub weight: V,
    /// log det L
    pub half_log_det: V,
    pub mean: Vector<V, D>,
    pub factor: Matrix<V, D>,
}

impl<V: Real, D: Dim> Weighted<V, D> {
    /// The first record in the chosen lanes, and the second in the others.
    #[inline(always)]
    fn select(chosen: V::Mask, a: In<Component, V, D>, b: In<Component, V, D>) -> Self {
        let (means, factors) = ([a.mean(), b.mean()], [a.factor(), b.factor()]);
        Self {
            weight: chosen.select(a.weight(), b.weight()),
            half_log_det: chosen.select(a.half_log_det(), b.half_log_det()),
            mean: Vector::from_fn(
                a.d,
                #[inline(always)]
                |i| chosen.select(means[0][i], means[1][i]),
            ),
            factor: Matrix::lower_from_fn(
                a.d,
                #[inline(always)]
                |i, j| chosen.select(factors[0][triangle(i) + j], factors[1][triangle(i) + j]),
            ),
        }
    }

    /// Two records, the heavier first in each lane.
    #[inline(always)]
    pub fn by_weight(a: In<Component, V, D>, b: In<Component, V, D>) -> (Self, Self) {
        let in_order = a.weight().ge(b.weight());
        (Self::select(in_order, a, b), Self::select(in_order, b, a))
    }

    /// The merge with a component that weighs `ratio` times as much, and the rise in log det L. With `ratio` at most
    /// 1, the error in that rise is a few roundings of `ratio`, however small that is.
    #[inline(always)]
    pub fn merged(&self, other: &Self, ratio: V) -> (Self, V) {
        let d = self.mean.d;
        let kept = (ratio + 1.0).recip();
        let moved = ratio * kept;
        let (root, lever, shrink) = (ratio.sqrt(), moved.sqrt(), kept.sqrt());
        let offset = self.offset(other);
        // Σ/kept = Σ₀ + ratio·Σ₁ + moved·δδᵀ
        let mut factor = Matrix::lower_from_fn(d, |i, j| self.factor[(i, j)]);
        let extra = Matrix::lower_from_fn(d, |i, j| other.factor[(i, j)] * root);
        let rise = absorb(&mut factor, extra, offset.map(|x| x * lever)) - ratio.ln_1p() * (0.5 * d.get() as f64);
        let merged = Self {
            weight: self.weight + other.weight,
            half_log_det: self.half_log_det + rise,
            mean: Vector::from_fn(
                d,
                #[inline(always)]
                |i| self.mean[i].add_product(moved, offset[i]),
            ),
            factor: Matrix::lower_from_fn(d, |i, j| factor[(i, j)] * shrink),
        };
        (merged, rise)
    }

    /// log ∫ N₀N₁, less its constant −(d/2) log 2π.
    #[inline(always)]
    pub fn log_overlap(&self, other: &Self) -> V {
        let d = self.mean.d;
        let mut factor = Matrix::lower_from_fn(d, |i, j| self.factor[(i, j)]);
        let extra = Matrix::lower_from_fn(d, |i, j| other.factor[(i, j)]);
        let rise = absorb(&mut factor, extra, Vector::zeros(d));
        let mut whitened = self.offset(other);
        solve_lower(&factor, &mut whitened);
        whitened.norm_squared() * -0.5 - (self.half_log_det + rise)
    }

    #[inline(always)]
    fn offset(&self, other: &Self) -> Vector<V, D> {
        Vector::from_fn(
            self.mean.d,
            #[inline(always)]
            |i| other.mean[i] - self.mean[i],
        )
    }
}

/// From two records to that of their merge.
pub(super) struct Merge;

impl Stage for Merge {
    type First = Component;
    type Second = Component;
    type Output = Component;
    type Setting = ();
    const FIXED_UP_TO: usize = 4;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Component, V, D>, b: In<Component, V, D>, (): (), mut out: Out<Component, V, D>) {
        let (heavy, light) = Weighted::by_weight(a, b);
        let merged = heavy.merged(&light, light.weight / heavy.weight).0;
        out.set(merged.weight, merged.half_log_det, &merged.mean, merged.factor.lower());
    }
}
