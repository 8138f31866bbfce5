//! The order in which the tree holds the data.
//!
//! Its coordinates are the means. Where those say little, the deviations and the distances to a few pivots join them.

use super::bounds::ByPivots;
use super::order::sort_into_cells;
use super::tree::FAN;
use crate::batch::{Kernel, Strip};
use crate::prepared::{Blocks, Routine};
use crate::quantile::quantile;
use crate::runtime::{for_each, map, ranges, task_len};
use crate::{Gaussians, Metric, Result, memory};

pub(super) const PIVOTS: usize = 12;
/// Means say little when random pairs are nearer than this in square, in units of a typical covariance,
const CROWDED: f64 = 8.0;
/// or when a tenth of them have [`CROWD`] others nearer than this.
const LOCALLY_CROWDED: f64 = 0.25;
const CROWD: usize = 128;
/// A Gaussian this many times as wide as usual would spoil the bound of any box of ordinary ones, so it goes last.
const WIDE: f64 = 100.0;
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

pub(super) struct Arrangement {
    pub order: Vec<usize>,
    /// What each coordinate of a mean is multiplied by, to be in units of the distance.
    pub scales: Vec<f64>,
    pub pivots: Option<Pivots>,
    /// Each Gaussian's distance to each pivot.
    pub to_pivots: Vec<f64>,
}

/// `0..len` in an order whose runs of any power of [`FAN`] are cells of a k-d tree on the coordinates. The indices
/// `apart`, which ascend, come last and make cells of their own.
pub(super) fn order(
    len: usize,
    apart: &[usize],
    dim: usize,
    coordinate: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Vec<usize>> {
    let (mut points, step) =
        (memory::zeros::<f64>(len * dim), memory::whole_pages(task_len(4.0 * dim as f64), len, dim));
    let (mut keyed, mut order) = (memory::zeros::<(f64, usize)>(len), memory::zeros(len));
    let (ordinary, last) = keyed.split_at_mut(len - apart.len());
    last.iter_mut().zip(apart).for_each(|(entry, &index)| entry.1 = index);
    for_each(ranges(len, step).zip(points.chunks_mut(step * dim)), |(task, points)| {
        for (index, point) in task.zip(points.chunks_mut(dim)) {
            point.iter_mut().enumerate().for_each(|(axis, value)| *value = coordinate(index, axis));
        }
        Ok(())
    })?;
    let mut skipped = apart.iter().peekable();
    let others = (0..len).filter(|index| skipped.next_if_eq(&index).is_none());
    ordinary.iter_mut().zip(others).for_each(|(entry, index)| entry.1 = index);
    for part in [ordinary, last] {
        sort_into_cells(part, &points, dim, FAN, |leaves| leaves.next_power_of_two() / 2)?;
    }
    for_each(order.chunks_mut(step).zip(keyed.chunks(step)), |(order, keyed)| {
        order.iter_mut().zip(keyed).for_each(|(place, entry)| *place = entry.1);
        Ok(())
    })?;
    Ok(order)
}

impl Arrangement {
    pub fn new(kernel: &Kernel, metric: Metric, data: &Gaussians) -> Result<Self> {
        let (preparer, n, d, has_units) = (kernel.preparer, data.len(), data.dim(), metric == Metric::Wasserstein);
        let (mut deviations, step) = (memory::zeros::<f64>(n * d), preparer.task_len(0.0));
        let outcome = for_each(ranges(n, step).zip(deviations.chunks_mut(step * d)), |(part, out)| {
            let prepared = preparer.paired(data, part)?;
            for (index, out) in out.chunks_mut(d).enumerate() {
                (0..d).for_each(|axis| out[axis] = prepared.deviation(preparer.layout, index, axis));
            }
            Ok(())
        });
        preparer.explain(outcome, &[(data, "data")])?;

        let sample: Vec<usize> = (0..n.min(SAMPLE)).map(|k| k * n / n.min(SAMPLE)).collect();
        let typical: Vec<f64> =
            (0..d).filter_map(|axis| quantile(sample.iter().map(|i| deviations[i * d + axis]), 0.5)).collect();
        let scales: Vec<f64> = typical.iter().map(|size| if has_units { 1.0 } else { size.recip() }).collect();
        let mean = |index: usize, axis: usize| data.mean(index)[axis] * scales[axis];
        let size = |index: usize, axis: usize| deviations[index * d + axis] * scales[axis];
        let wide = map(ranges(n, step), |task| {
            Ok(task.filter(|&index| !has_units && (0..d).any(|axis| size(index, axis) > WIDE)).collect::<Vec<_>>())
        })?
        .concat();

        let by_means = order(n, &wide, d, mean)?;
        let unit: f64 = (0..d).map(|axis| (typical[axis] * scales[axis]).powi(2)).sum();
        let apart = |places: usize, fraction: f64| {
            let square = |i: usize, j: usize| (0..d).map(|axis| (mean(i, axis) - mean(j, axis)).powi(2)).sum();
            quantile(sample.iter().map(|&k| square(by_means[k], by_means[(k + places) % n])), fraction).unwrap_or(0.0)
        };
        if n <= 16 * PIVOTS || (apart(n / 2, 0.5) >= CROWDED * unit && apart(CROWD, 0.1) >= LOCALLY_CROWDED * unit) {
            return Ok(Self { order: by_means, scales, pivots: None, to_pivots: Vec::new() });
        }

        let pivots = Pivots::choose(metric, &data.pick(sample.into_iter()))?;
        let (mut to_pivots, step) =
            (memory::zeros::<f64>(n * PIVOTS), preparer.task_len(PIVOTS as f64 * pivots.kernel.nanoseconds()));
        for_each(ranges(n, step).zip(to_pivots.chunks_mut(step * PIVOTS)), |(part, out)| {
            let distances = pivots.measure(data, part.len(), |k| part.start + k)?;
            out.iter_mut().enumerate().for_each(|(k, out)| *out = distances[k % PIVOTS * part.len() + k / PIVOTS]);
            Ok(())
        })?;
        let order = order(n, &wide, 2 * d + PIVOTS, |index, axis| match axis.checked_sub(d) {
            None => mean(index, axis),
            Some(axis) if axis < d && has_units => size(index, axis),
            Some(axis) if axis < d => size(index, axis).ln(),
            Some(axis) => to_pivots[index * PIVOTS + axis - d],
        })?;
        Ok(Self { order, scales, pivots: Some(pivots), to_pivots })
    }
}

pub(super) struct Pivots {
    kernel: Kernel,
    prepared: Blocks,
    pub bound: Routine<Metric>,
}

impl Pivots {
    /// Farthest first, which puts them on the outside of the data.
    fn choose(metric: Metric, sample: &Gaussians) -> Result<Self> {
        let kernel = Kernel::of(pivot_metric(metric), sample.dim())?;
        let chosen = crate::cluster::farthest_first(sample, PIVOTS, pivot_metric(metric), 0)?;
        let prepared = kernel.preparer.many(sample, "data", PIVOTS, |k| chosen[k])?;
        Ok(Self { kernel, prepared, bound: Routine::new::<ByPivots>(kernel.preparer.backend) })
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
