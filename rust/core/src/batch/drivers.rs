//! Pair by pair, all pairs of two sets, and all pairs of one.

use std::ops::Range;

use super::grid::Grid;
use super::kernel::{Kernel, Operands};
use super::measurer::Measurer;
use super::product::{self, Product};
use super::tiles::{Strip, tiles};
use crate::error::require;
use crate::gaussians::Argument;
use crate::metric::Measure;
use crate::metric::product::Side;
use crate::prepared::Set;
use crate::runtime::{advance, for_each, foresee, ranges};
use crate::simd::Pooled;
use crate::{Result, Runtime, memory};

/// So many blocks of paired Gaussians are prepared at a time, which keeps them in the cache.
const PAIRED_BLOCKS: usize = 8;
/// Up to this many Gaussians, against at least [`LOPSIDED`] times as many, would leave too many lanes idle.
const FEW: usize = 32;
const LOPSIDED: usize = 8;
/// Up to this many rows are one band of a matrix product.
const ONE_BAND: usize = 512;

/// How many distances [`pdist`](crate::pdist) gives for `n` Gaussians: n(n − 1)/2.
pub fn condensed_len(n: usize) -> usize {
    n.saturating_mul(n.saturating_sub(1)) / 2
}

pub(crate) fn collect(len: usize, runtime: &Runtime, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Vec<f64>> {
    runtime.run(|| {
        let mut out = memory::zeros(len);
        fill(&mut out).map(|()| out)
    })
}

fn begin(measure: &'static Measure, operands: Operands, len: usize, run_len: usize, out: &[f64]) -> Result<Kernel> {
    require!(out.len() == len, "expected room for {len} distances, not {}", out.len());
    foresee(len);
    Kernel::for_runs(measure, operands, run_len)
}

pub(crate) fn paired(a: Argument, b: Argument, measure: &'static Measure, out: &mut [f64]) -> Result<()> {
    let kernel = begin(measure, Operands::of(&a, &b), a.pair_count(&b)?, out.len(), out)?;
    let chunk = PAIRED_BLOCKS * kernel.width();
    let step = kernel.task_len(kernel.preparing_nanoseconds() + kernel.nanoseconds());
    for_each(ranges(out.len(), step).zip(out.chunks_mut(step)), |(task, out)| {
        let mut measurer = Measurer::new(&kernel);
        for (start, out) in task.clone().step_by(chunk).zip(out.chunks_mut(chunk)) {
            let positions = start..start + out.len();
            let (first, second) = (kernel.prepare_paired(a, positions.clone())?, kernel.prepare_paired(b, positions)?);
            measurer.side_by_side(&first, &second, out).map_err(|failure| {
                let position = start + failure.pair.0;
                failure.labelled(position, (a.paired(position), b.paired(position)))
            })?;
        }
        advance(task.len());
        Ok(())
    })
}

pub(crate) fn all_pairs(a: Argument, b: Argument, measure: &'static Measure, out: &mut [f64]) -> Result<()> {
    b.require_dim(a.dim())?;
    let (n, m) = (a.len(), b.len());
    let lopsided = (1..=FEW).contains(&n.min(m)) && n.max(m) >= LOPSIDED * n.min(m);
    let kernel = begin(measure, Operands::of(&a, &b), n.saturating_mul(m), if lopsided { n.max(m) } else { m }, out)?;
    if lopsided && !product::pays(&kernel, n, m) {
        return few_against_many(&kernel, a, b, out);
    }
    if product::pays(&kernel, n, m) && n <= ONE_BAND && m > product::TILE.1 {
        return band_against_many(&kernel, a, b, out);
    }
    let (rows, columns) = (kernel.prepare(a)?, kernel.prepare(b)?);
    fill_rows(&kernel, &rows, &columns, Strip::rows(out, m))
}

pub(crate) fn condensed(a: Argument, measure: &'static Measure, out: &mut [f64]) -> Result<()> {
    let kernel = begin(measure, Operands::of(&a, &a), condensed_len(a.len()), a.len() / 2, out)?;
    let prepared = kernel.prepare(a)?;
    fill_rows(&kernel, &prepared, &prepared, Strip::condensed(out, a.len()))
}

pub(crate) fn fill_rows<'a>(
    kernel: &Kernel,
    rows: &Set,
    columns: &Set,
    out: impl Iterator<Item = Strip<'a>> + Send,
) -> Result<()> {
    let grid = Grid::new(kernel, rows, columns);
    let (height, width) = grid.tile_shape();
    for_each(tiles(out, height, width), |mut strips| {
        grid.fill(&mut strips)?;
        advance(strips.iter().map(|strip| strip.out.len()).sum());
        Ok(())
    })
}

/// Puts the long side in the lanes, whichever argument it is, and prepares it piece by piece.
fn few_against_many(kernel: &Kernel, a: Argument, b: Argument, out: &mut [f64]) -> Result<()> {
    let reversed = a.len() > b.len();
    let (few, many) = if reversed { (b, a) } else { (a, b) };
    let few = kernel.prepare(few)?;
    let step = kernel.task_len(few.len() as f64 * kernel.nanoseconds()).min(kernel.tile_shape().1);
    let fill = |piece: Range<usize>, strips: &mut [Strip]| {
        Measurer::new(kernel).fill(&few, &kernel.prepare_paired(many, piece.clone())?, reversed, strips).map_err(
            |failure| {
                let (i, j) = failure.pair;
                failure.at(if reversed { (piece.start + i, j) } else { (i, piece.start + j) })
            },
        )?;
        advance(few.len() * piece.len());
        Ok(())
    };
    if !reversed {
        return by_column_pieces(out, (few.len(), many.len()), step, fill);
    }
    for_each(ranges(many.len(), step).zip(out.chunks_mut(step * few.len())), |(piece, out)| {
        let mut transposed = Pooled::doubles(out.len());
        let len = piece.len();
        fill(piece, &mut Strip::rows(&mut transposed, len).collect::<Vec<_>>())?;
        for (i, row) in out.chunks_exact_mut(few.len()).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, value)| *value = transposed[j * len + i]);
        }
        Ok(())
    })
}

/// A matrix product whose columns are prepared piece by piece, so that they never leave the cache.
fn band_against_many(kernel: &Kernel, a: Argument, b: Argument, out: &mut [f64]) -> Result<()> {
    let rows = kernel.prepare(a)?;
    let product = Product::new(kernel, [&rows; 2]).expect("only a product pays");
    let left = product.table(&rows, 0..rows.len(), Side::First);
    by_column_pieces(out, (rows.len(), b.len()), product::TILE.1, |piece, strips| {
        let columns = kernel.prepare_paired(b, piece.clone())?;
        let right = product.table(&columns, 0..piece.len(), Side::Second);
        let outcome = product.fill([&rows, &columns], [&left, &right], strips);
        advance(rows.len() * piece.len());
        outcome.map_err(|failure| failure.at((failure.pair.0, piece.start + failure.pair.1)))
    })
}

/// Gives `fill` every `step` columns of a matrix as a task, with their strips counted from the first of them.
fn by_column_pieces(
    out: &mut [f64],
    (rows, columns): (usize, usize),
    step: usize,
    fill: impl Fn(Range<usize>, &mut [Strip]) -> Result<()> + Sync,
) -> Result<()> {
    for_each(ranges(columns, step).zip(tiles(Strip::rows(out, columns), rows, step)), |(piece, mut strips)| {
        strips.iter_mut().for_each(|strip| strip.first_column = 0);
        fill(piece, &mut strips)
    })
}
