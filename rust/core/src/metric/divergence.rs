//! What the Kullback-Leibler and Jeffreys divergences share.

use super::product::{Factors, Features, Reference, Side};
use crate::linalg::{Matrix, Vector, gram, sum};
use crate::prepared::Normal;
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
        |i| normal.factor().row_norm_squared(i).add_product(mean[i], mean[i]) * reference.per_deviation()[i].square(),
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
    sum(0..n, |i| precision[(i, i)] / reference.per_deviation()[i].square())
}
