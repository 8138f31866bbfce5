//! The expectation step of EM, on weighted points.

use std::marker::PhantomData;

use super::density::{Terms, log_term};
use super::table::triangle;
use crate::Result;
use crate::linalg::Vector;
use crate::prepared::{Blocks, Normal, Routine, Stage};
use crate::runtime::{map, ranges};
use crate::simd::{Dim, Elementary, Mask, Pooled, Real, as_scalars, simd};

/// This share of each point stays with its home component, which therefore never becomes singular or empty.
const LOYALTY: f64 = 0.01;
/// A term whose logarithm lies this far below the largest gets nothing.
const NEGLIGIBLE: f64 = 9.0;
const POINTS_PER_TASK: usize = 4096;

/// The slots of a point, before its coordinates. All the points of a block have one home.
pub(super) const WEIGHT: usize = 0;
pub(super) const HOME: usize = 1;
pub(super) const COORDINATES: usize = 2;

/// The weighted sum of the log density, and for each term those of 1, u and uuᵀ (packed), where u = L⁻¹(x − μ) and
/// each point counts by the term's share in it.
pub(super) fn expect(terms: Terms, points: &Blocks) -> Result<(f64, Vec<f64>)> {
    let (routine, width) = (Routine::new::<Expectation>(Terms::backend(terms.dim)?), points.width);
    let parts = map(ranges(points.len / width, POINTS_PER_TASK / width), |blocks| {
        let mut sums = Pooled::doubles((1 + terms.rows.len()) * width);
        sums.fill(0.0);
        routine.once(terms, [points.blocks(blocks), &[]], &mut sums);
        Ok(sums.chunks(width).map(|lanes| lanes.iter().sum()).collect::<Vec<f64>>())
    })?;
    let total = |slot: usize| parts.iter().map(|part| part[slot]).sum();
    Ok((total(0), (1..=terms.rows.len()).map(total).collect()))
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
    type Setting = Terms<'a>;
    const FIXED_UP_TO: usize = 5;

    #[simd]
    fn run<V: Real, D: Dim>(points: Normal<V, D>, _: &[V], terms: Terms<'a>, out: &mut [V]) {
        let d = D::new(terms.dim);
        let (n, row_len) = (d.get(), Terms::row_len(d.get()));
        let count = terms.rows.len() / row_len;
        let (mut u, mut values, mut near) = (Vector::zeros(d), Pooled::<V>::lanes(count), Vec::with_capacity(count));
        for block in points.slots.chunks_exact(COORDINATES + n) {
            let (weight, home, x) = (block[WEIGHT], as_scalars(&block[HOME..])[0] as usize, &block[COORDINATES..]);
            let mut top = V::splat(-f64::MAX);
            for (log, row) in values.iter_mut().zip(terms.rows.chunks_exact(row_len)) {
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
            out[0] = out[0].add_product(weight, top + total.ln());
            let scale = weight * (1.0 - LOYALTY) / total;
            for &term in &near {
                let share = values[term].mul_add(scale, weight * if term == home { LOYALTY } else { 0.0 });
                log_term(&terms.rows[term * row_len..], x, &mut u);
                let sums = &mut out[1 + term * row_len..][..row_len];
                sums[0] += share;
                for i in 0..n {
                    let moment = share * u[i];
                    sums[1 + i] += moment;
                    for (sum, &other) in sums[1 + n + triangle(i)..][..i + 1].iter_mut().zip(u.iter()) {
                        *sum = sum.add_product(moment, other);
                    }
                }
            }
        }
    }
}
