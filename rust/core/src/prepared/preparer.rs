//! Turning batches of Gaussians into blocks of normals.

use std::ops::{DerefMut, Range};

use super::diagnose::{report, semidefinite_root, surface_defect};
use super::diagonal::{DiagonalNormal, DiagonalPoint, Expand, TakeRoots};
use super::factorize::Factorize;
use super::normal::{Needs, Normal, Point};
use super::points::{factorizing_nanoseconds, put_points};
use crate::gaussians::{Argument, Form, Gaussians, Rounding};
use crate::runtime::{for_each, ranges, task_len};
use crate::simd::Backend;
use crate::stage::{Blocks, Driver, Field, Layout, Nothing, Record, Routine, Source, Stage};
use crate::{Error, Result, memory};

#[derive(Clone, Copy)]
pub(crate) struct Preparer {
    pub backend: Backend,
    pub layout: Layout,
    pub needs: Needs,
    factorize: Routine<Point, Nothing, Normal, (Form, Rounding, Needs)>,
}

impl Preparer {
    pub fn new(dim: usize, needs: Needs) -> Result<Self> {
        Ok(Self::on(Backend::new(dim)?, needs))
    }

    pub fn on(backend: Backend, needs: Needs) -> Self {
        Self { backend, layout: Layout::new(backend), needs, factorize: Routine::new::<Factorize>(backend) }
    }

    /// Roughly what one Gaussian takes.
    pub fn nanoseconds(&self) -> f64 {
        factorizing_nanoseconds(self.backend.dim)
    }

    /// Whole blocks of Gaussians that make one task, if each takes `extra` nanoseconds more.
    pub fn task_len(&self, extra: f64) -> usize {
        task_len(self.nanoseconds() + extra).next_multiple_of(self.backend.width)
    }

    /// The slots of one prepared Gaussian.
    pub fn slots(&self) -> usize {
        self.needs.slots(self.layout)
    }

    pub fn unset(&self, len: usize) -> Blocks<Normal> {
        Blocks::with_slots(len, self.layout, self.slots())
    }

    /// Prepares the Gaussians `index(0..out.len)` on this thread. Returns whether all were valid.
    fn fill(
        &self,
        gaussians: &Gaussians,
        index: impl Fn(usize) -> usize,
        out: &mut Blocks<Normal, impl DerefMut<Target = [f64]>>,
    ) -> bool {
        if gaussians.form() == Form::Diagonal {
            let mut diagonal = Blocks::unset(out.len, self.layout);
            let all_valid = self.fill_diagonal(gaussians, index, &mut diagonal);
            self.expand(&diagonal, out);
            return all_valid;
        }
        let mut points = Blocks::unset(self.layout.width, self.layout);
        let setting = (gaussians.form(), gaussians.rounding(), self.needs);
        let mut all_valid = true;
        for (lanes, mut block) in out.pieces(self.layout.width) {
            let index = |lane: usize| index((lanes.start + lane).min(lanes.end - 1));
            put_points(gaussians, lanes.len(), index, &mut points);
            if !self.factorize.once(points.first_block(), Source::NONE, setting, &mut block) {
                let may_be_singular = self.needs.takes_singular(gaussians.form());
                all_valid &= may_be_singular && self.refill_singular(gaussians, &index, &mut points, &mut block);
            }
        }
        all_valid
    }

    /// The same for a diagonal batch, which stays so.
    fn fill_diagonal(
        &self,
        gaussians: &Gaussians,
        index: impl Fn(usize) -> usize,
        out: &mut Blocks<DiagonalNormal, impl DerefMut<Target = [f64]>>,
    ) -> bool {
        let routine = Routine::new::<TakeRoots>(self.backend);
        let mut points = Blocks::unset(self.layout.width, self.layout);
        let mut all_valid = true;
        for (lanes, mut block) in out.pieces(self.layout.width) {
            let index = |lane: usize| index((lanes.start + lane).min(lanes.end - 1));
            if lanes.len() == 1 {
                points.put_everywhere(DiagonalPoint::mean(), gaussians.mean(index(0)));
                points.put_everywhere(DiagonalPoint::variances(), gaussians.matrix(index(0)));
            } else {
                points.put_rows(DiagonalPoint::mean(), |lane| gaussians.mean(index(lane)));
                points.put_rows(DiagonalPoint::variances(), |lane| gaussians.matrix(index(lane)));
            }
            all_valid &=
                routine.once(points.first_block(), Source::NONE, (gaussians.rounding(), self.needs), &mut block);
        }
        all_valid
    }

