//! The points that a mixture is fitted to.

use std::ops::Range;

use super::widths::widths_and_reaches;
use crate::error::require;
use crate::linalg::all_finite;
use crate::weights::Roulette;
use crate::{Error, Result, Runtime, memory};

/// What [`Em`](crate::Em) must know of some points before its first pass. Each vector has a value for each coordinate.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Their total weight.
    pub total: f64,
    /// Their mean.
    pub mean: Vec<f64>,
    /// Their variances.
    pub variances: Vec<f64>,
    /// Their deviations without outliers and gaps, or 0 where a sample does not show one.
    pub widths: Vec<f64>,
    /// Their deviations without outliers, or 0 likewise.
    pub reaches: Vec<f64>,
}

/// Row-major points, which may have weights.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    pub(crate) dim: usize,
    coordinates: &'a [f64],
    weights: Option<&'a [f64]>,
    first_row: usize,
}

impl<'a> Points<'a> {
    /// From `n × dim` coordinates, and a weight for each point or none. A point of weight 0 is never read.
    pub fn new(dim: usize, coordinates: &'a [f64], weights: Option<&'a [f64]>) -> Result<Self> {
        let values = coordinates.len();
        require!(
            dim > 0 && values.is_multiple_of(dim),
            "expected whole points of dimension {dim}, not {values} values"
        );
        let count = weights.map_or(values / dim, <[f64]>::len);
        require!(count == values / dim, "expected one weight for each of the {} points, not {count}", values / dim);
        Ok(Self { dim, coordinates, weights, first_row: 0 })
    }

    /// Marks them as a part of a larger set, by whose rows errors then name them.
    #[must_use]
    pub fn from_row(self, first_row: usize) -> Self {
        Self { first_row, ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.coordinates.len() / self.dim
    }

    #[inline]
    pub(crate) fn point(&self, index: usize) -> &'a [f64] {
        &self.coordinates[index * self.dim..][..self.dim]
    }

    #[inline]
    pub(super) fn rows(&self, rows: Range<usize>) -> &'a [f64] {
        &self.coordinates[rows.start * self.dim..rows.end * self.dim]
    }

    #[inline]
    pub(crate) fn weight(&self, index: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[index])
    }

    /// The points that have any weight.
    pub(super) fn counted(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&index| self.weight(index) > 0.0)
    }

    pub(super) fn check(&self) -> Result<()> {
        let row = |index: Option<usize>| self.first_row + index.unwrap_or(0);
        let bad =
            self.weights.and_then(|weights| weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)));
        require!(bad.is_none(), "expected finite weights that are not negative, but that of row {} is not", row(bad));
        let bad = self.counted().find(|&index| !all_finite(self.point(index)));
        require!(bad.is_none(), "expected finite points, but row {} holds NaN or an infinity", row(bad));
        Ok(())
    }

    /// Checks the points and summarises them, if they have any weight.
    pub fn summary(&self, runtime: &Runtime) -> Result<Option<Summary>> {
        runtime.run(|| {
            self.check()?;
            let Some((total, mean, variances)) = self.moments() else { return Ok(None) };
            if !(total.is_finite() && all_finite(&variances)) {
                return Err(Error::out_of_range(
                    "the weight or the variance of the points overflows; change the units",
                ));
            }
            let chances = Roulette::new((0..self.len()).map(|row| self.weight(row)));
            let (widths, reaches) = widths_and_reaches(self.dim, self.coordinates, &chances);
            Ok(Some(Summary { total, mean, variances, widths, reaches }))
        })
    }

    /// Offsets from one of the points keep their digits, and leave a constant coordinate with no variance at all.
    pub(super) fn moments(&self) -> Option<(f64, Vec<f64>, Vec<f64>)> {
        let origin = self.point(self.counted().next()?);
        let total: f64 = self.counted().map(|index| self.weight(index)).sum();
        let sum_over_points = |center: &[f64], squared: bool| {
            let mut sums = memory::zeros::<f64>(self.dim);
            for index in self.counted() {
                let share = self.weight(index) / total;
                for ((sum, x), center) in sums.iter_mut().zip(self.point(index)).zip(center) {
                    *sum += share * (x - center) * if squared { x - center } else { 1.0 };
                }
            }
            sums
        };
        let mean =
            memory::collect(sum_over_points(origin, false).iter().zip(origin).map(|(shift, origin)| origin + shift));
        let variances = sum_over_points(&mean, true);
        Some((total, mean, variances))
    }
}
