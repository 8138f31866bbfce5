//! The order in which the tree holds the data.
//!
//! Its coordinates are the means and the size. Where the means say little, the deviations and the distances to a few
//! pivots join them.

use crate::batch::{Kernel, Measurer, Operands, Strip};
use crate::cover::Cover;
use crate::gaussians::Argument;
use crate::kd_order::{Axes, sort_into_cells};
use crate::metric::Definition;
use crate::metric::bounds::PIVOTS;
use crate::prepared::{Preparer, Set};
use crate::quantile::quantile;
use crate::runtime::{for_each, map, ranges, task_len};
use crate::{Error, Result, memory};

/// The children of a node.
pub(super) const FAN: usize = 16;
/// Means say little when random pairs are nearer than this in square, in units of a typical covariance,
const CROWDED: f64 = 8.0;
/// or when a tenth of them have [`CROWD`] others nearer than this.
const LOCALLY_CROWDED: f64 = 0.25;
const CROWD: usize = 128;
/// A Gaussian this many times as wide as usual would spoil the bound of any box of ordinary ones, so it goes last.
const WIDE: f64 = 100.0;
/// How many Gaussians the scales and the pivots are chosen from.
const SAMPLE: usize = 256;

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
    axes: Axes,
    coordinate: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Vec<usize>> {
    let dim = axes.count;
    let mut points = memory::zeros::<f64>(len * dim);
    let step = memory::whole_pages(task_len(4.0 * dim as f64), len, dim);
    let mut keyed = memory::zeros::<(f64, usize)>(len);
    let mut order = memory::zeros(len);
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
        sort_into_cells(part, &points, axes, FAN, |leaves| leaves.next_power_of_two() / 2)?;
    }
    for_each(order.chunks_mut(step).zip(keyed.chunks(step)), |(order, keyed)| {
        order.iter_mut().zip(keyed).for_each(|(place, entry)| *place = entry.1);
        Ok(())
    })?;
    Ok(order)
}

impl Arrangement {
    pub fn new(preparer: &Preparer, metric: &'static Definition, data: Argument) -> Result<Self> {
        let (n, d) = (data.len(), data.dim());
        let has_units = metric.has_units;
        let mut deviations = memory::zeros::<f64>(n * d);
        let step = preparer.task_len(0.0);
        for_each(ranges(n, step).zip(deviations.chunks_mut(step * d)), |(part, out)| {
            let prepared = Set::new(preparer, data, part.len(), |k| part.start + k)?;
            for (index, out) in out.chunks_mut(d).enumerate() {
                (0..d).for_each(|axis| out[axis] = prepared.deviation(index, axis));
            }
            Ok(())
        })?;

        let sample: Vec<usize> = (0..n.min(SAMPLE)).map(|k| k * n / n.min(SAMPLE)).collect();
        let typical: Vec<f64> =
            (0..d).filter_map(|axis| quantile(sample.iter().map(|i| deviations[i * d + axis]), 0.5)).collect();
        let scales: Vec<f64> = typical.iter().map(|size| if has_units { 1.0 } else { size.recip() }).collect();
        let mean = |index: usize, axis: usize| data.mean(index)[axis] * scales[axis];
        let size = |index: usize, axis: usize| deviations[index * d + axis] * scales[axis];
        let wide = map(ranges(n, step), |task| {
            Ok(task.filter(|&index| !has_units && (0..d).any(|axis| size(index, axis) > WIDE)).collect::<Vec<_>>())
        })?;
        let wide = memory::collect(wide.into_iter().flatten());

        let place = |index: usize, axis: usize| match axis {
            _ if axis < d => mean(index, axis),
            _ if has_units => 0.0,
            _ => ((0..d).map(|axis| size(index, axis)).sum::<f64>() / d as f64).ln(),
        };
        let axes = |count| Axes { count, log_size: Some(d) };
        let by_means = order(n, &wide, axes(d + 1), place)?;
        let unit: f64 = (0..d).map(|axis| (typical[axis] * scales[axis]).powi(2)).sum();
        let apart = |places: usize, fraction: f64| {
            let square = |i: usize, j: usize| (0..d).map(|axis| (mean(i, axis) - mean(j, axis)).powi(2)).sum();
            quantile(sample.iter().map(|&k| square(by_means[k], by_means[(k + places) % n])), fraction).unwrap_or(0.0)
        };
        if n <= 16 * PIVOTS || (apart(n / 2, 0.5) >= CROWDED * unit && apart(CROWD, 0.1) >= LOCALLY_CROWDED * unit) {
            return Ok(Self { order: by_means, scales, pivots: None, to_pivots: Vec::new() });
        }

        let pivots = Pivots::choose(metric.pivots, data.pick(sample.into_iter()).named(data.name))?;
        let mut to_pivots = memory::zeros::<f64>(n * PIVOTS);
        let step = preparer.task_len(PIVOTS as f64 * pivots.kernel.nanoseconds());
        for_each(ranges(n, step).zip(to_pivots.chunks_mut(step * PIVOTS)), |(part, out)| {
            let distances = pivots.measure(data, part.len(), |k| part.start + k)?;
            out.iter_mut().enumerate().for_each(|(k, out)| *out = distances[k % PIVOTS * part.len() + k / PIVOTS]);
            Ok(())
        })?;
        let order = order(n, &wide, axes(2 * d + 1 + PIVOTS), |index, axis| match axis.checked_sub(d + 1) {
            None => place(index, axis),
            Some(axis) if axis < d && has_units => size(index, axis),
            Some(axis) if axis < d => size(index, axis).ln(),
            Some(axis) => to_pivots[index * PIVOTS + axis - d],
        })?;
        Ok(Self { order, scales, pivots: Some(pivots), to_pivots })
    }
}

pub(super) struct Pivots {
    kernel: Kernel,
    prepared: Set,
}

impl Pivots {
    /// Farthest first, which puts them on the outside of the data.
    fn choose(metric: &'static Definition, sample: Argument) -> Result<Self> {
        let centers = Cover::new(sample, metric)?.farthest_first(PIVOTS, 0)?.centers;
        // Queries of any form are measured against them.
        let kernel = Kernel::new(&metric.value, Operands { dim: sample.dim(), diagonal: false })?;
        Ok(Self { kernel, prepared: kernel.prepare_some(sample, PIVOTS, |k| centers[k])? })
    }

    /// The distances from each pivot, in turn, to the Gaussians `index(0..len)`.
    pub fn measure(&self, gaussians: Argument, len: usize, index: impl Fn(usize) -> usize + Sync) -> Result<Vec<f64>> {
        let columns = self.kernel.prepare_some(gaussians, len, &index)?;
        let mut distances = vec![0.0; PIVOTS * len];
        let mut strips: Vec<_> = Strip::rows(&mut distances, len).collect();
        Measurer::new(&self.kernel).fill(&self.prepared, &columns, false, &mut strips).map_err(|failure| {
            let name = gaussians.name;
            Error::out_of_range(format!(
                "{name}[{}] is too far from the data for double precision",
                index(failure.pair.1)
            ))
        })?;
        Ok(distances)
    }
}
