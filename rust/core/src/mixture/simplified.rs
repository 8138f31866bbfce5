//! A mixture whose components have been merged in groups.

use super::model::Mixture;
use crate::error::require;
use crate::groups::Groups;
use crate::moments::{Moments, Scatter};
use crate::prepared::Needs;
use crate::{Result, Runtime, memory, weights};

/// A smaller mixture with the same total weight, mean and covariance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simplified {
    /// The new mixture. Its components are Cholesky factors, unless it is the original.
    pub mixture: Mixture<'static>,
    /// The new component that each original one was merged into.
    pub labels: Vec<usize>,
    /// Whether EM moved the components afterwards, so that each is no longer just the merge of its group.
    pub refined: bool,
    /// False if the clustering that made the groups ended at its cap.
    pub converged: bool,
    original_weights: Vec<f64>,
}

impl Simplified {
    /// Carries data along: from a row of `attributes` for each original component to one for each new component.
    /// See [`average_by_label`].
    pub fn average(&self, attributes: &[f64]) -> Result<Vec<f64>> {
        average_by_label(attributes, &self.labels, &self.original_weights)
    }
}

/// The weighted mean of the rows of `attributes` that have each label, up to the largest. Rows count equally where
/// their label has no weight, and a label without rows gets zeros.
pub fn average_by_label(attributes: &[f64], labels: &[usize], weights: &[f64]) -> Result<Vec<f64>> {
    let n = labels.len();
    weights::total(weights, n)?;
    require!(attributes.len().is_multiple_of(n), "expected {n} rows of attributes, not {} values", attributes.len());
    let (width, largest) = (attributes.len() / n, labels.iter().copied().max().unwrap_or(0));
    require!(largest < n, "expected labels below {n}, not {largest}");
    Runtime::new().run(|| {
        let (groups, mut means) = (Groups::new(labels, largest + 1), memory::zeros::<f64>((largest + 1) * width));
        for (label, mean) in means.chunks_mut(width.max(1)).enumerate() {
            for (index, share) in groups.shares(label, weights) {
                mean.iter_mut().zip(&attributes[index * width..]).for_each(|(sum, x)| *sum += share * x);
            }
        }
        Ok(means)
    })
}

impl Mixture<'_> {
    /// Merges the `k` groups that `labels` gives. It is called only if the components are valid and more than `k`.
    pub(super) fn grouped(
        &self,
        k: usize,
        needs: Needs,
        labels: impl FnOnce() -> Result<Vec<usize>>,
    ) -> Result<Simplified> {
        require!(k > 0, "expected k >= 1, not 0");
        let n = self.len();
        let moments = Moments::new(self.components.named("components"), needs)?;
        let (mixture, labels) = if k >= n {
            (Mixture::new(memory::copy(&self.weights), self.components.pick(0..n))?, memory::collect(0..n))
        } else {
            let labels = labels()?;
            let groups = Groups::new(&labels, k);
            let merged = moments.of_groups(k, |label| groups.shares(label, &self.weights), Scatter::Added)?;
            merged.require_representable(needs, |label| format!("merged component {label}"))?;
            (Mixture::new(memory::collect((0..k).map(|label| groups.weight(label, &self.weights))), merged)?, labels)
        };
        Ok(Simplified {
            mixture,
            labels,
            refined: false,
            converged: true,
            original_weights: memory::copy(&self.weights),
        })
    }
}
