//! Hilbert's projective distance log(λmax/λmin).

use super::bounds::{ABSOLUTE_ROUNDING, Bounds, Evidence, LowerBound, Reach, Region, SLACK, safe};
use super::cone::{self, Decomposed, Spectral, careful_logs, extreme_eigenvalues, hyperbolic, nearest_trusted};
use super::definition::Definition;
use super::derivative::{AxisDerivatives, AxisGradients, Derivative, DiagonalDerivative, of_half_square, write_axes};
use super::gradient::Gradient;
use super::measure::{DiagonalFormula, DiagonalMeasure, Formula, Measure, Stages};
use crate::linalg::{Vector, sum};
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Out, Routine, Stage};

pub(super) static DEFINITION: Definition = Definition {
    value: Measure {
        needs: Needs::Inverse,
        stages: Stages::checked::<Fast, Careful>,
        effort: |_| 1.0,
        wide_at: Some(2..=4),
        product: None,
        iteration: None,
        diagonal: Some(DiagonalMeasure {
            from_dim: 8,
            stages: Stages::whole_on_axes::<Careful>,
            nanoseconds_per_axis: 2.0,
            product: None,
        }),
    },
    symmetric_form: None,
    triangle_inequality: true,
    has_units: false,
    costs_its_square: true,
    screen: None,
    ranking: None,
    bounds: Bounds::of::<Lower>(),
    pivots: &DEFINITION,
    derivative: Derivative {
        at_first: Routine::new::<SoftGradient>,
        reversed: None,
        on_axes: OnAxes::routine,
        of_cost: of_half_square,
    },
    centroid: None,
    ball_choices: Some(|d| (d + 1) * (d + 1)),
};

struct Fast;

impl Formula for Fast {
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        if a.d.get() == 1 {
            return hyperbolic(a, b, 1.0) * 2.0;
        }
        let (smallest, largest) = extreme_eigenvalues(a, b, a.d.next());
        let distance = (largest / smallest).ln();
        distance.only_if(distance.ge(nearest_trusted(a.d.get())))
    }
}

struct Careful;

impl Formula for Careful {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let logs = careful_logs(a, b, a.d.get() + 1);
        logs.high - logs.low
    }
}

impl DiagonalFormula for Careful {
    #[simd]
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V {
        // The reversed pair's λmax is 1/λmin.
        cone::largest_root(a, b).excess.ln_1p() + cone::largest_root(b, a).excess.ln_1p()
    }
}

/// With the extreme eigenvalues replaced by soft ones.
struct SoftGradient;

impl Stage for SoftGradient {
    type First = Normal;
    type Second = Normal;
    type Output = Gradient;
    type Setting = f64;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, sharpness: f64, mut out: Out<Gradient, V, D>) {
        let decomposed = Decomposed::new(a, b);
        let logs = &decomposed.logs;
        let (low, high) = (logs.smallest(), logs.largest());
        let top = logs.map(
            #[inline(always)]
            |log| ((log - high) * sharpness).exp(),
        );
        let bottom = logs.map(
            #[inline(always)]
            |log| ((low - log) * sharpness).exp(),
        );
        let (top_sum, bottom_sum) = (sum(0..logs.len(), |i| top[i]), sum(0..logs.len(), |i| bottom[i]));
        let distance = high - low + (top_sum * bottom_sum).ln() * sharpness.recip();
        let weights = Vector::from_fn(logs.d, |i| (top[i] / top_sum - bottom[i] / bottom_sum) * distance * 2.0);
        *out.value() = distance.square() * 0.5;
        decomposed.write_gradient(a.d, &weights, &mut out);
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
        let (forward, backward) = (cone::largest_root(a, b), cone::largest_root(b, a));
        let distance = forward.excess.ln_1p() + backward.excess.ln_1p();
        let ((by_m, top), (by_reversed_m, bottom)) = (forward.eigenvector(), backward.eigenvector());
        let (per_largest, smallest) = ((forward.excess + 1.0).recip(), (backward.excess + 1.0).recip());
        *out.value() = distance.square() * 0.5;
        write_axes(
            a,
            b,
            out,
            #[inline(always)]
            |i, axis| {
                let square = (axis.second / axis.first).square();
                AxisDerivatives {
                    offset: (by_m[i] / axis.first - by_reversed_m[i] / axis.second) * distance,
                    first: (bottom[i] * smallest / square - top[i]) * (distance + distance),
                    second: (top[i] * per_largest * square - bottom[i]) * (distance + distance),
                }
            },
        );
    }
}

#[inline(always)]
fn bound<V: Real>(evidence: Evidence<V>) -> V {
    let far = evidence.separation();
    (evidence.growth * evidence.shrinkage - 1.0).max((far + (far * (far + 1.0)).sqrt()) * 2.0)
}

/// The logarithm of a number that is still well within the range of doubles.
const LARGEST_LOG: f64 = 700.0;

/// The bounds are on λmax/λmin − 1, which spares a logarithm.
struct Lower;

impl LowerBound for Lower {
    fn reach(radius: f64) -> Reach {
        let rounded = radius + ABSOLUTE_ROUNDING;
        Reach { condition: rounded.exp(), ..Reach::new(radius, (rounded * (1.0 + SLACK)).exp_m1()) }
    }

    fn leaf_nanoseconds(dim: f64, _: f64) -> f64 {
        cone::leaf_nanoseconds(dim)
    }

    #[inline(always)]
    fn to_gaussians<V: Real, D: Dim>(query: In<Normal, V, D>, other: In<Normal, V, D>, reach: Reach) -> V {
        let Some(spectral) = Spectral::new(query, other, reach) else { return V::splat(f64::INFINITY) };
        safe(bound(spectral.evidence))
    }

    #[inline(always)]
    fn to_regions<V: Real, D: Dim>(query: In<Normal, V, D>, region: In<Region, V, D>) -> V {
        bound(Evidence::of_region(query, region))
    }

    #[inline(always)]
    fn from_pivot_gap<V: Real>(gap: V) -> V {
        gap.min(LARGEST_LOG).exp_m1()
    }
}
