//! The distances, each written once over lanes.
//!
//! Notation: the pair is N(μ₀, Σ₀) and N(μ₁, Σ₁), with Σ = LLᵀ, δ = μ₁ − μ₀, u = L₀⁻¹δ, v = L₁⁻¹δ and C = L₀⁻¹L₁.
//!
//! Each metric has a fast stage, which estimates its own rounding error and gives NaN where that is too large, and
//! a careful stage for those pairs.

pub(crate) mod bhattacharyya;
pub(crate) mod cone;
pub(crate) mod divergence;
pub(crate) mod fisher_rao;
pub(crate) mod frame;
pub(crate) mod wasserstein;

use crate::error::named;
use crate::prepared::{Needs, Routine};
use crate::simd::Backend;

/// The relative error that a fast stage may estimate for itself. Results are promised to 1e-10.
pub(crate) const TOLERANCE: f64 = 2e-11;

/// A distance or divergence between Gaussians.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the shortest geodesic under ds² = dμᵀΣ⁻¹dμ + ½ tr((Σ⁻¹dΣ)²).
    #[default]
    FisherRao,
    /// log(λmax/λmin), where λ are the eigenvalues of one [embedding](crate::embed) relative to the other.
    Hilbert,
    /// √(½ Σ log²λ), a lower bound on Fisher-Rao.
    CalvoOller,
    /// KL(first ‖ second).
    Kl,
    /// The sum of KL in both directions.
    Jeffreys,
    /// −log ∫√(pq).
    Bhattacharyya,
    /// √(1 − ∫√(pq)).
    Hellinger,
    /// The 2-Wasserstein distance. It alone takes singular covariances.
    Wasserstein,
}

named!(
    Metric, "metric", FisherRao "fisher_rao", Hilbert "hilbert", CalvoOller "calvo_oller", Kl "kl",
    Jeffreys "jeffreys", Bhattacharyya "bhattacharyya", Hellinger "hellinger", Wasserstein "wasserstein"
);

impl Metric {
    /// Whether the order of the two Gaussians makes no difference.
    pub fn is_symmetric(self) -> bool {
        self != Self::Kl
    }

    /// Whether the triangle inequality holds.
    pub fn obeys_triangle_inequality(self) -> bool {
        !matches!(self, Self::Kl | Self::Jeffreys | Self::Bhattacharyya)
    }
}

/// Anything that the batch drivers can compute for a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Gaussian(Metric),
    /// The Fisher-Rao upper bound that needs no iteration.
    UpperBound,
    Spd(crate::spd::Metric),
}

/// How a measure is computed.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub needs: Needs,
    pub fast: Routine<Measure>,
    pub rest: Rest,
    /// Roughly what a pair takes, to size tasks by.
    pub nanoseconds: f64,
}

/// What becomes of the pairs that the fast stage gives no value for.
#[derive(Clone, Copy)]
pub(crate) enum Rest {
    /// They start again in the careful stage.
    Careful(Routine<Measure>),
    /// The fast stage is an iteration, and they have only paused.
    Resumed(Resumption),
}

impl Rest {
    /// The length of the record that the fast stage writes.
    pub fn slots(self) -> usize {
        if let Self::Resumed(resumption) = self { resumption.slots } else { 1 }
    }
}

/// The slot, after the value, that says in which queue a lane waits, counting from 1. It is 0 if the lane has finished.
pub(crate) const WAITING: usize = 1;

#[derive(Clone, Copy)]
pub(crate) struct Resumption {
    /// The length of the record that the fast stage writes, and that `routine` reads and writes.
    pub slots: usize,
    /// Its setting is whether to run to the end.
    pub routine: Routine<bool>,
}

impl Resumption {
    pub const QUEUES: usize = 2;
}

impl Measure {
    /// Whether a [wide](Backend::widened) back end is the faster.
    pub fn gains_from_width(self, dim: usize) -> bool {
        match self {
            Self::Gaussian(Metric::Hilbert) | Self::Spd(_) => matches!(dim, 2..=4),
            Self::Gaussian(Metric::CalvoOller) => matches!(dim, 2..=3),
            Self::Gaussian(Metric::Wasserstein) => dim == 3,
            _ => false,
        }
    }

    pub fn recipe(self, backend: Backend) -> Recipe {
        use Metric::*;
        let d = backend.dim as f64;
        macro_rules! recipe {
            ($needs:ident, $fast:ty, $careful:ty, $cost:expr) => {
                Recipe {
                    needs: Needs::$needs,
                    fast: Routine::new::<$fast>(backend),
                    rest: Rest::Careful(Routine::new::<$careful>(backend)),
                    nanoseconds: $cost * d * d * (1.0 + d / 40.0),
                }
            };
        }
        match self {
            Self::Gaussian(FisherRao) | Self::UpperBound => {
                let whole = recipe!(Inverse, fisher_rao::Distance, fisher_rao::Distance, 20.0 + 2.0 * d.min(40.0));
                match fisher_rao::resumption(backend).filter(|_| self != Self::UpperBound) {
                    Some(resumption) => Recipe {
                        fast: Routine::new::<fisher_rao::Begin>(backend),
                        rest: Rest::Resumed(resumption),
                        ..whole
                    },
                    None => whole,
                }
            }
            Self::Gaussian(Hilbert) => recipe!(Inverse, cone::Hilbert, cone::Careful, 1.0),
            Self::Gaussian(CalvoOller) => recipe!(Inverse, cone::CalvoOller, cone::Careful, 2.0),
            Self::Gaussian(Kl | Jeffreys) => recipe!(Inverse, divergence::Fast, divergence::Careful, 0.3),
            Self::Gaussian(Bhattacharyya | Hellinger) => {
                recipe!(Covariance, bhattacharyya::Fast, bhattacharyya::Careful, 0.4)
            }
            Self::Gaussian(Wasserstein) => recipe!(Factor, wasserstein::Fast, wasserstein::Careful, 1.5),
            Self::Spd(_) => recipe!(Inverse, cone::Spd, cone::Careful, 1.5),
        }
    }
}
