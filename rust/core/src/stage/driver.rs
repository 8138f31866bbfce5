//! Running a computation over many items on all threads, and keeping its records or their sum.

use std::ops::Range;

use super::blocks::{Blocks, Rows};
use super::field::{Field, Layout, Record};
use crate::runtime::{advance, for_each, foresee, map, ranges, task_len};
use crate::{Result, memory};

type Compute<'a, R> = Box<dyn Fn(Range<usize>, &mut Blocks<R>) -> Result<()> + Sync + 'a>;

/// A record `R` for each of the items `0..len`, computed a block at a time.
pub(crate) struct Driver<'a, R> {
    layout: Layout,
    slots: usize,
    len: usize,
    /// The items of a task.
    step: usize,
    reports_progress: bool,
    compute: Compute<'a, R>,
}

impl<'a, R: Record> Driver<'a, R> {
    /// `compute` writes the records of at most a block of items, and takes about `nanoseconds` for each.
    pub fn new(
        layout: Layout,
        len: usize,
        nanoseconds: f64,
        compute: impl Fn(Range<usize>, &mut Blocks<R>) -> Result<()> + Sync + 'a,
    ) -> Self {
        let step = task_len(nanoseconds).next_multiple_of(layout.width);
        Self { layout, slots: R::slots(layout), len, step, reports_progress: false, compute: Box::new(compute) }
    }

    /// For records whose last field takes so many slots.
    pub fn with_rest(self, slots: usize) -> Self {
        Self { slots: self.slots + slots, ..self }
    }

    /// Counts each item as a unit of the job's progress.
    pub fn reporting(self) -> Self {
        foresee(self.len);
        Self { reports_progress: true, ..self }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn dim(&self) -> usize {
        self.layout.dim
    }

    /// Shows `keep` each block of a task, with the items that it holds.
    fn run(&self, task: Range<usize>, keep: &mut dyn FnMut(Range<usize>, &Blocks<R>)) -> Result<()> {
        let mut block = Blocks::with_slots(self.layout.width, self.layout, self.slots);
        for lanes in ranges(task.len(), self.layout.width) {
            let items = task.start + lanes.start..task.start + lanes.end;
            (self.compute)(items.clone(), &mut block)?;
            keep(items, &block);
        }
        if self.reports_progress {
            advance(task.len());
        }
        Ok(())
    }

    /// Gathers each field into a row-major array of its own.
    pub fn map<const N: usize>(&self, columns: [(Field<R>, &mut [f64]); N]) -> Result<()> {
        let mut columns = columns.map(|(field, rest)| {
            let (rows, row_len) = field.shape(self.layout, self.slots);
            (field, rows * row_len, rest)
        });
        let tasks = ranges(self.len, self.step).map(move |task| {
            let parts = columns.each_mut().map(|(field, size, rest)| {
                (*field, *size, rest.split_off_mut(..task.len() * *size).expect("room for every item"))
            });
            (task, parts)
        });
        for_each(tasks, |(task, mut parts)| {
            let first = task.start;
            self.run(task, &mut |items, block| {
                for (field, size, part) in &mut parts {
                    let part = &mut part[(items.start - first) * *size..][..items.len() * *size];
                    if *size == 1 {
                        part.copy_from_slice(&block.lanes(*field)[..items.len()]);
                    } else {
                        block.take_rows(*field, part);
                    }
                }
            })
        })
    }

    /// Every record, whole.
    pub fn rows(&self) -> Result<Rows<R>> {
        let mut rows = Rows::zeros(self.len, self.layout);
        for_each(rows.pieces(self.step), |(task, mut rows)| {
            let first = task.start;
            self.run(task, &mut |items, block| {
                items.enumerate().for_each(|(lane, item)| rows.lane_mut(item - first).copy_from(&block.lane(lane)));
            })
        })?;
        Ok(rows)
    }

    /// One record, the sum of all times their weights.
    pub fn reduce(&self, weight: impl Fn(usize) -> f64 + Sync) -> Result<Rows<R>> {
        let sums = sum_in_order(self.slots, ranges(self.len, self.step), |task, sums| {
            let mut weights = Vec::new();
            self.run(task, &mut |items, block| {
                weights.clear();
                weights.extend(items.map(&weight));
                if let ([weight], 1) = (&weights[..], block.width()) {
                    return sums.iter_mut().zip(block.values()).for_each(|(sum, value)| *sum += weight * value);
                }
                for (sum, lanes) in sums.iter_mut().zip(block.values().chunks_exact(block.width())) {
                    *sum += weights.iter().zip(lanes).map(|(weight, value)| weight * value).sum::<f64>();
                }
            })
        })?;
        let mut total = Rows::zeros(1, self.layout);
        total.values_mut().copy_from_slice(&sums);
        Ok(total)
    }
}

/// The sum of the `len` values that each task adds to zeros. It is made in the order of the tasks, whichever threads
/// ran them, and only a round of them is held at once.
pub(crate) fn sum_in_order<T: Send>(
    len: usize,
    mut tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T, &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    /// Enough tasks that the threads seldom wait for the last.
    const ROUND: usize = 256;
    let mut total: Vec<f64> = memory::zeros(len);
    while tasks.len() > 0 {
        let parts = map(tasks.by_ref().take(ROUND), |task| {
            let mut part = memory::zeros(len);
            work(task, &mut part).map(|()| part)
        })?;
        for part in parts {
            total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
        }
    }
    Ok(total)
}
