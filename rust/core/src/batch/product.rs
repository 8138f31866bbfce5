//! All pairs of two sets as one matrix product, for the measures that are one.
//!
//! The product cancels for close pairs and far from the origin, so the entries whose rounding may be too large go to
//! the ordinary kernel.

use std::ops::Range;

use super::kernel::{Kernel, Outcome, Plan};
use super::measurer::Measurer;
use super::tiles::Strip;
use crate::error::abandon;
use crate::linalg::{ROUNDING, multiply_rows};
use crate::metric::TOLERANCE;
use crate::metric::product::{Factors, Features, Reference, Side};
use crate::prepared::{DiagonalNormal, Normal, Set};
use crate::quantile::quantile;
use crate::simd::{Backend, Dim, Pooled, Real, Visitor, simd};
use crate::stage::{Blocks, Driver, Routine};

/// The rows and columns of a tile.
pub(super) const TILE: (usize, usize) = (128, 256);
/// How many Gaussians the reference is the median of.
const SAMPLE: usize = 15;
/// A product this large may have overflowed on the way.
const LARGEST_TRUSTED: f64 = 1e290;

/// Whether the product pays for sets of these sizes.
pub(super) fn pays(kernel: &Kernel, rows: usize, columns: usize) -> bool {
    let (has_one, fewest) = match kernel.plan {
        Plan::Diagonal(diagonal, _) => (diagonal.product.is_some() && kernel.dim() >= 4, 24),
        Plan::Full(_) => match kernel.dim() {
            ..=2 => return false,
            3 => (kernel.measure.product.is_some(), 512),
            _ => (kernel.measure.product.is_some(), if kernel.width() > 1 { 24 } else { 4 }),
        },
    };
    has_one && rows.min(columns) >= fewest
}

/// The fields of [`Features`] for some consecutive Gaussians of a set.
pub(super) struct Table {
    /// The place of the first in the set.
    first: usize,
    values: Pooled<f64>,
    extents: Pooled<f64>,
    sharpnesses: Pooled<f64>,
    floors: Pooled<f64>,
}

enum FeatureRoutine {
    Full(Routine<Normal, Reference, Features, Side>),
    Diagonal(Routine<DiagonalNormal, Reference, Features, Side>),
}

pub(super) struct Product<'a> {
    kernel: &'a Kernel,
    routine: FeatureRoutine,
    reference: Blocks<Reference>,
    row_len: usize,
    is_square: bool,
}

impl<'a> Product<'a> {
    /// None if the measure is no product. The `samples`, which are not empty, say where the Gaussians lie.
    pub fn new(kernel: &'a Kernel, samples: [&Set; 2]) -> Option<Self> {
        fn parts<R>(factors: &Factors<R>, backend: Backend) -> (Routine<R, Reference, Features, Side>, usize, bool) {
            ((factors.features)(backend), (factors.count)(backend.dim), factors.is_square)
        }
        let product = |routine, row_len, is_square| Self {
            kernel,
            routine,
            reference: reference(kernel, samples),
            row_len,
            is_square,
        };
        Some(match kernel.plan {
            Plan::Full(_) => {
                let (routine, row_len, is_square) = parts(kernel.measure.product.as_ref()?, kernel.preparer.backend);
                product(FeatureRoutine::Full(routine), row_len, is_square)
            }
            Plan::Diagonal(diagonal, _) => {
                let (routine, row_len, is_square) = parts(diagonal.product.as_ref()?, kernel.preparer.backend);
                product(FeatureRoutine::Diagonal(routine), row_len, is_square)
            }
        })
    }

    pub fn table(&self, set: &Set, places: Range<usize>, side: Side) -> Table {
        let preparer = &self.kernel.preparer;
        // A block of a set begins at a multiple of the width.
        let first = places.start - places.start % preparer.layout.width;
        let len = places.end - first;
        let reference = self.reference.first_block();
        let driver = Driver::new(preparer.layout, len, self.kernel.preparing_nanoseconds(), |items, out| {
            let start = first + items.start;
            match &self.routine {
                FeatureRoutine::Diagonal(routine) => {
                    routine.once(set.diagonals().block_of(start), reference, side, out)
                }
                FeatureRoutine::Full(routine) => {
                    let (window, offset) = set.window(preparer, start..start + items.len());
                    routine.once(window.block_of(start - offset), reference, side, out)
                }
            };
            Ok(())
        });
        let mut values = Pooled::doubles(len.saturating_mul(self.row_len));
        let [mut extents, mut sharpnesses, mut floors] = [len; 3].map(Pooled::doubles);
        let columns = [
            (Features::values(), &mut *values),
            (Features::extent(), &mut *extents),
            (Features::sharpness(), &mut *sharpnesses),
            (Features::floor(), &mut *floors),
        ];
        driver.with_rest(self.row_len).map(columns).unwrap_or_else(|interrupted| abandon(interrupted));
        Table { first, values, extents, sharpnesses, floors }
    }

