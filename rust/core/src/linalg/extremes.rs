//! The two extreme eigenvalues of a tridiagonal matrix, by Laguerre's iteration from outside the spectrum.
//!
//! The characteristic polynomial is evaluated by its three-term recurrence, so repeated eigenvalues slow the iteration
//! down but cost no digits.

use super::rounding::ROUNDING;
use super::tridiagonal::Tridiagonal;
use crate::simd::{Dim, Mask, Real};

/// A simple root takes a handful, but towards a repeated one the iteration is only linear.
const MAX_STEPS: usize = 200;
/// The relative error of an end: a fifth of what a fast stage may have.
const TOLERANCE: f64 = 4e-12;
/// A step from a guess is enough when its second-order part is this many times smaller than the tolerance.
const GUESS_MARGIN: f64 = 10.0;

pub(crate) struct Extremes<V> {
    pub smallest: V,
    pub largest: V,
    /// The size of the absolute error in `smallest`.
    pub noise: V,
}

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// For a positive definite matrix. Unless `both` are wanted, the smallest is only a lower bound.
    #[inline(always)]
    pub fn extremes(&self, both: bool) -> Extremes<V> {
        let [smallest, largest] = ends(self, both);
        Extremes { smallest: smallest * self.unit, largest: largest * self.unit, noise: self.noise * self.unit }
    }
}

/// The search for one end of the spectrum. All its steps go inwards.
struct Approach<V: Real, const FROM_ABOVE: bool> {
    x: V,
    active: V::Mask,
    /// The root is no further away than this.
    room: V,
    /// How far the spectrum can reach from its mean.
    reach: V,
}

#[inline(always)]
fn ends<V: Real, N: Dim>(t: &Tridiagonal<V, N>, both: bool) -> [V; 2] {
    let size = t.diagonal.d.get();
    let (mean, scatter) = t.moments(size);
    // No eigenvalue is further from their mean than √(n − 1) standard deviations.
    let reach = (scatter * ((size as f64 - 1.0) / size as f64)).sqrt();
    let active = reach.gt(0.0) & t.unit.gt(0.0) & V::Mask::splat(size > 2);
    let room = reach + reach;
    let mut low =
        Approach::<V, false> { x: (mean - reach).max(0.0), active: active & V::Mask::splat(both), room, reach };
    let mut high = Approach::<V, true> { x: mean + reach, active, room, reach };
    if size == 3 || size == 4 {
        let [smallest, largest] = t.guess_ends(size);
        low.try_guess(t, smallest);
        high.try_guess(t, largest);
    }
    for _ in 0..MAX_STEPS {
        if !(low.active | high.active).any() {
            break;
        }
        low.advance(t);
        high.advance(t);
    }
    [low.x.only_if(!low.active), high.x.only_if(!high.active)]
}

impl<V: Real, const FROM_ABOVE: bool> Approach<V, FROM_ABOVE> {
    #[inline(always)]
    fn tolerance<N: Dim>(&self, t: &Tridiagonal<V, N>) -> V {
        (t.noise * 0.25).add_product(self.x.min(self.reach), V::splat(TOLERANCE))
    }

    /// Takes Chebyshev's step from a close guess, which is mostly enough.
    #[inline(always)]
    fn try_guess<N: Dim>(&mut self, t: &Tridiagonal<V, N>, guess: V) {
        // Only outside the spectrum are all derivatives positive.
        let [p, slope, half_curvature] = t.characteristic(t.diagonal.len(), guess, FROM_ABOVE);
        let outside = self.active & p.gt(0.0) & slope.gt(0.0) & half_curvature.gt(0.0);
        let per_slope = slope.recip();
        let newton = p * per_slope;
        let correction = newton.square() * (half_curvature * per_slope);
        let step = newton + correction;
        self.x = outside.select(if FROM_ABOVE { guess - step } else { guess + step }, self.x);
        let arrived = (correction * GUESS_MARGIN).le(self.tolerance(t));
        self.active = self.active & !(outside & arrived);
    }

    #[inline(always)]
    fn advance<N: Dim>(&mut self, t: &Tridiagonal<V, N>) {
        if !self.active.any() {
            return;
        }
        let n = t.diagonal.d.get() as f64;
        let [p, slope, half_curvature] = t.characteristic(t.diagonal.len(), self.x, FROM_ABOVE);
        let moving = self.active & p.min(slope).gt(0.0);
        // p² Σ(x − λ)⁻²
        let inverse_squares = slope.square().sub_product(p + p, half_curvature);
        let discriminant = (inverse_squares * (n * (n - 1.0))).sub_product(slope.square(), V::splat(n - 1.0));
        // Laguerre's step never passes the root, and Σ(x − λ)⁻¹ / Σ(x − λ)⁻² never falls short of it.
        let step = (p * n / (slope + discriminant.max(0.0).sqrt())).min(self.room);
        self.room = (p * slope / inverse_squares - step).abs();
        self.x = moving.select(if FROM_ABOVE { self.x - step } else { self.x + step }, self.x);
        // Near a simple root the error is second order in what is left of the bracket.
        let tolerance = self.tolerance(t);
        // Within a cluster of equal roots, the steps can become too short to change x first.
        self.active = moving & step.gt(self.x * ROUNDING) & self.room.square().gt(tolerance * (step + tolerance));
    }
}
