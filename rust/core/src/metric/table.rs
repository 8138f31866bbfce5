//! The table of metrics.

use super::definition::Definition;
use super::{bhattacharyya, calvo_oller, fisher_rao, hellinger, hilbert, jeffreys, kl, wasserstein};
use crate::Result;
use crate::error::named;
use crate::simd::Backend;
use crate::stage::{Blocks, Layout, Source};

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

    /// The metric by which neighbours and centres are chosen under this one. It has the same order, and keeps apart
    /// what this one rounds together: Bhattacharyya's for Hellinger's, and otherwise the metric itself.
    pub fn ranked_by(self) -> Self {
        let ranks = |metric: &Self| std::ptr::eq(metric.definition(), self.definition().ranked_by());
        Self::ALL.iter().copied().find(ranks).unwrap_or(self)
    }

    /// Turns distances under [`ranked_by`](Self::ranked_by) into distances under this metric. To merge searches of
    /// several sets, search and merge under that one, and convert last.
    pub fn convert_ranks(self, ranks: &mut [f64]) -> Result<()> {
        let Some(ranking) = &self.definition().ranking else { return Ok(()) };
        let backend = Backend::new(1)?;
        let routine = (ranking.distance)(backend);
        let layout = Layout::new(backend);
        let mut distances = Blocks::unset(layout.width, layout);
        for ranks in ranks.chunks_mut(layout.width) {
            let block = Blocks::from_fn(layout, |lane| ranks[lane.min(ranks.len() - 1)]);
            routine.once(block.first_block(), Source::NONE, (), &mut distances);
            ranks.copy_from_slice(&distances.values()[..ranks.len()]);
        }
        Ok(())
    }

    /// The metrics of which something is true, as "a, b or c".
    pub(crate) fn list(chosen: impl Fn(&Definition) -> bool) -> String {
        let chosen = Self::ALL.iter().filter(|metric| chosen(metric.definition()));
        let mut names: Vec<_> = chosen.map(|metric| metric.name()).collect();
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last.into() } else { format!("{} or {last}", names.join(", ")) }
    }
}
