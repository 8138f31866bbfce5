//! A kernel at work on one thread: its first stage on all pairs, and then the pairs that are left, in full vectors.

use super::first_pass::{FirstPass, Unsure};
use super::gather::{Gatherer, Operand, Reader};
use super::kernel::{Kernel, Outcome, RUN};
use super::tiles::Strip;
use crate::metric::{Stages, SummaryRoutine, ValueRoutine};
use crate::runtime::checkpoint;
use crate::stage::{Blocks, Layout, Value};

/// Listed pairs pass a checkpoint after so many blocks.
const BLOCKS_PER_CHECKPOINT: usize = 64;

pub(super) struct Evaluator<'a, R> {
    kernel: &'a Kernel,
    stages: Stages<R>,
    first_pass: FirstPass<R>,
    /// For the first stage and for the careful one. Each is made on first use, because a single pair needs neither.
    gatherer: Option<Gatherer<R>>,
    careful_gatherer: Option<Gatherer<R>>,
}

impl<'a, R: Operand> Evaluator<'a, R> {
    pub fn new(kernel: &'a Kernel, stages: Stages<R>) -> Self {
        let first_pass = FirstPass::new(stages, kernel.preparer.layout);
        Self { kernel, stages, first_pass, gatherer: None, careful_gatherer: None }
    }

    /// Fills strips with the measure from their row's Gaussian to their columns', or the other way if `reversed`.
    pub fn fill(&mut self, rows: &Blocks<R>, columns: &Blocks<R>, reversed: bool, strips: &mut [Strip]) -> Outcome {
        let gatherer = self.gatherer.get_or_insert_with(|| first_gatherer(self.kernel));
        for (strip, Strip { row, first_column, out }) in strips.iter_mut().enumerate() {
            let repeated = gatherer.in_every_lane(rows, *row);
            for (start, out) in (0..).step_by(RUN).zip(out.chunks_mut(RUN)) {
                let first = *first_column + start;
                let blocks = columns.covering(first..first + out.len());
                let inputs = if reversed { [blocks, repeated] } else { [repeated, blocks] };
                let pair = |k| if reversed { (first + k, *row) } else { (*row, first + k) };
                let locate = |k| Unsure { pair: pair(k), strip, place: start + k };
                self.first_pass.run(inputs, first % columns.width(), out, locate);
            }
        }
        self.settle(if reversed { [columns, rows] } else { [rows, columns] }, strips)
    }

    /// The measure between Gaussians that stand at the same place.
    pub fn side_by_side(&mut self, a: &Blocks<R>, b: &Blocks<R>, out: &mut [f64]) -> Outcome {
        for (start, out) in (0..).step_by(RUN).zip(out.chunks_mut(RUN)) {
            let inputs = [a, b].map(|set| set.covering(start..start + out.len()));
            let locate = |k| Unsure { pair: (start + k, start + k), strip: 0, place: start + k };
            self.first_pass.run(inputs, 0, out, locate);
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// The measure for each listed pair of a Gaussian of `a` and one of `b`.
    pub fn pairs(&mut self, a: &Blocks<R>, b: &Blocks<R>, pairs: &[(usize, usize)], out: &mut [f64]) -> Outcome {
        let width = self.kernel.width();
        let gatherer = self.gatherer.get_or_insert_with(|| first_gatherer(self.kernel));
        gatherer.forget();
        for (block, (pairs, out)) in pairs.chunks(width).zip(out.chunks_mut(width)).enumerate() {
            if (block + 1).is_multiple_of(BLOCKS_PER_CHECKPOINT) {
                checkpoint();
            }
            let inputs = gatherer.gather([a, b], pairs.iter().copied());
            self.first_pass.run(inputs, 0, out, |k| Unsure { pair: pairs[k], strip: 0, place: block * width + k });
        }
        self.settle([a, b], &mut [Strip { row: 0, first_column: 0, out }])
    }

    /// Finds the values that the first stage left.
    fn settle(&mut self, sets: [&Blocks<R>; 2], strips: &mut [Strip]) -> Outcome {
        if self.first_pass.unsure.is_empty() {
            return Ok(());
        }
        let unsure = std::mem::take(&mut self.first_pass.unsure);
        let values = match self.stages {
            Stages::Whole(_) => unsure.iter().map(|unsure| strips[unsure.strip].out[unsure.place]).collect(),
            Stages::Checked { careful, .. } => self.start_again(careful, sets, &unsure),
            Stages::Resumable { .. } => self.first_pass.resume(),
            Stages::Summarised { careful, .. } => self.climb(careful, sets, &unsure),
        };
        for (Unsure { pair, strip, place }, value) in unsure.into_iter().zip(values) {
            if !value.is_finite() {
                return Err(self.kernel.failure(pair, value));
            }
            strips[strip].out[place] = value;
        }
        Ok(())
    }

    fn climb(&mut self, careful: SummaryRoutine<R>, sets: [&Blocks<R>; 2], unsure: &[Unsure]) -> Vec<f64> {
        self.first_pass.summarise_again(|places, block| {
            checkpoint();
            let gatherer = self.gatherer.get_or_insert_with(|| first_gatherer(self.kernel));
            gatherer.forget();
            let [first, second] = gatherer.gather(sets, places.iter().map(|&place| unsure[place].pair));
            careful.once(first, second, (), block);
        });
        self.first_pass.resume()
    }

    fn start_again(&mut self, careful: ValueRoutine<R>, sets: [&Blocks<R>; 2], unsure: &[Unsure]) -> Vec<f64> {
        let preparer = &self.kernel.preparer;
        let backend = preparer.backend.narrowed();
        let layout = Layout::new(backend);
        let gatherer =
            self.careful_gatherer.get_or_insert_with(|| Gatherer::new(backend, preparer.needs, Reader::AnyStage));
        gatherer.forget();
        let mut block = Blocks::<Value>::unset(layout.width, layout);
        let mut values = Vec::with_capacity(unsure.len());
        for unsure in unsure.chunks(layout.width) {
            checkpoint();
            let [first, second] = gatherer.gather(sets, unsure.iter().map(|unsure| unsure.pair));
            careful.once(first, second, (), &mut block);
            values.extend_from_slice(&block.values()[..unsure.len()]);
        }
        values
    }
}

fn first_gatherer<R: Operand>(kernel: &Kernel) -> Gatherer<R> {
    Gatherer::new(kernel.preparer.backend, kernel.preparer.needs, Reader::FirstStage)
}
