//! One measure, ready to run on prepared Gaussians.

use super::evaluator::{Evaluator, RUN};
use crate::metric::{Measure, Recipe};
use crate::prepared::Preparer;
use crate::runtime::task_len;
use crate::simd::Backend;
use crate::{Error, Metric, Result};

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub measure: Measure,
    pub preparer: Preparer,
    pub(super) recipe: Recipe,
}

/// A pair without a distance.
pub(crate) struct Failure {
    pub pair: (usize, usize),
    pub(super) unconverged: bool,
}

impl Failure {
    /// The error, with the pair under the name that its caller knows it by.
    pub fn named(&self, name: impl std::fmt::Debug) -> Error {
        if self.unconverged {
            Error::NotConverged(format!("the Fisher-Rao distance of pair {name:?}"))
        } else {
            Error::OutOfRange(format!("pair {name:?} is too far apart for double precision"))
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.named(failure.pair)
    }
}

pub(crate) type Outcome = std::result::Result<(), Failure>;

impl Kernel {
    pub fn new(measure: Measure, dim: usize) -> Result<Self> {
        Self::for_runs(measure, dim, 1)
    }

    /// The fastest kernel for runs of about `len` adjacent pairs. Only its own stages can read what it prepares.
    pub fn for_runs(measure: Measure, dim: usize, len: usize) -> Result<Self> {
        let mut backend = Backend::new(dim)?;
        let spare_lanes = len.wrapping_neg() % (2 * backend.width);
        if measure.gains_from_width(dim) && len > 8 * spare_lanes {
            backend = backend.widened();
        }
        let recipe = measure.recipe(backend);
        Ok(Self { measure, preparer: Preparer::on(backend, recipe.needs), recipe })
    }

    pub fn of(metric: Metric, dim: usize) -> Result<Self> {
        Self::new(Measure::Gaussian(metric), dim)
    }

    pub fn width(&self) -> usize {
        self.preparer.backend.width
    }

    /// Roughly what one pair takes.
    pub fn nanoseconds(&self) -> f64 {
        self.recipe.nanoseconds
    }

    /// The same for a pair from a list.
    pub fn gathered_nanoseconds(&self) -> f64 {
        self.recipe.nanoseconds + self.preparer.nanoseconds() / 2.0
    }

    /// A much cheaper kernel that is never above this one, and reads the same prepared Gaussians.
    pub fn screen(&self) -> Result<Option<Self>> {
        let costly = self.measure == Measure::Gaussian(Metric::FisherRao) && self.preparer.backend.dim > 1;
        costly.then(|| Self::of(Metric::CalvoOller, self.preparer.backend.dim)).transpose()
    }

    /// The rows and columns of a tile whose columns stay in the cache, and are enough to pay for spreading a row.
    pub fn tile_shape(&self) -> (usize, usize) {
        let (width, pairs) = (self.width(), task_len(self.nanoseconds()));
        let in_cache = (1 << 16) / self.preparer.layout.slots(self.recipe.needs);
        let columns = pairs.min(in_cache).clamp(if width == 1 { 1 } else { 8 * width }, RUN).next_multiple_of(width);
        // A few rows more pay for the scratch of a large dimension.
        ((pairs / columns).max((64 * pairs / columns).min(16)).clamp(1, 64), columns)
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self)
    }
}
