//! Lowering KL(original ‖ simplified) by EM.
//!
//! Each group is replaced by a cloud of points that has exactly its weight, mean and covariance. EM only shares those
//! points out anew, so the moments of the whole mixture stay as they are.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::cells::Cells;
use super::collapse::Groups;
use super::density::Terms;
use super::expectation::{COORDINATES, HOME, WEIGHT, expect};
use super::sample::{draw, draw_offset, stream};
use super::table::{Records, Slots, triangle};
use super::{Estimate, Mixture};
use crate::linalg::{cholesky_of, inverse_of_lower};
use crate::prepared::{Blocks, Needs, Preparer};
use crate::runtime::{advance, checkpoint, foresee, map};
use crate::weights::Roulette;
use crate::{Result, memory};

/// Up to this many components are refined together. More are divided into cells, which must be small to be quick.
const MOST_TOGETHER: usize = 256;
const CELL_LEN: usize = 32;
/// Lighter components are left as they are.
const LEAST_SHARE: f64 = 1e-12;
/// EM ends when a pass gains fewer nats than this.
const LEAST_GAIN: f64 = 1e-4;
const MOST_PASSES: usize = 40;

/// The refined mixture, unless fresh samples fail to show that it is better. `merged` holds Cholesky factors.
pub(super) fn refine(
    original: &Records,
    groups: &Groups,
    merged: &Mixture,
    seed: u64,
) -> Result<Option<Mixture<'static>>> {
    let (d, k) = (merged.dim(), merged.len());
    let movable = memory::collect((0..k).filter(|&label| merged.share(label) > LEAST_SHARE));
    let points_each = ((1 << 16) / movable.len()).clamp(256, 2048);
    // With few points for each parameter, EM would fit only their noise.
    if movable.len() < 2 || points_each < 2 * Terms::row_len(d) {
        return Ok(None);
    }
    let start = Records::new(merged, "components")?;
    let problem = Problem { original, groups, start: &start, points_each, seed };
    let tree = Cells::new(&start, &movable, 1, 0)?;
    let cells = tree.up_to(if movable.len() <= MOST_TOGETHER { MOST_TOGETHER } else { CELL_LEN });
    foresee(movable.len() * MOST_PASSES);
    let fits = map(cells.iter(), |cell| problem.fit(cell))?;

    let (mut weights, mut components) = (memory::copy(&merged.weights), merged.components.pick(0..k));
    let (means, factors) = components.parts_mut();
    for (cell, fits) in cells.iter().zip(fits) {
        for (&label, fit) in cell.iter().zip(fits.into_iter().flatten()) {
            weights[label] = fit.weight * merged.total;
            means[label * d..][..d].copy_from_slice(fit.mean.as_slice());
            factors[label * d * d..][..d * d].copy_from_slice(fit.factor.transpose().as_slice());
        }
    }
    if Preparer::new(d, Needs::Inverse)?.validity(&components)?.contains(&false) {
        return Ok(None);
    }
    let refined = Mixture::new(weights, components)?;
    let points = draw(original, ((1 << 28) / k).clamp(1 << 12, 1 << 15), !seed)?;
    let (after, before) = (refined.log_density(&points, "components")?, merged.log_density(&points, "components")?);
    let gain = Estimate::of_difference(&after, &before);
    Ok((gain.value > 3.0 * gain.standard_error).then_some(refined))
}

/// Runs a kernel that takes and gives its matrix by rows.
fn by_rows(kernel: fn(&[f64], usize) -> Option<Vec<f64>>, matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let size = matrix.nrows();
    Some(DMatrix::from_row_slice(size, size, &kernel(matrix.transpose().as_slice(), size)?))
}

/// One component, as EM moves it.
struct Fit {
    weight: f64,
    mean: DVector<f64>,
    factor: DMatrix<f64>,
}

impl Fit {
    fn read(record: &[f64], origin: &DVector<f64>) -> Self {
        let (d, slots) = (origin.len(), Slots(origin.len()));
        let factor = DMatrix::from_fn(d, d, |i, j| if j <= i { record[slots.factor(i, j)] } else { 0.0 });
        Self { weight: record[Slots::WEIGHT], mean: DVector::from_row_slice(&record[slots.means()]) - origin, factor }
    }

    fn inverse(&self) -> Option<DMatrix<f64>> {
        by_rows(inverse_of_lower, &self.factor)
    }

    /// Appends its row of [`Terms`].
    fn write(&self, rows: &mut Vec<f64>) -> Option<()> {
        let (d, inverse) = (self.mean.len(), self.inverse()?);
        rows.push(self.weight.ln() - (0..d).map(|i| self.factor[(i, i)].ln()).sum::<f64>());
        rows.extend(self.mean.iter());
        (0..d).for_each(|i| rows.extend((0..=i).map(|j| inverse[(i, j)])));
        Some(())
    }

    /// The fit to points that have these sums of 1, u and uuᵀ. In the frame of u even a thin component is round.
    fn moved(&self, sums: &[f64]) -> Option<Self> {
        let (d, weight) = (self.mean.len(), sums[0]);
        let shift = DVector::from_fn(d, |i, _| sums[1 + i] / weight);
        let square = |i: usize, j: usize| sums[1 + d + triangle(i.max(j)) + i.min(j)] / weight;
        let spread = by_rows(cholesky_of, &DMatrix::from_fn(d, d, |i, j| square(i, j) - shift[i] * shift[j]))?;
        Some(Self { weight, mean: &self.mean + &self.factor * shift, factor: &self.factor * spread })
    }
}

