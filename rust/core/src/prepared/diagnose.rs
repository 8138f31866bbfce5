//! The slow path for Gaussians that failed the vectorised test: saying why, and factorising singular covariances.

use super::factorize::{ASYMMETRY, LARGEST_VARIANCE};
use crate::gaussians::{Argument, Form, Gaussians};
use crate::runtime::checkpoint;
use crate::{Defect, Error, Result, memory};

/// How far, as a correlation, a semidefinite matrix may seem indefinite after rounding to single precision.
const INDEFINITE: f64 = 2e-5;

/// The error for the invalid Gaussians at these indices, if there are any.
pub(crate) fn report(argument: Argument, mut invalid: impl Iterator<Item = usize>) -> Result<()> {
    let Argument { gaussians, name: argument } = argument;
    let Some(index) = invalid.next() else { return Ok(()) };
    let defect = surface_defect(gaussians, index).unwrap_or_else(|| {
        let singular =
            gaussians.form().is_factor() || semidefinite_root(gaussians.matrix(index), gaussians.dim()).is_some();
        if singular { Defect::Singular } else { Defect::Indefinite }
    });
    Err(Error::InvalidGaussian { argument, index, count: 1 + invalid.count(), total: gaussians.len(), defect })
}

/// A defect that shows without factorising.
pub(crate) fn surface_defect(gaussians: &Gaussians, index: usize) -> Option<Defect> {
    let (d, form, matrix) = (gaussians.dim(), gaussians.form(), gaussians.matrix(index));
    let below_diagonal = || (0..d).flat_map(|i| (0..i).map(move |j| (i, j)));
    let deviation = |i: usize| match form.is_factor() {
        true => matrix[i * d..][..d].iter().fold(0.0, |norm, entry| entry.hypot(norm)),
        false => matrix[i * d + i].abs().sqrt(),
    };
    let asymmetric = |(i, j): (usize, usize)| {
        let (entry, mirrored) = (matrix[i * d + j], matrix[j * d + i]);
        entry != mirrored && (entry - mirrored).abs() > ASYMMETRY * (deviation(i) * deviation(j)).max(entry.abs())
    };
    let out_of_range = |size: f64| size != 0.0 && size.max(1.0 / size) > LARGEST_VARIANCE.sqrt();
    if !gaussians.mean(index).iter().all(|x| x.is_finite()) {
        Some(Defect::NonFiniteMean)
    } else if !matrix.iter().all(|x| x.is_finite()) {
        Some(Defect::NonFiniteMatrix)
    } else if form == Form::Cholesky && below_diagonal().any(|(i, j)| matrix[j * d + i] != 0.0) {
        Some(Defect::NotTriangular)
    } else if !form.is_factor() && below_diagonal().any(asymmetric) {
        Some(Defect::Asymmetric)
    } else {
        (0..d).map(deviation).any(out_of_range).then_some(Defect::Magnitude)
    }
}

/// A row-major F with FFᵀ = Σ, unless Σ is indefinite. Pivoting on the correlations finds the rank in any units, and
/// stopping there keeps the square roots of rounding errors out of F.
pub(super) fn semidefinite_root(covariance: &[f64], d: usize) -> Option<Vec<f64>> {
    let (root, left_over) = pivoted_root(covariance, d, 0.0);
    // Small pivots magnify what is left over, so the verdict on that comes from a matrix that has none.
    (left_over <= INDEFINITE || pivoted_root(covariance, d, INDEFINITE).1 <= INDEFINITE / 100.0).then_some(root)
}

/// The root after adding `ridge` to the correlations' diagonal, and the largest correlation that it leaves out.
fn pivoted_root(covariance: &[f64], d: usize, ridge: f64) -> (Vec<f64>, f64) {
    let deviations: Vec<f64> = (0..d).map(|i| covariance[i * d + i].abs().sqrt()).collect();
    let mut rest = memory::collect((0..d * d).map(|k| {
        let (i, j) = (k / d, k % d);
        let entry = covariance[k].midpoint(covariance[j * d + i]);
        (if entry == 0.0 { 0.0 } else { entry / deviations[i] / deviations[j] }) + if i == j { ridge } else { 0.0 }
    }));
    let mut root: Vec<f64> = memory::zeros(d * d);
    for rank in 0..d {
        if rank % 16 == 15 {
            checkpoint();
        }
        let pivot = (0..d).max_by(|&i, &j| rest[i * d + i].total_cmp(&rest[j * d + j])).unwrap_or(0);
        let size = rest[pivot * d + pivot];
        if size.is_nan() || size <= 4.0 * d as f64 * f64::EPSILON {
            break;
        }
        // A pivot of the size of single-precision rounding must not magnify its neighbours' rounding.
        let clamped = |i: usize| {
            let limit = (rest[i * d + i].max(0.0) + size * f64::EPSILON).sqrt();
            (rest[pivot * d + i] / size.sqrt()).max(-limit).min(limit)
        };
        let column: Vec<f64> = (0..d).map(clamped).collect();
        for (i, row) in rest.chunks_mut(d).enumerate() {
            root[i * d + rank] = column[i] * deviations[i];
            row.iter_mut().zip(&column).for_each(|(entry, other)| *entry -= column[i] * other);
        }
    }
    (root, rest.iter().map(|entry| entry.abs()).max_by(f64::total_cmp).unwrap_or(0.0))
}
