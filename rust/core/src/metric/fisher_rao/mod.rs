//! The exact Fisher-Rao distance: ρ² = min 2 Σ tᵢ² over skew-symmetric Ω, where the cosh tᵢ are the singular values of
//!
//! ```text
//! K = ½ L₀⁻¹ (Σ₀ + Σ₁ + ½δδᵀ + Ω) L₁⁻ᵀ
//! ```
//!
//! Ω ranges over the fibre of Kobayashi's lift of the second normal. `docs/mathematics.md` has the derivation.

mod attempt;
mod compression;
mod conjugate_gradients;
mod connection;
mod curvature;
mod definition;
mod descent;
mod fibre;
mod guess;
mod head_start;
mod ladder;
mod newton;
mod partitions;
mod probe;
mod search;
mod stages;
mod starts;
mod stopping;
mod velocity;

pub(crate) use connection::{Lifted, connect, logarithm};
pub(crate) use definition::{DEFINITION, UPPER_BOUND};
