//! Curves between Gaussians, and the exponential and logarithm of the Fisher-Rao metric.

mod curves;
mod drivers;
mod lifted;
mod tangent;
mod tracer;

pub use drivers::{exp, geodesic, jeffreys_length};
pub(crate) use lifted::connect;
pub use tangent::{Tangents, log, norm};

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