    pub(super) fn expand(
        &self,
        diagonal: &Blocks<DiagonalNormal>,
        out: &mut Blocks<Normal, impl DerefMut<Target = [f64]>>,
    ) {
        let (count, blocks) = (self.layout.blocks_for(diagonal.len), diagonal.covering(0..diagonal.len));
        Routine::new::<Expand>(self.backend).repeatedly(count, blocks, Source::NONE, self.needs, out);
    }

    /// Prepares the failed lanes again, from roots of their covariances.
    #[cold]
    fn refill_singular(
        &self,
        gaussians: &Gaussians,
        index: &dyn Fn(usize) -> usize,
        points: &mut Blocks<Point>,
        block: &mut Blocks<Normal, &mut [f64]>,
    ) -> bool {
        let mut rescued = Vec::new();
        for (lane, status) in block.lanes(Normal::status()).iter().enumerate() {
            if status.is_nan()
                && surface_defect(gaussians, index(lane)).is_none()
                && let Some(root) = semidefinite_root(gaussians, index(lane))
            {
                points.lane_mut(lane).put(Point::matrix(), &root);
                rescued.push(lane);
            }
        }
        let mut again = self.unset(self.layout.width);
        self.factorize.once(
            points.first_block(),
            Source::NONE,
            (Form::Root, Rounding::Double, Needs::Factor),
            &mut again,
        );
        for lane in rescued {
            block.lane_mut(lane).copy_from(&again.lane(lane));
        }
        block.lanes(Normal::status()).iter().all(|status| !status.is_nan())
    }

    /// The error for an argument in which a task has met an invalid Gaussian. It names the first, and counts them all.
    #[cold]
    pub fn refusal(&self, argument: Argument) -> Error {
        let changed = || Error::argument(format!("{} changed while the call was reading it", argument.name));
        self.check(argument).err().unwrap_or_else(changed)
    }

    /// The Gaussians `index(0..len)`, prepared on this thread.
    pub fn some(&self, argument: Argument, len: usize, index: impl Fn(usize) -> usize) -> Result<Blocks<Normal>> {
        let mut blocks = self.unset(len);
        if self.fill(&argument, index, &mut blocks) { Ok(blocks) } else { Err(self.refusal(argument)) }
    }

    /// The Gaussians that stand at these positions when the batch is paired with another.
    pub fn paired(&self, argument: Argument, positions: Range<usize>) -> Result<Blocks<Normal>> {
        self.some(argument, positions.len(), |k| argument.paired(positions.start + k))
    }

