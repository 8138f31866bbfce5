//! Drawing points from a mixture.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Mixture;
use super::table::{Records, Slots};
use crate::runtime::{advance, for_each, foresee, task_len};
use crate::weights::Roulette;
use crate::{Result, Runtime, memory};

/// A generator for each task, so that results do not depend on which thread runs it.
pub(super) fn stream(seed: u64, task: usize) -> Xoshiro256PlusPlus {
    let scrambled: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
    Xoshiro256PlusPlus::seed_from_u64(scrambled.wrapping_add(task as u64))
}

/// Overwrites `offset` with Lz, for a standard normal z and the factor L of a record.
pub(super) fn draw_offset(record: &[f64], rng: &mut Xoshiro256PlusPlus, offset: &mut [f64]) {
    let slots = Slots(offset.len());
    offset.fill_with(|| rng.sample(StandardNormal));
    for i in (0..slots.0).rev() {
        offset[i] = record[slots.factor(i, 0)..].iter().zip(&offset[..=i]).map(|(l, z)| l * z).sum();
    }
}

pub(super) fn draw(records: &Records, count: usize, seed: u64) -> Result<Vec<f64>> {
    let (d, step) = (records.slots.0, task_len(records.slots.count() as f64));
    let roulette = Roulette::new((0..records.len()).map(|index| records.row(index)[Slots::WEIGHT]));
    let mut points = memory::zeros(count.saturating_mul(d));
    foresee(count);
    for_each(points.chunks_mut(step * d).enumerate(), |(task, points)| {
        let mut rng = stream(seed, task);
        for point in points.chunks_mut(d) {
            let record = records.row(roulette.pick(rng.random()));
            draw_offset(record, &mut rng, point);
            point.iter_mut().zip(&record[Slots::MEAN..]).for_each(|(x, mean)| *x += mean);
        }
        advance(points.len() / d);
        Ok(())
    })?;
    Ok(points)
}

impl Mixture<'_> {
    /// `count` independent points, in row-major order.
    pub fn sample(&self, count: usize, seed: u64, runtime: &Runtime) -> Result<Vec<f64>> {
        runtime.run(|| draw(&Records::new(self, "components")?, count, seed))
    }
}
