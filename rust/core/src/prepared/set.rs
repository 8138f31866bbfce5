//! Prepared Gaussians that take little more room than their input.

use std::ops::{Deref, Range};

use super::diagonal::DiagonalNormal;
use super::normal::Normal;
use super::preparer::Preparer;
use crate::gaussians::{Argument, Form, Gaussians};
use crate::stage::Blocks;
use crate::{Result, memory};

/// Below this dimension a full record is small, and making it again for each tile would cost more than it saves.
const COMPACT_FROM: usize = 9;

pub(crate) enum Set {
    Full(Blocks<Normal>),
    Diagonal(Blocks<DiagonalNormal>),
    /// Row-major means, and a block with the one covariance in every lane.
    Tied {
        means: Vec<f64>,
        shared: Blocks<Normal>,
    },
}

impl Set {
    /// Whether [`new`](Self::new) keeps a long batch like this in less than full records.
    pub fn is_compact(gaussians: &Gaussians) -> bool {
        gaussians.dim() >= COMPACT_FROM && (gaussians.form() == Form::Diagonal || gaussians.is_tied())
    }

    /// The Gaussians `index(0..len)`, for stages that take full matrices.
    pub fn new(
        preparer: &Preparer,
        argument: Argument,
        len: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        let d = argument.dim();
        if Self::is_compact(&argument) && argument.form() == Form::Diagonal {
            return Self::diagonal(&Preparer::on(preparer.backend.in_lanes(), preparer.needs), argument, len, index);
        }
        if !Self::is_compact(&argument) || len <= preparer.layout.width {
            return preparer.many(argument, len, index).map(Self::Full);
        }
        let mut means = memory::zeros::<f64>(len * d);
        means.chunks_mut(d).enumerate().for_each(|(k, mean)| mean.copy_from_slice(argument.mean(index(k))));
        if !means.iter().all(|x| x.is_finite()) {
            return Err(preparer.refusal(argument));
        }
        Ok(Self::Tied { means, shared: preparer.some(argument, 1, index)? })
    }

    /// The same of a diagonal batch, for stages that take its diagonals.
    pub fn diagonal(
        preparer: &Preparer,
        argument: Argument,
        len: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        preparer.many_diagonal(argument, len, index).map(Self::Diagonal)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Full(blocks) => blocks.len,
            Self::Diagonal(blocks) => blocks.len,
            Self::Tied { means, shared } => means.len() / shared.layout.dim,
        }
    }

    #[inline]
    pub fn mean(&self, index: usize, axis: usize) -> f64 {
        match self {
            Self::Full(blocks) => blocks.lane(index).entry(Normal::mean(), axis),
            Self::Diagonal(blocks) => blocks.lane(index).entry(DiagonalNormal::mean(), axis),
            Self::Tied { means, shared } => means[index * shared.layout.dim + axis],
        }
    }

    /// The standard deviation of one coordinate.
    #[inline]
    pub fn deviation(&self, index: usize, axis: usize) -> f64 {
        match self {
            Self::Full(blocks) => blocks.lane(index).deviation(axis),
            Self::Diagonal(blocks) => blocks.lane(index).entry(DiagonalNormal::deviations(), axis),
            Self::Tied { shared, .. } => shared.lane(0).deviation(axis),
        }
    }

    /// ½ log det Σ
    #[inline]
    pub fn half_log_det(&self, index: usize) -> f64 {
        match self {
            Self::Full(blocks) => blocks.lane(index).get(Normal::half_log_det()),
            Self::Diagonal(blocks) => blocks.lane(index).get(DiagonalNormal::half_log_det()),
            Self::Tied { shared, .. } => shared.lane(0).get(Normal::half_log_det()),
        }
    }

    /// Panics unless the set was made by [`diagonal`](Self::diagonal).
    pub fn diagonals(&self) -> &Blocks<DiagonalNormal> {
        let Self::Diagonal(blocks) = self else { unreachable!("a diagonal kernel reads only the sets that it made") };
        blocks
    }

    /// Full records that include those at `places`, and the place of the first of them.
    #[inline]
    pub fn window(&self, preparer: &Preparer, places: Range<usize>) -> (Window<'_>, usize) {
        let window = self.listed(preparer, places.len(), |k| places.start + k);
        let first = if window.is_whole() { 0 } else { places.start };
        (window, first)
    }

    /// The whole set if it is full, and otherwise full records of the Gaussians `index(0..len)`.
    #[inline]
    pub fn listed(&self, preparer: &Preparer, len: usize, index: impl Fn(usize) -> usize) -> Window<'_> {
        let lanes = || (0..len.next_multiple_of(preparer.layout.width)).map(|lane| (lane, index(lane.min(len - 1))));
        match self {
            Self::Full(blocks) => Window::Whole(blocks),
            Self::Diagonal(blocks) => {
                let mut chosen = Blocks::unset(len, preparer.layout);
                lanes().for_each(|(lane, index)| chosen.lane_mut(lane).copy_from(&blocks.lane(index)));
                let mut full = preparer.unset(len);
                preparer.expand(&chosen, &mut full);
                Window::Part(full)
            }
            Self::Tied { means, shared } => {
                let d = preparer.layout.dim;
                let mut full = preparer.unset(len);
                full.values_mut()
                    .chunks_mut(shared.values().len())
                    .for_each(|block| block.copy_from_slice(shared.values()));
                lanes().for_each(|(lane, index)| full.lane_mut(lane).put(Normal::mean(), &means[index * d..][..d]));
                Window::Part(full)
            }
        }
    }
}

/// Full records of a set.
pub(crate) enum Window<'a> {
    Whole(&'a Blocks<Normal>),
    Part(Blocks<Normal>),
}

impl Window<'_> {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(_))
    }
}

impl Deref for Window<'_> {
    type Target = Blocks<Normal>;

    #[inline]
    fn deref(&self) -> &Blocks<Normal> {
        match self {
            Self::Whole(blocks) => blocks,
            Self::Part(blocks) => blocks,
        }
    }
}
