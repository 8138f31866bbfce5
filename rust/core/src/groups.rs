//! Grouping by label.

use crate::memory;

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
