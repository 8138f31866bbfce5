//! Stages, and their compiled copies.

use std::marker::PhantomData;
use std::ops::DerefMut;

use super::blocks::{Blocks, Source};
use super::field::Record;
use super::record::{In, Out};
use crate::simd::{Backend, Dim, Mask, Real, Visitor, as_lanes, as_lanes_mut, simd};

/// A computation from one or two records to another, whose first slot is not finite where it failed.
pub(crate) trait Stage {
    type First: Record;
    type Second: Record;
    type Output: Record;
    type Setting: Copy;
    /// See [`Visitor::FIXED_UP_TO`].
    const FIXED_UP_TO: usize;
    /// See [`Visitor::WIDE`].
    const WIDE: bool = false;

    fn run<V: Real, D: Dim>(
        first: In<Self::First, V, D>,
        second: In<Self::Second, V, D>,
        setting: Self::Setting,
        out: Out<Self::Output, V, D>,
    );

    /// As a method, this loop lands in the codegen unit of its stage, where the stage can be inlined into it.
    #[simd]
    fn run_blocks<V: Real, D: Dim>(call: Call<V>, d: D, setting: Self::Setting) -> bool {
        let Call { first, second, steps, out, out_slots, count } = call;
        let mut failed = V::Mask::splat(false);
        for block in 0..count {
            let out = &mut out[block * out_slots..][..out_slots];
            let first = In::new(d, &first[block * steps[0]..]);
            let second = In::new(d, &second[block * steps[1]..]);
            Self::run(first, second, setting, Out::new(d, out));
            failed = failed | !out[0].is_finite();
        }
        !failed.any()
    }
}

/// The memory of `count` runs of a stage, in doubles or in lanes.
pub(crate) struct Call<'a, T> {
    first: &'a [T],
    second: &'a [T],
    steps: [usize; 2],
    out: &'a mut [T],
    out_slots: usize,
    count: usize,
}

impl<V: Real> fearless_simd::ExtractToken for Call<'_, V> {
    type S = V::S;

    #[inline(always)]
    fn token(&self) -> V::S {
        V::zero().token()
    }
}

type Run<T> = fn(Call<f64>, usize, T) -> bool;

/// A stage from the records `A` and `B` to `O`, with the setting `T`, compiled for one back end.
pub(crate) struct Routine<A, B, O, T = ()> {
    dim: usize,
    run: Run<T>,
    records: PhantomData<(A, B, O)>,
}

impl<A, B, O, T> Clone for Routine<A, B, O, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, B, O, T> Copy for Routine<A, B, O, T> {}

impl<A: Record, B: Record, O: Record, T: Copy> Routine<A, B, O, T> {
    pub fn new<S: Stage<First = A, Second = B, Output = O, Setting = T>>(backend: Backend) -> Self {
        // Whatever a static names is compiled, used or not, and the metrics' stages would take minutes.
        if const { cfg!(test) } {
            unimplemented!("stages are left out of the unit tests: test them through the public API");
        }
        Self { dim: backend.dim, run: backend.visit::<Compile<S>>(), records: PhantomData }
    }

    /// Runs the stage on one block of each input. Returns whether every lane succeeded.
    #[inline]
    pub fn once(
        &self,
        first: Source<A>,
        second: Source<B>,
        setting: T,
        out: &mut Blocks<O, impl DerefMut<Target = [f64]>>,
    ) -> bool {
        self.repeatedly(1, first, second, setting, out)
    }

    /// The same on `count` blocks.
    #[inline]
    pub fn repeatedly(
        &self,
        count: usize,
        first: Source<A>,
        second: Source<B>,
        setting: T,
        out: &mut Blocks<O, impl DerefMut<Target = [f64]>>,
    ) -> bool {
        let (steps, out_slots) = ([first.step, second.step], out.slots);
        let call = Call { first: first.values, second: second.values, steps, out: out.values_mut(), out_slots, count };
        (self.run)(call, self.dim, setting)
    }
}

struct Compile<S>(PhantomData<S>);

impl<S: Stage> Visitor for Compile<S> {
    type Output = Run<S::Setting>;
    const FIXED_UP_TO: usize = S::FIXED_UP_TO;
    const WIDE: bool = S::WIDE;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |Call { first, second, steps, out, out_slots, count }, dim, setting| {
            let (first, second, out) = (as_lanes::<V>(first), as_lanes(second), as_lanes_mut(out));
            let steps = [steps[0] / V::WIDTH, steps[1] / V::WIDTH];
            S::run_blocks(Call { first, second, steps, out, out_slots, count }, D::new(dim), setting)
        }
    }
}
