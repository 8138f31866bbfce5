//! Turning batches of Gaussians into blocks.

use std::ops::Range;

use super::diagnose::{report, semidefinite_root, surface_defect};
use super::factorize::Factorize;
use super::{Blocks, Layout, Needs, Routine, Stage, copy_lane};
use crate::runtime::{for_each, ranges, task_len};
use crate::simd::{Backend, Pooled};
use crate::{Error, Form, Gaussians, Result, memory};

#[derive(Clone, Copy)]
pub(crate) struct Preparer {
    pub backend: Backend,
    pub layout: Layout,
    pub needs: Needs,
    factorize: Routine<(Form, Needs)>,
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
        let d = self.backend.dim as f64;
        8.0 + d * d * (1.5 + 0.02 * d)
    }

    /// Whole blocks of Gaussians that make one task, if each takes `extra` nanoseconds more.
    pub fn task_len(&self, extra: f64) -> usize {
        task_len(self.nanoseconds() + extra).next_multiple_of(self.backend.width)
    }

    pub fn unset(&self, len: usize) -> Blocks {
        Blocks::unset(len, self.backend.width, self.layout.slots(self.needs))
    }

    /// Prepares the Gaussians `index(0..len)` into `out`, on this thread. Returns whether all were valid.
    pub fn fill(&self, gaussians: &Gaussians, len: usize, index: impl Fn(usize) -> usize, out: &mut [f64]) -> bool {
        let width = self.backend.width;
        let mut points = Pooled::doubles(width * self.layout.slots(Needs::Nothing));
        let mut all_valid = true;
        for (lanes, block) in ranges(len, width).zip(out.chunks_mut(width * self.layout.slots(self.needs))) {
            let index = |lane: usize| index((lanes.start + lane).min(lanes.end - 1));
            let target = if self.needs == Needs::Nothing { &mut *block } else { &mut *points };
            if lanes.len() == 1 && width > 1 {
                self.layout.put_everywhere(target, width, gaussians.mean(index(0)), gaussians.matrix(index(0)));
            } else {
                for lane in 0..width {
                    let i = index(lane);
                    self.layout.put(target, width, lane, gaussians.mean(i), gaussians.matrix(i));
                }
            }
            if self.needs != Needs::Nothing
                && !self.factorize.once((gaussians.form(), self.needs), [&points, &[]], block)
            {
                let may_be_singular = self.needs == Needs::Factor && gaussians.form() == Form::Covariance;
                all_valid &= may_be_singular && self.refill_singular(gaussians, &index, &mut points, block);
            }
        }
        all_valid
    }

    /// Prepares the failed lanes again, from roots of their covariances.
    #[cold]
    fn refill_singular(
        &self,
        gaussians: &Gaussians,
        index: &dyn Fn(usize) -> usize,
        points: &mut [f64],
        block: &mut [f64],
    ) -> bool {
        let (d, width) = (self.backend.dim, self.backend.width);
        let mut rescued = Vec::new();
        for lane in (0..width).filter(|&lane| block[lane].is_nan() && surface_defect(gaussians, index(lane)).is_none())
        {
            if let Some(root) = semidefinite_root(gaussians.matrix(index(lane)), d) {
                self.layout.put(points, width, lane, gaussians.mean(index(lane)), &root);
                rescued.push(lane);
            }
        }
        let mut again = Pooled::doubles(block.len());
        self.factorize.once((Form::Root, Needs::Factor), [points, &[]], &mut again);
        for lane in rescued {
            copy_lane((&again, lane), (block, lane), width, 0..self.layout.slots(self.needs));
        }
        block[..width].iter().all(|status| !status.is_nan())
    }

    /// The Gaussians `index(0..len)`, prepared on this thread. See [`explain`](Self::explain) for the error.
    pub fn some(&self, gaussians: &Gaussians, len: usize, index: impl Fn(usize) -> usize) -> Result<Blocks> {
        let mut blocks = self.unset(len);
        if self.fill(gaussians, len, index, blocks.values_mut()) { Ok(blocks) } else { Err(UNEXPLAINED) }
    }

    /// The Gaussians that stand at these positions when the batch is paired with another.
    pub fn paired(&self, gaussians: &Gaussians, positions: Range<usize>) -> Result<Blocks> {
        self.some(gaussians, positions.len(), |k| gaussians.paired(positions.start + k))
    }

    /// The Gaussians `index(0..len)`, prepared on all threads.
    pub fn many(
        &self,
        gaussians: &Gaussians,
        argument: &'static str,
        len: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Result<Blocks> {
        let mut blocks = self.unset(len);
        let (slots, step) = (blocks.slots, memory::whole_pages(self.task_len(0.0), len, blocks.slots));
        let outcome = for_each(ranges(len, step).zip(blocks.values_mut().chunks_mut(step * slots)), |(part, out)| {
            if self.fill(gaussians, part.len(), |k| index(part.start + k), out) { Ok(()) } else { Err(UNEXPLAINED) }
        });
        self.explain(outcome, &[(gaussians, argument)]).map(|()| blocks)
    }

    pub fn all(&self, gaussians: &Gaussians, argument: &'static str) -> Result<Blocks> {
        self.many(gaussians, argument, gaussians.len(), |i| i)
    }

    pub fn validity(&self, gaussians: &Gaussians) -> Result<Vec<bool>> {
        let (mut valid, step) = (memory::filled(gaussians.len(), false), self.task_len(0.0));
        for_each(valid.chunks_mut(step).enumerate(), |(task, valid)| {
            let mut blocks = self.unset(valid.len());
            self.fill(gaussians, valid.len(), |k| task * step + k, blocks.values_mut());
            valid.iter_mut().enumerate().for_each(|(k, valid)| *valid = !blocks.get(k, 0).is_nan());
            Ok(())
        })?;
        Ok(valid)
    }

    pub fn check(&self, gaussians: &Gaussians, argument: &'static str) -> Result<()> {
        let valid = self.validity(gaussians)?;
        report(gaussians, argument, (0..valid.len()).filter(|&i| !valid[i]))
    }

    /// A task that meets an invalid Gaussian sees only its own part. This finds the first, and counts them all.
    pub fn explain<T>(&self, outcome: Result<T>, arguments: &[(&Gaussians, &'static str)]) -> Result<T> {
        if matches!(outcome, Err(Error::InvalidGaussian { .. })) {
            arguments.iter().try_for_each(|(gaussians, argument)| self.check(gaussians, argument))?;
        }
        outcome
    }

    /// Runs a stage that writes a point on each Gaussian.
    pub fn map<S: Stage<Setting: Sync>>(
        &self,
        gaussians: &Gaussians,
        argument: &'static str,
        form: Form,
        setting: S::Setting,
    ) -> Result<Gaussians<'static>> {
        let routine = Routine::new::<S>(self.backend);
        let outcome = self.points(form, gaussians.len(), self.nanoseconds(), |lanes, out| {
            routine.once(setting, [self.paired(gaussians, lanes)?.block(0), &[]], out);
            Ok(())
        });
        self.explain(outcome, &[(gaussians, argument)])
    }

    /// Collects `len` points, which `write` puts into one block at a time.
    pub fn points(
        &self,
        form: Form,
        len: usize,
        nanoseconds: f64,
        write: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Gaussians<'static>> {
        let (d, width, step) = (self.backend.dim, self.backend.width, self.task_len(nanoseconds));
        let mut points = Gaussians::zeros(form, d, len);
        for_each(ranges(len, step).zip(points.chunks_mut(step)), |(part, (vectors, matrices))| {
            let mut block = Pooled::doubles(width * self.layout.slots(Needs::Nothing));
            let mut slots = vectors.chunks_mut(d).zip(matrices.chunks_mut(d * d));
            for lanes in ranges(part.len(), width) {
                write(part.start + lanes.start..part.start + lanes.end, &mut block)?;
                for (lane, (vector, matrix)) in (0..width).zip(&mut slots) {
                    self.layout.take(&block, width, lane, vector, matrix);
                }
            }
            Ok(())
        })?;
        Ok(points)
    }
}

/// It reaches a user only if the input changes while the call runs.
const UNEXPLAINED: Error =
    Error::InvalidGaussian { argument: "gaussians", index: 0, count: 1, total: 1, defect: crate::Defect::Singular };
