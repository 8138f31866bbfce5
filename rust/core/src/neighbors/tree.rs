//! A k-d tree whose nodes have as many children as a vector has lanes, so that one call bounds them all.
//!
//! Its coordinates are the means. Where those say little, the distances to a few pivots join them.

use super::bounds::{BOX_SLOTS, ByPivots, Reach, ToBoxes, ToGaussians};
use super::order::order_by;
use crate::batch::{Kernel, Strip};
use crate::prepared::{Blocks, Layout, Routine};
use crate::runtime::{for_each, ranges};
use crate::{Gaussians, Metric, Result, memory};

pub(super) const FAN: usize = 16;
pub(super) const PIVOTS: usize = 12;
/// Pivots are used when the median squared distance between means, in units of the covariances, is below this per axis.
const CROWDED: f64 = 8.0;
/// How many Gaussians the scales and the pivots are chosen from.
const SAMPLE: usize = 256;

/// A metric with the triangle inequality from which this one can be bounded below.
pub(super) fn pivot_metric(metric: Metric) -> Metric {
    match metric {
        Metric::Hilbert | Metric::Wasserstein => metric,
        Metric::Bhattacharyya | Metric::Hellinger => Metric::Hellinger,
        _ => Metric::CalvoOller,
    }
}

/// The nodes of one height. The children of node i are `FAN * i..FAN * (i + 1)` of the level below.
pub(super) struct Level {
    /// Empty at the lowest level, whose nodes are the Gaussians.
    pub boxes: Blocks,
    /// The least and greatest distance to each pivot. Empty without pivots.
    pub shells: Blocks,
    /// The least index below each node, which settles ties without a visit.
    pub first_index: Vec<usize>,
}

pub(super) struct Pivots {
    pub kernel: Kernel,
    pub prepared: Blocks,
    pub bound: Routine<Metric>,
}

pub(super) struct Tree {
    pub levels: Vec<Level>,
    pub pivots: Option<Pivots>,
    pub to_gaussians: Routine<Reach>,
    pub to_boxes: Routine<Metric>,
    /// What each coordinate of a mean is multiplied by, to be in units of the distance.
    scales: Vec<f64>,
}

