//! Drawing points from a mixture.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::component::{Component, components};
use super::model::Mixture;
use crate::runtime::{advance, for_each, foresee, task_len};
use crate::stage::{Lane, Rows, triangle};
use crate::weights::Roulette;
use crate::{Result, Runtime, memory};

/// A generator for each task, so that results do not depend on which thread runs it.
pub(super) fn stream(seed: u64, task: usize) -> Xoshiro256PlusPlus {
    let scrambled: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
    Xoshiro256PlusPlus::seed_from_u64(scrambled.wrapping_add(task as u64))
}

/// Overwrites `offset` with Lz, for a standard normal z and the factor L of a record.
pub(super) fn draw_offset(record: Lane<Component, &[f64]>, rng: &mut Xoshiro256PlusPlus, offset: &mut [f64]) {
    let factor = record.slice(Component::factor());
    offset.fill_with(|| rng.sample(StandardNormal));
    for i in (0..offset.len()).rev() {
        offset[i] = factor[triangle(i)..].iter().zip(&offset[..=i]).map(|(l, z)| l * z).sum();
    }
}

pub(super) fn draw(records: &Rows<Component>, count: usize, seed: u64) -> Result<Vec<f64>> {
    let d = records.layout.dim;
    let step = task_len(records.slots as f64);
    let roulette = Roulette::new((0..records.len).map(|index| records.lane(index).get(Component::weight())));
    let mut points = memory::zeros(count.saturating_mul(d));
    foresee(count);
    for_each(points.chunks_mut(step * d).enumerate(), |(task, points)| {
        let mut rng = stream(seed, task);
        for point in points.chunks_mut(d) {
            let record = records.lane(roulette.pick(rng.random()));
            draw_offset(record, &mut rng, point);
            point.iter_mut().zip(record.slice(Component::mean())).for_each(|(x, mean)| *x += mean);
        }
        advance(points.len() / d);
        Ok(())
    })?;
    Ok(points)
}

impl Mixture<'_> {
    /// `count` independent points, in row-major order.
    pub fn sample(&self, count: usize, seed: u64, runtime: &Runtime) -> Result<Vec<f64>> {
        runtime.run(|| draw(&components(self, "components")?, count, seed))
    }
}
