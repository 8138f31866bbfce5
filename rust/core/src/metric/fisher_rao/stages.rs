//! The search as stages. Far pairs take many more steps than near ones, so in a batch the slow lanes pause, and are
//! resumed beside other slow ones. That changes no result.

use std::f64::consts::SQRT_2;

use super::compression::COMPRESSED_FROM;
use super::fibre::Fibre;
use super::guess::guess;
use super::ladder;
use super::newton::iterates_alone;
use super::search::{Search, part_slots, shortest};
use super::stopping::Goal;
use crate::linalg::Vector;
use crate::metric::cone::hyperbolic;
use crate::metric::frame::Canonical;
use crate::metric::measure::{Formula, Paused, Resumption, Stages};
use crate::prepared::Normal;
use crate::simd::{Backend, Dim, Mask, Real, simd};
use crate::stage::{In, Layout, Nothing, Out, Record, Routine, Stage};

const FIXED_UP_TO: usize = 6;

pub(super) fn stages(backend: Backend) -> Stages {
    if backend.dim >= COMPRESSED_FROM {
        return ladder::stages(backend);
    }
    // A search pauses only where it has steps to take, and neighbours to hold up.
    if backend.dim == 1 || backend.width == 1 {
        return Stages::Whole(Routine::new::<Distance>(backend));
    }
    let state = 2 * backend.dim + part_slots(backend);
    let resumption =
        Resumption { slots: Paused::slots(Layout::new(backend)) + state, routine: Routine::new::<Resume>(backend) };
    Stages::Resumable { begin: Routine::new::<Begin>(backend), resumption }
}

/// NaN where the descent did not converge, and infinite where the pair is beyond the range of doubles.
#[inline(always)]
fn length<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, goal: Goal) -> V {
    if const { D::SIZE == 1 } || a.d.get() == 1 {
        let distance = hyperbolic(a, b, 0.5) * SQRT_2;
        return distance.is_finite().select(distance, V::splat(f64::INFINITY));
    }
    let Canonical { s, m, .. } = Canonical::new(a, b);
    (shortest(&Fibre::new(&s, &m), goal).value * 2.0).sqrt()
}

/// The whole search.
struct Distance;

impl Formula for Distance {
    const FIXED_UP_TO: usize = 1;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        length(a, b, Goal::Length)
    }
}

/// The length at Ω = 0.
pub(super) struct UpperBound;

impl Formula for UpperBound {
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        length(a, b, Goal::Bound)
    }
}

/// The search, until few lanes are left in their first descent.
struct Begin;

impl Stage for Begin {
    type First = Normal;
    type Second = Normal;
    type Output = Paused;
    type Setting = ();
    const FIXED_UP_TO: usize = FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), out: Out<Paused, V, D>) {
        if const { D::SIZE != 1 && !V::DENSE } {
            let Canonical { s, m, .. } = Canonical::new(a, b);
            let fibre = Fibre::new(&s, &m);
            let mut search = Search::new(a.d, !iterates_alone(&fibre));
            search.begin(&fibre, guess(&fibre), Goal::Length, V::WIDTH as u32 / 4);
            pause(&fibre, &mut search, out);
        }
    }
}

/// The search from a pause, to the end or until the next.
struct Resume;

impl Stage for Resume {
    type First = Paused;
    type Second = Nothing;
    type Output = Paused;
    type Setting = bool;
    const FIXED_UP_TO: usize = FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(paused: In<Paused, V, D>, _: In<Nothing, V, D>, to_the_end: bool, out: Out<Paused, V, D>) {
        if const { D::SIZE != 1 && !V::DENSE } {
            let d = paused.d;
            let mut rest = paused.state();
            let mut read = |part: &mut [V]| {
                let (head, tail) = rest.split_at(part.len());
                part.copy_from_slice(head);
                rest = tail;
            };
            let (mut s, mut m) = (Vector::unset(d), Vector::unset(d));
            read(&mut s);
            read(&mut m);
            let fibre = Fibre::new(&s, &m);
            let mut search = Search::new(d, paused.queue().gt(0.0));
            search.each_part(read);
            loop {
                search.resume(&fibre, Goal::Length, if to_the_end { 0 } else { V::WIDTH as u32 / 2 });
                if !(to_the_end && search.unfinished().any()) {
                    break;
                }
            }
            pause(&fibre, &mut search, out);
        }
    }
}

#[inline(always)]
fn pause<V: Real, D: Dim>(fibre: &Fibre<V, D>, search: &mut Search<V, D>, mut out: Out<Paused, V, D>) {
    let waiting = search.unfinished();
    *out.value() = (search.value() * 2.0).sqrt().only_if(!waiting);
    // A vector with both kinds of Newton solver in it would pay for both.
    *out.queue() = waiting.select(iterates_alone(fibre).select(V::splat(2.0), V::one()), V::zero());
    if waiting.any() {
        let mut at = 0;
        let mut write = |part: &[V]| {
            out.state()[at..][..part.len()].copy_from_slice(part);
            at += part.len();
        };
        write(&fibre.s);
        write(&fibre.m);
        search.each_part(|part| write(part));
    }
}
