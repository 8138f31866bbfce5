//! The expectation step. Points come a run at a time, one to a lane, and only the shares of that run are ever held.

use std::f64::consts::TAU;
use std::marker::PhantomData;
use std::ops::Range;

use super::points::Points;
use super::sums::Sums;
use crate::linalg::{Vector, all_finite, tile};
use crate::mixture::model::Mixture;
use crate::mixture::terms::{DiagonalTerm, Term, TermRecord, diagonal_terms, full_terms};
use crate::runtime::{checkpoint, for_each, ranges, task_len};
use crate::simd::{
    Backend, Dim, Elementary, LEAST_EXPONENT, Mask, Pooled, Real, Strided, Visitor, as_lanes, as_scalars,
    as_scalars_mut, simd,
};
use crate::stage::{Lane, Layout, Record, sum_in_order, triangle};
use crate::{Error, Form, Result, Runtime, memory};

/// A run is long enough to pay for adding up its lanes, and short enough to stay in the second-level cache.
const LONGEST_RUN: usize = 256;
const SHORTEST_RUN: usize = 32;
const SHARES_IN_A_RUN: usize = 1 << 15;
/// Each task has sums of its own, so there are no more than this.
const MOST_TASKS: usize = 64;
/// The side of a tile of second moments, which fills the registers.
const TILE: usize = 3;

/// What is written after the likelihood.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Nothing,
    Moments,
    /// A row for each point, in place of the likelihood too.
    Shares,
}

pub(crate) struct Expectation<'a> {
    pub points: Points<'a>,
    /// What the weights are divided by.
    pub total: f64,
    /// A term whose logarithm lies this far below the largest gets no share.
    pub negligible: f64,
}

/// What a kernel needs besides its points.
#[derive(Clone, Copy)]
struct Pass<'a> {
    terms: &'a [f64],
    negligible: f64,
    wanted: Wanted,
}

/// Its points are blocks of a weight and then the coordinates.
type Kernel = fn(usize, &[f64], Pass, &mut [f64]);

impl<'a> Expectation<'a> {
    /// Only the shares that rounding would hide are left out.
    pub fn exact(points: Points<'a>, total: f64) -> Self {
        Self { points, total, negligible: -(f64::EPSILON / 2.0).ln() }
    }

    /// Roughly what a pass takes with `k` full components.
    pub fn nanoseconds(&self, k: usize) -> f64 {
        self.points.len() as f64 * nanoseconds_of_a_point(k, Sums::each(self.points.dim, Form::Cholesky))
    }

    pub fn sums(&self, mixture: &Mixture, wanted: Wanted) -> Result<Sums> {
        let (dim, form, n) = (mixture.dim(), mixture.components.form(), self.points.len());
        let each = Sums::each(dim, form);
        let len = 1 + if wanted == Wanted::Moments { mixture.len() * each } else { 0 };
        let step =
            task_len(nanoseconds_of_a_point(mixture.len(), each)).max(n / MOST_TASKS).next_multiple_of(LONGEST_RUN);
        let run_len = run_len(mixture);
        let values = self.with_kernel(mixture, wanted, |run| {
            sum_in_order(len, ranges(n, step), |task, sums| {
                for rows in ranges(task.len(), run_len) {
                    run(task.start + rows.start..task.start + rows.end, sums);
                }
                Ok(())
            })
        })?;
        require_finite(&values).map(|()| Sums { values, dim, form })
    }

    /// Some rows as a [`Kernel`] reads them, unless none has any weight.
    fn interleaved(&self, rows: Range<usize>, width: usize) -> Option<Pooled<f64>> {
        let (points, d) = (&self.points, self.points.dim);
        // Spare lanes and weightless points hold one that is harmless to compute on.
        let stand_in = points.point(rows.clone().find(|&row| points.weight(row) > 0.0)?);
        let mut blocks = Pooled::doubles(rows.len().next_multiple_of(width) * (d + 1));
        for (block, first) in blocks.chunks_exact_mut(width * (d + 1)).zip(rows.clone().step_by(width)) {
            let own = first..rows.end.min(first + width);
            let (weights, coordinates) = block.split_at_mut(width);
            weights.fill(0.0);
            weights.iter_mut().zip(own.clone()).for_each(|(weight, row)| *weight = points.weight(row) / self.total);
            for (axis, lanes) in coordinates.chunks_exact_mut(width).enumerate() {
                lanes.iter_mut().zip(points.rows(own.clone()).chunks_exact(d)).for_each(|(x, point)| *x = point[axis]);
            }
            for lane in (0..width).filter(|&lane| weights[lane] == 0.0) {
                coordinates[lane..].iter_mut().step_by(width).zip(stand_in).for_each(|(x, own)| *x = *own);
            }
        }
        Some(blocks)
    }

