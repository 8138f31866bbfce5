//! The gradient of a weighted sum over all pairs of two sets.
//!
//! Both sets are cut into groups. In a round each task has a group of each to itself, and between rounds those of the
//! shorter set move on. So sums are made in place, and in an order that no thread changes.

use std::ops::Range;

use super::route::{Gradient, Problem, Route};
use crate::batch::{Gatherer, Reader};
use crate::gaussians::Argument;
use crate::runtime::{advance, checkpoint, for_each, foresee, ranges, task_len};
use crate::stage::Blocks;
use crate::{Result, memory};

const MOST_TASKS: usize = 128;
/// A tile is to fill so many blocks, as its last one is partly idle.
const LEAST_BLOCKS: usize = 8;

struct Schedule {
    /// In each round, and so the groups of the longer set.
    tasks: usize,
    /// The groups of the shorter set. If they are fewer than the tasks, its sums are kept in several copies.
    rounds: usize,
}

impl Schedule {
    fn new(long: usize, short: usize, most_tiles: usize) -> Self {
        let most_copies = 1 << (long / short.max(1)).max(1).ilog2();
        let with = |tasks: usize| Self { tasks, rounds: tasks / tasks.min(most_copies) };
        let fits = |schedule: &Self| schedule.tasks <= long && schedule.tasks * schedule.rounds <= most_tiles;
        (1..=MOST_TASKS.ilog2()).map(|power| with(1 << power)).rfind(fits).unwrap_or(with(1))
    }
}

/// `count` of the row-major `weights` are not zero.
pub(super) fn weighted_sums<R: Route>(
    route: &R,
    problem: Problem,
    weights: &[f64],
    count: usize,
) -> Result<(Gradient, Gradient)> {
    let [a, b] = problem.sides;
    let sets = [route.prepare(a, 0..a.len())?, route.prepare(b, 0..b.len())?];
    let (long, short) = if a.len() >= b.len() { (0, 1) } else { (1, 0) };
    let tile_len = task_len(route.nanoseconds()).max(LEAST_BLOCKS * route.preparer().layout.width);
    let Schedule { tasks, rounds } = Schedule::new(sets[long].len, sets[short].len, count / tile_len);
    let mut steps = [0; 2];
    (steps[long], steps[short]) = (sets[long].len.div_ceil(tasks).max(1), sets[short].len.div_ceil(rounds).max(1));
    let sizes = steps.map(|step| step.saturating_mul(route.row_len()));
    let mut sums: [Vec<f64>; 2] = sizes.map(|size| memory::zeros(size.saturating_mul(tasks)));

    foresee(count);
    let tiles = Tiles { route, problem, sets: sets.each_ref(), weights };
    for round in 0..rounds {
        let mut groups = [0, 1].map(|_| Vec::new());
        for (side, sums) in sums.iter_mut().enumerate() {
            let in_a_copy = if side == short { rounds } else { tasks };
            let places = |group: usize| group * steps[side]..sets[side].len.min((group + 1) * steps[side]);
            groups[side]
                .extend(sums.chunks_mut(sizes[side]).enumerate().map(|(k, sums)| (places(k % in_a_copy), sums)));
        }
        groups[short].chunks_mut(rounds).for_each(|copy| copy.rotate_left(round));
        let [rows, columns] = groups;
        for_each(rows.into_iter().zip(columns), |(rows, columns)| tiles.add([rows.0, columns.0], [rows.1, columns.1]))?;
    }
    let (total, copies) = sums[short].split_at_mut(rounds * sizes[short]);
    for copy in copies.chunks(total.len()) {
        total.iter_mut().zip(copy).for_each(|(total, part)| *total += part);
    }
    Ok((finish(route, a, &sets[0], &sums[0])?, finish(route, b, &sets[1], &sums[1])?))
}

struct Tiles<'a, R: Route> {
    route: &'a R,
    problem: Problem<'a>,
    sets: [&'a Blocks<R::Operand>; 2],
    weights: &'a [f64],
}

impl<R: Route> Tiles<'_, R> {
    /// Adds the pairs of these rows and columns to their sums.
    fn add(&self, [rows, columns]: [Range<usize>; 2], sums: [&mut [f64]; 2]) -> Result<()> {
        let (preparer, row_len) = (self.route.preparer(), self.route.row_len());
        let weight = |(i, j): (usize, usize)| self.weights[i * self.sets[1].len + j];
        let mut left =
            rows.clone().flat_map(|i| columns.clone().map(move |j| (i, j))).filter(|&pair| weight(pair) != 0.0);
        let mut gatherer = Gatherer::new(preparer.backend, preparer.needs, Reader::AnyStage);
        let (mut scratch, mut pairs, mut done) = (self.route.scratch(), Vec::new(), 0);
        loop {
            checkpoint();
            pairs.clear();
            pairs.extend(left.by_ref().take(preparer.layout.width));
            if pairs.is_empty() {
                advance(done);
                return Ok(());
            }
            let solved = self.route.solve(gatherer.gather(self.sets, pairs.iter().copied()), &pairs, &mut scratch);
            for (lane, (&pair, &cost)) in pairs.iter().zip(solved.costs).enumerate() {
                if !cost.is_finite() {
                    return Err(self.problem.failure(cost, pair, pair));
                }
                let factor = weight(pair) * self.problem.of_cost(cost).1;
                for (side, place) in [pair.0 - rows.start, pair.1 - columns.start].into_iter().enumerate() {
                    solved.add_to(&mut sums[side][place * row_len..][..row_len], side, lane, factor);
                }
            }
            done += pairs.len();
        }
    }
}

fn finish<R: Route>(route: &R, argument: Argument, set: &Blocks<R::Operand>, sums: &[f64]) -> Result<Gradient> {
    let (width, row_len) = (set.width(), route.row_len());
    let step = task_len(route.nanoseconds() / 4.0).next_multiple_of(width);
    let mut gradient = Gradient::zeros(argument, set.len);
    for_each(ranges(set.len, step).zip(gradient.whole().pieces(argument, step)), |(task, part)| {
        for (start, mut out) in task.step_by(width).zip(part.pieces(argument, width)) {
            let end = set.len.min(start + width);
            let write = |slots: &mut [f64]| {
                for (lane, row) in sums[start * row_len..end * row_len].chunks_exact(row_len).enumerate() {
                    slots.chunks_exact_mut(width).zip(row).for_each(|(slot, &value)| slot[lane] = value);
                }
            };
            route.finish(argument, start..end, set.block_of(start), &write, &mut out);
            out.require_finite(argument, |k| start + k)?;
        }
        Ok(())
    })?;
    Ok(gradient)
}
