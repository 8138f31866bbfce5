//! Dividing components into cells of neighbours.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::component::Component;
use super::sample::stream;
use crate::kd_order::{halves, spatial_order};
use crate::stage::Rows;
use crate::{Result, memory};

/// Components in the order of a k-d tree on their means.
pub(super) struct Cells {
    order: Vec<usize>,
    leaf: usize,
}

impl Cells {
    /// Each `turn` but 0 reflects the means in a mirror of its own, so that its cells have other borders.
    pub fn new(records: &Rows<Component>, members: &[usize], leaf: usize, turn: usize) -> Result<Self> {
        let d = records.layout.dim;
        let sampled = members.iter().step_by(members.len().div_ceil(256));
        // Each coordinate is measured in its typical deviation, so that units make no difference.
        let unit = |i: usize| {
            let logs = sampled.clone().map(|&member| records.lane(member).entry(Component::sharpness(), i).ln());
            (0.5 * logs.sum::<f64>() / sampled.len() as f64).exp()
        };
        let scales: Vec<f64> = (0..d).map(unit).collect();
        let mut rng = stream(0, turn);
        let mirror: Vec<f64> = (0..d).map(|_| rng.sample(StandardNormal)).collect();
        let strength = if turn == 0 { 0.0 } else { 2.0 / mirror.iter().map(|x| x * x).sum::<f64>() };
        let mut points: Vec<f64> = memory::zeros(members.len() * d);
        for (point, &member) in points.chunks_mut(d).zip(members) {
            let mean = records.lane(member).slice(Component::mean());
            (0..d).for_each(|i| point[i] = mean[i] * scales[i]);
            let along = strength * point.iter().zip(&mirror).map(|(x, normal)| x * normal).sum::<f64>();
            point.iter_mut().zip(&mirror).for_each(|(x, normal)| *x -= along * normal);
        }
        let mut order = spatial_order(&points, d, leaf)?;
        order.iter_mut().for_each(|k| *k = members[*k]);
        Ok(Self { order, leaf })
    }

    /// The largest nodes of the tree that hold at most `most` components, or else its leaves.
    pub fn up_to(&self, most: usize) -> Vec<&[usize]> {
        let (mut cells, mut pending) = (Vec::new(), Vec::new());
        pending.push(0..self.order.len().div_ceil(self.leaf));
        while let Some(leaves) = pending.pop() {
            let cell = &self.order[leaves.start * self.leaf..self.order.len().min(leaves.end * self.leaf)];
            if cell.len() <= most.max(self.leaf) {
                cells.push(cell);
            } else {
                pending.extend(halves(&leaves).into_iter().rev());
            }
        }
        cells
    }
}