    /// The strips are of consecutive rows and end in the same column, and the tables cover them.
    pub fn fill(&self, sets: [&Set; 2], [left, right]: [&Table; 2], strips: &mut [Strip]) -> Outcome {
        let first = strips[0].first_column;
        let columns = first - right.first..strips[0].end_column() - right.first;
        let mut tile = Pooled::doubles(strips.len() * columns.len());
        let rows = &left.values[(strips[0].row - left.first) * self.row_len..][..strips.len() * self.row_len];
        multiply_rows(
            &mut tile,
            rows,
            &right.values[columns.start * self.row_len..columns.end * self.row_len],
            self.row_len,
        );

        let worst = [&right.extents, &right.sharpnesses, &right.floors].map(|sizes| largest(&sizes[columns.clone()]));
        let (mut pairs, mut places) = (Vec::new(), Vec::new());
        for (number, (strip, values)) in strips.iter_mut().zip(tile.chunks(columns.len())).enumerate() {
            let values = &values[strip.first_column - first..];
            if self.is_square {
                self.kernel.preparer.backend.visit::<Roots>()(values, strip.out);
            } else {
                strip.out.copy_from_slice(values);
            }
            let [own_extent, own_sharpness, own_floor] = left.sizes(strip.row);
            let least_trusted = |[extent, sharpness, floor]: [f64; 3]| {
                ((own_extent + extent) * (own_sharpness + sharpness) + own_floor + floor) * (2.0 * ROUNDING / TOLERANCE)
            };
            let for_all = least_trusted(worst);
            if for_all < LARGEST_TRUSTED && values.iter().fold(true, |all, &value| all & (value >= for_all)) {
                continue;
            }
            for (place, (column, value)) in (strip.first_column..).zip(values).enumerate() {
                if !(least_trusted(right.sizes(column))..LARGEST_TRUSTED).contains(value) {
                    pairs.push((strip.row, column));
                    places.push((number, place));
                }
            }
        }
        if !pairs.is_empty() {
            let mut values = vec![0.0; pairs.len()];
            Measurer::new(self.kernel).pairs(sets[0], sets[1], &pairs, &mut values)?;
            places.into_iter().zip(values).for_each(|((strip, place), value)| strips[strip].out[place] = value);
        }
        Ok(())
    }
}

impl Table {
    #[inline]
    fn sizes(&self, place: usize) -> [f64; 3] {
        [&self.extents, &self.sharpnesses, &self.floors].map(|sizes| sizes[place - self.first])
    }
}

/// The same loop, compiled for each instruction set. It takes as long as a short product.
struct Roots;

impl Visitor for Roots {
    type Output = fn(&[f64], &mut [f64]);
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |squares, out| roots(V::zero(), squares, out)
    }
}

#[simd]
fn roots<V: Real>(_: V, squares: &[f64], out: &mut [f64]) {
    out.iter_mut().zip(squares).for_each(|(out, square)| *out = square.sqrt());
}

fn largest(sizes: &[f64]) -> f64 {
    sizes.iter().copied().fold(0.0, f64::max)
}

fn reference(kernel: &Kernel, sets: [&Set; 2]) -> Blocks<Reference> {
    let medians = |value: fn(&Set, usize, usize) -> f64| {
        let sample = |axis| (0..SAMPLE).map(move |k| value(sets[k % 2], k * sets[k % 2].len() / SAMPLE, axis));
        (0..kernel.dim()).map(|axis| quantile(sample(axis), 0.5).unwrap_or(1.0)).collect::<Vec<_>>()
    };
    let mut block = Blocks::unset(1, kernel.preparer.layout);
    block.put_everywhere(Reference::mean(), &medians(Set::mean));
    block.put_everywhere(Reference::deviation(), &medians(Set::deviation));
    block
}
