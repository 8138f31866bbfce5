//! A kernel at work on sets of any kind. Those that are compact are expanded for it a tile at a time.

use super::evaluator::Evaluator;
use super::kernel::{Failure, Kernel, Outcome, Plan};
use super::tiles::Strip;
use crate::prepared::{DiagonalNormal, Normal, Preparer, Set};
use crate::runtime::checkpoint;

/// So many blocks of listed pairs are expanded at a time.
const LISTED_BLOCKS: usize = 4;

/// Its methods are those of [`Evaluator`].
pub(crate) struct Measurer<'a>(Inner<'a>);

enum Inner<'a> {
    Full(Evaluator<'a, Normal>, &'a Preparer),
    Diagonal(Evaluator<'a, DiagonalNormal>),
}

impl<'a> Measurer<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        Self(match kernel.plan {
            Plan::Full(stages) => Inner::Full(Evaluator::new(kernel, stages), &kernel.preparer),
            Plan::Diagonal(_, stages) => Inner::Diagonal(Evaluator::new(kernel, stages)),
        })
    }

    /// The strips are of consecutive rows, and none reaches beyond the first.
    pub fn fill(&mut self, rows: &Set, columns: &Set, reversed: bool, strips: &mut [Strip]) -> Outcome {
        let (evaluator, preparer) = match &mut self.0 {
            Inner::Diagonal(evaluator) => {
                return evaluator.fill(rows.diagonals(), columns.diagonals(), reversed, strips);
            }
            Inner::Full(evaluator, preparer) => (evaluator, *preparer),
        };
        let Some(first) = strips.first() else { return Ok(()) };
        let (rows, top) = rows.window(preparer, first.row..first.row + strips.len());
        let (columns, left) = columns.window(preparer, first.first_column..first.end_column());
        for strip in strips.iter_mut() {
            (strip.row, strip.first_column) = (strip.row - top, strip.first_column - left);
        }
        let outcome = evaluator.fill(&rows, &columns, reversed, strips);
        for strip in strips {
            (strip.row, strip.first_column) = (strip.row + top, strip.first_column + left);
        }
        let (down, across) = if reversed { (left, top) } else { (top, left) };
        outcome.map_err(|failure| Failure { pair: (failure.pair.0 + down, failure.pair.1 + across), ..failure })
    }

    pub fn side_by_side(&mut self, a: &Set, b: &Set, out: &mut [f64]) -> Outcome {
        match &mut self.0 {
            Inner::Diagonal(evaluator) => evaluator.side_by_side(a.diagonals(), b.diagonals(), out),
            Inner::Full(evaluator, preparer) => {
                let [a, b] = [a, b].map(|set| set.window(preparer, 0..out.len()).0);
                evaluator.side_by_side(&a, &b, out)
            }
        }
    }

    pub fn pairs(&mut self, a: &Set, b: &Set, pairs: &[(usize, usize)], out: &mut [f64]) -> Outcome {
        let (evaluator, preparer) = match &mut self.0 {
            Inner::Diagonal(evaluator) => return evaluator.pairs(a.diagonals(), b.diagonals(), pairs, out),
            Inner::Full(evaluator, preparer) => (evaluator, *preparer),
        };
        if let (Set::Full(a), Set::Full(b)) = (a, b) {
            return evaluator.pairs(a, b, pairs, out);
        }
        let step = LISTED_BLOCKS * preparer.layout.width;
        for (pairs, out) in pairs.chunks(step).zip(out.chunks_mut(step)) {
            checkpoint();
            let first = a.listed(preparer, pairs.len(), |k| pairs[k].0);
            let second = b.listed(preparer, pairs.len(), |k| pairs[k].1);
            let within = |(k, &(i, j))| (if first.is_whole() { i } else { k }, if second.is_whole() { j } else { k });
            let places: Vec<(usize, usize)> = pairs.iter().enumerate().map(within).collect();
            evaluator.pairs(&first, &second, &places, out).map_err(|failure| {
                let k = places.iter().position(|&place| place == failure.pair).unwrap_or(0);
                Failure { pair: pairs[k], ..failure }
            })?;
        }
        Ok(())
    }
}
