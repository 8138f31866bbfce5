//! The two arguments of a call along curves.

use crate::gaussians::Argument;
use crate::metric::fisher_rao::UPPER_BOUND;
use crate::prepared::{Needs, Normal, Preparer};
use crate::simd::Backend;
use crate::stage::Blocks;
use crate::{Error, Gaussians, Result};

/// Gaussians, each paired with another or with a velocity.
pub(super) struct Ends<'a> {
    pub a: Argument<'a>,
    pub b: Argument<'a>,
    /// How many pairs they make.
    pub len: usize,
    pub preparer: Preparer,
}

impl<'a> Ends<'a> {
    /// Each pair has work for `lanes_each` lanes.
    pub fn new(a: &'a Gaussians<'a>, b: &'a Gaussians<'a>, lanes_each: usize, needs: Needs) -> Result<Self> {
        let len = a.pair_count(b)?;
        let backend = Backend::new(a.dim())?.for_count(len.saturating_mul(lanes_each));
        Ok(Self { a: a.named("a"), b: b.named("b"), len, preparer: Preparer::on(backend, needs) })
    }

    /// Roughly what solving the dearest curve takes.
    pub fn solver_nanoseconds(&self) -> f64 {
        // The bound's estimate is that of a solve without compression.
        UPPER_BOUND.nanoseconds(self.a.dim())
    }

    /// A block with one end of the pair `pair(lane)` in each of so many lanes.
    pub fn prepare(&self, end: Argument, lanes: usize, pair: impl Fn(usize) -> usize) -> Result<Blocks<Normal>> {
        self.preparer.some(end, lanes, |lane| end.paired(pair(lane)))
    }

    pub fn indices(&self, pair: usize) -> (usize, usize) {
        (self.a.paired(pair), self.b.paired(pair))
    }

    /// A status is NaN where the solver did not converge, and infinite where the pair is out of range.
    pub fn require_solved(&self, statuses: &[f64], pair: impl Fn(usize) -> usize) -> Result<()> {
        let Some(lane) = statuses.iter().position(|status| !status.is_finite()) else { return Ok(()) };
        let unconverged = statuses[lane].is_nan().then_some("the Fisher-Rao geodesic");
        Err(Error::of_pair(unconverged, pair(lane), self.indices(pair(lane))))
    }
}
