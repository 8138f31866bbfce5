//! The slow path for Gaussians that failed the vectorised test: saying why, and factorising singular covariances.

use super::factorize::LARGEST_VARIANCE;
use crate::gaussians::{Argument, Form, Gaussians, Rounding};
use crate::linalg::Remainder;
use crate::{Defect, Error, Result, memory};

/// The error for the invalid Gaussians at these indices, if there are any.
pub(crate) fn report(argument: Argument, mut invalid: impl Iterator<Item = usize>) -> Result<()> {
    let Some(index) = invalid.next() else { return Ok(()) };
    let defect = surface_defect(&argument, index).unwrap_or_else(|| rank_defect(&argument, index));
    Err(Error::InvalidGaussian {
        argument: argument.name,
        index,
        count: 1 + invalid.count(),
        total: argument.len(),
        defect,
        remedy: if argument.is_plain() { defect.remedy_for_plain_matrices() } else { defect.remedy() },
    })
}

/// The error for those of the invalid Gaussians that no widening can make valid.
pub(crate) fn require_repairable(argument: Argument, invalid: impl Iterator<Item = usize>) -> Result<()> {
    let is_beyond_repair = |&index: &usize| match surface_defect(&argument, index) {
        Some(Defect::Magnitude) => (0..argument.dim()).any(|i| argument.diagonal(index, i).abs() > LARGEST_VARIANCE),
        defect => defect.is_some(),
    };
    report(argument, invalid.filter(is_beyond_repair))
}

/// What is wrong with an invalid Gaussian that has no [`surface_defect`].
fn rank_defect(gaussians: &Gaussians, index: usize) -> Defect {
    if gaussians.matrix(index).iter().all(|&entry| entry == 0.0) {
        return Defect::Zero;
    }
    let indefinite = match gaussians.form() {
        Form::Diagonal => gaussians.matrix(index).iter().any(|&variance| variance < 0.0),
        Form::Covariance | Form::Precision => semidefinite_root(gaussians, index).is_none(),
        Form::Cholesky | Form::Root => false,
    };
    if indefinite {
        return Defect::Indefinite;
    }
    match gaussians.rounding() {
        Rounding::Double => Defect::Singular,
        Rounding::Single => Defect::SingularInSingle,
        Rounding::Half => Defect::SingularInHalf,
    }
}

/// A defect that shows without factorising.
pub(crate) fn surface_defect(gaussians: &Gaussians, index: usize) -> Option<Defect> {
    let (d, form, matrix) = (gaussians.dim(), gaussians.form(), gaussians.matrix(index));
    let below_diagonal = || (0..d).flat_map(|i| (0..i).map(move |j| (i, j)));
    let deviation = |i: usize| match form.is_factor() {
        true => matrix[i * d..][..d].iter().fold(0.0, |norm, entry| entry.hypot(norm)),
        false => gaussians.diagonal(index, i).abs().sqrt(),
    };
    let asymmetric = |(i, j): (usize, usize)| {
        let (entry, mirrored) = (matrix[i * d + j], matrix[j * d + i]);
        entry != mirrored
            && (entry - mirrored).abs() > gaussians.rounding().slack() * (deviation(i) * deviation(j)).max(entry.abs())
    };
    let out_of_range = |size: f64| size != 0.0 && size.max(1.0 / size) > LARGEST_VARIANCE.sqrt();
    if !gaussians.mean(index).iter().all(|x| x.is_finite()) {
        Some(Defect::NonFiniteMean)
    } else if !matrix.iter().all(|x| x.is_finite()) {
        Some(if form == Form::Root { Defect::NonFiniteRoot } else { Defect::NonFiniteMatrix })
    } else if form == Form::Cholesky && below_diagonal().any(|(i, j)| matrix[j * d + i] != 0.0) {
        Some(Defect::NotTriangular)
    } else if matches!(form, Form::Covariance | Form::Precision) && below_diagonal().any(asymmetric) {
        Some(Defect::Asymmetric)
    } else {
        (0..d).map(deviation).any(out_of_range).then_some(Defect::Magnitude)
    }
}

