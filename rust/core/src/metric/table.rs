//! The table of metrics.

use super::definition::Definition;
use super::{bhattacharyya, calvo_oller, fisher_rao, hellinger, hilbert, jeffreys, kl, wasserstein};
use crate::error::named;

macro_rules! metrics {
    ($($(#[$attribute:meta])* $Variant:ident $name:literal => $module:ident,)*) => {
        /// A distance or divergence between Gaussians.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Metric {
            $($(#[$attribute])* $Variant,)*
        }

        named!(Metric, "metric", $($Variant $name),*);

        impl Metric {
            pub(crate) fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$Variant => &$module::DEFINITION,)*
                }
            }
        }
    };
}

metrics! {
    /// The length of the shortest geodesic under ds² = dμᵀΣ⁻¹dμ + ½ tr((Σ⁻¹dΣ)²).
    #[default]
    FisherRao "fisher_rao" => fisher_rao,
    /// log(λmax/λmin), where λ are the eigenvalues of one [embedding](crate::embed) relative to the other.
    Hilbert "hilbert" => hilbert,
    /// √(½ Σ log²λ), a lower bound on Fisher-Rao.
    CalvoOller "calvo_oller" => calvo_oller,
    /// KL(first ‖ second).
    Kl "kl" => kl,
    /// The sum of KL in both directions.
    Jeffreys "jeffreys" => jeffreys,
    /// −log ∫√(pq).
    Bhattacharyya "bhattacharyya" => bhattacharyya,
    /// √(1 − ∫√(pq)).
    Hellinger "hellinger" => hellinger,
    /// The 2-Wasserstein distance. It alone takes singular covariances.
    Wasserstein "wasserstein" => wasserstein,
}

impl Metric {
    /// Whether the order of the two Gaussians makes no difference.
    pub fn is_symmetric(self) -> bool {
        self.definition().symmetric_form.is_none()
    }

    /// Whether the triangle inequality holds.
    pub fn obeys_triangle_inequality(self) -> bool {
        self.definition().triangle_inequality
    }

    /// The metrics of which something is true, as "a, b or c".
    pub(crate) fn list(chosen: impl Fn(&Definition) -> bool) -> String {
        let chosen = Self::ALL.iter().filter(|metric| chosen(metric.definition()));
        let mut names: Vec<_> = chosen.map(|metric| metric.name()).collect();
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last.into() } else { format!("{} or {last}", names.join(", ")) }
    }
}