    /// The Gaussians `index(0..len)`, prepared on all threads.
    pub fn many(
        &self,
        argument: Argument,
        len: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Result<Blocks<Normal>> {
        let mut blocks = self.unset(len);
        let step = memory::whole_pages(self.task_len(0.0), len, blocks.slots);
        for_each(blocks.pieces(step), |(places, mut piece)| {
            let valid = self.fill(&argument, |k| index(places.start + k), &mut piece);
            if valid { Ok(()) } else { Err(self.refusal(argument)) }
        })?;
        Ok(blocks)
    }

    /// As [`many`](Self::many), for a diagonal batch that stays so.
    pub fn many_diagonal(
        &self,
        argument: Argument,
        len: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Result<Blocks<DiagonalNormal>> {
        let mut blocks = Blocks::unset(len, self.layout);
        let step = memory::whole_pages(self.diagonal_task_len(), len, DiagonalNormal::slots(self.layout));
        for_each(blocks.pieces(step), |(places, mut piece)| {
            let valid = self.fill_diagonal(&argument, |k| index(places.start + k), &mut piece);
            if valid { Ok(()) } else { Err(self.refusal(argument)) }
        })?;
        Ok(blocks)
    }

    /// Roughly what one diagonal Gaussian takes.
    pub fn diagonal_nanoseconds(&self) -> f64 {
        5.0 + 2.0 * self.backend.dim as f64
    }

    fn diagonal_task_len(&self) -> usize {
        task_len(self.diagonal_nanoseconds()).next_multiple_of(self.backend.width)
    }

    pub fn validity(&self, gaussians: &Gaussians) -> Result<Vec<bool>> {
        let has_finite_mean = |&index: &usize| gaussians.mean(index).iter().all(|x| x.is_finite());
        if gaussians.is_tied() {
            let witness = (0..gaussians.len()).find(has_finite_mean).unwrap_or(0);
            let matrix_is_valid = self.fill(gaussians, |_| witness, &mut self.unset(1));
            return Ok(memory::collect((0..gaussians.len()).map(|index| matrix_is_valid && has_finite_mean(&index))));
        }
        if gaussians.form() == Form::Diagonal {
            let preparer = Self::on(self.backend.in_lanes(), self.needs);
            return statuses(gaussians.len(), preparer.diagonal_task_len(), DiagonalNormal::status(), |places| {
                let mut blocks = Blocks::unset(places.len(), preparer.layout);
                preparer.fill_diagonal(gaussians, |k| places.start + k, &mut blocks);
                blocks
            });
        }
        statuses(gaussians.len(), self.task_len(0.0), Normal::status(), |places| {
            let mut blocks = self.unset(places.len());
            self.fill(gaussians, |k| places.start + k, &mut blocks);
            blocks
        })
    }

    pub fn check(&self, argument: Argument) -> Result<()> {
        self.check_weighted(argument, None)
    }

    /// The same for those that have any weight.
    pub fn check_weighted(&self, argument: Argument, weights: Option<&[f64]>) -> Result<()> {
        let valid = self.validity(&argument)?;
        report(argument, (0..valid.len()).filter(|&i| !valid[i] && weights.is_none_or(|weights| weights[i] > 0.0)))
    }

    /// From a block of square roots. Returns whether all were valid; the status of the others is NaN.
    pub fn of_roots(&self, roots: &Blocks<Point>, out: &mut Blocks<Normal>) -> bool {
        self.factorize.once(roots.first_block(), Source::NONE, (Form::Root, Rounding::Double, self.needs), out)
    }

    /// Runs a stage on each Gaussian.
    pub fn drive<'a, S>(self, argument: Argument<'a>, setting: S::Setting) -> Driver<'a, S::Output>
    where
        S: Stage<First = Normal, Second = Nothing, Setting: Sync + 'a>,
    {
        let routine = Routine::new::<S>(self.backend);
        Driver::new(self.layout, argument.len(), 2.0 * self.nanoseconds(), move |items, out| {
            routine.once(self.paired(argument, items)?.first_block(), Source::NONE, setting, out);
            Ok(())
        })
    }
}

/// Whether each of `len` records is valid, which `prepare` makes `step` at a time.
fn statuses<R: Record>(
    len: usize,
    step: usize,
    status: Field<R>,
    prepare: impl Fn(Range<usize>) -> Blocks<R> + Sync,
) -> Result<Vec<bool>> {
    let mut valid = memory::filled(len, false);
    for_each(ranges(len, step).zip(valid.chunks_mut(step)), |(places, valid)| {
        let blocks = prepare(places);
        valid.iter_mut().enumerate().for_each(|(k, valid)| *valid = !blocks.lane(k).get(status).is_nan());
        Ok(())
    })?;
    Ok(valid)
}
