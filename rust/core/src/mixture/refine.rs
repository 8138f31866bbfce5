//! Lowering KL(original ‖ simplified) by EM.
//!
//! Each group is replaced by a cloud of points that has exactly its weight, mean and covariance. EM only shares those
//! points out anew, so the moments of the whole mixture stay as they are.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::cells::Cells;
use super::compare::Estimate;
use super::component::{Component, components};
use super::expectation::{Moments, WeightedPoint, expect};
use super::model::Mixture;
use super::sample::{draw, draw_offset, stream};
use super::terms::Term;
use crate::groups::Groups;
use crate::linalg::{cholesky_of, inverse_of_lower};
use crate::prepared::{Needs, Preparer};
use crate::runtime::{advance, checkpoint, foresee, map};
use crate::simd::Backend;
use crate::stage::{Blocks, Lane, Layout, Record, Rows, triangle};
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
    original: &Rows<Component>,
    groups: &Groups,
    merged: &Mixture,
    seed: u64,
) -> Result<Option<Mixture<'static>>> {
    let (d, k) = (merged.dim(), merged.len());
    let movable = memory::collect((0..k).filter(|&label| merged.share(label) > LEAST_SHARE));
    let points_each = ((1 << 16) / movable.len()).clamp(256, 2048);
    // With few points for each parameter, EM would fit only their noise.
    if movable.len() < 2 || points_each < 2 * Term::slots(Layout::in_rows(d)) {
        return Ok(None);
    }
    let start = components(merged, "components")?;
    let problem = Problem { original, groups, start: &start, points_each, seed };
    let tree = Cells::new(&start, &movable, 1, 0)?;
    let cells = tree.up_to(if movable.len() <= MOST_TOGETHER { MOST_TOGETHER } else { CELL_LEN });
    foresee(movable.len() * MOST_PASSES);
    let fits = map(cells.iter(), |cell| problem.fit(cell))?;

    let mut weights = memory::copy(&merged.weights);
    let mut components = merged.components.pick(0..k);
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
    fn read(record: Lane<Component, &[f64]>, origin: &DVector<f64>) -> Self {
        let d = origin.len();
        let packed = record.slice(Component::factor());
        Self {
            weight: record.get(Component::weight()),
            mean: DVector::from_row_slice(record.slice(Component::mean())) - origin,
            factor: DMatrix::from_fn(d, d, |i, j| if j <= i { packed[triangle(i) + j] } else { 0.0 }),
        }
    }

    fn inverse(&self) -> Option<DMatrix<f64>> {
        by_rows(inverse_of_lower, &self.factor)
    }

    fn write(&self, mut term: Lane<Term, &mut [f64]>) -> Option<()> {
        let d = self.mean.len();
        let inverse = self.inverse()?;
        term.set(Term::log_scale(), self.weight.ln() - (0..d).map(|i| self.factor[(i, i)].ln()).sum::<f64>());
        term.put(Term::mean(), self.mean.as_slice());
        (0..d).for_each(|i| (0..=i).for_each(|j| term.set_entry(Term::inverse(), triangle(i) + j, inverse[(i, j)])));
        Some(())
    }

    /// The fit to points that have these sums. In the frame of u even a thin component is round.
    fn moved(&self, sums: Lane<Moments, &[f64]>) -> Option<Self> {
        let d = self.mean.len();
        let weight = sums.get(Moments::weight());
        let shift = DVector::from_fn(d, |i, _| sums.entry(Moments::first(), i) / weight);
        let square = |i: usize, j: usize| sums.entry(Moments::second(), triangle(i.max(j)) + i.min(j)) / weight;
        let root = by_rows(cholesky_of, &DMatrix::from_fn(d, d, |i, j| square(i, j) - shift[i] * shift[j]))?;
        Some(Self { weight, mean: &self.mean + &self.factor * shift, factor: &self.factor * root })
    }
}

struct Problem<'a> {
    original: &'a Rows<Component>,
    groups: &'a Groups,
    start: &'a Rows<Component>,
    points_each: usize,
    seed: u64,
}

