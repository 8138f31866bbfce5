//! Choosing centres one after another, each by its distance from those before.

use rand::{Rng, RngExt};

use crate::batch::{Kernel, Measurer, Operands, Strip};
use crate::gaussians::Argument;
use crate::metric::Definition;
use crate::prepared::Set;
use crate::runtime::{advance, foresee, map, ranges, task_len};
use crate::weights::Roulette;
use crate::{Result, memory};

/// Gains and distances this close, relatively, count as equal, so that rounding does not choose between them. Two
/// candidates that only serve each other have the same gain, and points of a grid have the same distance.
const TIED: f64 = 1e-10;

/// Centres among the Gaussians, and the nearest of them to each.
pub(crate) struct Cover {
    metric: &'static Definition,
    pub kernel: Kernel,
    pub prepared: Set,
    pub centers: Vec<usize>,
    pub labels: Vec<usize>,
    pub distances: Vec<f64>,
    /// How many Gaussians make a task. It varies with the CPU, so no choice may depend on it.
    step: usize,
}

/// What one task's Gaussians offer as the next centre.
struct Offer {
    /// The largest distance of one that is not a centre yet.
    farthest: f64,
    /// The sum of their scores.
    score: f64,
}

impl Cover {
    pub fn new(gaussians: Argument, metric: &'static Definition) -> Result<Self> {
        let n = gaussians.len();
        let kernel = Kernel::new(&metric.value, Operands::of(&gaussians, &gaussians))?;
        let prepared = kernel.prepare(gaussians)?;
        let step = task_len(kernel.nanoseconds() / 2.0).next_multiple_of(kernel.width());
        Ok(Self {
            metric,
            kernel,
            prepared,
            centers: Vec::new(),
            labels: memory::zeros(n),
            distances: memory::filled(n, f64::INFINITY),
            step,
        })
    }

    pub fn farthest_first(mut self, k: usize, mut next: usize) -> Result<Self> {
        foresee(k);
        for _ in 0..k {
            let nearer = self.nearer_to(next)?;
            let offers = self.add(next, &nearer, |_, _| 0.0)?;
            next = self.farthest(&offers);
        }
        Ok(self)
    }

    /// Arthur and Vassilvitskii's greedy seeding: each centre is the best of some `trials` that are drawn in proportion
    /// to weight times cost.
    pub fn draw(
        mut self,
        k: usize,
        trials: usize,
        weights: &[f64],
        cost: impl Fn(f64) -> f64 + Sync,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        foresee(k);
        let score = |index: usize, distance: f64| weights[index] * cost(distance);
        let mut candidates = vec![Roulette::new(weights.iter().copied()).pick(rng.random())];
        for _ in 0..k {
            let mut best = (f64::NEG_INFINITY, 0, Vec::new());
            for (trial, &candidate) in candidates.iter().enumerate() {
                let nearer = self.nearer_to(candidate)?;
                let gains = nearer
                    .iter()
                    .flatten()
                    .map(|&(index, distance)| score(index, self.distances[index]) - score(index, distance));
                let gain = if candidates.len() > 1 { gains.sum() } else { 0.0 };
                if trial == 0 || gain > best.0 * (1.0 + TIED) {
                    best = (gain, candidate, nearer);
                }
            }
            let offers = self.add(best.1, &best.2, score)?;
            let tasks = Roulette::new(offers.iter().map(|offer| offer.score));
            let draw = |_| {
                let (task, fraction) = tasks.pick_within(rng.random());
                let members = task * self.step..weights.len().min((task + 1) * self.step);
                members.start + Roulette::new(members.map(|index| score(index, self.distances[index]))).pick(fraction)
            };
            let can_draw = tasks.total() > 0.0 && tasks.total().is_finite();
            candidates = if can_draw { (0..trials).map(draw).collect() } else { vec![self.farthest(&offers)] };
        }
        Ok(self)
    }

