//! Weighted points that stand for a density, with exactly its mean and covariance. EM only shares the points out, so
//! it keeps those moments.

use rand::RngExt;

use super::cell::{Candidate, Cell};
use crate::groups::Groups;
use crate::linalg::{cholesky_of, inverse_of_lower, multiply_rows};
use crate::mixture::component::components;
use crate::mixture::fit::{Expectation, Points};
use crate::mixture::sample::{draw_offset, stream};
use crate::runtime::map;
use crate::slices::{add_multiple, dot};
use crate::weights::Roulette;
use crate::{Result, memory};

/// A cloud that is thinner than this along some axis of its group has missed a part of it.
const LEAST_DEVIATION: f64 = 0.01;

#[derive(Default)]
pub(super) struct Cloud {
    pub coordinates: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Cloud {
    pub fn expectation(&self) -> Result<Expectation<'_>> {
        let points = Points::new(self.coordinates.len() / self.weights.len(), &self.coordinates, Some(&self.weights))?;
        Ok(Expectation::exact(points, self.weights.iter().sum()))
    }

    /// After the affine map that gives it this weight, mean and Cholesky factor, unless it is far from having them.
    pub fn matched(mut self, weight: f64, mean: &[f64], factor: &[f64]) -> Option<Self> {
        let (d, n) = (mean.len(), self.weights.len());
        let total: f64 = self.weights.iter().sum();
        self.coordinates.chunks_mut(d).for_each(|point| add_multiple(point, -1.0, mean));
        // An axis to a row, in the frame where the cloud should be round.
        let mut axes = memory::zeros::<f64>(n * d);
        multiply_rows(&mut axes, &inverse_of_lower(factor, d)?, &self.coordinates, d);
        for axis in axes.chunks_mut(n) {
            let shift = dot(axis, &self.weights) / total;
            axis.iter_mut().for_each(|x| *x -= shift);
        }
        for (place, point) in self.coordinates.chunks_mut(d).enumerate() {
            let root = (self.weights[place] / total).sqrt();
            for (x, own) in point.iter_mut().zip(axes[place..].iter_mut().step_by(n)) {
                *x = *own;
                *own *= root;
            }
        }
        let mut covariance = memory::zeros(d * d);
        multiply_rows(&mut covariance, &axes, &axes, n);
        let root =
            cholesky_of(&covariance, d).filter(|root| root.iter().step_by(d + 1).all(|&x| x > LEAST_DEVIATION))?;
        multiply_rows(&mut axes, &self.coordinates, &inverse_of_lower(&root, d)?, d);
        multiply_rows(&mut self.coordinates, &axes, factor, d);
        self.coordinates.chunks_mut(d).for_each(|point| add_multiple(point, 1.0, mean));
        self.weights.iter_mut().for_each(|own| *own *= weight / total);
        Some(self)
    }

    /// Random points, about `points_each` for each group of a start. They have the moments of their own group, so only
    /// those that change sides carry any noise.
    pub fn drawn(cell: &Cell, start: &Candidate, points_each: usize, seed: u64) -> Result<Option<Self>> {
        let (original, merged) = (&cell.original, &start.mixture);
        let (d, records) = (original.dim(), components(original, "components")?);
        let groups = Groups::new(&start.labels, cell.k);
        let of_group = |label: usize| {
            let (center, factor) = (merged.components.mean(label), merged.components.matrix(label));
            let (members, inverse) = (groups.members(label), inverse_of_lower(factor, d)?);
            // A light member far out can hold much of the covariance, so it is drawn more often and weighs less.
            let boosts = memory::collect(members.iter().map(|&index| {
                let mean = original.components.mean(index);
                let whitened = (0..d).map(|i| (0..=i).map(|j| inverse[i * d + j] * (mean[j] - center[j])).sum::<f64>());
                1.0 + whitened.map(|u| u * u).sum::<f64>().min(1e300) / d as f64
            }));
            let roulette =
                Roulette::new(members.iter().zip(&boosts).map(|(&index, boost)| original.weights[index] * boost));
            // Half of the points are shared out equally, and half by weight.
            let count = (points_each as f64 * (0.5 + 0.5 * merged.weights[label] * cell.k as f64)) as usize;
            let count = count.next_multiple_of(16);
            let mut cloud = Self { coordinates: memory::zeros(count * d), weights: memory::zeros(count) };
            let mut rng = stream(seed, cell.members[members[0]]);
            // Members are drawn at even steps, and points in mirrored pairs: both lower the noise.
            let phase: f64 = rng.random();
            for (pair, (points, weights)) in
                cloud.coordinates.chunks_mut(2 * d).zip(cloud.weights.chunks_mut(2)).enumerate()
            {
                let member = roulette.pick(2.0 * (pair as f64 + phase) / count as f64);
                let (point, mirrored) = points.split_at_mut(d);
                draw_offset(records.lane(members[member]), &mut rng, point);
                for ((x, other), mean) in point.iter_mut().zip(mirrored).zip(original.components.mean(members[member]))
                {
                    (*x, *other) = (mean + *x, mean - *x);
                }
                weights.fill(boosts[member].recip());
            }
            cloud.matched(merged.weights[label], center, factor)
        };
        let Some(parts) = map(0..cell.k, |label| Ok(of_group(label)))?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut whole = Self::default();
        let count = parts.iter().map(|part| part.weights.len()).sum();
        memory::reserve(&mut whole.weights, count);
        memory::reserve(&mut whole.coordinates, count * d);
        for part in parts {
            whole.weights.extend(part.weights);
            whole.coordinates.extend(part.coordinates);
        }
        Ok(Some(whole))
    }
}
