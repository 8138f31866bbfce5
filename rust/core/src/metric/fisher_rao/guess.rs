//! Guesses at the minimum nearest to Ω = 0, as factors τ in Ωᵢⱼ = ½ mᵢmⱼτᵢⱼ. They save steps, and decide nothing.
//!
//! To fit the constants again, solve random pairs within the limits below, read each τᵢⱼ off the minimum, and fit
//! (`LINEAR` τ + `CUBIC` τ³) / (1 + `FADING` Σ m²/(1 + s²)) to them by least squares, with τ = tanh log(sⱼ/sᵢ).

use super::fibre::Fibre;
use crate::linalg::{Matrix, sum};
use crate::simd::{Dim, Elementary, Mask, Real};

/// The |u||v| up to which the fitted curve is better than 0.
const FITTED_UP_TO: f64 = 300.0;
/// The same for s and 1/s.
const FITTED_RATIO: f64 = 100.0;
const LINEAR: f64 = 0.29;
const CUBIC: f64 = 0.24;
const FADING: f64 = 0.05;
/// Just above 1, so that t / sinh t is not 0/0.
const LEAST_COSH: f64 = 1.0 + 1e-15;

#[inline(always)]
pub(super) fn guess<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> Matrix<V, D> {
    let (s, m) = (&fibre.s, &fibre.m);
    // ‖K‖ is least at τ = tanh log(sⱼ/sᵢ). The minimum lies about a third of the way there, by a fit to random pairs.
    let squares = s.map(V::square);
    let moderate = fibre.uv.le(FITTED_UP_TO) & s.largest().lt(FITTED_RATIO) & s.smallest().gt(FITTED_RATIO.recip());
    let separation = sum(
        0..fibre.d.get(),
        #[inline(always)]
        |i| m[i].square() / (squares[i] + 1.0),
    );
    let share = moderate.select((separation * FADING + 1.0).recip(), V::zero());
    fibre.in_frame(
        #[inline(always)]
        |i, j| {
            let tau = (squares[j] - squares[i]) / (squares[j] + squares[i]);
            let fitted = share * tau * (tau.square() * CUBIC + LINEAR);
            if fibre.d.get() > 2 {
                return fitted;
            }
            let refined = refine_in_the_plane([s[0], s[1]], [m[0], m[1]], fitted);
            (moderate & refined.abs().le(1.0)).select(refined, fitted)
        },
    )
}

/// For d = 2, f depends only on ‖K‖² and det K, and is stationary where τ = (s₀² − s₁²)/(s₀² + s₁² + 2r s₀s₁), with r
/// the ratio of its derivatives by det K and by ½‖K‖². That changes slowly with τ, so most pairs need no further step.
#[inline(always)]
fn refine_in_the_plane<V: Real>(s: [V; 2], m: [V; 2], tau: V) -> V {
    let squares = [s[0].square(), s[1].square()];
    let area = s[0] * s[1];
    let mixed = m[0] * m[1] * 0.5;
    let first = (squares[0] + 1.0).add_product(m[0] * 0.5, m[0]);
    let second = (squares[1] + 1.0).add_product(m[1] * 0.5, m[1]);
    let omega = mixed * tau;
    let scale = area.recip() * 0.5;
    let det = (first * second).sub_product(mixed - omega, mixed + omega) * (scale * 0.5);
    let columns = [first.square() + (mixed + omega).square(), second.square() + (mixed - omega).square()];
    let product = (columns[0] * squares[1]).add_product(columns[1], squares[0]) * scale.square() - 1.0;
    // cosh(t₀ ± t₁) = det K ± root, and their product is ‖K‖² − 1.
    let root = det.mul_add(det, -product).sqrt();
    let (g, h) = (over_sinh(det + root), over_sinh((det - root).max(LEAST_COSH)));
    let r_times_gap = ((g + h) * root).sub_product(det, h - g);
    (squares[0] - squares[1]) * (h - g) / ((squares[0] + squares[1]) * (h - g)).add_product(r_times_gap, area + area)
}

/// t / sinh t
#[inline(always)]
fn over_sinh<V: Real>(cosh: V) -> V {
    let sinh = cosh.mul_add(cosh, V::splat(-1.0)).sqrt();
    (cosh + sinh).ln() / sinh
}
