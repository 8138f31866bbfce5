//! Distances in the cone of SPD matrices, from the eigenvalues λ of one matrix relative to the other.
//!
//! For plain matrices the λ are the squared singular values of C. For embedded normals they are those of
//! B = [[C, u], [0, 1]], so Σ + μμᵀ, which would swamp Σ, is never formed.

use super::frame::Whitened;
use super::{Measure, Metric, TOLERANCE};
use crate::linalg::{
    Enough, Extremes, Matrix, ROUNDING, Tridiagonal, Vector, gram, gram_of_product, orthogonalize_rows, product, sum,
    sum_of_squared_logs,
};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Mask, Real, inlined_closure, simd};
use crate::spd;

/// BBᵀ, or CCᵀ if `n` is the dimension itself.
#[inline(always)]
fn relative<V: Real, D: Dim, N: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: N) -> Tridiagonal<V, N> {
    let u = if n.get() > a.d.get() { Some(a.inverse().apply(&a.offset(b))) } else { None };
    Tridiagonal::new(n, gram_of_product(a.inverse(), b.factor()), u.as_ref())
}

/// λmin and λmax. Where rounding hides λmin, it is the reciprocal of the reversed pair's λmax.
#[inline(always)]
fn extreme_eigenvalues<V: Real, D: Dim, N: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: N) -> (V, V) {
    let Extremes { mut smallest, largest, noise } = extremes(a, b, n, true);
    // The noise is only this large when the distance is above 10, which makes the tolerance ten times as wide.
    let hidden = !noise.lt(smallest * (10.0 * TOLERANCE));
    if hidden.any() {
        smallest = hidden.select(extremes(b, a, n, false).largest.recip(), smallest);
    }
    (smallest, largest)
}

#[simd]
fn extremes<V: Real, D: Dim, N: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: N, both: bool) -> Extremes<V> {
    relative(a, b, n).extremes(both)
}

/// Below this, a distance between n×n matrices has lost digits to the rounding of eigenvalues near 1.
#[inline(always)]
fn nearest_trusted(n: usize) -> f64 {
    (16.0 + n as f64) * ROUNDING / TOLERANCE
}

#[simd]
fn magnitudes<V: Real, D: Dim, N: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: N) -> Vector<V, N> {
    relative(a, b, n).magnitudes()
}

/// Σ log²λ. Each magnitude carries the rounding of the largest, so the smallest comes from the determinant. Where the
/// others are still too small, the reversed pair gives them.
#[inline(always)]
fn squared_length<V: Real, D: Dim, N: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: N) -> V {
    let (last, values) = (n.get() - 1, magnitudes(a, b, n));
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
    // Each log has a variance, in roundings. It counts in proportion to the log, which is itself uncertain near 0.
    let (mut logs, mut variances) = (Vector::<V, N>::unset(forward.d), Vector::<V, N>::unset(forward.d));
    let (mut worst, mut worst_variance, mut worst_log) = (V::zero(), V::zero(), V::zero());
    for i in 0..=last {
        let (own, other) = (forward[i] * per_forward, reversed[last - i] * per_reversed);
        let turned = own.lt(other) & !visible;
        let log = turned.select(reversed[last - i], forward[i]).ln();
        (logs[i], variances[i]) = (turned.select(-log, log), own.max(other).max(1e-100).square().recip());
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
        error_squared = error_squared.add_product(log.mul_add(log, V::splat(1e-3)), variance);
    }
    let seen = worst_log.mul_add(worst_log, V::splat(1e-3)).mul_add(worst_variance, error_squared);
    let inferred = rest.mul_add(rest, V::splat(1e-3)).mul_add(rest_variance, error_squared) * 2.0;
    for (i, log) in logs.iter_mut().enumerate() {
        *log = (worst.eq(i as f64) & (visible | !seen.lt(inferred))).select(rest, *log);
    }
    let allowed = logs.norm_squared().square() * (TOLERANCE / (4.0 * ROUNDING)).powi(2);
    (logs, seen.lt(inferred).select(seen, inferred).le(allowed))
}

/// acosh(1 + ((σ₁ − σ₀)² + `weight`·δ²) / 2σ₀σ₁), the distance in the hyperbolic plane of univariate normals.
#[inline(always)]
pub(super) fn hyperbolic<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>, weight: f64) -> V {
    let (delta, widening) = (b.mean()[0] - a.mean()[0], b.factor()[(0, 0)] - a.factor()[(0, 0)]);
    let scale = a.inverse()[(0, 0)] * b.inverse()[(0, 0)] * 0.5;
    ((widening * scale) * widening).add_product(delta * scale, delta * weight).acosh_1p()
}

pub(super) struct Hilbert;

impl Stage for Hilbert {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], _: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if a.d.get() == 1 {
            hyperbolic(a, b, 1.0) * 2.0
        } else {
            let (smallest, largest) = extreme_eigenvalues(a, b, a.d.next());
            let distance = (largest / smallest).ln();
            distance.only_if(distance.ge(nearest_trusted(a.d.get())))
        };
    }
}

