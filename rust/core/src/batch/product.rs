//! KL and Jeffreys between two sets as one matrix product.
//!
//! KL is ½ tr(P̄₁Σ̄₀) plus terms of one Gaussian each, where Σ̄ is the embedding and P̄ its inverse. That sum cancels
//! for close pairs and far from the origin, so the entries whose rounding may be too large go to the ordinary kernel.

use super::kernel::Outcome;
use super::{Kernel, Strip};
use crate::linalg::{Matrix, ROUNDING, Vector, gram, multiply_rows, sum};
use crate::metric::{Measure, TOLERANCE};
use crate::prepared::{Blocks, Layout, Normal, Routine, Stage};
use crate::quantile::quantile;
use crate::runtime::{for_each, ranges};
use crate::simd::{Dim, Pooled, Real, simd};
use crate::{Metric, Result, memory};

/// The rows and columns of a tile.
pub(super) const TILE: (usize, usize) = (128, 256);

/// Whether the product pays for sets of these sizes.
pub(super) fn pays(kernel: &Kernel, rows: usize, columns: usize) -> bool {
    let fewest = match kernel.preparer.backend.dim {
        ..=2 => return false,
        3 => 512,
        _ if kernel.width() > 1 => 24,
        _ => 4,
    };
    matches!(kernel.measure, Measure::Gaussian(Metric::Kl | Metric::Jeffreys)) && rows.min(columns) >= fewest
}

/// One row of features for each Gaussian, and the sizes that bound the rounding of their products.
struct Side {
    features: Vec<f64>,
    spreads: Vec<f64>,
    precisions: Vec<f64>,
}

pub(super) struct Product<'a> {
    kernel: &'a Kernel,
    sets: [&'a Blocks; 2],
    sides: [Side; 2],
    row_len: usize,
    /// The rounding of the log-determinants.
    floor: f64,
}

impl<'a> Product<'a> {
    pub fn new(kernel: &'a Kernel, sets: [&'a Blocks; 2]) -> Result<Self> {
        let (layout, symmetric) = (kernel.preparer.layout, kernel.measure != Measure::Gaussian(Metric::Kl));
        let half = layout.dim * (layout.dim + 3) / 2 + if symmetric { 1 } else { 2 };
        let (reference, log_dets) = (reference(layout, sets), layout.half_log_det());
        let side = |set, first| features(kernel, set, &reference, half, symmetric, first);
        let largest = |set: &Blocks| (0..set.len).map(|i| set.get(i, log_dets).abs()).fold(0.0, f64::max);
        let floor = if symmetric { 0.0 } else { 2.0 * (largest(sets[0]) + largest(sets[1])) };
        let row_len = if symmetric { 2 * half } else { half };
        Ok(Self { kernel, sets, sides: [side(sets[0], true)?, side(sets[1], false)?], row_len, floor })
    }

    pub fn fill(&self, strips: &mut [Strip]) -> Outcome {
        let [left, right] = &self.sides;
        let (top, first, end) = (strips[0].row, strips[0].first_column, strips[0].end_column());
        let mut tile = Pooled::doubles(strips.len() * (end - first));
        let rows = &left.features[top * self.row_len..][..strips.len() * self.row_len];
        multiply_rows(&mut tile, rows, &right.features[first * self.row_len..end * self.row_len], self.row_len);

        let largest = |sizes: &[f64]| sizes[first..end].iter().copied().fold(0.0, f64::max);
        let (widest, sharpest) = (largest(&right.spreads), largest(&right.precisions));
        let (mut pairs, mut places) = (Vec::new(), Vec::new());
        for (number, (strip, values)) in strips.iter_mut().zip(tile.chunks(end - first)).enumerate() {
            strip.out.copy_from_slice(&values[strip.first_column - first..]);
            let least_trusted = |spread: f64, precision: f64| {
                let size = (left.spreads[strip.row] + spread) * (left.precisions[strip.row] + precision);
                (size + self.floor) * (2.0 * ROUNDING / TOLERANCE)
            };
            let for_all = least_trusted(widest, sharpest);
            if for_all < 1e290 && strip.out.iter().fold(true, |all, &value| all & (value >= for_all)) {
                continue;
            }
            for (place, column) in (strip.first_column..end).enumerate() {
                if !(least_trusted(right.spreads[column], right.precisions[column])..1e300).contains(&strip.out[place])
                {
                    pairs.push((strip.row, column));
                    places.push((number, place));
                }
            }
        }
        if !pairs.is_empty() {
            let mut values = vec![0.0; pairs.len()];
            self.kernel.evaluator().pairs(self.sets[0], self.sets[1], &pairs, &mut values)?;
            places.into_iter().zip(values).for_each(|((strip, place), value)| strips[strip].out[place] = value);
        }
        Ok(())
    }
}

