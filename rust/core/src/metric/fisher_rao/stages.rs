//! The search as stages. Far pairs take many more steps than near ones, so in a batch the slow lanes pause, and are
//! resumed beside other slow ones. That changes no result.
//!
//! ```text
//! Paused: distance | waiting | s | m | the parts of the search
//! ```

use std::f64::consts::SQRT_2;

use super::newton::iterates_alone;
use super::search::{Search, part_slots};
use super::{Fibre, Goal, shortest};
use crate::linalg::Vector;
use crate::metric::frame::Canonical;
use crate::metric::{Measure, Resumption, WAITING, cone};
use crate::prepared::{Normal, Routine, Stage};
use crate::simd::{Backend, Dim, Mask, Real, simd};

const FIXED_UP_TO: usize = 6;
const FRAME: usize = WAITING + 1;

/// The whole search.
pub(crate) struct Distance;

impl Stage for Distance {
    type Setting = Measure;
    const FIXED_UP_TO: usize = FIXED_UP_TO;

    /// NaN where the descent did not converge, and infinite where the pair is beyond the range of doubles.
    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], measure: Measure, out: &mut [V]) {
        let b = Normal::new(a.d, b);
        out[0] = if const { D::SIZE == 1 } || a.d.get() == 1 {
            let distance = cone::hyperbolic(a, b, 0.5) * SQRT_2;
            distance.is_finite().select(distance, V::splat(f64::INFINITY))
        } else {
            let Canonical { s, m, .. } = Canonical::new(a, b);
            let goal = if measure == Measure::UpperBound { Goal::Bound } else { Goal::Length };
            (shortest(&Fibre::new(&s, &m), goal).value * 2.0).sqrt()
        };
    }
}

/// The search, until few lanes are left in their first descent.
pub(crate) struct Begin;

impl Stage for Begin {
    type Setting = Measure;
    const FIXED_UP_TO: usize = FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(a: Normal<V, D>, b: &[V], _: Measure, out: &mut [V]) {
        if const { D::SIZE != 1 && !V::DENSE } {
            let Canonical { s, m, .. } = Canonical::new(a, Normal::new(a.d, b));
            let fibre = Fibre::new(&s, &m);
            let mut search = Search::new(a.d, !iterates_alone(&fibre));
            search.begin(&fibre, Goal::Length, V::WIDTH as u32 / 4);
            pause(&fibre, &mut search, out);
        }
    }
}

/// The search from a pause, to the end or until the next.
struct Resume;

impl Stage for Resume {
    type Setting = bool;
    const FIXED_UP_TO: usize = FIXED_UP_TO;

    #[simd]
    fn run<V: Real, D: Dim>(paused: Normal<V, D>, _: &[V], to_the_end: bool, out: &mut [V]) {
        if const { D::SIZE != 1 && !V::DENSE } {
            let (d, mut rest) = (paused.d, &paused.slots[FRAME..]);
            let mut read = |part: &mut [V]| {
                let (head, tail) = rest.split_at(part.len());
                part.copy_from_slice(head);
                rest = tail;
            };
            let (mut s, mut m) = (Vector::unset(d), Vector::unset(d));
            read(&mut s);
            read(&mut m);
            let (fibre, mut search) = (Fibre::new(&s, &m), Search::new(d, paused.slots[WAITING].gt(0.0)));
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
fn pause<V: Real, D: Dim>(fibre: &Fibre<V, D>, search: &mut Search<V, D>, out: &mut [V]) {
    let waiting = search.unfinished();
    out[0] = (search.value() * 2.0).sqrt().only_if(!waiting);
    // A vector with both kinds of Newton solver in it would pay for both.
    out[WAITING] = waiting.select(iterates_alone(fibre).select(V::splat(2.0), V::one()), V::zero());
    if waiting.any() {
        let mut at = FRAME;
        let mut write = |part: &[V]| {
            out[at..][..part.len()].copy_from_slice(part);
            at += part.len();
        };
        write(&fibre.s);
        write(&fibre.m);
        search.each_part(|part| write(part));
    }
}

/// How to go on after [`Begin`], where a search has steps and neighbours.
pub(crate) fn resumption(backend: Backend) -> Option<Resumption> {
    (backend.dim > 1 && backend.width > 1).then(|| Resumption {
        slots: FRAME + 2 * backend.dim + part_slots(backend),
        routine: Routine::new::<Resume>(backend),
    })
}
