//! Gradients between diagonal Gaussians, in O(d).

use std::ops::Range;

use super::full::Full;
use super::paired::paired;
use super::route::{Part, Problem, Route, Solved, Target};
use crate::gaussians::Argument;
use crate::metric::derivative::{AxisGradients, AxisRoutine};
use crate::prepared::{DiagonalNormal, Needs, Preparer};
use crate::simd::Backend;
use crate::stage::{Blocks, Source};
use crate::{Error, Result};

pub(super) struct Diagonal<'a> {
    problem: Problem<'a>,
    preparer: Preparer,
    routine: AxisRoutine,
}

impl<'a> Diagonal<'a> {
    pub fn new(problem: Problem<'a>) -> Result<Self> {
        let backend = Backend::new(problem.sides[0].dim())?.in_lanes();
        Ok(Self {
            problem,
            preparer: Preparer::on(backend, Needs::Inverse),
            routine: (problem.metric.derivative.on_axes)(backend),
        })
    }

    /// Takes the pairs that have no answer as full ones. Those that fail again are left to the driver, which knows
    /// their names: as infinite if they are out of range, and otherwise as NaN.
    fn solve_the_rest(&self, pairs: &[(usize, usize)], block: &mut Blocks<AxisGradients>) {
        let lanes: Vec<usize> =
            (0..pairs.len()).filter(|&lane| block.lanes(AxisGradients::value())[lane].is_nan()).collect();
        if self.solve_in_full(pairs, &lanes, block).is_ok() {
            return;
        }
        // One failure ends a call, so only pair by pair does the blame fall on the right one.
        for lane in lanes {
            if let Err(Error::OutOfRange { .. }) = self.solve_in_full(pairs, &[lane], block) {
                block.lane_mut(lane).set(AxisGradients::value(), f64::INFINITY);
            }
        }
    }

    fn solve_in_full(
        &self,
        pairs: &[(usize, usize)],
        lanes: &[usize],
        block: &mut Blocks<AxisGradients>,
    ) -> Result<()> {
        let [a, b] = self.problem.sides;
        let (first, second) =
            (a.pick(lanes.iter().map(|&lane| pairs[lane].0)), b.pick(lanes.iter().map(|&lane| pairs[lane].1)));
        let problem =
            Problem { sides: [first.named(a.name), second.named(b.name)], target: Target::Cost, ..self.problem };
        let (costs, to_first, to_second) = paired(&Full::new(problem, lanes.len())?, problem, lanes.len(), |_| ())?;
        let fields = [
            (AxisGradients::first_mean(), to_first.means),
            (AxisGradients::first_variances(), to_first.matrices),
            (AxisGradients::second_mean(), to_second.means),
            (AxisGradients::second_variances(), to_second.matrices),
        ];
        for (k, &lane) in lanes.iter().enumerate() {
            let mut record = block.lane_mut(lane);
            record.set(AxisGradients::value(), costs[k]);
            fields.iter().for_each(|(field, values)| record.put(*field, &values[k * a.dim()..][..a.dim()]));
        }
        Ok(())
    }
}

impl Route for Diagonal<'_> {
    type Operand = DiagonalNormal;
    type Scratch = Blocks<AxisGradients>;

    fn preparer(&self) -> &Preparer {
        &self.preparer
    }

    fn nanoseconds(&self) -> f64 {
        let per_axis = self.problem.metric.value.diagonal.as_ref().map_or(0.0, |own| own.nanoseconds_per_axis);
        3.0 * (self.preparer.diagonal_nanoseconds() + per_axis * self.preparer.layout.dim as f64)
    }

    fn row_len(&self) -> usize {
        2 * self.preparer.layout.dim
    }

    fn scratch(&self) -> Self::Scratch {
        Blocks::unset(self.preparer.layout.width, self.preparer.layout)
    }

    fn prepare(&self, argument: Argument, positions: Range<usize>) -> Result<Blocks<DiagonalNormal>> {
        self.preparer.many_diagonal(argument, positions.len(), |k| argument.paired(positions.start + k))
    }

    fn solve<'s>(
        &self,
        [a, b]: [Source<DiagonalNormal>; 2],
        pairs: &[(usize, usize)],
        block: &'s mut Self::Scratch,
    ) -> Solved<'s> {
        if !self.routine.once(a, b, (), block) {
            self.solve_the_rest(pairs, block);
        }
        let (costs, rows) = block.values().split_at(block.width());
        Solved { costs, rows: rows.split_at(rows.len() / 2).into() }
    }

    fn finish(
        &self,
        _: Argument,
        _: Range<usize>,
        _: Source<DiagonalNormal>,
        write: &dyn Fn(&mut [f64]),
        out: &mut Part,
    ) {
        let mut block = self.scratch();
        let width = block.width();
        write(&mut block.values_mut()[width..][..width * self.row_len()]);
        block.take_rows(AxisGradients::first_mean(), out.means);
        block.take_rows(AxisGradients::first_variances(), out.matrices);
    }
}
