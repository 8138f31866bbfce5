//! The Bhattacharyya distance ⅛ δᵀS⁻¹δ + ½ log(det S / √(det Σ₀ det Σ₁)), with S = ½(Σ₀ + Σ₁), and Hellinger's.

use super::frame::Canonical;
use super::{Measure, Metric, TOLERANCE};
use crate::linalg::{Matrix, ROUNDING, Vector, View, eliminate, invert_lower, sum};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// This many ratios of pivots are multiplied before a logarithm is taken.
const PIVOTS_PER_LOG: usize = 16;
/// The pivots show Σ Sᵢᵢ(S⁻¹)ᵢᵢ well while they are mild. Two small ones can hide as much as their product.
const PIVOTS_TELL_UP_TO: f64 = 200.0;

/// Σ Aᵢᵢ(A⁻¹)ᵢᵢ for the sum A of the `terms`, from the T that [`eliminate`] made of it.
#[simd]
#[inline(never)]
fn true_conditioning<V: Real, D: Dim>(t: &Matrix<V, D>, terms: [View<V, D>; 2]) -> V {
    let (inverse, mut total) = (invert_lower(t.lower()), V::zero());
    let diagonal = Vector::from_fn(t.d, |i| terms[0][(i, i)] + terms[1][(i, i)]);
    for i in 0..t.d.get() {
        for (&entry, &variance) in inverse.row(i)[..=i].iter().zip(diagonal.iter()) {
            total = total.add_product(entry * t[(i, i)], entry * variance);
        }
    }
    total
}

#[inline(always)]
fn finish<V: Real>(bhattacharyya: V, measure: Measure) -> V {
    if measure == Measure::Gaussian(Metric::Hellinger) { (-bhattacharyya).exp_m1().abs().sqrt() } else { bhattacharyya }
}

pub(crate) struct Fast;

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
        let doubtful = conditioning.gt(PIVOTS_TELL_UP_TO + n as f64);
        if n > 2 && doubtful.any() {
            let lower = Matrix::lower_from_fn(a.d, |i, j| total[(i, j)]);
            conditioning = doubtful.select(true_conditioning(&lower, [first, second]) * 0.5, conditioning);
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
        let Canonical { s, m, .. } = Canonical::new(a, Normal::new(a.d, b));
        let means = sum(0..a.d.get(), |i| m[i].square() / (s[i].square() + 1.0));
        let spreads = sum(0..a.d.get(), |i| ((s[i] - 1.0).square() / (s[i] + s[i])).ln_1p());
        let distance = means * 0.25 + spreads * 0.5;
        out[0] = finish(distance, measure).only_if(distance.ge(0.0));
    }
}