/// A block with a typical mean, and then the reciprocal of a typical deviation, for each coordinate.
fn reference(layout: Layout, sets: [&Blocks; 2]) -> Pooled<f64> {
    let median = |value: &dyn Fn(&Blocks, usize) -> f64| {
        quantile((0..15).map(|k| value(sets[k % 2], k * sets[k % 2].len / 15)), 0.5).unwrap_or(1.0)
    };
    let mut block = Pooled::doubles(2 * layout.dim * sets[0].width);
    for (slot, lanes) in block.chunks_mut(sets[0].width).enumerate() {
        let i = slot % layout.dim;
        lanes.fill(if slot == i {
            median(&|set, k| set.get(k, Layout::MEAN + i))
        } else {
            median(&|set, k| set.deviation(layout, k, i)).recip()
        });
    }
    block
}

fn features(
    kernel: &Kernel,
    set: &Blocks,
    reference: &[f64],
    half: usize,
    symmetric: bool,
    first: bool,
) -> Result<Side> {
    let (routine, width) = (Routine::new::<Features>(kernel.preparer.backend), set.width);
    let (moments, precisions) = (SIZES..SIZES + half, SIZES + half..SIZES + 2 * half);
    let parts = if first { [moments, precisions] } else { [precisions, moments] };
    let (parts, step) = (&parts[..1 + usize::from(symmetric)], kernel.preparer.task_len(0.0));
    let row_len = parts.len() * half;
    let [mut features, mut spreads, mut precisions] = [row_len, 1, 1].map(|len| memory::zeros(set.len * len));
    let outputs = features.chunks_mut(step * row_len).zip(spreads.chunks_mut(step).zip(precisions.chunks_mut(step)));
    for_each(ranges(set.len, step).zip(outputs), |(task, (features, (spreads, precisions)))| {
        let mut block = Pooled::doubles(width * (SIZES + 2 * half));
        for (k, row) in features.chunks_mut(row_len).enumerate() {
            let lane = k % width;
            if lane == 0 {
                routine.once(symmetric, [set.locate(task.start + k).0, reference], &mut block);
            }
            spreads[k] = block[lane];
            precisions[k] = if first && !symmetric { 0.0 } else { block[width + lane] };
            for (part, row) in parts.iter().zip(row.chunks_mut(half)) {
                row.iter_mut()
                    .zip(block[part.start * width..].chunks_exact(width))
                    .for_each(|(to, from)| *to = from[lane]);
            }
        }
        Ok(())
    })?;
    Ok(Side { features, spreads, precisions })
}

const SIZES: usize = 2;

/// Writes tr(Σ + μμᵀ) and tr Σ⁻¹ in the reference's units, then the entries of Σ̄, then those of ½P̄.
struct Features;

impl Stage for Features {
    /// Whether the divergence is symmetric, so that the log-determinants cancel.
    type Setting = bool;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: Normal<V, D>, reference: &[V], symmetric: bool, out: &mut [V]) {
        let (d, n) = (normal.d, normal.d.get());
        let (centre, scale) = reference.split_at(n);
        let mean = Vector::from_fn(d, |i| normal.mean()[i] - centre[i]);
        let whitened = normal.inverse().apply(&mean);
        let natural = normal.inverse().t().apply(&whitened);
        let (covariance, precision): (Matrix<V, D>, _) = (gram(normal.factor()), gram(normal.inverse().t()));
        out[0] = sum(0..n, |i| covariance[(i, i)].add_product(mean[i], mean[i]) * scale[i].square());
        out[1] = sum(0..n, |i| precision[(i, i)] / scale[i].square());
        let half = (out.len() - SIZES) / 2;
        let (moments, precisions) = out[SIZES..].split_at_mut(half);
        let mut slots = moments.iter_mut().zip(precisions);
        let mut push = |moment: V, precision: V| {
            if let Some(slot) = slots.next() {
                (*slot.0, *slot.1) = (moment, precision);
            }
        };
        for i in 0..n {
            for j in 0..=i {
                push(
                    covariance[(i, j)].add_product(mean[i], mean[j]),
                    precision[(i, j)] * if i == j { 0.5 } else { 1.0 },
                );
            }
            push(mean[i], -natural[i]);
        }
        let constant = (whitened.norm_squared() - n as f64) * 0.5;
        push(V::one(), if symmetric { constant } else { constant + normal.half_log_det() });
        push(-normal.half_log_det(), V::one());
    }
}