/// A row-major F with FFᵀ = Σ, unless Σ is indefinite. Pivoting on the correlations finds the rank in any units, and
/// stopping there keeps the square roots of rounding errors out of F.
pub(crate) fn semidefinite_root(gaussians: &Gaussians, index: usize) -> Option<Vec<f64>> {
    let covariance = gaussians.matrix(index);
    let d = gaussians.dim();
    let slack = gaussians.rounding().slack();
    let root_in = |units: &[f64]| {
        let (root, left_over) = pivoted_root(covariance, units, 0.0);
        // Small pivots magnify what is left over, so the verdict on that comes from a matrix that has none.
        (left_over <= slack || pivoted_root(covariance, units, slack).1 <= slack / 100.0).then_some(root)
    };
    root_in(&memory::collect((0..d).map(|i| covariance[i * d + i].abs().sqrt()))).or_else(|| {
        // Sums in a narrow type leave errors that follow their largest terms, and swamp the small variances.
        let is_narrow = gaussians.rounding() != Rounding::Double;
        is_narrow.then(|| root_in(&memory::filled(d, size_of_terms(gaussians, index).sqrt())))?
    })
}

/// The variance of which [`Rounding::slack`] is the error that sums may have left in a covariance.
fn size_of_terms(gaussians: &Gaussians, index: usize) -> f64 {
    /// A covariance that was made as E[xxᵀ] − μμᵀ is off by up to so many roundings of ‖μ‖².
    const ROUNDINGS: f64 = 8.0;
    /// But an eigenvalue below minus this share of the largest is an error however it came about.
    const NEVER_ROUNDING: f64 = 1e-3;
    let rounding = gaussians.rounding();
    let main = main_variance(gaussians.matrix(index), gaussians.dim());
    let of_mean = ROUNDINGS * rounding.epsilon() * gaussians.mean(index).iter().map(|x| x * x).sum::<f64>();
    main.max(of_mean.min(NEVER_ROUNDING * main) / rounding.slack())
}

/// About the largest eigenvalue: Σλ²/Σλ, which is no more than that if none is negative.
fn main_variance(covariance: &[f64], d: usize) -> f64 {
    let squares: f64 = covariance.iter().map(|entry| entry * entry).sum();
    let trace: f64 = covariance.iter().step_by(d + 1).map(|variance| variance.abs()).sum();
    squares / trace.max(squares.sqrt())
}

/// The root after adding `ridge` to the diagonal, and the largest entry that it leaves out, both in units of `deviations`.
fn pivoted_root(covariance: &[f64], deviations: &[f64], ridge: f64) -> (Vec<f64>, f64) {
    let d = deviations.len();
    let mut rest = Remainder::new(d, |i, j| {
        let entry = covariance[i * d + j].midpoint(covariance[j * d + i]);
        (if entry == 0.0 { 0.0 } else { entry / deviations[i] / deviations[j] }) + if i == j { ridge } else { 0.0 }
    });
    let mut root: Vec<f64> = memory::zeros(d * d);
    for rank in 0..d {
        let diagonal = rest.diagonal();
        let pivot = (0..d).max_by(|&i, &j| diagonal[i].total_cmp(&diagonal[j])).unwrap_or(0);
        let size = diagonal[pivot];
        if size.is_nan() || size <= 4.0 * d as f64 * f64::EPSILON {
            break;
        }
        let mut column = rest.column(pivot);
        for (i, entry) in column.iter_mut().enumerate() {
            // A pivot of the size of single-precision rounding must not magnify its neighbours' rounding.
            let limit = (diagonal[i].max(0.0) + size * f64::EPSILON).sqrt();
            *entry = (*entry / size.sqrt()).max(-limit).min(limit);
            root[i * d + rank] = *entry * deviations[i];
        }
        rest.take_out(&column);
    }
    (root, rest.largest())
}
