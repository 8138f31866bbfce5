//! The 2-Wasserstein distance √(|δ|² + ‖L₀ − L₁Q‖²), where Q is the rotation that makes it least.

use super::bounds::{Bounds, LowerBound, Reach, Region, each_axis, safe};
use super::definition::{Averaging, Definition};
use super::derivative::{AxisDerivatives, AxisGradients, Derivative, DiagonalDerivative, of_half_square, write_axes};
use super::frame::{Sorted, sort_coordinates};
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages, TOLERANCE};
use super::product::{Factors, Features, Reference, Side, growth_of_rounding};
use super::transport::{Transport, overlap};
use crate::linalg::{Matrix, NuclearNorm, ROUNDING, Svd, Vector, View, dense_nuclear_norm, nuclear_norm, product, sum};
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Mask, Real, inlined_closure, simd};
use crate::stage::{In, Out, Routine, Stage};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Factor,
        stages: Stages::checked::<Fast, Careful>,
        effort: |_| 1.5,
        wide_at: Some(3..=3),
        product: None,
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 2,
            stages: Stages::checked_on_axes::<Fast, Careful>,
            nanoseconds_per_axis: 0.1,
            product: Some(Factors { count: |d| 2 * d + 2, features: Routine::new::<Coordinates>, is_square: true }),
        }),
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: true,
    costs_its_square: true,
    screen: None,
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<Transport>,
        reversed: None,
        on_axes: OnAxes::routine,
        of_cost: of_half_square,
    },
    centroid: Some(Averaging::FixedPoint),
    ball_choices: None,
};

/// A smaller square may have lost digits to underflow.
const LEAST_SQUARE: f64 = 1e-290;

/// The rounding of the trace form itself, in roundings of the traces.
const TRACE_ROUNDINGS: f64 = 8.0;

struct Fast;

impl Formula for Fast {
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    /// The trace form: ‖L₀ − L₁Q‖² = tr Σ₀ + tr Σ₁ − 2 Σ σᵢ(L₁ᵀL₀).
    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let n = a.d.get();
        let (l0, l1) = (a.factor(), b.factor());
        let means = a.offset(b).norm_squared();
        if n == 1 {
            let square = means + (l0[(0, 0)] - l1[(0, 0)]).square();
            return square.sqrt().only_if(square.gt(LEAST_SQUARE));
        }
        let traces = a.trace() + b.trace();
        let (scale, unit) = (traces.unit_scale(), traces.exponent().power_of_two());
        let from_norm = inlined_closure(
            #[inline(always)]
            |NuclearNorm { value, roundings }: NuclearNorm<V>| {
                let square = traces.sub_product(value, unit + unit) + means;
                let error = (roundings + TRACE_ROUNDINGS) * unit * (ROUNDING / TOLERANCE);
                square.sqrt().only_if(error.le(square) & traces.gt(LEAST_SQUARE))
            },
        );
        if const { V::DENSE } && n > 3 {
            return by_splitting(l0, l1, scale, means, from_norm);
        }
        from_norm(nuclear_norm(
            &overlap(l0, l1, scale),
            #[inline(always)]
            || (0..n).fold(V::one(), |det, i| det * (l0[(i, i)] * l1[(i, i)] * scale)),
        ))
    }
}

/// The part of the allowed error that squaring is planned to use. It is small, as the plan rests on two guesses.
const PLANNED_ERROR: f64 = 0.01;

/// The dense back end splits off as many large singular values as it takes for the small ones to survive squaring.
#[inline(always)]
fn by_splitting<V: Real, D: Dim>(
    l0: View<V, D>,
    l1: View<V, D>,
    scale: V,
    means: V,
    from_norm: impl Fn(NuclearNorm<V>) -> V,
) -> V {
    let mut squares = Vector::<V, D>::zeros(l0.d);
    for i in 0..l0.d.get() {
        for ((square, &from), &to) in squares[..=i].iter_mut().zip(l0.row(i)).zip(l1.row(i)) {
            *square = square.add_product(to - from, to - from);
        }
    }
    // ‖L₁ − L₀‖² is never below the squared distance between the shapes.
    let unrotated = sum(0..l0.d.get(), |j| squares[j]);
    let most_roundings = (unrotated + means) * scale * (TOLERANCE / ROUNDING);
    if !most_roundings.gt(TRACE_ROUNDINGS).any() {
        return V::splat(f64::NAN);
    }
    let about_smallest = Vector::from_fn(l0.d, |i| l0[(i, i)] * l1[(i, i)] * scale).smallest();
    let mut squared_below = about_smallest * most_roundings * PLANNED_ERROR;
    loop {
        let NuclearNorm { value, roundings } = dense_nuclear_norm(overlap(l0, l1, scale), squared_below);
        let distance = from_norm(NuclearNorm { value, roundings });
        // If the plan has failed, squaring nothing may help, unless the trace form itself cancels.
        let cancels =
            value.is_finite() & !from_norm(NuclearNorm { value, roundings: value * TRACE_ROUNDINGS }).is_finite();
        if (distance.is_finite() | cancels | !squared_below.gt(0.0)).any() {
            return distance;
        }
        squared_below = V::zero();
    }
}

/// Roots X = L₀V of Σ₀ and Y = L₁U of Σ₁ that optimal transport pairs column by column, where L₁ᵀL₀ = UσVᵀ.
pub(crate) struct Matched<V: Real, D: Dim> {
    pub x: Matrix<V, D>,
    pub y: Matrix<V, D>,
    /// The part of a singular pair's L₁ that nothing in L₀ is matched with.
    pub unmatched: Matrix<V, D>,
}

