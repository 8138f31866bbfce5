//! A value and two gradients for each pair.

use super::route::{Gradient, Problem, Route};
use crate::runtime::{checkpoint, for_each, ranges, task_len};
use crate::{Result, memory};

/// `report` is told how many more pairs are done.
pub(super) fn paired(
    route: &impl Route,
    problem: Problem,
    len: usize,
    report: fn(usize),
) -> Result<(Vec<f64>, Gradient, Gradient)> {
    let [a, b] = problem.sides;
    let width = route.preparer().layout.width;
    let step = task_len(route.nanoseconds()).next_multiple_of(width);
    let (mut values, mut to_a, mut to_b) = (memory::zeros(len), Gradient::zeros(a, len), Gradient::zeros(b, len));
    let parts = to_a.whole().pieces(a, step).zip(to_b.whole().pieces(b, step));
    for_each(ranges(len, step).zip(values.chunks_mut(step)).zip(parts), |((task, values), (to_a, to_b))| {
        let mut scratch = route.scratch();
        let mut factors = vec![0.0; width];
        let mut pairs = Vec::with_capacity(width);
        let parts = to_a.pieces(a, width).zip(to_b.pieces(b, width));
        for ((start, values), (to_a, to_b)) in task.clone().step_by(width).zip(values.chunks_mut(width)).zip(parts) {
            checkpoint();
            let positions = start..start + values.len();
            let prepared = [route.prepare(a, positions.clone())?, route.prepare(b, positions.clone())?];
            let blocks = prepared.each_ref().map(|blocks| blocks.first_block());
            pairs.clear();
            pairs.extend(positions.clone().map(|position| (a.paired(position), b.paired(position))));
            let solved = route.solve(blocks, &pairs, &mut scratch);
            for (lane, (value, &cost)) in values.iter_mut().zip(solved.costs).enumerate() {
                (*value, factors[lane]) = problem.of_cost(cost);
                if !(cost + *value).is_finite() {
                    return Err(problem.failure(cost, start + lane, pairs[lane]));
                }
            }
            for (side, (argument, mut out)) in [(a, to_a), (b, to_b)].into_iter().enumerate() {
                route.finish(
                    argument,
                    positions.clone(),
                    blocks[side],
                    &|slots| solved.scale(side, &factors, slots),
                    &mut out,
                );
                out.require_finite(argument, |k| argument.paired(start + k))?;
            }
        }
        report(task.len());
        Ok(())
    })?;
    Ok((values, to_a, to_b))
}
