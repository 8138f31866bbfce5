//! The gradient of Bhattacharyya's distance.

use super::affinity::{Careful, Fast};
use super::derivative::{AxisDerivatives, AxisGradients, DiagonalDerivative, write_axes};
use super::divergence::factor_change;
use super::frame::{Canonical, excess_of_square};
use super::gradient::{Gradient, whitened_by_factor};
use super::measure::{DiagonalFormula, Formula};
use crate::linalg::{Matrix, Vector, cholesky, invert_lower, product};
use crate::prepared::{DiagonalNormal, Normal};
use crate::simd::{Dim, Mask, Real, simd};
use crate::stage::{In, Out, Stage};

/// Up to this ‖C − I‖²/d, forming I + CCᵀ leaves twelve digits of its inverse.
const SQUARED_UP_TO: f64 = 1e3;

/// With T = I + CCᵀ and z = ½T⁻¹u, the descent is (z, 2zzᵀ + ½T⁻¹(CCᵀ − I)).
pub(super) struct SteepestDescent;

impl Stage for SteepestDescent {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, _: f64, mut out: Out<Gradient, V, D>) {
        let e = product(a.inverse(), factor_change(a, b).lower());
        let lower = excess_of_square(e.lower());
        let excess = Matrix::from_fn(a.d, |i, j| lower[(i.max(j), i.min(j))]);
        let mut total = Matrix::lower_from_fn(a.d, |i, j| excess[(i, j)] + if i == j { 2.0 } else { 0.0 });
        let trusted = cholesky(&mut total) & e.lower().norm_squared().le(SQUARED_UP_TO * a.d.get() as f64);
        let root = invert_lower(total.lower());
        let mut z =
            root.lower().t().apply(&root.lower().apply(&a.inverse().apply(&a.offset(b)))).map(|entry| entry * 0.5);
        let mut widening = product(root.lower().t(), product(root.lower(), excess.view()).view());
        if (!trusted).any() {
            let frame = Canonical::new(a, b);
            let shares = frame.s.map(|s| (s.square() + 1.0).recip());
            let own = Vector::from_fn(a.d, |i| frame.m[i] * shares[i] * 0.5);
            let axes = Matrix::diagonal(&Vector::from_fn(a.d, |i| (frame.s[i].square() - 1.0) * shares[i]));
            let (careful_z, careful_widening) = whitened_by_factor(a, &frame.base(), &own, &axes);
            z.replace(!trusted, &careful_z);
            widening.replace(!trusted, &careful_widening);
        }
        let mut value = Fast::value(a, b);
        if (!value.is_finite()).any() {
            value = value.is_finite().select(value, Careful::value(a, b));
        }
        *out.value() = value;
        out.mean().copy_from_slice(&z);
        out.matrix().set_symmetric(&Matrix::lower_from_fn(a.d, |i, j| {
            ((widening[(i, j)] + widening[(j, i)]) * 0.25).add_product(z[i] + z[i], z[j])
        }));
    }
}

pub(super) struct OnAxes;

impl DiagonalDerivative for OnAxes {
    #[simd]
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    ) {
        let mut value = Fast::on_axes(a, b);
        if (!value.is_finite()).any() {
            value = value.is_finite().select(value, Careful::on_axes(a, b));
        }
        *out.value() = value;
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |_, axis| {
                let reciprocal = axis.first.square().add_product(axis.second, axis.second).recip();
                let offset = axis.offset() * reciprocal * 0.5;
                let widening = (axis.second - axis.first) * (axis.second + axis.first) * reciprocal * 0.5;
                let (first, second) = (offset * axis.first, offset * axis.second);
                AxisDerivatives {
                    offset,
                    first: -first.mul_add(first + first, widening),
                    second: widening.sub_product(second + second, second),
                }
            },
        );
    }
}
