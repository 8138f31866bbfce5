//! The roots of cubics and quartics whose roots are all real, by formula.
//!
//! They are good to about ten digits of the largest, and to half as many where two meet. So they only start iterations.
//! Where all roots coincide they may be NaN.

use crate::simd::Real;

/// By how much [`viete`] may be too large.
const OVERSHOOT: f64 = 2e-10;

/// Of three numbers with no sum, given their product and the sum of their squares, a little less than the least and
/// a little more than the greatest.
#[inline(always)]
pub(super) fn outer_roots_of_cubic<V: Real>(product: V, squares: V) -> [V; 2] {
    let (reach, cosine) = trigonometric_form(product, squares);
    [-reach * viete(-cosine), reach * viete(cosine)]
}

/// Of the same three, the one that is furthest from the others.
#[inline(always)]
pub(super) fn isolated_root_of_cubic<V: Real>(product: V, squares: V) -> V {
    let (reach, cosine) = trigonometric_form(product, squares);
    reach.with_sign_of(product) * viete(cosine.abs())
}

/// A little beyond the outer roots of y⁴ + py² + qy + r, by Ferrari's formula.
#[inline(always)]
pub(super) fn outer_roots_of_quartic<V: Real>([r, q, p]: [V; 3]) -> [V; 2] {
    // The squared sum z of two roots solves a cubic.
    let centre = p * (-2.0 / 3.0);
    let product = q.square().add_product(centre, r.mul_add(V::splat(4.0), p.square() * (-1.0 / 9.0)));
    let (reach, cosine) = trigonometric_form(product, p.mul_add(p, r * 12.0).abs() * (2.0 / 3.0));
    let z = centre.add_product(reach, viete(cosine));
    let middle = z.sqrt() * 0.5;
    let common = centre.mul_add(V::splat(0.75 + 2.0 * OVERSHOOT), z * -0.25);
    let lean = middle * (q / z);
    [-middle - (common + lean).abs().sqrt(), middle + (common - lean).abs().sqrt()]
}

/// R and cos 3θ, where the roots of the cubic are R cos θ.
#[inline(always)]
fn trigonometric_form<V: Real>(product: V, squares: V) -> (V, V) {
    let reach = (squares * (2.0 / 3.0)).sqrt();
    (reach, product * reach * (V::splat(9.0) / squares.square()))
}

/// cos(⅓ acos `cosine`), never too small.
#[inline(always)]
fn viete<V: Real>(cosine: V) -> V {
    /// cos(⅔ acos w) on [0, 1], in falling powers of w. The even and odd ones make two short chains instead of one.
    ///
    /// To make them again, interpolate it at 11 Chebyshev points, as NumPy's `Chebyshev.interpolate(f, 10, [0, 1])`
    /// does, and convert to powers. Then add 8.2e-11, which is just above the largest error, to the constant term.
    const EVEN: [f64; 6] =
        [-0.000207596316, -0.004485294581, -0.015279988158, -0.0328130313, -0.11111030975, 0.500000000163];
    const ODD: [f64; 5] = [0.001402487395, 0.009378130725, 0.022319909492, 0.053445442866, 0.5773502495];
    let square = cosine.mul_add(V::splat(0.5), V::splat(0.5)).max(0.0).min(1.0);
    horner(&EVEN, square).add_product(square.sqrt(), horner(&ODD, square))
}

#[inline(always)]
fn horner<V: Real>(coefficients: &[f64], x: V) -> V {
    let mut total = V::splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        total = total.mul_add(x, V::splat(coefficient));
    }
    total
}
