//! The exact Fisher-Rao distance: ρ² = min 2 Σ tᵢ² over skew-symmetric Ω, where the cosh tᵢ are the singular values of
//!
//! ```text
//! K = ½ L₀⁻¹ (Σ₀ + Σ₁ + ½δδᵀ + Ω) L₁⁻ᵀ
//! ```
//!
//! Ω ranges over the fibre of Kobayashi's lift of the second normal. `docs/mathematics.md` has the derivation.

mod conjugate_gradients;
mod descent;
mod fibre;
mod newton;
mod starts;

use std::f64::consts::SQRT_2;

pub(crate) use descent::{Goal, shortest};
pub(crate) use fibre::{Fibre, Lift};

use super::frame::Diagonal;
use super::{Measure, cone};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Mask, Real, simd};

/// The fast stage, or the careful one that tries `OTHER_STARTS`.
pub(super) struct Distance<const OTHER_STARTS: bool>;

impl<const OTHER_STARTS: bool> Stage for Distance<OTHER_STARTS> {
    type Setting = Measure;
    const FIXED_UP_TO: usize = 6;

    /// NaN where the descent did not converge, and infinite where the pair is beyond the range of doubles.
    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if a.d.get() == 1 {
            let distance = cone::hyperbolic(a, b, 0.5) * SQRT_2;
            distance.is_finite().select(distance, V::splat(f64::INFINITY))
        } else {
            let goal = match measure {
                Measure::UpperBound => Goal::Bound,
                _ if OTHER_STARTS || V::DENSE => Goal::Length,
                _ => Goal::LengthFromOneStart,
            };
            length(a, b, goal)
        };
    }
}

#[simd]
#[inline(never)]
fn length<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>, goal: Goal) -> V {
    (shortest(&Fibre::new(&Diagonal::new(a, b)), goal).value * 2.0).sqrt()
}