    /// Gives `work` a function that runs the kernel on some rows.
    fn with_kernel<T>(
        &self,
        mixture: &Mixture,
        wanted: Wanted,
        work: impl FnOnce(&(dyn Fn(Range<usize>, &mut [f64]) + Sync)) -> Result<T>,
    ) -> Result<T> {
        let d = mixture.dim();
        let backend = Backend::new(d)?.in_lanes();
        let (diagonal, full);
        let (terms, kernel) = if mixture.components.form() == Form::Diagonal {
            diagonal = diagonal_terms(mixture, "components")?;
            (diagonal.values(), backend.visit::<Compile<DiagonalTerm>>())
        } else {
            full = full_terms(mixture, "components")?;
            (full.values(), backend.visit::<Compile<Term>>())
        };
        let pass = Pass { terms, negligible: self.negligible, wanted };
        work(&|rows, out| {
            checkpoint();
            let Some(blocks) = self.interleaved(rows, backend.width) else { return };
            kernel(d, &blocks, pass, out);
        })
    }
}

impl Mixture<'_> {
    /// For each of the row-major points, a row with the probability that each component drew it.
    pub fn responsibilities(&self, points: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        self.require_weight("it")?;
        let (points, k) = (Points::new(self.dim(), points, None)?, self.len());
        runtime.run(|| {
            points.check()?;
            // A share is wanted for its own sake here, so it is kept down to where doubles end.
            let expectation = Expectation { points, total: 1.0, negligible: -LEAST_EXPONENT };
            let mut shares = memory::zeros::<f64>(points.len().saturating_mul(k));
            expectation.with_kernel(self, Wanted::Shares, |run| {
                let step = run_len(self);
                for_each(ranges(points.len(), step).zip(shares.chunks_mut(step * k)), |(rows, shares)| {
                    run(rows, shares);
                    require_finite(shares)
                })
            })?;
            Ok(shares)
        })
    }
}

fn require_finite(values: &[f64]) -> Result<()> {
    all_finite(values)
        .then_some(())
        .ok_or_else(|| Error::out_of_range("a point is too far from every component for double precision"))
}

fn run_len(mixture: &Mixture) -> usize {
    (SHARES_IN_A_RUN / mixture.len()).next_power_of_two().clamp(SHORTEST_RUN, LONGEST_RUN)
}

fn nanoseconds_of_a_point(k: usize, sums_each: usize) -> f64 {
    3.0 + k as f64 * (0.5 + 0.05 * sums_each as f64)
}

struct Compile<T>(PhantomData<T>);

impl<T: Moments> Visitor for Compile<T> {
    type Output = Kernel;
    const FIXED_UP_TO: usize = T::COPIES_UP_TO;

    fn visit<V: Real, D: Dim>() -> Kernel {
        |dim, points, pass, out| {
            if const { V::DENSE } {
                unreachable!("points fill lanes at any dimension")
            } else {
                expect::<T, V, D>(Vector::zeros(D::new(dim)), as_lanes(points), pass, out);
            }
        }
    }
}

