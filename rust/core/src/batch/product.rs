//! All pairs of two sets as one matrix product, for the measures that are one.
//!
//! The product cancels for close pairs and far from the origin, so the entries whose rounding may be too large go to
//! the ordinary kernel.

use super::evaluator::Evaluator;
use super::kernel::{Kernel, Outcome};
use super::tiles::Strip;
use crate::linalg::{ROUNDING, multiply_rows};
use crate::metric::TOLERANCE;
use crate::metric::product::{Factors, Features, Reference, Side};
use crate::prepared::Normal;
use crate::quantile::quantile;
use crate::simd::Pooled;
use crate::stage::{Blocks, Driver};
use crate::{Result, memory};

/// The rows and columns of a tile.
pub(super) const TILE: (usize, usize) = (128, 256);
/// How many Gaussians the reference is the median of.
const SAMPLE: usize = 15;
/// A product this large may have overflowed on the way.
const LARGEST_TRUSTED: f64 = 1e290;

/// Whether the product pays for sets of these sizes.
pub(super) fn pays(kernel: &Kernel, rows: usize, columns: usize) -> bool {
    let fewest = match kernel.dim() {
        ..=2 => return false,
        3 => 512,
        _ if kernel.width() > 1 => 24,
        _ => 4,
    };
    kernel.measure.product.is_some() && rows.min(columns) >= fewest
}

/// The fields of [`Features`] for each Gaussian of a set.
struct Table {
    values: Vec<f64>,
    extents: Vec<f64>,
    sharpnesses: Vec<f64>,
    largest_floor: f64,
}

pub(super) struct Product<'a> {
    kernel: &'a Kernel,
    sets: [&'a Blocks<Normal>; 2],
    tables: [Table; 2],
    row_len: usize,
}

impl<'a> Product<'a> {
    pub fn new(kernel: &'a Kernel, factors: &Factors, sets: [&'a Blocks<Normal>; 2]) -> Result<Self> {
        let row_len = (factors.count)(kernel.dim());
        let routine = (factors.features)(kernel.preparer.backend);
        let reference = reference(sets);
        let table = |set: &Blocks<Normal>, side| {
            let driver = Driver::new(set.layout, set.len, kernel.preparer.nanoseconds(), |items, out| {
                routine.once(set.block_of(items.start), reference.first_block(), side, out);
                Ok(())
            });
            let mut values = memory::zeros(set.len * row_len);
            let [mut extents, mut sharpnesses, mut floors] = [set.len; 3].map(memory::zeros);
            driver.with_rest(row_len).map([
                (Features::values(), &mut values),
                (Features::extent(), &mut extents),
                (Features::sharpness(), &mut sharpnesses),
                (Features::floor(), &mut floors),
            ])?;
            Result::Ok(Table { values, extents, sharpnesses, largest_floor: largest(&floors) })
        };
        Ok(Self { kernel, sets, tables: [table(sets[0], Side::First)?, table(sets[1], Side::Second)?], row_len })
    }

    pub fn fill(&self, strips: &mut [Strip]) -> Outcome {
        let [left, right] = &self.tables;
        let (first, end) = (strips[0].first_column, strips[0].end_column());
        let mut tile = Pooled::doubles(strips.len() * (end - first));
        let rows = &left.values[strips[0].row * self.row_len..][..strips.len() * self.row_len];
        multiply_rows(&mut tile, rows, &right.values[first * self.row_len..end * self.row_len], self.row_len);

        let (widest, sharpest) = (largest(&right.extents[first..end]), largest(&right.sharpnesses[first..end]));
        let (mut pairs, mut places) = (Vec::new(), Vec::new());
        for (number, (strip, values)) in strips.iter_mut().zip(tile.chunks(end - first)).enumerate() {
            strip.out.copy_from_slice(&values[strip.first_column - first..]);
            let least_trusted = |extent: f64, sharpness: f64| {
                let size = (left.extents[strip.row] + extent) * (left.sharpnesses[strip.row] + sharpness);
                (size + left.largest_floor + right.largest_floor) * (2.0 * ROUNDING / TOLERANCE)
            };
            let for_all = least_trusted(widest, sharpest);
            if for_all < LARGEST_TRUSTED && strip.out.iter().fold(true, |all, &value| all & (value >= for_all)) {
                continue;
            }
            for (place, column) in (strip.first_column..end).enumerate() {
                let trusted = least_trusted(right.extents[column], right.sharpnesses[column])..LARGEST_TRUSTED;
                if !trusted.contains(&strip.out[place]) {
                    pairs.push((strip.row, column));
                    places.push((number, place));
                }
            }
        }
        if !pairs.is_empty() {
            let mut values = vec![0.0; pairs.len()];
            Evaluator::new(self.kernel).pairs(self.sets[0], self.sets[1], &pairs, &mut values)?;
            places.into_iter().zip(values).for_each(|((strip, place), value)| strips[strip].out[place] = value);
        }
        Ok(())
    }
}

fn largest(sizes: &[f64]) -> f64 {
    sizes.iter().copied().fold(0.0, f64::max)
}

fn reference(sets: [&Blocks<Normal>; 2]) -> Blocks<Reference> {
    let layout = sets[0].layout;
    let sample: Vec<_> = (0..SAMPLE).map(|k| sets[k % 2].lane(k * sets[k % 2].len / SAMPLE)).collect();
    let median = |value: &dyn Fn(usize) -> f64| quantile((0..SAMPLE).map(value), 0.5).unwrap_or(1.0);
    let axes = 0..layout.dim;
    let means: Vec<_> = axes.clone().map(|axis| median(&|k| sample[k].entry(Normal::mean(), axis))).collect();
    let reciprocals: Vec<_> = axes.map(|axis| median(&|k| sample[k].deviation(axis)).recip()).collect();
    let mut block = Blocks::unset(1, layout);
    block.put_everywhere(Reference::mean(), &means);
    block.put_everywhere(Reference::per_deviation(), &reciprocals);
    block
}
