//! Pair by pair, all pairs of two sets, and all pairs of one.

use super::{Grid, Kernel, Strip, product, tiles};
use crate::error::require;
use crate::metric::Measure;
use crate::prepared::Blocks;
use crate::runtime::{advance, for_each, foresee, ranges};
use crate::simd::Pooled;
use crate::{Gaussians, Metric, Result, Runtime, memory};

/// A batch, and the name that errors call it by.
pub(crate) type Argument<'a> = (&'a Gaussians<'a>, &'static str);

/// The distance between `a[i]` and `b[i]` for each `i`. A batch of one is paired with every Gaussian of the other.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, distance};
///
/// let a = Gaussians::new(1, &[0.0], &[1.0])?;
/// let b = Gaussians::new(1, &[0.0, 3.0], &[1.0, 25.0])?;
/// assert_eq!(distance(&a, &b, Metric::Wasserstein, &Runtime::new())?, [0.0, 5.0]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn distance(a: &Gaussians, b: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(a.pair_count(b)?, runtime, |out| distance_into(a, b, metric, out, runtime))
}

/// [`distance`] into a slice with one entry for each pair.
pub fn distance_into(a: &Gaussians, b: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| paired((a, "a"), (b, "b"), Measure::Gaussian(metric), out))
}

/// The row-major `a.len() × b.len()` matrix of the distances from each of `a` to each of `b`.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, cdist};
///
/// let batch = Gaussians::from_diagonal(2, &[0.0, 0.0, 1.0, 1.0], &[1.0, 0.1, 0.1, 1.0])?;
/// let matrix = cdist(&batch, &batch, Metric::FisherRao, &Runtime::new().threads(2))?;
/// assert_eq!(matrix[0], 0.0);
/// assert!((matrix[1] - 3.1329316711).abs() < 1e-9);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn cdist(a: &Gaussians, b: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(a.len().saturating_mul(b.len()), runtime, |out| cdist_into(a, b, metric, out, runtime))
}

/// [`cdist`] into a slice of `a.len() * b.len()` entries.
pub fn cdist_into(a: &Gaussians, b: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    runtime.run(|| all_pairs((a, "a"), (b, "b"), Measure::Gaussian(metric), out))
}

/// The distances of the pairs (0, 1), (0, 2), …, (1, 2), … of one batch. The metric must be symmetric.
pub fn pdist(a: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    collect(pair_count(a.len()), runtime, |out| pdist_into(a, metric, out, runtime))
}

/// [`pdist`] into a slice of n(n − 1)/2 entries.
pub fn pdist_into(a: &Gaussians, metric: Metric, out: &mut [f64], runtime: &Runtime) -> Result<()> {
    require!(metric.is_symmetric(), "pdist needs a symmetric metric, and {metric} is not; use cdist, or jeffreys");
    runtime.run(|| condensed((a, "a"), Measure::Gaussian(metric), out))
}

/// A lower and an upper bound on the Fisher-Rao distance of each pair, paired as in [`distance`].
///
/// The lower is the Calvo-Oller distance. The upper is where the exact solver starts.
pub fn fisher_rao_bounds(a: &Gaussians, b: &Gaussians, runtime: &Runtime) -> Result<(Vec<f64>, Vec<f64>)> {
    let lower = distance(a, b, Metric::CalvoOller, runtime)?;
    let mut upper = collect(lower.len(), runtime, |out| paired((a, "a"), (b, "b"), Measure::UpperBound, out))?;
    // The bounds meet when the means do, and rounding must not cross them.
    upper.iter_mut().zip(&lower).for_each(|(upper, &lower)| *upper = upper.max(lower));
    Ok((lower, upper))
}

pub(crate) fn pair_count(n: usize) -> usize {
    n.saturating_mul(n.saturating_sub(1)) / 2
}

