//! The components that are refined together, and the original ones that they stand for.

use rand::Rng;

use crate::cover::Cover;
use crate::groups::Groups;
use crate::mixture::model::Mixture;
use crate::mixture::tree::MergeSearch;
use crate::moments::{Moments, Scatter};
use crate::prepared::Needs;
use crate::{Form, Gaussians, MergeCost, Metric, Result, Runtime, memory, nearest};

/// Moving components to their nearest merge ends after so many rounds.
const MOST_ROUNDS: usize = 4;

/// Its mixtures have a total weight of 1, and Cholesky factors. Their means are relative to the `origin`.
pub(super) struct Cell {
    pub original: Mixture<'static>,
    /// Where each of those components is in the whole mixture.
    pub members: Vec<usize>,
    pub origin: Vec<f64>,
    pub weight: f64,
    /// The groups as they were given.
    pub labels: Vec<usize>,
    pub k: usize,
}

/// A reduced mixture, and the original components that each of its own stands for.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub mixture: Mixture<'static>,
    pub labels: Vec<usize>,
    pub converged: bool,
}

impl Cell {
    /// Of the groups that have these labels. Components without weight are left out.
    pub fn new(whole: &Mixture, groups: &Groups, chosen: &[usize], runtime: &Runtime) -> Result<Self> {
        let counted = |label: usize| groups.members(label).iter().copied().filter(|&index| whole.share(index) > 0.0);
        let members = memory::collect(chosen.iter().flat_map(|&label| counted(label)));
        let labels =
            memory::collect(chosen.iter().enumerate().flat_map(|(own, &label)| counted(label).map(move |_| own)));
        let weight: f64 = members.iter().map(|&index| whole.weights[index]).sum();
        let heaviest = members.iter().copied().max_by(|&i, &j| whole.weights[i].total_cmp(&whole.weights[j]));
        let origin = memory::copy(whole.components.mean(heaviest.unwrap_or(0)));
        let mut components = whole.components.subset(&members).to_form(Form::Cholesky, runtime)?;
        components.items_mut().for_each(|(mean, _)| mean.iter_mut().zip(&origin).for_each(|(x, origin)| *x -= origin));
        let shares = memory::collect(members.iter().map(|&index| whole.weights[index] / weight));
        Ok(Self { original: Mixture::new(shares, components)?, members, origin, weight, labels, k: chosen.len() })
    }

    pub fn merged(&self, labels: Vec<usize>) -> Result<Candidate> {
        let mixture = self.original.grouped(self.k, Needs::Inverse, || Ok(memory::copy(&labels)))?.mixture;
        // With nothing to merge, the components stay in their order.
        let labels = if self.k == labels.len() { memory::collect(0..self.k) } else { labels };
        Ok(Candidate { mixture, labels, converged: true })
    }

    /// One Gaussian with the moments of the whole cell.
    pub fn moments(&self) -> Result<Gaussians<'static>> {
        let all = |_| self.original.weights.iter().copied().enumerate();
        Moments::new(self.original.components.named("components"), Needs::Inverse)?.of_groups(1, all, Scatter::Added)
    }

    pub fn greedy_labels(&self, cost: MergeCost, runtime: &Runtime) -> Result<Vec<usize>> {
        Ok(self.original.merge_tree(cost, MergeSearch::Auto, runtime)?.labels(self.k))
    }

    /// Groups around components that are drawn, with only a mild preference for the heavy and the far.
    pub fn random_labels(&self, rng: &mut impl Rng) -> Result<Vec<usize>> {
        let chances = memory::collect(self.original.weights.iter().map(|weight| weight.sqrt()));
        let cover = Cover::new(self.original.components.named("components"), Metric::Bhattacharyya.definition())?;
        Ok(cover.draw(self.k, 1, &chances, f64::sqrt, rng)?.labels)
    }

    /// Gives each component to the merge that it diverges least from, again and again. That lowers Runnalls' bound,
    /// and needs no points.
    pub fn regrouped(&self, mut candidate: Candidate, runtime: &Runtime) -> Result<Candidate> {
        for _ in 0..MOST_ROUNDS {
            let labels = self.nearest_in(&candidate, runtime)?;
            let groups = Groups::new(&labels, self.k);
            if labels == candidate.labels || (0..self.k).any(|label| groups.members(label).is_empty()) {
                break;
            }
            candidate = self.merged(labels)?;
        }
        Ok(candidate)
    }

    /// Labels by where the components have moved to. One that would have no members keeps its old ones.
    pub fn relabelled(&self, candidate: Candidate, runtime: &Runtime) -> Result<Candidate> {
        let mut labels = self.nearest_in(&candidate, runtime)?;
        loop {
            let groups = Groups::new(&labels, self.k);
            let mut settled = true;
            for (label, &old) in labels.iter_mut().zip(&candidate.labels) {
                if groups.members(old).is_empty() {
                    (*label, settled) = (old, false);
                }
            }
            if settled {
                return Ok(Candidate { labels, ..candidate });
            }
        }
    }

    fn nearest_in(&self, candidate: &Candidate, runtime: &Runtime) -> Result<Vec<usize>> {
        Ok(nearest(&self.original.components, &candidate.mixture.components, 1, Metric::Kl, runtime)?.indices)
    }
}