struct Problem<'a> {
    original: &'a Records,
    groups: &'a Groups,
    start: &'a Records,
    points_each: usize,
    seed: u64,
}

impl Problem<'_> {
    /// EM on the components of one cell. It gives nothing if rounding makes one of them singular.
    fn fit(&self, cell: &[usize]) -> Result<Option<Vec<Fit>>> {
        let slots = self.start.slots;
        let (d, width) = (slots.0, Terms::backend(slots.0)?.width);
        let origin = DVector::from_row_slice(&self.start.row(cell[0])[slots.means()]);
        let mut fits: Vec<Fit> = cell.iter().map(|&label| Fit::read(self.start.row(label), &origin)).collect();
        let total: f64 = fits.iter().map(|fit| fit.weight).sum();

        // Half of the points are shared out equally, and half by weight.
        let share = |fit: &Fit| 0.5 + 0.5 * fit.weight / total * cell.len() as f64;
        let count = |fit: &Fit| ((self.points_each as f64 * share(fit)) as usize).next_multiple_of(16);
        let mut points = Blocks::unset(fits.iter().map(count).sum(), width, COORDINATES + d);
        let mut rest = points.values_mut();
        for (home, (&label, fit)) in cell.iter().zip(&fits).enumerate() {
            checkpoint();
            let blocks = rest.split_off_mut(..count(fit) * (COORDINATES + d)).unwrap_or_default();
            let Some((weights, cloud)) = self.cloud(label, fit, count(fit)) else { return Ok(None) };
            for (number, block) in blocks.chunks_mut(width * (COORDINATES + d)).enumerate() {
                block[WEIGHT * width..][..width].copy_from_slice(&weights.as_slice()[number * width..][..width]);
                block[HOME * width..][..width].fill(home as f64);
                for (lanes, all) in
                    block[COORDINATES * width..].chunks_mut(width).zip(cloud.as_slice().chunks(weights.len()))
                {
                    lanes.copy_from_slice(&all[number * width..][..width]);
                }
            }
        }

        let (mut rows, mut reached) = (Vec::new(), f64::NEG_INFINITY);
        for pass in 1..=MOST_PASSES {
            rows.clear();
            let Some(()) = fits.iter().try_for_each(|fit| fit.write(&mut rows)) else { return Ok(None) };
            let (likelihood, sums) = expect(Terms { rows: &rows, dim: d }, &points)?;
            let moved = fits.iter().zip(sums.chunks(Terms::row_len(d))).map(|(fit, sums)| fit.moved(sums));
            let Some(moved) = moved.collect() else { return Ok(None) };
            fits = moved;
            advance(cell.len());
            if likelihood - std::mem::replace(&mut reached, likelihood) < LEAST_GAIN * total {
                advance(cell.len() * (MOST_PASSES - pass));
                break;
            }
        }
        fits.iter_mut().for_each(|fit| fit.mean += &origin);
        Ok(Some(fits))
    }

    /// Weights and points, one to a row, that are drawn from a group and then corrected to have the moments of `fit`.
    fn cloud(&self, label: usize, fit: &Fit, count: usize) -> Option<(DVector<f64>, DMatrix<f64>)> {
        let (d, members, inverse) = (fit.mean.len(), self.groups.members(label), fit.inverse()?);
        let center = &self.start.row(label)[Slots::MEAN..];
        // A light member far out can hold much of the covariance, so it is drawn more often and weighs less.
        let boost = |&index: &usize| {
            let mean = &self.original.row(index)[Slots::MEAN..];
            let whitened = (0..d).map(|i| (0..=i).map(|j| inverse[(i, j)] * (mean[j] - center[j])).sum::<f64>());
            1.0 + whitened.map(|u| u * u).sum::<f64>().min(1e300) / d as f64
        };
        let boosts = memory::collect(members.iter().map(boost));
        let chance = |(&index, boost): (&usize, &f64)| self.original.row(index)[Slots::WEIGHT] * boost;
        let (roulette, mut rng) = (Roulette::new(members.iter().zip(&boosts).map(chance)), stream(self.seed, label));

        // Members are drawn at even steps, and points in mirrored pairs: both lower the noise.
        let (mut weights, mut cloud, mut offset) = (DVector::zeros(count), DMatrix::zeros(count, d), vec![0.0; d]);
        let phase: f64 = rng.random();
        for first in (0..count).step_by(2) {
            let member = roulette.pick((first as f64 + 2.0 * phase) / count as f64);
            let record = self.original.row(members[member]);
            draw_offset(record, &mut rng, &mut offset);
            for (point, sign) in [(first, 1.0), (first + 1, -1.0)] {
                weights[point] = boosts[member].recip();
                (0..d).for_each(|i| cloud[(point, i)] = record[Slots::MEAN + i] - center[i] + sign * offset[i]);
            }
        }
        weights /= weights.sum();
        let mut cloud = cloud * inverse.transpose();
        for mut column in cloud.column_iter_mut() {
            column.add_scalar_mut(-column.dot(&weights));
        }
        let mut weighted = cloud.clone();
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        let spread = by_rows(cholesky_of, &weighted.tr_mul(&cloud))?;
        // A cloud that is far from round has missed a part of its group.
        if spread.diagonal().min() < 0.01 {
            return None;
        }
        let mut cloud = cloud * (&fit.factor * by_rows(inverse_of_lower, &spread)?).transpose();
        cloud.column_iter_mut().zip(&fit.mean).for_each(|(mut column, &mean)| column.add_scalar_mut(mean));
        Some((weights * fit.weight, cloud))
    }
}
