//! A kernel at work on one thread: the fast stage on all pairs, and then the rest in full vectors.

use super::backlog::Backlog;
use super::{Failure, Gatherer, Kernel, Outcome, Strip};
use crate::Metric;
use crate::metric::{Measure, Rest};
use crate::prepared::Blocks;
use crate::runtime::checkpoint;
use crate::simd::Pooled;

/// The most pairs that the fast stage is run on at once.
pub(super) const RUN: usize = 1024;
/// Roughly the room for the records of an iteration's fast stage, which is to stay in the cache.
const PAUSED_DOUBLES: usize = 4096;

pub(crate) struct Evaluator<'a> {
    fast: FastStage<'a>,
    gatherer: Option<Gatherer>,
}

/// A pair that the fast stage left, with its strip and its place in that.
struct Unsure {
    pair: (usize, usize),
    strip: usize,
    place: usize,
}

struct FastStage<'a> {
    kernel: &'a Kernel,
    values: Pooled<f64>,
    unsure: Vec<Unsure>,
    backlog: Option<Backlog>,
}

impl FastStage<'_> {
    /// Fills `out` from blocks that lie `steps` slots apart, of which the first `skipped` lanes are not wanted.
    #[inline]
    fn run(
        &mut self,
        inputs: [&[f64]; 2],
        steps: [usize; 2],
        skipped: usize,
        out: &mut [f64],
        name: impl Fn(usize) -> Unsure,
    ) {
        let (Kernel { measure, recipe, .. }, width) = (self.kernel, self.kernel.width());
        let slots = recipe.rest.slots();
        let (end, per_call) = (skipped + out.len(), self.values.len() / slots);
        for first in (0..end).step_by(per_call) {
            let (wanted, blocks) =
                (first.max(skipped)..end.min(first + per_call), (end - first).min(per_call).div_ceil(width));
            let (inputs, values) =
                ([0, 1].map(|side| &inputs[side][first * steps[side]..]), &mut self.values[..blocks * width * slots]);
            let sure = recipe.fast.repeatedly(*measure, blocks, inputs, steps, values);
            let place = wanted.start - skipped;
            let (out, lanes) = (&mut out[place..][..wanted.len()], wanted.start - first..);
            let locate = |lane: usize| (&values[(lane & !(width - 1)) * slots..][..width * slots], lane & (width - 1));
            if slots == 1 {
                out.copy_from_slice(&values[lanes.start..][..out.len()]);
            } else {
                for (lane, out) in lanes.clone().zip(out.iter_mut()) {
                    *out = values[(lane & !(width - 1)) * (slots - 1) + lane];
                }
            }
            if sure {
                continue;
            }
            for k in (0..out.len()).filter(|&k| !out[k].is_finite()) {
                self.unsure.push(name(place + k));
                if let Rest::Resumed(resumption) = recipe.rest {
                    let (block, lane) = locate(lanes.start + k);
                    self.backlog.get_or_insert_with(|| Backlog::new(resumption, width)).push(block, lane);
                }
            }
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let slots = kernel.recipe.rest.slots();
        let len = (if slots == 1 { RUN } else { PAUSED_DOUBLES / slots } + 1).next_multiple_of(kernel.width()) * slots;
        Self {
            fast: FastStage { kernel, values: Pooled::doubles(len), unsure: Vec::new(), backlog: None },
            gatherer: None,
        }
    }

    /// Fills strips with the measure from their row's Gaussian to their columns', or the other way if `reversed`.
    pub fn fill(&mut self, rows: &Blocks, columns: &Blocks, reversed: bool, strips: &mut [Strip]) -> Outcome {
        let (kernel, width) = (self.fast.kernel, self.fast.kernel.width());
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        for (strip, Strip { row, first_column, out }) in strips.iter_mut().enumerate() {
            let spread = gatherer.spread(rows, *row);
            for (run, out) in out.chunks_mut(RUN).enumerate() {
                let first = *first_column + run * RUN;
                let blocks = columns.blocks(first / width..(first + out.len()).div_ceil(width));
                let (inputs, steps) = if reversed {
                    ([blocks, spread], [columns.slots, 0])
                } else {
                    ([spread, blocks], [0, columns.slots])
                };
                let pair = |k| if reversed { (first + k, *row) } else { (*row, first + k) };
                self.fast.run(inputs, steps, first % width, out, |k| Unsure {
                    pair: pair(k),
                    strip,
                    place: run * RUN + k,
                });
            }
        }
        self.settle(if reversed { [columns, rows] } else { [rows, columns] }, strips)
    }

    /// The measure between Gaussians that stand at the same place.
    pub fn side_by_side(&mut self, a: &Blocks, b: &Blocks, out: &mut [f64]) -> Outcome {
        let width = self.fast.kernel.width();
        for (first, out) in (0..).step_by(RUN).zip(out.chunks_mut(RUN)) {
            let inputs = [a, b].map(|set| set.blocks(first / width..(first + out.len()).div_ceil(width)));
            let name = |k| Unsure { pair: (first + k, first + k), strip: 0, place: first + k };
            self.fast.run(inputs, [a.slots, b.slots], 0, out, name);
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// The measure for each listed pair of a Gaussian of `a` and one of `b`.
    pub fn pairs(&mut self, a: &Blocks, b: &Blocks, pairs: &[(usize, usize)], out: &mut [f64]) -> Outcome {
        let (kernel, width) = (self.fast.kernel, self.fast.kernel.width());
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        gatherer.forget();
        for (block, (pairs, out)) in pairs.chunks(width).zip(out.chunks_mut(width)).enumerate() {
            if block % 64 == 63 {
                checkpoint();
            }
            let inputs = gatherer.gather([a, b], pairs.iter().copied(), false);
            self.fast.run(inputs, [0, 0], 0, out, |k| Unsure { pair: pairs[k], strip: 0, place: block * width + k });
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// Finds the values that the fast stage left.
    fn settle(&mut self, sets: [&Blocks; 2], strips: &mut [Strip]) -> Outcome {
        if self.fast.unsure.is_empty() {
            return Ok(());
        }
        let (kernel, unsure) = (self.fast.kernel, std::mem::take(&mut self.fast.unsure));
        let mut accept = |unsure: &[Unsure], values: &[f64]| {
            for (&Unsure { pair, strip, place }, &value) in unsure.iter().zip(values) {
                if !value.is_finite() {
                    let iterative = kernel.measure == Measure::Gaussian(Metric::FisherRao);
                    return Err(Failure { pair, unconverged: iterative && value.is_nan() });
                }
                strips[strip].out[place] = value;
            }
            Ok(())
        };
        let Rest::Careful(careful) = kernel.recipe.rest else {
            return accept(&unsure, &self.fast.backlog.as_mut().map_or_else(Vec::new, Backlog::finish));
        };
        let gatherer = self.gatherer.get_or_insert_with(|| Gatherer::new(&kernel.preparer));
        let values = &mut self.fast.values[..kernel.width()];
        gatherer.forget();
        unsure.chunks(kernel.width()).try_for_each(|chunk| {
            checkpoint();
            careful.once(kernel.measure, gatherer.gather(sets, chunk.iter().map(|unsure| unsure.pair), true), values);
            accept(chunk, values)
        })
    }
}
