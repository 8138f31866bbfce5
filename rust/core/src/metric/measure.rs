//! How a number is computed for a pair of normals.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use super::product::Factors;
use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Backend, Dim, Real};
use crate::stage::{In, Nothing, Out, Routine, Stage, Value, record};

/// The relative error that a fast stage may estimate for itself. Results are promised to 1e-10.
pub(crate) const TOLERANCE: f64 = 2e-11;

/// Anything that the batch drivers can compute for a pair.
pub(crate) struct Measure {
    pub needs: Needs,
    pub stages: fn(Backend) -> Stages,
    /// Roughly what a pair takes, to size tasks by: so many times d²(1 + d/40) nanoseconds, given d.
    pub effort: fn(f64) -> f64,
    /// The dimensions at which a [wide](Backend::widened) back end is the faster.
    pub wide_at: Option<RangeInclusive<usize>>,
    /// How all pairs of two sets are one matrix product, if they are.
    pub product: Option<Factors>,
    /// What has failed to converge when the last stage gives NaN. Otherwise the pair is beyond double precision.
    pub iteration: Option<&'static str>,
    /// Without one, diagonal Gaussians are taken as full ones.
    pub diagonal: Option<DiagonalMeasure>,
}

/// The same number between diagonal Gaussians, in O(d).
pub(crate) struct DiagonalMeasure {
    /// Below this, the stages for full matrices are the faster.
    pub from_dim: usize,
    pub stages: fn(Backend) -> Stages<DiagonalNormal>,
    pub nanoseconds_per_axis: f64,
    pub product: Option<Factors<DiagonalNormal>>,
}

impl Measure {
    pub fn diagonal_at(&self, dim: usize) -> Option<&DiagonalMeasure> {
        self.diagonal.as_ref().filter(|diagonal| dim >= diagonal.from_dim)
    }

    pub fn nanoseconds(&self, dim: usize) -> f64 {
        let d = dim as f64;
        (self.effort)(d) * d * d * (1.0 + d / 40.0)
    }
}

pub(crate) type ValueRoutine<R = Normal> = Routine<R, R, Value>;

pub(crate) enum Stages<R = Normal> {
    /// One stage, whose word is final.
    Whole(ValueRoutine<R>),
    /// The fast stage estimates its own rounding error, and gives NaN where that is too large. Those pairs start again
    /// in the careful stage, whose back end is never wide.
    Checked { fast: ValueRoutine<R>, careful: ValueRoutine<R> },
    /// An iteration, whose slowest lanes pause and go on beside other slow ones.
    Resumable { begin: Routine<R, R, Paused>, resumption: Resumption },
    /// Each pair is summarised, by the careful stage where the fast one doubts itself, and then climbs a ladder.
    Summarised { fast: SummaryRoutine<R>, careful: SummaryRoutine<R>, ladder: Ladder },
}

impl<R> Clone for Stages<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Stages<R> {}

impl Stages<DiagonalNormal> {
    pub fn whole_on_axes<F: DiagonalFormula>(backend: Backend) -> Self {
        Self::Whole(Routine::new::<OnAxes<F>>(backend))
    }

    pub fn checked_on_axes<Fast: DiagonalFormula, Careful: DiagonalFormula>(backend: Backend) -> Self {
        Self::Checked { fast: Routine::new::<OnAxes<Fast>>(backend), careful: Routine::new::<OnAxes<Careful>>(backend) }
    }
}

impl Stages {
    pub fn checked<Fast: Formula, Careful: Formula>(backend: Backend) -> Self {
        Self::Checked { fast: Routine::new::<Fast>(backend), careful: Routine::new::<Careful>(backend.narrowed()) }
    }
}

record! {
    /// An iteration that has finished or paused.
    pub(crate) struct Paused {
        /// NaN until it has finished.
        value: Scalar,
        /// In which queue it waits, counting from 1. It is 0 once it has finished.
        queue: Scalar,
        state: Rest,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Resumption {
    /// The slots of a [`Paused`] record, with its state.
    pub slots: usize,
    /// Its setting is whether to run to the end.
    pub routine: Routine<Paused, Nothing, Paused, bool>,
}

impl Resumption {
    pub const QUEUES: usize = 2;
}

record! {
    /// All that a measure needs of a pair.
    pub(crate) struct Summary {
        /// Not finite if the values are not to be trusted. Otherwise zero, until a rung leaves a note here.
        status: Scalar,
        values: Rest,
    }
}

record! {
    /// What a rung of a [`Ladder`] makes of a summary.
    pub(crate) struct Attempt {
        /// Not finite if the rung is too low.
        value: Scalar,
        /// Then, the size that is likely to do.
        needed: Scalar,
        /// And a finite number for the next rung to read.
        note: Scalar,
    }
}

pub(crate) type SummaryRoutine<R = Normal> = Routine<R, R, Summary>;
/// Its setting is the dimension of the pairs. It must be quick on a summary of zeros.
pub(crate) type RungRoutine = Routine<Summary, Nothing, Attempt, usize>;

/// Problems of rising size that stand in for a pair. The top rung has the pair's own size, and its word is final.
#[derive(Clone, Copy)]
pub(crate) struct Ladder {
    /// That of the pairs.
    pub backend: Backend,
    /// The slots of a [`Summary`], with its values.
    pub slots: usize,
    /// Of the rungs below the top.
    pub sizes: &'static [usize],
    pub routine: fn(Backend) -> RungRoutine,
}

impl Ladder {
    pub fn backend_of(&self, rung: usize) -> Backend {
        self.backend.resized(self.sizes.get(rung).copied().unwrap_or(self.backend.dim))
    }
}

/// A stage from two normals to a number, which is NaN where it has no answer.
pub(crate) trait Formula {
    /// See [`Stage::FIXED_UP_TO`].
    const FIXED_UP_TO: usize;
    /// See [`Stage::WIDE`].
    const WIDE: bool = false;

    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V;
}

impl<F: Formula> Stage for F {
    type First = Normal;
    type Second = Normal;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = F::FIXED_UP_TO;
    const WIDE: bool = F::WIDE;

    #[inline(always)]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), mut out: Out<Value, V, D>) {
        // A bounds check after the formula would let LLVM sink its end below that, one vector after another.
        let slot = out.value();
        *slot = F::value(a, b);
    }
}

/// A [`Formula`] for diagonal normals.
pub(crate) trait DiagonalFormula {
    fn on_axes<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> V;
}

struct OnAxes<F>(PhantomData<F>);

impl<F: DiagonalFormula> Stage for OnAxes<F> {
    type First = DiagonalNormal;
    type Second = DiagonalNormal;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn run<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        (): (),
        mut out: Out<Value, V, D>,
    ) {
        *out.value() = F::on_axes(a, b);
    }
}
