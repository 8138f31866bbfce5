//! Choosing centres one after another, each by its distance from those before.

use rand::{Rng, RngExt};

use crate::batch::{Kernel, Strip};
use crate::prepared::Blocks;
use crate::runtime::{advance, foresee, map, task_len};
use crate::{Gaussians, Metric, Result, memory};

/// Centres among the Gaussians, and the nearest of them to each.
pub(super) struct Cover {
    metric: Metric,
    pub kernel: Kernel,
    pub prepared: Blocks,
    pub centers: Vec<usize>,
    pub labels: Vec<usize>,
    pub distances: Vec<f64>,
    /// How many Gaussians make a task.
    step: usize,
}

/// What one task's Gaussians offer as the next centre.
struct Offer {
    /// The farthest that is not a centre yet.
    farthest: (f64, usize),
    /// The sum of their scores.
    score: f64,
}

impl Cover {
    pub fn new(gaussians: &Gaussians, metric: Metric) -> Result<Self> {
        let (kernel, n) = (Kernel::of(metric, gaussians.dim())?, gaussians.len());
        let (prepared, step) = (
            kernel.preparer.all(gaussians, "g")?,
            task_len(kernel.nanoseconds() / 2.0).next_multiple_of(kernel.width()),
        );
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
            next = farthest(&self.add(next, |_, _| 0.0)?);
        }
        Ok(self)
    }

    /// Arthur and Vassilvitskii's seeding: each centre is drawn in proportion to weight times cost.
    pub fn draw(
        mut self,
        k: usize,
        weights: &[f64],
        cost: impl Fn(f64) -> f64 + Sync,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        foresee(k);
        let mut next = pick(weights.iter().copied(), rng).unwrap_or(0);
        for _ in 0..k {
            let offers = self.add(next, |index, distance| weights[index] * cost(distance))?;
            let drawn = pick(offers.iter().map(|offer| offer.score), rng).and_then(|task| {
                let members = task * self.step..weights.len().min((task + 1) * self.step);
                Some(members.start + pick(members.map(|index| weights[index] * cost(self.distances[index])), rng)?)
            });
            next = drawn.unwrap_or_else(|| farthest(&offers));
        }
        Ok(self)
    }

    fn add(&mut self, center: usize, score: impl Fn(usize, f64) -> f64 + Sync) -> Result<Vec<Offer>> {
        let (kernel, prepared, label, screen) =
            (&self.kernel, &self.prepared, self.centers.len(), self.kernel.screen()?);
        // A Gaussian within half the way from its own centre to the new one stays where it is.
        let mut halfway = vec![0.0; label];
        if self.metric.obeys_triangle_inequality() {
            let pairs: Vec<_> = self.centers.iter().map(|&other| (other, center)).collect();
            screen.as_ref().unwrap_or(kernel).evaluator().pairs(prepared, prepared, &pairs, &mut halfway)?;
            halfway.iter_mut().for_each(|distance| *distance *= 0.5 - 1e-6);
        }
        self.centers.push(center);
        (self.labels[center], self.distances[center]) = (label, 0.0);
        let (centers, step) = (&self.centers, self.step);
        let tasks = self.labels.chunks_mut(step).zip(self.distances.chunks_mut(step)).enumerate();
        let offers = map(tasks, |(task, (labels, distances))| {
            let start = task * step;
            let open = (0..labels.len()).filter(|&k| distances[k] > halfway.get(labels[k]).copied().unwrap_or(0.0));
            let mut open: Vec<_> = open.map(|k| (start + k, center)).collect();
            for stage in screen.iter().filter(|_| label > 0).chain([kernel]) {
                let values = measure(stage, prepared, &open, start..start + labels.len())?;
                let last = std::ptr::eq(stage, kernel);
                let mut values = values.into_iter();
                open.retain(|&(index, _)| {
                    let value = values.next().unwrap_or(f64::INFINITY);
                    let nearer = value * if last { 1.0 } else { 1.0 - 1e-6 } < distances[index - start];
                    if nearer && last {
                        (labels[index - start], distances[index - start]) = (label, value);
                    }
                    nearer
                });
            }
            let mut offer = Offer { farthest: (-1.0, start), score: 0.0 };
            for (index, (&label, &distance)) in (start..).zip(labels.iter().zip(distances.iter())) {
                offer.score += score(index, distance);
                if distance > offer.farthest.0 && centers[label] != index {
                    offer.farthest = (distance, index);
                }
            }
            Ok(offer)
        })?;
        advance(1);
        Ok(offers)
    }
}

/// The distances of pairs that end in one centre and start within `range`, which is measured whole if that is cheaper.
fn measure(
    kernel: &Kernel,
    prepared: &Blocks,
    pairs: &[(usize, usize)],
    range: std::ops::Range<usize>,
) -> Result<Vec<f64>> {
    if pairs.len() as f64 * kernel.gathered_nanoseconds() <= range.len() as f64 * kernel.nanoseconds() {
        let mut values = vec![0.0; pairs.len()];
        kernel.evaluator().pairs(prepared, prepared, pairs, &mut values)?;
        return Ok(values);
    }
    let mut all = vec![0.0; range.len()];
    kernel.evaluator().fill(
        prepared,
        prepared,
        true,
        &mut [Strip { row: pairs[0].1, first_column: range.start, out: &mut all }],
    )?;
    Ok(pairs.iter().map(|&(index, _)| all[index - range.start]).collect())
}

fn farthest(offers: &[Offer]) -> usize {
    offers.iter().fold((-2.0, 0), |best, offer| if offer.farthest.0 > best.0 { offer.farthest } else { best }).1
}

/// A position drawn in proportion to its score, unless the scores have no positive, finite sum.
fn pick(scores: impl Iterator<Item = f64> + Clone, rng: &mut impl Rng) -> Option<usize> {
    let mut left = Some(scores.clone().sum::<f64>()).filter(|total| total.is_finite())? * rng.random::<f64>();
    let mut chosen = None;
    for (position, score) in scores.enumerate().filter(|&(_, score)| score > 0.0) {
        (chosen, left) = (Some(position), left - score);
        if left < 0.0 {
            break;
        }
    }
    chosen
}
