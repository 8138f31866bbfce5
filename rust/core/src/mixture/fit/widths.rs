//! The scale of each coordinate, from order statistics. Unlike the variance, it is blind to outliers and to the gaps
//! between clusters.

use crate::memory;
use crate::quantile::quantile;
use crate::weights::Roulette;

const SAMPLE: usize = 128;
/// Spacings are taken across so many steps of the sorted sample, which steadies them.
const STEPS: usize = 4;
/// The median of 1/density over a standard normal.
const NORMAL_SPACING: f64 = 3.2;
/// This share lies beyond one deviation of a normal, on each side.
const TAIL: f64 = 0.16;

/// For each coordinate the width that the points occupy, and how far their middle part reaches. For a normal, both are
/// its deviation. For k separate clusters the width is k times theirs. Either is 0 if the sample does not show it.
pub(super) fn widths_and_reaches(dim: usize, coordinates: &[f64], chances: &Roulette) -> (Vec<f64>, Vec<f64>) {
    // Steps of the golden ratio within the strata keep out of step with any period of the rows.
    let jitter = |draw: usize| (0.5 + draw as f64 * 0.618_033_988_749_895).fract();
    let rows: [usize; SAMPLE] = std::array::from_fn(|draw| chances.pick((draw as f64 + jitter(draw)) / SAMPLE as f64));
    let (mut widths, mut reaches) = (memory::zeros(dim), memory::zeros(dim));
    for axis in 0..dim {
        let mut sorted = rows.map(|row| coordinates[row * dim + axis]);
        sorted.sort_unstable_by(f64::total_cmp);
        let spacings = sorted.windows(STEPS + 1).map(|run| run[STEPS] - run[0]).filter(|&spacing| spacing > 0.0);
        widths[axis] = quantile(spacings, 0.5).unwrap_or(0.0) * (SAMPLE / STEPS) as f64 / NORMAL_SPACING;
        let tail = (TAIL * SAMPLE as f64) as usize;
        reaches[axis] = (sorted[SAMPLE - 1 - tail] - sorted[tail]) / 2.0;
    }
    (widths, reaches)
}
