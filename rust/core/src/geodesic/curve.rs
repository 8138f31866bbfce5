//! The names of the curves.

use crate::error::named;

/// A curve from N(μ₀, Σ₀) at t = 0 to N(μ₁, Σ₁) at t = 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Curve {
    /// The shortest Fisher-Rao geodesic, at constant speed.
    #[default]
    FisherRao,
    /// The [`Mixture`](Self::Mixture) curve at constant Hilbert speed, which is a Hilbert geodesic.
    Hilbert,
    /// The SPD geodesic between the embeddings, mapped back.
    CalvoOller,
    /// McCann's interpolation, the geodesic of optimal transport.
    Wasserstein,
    /// The moments of the mixture with weights 1 − t and t.
    Mixture,
    /// Linear in Σ⁻¹μ and Σ⁻¹.
    Exponential,
    /// Linear in μ and Σ.
    Linear,
}

named!(
    Curve, "curve", FisherRao "fisher_rao", Hilbert "hilbert", CalvoOller "calvo_oller", Wasserstein "wasserstein",
    Mixture "mixture", Exponential "exponential", Linear "linear"
);
