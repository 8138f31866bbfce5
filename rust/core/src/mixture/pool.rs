//! The components of many mixtures in one prepared set, and tables of one metric between them.

use std::ops::Range;

use super::model::Mixture;
use crate::batch::{Grid, Kernel, Operands, Strip, tiles};
use crate::prepared::{Needs, Preparer, Set, diagnose};
use crate::runtime::{advance, for_each, map, ranges};
use crate::simd::{Backend, Dim, Elementary, LEAST_EXPONENT, Mask, Real, simd};
use crate::stage::{Blocks, In, Layout, Nothing, Out, Routine, Source, Stage, Value};
use crate::{Error, Form, Gaussians, Metric, Result, Runtime, memory};

/// A band of a table has about so many entries, which stay in the second-level cache.
const BAND_ENTRIES: usize = 1 << 15;
/// But at least so many rows, which share the cost of bringing the columns there.
const FEWEST_ROWS: usize = 16;

/// Mixtures, and the name that errors call them by.
pub(super) type Side<'a> = (&'a [Mixture<'a>], &'static str);

/// The mixtures of two sides, numbered in a row. One form for all keeps equal components equal.
pub(super) struct Pool {
    kernel: Kernel,
    set: Set,
    /// Where each mixture's components begin, and where the last end.
    starts: Vec<usize>,
}

impl Pool {
    /// `change` may rewrite the components before they are prepared.
    pub fn new(
        sides: [Side; 2],
        metric: Metric,
        change: impl FnOnce(Gaussians<'static>) -> Gaussians<'static>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let measure = &metric.definition().value;
        let batches = memory::collect(sides.iter().flat_map(|side| side.0).map(Mixture::components));
        let mut starts = memory::zeros::<usize>(batches.len() + 1);
        batches.iter().enumerate().for_each(|(number, batch)| starts[number + 1] = starts[number] + batch.len());
        let prepare = || {
            let all = change(Gaussians::concatenate(&batches, runtime)?);
            let kernel = Kernel::for_runs(measure, Operands::of(&all, &all), all.len() - starts[sides[0].0.len()])?;
            Ok((kernel, kernel.prepare(all.named("components"))?))
        };
        let (kernel, set) = prepare().map_err(|error| match error {
            Error::InvalidGaussian { .. } => {
                sides.iter().find_map(|&side| require_valid(side, measure.needs).err()).unwrap_or(error)
            }
            other => other,
        })?;
        Ok(Self { kernel, set, starts })
    }

    /// The places of the components of these mixtures.
    pub fn components(&self, mixtures: Range<usize>) -> Range<usize> {
        self.starts[mixtures.start]..self.starts[mixtures.end]
    }

    pub fn half_log_det(&self, component: usize) -> f64 {
        self.set.half_log_det(component)
    }

    pub fn tables(&self) -> Tables<'_> {
        Tables { pool: self, grid: Grid::new(&self.kernel, &self.set, &self.set) }
    }
}

/// The error's index counts through the components of all the side's mixtures.
fn require_valid((mixtures, name): Side, needs: Needs) -> Result<()> {
    let mut first = None;
    let mut invalid = 0;
    let mut seen = 0;
    for components in mixtures.iter().map(Mixture::components) {
        let valid = Preparer::new(components.dim(), needs)?.validity(components)?;
        let report = diagnose::report(components.named(name), (0..valid.len()).filter(|&index| !valid[index]));
        if let Err(Error::InvalidGaussian { index, count, defect, remedy, .. }) = report {
            first.get_or_insert((seen + index, defect, remedy));
            invalid += count;
        }
        seen += components.len();
    }
    let Some((index, defect, remedy)) = first else { return Ok(()) };
    Err(Error::InvalidGaussian { argument: name, index, count: invalid, total: seen, defect, remedy })
}

/// The same Gaussians with half their covariances. Each must have a matrix of its own.
pub(super) fn halve_covariances(mut gaussians: Gaussians<'static>) -> Gaussians<'static> {
    let rounding = gaussians.rounding();
    let scale = match gaussians.form() {
        Form::Covariance | Form::Diagonal => 0.5,
        Form::Precision => 2.0,
        Form::Cholesky | Form::Root => std::f64::consts::FRAC_1_SQRT_2,
    };
    gaussians.parts_mut().1.iter_mut().for_each(|entry| *entry *= scale);
    gaussians.with_rounding(rounding)
}

pub(super) struct Tables<'a> {
    pub pool: &'a Pool,
    grid: Grid<'a>,
}