/// `u` is scratch. Sums are added to what `out` holds.
#[simd]
fn expect<T: Moments, V: Real, D: Dim>(mut u: Vector<V, D>, points: &[V], pass: Pass, out: &mut [f64]) {
    let d = u.d.get();
    let count = points.len() / (d + 1);
    let row_len = T::slots(Layout::in_rows(d));
    let k = pass.terms.len() / row_len;
    let mut scratch = Pooled::<V>::lanes((k + 2) * count);
    let (tops, rest) = scratch.split_at_mut(count);
    let (totals, values) = rest.split_at_mut(count);
    tops.fill(V::splat(-f64::MAX));
    T::logs_of_run(pass.terms, points, &mut u, values);
    for logs in values.chunks_exact(count) {
        for (log, top) in logs.iter().zip(tops.iter_mut()) {
            *top = log.gt(*top).select(*log, *top);
        }
    }
    totals.fill(V::zero());
    for logs in values.chunks_exact_mut(count) {
        for ((value, &top), total) in logs.iter_mut().zip(tops.iter()).zip(totals.iter_mut()) {
            let counts = (*value - top).gt(-pass.negligible);
            *value = if counts.any() { counts.select((*value - top).exp(), V::zero()) } else { V::zero() };
            *total += *value;
        }
    }
    let mut likelihood = V::zero();
    for ((total, &top), point) in totals.iter_mut().zip(tops.iter()).zip(points.chunks_exact(d + 1)) {
        likelihood = likelihood.add_product(point[0], top + (total.ln() - 0.5 * d as f64 * TAU.ln()));
        *total = point[0] / *total;
    }
    let scales = &*totals;
    if pass.wanted == Wanted::Shares {
        let (values, scales) = (as_scalars(values), as_scalars(scales));
        for (point, row) in out.chunks_exact_mut(k).enumerate() {
            row.iter_mut()
                .enumerate()
                .for_each(|(term, share)| *share = values[term * scales.len() + point] * scales[point]);
        }
        return;
    }
    out[0] += sum_of_lanes(likelihood);
    if pass.wanted == Wanted::Moments {
        let mut table = Pooled::<V>::lanes(T::table_len(d) * count);
        let each = (out.len() - 1) / k;
        for (term, sums) in out[1..].chunks_exact_mut(each).enumerate() {
            let run = Run { points, values: &values[term * count..][..count], scales };
            T::add(&pass.terms[term * row_len..][..row_len], run, &mut u, &mut table, sums);
        }
    }
}

#[inline(always)]
fn sum_of_lanes<V: Real>(value: V) -> f64 {
    let mut value = [value];
    let lanes = as_scalars_mut(&mut value);
    for half in (0..V::WIDTH.ilog2()).rev().map(|level| 1 << level) {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0]
}

/// Blocks of points, and one term's share in them, which is a value times a scale.
#[derive(Clone, Copy)]
struct Run<'a, V> {
    points: &'a [V],
    values: &'a [V],
    scales: &'a [V],
}

/// A term that can gather its part of the [`Sums`].
trait Moments: TermRecord {
    /// See [`Visitor::FIXED_UP_TO`].
    const COPIES_UP_TO: usize;

    /// For each term, its [`log`](TermRecord::log) at each block of points.
    #[inline(always)]
    fn logs_of_run<V: Real, D: Dim>(terms: &[f64], points: &[V], u: &mut Vector<V, D>, values: &mut [V]) {
        let d = u.d.get();
        let rows = terms.chunks_exact(Self::slots(Layout::in_rows(d)));
        for (logs, row) in values.chunks_exact_mut(points.len() / (d + 1)).zip(rows) {
            for (log, point) in logs.iter_mut().zip(points.chunks_exact(d + 1)) {
                *log = Self::log(row, &[], &point[1..], u);
            }
        }
    }

    /// The scratch that each block of points needs.
    fn table_len(d: usize) -> usize;
    fn add<V: Real, D: Dim>(row: &[f64], run: Run<V>, u: &mut Vector<V, D>, table: &mut [V], sums: &mut [f64]);
}

impl Moments for Term {
    const COPIES_UP_TO: usize = 8;

    #[inline(always)]
    fn table_len(d: usize) -> usize {
        d.next_multiple_of(TILE) + 1
    }

    /// The table lists √share·u and then √share, for the blocks that have any share. Their products are the moments.
    #[inline(always)]
    fn add<V: Real, D: Dim>(row: &[f64], run: Run<V>, u: &mut Vector<V, D>, table: &mut [V], sums: &mut [f64]) {
        let d = u.d.get();
        let (len, padded) = (Self::table_len(d), d.next_multiple_of(TILE));
        let (mut weight, mut listed) = (V::zero(), 0);
        for ((&value, &scale), point) in run.values.iter().zip(run.scales).zip(run.points.chunks_exact(d + 1)) {
            let counts = value.gt(0.0);
            if !counts.any() {
                continue;
            }
            let (share, entries) = (value * scale, &mut table[listed * len..][..len]);
            let root = share.sqrt();
            weight += share;
            Self::log(row, &[], &point[1..], u);
            for (entry, &u) in entries.iter_mut().zip(u.iter()) {
                // A point without a share may be infinitely far.
                *entry = counts.select(u * root, V::zero());
            }
            for entry in &mut entries[d..padded] {
                *entry = V::zero();
            }
            entries[padded] = root;
            listed += 1;
        }
        if listed == 0 {
            return;
        }
        sums[0] += sum_of_lanes(weight);
        for top in (0..d).step_by(TILE) {
            let rows = Strided::<V, TILE>::new(table, top, (1, len), listed);
            let first = tile(rows, Strided::<V, 1>::new(table, padded, (1, len), listed), |entry| entry);
            for i in top..d.min(top + TILE) {
                sums[1 + i] += sum_of_lanes(first[i - top][0]);
            }
            for left in (0..=top).step_by(TILE) {
                let products = tile(rows, Strided::<V, TILE>::new(table, left, (1, len), listed), |entry| entry);
                for i in top..d.min(top + TILE) {
                    for j in left..(i + 1).min(left + TILE) {
                        sums[1 + d + triangle(i) + j] += sum_of_lanes(products[i - top][j - left]);
                    }
                }
            }
        }
    }
}

