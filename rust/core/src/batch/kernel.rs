//! One measure, ready to run on prepared Gaussians.

use std::fmt::Debug;
use std::ops::Range;

use crate::gaussians::{Argument, Form, Gaussians};
use crate::metric::{Definition, DiagonalMeasure, Measure, Stages};
use crate::prepared::{DiagonalNormal, Preparer, Set};
use crate::runtime::task_len;
use crate::simd::Backend;
use crate::stage::Record;
use crate::{Error, Result};

/// The most pairs that a stage is run on at once.
pub(super) const RUN: usize = 1024;
/// Roughly the doubles that stay in the second-level cache.
const CACHED_DOUBLES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub measure: &'static Measure,
    pub preparer: Preparer,
    pub(super) plan: Plan,
}

/// What a kernel's stages read.
#[derive(Clone, Copy)]
pub(super) enum Plan {
    Full(Stages),
    Diagonal(&'static DiagonalMeasure, Stages<DiagonalNormal>),
}

/// What the pairs of a call are made of.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub dim: usize,
    /// Whether both Gaussians of each are diagonal.
    pub diagonal: bool,
}

impl Operands {
    pub fn of(a: &Gaussians, b: &Gaussians) -> Self {
        Self { dim: a.dim(), diagonal: a.form() == Form::Diagonal && b.form() == Form::Diagonal }
    }
}

/// A pair without a distance.
pub(crate) struct Failure {
    /// Its places in the prepared sets.
    pub pair: (usize, usize),
    /// What did not converge, unless the pair is out of range.
    pub(super) unconverged: Option<&'static str>,
}

impl Failure {
    /// The error, with the pair at the indices that its caller knows it by.
    pub fn at(&self, pair: (usize, usize)) -> Error {
        self.labelled(pair, pair)
    }

    /// The same, where the message has another name for the pair.
    pub fn labelled(&self, label: impl Debug, pair: (usize, usize)) -> Error {
        Error::of_pair(self.unconverged, label, pair)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.at(failure.pair)
    }
}

pub(crate) type Outcome = std::result::Result<(), Failure>;

impl Kernel {
    pub fn new(measure: &'static Measure, operands: Operands) -> Result<Self> {
        Ok(Self::on(Backend::new(operands.dim)?, measure, operands))
    }

    /// The fastest kernel for runs of about `len` adjacent pairs. Only its own stages can read what it prepares.
    pub fn for_runs(measure: &'static Measure, operands: Operands, len: usize) -> Result<Self> {
        let dim = operands.dim;
        if operands.diagonal && measure.diagonal_at(dim).is_some() {
            return Self::new(measure, operands);
        }
        let mut backend = Backend::new(dim)?.for_count(len);
        let spare_lanes = len.wrapping_neg() % (2 * backend.width);
        if measure.wide_at.as_ref().is_some_and(|dims| dims.contains(&dim)) && len > 8 * spare_lanes {
            backend = backend.widened();
        }
        Ok(Self::on(backend, measure, operands))
    }

    fn on(backend: Backend, measure: &'static Measure, operands: Operands) -> Self {
        let (backend, plan) = match measure.diagonal_at(operands.dim) {
            Some(diagonal) if operands.diagonal => {
                (backend.in_lanes(), Plan::Diagonal(diagonal, (diagonal.stages)(backend.in_lanes())))
            }
            _ => (backend, Plan::Full((measure.stages)(backend))),
        };
        Self { measure, preparer: Preparer::on(backend, measure.needs), plan }
    }

    /// The kernel of a metric's [screen](Definition::screen), which reads the same prepared Gaussians as its own.
    pub fn screening(&self, metric: &'static Definition) -> Result<Option<Self>> {
        let operands = Operands { dim: self.dim(), diagonal: self.is_diagonal() };
        metric.screen.filter(|_| self.dim() > 1).map(|screen| Self::new(screen, operands)).transpose()
    }

    pub fn is_diagonal(&self) -> bool {
        matches!(self.plan, Plan::Diagonal(..))
    }

    /// The Gaussians `index(0..len)`, as this kernel reads them.
    pub fn prepare_some(&self, argument: Argument, len: usize, index: impl Fn(usize) -> usize + Sync) -> Result<Set> {
        match self.plan {
            Plan::Full(_) => Set::new(&self.preparer, argument, len, index),
            Plan::Diagonal(..) => Set::diagonal(&self.preparer, argument, len, index),
        }
    }

    /// Those that stand at these positions when the batch is paired with another.
    pub fn prepare_paired(&self, argument: Argument, positions: Range<usize>) -> Result<Set> {
        self.prepare_some(argument, positions.len(), |k| argument.paired(positions.start + k))
    }

    pub fn prepare(&self, argument: Argument) -> Result<Set> {
        self.prepare_some(argument, argument.len(), |index| index)
    }

    /// The slots of a Gaussian that a stage reads.
    pub fn slots(&self) -> usize {
        if self.is_diagonal() { DiagonalNormal::slots(self.preparer.layout) } else { self.preparer.slots() }
    }

    /// Roughly what preparing one Gaussian takes.
    pub fn preparing_nanoseconds(&self) -> f64 {
        if self.is_diagonal() { self.preparer.diagonal_nanoseconds() } else { self.preparer.nanoseconds() }
    }

    /// Whole blocks of Gaussians that make one task, if each is prepared and takes `extra` nanoseconds more.
    pub fn task_len(&self, extra: f64) -> usize {
        task_len(self.preparing_nanoseconds() + extra).next_multiple_of(self.width())
    }

    pub fn dim(&self) -> usize {
        self.preparer.backend.dim
    }

    pub fn width(&self) -> usize {
        self.preparer.backend.width
    }

    /// Roughly what one pair takes.
    pub fn nanoseconds(&self) -> f64 {
        match self.plan {
            Plan::Full(_) => self.measure.nanoseconds(self.dim()),
            // A pair's logarithms and roots take as long as a few coordinates.
            Plan::Diagonal(diagonal, _) => diagonal.nanoseconds_per_axis * (self.dim() + 8) as f64,
        }
    }

    /// The same for a pair from a list.
    pub fn gathered_nanoseconds(&self) -> f64 {
        self.nanoseconds() + self.preparing_nanoseconds() / 2.0
    }

    /// The rows and columns of a tile whose columns stay in the cache, and are enough to pay for copying a row into
    /// every lane.
    pub fn tile_shape(&self) -> (usize, usize) {
        let width = self.width();
        let pairs = task_len(self.nanoseconds());
        let fewest = if width == 1 { 1 } else { 8 * width };
        let columns = pairs.min(CACHED_DOUBLES / self.slots()).clamp(fewest, RUN).next_multiple_of(width);
        // A few rows more pay for the scratch of a large dimension.
        ((pairs / columns).max((64 * pairs / columns).min(16)).clamp(1, 64), columns)
    }

    /// The failure of a pair whose last stage gave a value that is not finite.
    pub(super) fn failure(&self, pair: (usize, usize), value: f64) -> Failure {
        Failure { pair, unconverged: self.measure.iteration.filter(|_| value.is_nan()) }
    }
}
