//! The expectation step of EM, on weighted points.

use std::marker::PhantomData;

use super::terms::{Term, log_term};
use crate::Result;
use crate::linalg::Vector;
use crate::runtime::ranges;
use crate::simd::{Backend, Dim, Elementary, Mask, Pooled, Real, as_scalars, simd};
use crate::stage::{
    Blocks, In, Layout, Many, Nothing, Out, Record, Routine, Rows, Source, Stage, record, sum_in_order, triangle,
};

/// This share of each point stays with its home component, which therefore never becomes singular or empty.
const LOYALTY: f64 = 0.01;
/// A term whose logarithm lies this far below the largest gets nothing.
const NEGLIGIBLE: f64 = 9.0;
const POINTS_PER_TASK: usize = 4096;

record! {
    pub(super) struct WeightedPoint {
        weight: Scalar,
        /// The term that it was drawn for. All the points of a block have one.
        home: Scalar,
        coordinates: Row,
    }
}

record! {
    /// The sums of 1, u and uuᵀ for one term, where u = L⁻¹(x − μ) and each point counts by the term's share in it.
    pub(super) struct Moments {
        weight: Scalar,
        first: Row,
        second: Packed,
    }
}

record! {
    struct Tally {
        /// The weighted sum of the log density.
        likelihood: Scalar,
        /// The [`Moments`] of each term.
        moments: Rest,
    }
}

/// The weighted sum of the log density, and the moments of each term.
pub(super) fn expect(
    backend: Backend,
    terms: &Rows<Term>,
    points: &Blocks<WeightedPoint>,
) -> Result<(f64, Rows<Moments>)> {
    let routine = Routine::new::<Expectation>(backend);
    let mut moments = Rows::zeros(terms.len, terms.layout);
    let slots = Tally::slots(points.layout) + moments.values().len();
    let sums = sum_in_order(slots, ranges(points.len, POINTS_PER_TASK), |task, sums| {
        let mut tally = Blocks::zeroed_block(points.layout, slots);
        routine.once(points.covering(task).at_once(), Source::NONE, terms.values(), &mut tally);
        sums.iter_mut().zip(tally.values().chunks(points.width())).for_each(|(sum, lanes)| *sum = lanes.iter().sum());
        Ok(())
    })?;
    moments.values_mut().copy_from_slice(&sums[Tally::moments().start(points.layout)..]);
    Ok((sums[Tally::likelihood().start(points.layout)], moments))
}

/// eˣ for −9 ≤ x ≤ 0, within 1e-6. The shares of a point are normalised afterwards, so the error moves no weight away.
#[inline(always)]
fn rough_exp<V: Real>(x: V) -> V {
    let t = x * (1.0 / 64.0);
    let mut power = (t + 1.0).add_product(t.square(), t.mul_add(V::splat(1.0 / 6.0), V::splat(0.5)));
    for _ in 0..6 {
        power = power.square();
    }
    power
}

struct Expectation<'a>(PhantomData<&'a ()>);

impl<'a> Stage for Expectation<'a> {
    type First = Many<WeightedPoint>;
    type Second = Nothing;
    type Output = Tally;
    /// Rows of [`Term`].
    type Setting = &'a [f64];
    const FIXED_UP_TO: usize = 5;

    /// It adds to what `out` holds.
    #[simd]
    fn run<V: Real, D: Dim>(
        points: In<Many<WeightedPoint>, V, D>,
        _: In<Nothing, V, D>,
        terms: &'a [f64],
        mut out: Out<Tally, V, D>,
    ) {
        let d = points.d;
        let row_len = Term::slots(Layout::in_rows(d.get()));
        let moment_slots = Moments::slots(Layout::of::<V, D>(d));
        let mut u = Vector::zeros(d);
        let mut values = Pooled::<V>::lanes(terms.len() / row_len);
        let mut near = Vec::with_capacity(values.len());
        for number in 0..points.count() {
            let point = points.block(number);
            let (weight, x) = (point.weight(), point.coordinates());
            let home = as_scalars(&[point.home()])[0] as usize;
            let mut top = V::splat(-f64::MAX);
            for (log, row) in values.iter_mut().zip(terms.chunks_exact(row_len)) {
                *log = log_term(row, x, &mut u);
                top = top.max(*log);
            }
            let mut total = V::zero();
            near.clear();
            for (term, value) in values.iter_mut().enumerate() {
                let counts = (*value - top).gt(-NEGLIGIBLE);
                if counts.any() || term == home {
                    *value = counts.select(rough_exp(*value - top), V::zero());
                    total += *value;
                    near.push(term);
                }
            }
            *out.likelihood() = out.likelihood().add_product(weight, top + total.ln());
            let scale = weight * (1.0 - LOYALTY) / total;
            for &term in &near {
                let share = values[term].mul_add(scale, weight * if term == home { LOYALTY } else { 0.0 });
                log_term(&terms[term * row_len..], x, &mut u);
                let mut sums = Out::<Moments, V, D>::new(d, &mut out.moments()[term * moment_slots..][..moment_slots]);
                *sums.weight() += share;
                for i in 0..d.get() {
                    let moment = share * u[i];
                    sums.first()[i] += moment;
                    for (sum, &other) in sums.second()[triangle(i)..][..i + 1].iter_mut().zip(u.iter()) {
                        *sum = sum.add_product(moment, other);
                    }
                }
            }
        }
    }
}