impl Tables<'_> {
    /// The metric from each of some components to each of some others, in row-major order.
    pub fn fill(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<()> {
        let first_column = columns.start;
        let strips = rows.zip(out.chunks_mut(columns.len())).map(|(row, out)| Strip { row, first_column, out });
        let (height, width) = self.grid.tile_shape();
        for_each(tiles(strips, height, width), |mut strips| {
            self.grid.fill(&mut strips).map_err(|failure| {
                let places = [failure.pair.0, failure.pair.1].map(|component| {
                    component - self.pool.starts[self.pool.starts.partition_point(|&start| start <= component) - 1]
                });
                failure.at(places.into())
            })?;
            advance(strips.iter().map(|strip| strip.out.len()).sum());
            Ok(())
        })
    }

    /// log Σⱼ exp(`logs`[j] − metric(i, j)) for each component i of `rows`, over the components j of each of the
    /// `mixtures`, in row-major order. The whole table is never held.
    pub fn log_sums(&self, rows: Range<usize>, mixtures: Range<usize>, logs: &[f64]) -> Result<Vec<f64>> {
        let columns = self.pool.components(mixtures.clone());
        let backend = Backend::new(1)?;
        let layout = Layout::new(backend);
        let exponential = Routine::new::<Exponential>(backend);
        let logs = &logs[columns.clone()];
        let runs = || {
            let ends = self.pool.starts[mixtures.start..=mixtures.end].windows(2);
            ends.map(|ends| ends[0] - columns.start..ends[1] - columns.start)
        };
        let bands = map(ranges(rows.len(), (BAND_ENTRIES / columns.len()).max(FEWEST_ROWS)), |band| {
            let len = band.len() * columns.len();
            let [mut exponents, mut terms] = [(); 2].map(|()| Blocks::<Value>::unset(len, layout));
            let (table, spare) = exponents.values_mut().split_at_mut(len);
            spare.fill(0.0);
            self.fill(rows.start + band.start..rows.start + band.end, columns.clone(), table)?;
            let mut sums = Vec::new();
            memory::reserve(&mut sums, band.len() * mixtures.len());
            for row in table.chunks_mut(columns.len()) {
                row.iter_mut().zip(logs).for_each(|(entry, log)| *entry = log - *entry);
                sums.extend(runs().map(|run| subtract_largest(&mut row[run])));
            }
            exponential.repeatedly(layout.blocks_for(len), exponents.covering(0..len), Source::NONE, (), &mut terms);
            for (sums, row) in sums.chunks_mut(mixtures.len()).zip(terms.values().chunks(columns.len())) {
                sums.iter_mut().zip(runs()).for_each(|(sum, run)| *sum += combine(&row[run], 0.0, |a, b| a + b).ln());
            }
            Ok(sums)
        })?;
        Ok(memory::collect(bands.iter().flatten().copied()))
    }
}

/// Returns the largest.
pub(super) fn subtract_largest(values: &mut [f64]) -> f64 {
    let largest = combine(values, f64::MIN, |a, b| if b > a { b } else { a });
    values.iter_mut().for_each(|value| *value -= largest);
    largest
}

/// A fold in several chains, which do not wait for each other.
#[inline]
fn combine(values: &[f64], neutral: f64, join: impl Fn(f64, f64) -> f64 + Copy) -> f64 {
    const CHAINS: usize = 8;
    let (chunks, rest) = values.as_chunks::<CHAINS>();
    let chains = chunks.iter().copied().reduce(|a, b| std::array::from_fn(|k| join(a[k], b[k])));
    let total = chains.map_or(neutral, |chains| chains.into_iter().fold(neutral, join));
    rest.iter().copied().fold(total, join)
}

struct Exponential;

impl Stage for Exponential {
    type First = Value;
    type Second = Nothing;
    type Output = Value;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Value, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Value, V, D>) {
        let exponent = given.value();
        *out.value() = exponent.gt(LEAST_EXPONENT).select(exponent.max(LEAST_EXPONENT).exp(), V::zero());
    }
}
