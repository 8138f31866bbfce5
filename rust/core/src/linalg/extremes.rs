//! The two extreme eigenvalues of a tridiagonal matrix, by Laguerre's iteration from outside the spectrum.
//!
//! The characteristic polynomial is only ever evaluated by its three-term recurrence, which is backward stable, so
//! repeated eigenvalues slow the iteration down but cost no digits.

use super::{Tridiagonal, Vector};
use crate::simd::{Dim, Elementary, Mask, Real};

const MAX_STEPS: usize = 200;
const TOLERANCE: f64 = 4e-12;

pub(crate) struct Extremes<V> {
    pub smallest: V,
    pub largest: V,
    /// The size of the absolute error in `smallest`.
    pub noise: V,
}

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// For a positive definite matrix.
    #[inline(always)]
    pub fn extremes(&self) -> Extremes<V> {
        let [smallest, largest] = both_ends(self);
        Extremes { smallest: smallest * self.unit, largest: largest * self.unit, noise: self.noise * self.unit }
    }
}

#[inline(always)]
fn both_ends<V: Real, N: Dim>(t: &Tridiagonal<V, N>) -> [V; 2] {
    let size = t.diagonal.d.get();
    let n = size as f64;
    // No eigenvalue is further from their mean than √(n − 1) standard deviations.
    let (mean, scatter) = t.moments();
    let reach = (scatter * ((n - 1.0) / n)).sqrt();
    let mut x = [(mean - reach).max(0.0), mean + reach];
    if size <= 2 {
        return x;
    }
    if size == 3 {
        x = cubic_ends(t, mean, reach);
    }
    let mut active = [reach.gt(0.0) & t.unit.gt(0.0); 2];
    let (mut room, floor) = ([reach + reach; 2], t.noise * 0.25);
    for _ in 0..MAX_STEPS {
        for end in 0..2 {
            if size > 3 && !active[end].any() {
                continue;
            }
            // Outside the spectrum p and its slope are both positive.
            let [p, slope, half_curvature] = characteristic(&t.diagonal, &t.coupling, x[end], end == 1);
            let moving = active[end] & p.min(slope).gt(0.0);
            let long = slope.square().sub_product(p + p, half_curvature);
            let spread = (long * (n * (n - 1.0))).sub_product(slope.square(), V::splat(n - 1.0));
            // Laguerre's step never passes the root, and Σ(x − λ)⁻¹ / Σ(x − λ)⁻² never falls short of it.
            let step = (p * n / (slope + spread.max(0.0).sqrt())).min(room[end]);
            let left = (p * slope / long - step).abs();
            x[end] = moving.select(if end == 0 { x[end] + step } else { x[end] - step }, x[end]);
            room[end] = left;
            // Near a simple root the error is second order in what is left of the bracket.
            let tolerance = floor.add_product(if end == 0 { x[0].min(reach) } else { reach }, V::splat(TOLERANCE));
            active[end] = moving & left.square().gt(tolerance * (step + tolerance));
        }
        if !(active[0] | active[1]).any() {
            break;
        }
    }
    [x[0].only_if(!active[0]), x[1].only_if(!active[1])]
}

/// Just outside the extreme roots of a cubic. Viète's formula alone would lose half the digits of a double root.
#[inline(always)]
fn cubic_ends<V: Real, N: Dim>(t: &Tridiagonal<V, N>, mean: V, reach: V) -> [V; 2] {
    /// A polynomial that is above cos(⅔ acos w) on [0, 1], by less than 1e-6.
    const VIETE: [f64; 7] =
        [-0.0021434685, 0.0106231473, -0.0265383795, 0.0515480307, -0.1108230823, 0.5773334662, 0.5000003333];
    let scale = reach.max(1e-50).recip();
    let half_cosine = characteristic(&t.diagonal, &t.coupling, mean, true)[0] * (scale * scale * scale * 2.0);
    let half = (mean * scale).mul_add(V::splat(4e-15), V::splat(0.5));
    let (mut low, mut high) = (V::splat(VIETE[0]), V::splat(VIETE[0]));
    let (below, above) = ((half + half_cosine).min(1.0).sqrt(), (half - half_cosine).min(1.0).sqrt());
    for &coefficient in &VIETE[1..] {
        (low, high) = (low.mul_add(below, V::splat(coefficient)), high.mul_add(above, V::splat(coefficient)));
    }
    [mean.sub_product(reach, low).max(0.0), mean.add_product(reach, high)]
}

#[inline(always)]
fn outward<V: Real>(x: V, entry: V, from_above: bool) -> V {
    if from_above { x - entry } else { entry - x }
}

/// det(x − T) `from_above`, else det(T − x), with its outward derivative and half its second derivative, all times one positive factor.
#[inline(always)]
fn characteristic<V: Real, N: Dim>(diagonal: &Vector<V, N>, coupling: &Vector<V, N>, x: V, from_above: bool) -> [V; 3] {
    let (diagonal, coupling) = (&**diagonal, &coupling[..diagonal.len()]);
    let (first, second) = (outward(x, diagonal[0], from_above), outward(x, diagonal[1], from_above));
    let mut before = [first, V::one(), V::zero()];
    let mut now = [first.mul_add(second, -coupling[0]), first + second, V::one()];
    for i in 2..diagonal.len() {
        let (gap, b) = (outward(x, diagonal[i], from_above), coupling[i - 1]);
        let next = [
            (gap * now[0]).sub_product(b, before[0]),
            now[0].sub_product(b, before[1]).add_product(gap, now[1]),
            now[1].sub_product(b, before[2]).add_product(gap, now[2]),
        ];
        (before, now) = (now, next);
        if diagonal.len() > 9 && (i % 8 == 7 || i + 1 == diagonal.len()) {
            let scale = (now[0].abs() + now[1].abs() + now[2].abs()).unit_scale();
            for k in 0..3 {
                before[k] *= scale;
                now[k] *= scale;
            }
        }
    }
    now
}