fn deviation(set: &Blocks, layout: Layout, index: usize, axis: usize) -> f64 {
    let (block, lane) = set.locate(index);
    let row = &block[(layout.factor() + axis * layout.stride) * set.width + lane..];
    row.iter().step_by(set.width).take(axis + 1).map(|entry| entry * entry).sum::<f64>().sqrt()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

fn order(points: &[f64], dim: usize) -> Result<Vec<usize>> {
    order_by(points, dim, FAN, |leaves| leaves.next_power_of_two() / 2)
}

impl Tree {
    /// The tree, the data prepared in its order, and that order.
    pub fn build(kernel: &Kernel, metric: Metric, data: &Gaussians) -> Result<(Self, Blocks, Vec<usize>)> {
        let (preparer, n, d) = (kernel.preparer, data.len(), data.dim());
        let sampled = |k: usize| k * n / n.min(SAMPLE);
        let sample = preparer.many(data, "data", n.min(SAMPLE), sampled)?;
        let typical = |axis| median((0..sample.len).map(|k| deviation(&sample, preparer.layout, k, axis)));
        let typical: Vec<f64> = (0..d).map(typical).collect();
        let scales: Vec<f64> =
            typical.iter().map(|size| if metric == Metric::Wasserstein { 1.0 } else { size.recip() }).collect();
        let apart = |k: usize, i: usize| {
            (data.mean(sampled(k))[i] - data.mean(sampled((k + sample.len / 2) % sample.len))[i]) * scales[i]
        };
        let spread = median((0..sample.len).map(|k| (0..d).map(|i| apart(k, i).powi(2)).sum()));
        let size: f64 = (0..d).map(|i| (typical[i] * scales[i]).powi(2)).sum();

        let crowded = n > 16 * PIVOTS && spread < CROWDED * size;
        let pivots = crowded.then(|| Pivots::choose(metric, data, sampled, sample.len)).transpose()?;
        let extra = if crowded { PIVOTS } else { 0 };
        let mut points: Vec<f64> = memory::zeros(n * (d + extra));
        let step = preparer.task_len(pivots.as_ref().map_or(0.0, |pivots| PIVOTS as f64 * pivots.kernel.nanoseconds()));
        let outcome = for_each(ranges(n, step).zip(points.chunks_mut(step * (d + extra))), |(part, points)| {
            let distances =
                pivots.as_ref().map(|pivots| pivots.measure(data, part.len(), |k| part.start + k)).transpose()?;
            for (k, point) in points.chunks_mut(d + extra).enumerate() {
                (0..d).for_each(|i| point[i] = data.mean(part.start + k)[i] * scales[i]);
                distances
                    .iter()
                    .for_each(|distances| (0..extra).for_each(|p| point[d + p] = distances[p * part.len() + k]));
            }
            Ok(())
        });
        preparer.explain(outcome, &[(data, "data")])?;
        let order = order(&points, d + extra)?;
        let prepared = preparer.many(data, "data", n, |k| order[k])?;

        let shell = |k: usize, slot: usize| points[order[k] * (d + extra) + d + slot / 2];
        let own_box = |k: usize, slot: usize| match (slot / BOX_SLOTS, slot % BOX_SLOTS) {
            (axis, 0 | 1) => prepared.get(k, Layout::MEAN + axis),
            (axis, _) => deviation(&prepared, preparer.layout, k, axis),
        };
        let width = kernel.width();
        let (boxes, shells) = (enclose(0, 1, width, 0, shell)?, enclose(n, 1, width, 2 * extra, shell)?);
        let mut levels = vec![Level { boxes, shells, first_index: memory::copy(&order) }];
        while let Some(below) = levels.last().filter(|level| level.first_index.len() > FAN) {
            let len = below.first_index.len();
            let boxes = match levels.len() {
                1 => enclose(len, FAN, width, BOX_SLOTS * d, own_box)?,
                _ => enclose(len, FAN, width, BOX_SLOTS * d, |k, slot| below.boxes.get(k, slot))?,
            };
            let shells = enclose(len, FAN, width, 2 * extra, |k, slot| below.shells.get(k, slot))?;
            let first_index = memory::collect(
                below.first_index.chunks(FAN).map(|group| group.iter().copied().fold(usize::MAX, usize::min)),
            );
            levels.push(Level { boxes, shells, first_index });
        }
        let (to_gaussians, to_boxes) =
            (Routine::new::<ToGaussians>(preparer.backend), Routine::new::<ToBoxes>(preparer.backend));
        Ok((Self { levels, pivots, to_gaussians, to_boxes, scales }, prepared, order))
    }

    /// An order in which each query visits much of what the last one left in the cache.
    pub fn query_order(&self, queries: &Gaussians) -> Result<Vec<usize>> {
        if self.levels.len() < 3 {
            return Ok(memory::collect(0..queries.len()));
        }
        let d = queries.dim();
        order(&memory::collect((0..queries.len() * d).map(|k| queries.mean(k / d)[k % d] * self.scales[k % d])), d)
    }
}

/// One record for each `group` of `len` items: the least of their even slots and the greatest of their odd ones.
fn enclose(
    len: usize,
    group: usize,
    width: usize,
    slots: usize,
    value: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Blocks> {
    let mut blocks = Blocks::unset(len.div_ceil(group), width, slots);
    let (nodes, per_task) = (blocks.len, 16 * width);
    for_each(blocks.values_mut().chunks_mut((per_task * slots).max(1)).enumerate(), |(task, values)| {
        for (place, out) in values.iter_mut().enumerate() {
            let (block, slot, lane) = (place / width / slots, place / width % slots, place % width);
            let node = (task * per_task + block * width + lane).min(nodes - 1);
            let members = (node * group..len.min((node + 1) * group)).map(|k| value(k, slot));
            *out = if slot % 2 == 0 {
                members.fold(f64::INFINITY, f64::min)
            } else {
                members.fold(f64::NEG_INFINITY, f64::max)
            };
        }
        Ok(())
    })?;
    Ok(blocks)
}

impl Pivots {
    /// Farthest first among a sample, which puts them on the outside of the data.
    fn choose(metric: Metric, data: &Gaussians, sampled: impl Fn(usize) -> usize, count: usize) -> Result<Self> {
        let kernel = Kernel::of(pivot_metric(metric), data.dim())?;
        let sample = data.pick((0..count).map(sampled));
        let chosen = crate::cluster::farthest_first(&sample, PIVOTS, pivot_metric(metric), 0)?;
        let (prepared, bound) = (
            kernel.preparer.many(&sample, "data", PIVOTS, |k| chosen[k])?,
            Routine::new::<ByPivots>(kernel.preparer.backend),
        );
        Ok(Self { kernel, prepared, bound })
    }

    /// The distances from each pivot, in turn, to the Gaussians `index(0..len)`.
    pub fn measure(&self, gaussians: &Gaussians, len: usize, index: impl Fn(usize) -> usize) -> Result<Vec<f64>> {
        let (columns, mut distances) = (self.kernel.preparer.some(gaussians, len, &index)?, vec![0.0; PIVOTS * len]);
        let mut strips: Vec<_> = Strip::rows(&mut distances, len).collect();
        let outcome = self.kernel.evaluator().fill(&self.prepared, &columns, false, &mut strips);
        outcome.map_err(|failure| failure.named(index(failure.pair.1)))?;
        Ok(distances)
    }
}
