//! Logarithms and exponentials on lanes, good to a few units in the last place.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::real::INTEGER_BIAS;
use super::{Mask, Real, simd};

const EXPONENT_BIAS: f64 = INTEGER_BIAS + 1023.0;
/// log 2 in two parts; the first has so few bits that its product with an exponent is exact.
const LN_2_HEAD: f64 = 0.693_145_751_953_125;
const LN_2_TAIL: f64 = 1.428_606_820_309_417_3e-6;

pub(crate) trait Elementary: Real {
    /// ⌊log₂ x⌋ of a positive number.
    #[inline(always)]
    fn exponent(self) -> Self {
        self.exponent_bits() - EXPONENT_BIAS
    }

    /// 2 to the power of the nearest whole number.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        (self + EXPONENT_BIAS).bits_as_exponent()
    }

    /// The power of two that brings a positive number into [1, 2). Scaling by it rounds nothing.
    #[inline(always)]
    fn unit_scale(self) -> Self {
        (-self.max(1e-300).min(1e300).exponent()).power_of_two()
    }

    /// The power of two whose square brings a positive number near 1.
    #[inline(always)]
    fn sqrt_scale(self) -> Self {
        (self.exponent() * -0.5).power_of_two()
    }

    /// NaN unless the argument is a positive, normal number.
    #[inline(always)]
    fn ln(self) -> Self {
        logarithm(self, self - 1.0)
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        logarithm(self + 1.0, self)
    }

    /// The log of a product of positive numbers, good to about a rounding of itself and one for each factor. A plain
    /// sum of logs would carry the rounding of every partial sum.
    #[inline(always)]
    fn ln_of_product(factors: &[Self]) -> Self {
        let [mut exponents, mut total, mut lost] = [Self::zero(); 3];
        for &factor in factors {
            let exponent = (factor * SQRT_2).exponent();
            let term = (factor * (-exponent).power_of_two()).ln() + lost;
            let next = total + term;
            (exponents, total, lost) = (exponents + exponent, next, term - (next - total));
        }
        total.add_product(exponents, Self::splat(LN_2))
    }

    /// acosh(1 + x), accurate for small x.
    #[inline(always)]
    fn acosh_1p(self) -> Self {
        let root = self.gt(1e100).select(self, (self * (self + 2.0)).sqrt());
        (self + root).ln_1p()
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let (scale, rest) = exponential(self);
        scale.add_product(scale, rest)
    }

    #[inline(always)]
    fn exp_m1(self) -> Self {
        let (scale, rest) = exponential(self);
        (scale - 1.0).add_product(scale, rest)
    }

    /// (cosh x, sinh(x)/x)
    #[inline(always)]
    fn cosh_sinhc(self) -> (Self, Self) {
        let x = self.abs().max(1e-100);
        let grown = x.exp_m1();
        let shrunk = (grown + 1.0).recip();
        ((grown + 1.0 + shrunk) * 0.5, grown.add_product(grown, shrunk) / (x + x))
    }
}

impl<V: Real> Elementary for V {}

/// log x = k log 2 + 2 atanh(f / (2 + f)), where x = 2ᵏ(1 + f). `excess` is x − 1 as well as the caller knows it.
#[simd]
#[inline(always)]
fn logarithm<V: Real>(x: V, excess: V) -> V {
    let k = (x * SQRT_2).exponent();
    let f = k.eq(0.0).select(excess, x.mul_add((-k).power_of_two(), V::splat(-1.0)));
    let s = f / (f + 2.0);
    let z = s * s;
    let z2 = z * z;
    // The even and odd terms of the series make two short chains instead of one long one.
    let (mut even, mut odd) = (V::splat(2.0 / 19.0), V::splat(2.0 / 21.0));
    for denominator in [15.0, 11.0, 7.0, 3.0] {
        even = even.mul_add(z2, V::splat(2.0 / denominator));
        odd = odd.mul_add(z2, V::splat(2.0 / (denominator + 2.0)));
    }
    let series = (s + s).add_product(s * z, even.add_product(z, odd));
    series.add_product(k, V::splat(LN_2)).only_if(x.ge(f64::MIN_POSITIVE) & x.le(1e307))
}

/// (2ᵏ, eʳ − 1), where x = k log 2 + r. It overflows to NaN, and underflows to 2⁻¹⁰²⁰.
#[simd]
#[inline(always)]
fn exponential<V: Real>(x: V) -> (V, V) {
    let x = x.lt(-707.0).select(V::splat(-707.0), x).only_if(x.le(709.0));
    let k = x.mul_add(V::splat(LOG2_E), V::splat(1.5 * INTEGER_BIAS)) - 1.5 * INTEGER_BIAS;
    let r = x.sub_product(k, V::splat(LN_2_HEAD)).sub_product(k, V::splat(LN_2_TAIL));
    let (r2, mut factorial) = (r * r, 6_227_020_800.0);
    let (mut odd, mut even) = (V::splat(1.0 / factorial), V::splat(13.0 / factorial));
    for order in [11.0, 9.0, 7.0, 5.0, 3.0] {
        factorial /= (order + 1.0) * (order + 2.0);
        (odd, even) = (odd.mul_add(r2, V::splat(1.0 / factorial)), even.mul_add(r2, V::splat(order / factorial)));
    }
    (k.power_of_two(), r.add_product(r2, even.add_product(r, odd)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Backend, Dim, SimdLevel, Visitor, as_scalars};

    struct CompareWithStd;

    impl Visitor for CompareWithStd {
        type Output = ();
        const FIXED_UP_TO: usize = 0;

        fn visit<V: Real, D: Dim>() {
            let check = |name: &str, x: f64, found: V, expected: f64| {
                let found = as_scalars(&[found])[0];
                assert!((found - expected).abs() <= 1e-15 * expected.abs(), "{name}({x}): {found} for {expected}");
            };
            for step in -3000..3000 {
                let x = 1.2589_f64.powi(step);
                check("ln", x, V::splat(x).ln(), x.ln());
                check("ln_1p", x, V::splat(x).ln_1p(), x.ln_1p());
                for x in [x, -x].into_iter().filter(|x| x.abs() < 700.0) {
                    check("exp", x, V::splat(x).exp(), x.exp());
                    check("exp_m1", x, V::splat(x).exp_m1(), x.exp_m1());
                    check("sinhc", x, V::splat(x).cosh_sinhc().1, x.sinh() / x);
                }
            }
            for x in [0.0, -1.0, f64::INFINITY, f64::NAN] {
                assert!(as_scalars(&[V::splat(x).ln()])[0].is_nan());
            }
        }
    }

    #[test]
    fn agree_with_the_standard_library() {
        for level in SimdLevel::available() {
            for dim in [3, 1000] {
                Backend::at_level(level, dim).visit::<CompareWithStd>();
            }
        }
    }
}