impl Moments for DiagonalTerm {
    const COPIES_UP_TO: usize = 0;

    /// There is little to do for each coordinate, so a few blocks stay in the first-level cache for all the terms.
    #[inline(always)]
    fn logs_of_run<V: Real, D: Dim>(terms: &[f64], points: &[V], u: &mut Vector<V, D>, values: &mut [V]) {
        const BLOCKS: usize = 4;
        let d = u.d.get();
        let (count, row_len) = (points.len() / (d + 1), Self::slots(Layout::in_rows(d)));
        for first in (0..count).step_by(BLOCKS) {
            let numbers: [usize; BLOCKS] = std::array::from_fn(|b| (first + b).min(count - 1));
            let blocks = numbers.map(|number| &points[number * (d + 1) + 1..][..d]);
            for (logs, row) in values.chunks_exact_mut(count).zip(terms.chunks_exact(row_len)) {
                numbers.iter().zip(Self::logs(row, blocks)).for_each(|(&number, log)| logs[number] = log);
            }
        }
    }

    #[inline(always)]
    fn table_len(_: usize) -> usize {
        1
    }

    /// The table lists the shares of the blocks that have any. A few axes at a time keep their sums in registers.
    #[inline(always)]
    fn add<V: Real, D: Dim>(row: &[f64], run: Run<V>, u: &mut Vector<V, D>, shares: &mut [V], sums: &mut [f64]) {
        const AXES: usize = 2;
        let d = u.d.get();
        let (mut weight, mut blocks, mut listed) = (V::zero(), [0; LONGEST_RUN], 0);
        for (block, (&value, &scale)) in run.values.iter().zip(run.scales).enumerate() {
            (shares[listed], blocks[listed]) = (value * scale, block as u16);
            weight += shares[listed];
            listed += usize::from(value.gt(0.0).any());
        }
        if listed == 0 {
            return;
        }
        let blocks = &blocks[..listed];
        sums[0] += sum_of_lanes(weight);
        let term = Lane::of_row(row, d);
        for axis in 0..d % AXES {
            add_axes::<V, 1>(term, axis, run.points, (blocks, shares), sums);
        }
        for first in (d % AXES..d).step_by(AXES) {
            add_axes::<V, AXES>(term, first, run.points, (blocks, shares), sums);
        }
    }
}

#[inline(always)]
fn add_axes<V: Real, const AXES: usize>(
    term: Lane<DiagonalTerm, &[f64]>,
    first: usize,
    points: &[V],
    (blocks, shares): (&[u16], &[V]),
    sums: &mut [f64],
) {
    let d = term.layout.dim;
    let mean = &term.slice(DiagonalTerm::mean())[first..][..AXES];
    let coordinates = Strided::<V, AXES>::new(points, 1 + first, (1, d + 1), shares.len());
    let [mut linear, mut squares] = [[V::zero(); AXES]; 2];
    for (&block, &share) in blocks.iter().zip(shares) {
        for i in 0..AXES {
            let offset = coordinates.get(i, block.into()) - mean[i];
            let weighted = offset * share;
            linear[i] += weighted;
            squares[i] = squares[i].add_product(weighted, offset);
        }
    }
    for (i, &scale) in term.slice(DiagonalTerm::per_deviation())[first..][..AXES].iter().enumerate() {
        sums[1 + first + i] += sum_of_lanes(linear[i]) * scale;
        sums[1 + d + first + i] += sum_of_lanes(squares[i]) * scale * scale;
    }
}
