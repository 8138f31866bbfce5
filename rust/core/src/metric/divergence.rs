//! What the Kullback-Leibler and Jeffreys divergences share.

use super::product::{Factors, Features, Reference, Side, growth_of_rounding};
use crate::linalg::{Matrix, Vector, gram, sum};
use crate::prepared::{DiagonalNormal, Normal};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Out, Routine, Stage, triangle};

/// L₁ − L₀. Written in this, close pairs do not cancel.
#[inline(always)]
pub(super) fn factor_change<V: Real, D: Dim>(from: In<Normal, V, D>, to: In<Normal, V, D>) -> Matrix<V, D> {
    let (from, to) = (from.factor(), to.factor());
    Matrix::lower_from_fn(from.d, |i, j| to[(i, j)] - from[(i, j)])
}

/// KL is ½ tr(P̄₁Σ̄₀) plus terms of one Gaussian each, where Σ̄ is the embedding and P̄ its inverse. For the `SYMMETRIC`
/// sum the product has both directions, and the log-determinants cancel.
pub(super) struct Embedded<const SYMMETRIC: bool>;

impl<const SYMMETRIC: bool> Embedded<SYMMETRIC> {
    pub const FACTORS: Factors = Factors {
        count: |d| if SYMMETRIC { 2 * triangle(d + 1) } else { triangle(d + 1) + 1 },
        features: Routine::new::<Self>,
        is_square: false,
    };
}

impl<const SYMMETRIC: bool> Stage for Embedded<SYMMETRIC> {
    type First = Normal;
    type Second = Reference;
    type Output = Features;
    type Setting = Side;
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn run<V: Real, D: Dim>(
        normal: In<Normal, V, D>,
        reference: In<Reference, V, D>,
        side: Side,
        mut out: Out<Features, V, D>,
    ) {
        let half_log_det = if SYMMETRIC { V::zero() } else { normal.half_log_det() };
        let (own, other) = out.values().split_at_mut(triangle(normal.d.get() + 1));
        let (moments, precisions) = if side == Side::First { (own, other) } else { (other, own) };
        let extent = write_moments(normal, reference, if SYMMETRIC || side == Side::First { moments } else { &mut [] });
        let mut sharpness = V::zero();
        if SYMMETRIC || side == Side::Second {
            sharpness = write_precisions(normal, reference, half_log_det, precisions);
        }
        if !SYMMETRIC {
            out.values()[triangle(normal.d.get() + 1)] = if side == Side::First { -half_log_det } else { V::one() };
        }
        *out.extent() = extent;
        *out.sharpness() = sharpness;
        *out.floor() = half_log_det.abs() * 2.0;
    }
}

/// Writes the lower half of Σ̄, unless `out` is empty. Returns tr(Σ + μμᵀ) in the reference's units.
#[simd]
fn write_moments<V: Real, D: Dim>(normal: In<Normal, V, D>, reference: In<Reference, V, D>, out: &mut [V]) -> V {
    let n = normal.d.get();
    let mean = Vector::from_fn(normal.d, |i| normal.mean()[i] - reference.mean()[i]);
    if !out.is_empty() {
        let covariance = gram(normal.factor());
        for i in 0..n {
            for j in 0..=i {
                out[triangle(i) + j] = covariance[(i, j)].add_product(mean[i], mean[j]);
            }
        }
        out[triangle(n)..][..n].copy_from_slice(&mean);
        out[triangle(n) + n] = V::one();
    }
    sum(
        0..n,
        #[inline(always)]
        |i| normal.factor().row_norm_squared(i).add_product(mean[i], mean[i]) / reference.deviation()[i].square(),
    )
}

/// Writes the lower half of P̄ with its diagonal halved, and the constant terms in its corner. Returns tr Σ⁻¹ in the
/// reference's units.
#[simd]
fn write_precisions<V: Real, D: Dim>(
    normal: In<Normal, V, D>,
    reference: In<Reference, V, D>,
    half_log_det: V,
    out: &mut [V],
) -> V {
    let n = normal.d.get();
    let whitened = normal.inverse().apply(&Vector::from_fn(normal.d, |i| normal.mean()[i] - reference.mean()[i]));
    let natural = normal.inverse().t().apply(&whitened);
    let precision = gram(normal.inverse().t());
    for i in 0..n {
        out[triangle(i)..][..i].copy_from_slice(&precision.row(i)[..i]);
        out[triangle(i) + i] = precision[(i, i)] * 0.5;
        out[triangle(n) + i] = -natural[i];
    }
    out[triangle(n) + n] = (whitened.norm_squared() - n as f64) * 0.5 + half_log_det;
    sum(0..n, |i| precision[(i, i)] * reference.deviation()[i].square())
}

/// As [`Embedded`], without the entries that are zero for diagonal normals.
pub(super) struct EmbeddedAxes<const SYMMETRIC: bool>;

impl<const SYMMETRIC: bool> EmbeddedAxes<SYMMETRIC> {
    pub const FACTORS: Factors<DiagonalNormal> = Factors {
        count: |d| if SYMMETRIC { 2 * (2 * d + 1) } else { 2 * d + 2 },
        features: Routine::new::<Self>,
        is_square: false,
    };
}

impl<const SYMMETRIC: bool> Stage for EmbeddedAxes<SYMMETRIC> {
    type First = DiagonalNormal;
    type Second = Reference;
    type Output = Features;
    type Setting = Side;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        normal: In<DiagonalNormal, V, D>,
        reference: In<Reference, V, D>,
        side: Side,
        mut out: Out<Features, V, D>,
    ) {
        let n = normal.d.get();
        let half_log_det = if SYMMETRIC { V::zero() } else { normal.half_log_det() };
        let (has_moments, has_precisions) = (SYMMETRIC || side == Side::First, SYMMETRIC || side == Side::Second);
        let (own, other) = out.values().split_at_mut(2 * n + 1);
        if !SYMMETRIC {
            other[0] = if side == Side::First { -half_log_det } else { V::one() };
        }
        let (moments, precisions) = if side == Side::First { (own, other) } else { (other, own) };
        let [mut extent, mut sharpness, mut whitened] = [V::zero(); 3];
        for i in 0..n {
            let mean = normal.mean()[i] - reference.mean()[i];
            let variance = normal.deviations()[i].square();
            let second_moment = variance.add_product(mean, mean);
            let unit = reference.deviation()[i].square();
            extent += (second_moment / unit).square();
            if has_moments {
                (moments[i], moments[n + i]) = (second_moment, mean);
            }
            if has_precisions {
                let precision = variance.recip();
                (precisions[i], precisions[n + i]) = (precision * 0.5, -mean * precision);
                whitened = whitened.add_product(mean * precision, mean);
                sharpness += (precision * unit).square();
            }
        }
        if has_moments {
            moments[2 * n] = V::one();
        }
        if has_precisions {
            precisions[2 * n] = (whitened - n as f64) * 0.5 + half_log_det;
        }
        // The terms of a pair add up to no more than the product of the norms.
        *out.extent() = extent.sqrt() * growth_of_rounding(n);
        *out.sharpness() = sharpness.sqrt();
        *out.floor() = half_log_det.abs() * 2.0;
    }
}