    /// The first of the farthest Gaussians that are not centres yet.
    fn farthest(&self, offers: &[Offer]) -> usize {
        let far = offers.iter().map(|offer| offer.farthest).fold(0.0, f64::max) * (1.0 - TIED);
        let task = offers.iter().position(|offer| offer.farthest >= far).unwrap_or(0);
        let is_far = |&index: &usize| self.distances[index] >= far && self.centers[self.labels[index]] != index;
        (task * self.step..self.labels.len()).find(is_far).unwrap_or(0)
    }

    /// For each task, the Gaussians that are nearer to this one than to their centre, with their distances from it.
    fn nearer_to(&self, center: usize) -> Result<Vec<Vec<(usize, f64)>>> {
        let (kernel, prepared) = (&self.kernel, &self.prepared);
        let screen = kernel.screening(self.metric)?.filter(|_| !self.centers.is_empty());
        // A Gaussian within half the way from its own centre to the new one stays where it is.
        let mut halfway = vec![0.0; self.centers.len().max(1)];
        if self.metric.triangle_inequality {
            let pairs: Vec<_> = self.centers.iter().map(|&other| (other, center)).collect();
            Measurer::new(screen.as_ref().unwrap_or(kernel)).pairs(
                prepared,
                prepared,
                &pairs,
                &mut halfway[..pairs.len()],
            )?;
        }
        map(ranges(self.labels.len(), self.step), |task| {
            let open = task.clone().filter(|&index| self.distances[index] > halfway[self.labels[index]] * (0.5 - 1e-6));
            let mut nearer: Vec<_> = open.map(|index| (index, 0.0)).collect();
            for (stage, allowance) in screen.iter().map(|screen| (screen, 1.0 - 1e-6)).chain([(kernel, 1.0)]) {
                let pairs: Vec<_> = nearer.iter().map(|&(index, _)| (index, center)).collect();
                let values = measure(stage, prepared, &pairs, task.clone())?;
                nearer.iter_mut().zip(values).for_each(|(entry, value)| entry.1 = value);
                nearer.retain(|&(index, value)| value * allowance < self.distances[index]);
            }
            Ok(nearer)
        })
    }

    fn add(
        &mut self,
        center: usize,
        nearer: &[Vec<(usize, f64)>],
        score: impl Fn(usize, f64) -> f64 + Sync,
    ) -> Result<Vec<Offer>> {
        let (label, step) = (self.centers.len(), self.step);
        self.centers.push(center);
        self.labels[center] = label;
        let tasks = self.labels.chunks_mut(step).zip(self.distances.chunks_mut(step)).zip(nearer).enumerate();
        advance(1);
        map(tasks, |(task, ((labels, distances), nearer))| {
            let start = task * step;
            nearer
                .iter()
                .for_each(|&(index, distance)| (labels[index - start], distances[index - start]) = (label, distance));
            let mut offer = Offer { farthest: -1.0, score: 0.0 };
            for (index, (&label, &distance)) in (start..).zip(labels.iter().zip(distances.iter())) {
                offer.score += score(index, distance);
                if distance > offer.farthest && self.centers[label] != index {
                    offer.farthest = distance;
                }
            }
            Ok(offer)
        })
    }
}

/// The distances of pairs that end in one centre and start within `range`, which is measured whole if that is cheaper.
fn measure(
    kernel: &Kernel,
    prepared: &Set,
    pairs: &[(usize, usize)],
    range: std::ops::Range<usize>,
) -> Result<Vec<f64>> {
    if pairs.len() as f64 * kernel.gathered_nanoseconds() <= range.len() as f64 * kernel.nanoseconds() {
        let mut values = vec![0.0; pairs.len()];
        Measurer::new(kernel).pairs(prepared, prepared, pairs, &mut values)?;
        return Ok(values);
    }
    let mut all = vec![0.0; range.len()];
    Measurer::new(kernel).fill(
        prepared,
        prepared,
        true,
        &mut [Strip { row: pairs[0].1, first_column: range.start, out: &mut all }],
    )?;
    Ok(pairs.iter().map(|&(index, _)| all[index - range.start]).collect())
}