#[simd]
pub(crate) fn match_roots<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Matched<V, D> {
    // With the widest coordinates first, L₁ᵀL₀ is graded and keeps its small singular values.
    let variances = Vector::from_fn(a.d, |i| a.factor().row_norm_squared(i) + b.factor().row_norm_squared(i));
    let Sorted { l0, l1, order } = sort_coordinates(a, b, &variances);
    let scale = a.trace().max(1e-300).sqrt_scale() * b.trace().max(1e-300).sqrt_scale();
    let svd = Svd::new(overlap(l0.lower(), l1.lower(), scale).view());
    let (x, y) = (product(l0.lower(), svd.right.t()), product(l1.lower(), svd.left.t()));
    let singular = svd.values.smallest().eq(0.0);
    let mut unmatched = if singular.any() { product(y.view(), svd.left.view()) } else { Matrix::unset(a.d) };
    unmatched.update(|i, j, matched| singular.select(l1[(i, j)] - matched, V::zero()));
    Matched { x: order.undone(x.view()), y: order.undone(y.view()), unmatched: order.undone(unmatched.view()) }
}

struct Careful;

impl Formula for Careful {
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let n = a.d.get();
        let Matched { x, y, unmatched } = match_roots(a, b);
        let same = a.factor().equals(b.factor());
        let delta = a.offset(b);
        let size = delta.map(V::abs).largest() + same.select(V::zero(), (a.trace() + b.trace()).sqrt());
        let scale = size.unit_scale();
        let rows = Vector::from_fn(a.d, |i| {
            sum(0..n, |j| ((x[(i, j)] - y[(i, j)]) * scale).square() + (unmatched[(i, j)] * scale).square())
        });
        let shapes = same.select(V::zero(), sum(0..n, |i| rows[i]));
        (shapes + delta.map(|entry| entry * scale).norm_squared()).sqrt() / scale
    }
}

/// Between diagonal normals it is the Euclidean distance of (μ, σ). This is its square, times that of `scale`.
#[inline(always)]
fn scaled_square<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>, scale: V) -> V {
    let (mut means, mut shapes) = (V::zero(), V::zero());
    for axis in a.axes(b) {
        let (offset, widening) = (axis.offset() * scale, (axis.second - axis.first) * scale);
        means = means.add_product(offset, offset);
        shapes = shapes.add_product(widening, widening);
    }
    means + shapes
}

impl DiagonalFormula for Fast {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        let square = scaled_square(a, b, V::one());
        square.sqrt().only_if(square.gt(LEAST_SQUARE))
    }
}

impl DiagonalFormula for Careful {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        let mut size = V::zero();
        for axis in a.axes(b) {
            size = size.max(axis.offset().abs()).max((axis.second - axis.first).abs());
        }
        scaled_square(a, b, size.unit_scale()).sqrt() / size.unit_scale()
    }
}

/// |x − y|² = (x, |x|², 1)·(−2y, 1, |y|²), for the coordinates (μ, σ) of diagonal normals.
struct Coordinates;

impl Stage for Coordinates {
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
        let factor = if side == Side::First { 1.0 } else { -2.0 };
        let (coordinates, constants) = out.values().split_at_mut(2 * n);
        let mut square = V::zero();
        for i in 0..n {
            let (mean, deviation) =
                (normal.mean()[i] - reference.mean()[i], normal.deviations()[i] - reference.deviation()[i]);
            square += mean.mul_add(mean, deviation.square());
            (coordinates[i], coordinates[n + i]) = (mean * factor, deviation * factor);
        }
        constants.copy_from_slice(&if side == Side::First { [square, V::one()] } else { [V::one(), square] });
        *out.extent() = square * growth_of_rounding(n);
        *out.sharpness() = V::splat(0.5);
        *out.floor() = V::splat(LEAST_SQUARE / ROUNDING);
    }
}

struct OnAxes;

impl DiagonalDerivative for OnAxes {
    #[simd]
    fn write<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        out: &mut Out<AxisGradients, V, D>,
    ) {
        *out.value() = scaled_square(a, b, V::one()) * 0.5;
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |_, axis| {
                let widening = axis.second - axis.first;
                AxisDerivatives { offset: axis.offset(), first: -widening * axis.first, second: widening * axis.second }
            },
        );
    }
}

/// A distance is rounded by at most this share of the size of its Gaussians.
const ROUNDING_OF_SIZE: f64 = 1e-14;

/// From the sum over the axes of the squared distances between the marginals.
#[inline(always)]
fn bound<V: Real, D: Dim>(query: In<Normal, V, D>, square: V) -> V {
    square.sqrt() - query.trace().sqrt() * ROUNDING_OF_SIZE
}

struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        Reach::new(radius, radius)
    }

    fn leaf_nanoseconds(_: f64, _: f64) -> f64 {
        0.0
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, _: Reach) -> V {
        let mut square = query.offset(other).norm_squared();
        for i in 0..query.d.get() {
            square += (query.factor().row_norm_squared(i).sqrt() - other.factor().row_norm_squared(i).sqrt()).square();
        }
        safe(bound(query, square))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        let mut square = V::zero();
        each_axis(
            query,
            region,
            #[inline(always)]
            |axis| {
                let own = axis.variance.sqrt();
                square += axis.gap + (axis.narrowest - own).max(own - axis.widest).max(0.0).square();
            },
        );
        bound(query, square)
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        gap
    }
}
