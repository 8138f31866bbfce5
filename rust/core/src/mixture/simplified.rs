//! A mixture whose components have been merged in groups.

use super::model::Mixture;
use crate::error::require;
use crate::groups::Groups;
use crate::moments::{Moments, Scatter};
use crate::prepared::Needs;
use crate::{Form, Gaussians, Result, Runtime, memory, weights};

/// The label of a component that went into no group.
pub const DROPPED: usize = usize::MAX;

/// A smaller mixture, and how the original components went into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simplified {
    /// The new mixture. Its components are Cholesky factors, unless it is the original.
    pub mixture: Mixture<'static>,
    /// The new component that each original one was merged into, or [`DROPPED`]. After a refinement, it is the one that
    /// it diverges least from.
    pub labels: Vec<usize>,
    /// Whether a refinement moved the components afterwards, so that each is no longer just the merge of its group.
    pub refined: bool,
    /// False if the clustering or the refinement ended at its cap.
    pub converged: bool,
    original_weights: Vec<f64>,
}

impl Simplified {
    /// Carries data along: from a row of `attributes` for each original component to one for each new component.
    /// See [`average_by_label`].
    pub fn average(&self, attributes: &[f64]) -> Result<Vec<f64>> {
        average_by_label(attributes, &self.labels, &self.original_weights)
    }

    /// Carries tags along: the heaviest original component of each new one. See [`leaders_by_label`].
    pub fn leaders(&self) -> Result<Vec<usize>> {
        leaders_by_label(&self.labels, &self.original_weights)
    }
}

/// The weighted mean of the rows of `attributes` that have each label, up to the largest that is not [`DROPPED`]. Rows
/// count equally where their label has no weight, and a label without rows gets zeros.
pub fn average_by_label(attributes: &[f64], labels: &[usize], weights: &[f64]) -> Result<Vec<f64>> {
    let n = labels.len();
    let count = count_labels(labels, weights)?;
    require!(attributes.len().is_multiple_of(n), "expected {n} rows of attributes, not {} values", attributes.len());
    let width = attributes.len() / n.max(1);
    Runtime::new().run(|| {
        let groups = groups_of(labels, count);
        let mut means = memory::zeros::<f64>(count * width);
        for (label, mean) in means.chunks_mut(width.max(1)).enumerate() {
            for (index, share) in groups.shares(label, weights) {
                mean.iter_mut().zip(&attributes[index * width..]).for_each(|(sum, x)| *sum += share * x);
            }
        }
        Ok(means)
    })
}

/// The index of the heaviest member of each label, up to the largest that is not [`DROPPED`]. Ties go to the lowest
/// index, and a label without members gets [`DROPPED`].
pub fn leaders_by_label(labels: &[usize], weights: &[f64]) -> Result<Vec<usize>> {
    let count = count_labels(labels, weights)?;
    Runtime::new().run(|| {
        let mut leaders = memory::filled(count, DROPPED);
        for (index, &label) in labels.iter().enumerate().filter(|&(_, &label)| label != DROPPED) {
            if leaders[label] == DROPPED || weights[index] > weights[leaders[label]] {
                leaders[label] = index;
            }
        }
        Ok(leaders)
    })
}

/// One more than the largest label, after checking the labels and their weights.
fn count_labels(labels: &[usize], weights: &[f64]) -> Result<usize> {
    let n = labels.len();
    weights::total_or_zero(weights, n, "weights")?;
    let count = labels.iter().filter(|&&label| label != DROPPED).max().map_or(0, |largest| largest + 1);
    require!(count <= n, "expected labels below {n}, not {}", count - 1);
    Ok(count)
}

/// The dropped components make one more group, after the `count` others.
pub(super) fn groups_of(labels: &[usize], count: usize) -> Groups {
    Groups::new(&memory::collect(labels.iter().map(|&label| label.min(count))), count + 1)
}

impl Mixture<'_> {
    /// Merges the components that share a label into one with their weight, mean and covariance.
    ///
    /// The results are in the order of their labels, which may have gaps. Components may be singular, and those that
    /// are [`DROPPED`] need not be valid.
    ///
    /// ```
    /// use gaussgeo::{DROPPED, Gaussians, Mixture, Runtime};
    ///
    /// let mixture = Mixture::new(&[1.0; 4], Gaussians::new(1, &[0.0, 2.0, 9.0, 50.0], &[1.0])?)?;
    /// let merged = mixture.merge(&[70, 70, 5, DROPPED], &Runtime::new())?;
    /// assert_eq!(merged.labels, [1, 1, 0, DROPPED]);
    /// assert_eq!(merged.mixture.weights(), [1.0, 2.0]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn merge(&self, labels: &[usize], runtime: &Runtime) -> Result<Simplified> {
        let n = self.len();
        require!(labels.len() == n, "expected one label for each of the {n} components, not {}", labels.len());
        runtime.run(|| {
            self.require_valid(Needs::Factor, |index| labels[index] != DROPPED)?;
            let mut used = memory::collect(labels.iter().copied().filter(|&label| label != DROPPED));
            used.sort_unstable();
            used.dedup();
            let ranks = memory::collect(labels.iter().map(|label| used.binary_search(label).unwrap_or(DROPPED)));
            self.merged(ranks, used.len(), Needs::Factor)
        })
    }

    /// Merges the `k` groups that `labels` gives. It is called only if the components are valid and more than `k`.
    pub(super) fn grouped(
        &self,
        k: usize,
        needs: Needs,
        labels: impl FnOnce() -> Result<Vec<usize>>,
    ) -> Result<Simplified> {
        require!(k > 0, "expected k >= 1, not 0");
        self.require_weight("it")?;
        self.require_valid(needs, |_| true)?;
        let n = self.len();
        if k < n {
            return self.merged(labels()?, k, needs);
        }
        let mixture = Mixture::new(memory::copy(&self.weights), self.components.pick(0..n))?;
        Ok(self.simplified_to(mixture, memory::collect(0..n)))
    }

    /// Each label below `k` has a member, and every member is valid.
    fn merged(&self, labels: Vec<usize>, k: usize, needs: Needs) -> Result<Simplified> {
        let groups = groups_of(&labels, k);
        let merged = self.match_moments(&groups, k, |label| label, needs)?;
        self.simplified_by(&groups, merged, labels)
    }

    /// The Cholesky factors of the groups `label(0..count)`.
    pub(super) fn match_moments(
        &self,
        groups: &Groups,
        count: usize,
        label: impl Fn(usize) -> usize + Sync,
        needs: Needs,
    ) -> Result<Gaussians<'static>> {
        if count == 0 {
            return Ok(Gaussians::zeros(Form::Cholesky, self.dim(), 0));
        }
        let moments = Moments::of_valid(self.components.named("components"), needs)?;
        let merged = moments.of_groups(count, |place| groups.shares(label(place), &self.weights), Scatter::Added)?;
        merged.require_representable(needs, |place| format!("merged component {}", label(place)))?;
        Ok(merged)
    }

    /// Gives each of the `merged` components the weight of its group.
    pub(super) fn simplified_by(
        &self,
        groups: &Groups,
        merged: Gaussians<'static>,
        labels: Vec<usize>,
    ) -> Result<Simplified> {
        let weights = memory::collect((0..merged.len()).map(|label| groups.weight(label, &self.weights)));
        Ok(self.simplified_to(Mixture::new(weights, merged)?, labels))
    }

    fn simplified_to(&self, mixture: Mixture<'static>, labels: Vec<usize>) -> Simplified {
        Simplified { mixture, labels, refined: false, converged: true, original_weights: memory::copy(&self.weights) }
    }
}
