//! Schubert and Rousseeuw's FasterPAM, with weights: swap a medoid for another point whenever that lowers the cost.

use crate::runtime::{advance, foresee, map, ranges, task_len};
use crate::{Result, memory};

const MAX_PASSES: usize = 100;
/// Candidates are screened on all threads this many tasks at a time, and then swapped in one by one.
const TASKS_PER_BATCH: usize = 16;

/// A point's nearest and second nearest medoid, as (distance, slot).
type Nearest = [(f64, usize); 2];

struct State<'a> {
    matrix: &'a [f64],
    weights: &'a [f64],
    medoids: Vec<usize>,
    nearest: Vec<Nearest>,
    /// What removing each medoid would cost.
    removal: Vec<f64>,
    cost: f64,
}

impl State<'_> {
    fn row(&self, point: usize) -> &[f64] {
        &self.matrix[point * self.weights.len()..][..self.weights.len()]
    }

    fn nearest_to(&self, point: usize) -> Nearest {
        let row = self.row(point);
        self.medoids
            .iter()
            .enumerate()
            .fold([(f64::INFINITY, 0); 2], |nearest, (slot, &medoid)| offered(nearest, (row[medoid], slot)))
    }

    fn tally(&mut self) {
        self.removal.fill(0.0);
        self.cost = 0.0;
        for ([first, second], weight) in self.nearest.iter().zip(self.weights) {
            self.cost += weight * first.0;
            if self.medoids.len() > 1 {
                self.removal[first.1] += weight * (second.0 - first.0);
            }
        }
    }

    /// The slot of the medoid that the candidate had best replace, if that lowers the cost by more than rounding.
    fn best_swap(&self, candidate: usize, changes: &mut Vec<f64>) -> Option<usize> {
        changes.clone_from(&self.removal);
        let points = self.row(candidate).iter().zip(&self.nearest).zip(self.weights);
        let mut shared = 0.0;
        if self.medoids.len() == 1 {
            shared = points.map(|((distance, [first, _]), weight)| weight * (distance - first.0)).sum();
        } else {
            for ((&distance, [first, second]), weight) in
                points.filter(|((distance, nearest), _)| **distance < nearest[1].0)
            {
                shared += weight * (distance - first.0).min(0.0);
                changes[first.1] += weight * (distance.max(first.0) - second.0);
            }
        }
        let (slot, change) = changes.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1))?;
        (change + shared < -1e-12 * (self.cost + self.removal[slot]) && !self.medoids.contains(&candidate))
            .then_some(slot)
    }

    fn swap(&mut self, slot: usize, candidate: usize) {
        self.medoids[slot] = candidate;
        for point in 0..self.weights.len() {
            let old = self.nearest[point];
            let lost = old[0].1 == slot || old[1].1 == slot;
            self.nearest[point] =
                if lost { self.nearest_to(point) } else { offered(old, (self.row(candidate)[point], slot)) };
        }
        self.tally();
    }
}

fn offered([first, second]: Nearest, new: (f64, usize)) -> Nearest {
    if new.0 < first.0 { [new, first] } else { [first, if new.0 < second.0 { new } else { second }] }
}

/// The medoids that no single swap improves, the passes that took, and whether they ended before their cap.
pub(super) fn improve(matrix: &[f64], weights: &[f64], medoids: Vec<usize>) -> Result<(Vec<usize>, usize, bool)> {
    let (n, removal) = (weights.len(), vec![0.0; medoids.len()]);
    let mut state = State { matrix, weights, medoids, nearest: Vec::new(), removal, cost: 0.0 };
    state.nearest = memory::collect((0..n).map(|point| state.nearest_to(point)));
    state.tally();
    let (step, mut changes, mut unimproved) = (task_len(2.0 * n as f64), Vec::new(), 0);
    for pass in 1..=MAX_PASSES {
        foresee(n);
        for batch in ranges(n, step * TASKS_PER_BATCH) {
            let hopeful = map(ranges(batch.len(), step), |task| {
                let mut changes = Vec::new();
                Ok(task
                    .map(|k| batch.start + k)
                    .filter(|&point| state.best_swap(point, &mut changes).is_some())
                    .collect::<Vec<_>>())
            })?;
            unimproved += batch.len();
            for candidate in hopeful.into_iter().flatten() {
                if let Some(slot) = state.best_swap(candidate, &mut changes) {
                    state.swap(slot, candidate);
                    unimproved = 0;
                }
            }
            advance(batch.len());
            if unimproved >= n {
                return Ok((state.medoids, pass, true));
            }
        }
    }
    Ok((state.medoids, MAX_PASSES, false))
}
