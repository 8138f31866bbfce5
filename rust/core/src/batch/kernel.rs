//! One measure, ready to run on prepared Gaussians.

use std::fmt::Debug;

use crate::metric::{Definition, Measure, Stages};
use crate::prepared::Preparer;
use crate::runtime::task_len;
use crate::simd::Backend;
use crate::{Error, Result};

/// The most pairs that a stage is run on at once.
pub(super) const RUN: usize = 1024;
/// Roughly the doubles that stay in the second-level cache.
const CACHED_DOUBLES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub measure: &'static Measure,
    pub preparer: Preparer,
    pub(super) stages: Stages,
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
    pub fn new(measure: &'static Measure, dim: usize) -> Result<Self> {
        Ok(Self::on(Backend::new(dim)?, measure))
    }

    /// The fastest kernel for runs of about `len` adjacent pairs. Only its own stages can read what it prepares.
    pub fn for_runs(measure: &'static Measure, dim: usize, len: usize) -> Result<Self> {
        let mut backend = Backend::new(dim)?.for_count(len);
        let spare_lanes = len.wrapping_neg() % (2 * backend.width);
        if measure.wide_at.as_ref().is_some_and(|dims| dims.contains(&dim)) && len > 8 * spare_lanes {
            backend = backend.widened();
        }
        Ok(Self::on(backend, measure))
    }

    fn on(backend: Backend, measure: &'static Measure) -> Self {
        Self { measure, preparer: Preparer::on(backend, measure.needs), stages: (measure.stages)(backend) }
    }

    /// The kernel of a metric's [screen](Definition::screen), which reads the same prepared Gaussians as its own.
    pub fn screening(metric: &'static Definition, dim: usize) -> Result<Option<Self>> {
        metric.screen.filter(|_| dim > 1).map(|screen| Self::new(screen, dim)).transpose()
    }

    pub fn dim(&self) -> usize {
        self.preparer.backend.dim
    }

    pub fn width(&self) -> usize {
        self.preparer.backend.width
    }

    /// Roughly what one pair takes.
    pub fn nanoseconds(&self) -> f64 {
        self.measure.nanoseconds(self.dim())
    }

    /// The same for a pair from a list.
    pub fn gathered_nanoseconds(&self) -> f64 {
        self.nanoseconds() + self.preparer.nanoseconds() / 2.0
    }

    /// The rows and columns of a tile whose columns stay in the cache, and are enough to pay for copying a row into
    /// every lane.
    pub fn tile_shape(&self) -> (usize, usize) {
        let width = self.width();
        let pairs = task_len(self.nanoseconds());
        let fewest = if width == 1 { 1 } else { 8 * width };
        let columns = pairs.min(CACHED_DOUBLES / self.preparer.slots()).clamp(fewest, RUN).next_multiple_of(width);
        // A few rows more pay for the scratch of a large dimension.
        ((pairs / columns).max((64 * pairs / columns).min(16)).clamp(1, 64), columns)
    }

    /// The failure of a pair whose last stage gave a value that is not finite.
    pub(super) fn failure(&self, pair: (usize, usize), value: f64) -> Failure {
        Failure { pair, unconverged: self.measure.iteration.filter(|_| value.is_nan()) }
    }
}
