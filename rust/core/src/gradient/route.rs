//! What the drivers of gradients need of a way to differentiate pairs.

use std::ops::Range;

use crate::batch::Operand;
use crate::gaussians::Argument;
use crate::metric::Definition;
use crate::prepared::Preparer;
use crate::stage::{Blocks, Source};
use crate::{Error, Result, memory};

/// Derivatives by the arrays of a batch, row-major and with one item after another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gradient {
    /// By the means.
    pub means: Vec<f64>,
    /// By the matrices, in their [`Form`](crate::Form). They are symmetric for covariances and precisions, lower
    /// triangular for Cholesky factors, and d numbers for variances.
    pub matrices: Vec<f64>,
}

/// Some items of a [`Gradient`].
pub(super) struct Part<'a> {
    pub means: &'a mut [f64],
    pub matrices: &'a mut [f64],
}

impl Gradient {
    pub(super) fn zeros(argument: Argument, len: usize) -> Self {
        let zeros = |size: usize| memory::zeros(len.saturating_mul(size));
        Self { means: zeros(argument.dim()), matrices: zeros(argument.form().matrix_len(argument.dim())) }
    }

    pub(super) fn whole(&mut self) -> Part<'_> {
        Part { means: &mut self.means, matrices: &mut self.matrices }
    }
}

impl<'a> Part<'a> {
    pub fn pieces(self, argument: Argument, step: usize) -> impl ExactSizeIterator<Item = Part<'a>> + Send + use<'a> {
        let (d, size) = (argument.dim(), argument.form().matrix_len(argument.dim()));
        self.means
            .chunks_mut(step * d)
            .zip(self.matrices.chunks_mut(step * size))
            .map(|(means, matrices)| Part { means, matrices })
    }

    pub fn require_finite(&self, argument: Argument, index: impl Fn(usize) -> usize) -> Result<()> {
        if self.means.iter().chain(&*self.matrices).fold(true, |all, x| all & x.is_finite()) {
            return Ok(());
        }
        let first_bad =
            |values: &[f64]| values.iter().position(|x| !x.is_finite()).map(|k| k * self.means.len() / values.len());
        let place = first_bad(self.means).or_else(|| first_bad(self.matrices)).unwrap_or(0);
        let index = index(place / argument.dim());
        Err(Error::out_of_range(format!(
            "the gradient at {}[{index}] is too large for double precision",
            argument.name
        )))
    }
}

/// What is differentiated.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Distance,
    Square,
    /// That of the metric's [`Derivative`](crate::metric::derivative::Derivative).
    Cost,
}

/// The arguments of a call.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub sides: [Argument<'a>; 2],
    pub metric: &'static Definition,
    pub target: Target,
}

impl Problem<'_> {
    /// The target, and its derivative by the cost. That is 0 between equal Gaussians.
    #[inline]
    pub fn of_cost(&self, cost: f64) -> (f64, f64) {
        let (distance, slope) = (self.metric.derivative.of_cost)(cost);
        match self.target {
            _ if cost == 0.0 => (0.0, 0.0),
            Target::Distance => (distance, slope / (distance + distance)),
            Target::Square => (distance * distance, slope),
            Target::Cost => (cost, 1.0),
        }
    }

    #[cold]
    pub fn failure(&self, cost: f64, label: impl std::fmt::Debug, pair: (usize, usize)) -> Error {
        Error::of_pair(self.metric.value.iteration.filter(|_| cost.is_nan()), label, pair)
    }
}

/// A block of pairs, differentiated.
pub(super) struct Solved<'a> {
    /// One for each lane, not finite where the pair failed.
    pub costs: &'a [f64],
    /// For each side, [`Route::row_len`] slots of lanes. They may be scaled, and added to others of the same Gaussian.
    pub rows: [&'a [f64]; 2],
}

impl Solved<'_> {
    /// The slots of one side, with each lane times its factor.
    pub fn scale(&self, side: usize, factors: &[f64], out: &mut [f64]) {
        for (out, slot) in out.chunks_exact_mut(factors.len()).zip(self.rows[side].chunks_exact(factors.len())) {
            out.iter_mut().zip(slot).zip(factors).for_each(|((out, value), factor)| *out = value * factor);
        }
    }

    #[inline]
    pub fn add_to(&self, row: &mut [f64], side: usize, lane: usize, factor: f64) {
        let width = self.costs.len();
        row.iter_mut().zip(self.rows[side].chunks_exact(width)).for_each(|(sum, slot)| *sum += factor * slot[lane]);
    }
}

pub(super) trait Route: Sync {
    type Operand: Operand;
    type Scratch;

    fn preparer(&self) -> &Preparer;
    /// Roughly what a pair takes.
    fn nanoseconds(&self) -> f64;
    fn row_len(&self) -> usize;
    fn scratch(&self) -> Self::Scratch;
    /// The Gaussians that stand at these positions when the batch is paired with another.
    fn prepare(&self, argument: Argument, positions: Range<usize>) -> Result<Blocks<Self::Operand>>;
    /// `pairs` has the indices of the lanes that are in use.
    fn solve<'s>(
        &self,
        blocks: [Source<Self::Operand>; 2],
        pairs: &[(usize, usize)],
        scratch: &'s mut Self::Scratch,
    ) -> Solved<'s>;
    /// From the slots of lanes that `write` fills for the Gaussians of a block to the derivatives by what was given.
    fn finish(
        &self,
        argument: Argument,
        positions: Range<usize>,
        block: Source<Self::Operand>,
        write: &dyn Fn(&mut [f64]),
        out: &mut Part,
    );
}
