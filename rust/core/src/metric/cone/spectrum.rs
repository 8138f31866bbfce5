//! The fast route to the λ, through a tridiagonal matrix.

use super::ends::{LANCZOS_FROM, largest_by_lanczos};
use crate::linalg::{Extremes, ROUNDING, Tridiagonal, Vector, gram_of_product, sum_of_squared_logs};
use crate::metric::measure::TOLERANCE;
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::In;

/// An error counts in proportion to its log. A log near 0 is itself uncertain, so its square counts as at least this.
const LEAST_SQUARED_LOG: f64 = 1e-3;
/// A magnitude counts as at least this share of the largest, which keeps its variance finite.
const LEAST_SHARE: f64 = 1e-100;

/// BBᵀ, or CCᵀ if `n` is the dimension itself.
#[inline(always)]
fn relative<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N) -> Tridiagonal<V, N> {
    let u = if n.get() > a.d.get() { Some(a.inverse().apply(&a.offset(b))) } else { None };
    Tridiagonal::new(n, gram_of_product(a.inverse(), b.factor()), u.as_ref())
}

/// λmin and λmax. Where rounding hides λmin, it is the reciprocal of the reversed pair's λmax.
#[inline(always)]
pub(crate) fn extreme_eigenvalues<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N) -> (V, V) {
    if const { V::DENSE }
        && a.d.get() >= LANCZOS_FROM
        && let Some(largest) = largest_by_lanczos(a, b, n)
        && let Some(reversed) = largest_by_lanczos(b, a, n)
    {
        return (reversed.recip(), largest);
    }
    let Extremes { mut smallest, largest, noise } = extremes(a, b, n, true);
    // The noise is only this large when the distance is above 10, which makes the tolerance ten times as wide.
    let hidden = !noise.lt(smallest * (10.0 * TOLERANCE));
    if hidden.any() {
        smallest = hidden.select(extremes(b, a, n, false).largest.recip(), smallest);
    }
    (smallest, largest)
}

#[simd]
fn extremes<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N, both: bool) -> Extremes<V> {
    relative(a, b, n).extremes(both)
}

/// Below this, a distance between n×n matrices has lost digits to the rounding of eigenvalues near 1.
#[inline(always)]
pub(crate) fn nearest_trusted(n: usize) -> f64 {
    (16.0 + n as f64) * ROUNDING / TOLERANCE
}

#[simd]
fn magnitudes<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N) -> Vector<V, N> {
    relative(a, b, n).magnitudes()
}

/// Σ log²λ. Each magnitude carries the rounding of the largest, so the smallest comes from the determinant. Where the
/// others are still too small, the reversed pair gives them. The dense back end first tries without any magnitudes.
#[inline(always)]
pub(crate) fn squared_length<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N) -> V {
    let last = n.get() - 1;
    let values = if const { V::DENSE } {
        let tridiagonal = relative(a, b, n);
        match tridiagonal.integrated_squared_logs(TOLERANCE) {
            Some(total) => return total,
            None => tridiagonal.magnitudes(),
        }
    } else {
        magnitudes(a, b, n)
    };
    let roundings = values[last] / values[last.min(1)];
    let visible = roundings.gt(0.0) & roundings.lt(TOLERANCE / ROUNDING);
    let (log_det, det_roundings) =
        ((b.half_log_det() - a.half_log_det()) * 2.0, a.half_log_det().abs() + b.half_log_det().abs());
    let (mut logs, merged_well) = if (!visible).any() {
        merge_logs(&values, &magnitudes(b, a, n), visible, log_det, det_roundings)
    } else {
        let mut logs = Vector::from_fn(n, |_| log_det);
        for i in 1..=last {
            logs[i] = values[i].ln();
            logs[0] = logs[0] - logs[i];
        }
        (logs, visible)
    };
    let error = (roundings + det_roundings) * (ROUNDING / TOLERANCE) + nearest_trusted(n.get());
    let trusted = (visible & error.square().le(logs.norm_squared())) | (!visible & merged_well);
    logs[0] = logs[0].only_if(trusted);
    let (total, error) = sum_of_squared_logs(&logs, det_roundings);
    total.only_if(error.le(total * (0.1 * TOLERANCE)))
}

/// Takes each log from the direction in which its magnitude is nearer to the largest. The one that is least visible even
/// so comes from `log_det`, with the error `det_roundings`, where that is better. Also says where they are good enough.
#[simd]
fn merge_logs<V: Real, N: Dim>(
    forward: &Vector<V, N>,
    reversed: &Vector<V, N>,
    visible: V::Mask,
    log_det: V,
    det_roundings: V,
) -> (Vector<V, N>, V::Mask) {
    let last = forward.d.get() - 1;
    let (per_forward, per_reversed) = (forward[last].recip(), reversed[last].recip());
    // Each log has a variance, in roundings.
    let (mut logs, mut variances) = (Vector::<V, N>::unset(forward.d), Vector::<V, N>::unset(forward.d));
    let (mut worst, mut worst_variance, mut worst_log) = (V::zero(), V::zero(), V::zero());
    for i in 0..=last {
        let (own, other) = (forward[i] * per_forward, reversed[last - i] * per_reversed);
        let turned = own.lt(other) & !visible;
        let log = turned.select(reversed[last - i], forward[i]).ln();
        (logs[i], variances[i]) = (turned.select(-log, log), own.max(other).max(LEAST_SHARE).square().recip());
        let worse = variances[i].gt(worst_variance) & !visible;
        (worst, worst_log) = (worse.select(V::splat(i as f64), worst), worse.select(logs[i], worst_log));
        worst_variance = worst_variance.max(variances[i]);
    }
    let (mut rest, mut rest_variance) = (log_det, det_roundings.square());
    let mut error_squared = (per_forward + per_reversed).zero_or_nan();
    for i in 0..=last {
        let here = worst.eq(i as f64);
        let (log, variance) = (here.select(V::zero(), logs[i]), here.select(V::zero(), variances[i]));
        (rest, rest_variance) = (rest - log, rest_variance + variance);
        error_squared = error_squared.add_product(log.mul_add(log, V::splat(LEAST_SQUARED_LOG)), variance);
    }
    let seen = worst_log.mul_add(worst_log, V::splat(LEAST_SQUARED_LOG)).mul_add(worst_variance, error_squared);
    let inferred = rest.mul_add(rest, V::splat(LEAST_SQUARED_LOG)).mul_add(rest_variance, error_squared) * 2.0;
    for (i, log) in logs.iter_mut().enumerate() {
        *log = (worst.eq(i as f64) & (visible | !seen.lt(inferred))).select(rest, *log);
    }
    let allowed = logs.norm_squared().square() * (TOLERANCE / (4.0 * ROUNDING)).powi(2);
    (logs, seen.lt(inferred).select(seen, inferred).le(allowed))
}

/// acosh(1 + ((σ₁ − σ₀)² + `weight`·δ²) / 2σ₀σ₁), the distance in the hyperbolic plane of univariate normals.
#[inline(always)]
pub(crate) fn hyperbolic<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, weight: f64) -> V {
    let (delta, widening) = (b.mean()[0] - a.mean()[0], b.factor()[(0, 0)] - a.factor()[(0, 0)]);
    let scale = a.inverse()[(0, 0)] * b.inverse()[(0, 0)] * 0.5;
    ((widening * scale) * widening).add_product(delta * scale, delta * weight).acosh_1p()
}
