//! One measure, ready to run on prepared Gaussians: the fast stage on all pairs, then the careful one on the rest.

use super::Strip;
use super::gather::Gatherer;
use crate::metric::{Measure, Recipe};
use crate::prepared::{Blocks, Preparer};
use crate::runtime::{checkpoint, task_len};
use crate::simd::{Backend, Pooled};
use crate::{Error, Metric, Result};

/// The most pairs that the fast stage is run on at once.
const RUN: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub measure: Measure,
    pub preparer: Preparer,
    recipe: Recipe,
}

/// A pair without a distance.
pub(crate) struct Failure {
    pub pair: (usize, usize),
    unconverged: bool,
}

impl Failure {
    /// The error, with the pair under the name that its caller knows it by.
    pub fn named(&self, name: impl std::fmt::Debug) -> Error {
        if self.unconverged {
            Error::NotConverged(format!("the Fisher-Rao distance of pair {name:?}"))
        } else {
            Error::OutOfRange(format!("pair {name:?} is too far apart for double precision"))
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.named(failure.pair)
    }
}

pub(crate) type Outcome = std::result::Result<(), Failure>;

impl Kernel {
    pub fn new(measure: Measure, dim: usize) -> Result<Self> {
        let backend = Backend::new(dim)?;
        let recipe = measure.recipe(backend);
        Ok(Self { measure, preparer: Preparer::on(backend, recipe.needs), recipe })
    }

    pub fn of(metric: Metric, dim: usize) -> Result<Self> {
        Self::new(Measure::Gaussian(metric), dim)
    }

    pub fn width(&self) -> usize {
        self.preparer.backend.width
    }

    /// Roughly what one pair takes.
    pub fn nanoseconds(&self) -> f64 {
        self.recipe.nanoseconds
    }

    /// The same for a pair from a list.
    pub fn gathered_nanoseconds(&self) -> f64 {
        self.recipe.nanoseconds + self.preparer.nanoseconds() / 2.0
    }

    /// A much cheaper kernel that is never above this one, and reads the same prepared Gaussians.
    pub fn screen(&self) -> Result<Option<Self>> {
        let costly = self.measure == Measure::Gaussian(Metric::FisherRao) && self.preparer.backend.dim > 1;
        costly.then(|| Self::of(Metric::CalvoOller, self.preparer.backend.dim)).transpose()
    }

    /// The rows and columns of a tile whose columns stay in the cache, and are enough to pay for spreading a row.
    pub fn tile_shape(&self) -> (usize, usize) {
        let (width, pairs) = (self.width(), task_len(self.nanoseconds()));
        let in_cache = (1 << 16) / self.preparer.layout.slots(self.recipe.needs);
        let columns = pairs.min(in_cache).clamp(if width == 1 { 1 } else { 8 * width }, RUN).next_multiple_of(width);
        // A few rows more pay for the scratch of a large dimension.
        ((pairs / columns).max((64 * pairs / columns).min(16)).clamp(1, 64), columns)
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator { kernel: self, values: Pooled::doubles(RUN + self.width()), gatherer: None, unsure: Vec::new() }
    }
}

/// Scratch for one thread.
pub(crate) struct Evaluator<'a> {
    kernel: &'a Kernel,
    values: Pooled<f64>,
    gatherer: Option<Gatherer>,
    /// The pairs that the fast stage left, each with its strip and its place in that.
    unsure: Vec<((usize, usize), (usize, usize))>,
}

