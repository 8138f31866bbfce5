//! The Kullback-Leibler divergence KL(first ‖ second).

use std::f64::consts::SQRT_2;

use super::bounds::{Bounds, Evidence, LowerBound, Reach, Region, log_scale, screen_then_measure};
use super::calvo_oller;
use super::definition::{Averaging, Definition};
use super::derivative::{AxisDerivatives, AxisGradients, Derivative, DiagonalDerivative, of_divergence, write_axes};
use super::divergence::{Embedded, EmbeddedAxes, factor_change};
use super::frame::excess_of_square;
use super::gradient::Gradient;
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages, TOLERANCE};
use crate::linalg::{Matrix, ROUNDING, Vector, product, sum};
use crate::prepared::{AxisPair, DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Out, Routine, Stage};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Inverse,
        stages: Stages::checked::<Fast, Careful>,
        effort: |_| 0.3,
        wide_at: None,
        product: Some(Embedded::<false>::FACTORS),
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 2,
            stages: Stages::checked_on_axes::<Fast, Careful>,
            nanoseconds_per_axis: 0.2,
            product: Some(EmbeddedAxes::<false>::FACTORS),
        }),
    },
    symmetric_form: Some("jeffreys"),
    triangle_inequality: false,
    has_units: false,
    costs_its_square: false,
    screen: None,
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &calvo_oller::DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<SteepestDescent<true, false>>,
        reversed: Some(Routine::new::<SteepestDescent<false, true>>),
        on_axes: OnAxes::<false>::routine,
        of_cost: of_divergence,
    },
    centroid: Some(Averaging::Moments),
    ball_choices: None,
};

/// With F = C⁻¹ − I, KL is ½ (‖F‖² + |v|²) + Σ (Fᵢᵢ − log(1 + Fᵢᵢ)). This returns the first term, and F.
#[inline(always)]
fn kl_quadratic<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> (V, Matrix<V, D>) {
    let f = product(b.inverse(), factor_change(b, a).lower());
    ((f.lower().norm_squared() + b.inverse().apply(&a.offset(b)).norm_squared()) * 0.5, f)
}

/// The same for one coordinate of a diagonal pair.
#[inline(always)]
fn axis_quadratic<V: Real>(axis: AxisPair<V>) -> (V, V) {
    let per_second = axis.second.recip();
    let f = (axis.first - axis.second) * per_second;
    (f.mul_add(f, (axis.offset() * per_second).square()) * 0.5, f)
}

struct Fast;

impl Formula for Fast {
    const FIXED_UP_TO: usize = 4;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let (quadratic, f) = kl_quadratic(a, b);
        let kl = quadratic + sum(0..a.d.get(), |i| f[(i, i)]) + (b.half_log_det() - a.half_log_det());
        trusted(kl, a.half_log_det(), a.d.get())
    }
}

impl DiagonalFormula for Fast {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        let mut total = V::zero();
        for axis in a.axes(b) {
            let (quadratic, f) = axis_quadratic(axis);
            total += quadratic + f;
        }
        let kl = total + (b.half_log_det() - a.half_log_det());
        trusted(kl, a.half_log_det(), a.d.get())
    }
}

/// The logarithms cancel against the rest for close pairs.
#[inline(always)]
fn trusted<V: Real>(kl: V, half_log_det: V, dim: usize) -> V {
    kl.only_if(((half_log_det.abs() + 4.0 * dim as f64) * (4.0 * ROUNDING / TOLERANCE)).le(kl))
}

/// Below this, four terms of the series of x − log(1 + x) are good to 1e-12, and the difference itself is not.
const SERIES_BELOW: f64 = 1e-3;

/// x − log(1 + x), given 1 + x as the `ratio` that it is.
#[inline(always)]
fn excess_over_log<V: Real>(x: V, ratio: V) -> V {
    let series = x.square() * (x * (x * (x * -0.2 + 0.25) - 1.0 / 3.0) + 0.5);
    x.abs().lt(SERIES_BELOW).select(series, x - x.lt(-0.5).select(ratio.ln(), x.ln_1p()))
}

/// The divergence, and F.
#[simd]
fn careful<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> (V, Matrix<V, D>) {
    let (quadratic, f) = kl_quadratic(a, b);
    let logs = Vector::from_fn(
        a.d,
        #[inline(always)]
        |i| excess_over_log(f[(i, i)], a.factor()[(i, i)] * b.inverse()[(i, i)]),
    );
    (quadratic + sum(0..a.d.get(), |i| logs[i]), f)
}

