//! The bridge from code that is generic over lanes to code that is compiled once.

use std::marker::PhantomData;

use super::Normal;
use crate::simd::{Backend, Dim, Mask, Real, Visitor, as_lanes, as_lanes_mut, simd};

/// A computation from one or two records to another, whose first slot is not finite where it failed.
pub(crate) trait Stage {
    type Setting: Copy;
    /// See [`Visitor::FIXED_UP_TO`].
    const FIXED_UP_TO: usize;
    /// See [`Visitor::WIDE`].
    const WIDE: bool = false;

    fn run<V: Real, D: Dim>(first: Normal<V, D>, second: &[V], setting: Self::Setting, out: &mut [V]);
}

type Run<T> = fn(usize, T, usize, [&[f64]; 2], [usize; 2], &mut [f64]) -> bool;

/// A stage, compiled for one back end.
#[derive(Clone, Copy)]
pub(crate) struct Routine<T> {
    dim: usize,
    run: Run<T>,
}

impl<T: Copy> Routine<T> {
    pub fn new<S: Stage<Setting = T>>(backend: Backend) -> Self {
        Self { dim: backend.dim, run: backend.visit::<Compile<S>>() }
    }

    /// Runs the stage on one block of each input. Returns whether every lane succeeded.
    #[inline]
    pub fn once(&self, setting: T, inputs: [&[f64]; 2], out: &mut [f64]) -> bool {
        (self.run)(self.dim, setting, 1, inputs, [0, 0], out)
    }

    /// Runs the stage on `count` blocks that lie `steps` slots apart; a step of 0 repeats a block.
    #[inline]
    pub fn repeatedly(
        &self,
        setting: T,
        count: usize,
        inputs: [&[f64]; 2],
        steps: [usize; 2],
        out: &mut [f64],
    ) -> bool {
        (self.run)(self.dim, setting, count, inputs, steps, out)
    }
}

struct Compile<S>(PhantomData<S>);

impl<S: Stage> Visitor for Compile<S> {
    type Output = Run<S::Setting>;
    const FIXED_UP_TO: usize = S::FIXED_UP_TO;
    const WIDE: bool = S::WIDE;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |dim, setting, count, [first, second], steps, out| {
            let first = Normal::new(D::new(dim), as_lanes::<V>(first));
            run_blocks::<S, V, D>(first, as_lanes(second), setting, count, steps, as_lanes_mut(out))
        }
    }
}

#[simd]
fn run_blocks<S: Stage, V: Real, D: Dim>(
    first: Normal<V, D>,
    second: &[V],
    setting: S::Setting,
    count: usize,
    steps: [usize; 2],
    out: &mut [V],
) -> bool {
    // Most stages write one slot, and a division would take as long as the cheapest do.
    let out_slots = if out.len() == count { 1 } else { out.len() / count };
    let mut failed = V::Mask::splat(false);
    for (block, out) in out.chunks_exact_mut(out_slots).enumerate() {
        S::run(Normal::new(first.d, &first.slots[block * steps[0]..]), &second[block * steps[1]..], setting, out);
        failed = failed | !out[0].is_finite();
    }
    !failed.any()
}
