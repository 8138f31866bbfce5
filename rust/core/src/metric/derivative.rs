//! What a metric says of its gradient at both normals.
//!
//! Every stage differentiates a cost: half the square of a distance, or a divergence itself.

use std::marker::PhantomData;

use super::gradient::{Gradient, GradientRoutine};
use crate::linalg::{Matrix, product};
use crate::prepared::{AxisPair, DiagonalNormal, Normal};
use crate::simd::{Backend, Dim, Real, simd};
use crate::stage::{In, Out, Routine, Source, Stage, record};

pub(crate) struct Derivative {
    pub at_first: fn(Backend) -> GradientRoutine,
    /// For a metric that depends on the order: the same for the cost from the second normal to the first.
    pub reversed: Option<fn(Backend) -> GradientRoutine>,
    /// Where it gives NaN, the pair is taken as a full one.
    pub on_axes: fn(Backend) -> AxisRoutine,
    /// From the cost to the distance, and to the derivative of the squared distance by the cost.
    pub of_cost: fn(f64) -> (f64, f64),
}

pub(super) fn of_half_square(cost: f64) -> (f64, f64) {
    ((cost + cost).sqrt(), 2.0)
}

pub(super) fn of_divergence(cost: f64) -> (f64, f64) {
    (cost, cost + cost)
}

record! {
    /// The cost of a diagonal pair, and its derivatives.
    pub(crate) struct AxisGradients {
        value: Scalar,
        first_mean: Row,
        first_variances: Row,
        second_mean: Row,
        second_variances: Row,
    }
}

pub(crate) type AxisRoutine = Routine<DiagonalNormal, DiagonalNormal, AxisGradients>;

/// A metric's gradients between diagonal normals.
pub(super) trait DiagonalDerivative: Sized {
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    );

    fn routine(backend: Backend) -> AxisRoutine {
        Routine::new::<AsStage<Self>>(backend)
    }
}

struct AsStage<F>(PhantomData<F>);

impl<F: DiagonalDerivative> Stage for AsStage<F> {
    type First = DiagonalNormal;
    type Second = DiagonalNormal;
    type Output = AxisGradients;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn run<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        (): (),
        mut out: Out<AxisGradients, V, D>,
    ) {
        F::write(a, b, &mut out);
    }
}

/// The derivatives of a cost by δ, log σ₀ and log σ₁ on one axis.
pub(super) struct AxisDerivatives<V> {
    pub offset: V,
    pub first: V,
    pub second: V,
}

impl<V: Real> AxisDerivatives<V> {
    /// From those by x = log s and by w = m²/s, on which alone an invariant cost depends.
    #[inline(always)]
    pub fn invariant(axis: AxisPair<V>, by_x: V, by_w: V) -> Self {
        let offset = axis.offset() / axis.first / axis.second * by_w;
        let shared = -offset * axis.offset();
        Self { offset: offset + offset, first: shared - by_x, second: shared + by_x }
    }
}

#[inline(always)]
pub(super) fn write_axes<V: Real, D: Dim>(
    a: In<DiagonalNormal, V, D>,
    b: In<DiagonalNormal, V, D>,
    out: &mut Out<AxisGradients, V, D>,
    derivatives: impl Fn(usize, AxisPair<V>) -> AxisDerivatives<V>,
) {
    for (i, axis) in a.axes(b).enumerate() {
        let AxisDerivatives { offset, first, second } = derivatives(i, axis);
        out.first_mean()[i] = -offset;
        out.second_mean()[i] = offset;
        out.first_variances()[i] = first * 0.5 / axis.first.square();
        out.second_variances()[i] = second * 0.5 / axis.second.square();
    }
}

/// The gradient at the second normal is taken from that at the first while this keeps all but three of its digits.
const MOST_MAGNIFICATION: f64 = 1e3;

/// From the gradient at the first normal, which is its setting, to that at the second. Its value is NaN where that would
/// lose digits.
pub(crate) type MirrorRoutine<'a> = Routine<Normal, Normal, Gradient, Source<'a, Gradient>>;

pub(crate) fn mirror<'a>(backend: Backend, has_units: bool) -> MirrorRoutine<'a> {
    if has_units { Routine::new::<ByTransport>(backend) } else { Routine::new::<ByInvariance>(backend) }
}

/// No affine map of both normals changes the cost, so g₁ = −g₀ and G₀Σ₀ + G₁Σ₁ + ½g₁δᵀ = 0.
struct ByInvariance<'a>(PhantomData<&'a ()>);

impl<'a> Stage for ByInvariance<'a> {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = Source<'a, Gradient>;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(
        a: In<Normal, V, D>,
        b: In<Normal, V, D>,
        first: Self::Setting,
        mut out: Out<Gradient, V, D>,
    ) {
        let first = first.read::<V, D>(a.d);
        let (there, back) = (product(a.inverse(), b.factor()), product(b.inverse(), a.factor()));
        let u = a.inverse().apply(&a.offset(b));
        let (mean, matrix) = (first.mean(), first.matrix());
        let sum = Matrix::from_fn(a.d, |i, j| mean[i].mul_add(u[j], -matrix[(i, j)]));
        let second = product(product(there.lower().t(), sum.view()).view(), back.lower().t());
        let squares = there.lower().norm_squared() * back.lower().norm_squared() * (u.norm_squared() + 1.0);
        *out.value() = first.value().only_if(squares.le((MOST_MAGNIFICATION * a.d.get() as f64).powi(2)));
        out.mean().copy_from_slice(&there.lower().t().apply(mean).map(|entry| -entry));
        out.matrix().set(&second.symmetric_part(1.0));
    }
}

/// The first's descent is L₁Q − L₀, which gives Q, and so the second's, L₀Qᵀ − L₁.
struct ByTransport<'a>(PhantomData<&'a ()>);

impl<'a> Stage for ByTransport<'a> {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = Source<'a, Gradient>;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(
        a: In<Normal, V, D>,
        b: In<Normal, V, D>,
        first: Self::Setting,
        mut out: Out<Gradient, V, D>,
    ) {
        let first = first.read::<V, D>(a.d);
        let (change, factor) = (first.matrix(), a.factor());
        let minus_rotation = product(b.inverse(), Matrix::from_fn(a.d, |i, j| -change[(i, j)] - factor[(i, j)]).view());
        let squares = (a.trace() + b.trace()) * b.inverse().norm_squared();
        *out.value() = first.value().only_if(squares.le((MOST_MAGNIFICATION * a.d.get() as f64).powi(2)));
        out.mean().copy_from_slice(&b.offset(a));
        out.matrix().set(&product(change, minus_rotation.t()));
    }
}