pub(super) struct CalvoOller;

impl Stage for CalvoOller {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 8;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], _: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if a.d.get() == 1 {
            let (first, second) = (a.factor()[(0, 0)], b.factor()[(0, 0)]);
            let log_ratio = ((first - second).abs() * a.inverse()[(0, 0)].max(b.inverse()[(0, 0)])).ln_1p();
            hyperbolic(a, b, 1.0).square().add_product(log_ratio, log_ratio).sqrt()
        } else {
            (squared_length(a, b, a.d.next()) * 0.5).sqrt()
        };
    }
}

pub(super) struct Spd;

impl Stage for Spd {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 4;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if measure == Measure::Spd(spd::Metric::Riemann) {
            squared_length(a, b, a.d).sqrt()
        } else {
            let (smallest, largest) = extreme_eigenvalues(a, b, a.d);
            let (low, high) = (smallest.ln(), largest.ln());
            let distance = from_extreme_logs(measure, low, high);
            distance.only_if((distance - low.abs() * (ROUNDING / TOLERANCE)).ge(nearest_trusted(a.d.get())))
        };
    }
}

#[inline(always)]
fn from_extreme_logs<V: Real>(measure: Measure, low: V, high: V) -> V {
    if measure == Measure::Spd(spd::Metric::Thompson) {
        high.abs().max(low.abs()) + (high - low).zero_or_nan()
    } else {
        high - low
    }
}

pub(super) struct Careful;

impl Stage for Careful {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let n = a.d.get() + usize::from(!matches!(measure, Measure::Spd(_)));
        let logs = careful_logs(a, Normal::new(a.d, b), n);
        out[0] = match measure {
            Measure::Gaussian(Metric::CalvoOller) => (logs.squares * 0.5).sqrt(),
            Measure::Spd(spd::Metric::Riemann) => logs.squares.sqrt(),
            _ => from_extreme_logs(measure, logs.low, logs.high),
        };
    }
}

/// log λmin, log λmax and Σ log²λ.
pub(crate) struct Logs<V> {
    pub low: V,
    pub high: V,
    squares: V,
}

/// Bᵀ, or Cᵀ if `n` is the dimension itself.
#[inline(always)]
pub(crate) fn transposed_root<V: Real, D: Dim, N: Dim>(c: &Matrix<V, D>, u: &[V], corner: f64, n: N) -> Matrix<V, N> {
    let d = c.d.get();
    Matrix::from_fn(n, |i, j| match (i < d, j < d) {
        (true, true) => c[(j, i)],
        (true, false) => V::zero(),
        (false, true) => u[j],
        (false, false) => V::splat(corner),
    })
}

#[simd]
pub(crate) fn careful_logs<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>, n: usize) -> Logs<V> {
    let change = Matrix::lower_from_fn(a.d, |i, j| b.factor()[(i, j)] - a.factor()[(i, j)]);
    let u = a.inverse().apply(&a.offset(b));
    let excess = transposed_root(&product(a.inverse(), change.lower()), &u, 0.0, n);
    let size = sum(0..n, |i| sum(0..n, |j| excess[(i, j)].abs()));
    let near = excess.view().norm_squared().lt(0.05);
    let mut logs = Logs { low: V::zero(), high: V::zero(), squares: V::zero() };
    if (near & size.gt(0.0)).any() {
        // With E = B − I, the λ − 1 are the eigenvalues of E + Eᵀ + EEᵀ, in which nothing cancels.
        let mut shifted = gram(excess.t());
        let scale = size.unit_scale();
        shifted.update(|i, j, entry| (entry + excess[(i, j)] + excess[(j, i)]) * scale);
        let shift = (shifted.lower().norm_squared() * 4.0).sqrt();
        (0..n).for_each(|i| shifted[(i, i)] += shift);
        let tridiagonal = Tridiagonal::new(n, shifted, None);
        let (moved, unit) = (near & size.gt(0.0), scale.recip());
        let log = inlined_closure(
            #[inline(always)]
            |value: V| moved.select(((value - shift) * unit).ln_1p(), V::zero()),
        );
        let ends = tridiagonal.extremes(true);
        let squares = tridiagonal.eigenvalues().map(log).norm_squared();
        logs = Logs { low: log(ends.smallest), high: log(ends.largest), squares };
    }
    if (!near).any() {
        let pair = Whitened::new(a, b);
        let mut columns = transposed_root(&pair.c, &pair.u, 1.0, n);
        let all = orthogonalize_rows(&mut columns, &mut Vector::zeros(n), None, !near, Enough::EXACT).map(V::ln);
        let squares = all.norm_squared();
        logs.low = near.select(logs.low, all.smallest() + squares.zero_or_nan());
        logs.high = near.select(logs.high, all.largest());
        logs.squares = near.select(logs.squares, squares);
    }
    logs
}