impl Evaluator<'_> {
    /// Fills strips with the measure from their row's Gaussian to their columns', or the other way if `reversed`.
    pub fn fill(&mut self, rows: &Blocks, columns: &Blocks, reversed: bool, strips: &mut [Strip]) -> Outcome {
        let (kernel, width) = (self.kernel, self.kernel.width());
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        for (number, strip) in strips.iter_mut().enumerate() {
            let row = gatherer.spread(rows, strip.row);
            for (run, out) in strip.out.chunks_mut(RUN).enumerate() {
                let first = strip.first_column + run * RUN;
                let blocks = first / width..(first + out.len()).div_ceil(width);
                let (mut inputs, mut steps) = ([row, columns.blocks(blocks.clone())], [0, columns.slots]);
                if reversed {
                    inputs.reverse();
                    steps.reverse();
                }
                let values = &mut self.values[..blocks.len() * width];
                let sure = kernel.recipe.fast.repeatedly(kernel.measure, blocks.len(), inputs, steps, values);
                out.copy_from_slice(&values[first % width..][..out.len()]);
                if !sure {
                    let pair = |k| if reversed { (first + k, strip.row) } else { (strip.row, first + k) };
                    self.unsure.extend(not_finite(out).map(|k| (pair(k), (number, run * RUN + k))));
                }
            }
        }
        let sets = if reversed { [columns, rows] } else { [rows, columns] };
        self.settle(sets, strips)
    }

    /// The measure between Gaussians that stand at the same place.
    pub fn side_by_side(&mut self, a: &Blocks, b: &Blocks, out: &mut [f64]) -> Outcome {
        let (kernel, width) = (self.kernel, self.kernel.width());
        for (run, out) in out.chunks_mut(RUN).enumerate() {
            let first = run * RUN;
            let blocks = first / width..(first + out.len()).div_ceil(width);
            let inputs = [a, b].map(|set| set.blocks(blocks.clone()));
            let values = &mut self.values[..blocks.len() * width];
            let sure = kernel.recipe.fast.repeatedly(kernel.measure, blocks.len(), inputs, [a.slots, b.slots], values);
            out.copy_from_slice(&values[..out.len()]);
            if !sure {
                self.unsure.extend(not_finite(out).map(|k| ((first + k, first + k), (0, first + k))));
            }
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// The measure for each listed pair of a Gaussian of `a` and one of `b`.
    pub fn pairs(&mut self, a: &Blocks, b: &Blocks, pairs: &[(usize, usize)], out: &mut [f64]) -> Outcome {
        let (kernel, width) = (self.kernel, self.kernel.width());
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        gatherer.forget();
        for (block, (pairs, out)) in pairs.chunks(width).zip(out.chunks_mut(width)).enumerate() {
            if block % 64 == 63 {
                checkpoint();
            }
            let inputs = gatherer.gather([a, b], pairs.iter().copied(), false);
            let sure = kernel.recipe.fast.once(kernel.measure, inputs, &mut self.values[..width]);
            out.copy_from_slice(&self.values[..out.len()]);
            if !sure {
                self.unsure.extend(not_finite(out).map(|k| (pairs[k], (0, block * width + k))));
            }
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// Runs the careful stage on the unsure pairs, in full vectors.
    fn settle(&mut self, sets: [&Blocks; 2], strips: &mut [Strip]) -> Outcome {
        if self.unsure.is_empty() {
            return Ok(());
        }
        let (kernel, width, unsure) = (self.kernel, self.kernel.width(), std::mem::take(&mut self.unsure));
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        gatherer.forget();
        for chunk in unsure.chunks(width) {
            checkpoint();
            let inputs = gatherer.gather(sets, chunk.iter().map(|&(pair, _)| pair), true);
            kernel.recipe.careful.once(kernel.measure, inputs, &mut self.values[..width]);
            for (&(pair, (strip, place)), &value) in chunk.iter().zip(self.values.iter()) {
                if !value.is_finite() {
                    let iterative = kernel.measure == Measure::Gaussian(Metric::FisherRao);
                    return Err(Failure { pair, unconverged: iterative && value.is_nan() });
                }
                strips[strip].out[place] = value;
            }
        }
        Ok(())
    }
}

fn not_finite(values: &[f64]) -> impl Iterator<Item = usize> {
    (0..values.len()).filter(|&k| !values[k].is_finite())
}