struct Careful;

impl Formula for Careful {
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        careful(a, b).0
    }
}

impl DiagonalFormula for Careful {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        let mut total = V::zero();
        for axis in a.axes(b) {
            let (quadratic, f) = axis_quadratic(axis);
            total += quadratic + excess_over_log(f, axis.first / axis.second);
        }
        total
    }
}

/// Of the divergence from the first normal if `FORWARD`, plus that from the second if `BACKWARD`.
pub(super) struct SteepestDescent<const FORWARD: bool, const BACKWARD: bool>;

impl<const FORWARD: bool, const BACKWARD: bool> Stage for SteepestDescent<FORWARD, BACKWARD> {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, _: f64, mut out: Out<Gradient, V, D>) {
        let (mut value, mut mean, mut matrix) = (V::zero(), Vector::<V, D>::zeros(a.d), Matrix::<V, D>::zeros(a.d));
        if FORWARD {
            let (kl, f) = careful(a, b);
            value += kl;
            mean = a.factor().t().apply(&b.inverse().t().apply(&b.inverse().apply(&a.offset(b))));
            matrix = excess_of_square(f.lower().t());
            matrix.update(|_, _, entry| -entry);
        }
        if BACKWARD {
            let (kl, e) = careful(b, a);
            let (excess, u) = (excess_of_square(e.lower()), a.inverse().apply(&a.offset(b)));
            value += kl;
            mean = Vector::from_fn(a.d, |i| mean[i] + u[i]);
            matrix = Matrix::lower_from_fn(a.d, |i, j| (matrix[(i, j)] + excess[(i, j)]).add_product(u[i], u[j]));
        }
        *out.value() = value;
        out.mean().copy_from_slice(&mean);
        out.matrix().set_symmetric(&matrix);
    }
}

/// The gradients of a diagonal pair, with those of the reversed divergence added if `SYMMETRIC`.
pub(super) struct OnAxes<const SYMMETRIC: bool>;

impl<const SYMMETRIC: bool> DiagonalDerivative for OnAxes<SYMMETRIC> {
    #[simd]
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    ) {
        *out.value() = Careful::on_axes(a, b) + if SYMMETRIC { Careful::on_axes(b, a) } else { V::zero() };
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |_, axis| {
                let forward = axis_derivatives(axis);
                if !SYMMETRIC {
                    return forward;
                }
                let backward = axis_derivatives(AxisPair { first: axis.second, second: axis.first, ..axis });
                AxisDerivatives {
                    offset: forward.offset + backward.offset,
                    first: forward.first + backward.second,
                    second: forward.second + backward.first,
                }
            },
        );
    }
}

#[inline(always)]
fn axis_derivatives<V: Real>(axis: AxisPair<V>) -> AxisDerivatives<V> {
    let per_second = axis.second.recip();
    let v = axis.offset() * per_second;
    let excess = ((axis.first - axis.second) * per_second) * ((axis.first + axis.second) * per_second);
    AxisDerivatives { offset: v * per_second, first: excess, second: -v.mul_add(v, excess) }
}

#[inline(always)]
fn bound<V: Real>(Evidence { vv, growth, shrinkage, .. }: Evidence<V>) -> V {
    // An eigenvalue λ adds half of log λ − 1 + 1/λ.
    let by_growth = (growth.ln() - (growth - 1.0) / growth - Evidence::<V>::ROUNDING).max(0.0);
    let by_shrinkage = shrinkage - 1.0 - shrinkage.ln() - Evidence::<V>::ROUNDING;
    (by_growth + by_shrinkage).max(vv) * 0.5
}

struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        Reach::of_divergence(radius)
    }

    fn leaf_nanoseconds(_: f64, measuring: f64) -> f64 {
        measuring
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        screen_then_measure::<Fast, V, D>(query, other, reach, bound(Evidence::of_means(query, other)))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        let evidence = Evidence::of_region(query, region);
        let scale = log_scale(query, region);
        // x − 1 + e⁻ˣ is above x²/2 for negative x, and otherwise above its value with Padé's (6 − 2x)/(6 + 4x + x²).
        let growth = scale.max(0.0);
        let shapes = scale.square() * (growth + 3.0) / ((growth + 4.0) * growth + 6.0) * query.d.get() as f64;
        bound(evidence).max((evidence.vv + shapes) * 0.5)
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        ((gap * -SQRT_2).exp_m1() + gap * (SQRT_2 - Evidence::<V>::ROUNDING)) * 0.5
    }
}