impl Problem<'_> {
    /// EM on the components of one cell. It gives nothing if rounding makes one of them singular.
    fn fit(&self, cell: &[usize]) -> Result<Option<Vec<Fit>>> {
        let backend = Backend::new(self.start.layout.dim)?.in_lanes();
        let origin = DVector::from_row_slice(self.start.lane(cell[0]).slice(Component::mean()));
        let mut fits: Vec<Fit> = cell.iter().map(|&label| Fit::read(self.start.lane(label), &origin)).collect();
        let total: f64 = fits.iter().map(|fit| fit.weight).sum();

        // Half of the points are shared out equally, and half by weight.
        let share = |fit: &Fit| 0.5 + 0.5 * fit.weight / total * cell.len() as f64;
        let count = |fit: &Fit| ((self.points_each as f64 * share(fit)) as usize).next_multiple_of(16);
        let mut points = Blocks::unset(fits.iter().map(count).sum(), Layout::new(backend));
        let mut places = 0..points.len;
        for (home, (&label, fit)) in cell.iter().zip(&fits).enumerate() {
            checkpoint();
            let Some((weights, cloud)) = self.cloud(label, fit, count(fit)) else { return Ok(None) };
            for ((&weight, coordinates), place) in weights.iter().zip(cloud.row_iter()).zip(&mut places) {
                let mut point = points.lane_mut(place);
                point.set(WeightedPoint::weight(), weight);
                point.set(WeightedPoint::home(), home as f64);
                (0..backend.dim).for_each(|i| point.set_entry(WeightedPoint::coordinates(), i, coordinates[i]));
            }
        }

        let mut terms = Rows::zeros(fits.len(), self.start.layout);
        let mut reached = f64::NEG_INFINITY;
        for pass in 1..=MOST_PASSES {
            let Some(()) = fits.iter().enumerate().try_for_each(|(k, fit)| fit.write(terms.lane_mut(k))) else {
                return Ok(None);
            };
            let (likelihood, moments) = expect(backend, &terms, &points)?;
            let moved = fits.iter().enumerate().map(|(k, fit)| fit.moved(moments.lane(k)));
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
        let center = self.start.lane(label).slice(Component::mean());
        // A light member far out can hold much of the covariance, so it is drawn more often and weighs less.
        let boost = |&index: &usize| {
            let mean = self.original.lane(index).slice(Component::mean());
            let whitened = (0..d).map(|i| (0..=i).map(|j| inverse[(i, j)] * (mean[j] - center[j])).sum::<f64>());
            1.0 + whitened.map(|u| u * u).sum::<f64>().min(1e300) / d as f64
        };
        let boosts = memory::collect(members.iter().map(boost));
        let chance = |(&index, boost): (&usize, &f64)| self.original.lane(index).get(Component::weight()) * boost;
        let (roulette, mut rng) = (Roulette::new(members.iter().zip(&boosts).map(chance)), stream(self.seed, label));

        // Members are drawn at even steps, and points in mirrored pairs: both lower the noise.
        let (mut weights, mut cloud, mut offset) = (DVector::zeros(count), DMatrix::zeros(count, d), vec![0.0; d]);
        let phase: f64 = rng.random();
        for first in (0..count).step_by(2) {
            let member = roulette.pick((first as f64 + 2.0 * phase) / count as f64);
            let record = self.original.lane(members[member]);
            draw_offset(record, &mut rng, &mut offset);
            for (point, sign) in [(first, 1.0), (first + 1, -1.0)] {
                weights[point] = boosts[member].recip();
                (0..d).for_each(|i| {
                    cloud[(point, i)] = record.entry(Component::mean(), i) - center[i] + sign * offset[i]
                });
            }
        }
        weights /= weights.sum();
        let mut cloud = cloud * inverse.transpose();
        for mut column in cloud.column_iter_mut() {
            column.add_scalar_mut(-column.dot(&weights));
        }
        let mut weighted = cloud.clone();
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        let root = by_rows(cholesky_of, &weighted.tr_mul(&cloud))?;
        // A cloud that is far from round has missed a part of its group.
        if root.diagonal().min() < 0.01 {
            return None;
        }
        let mut cloud = cloud * (&fit.factor * by_rows(inverse_of_lower, &root)?).transpose();
        cloud.column_iter_mut().zip(&fit.mean).for_each(|(mut column, &mean)| column.add_scalar_mut(mean));
        Some((weights * fit.weight, cloud))
    }
}
