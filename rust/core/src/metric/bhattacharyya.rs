//! The Bhattacharyya distance ⅛ δᵀS⁻¹δ + ½ log(det S / √(det Σ₀ det Σ₁)), with S = ½(Σ₀ + Σ₁), and Hellinger's.

use super::frame::Diagonal;
use super::{Measure, Metric, TOLERANCE};
use crate::linalg::{Matrix, ROUNDING, eliminate, sum};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Real, simd};

/// This many ratios of pivots are multiplied before a logarithm is taken.
const PIVOTS_PER_LOG: usize = 16;

#[inline(always)]
fn finish<V: Real>(bhattacharyya: V, measure: Measure) -> V {
    if measure == Measure::Gaussian(Metric::Hellinger) { (-bhattacharyya).exp_m1().abs().sqrt() } else { bhattacharyya }
}

pub(super) struct Fast;

impl Stage for Fast {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 8;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let (b, n) = (Normal::new(a.d, b), a.d.get());
        let (first, second) = (a.covariance(), b.covariance());
        let (mut total, mut solved) = (Matrix::unset(a.d), a.offset(b));
        let reciprocals = eliminate(&mut total, Some([first, second]), Some(&mut solved));
        let (total, first_inverse, second_inverse) = (total.view(), a.inverse(), b.inverse());
        let (mut distance, mut ratio, mut conditioning) = (V::splat(-0.0), V::one(), V::splat(-0.0));
        for (i, (&solved, &reciprocal)) in solved.iter().zip(reciprocals.iter()).enumerate() {
            distance = distance.add_product(solved * 0.25, solved * reciprocal);
            ratio *= total[(i, i)] * (first_inverse[(i, i)] * second_inverse[(i, i)] * 0.5);
            conditioning = conditioning.add_product(first[(i, i)] + second[(i, i)], reciprocal);
            if i % PIVOTS_PER_LOG == PIVOTS_PER_LOG - 1 || i + 1 == n {
                distance = distance.add_product(ratio.ln(), V::splat(0.5));
                ratio = V::one();
            }
        }
        let error = conditioning.add_product(conditioning, distance.abs()) * (4.0 * ROUNDING / TOLERANCE);
        out[0] = finish(distance, measure).only_if(error.le(distance));
    }
}

pub(super) struct Careful;

impl Stage for Careful {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let Diagonal { s, m, .. } = Diagonal::new(a, Normal::new(a.d, b));
        let means = sum(0..a.d.get(), |i| m[i].square() / (s[i].square() + 1.0));
        let spreads = sum(0..a.d.get(), |i| ((s[i] - 1.0).square() / (s[i] + s[i])).ln_1p());
        let distance = means * 0.25 + spreads * 0.5;
        out[0] = finish(distance, measure).only_if(distance.ge(0.0));
    }
}
