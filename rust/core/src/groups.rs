//! Grouping by label.

use crate::error::require;
use crate::{Result, memory, weights};

/// Indices, sorted by their labels.
pub(crate) struct Groups {
    starts: Vec<usize>,
    members: Vec<usize>,
}

impl Groups {
    pub fn new(labels: &[usize], count: usize) -> Self {
        let mut starts: Vec<usize> = memory::zeros(count.saturating_add(1));
        labels.iter().for_each(|&label| starts[label] += 1);
        (0..count).for_each(|label| starts[label + 1] += starts[label]);
        let mut members = memory::zeros(labels.len());
        for (index, &label) in labels.iter().enumerate().rev() {
            starts[label] -= 1;
            members[starts[label]] = index;
        }
        Self { starts, members }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn members(&self, label: usize) -> &[usize] {
        &self.members[self.starts[label]..self.starts[label + 1]]
    }

    /// The members, each with its weight.
    pub fn weighted(&self, label: usize, weights: &[f64]) -> Vec<(usize, f64)> {
        memory::collect(self.members(label).iter().map(|&index| (index, weights[index])))
    }

    pub fn weight(&self, label: usize, weights: &[f64]) -> f64 {
        self.members(label).iter().map(|&index| weights[index]).sum()
    }

    /// The members that count, each with its share of the group. In a group without weight, all count equally.
    pub fn shares(&self, label: usize, weights: &[f64]) -> impl Iterator<Item = (usize, f64)> + Clone {
        let members = self.members(label);
        let total = self.weight(label, weights);
        let share = move |index: usize| if total > 0.0 { weights[index] / total } else { 1.0 / members.len() as f64 };
        members.iter().map(move |&index| (index, share(index))).filter(|&(_, share)| share > 0.0)
    }
}

/// Groups as users give them, each of which has some weight.
pub(crate) struct Grouping {
    groups: Groups,
    weights: Vec<f64>,
}

impl Grouping {
    /// Of `len` items. There is a group for each label up to the largest.
    pub fn new(labels: &[usize], weights: Option<&[f64]>, len: usize) -> Result<Self> {
        require!(labels.len() == len, "expected one label for each of the {len} Gaussians, not {}", labels.len());
        let count = labels.iter().max().map_or(0, |largest| largest.saturating_add(1));
        require!(count <= len, "expected labels without gaps, but {} is among {len}", count - 1);
        if let Some(weights) = weights.filter(|weights| len > 0 || !weights.is_empty()) {
            weights::total(weights, len)?;
        }
        let weights = weights.map_or_else(|| memory::filled(len, 1.0), memory::copy);
        let groups = Groups::new(labels, count);
        for label in 0..count {
            let weighs = groups.weight(label, &weights) > 0.0;
            require!(weighs, "expected some weight in every group, but group {label} has none; leave such groups out");
        }
        Ok(Self { groups, weights })
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    /// The members that count, with weights that sum to 1.
    pub fn shares(&self, label: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.groups.shares(label, &self.weights)
    }
}
