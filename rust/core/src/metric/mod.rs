//! The distances, each written once over lanes. The module of a metric holds its [`Definition`], which says all that
//! is true of it, and `table.rs` lists those.
//!
//! Notation: the pair is N(μ₀, Σ₀) and N(μ₁, Σ₁), with Σ = LLᵀ, δ = μ₁ − μ₀, u = L₀⁻¹δ, v = L₁⁻¹δ and C = L₀⁻¹L₁.

mod affinity;
mod affinity_gradient;
mod bhattacharyya;
pub(crate) mod bounds;
mod calvo_oller;
pub(crate) mod cone;
mod definition;
pub(crate) mod derivative;
mod divergence;
pub(crate) mod fisher_rao;
pub(crate) mod frame;
mod gradient;
mod hellinger;
mod hilbert;
pub(crate) mod jeffreys;
mod kl;
mod measure;
pub(crate) mod product;
pub(crate) mod spd;
mod table;
mod transport;
pub(crate) mod wasserstein;

pub(crate) use definition::{Averaging, Definition};
pub(crate) use gradient::{Expansion, Gradient, GradientRoutine, Hessian};
pub(crate) use measure::{
    Attempt, DiagonalMeasure, Ladder, Measure, Paused, Resumption, RungRoutine, Stages, Summary, SummaryRoutine,
    TOLERANCE, ValueRoutine,
};
pub use table::Metric;