pub(crate) fn collect(len: usize, runtime: &Runtime, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Vec<f64>> {
    runtime.run(|| {
        let mut out = memory::zeros(len);
        fill(&mut out).map(|()| out)
    })
}

fn begin(measure: Measure, dim: usize, len: usize, run_len: usize, out: &[f64]) -> Result<Kernel> {
    require!(out.len() == len, "expected room for {len} distances, not {}", out.len());
    foresee(len);
    Kernel::for_runs(measure, dim, run_len)
}

/// Prepares its inputs a few blocks at a time, so they never leave the cache.
pub(crate) fn paired(a: Argument, b: Argument, measure: Measure, out: &mut [f64]) -> Result<()> {
    let kernel = begin(measure, a.0.dim(), a.0.pair_count(b.0)?, out.len(), out)?;
    let (preparer, chunk) = (kernel.preparer, 8 * kernel.width());
    let step = preparer.task_len(preparer.nanoseconds() + kernel.nanoseconds());
    let outcome = for_each(ranges(out.len(), step).zip(out.chunks_mut(step)), |(task, out)| {
        let mut evaluator = kernel.evaluator();
        for (start, out) in task.clone().step_by(chunk).zip(out.chunks_mut(chunk)) {
            let positions = start..start + out.len();
            let (first, second) = (preparer.paired(a.0, positions.clone())?, preparer.paired(b.0, positions)?);
            evaluator.side_by_side(&first, &second, out).map_err(|failure| failure.named(start + failure.pair.0))?;
        }
        advance(task.len());
        Ok(())
    });
    preparer.explain(outcome, &[a, b])
}

pub(crate) fn all_pairs(a: Argument, b: Argument, measure: Measure, out: &mut [f64]) -> Result<()> {
    b.0.require_dim(a.0.dim())?;
    let (n, m) = (a.0.len(), b.0.len());
    let lopsided = (1..=32).contains(&n.min(m)) && n.max(m) >= 8 * n.min(m);
    let kernel = begin(measure, a.0.dim(), n.saturating_mul(m), if lopsided { n.max(m) } else { m }, out)?;
    if lopsided && !product::pays(&kernel, n, m) {
        return kernel.preparer.explain(few_against_many(&kernel, a, b, out), &[a, b]);
    }
    let (rows, columns) = (kernel.preparer.all(a.0, a.1)?, kernel.preparer.all(b.0, b.1)?);
    fill_rows(&kernel, &rows, &columns, Strip::rows(out, m))
}

pub(crate) fn condensed(a: Argument, measure: Measure, out: &mut [f64]) -> Result<()> {
    let kernel = begin(measure, a.0.dim(), pair_count(a.0.len()), a.0.len() / 2, out)?;
    let prepared = kernel.preparer.all(a.0, a.1)?;
    fill_rows(&kernel, &prepared, &prepared, Strip::condensed(out, a.0.len()))
}

pub(crate) fn fill_rows<'a>(
    kernel: &Kernel,
    rows: &Blocks,
    columns: &Blocks,
    out: impl Iterator<Item = Strip<'a>> + Send,
) -> Result<()> {
    let grid = Grid::new(kernel, rows, columns)?;
    let (height, width) = grid.tile_shape();
    for_each(tiles(out, height, width), |mut strips| {
        grid.fill(&mut strips)?;
        advance(strips.iter().map(|strip| strip.out.len()).sum());
        Ok(())
    })
}

/// Puts the long side in the lanes, whichever argument it is, and prepares it piece by piece.
fn few_against_many(kernel: &Kernel, a: Argument, b: Argument, out: &mut [f64]) -> Result<()> {
    let (preparer, reversed) = (kernel.preparer, a.0.len() > b.0.len());
    let (few, many) = if reversed { (b, a.0) } else { (a, b.0) };
    let few = preparer.all(few.0, few.1)?;
    let step = preparer.task_len(few.len as f64 * kernel.nanoseconds()).min(kernel.tile_shape().1);
    let fill = |piece: std::ops::Range<usize>, strips: &mut [Strip]| {
        kernel.evaluator().fill(&few, &preparer.paired(many, piece.clone())?, reversed, strips).map_err(|failure| {
            let (i, j) = failure.pair;
            failure.named(if reversed { (piece.start + i, j) } else { (i, piece.start + j) })
        })?;
        advance(few.len * piece.len());
        Ok(())
    };
    let pieces = ranges(many.len(), step);
    if !reversed {
        return for_each(pieces.zip(tiles(Strip::rows(out, many.len()), few.len, step)), |(piece, mut strips)| {
            strips.iter_mut().for_each(|strip| strip.first_column = 0);
            fill(piece, &mut strips)
        });
    }
    for_each(pieces.zip(out.chunks_mut(step * few.len)), |(piece, out)| {
        let (mut transposed, len) = (Pooled::doubles(out.len()), piece.len());
        fill(piece, &mut Strip::rows(&mut transposed, len).collect::<Vec<_>>())?;
        for (i, row) in out.chunks_exact_mut(few.len).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, value)| *value = transposed[j * len + i]);
        }
        Ok(())
    })
}
