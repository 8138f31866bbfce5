//! Directions in which a Gaussian is no wider than some noise, and taking that noise out.

use crate::gaussians::{Form, Gaussians, Rounding};
use crate::linalg::multiply_rows;
use crate::prepared::{Needs, Preparer, diagnose};
use crate::{Result, memory};

/// A Gaussian whose variance in some direction is only noise.
pub(super) struct Drowned {
    pub index: usize,
    /// The coordinate that is most to blame.
    axis: usize,
    /// Its variance, given all the others.
    conditional_variance: f64,
}

/// Those of the valid `candidates` for which Σᵢ noise(index, i)·(Σ⁻¹)ᵢᵢ reaches 1.
pub(super) fn drowned(
    gaussians: &Gaussians,
    candidates: impl Iterator<Item = usize>,
    noise: impl Fn(usize, usize) -> f64,
) -> Result<Vec<Drowned>> {
    let d = gaussians.dim();
    // Being valid bounds each (Σ⁻¹)ᵢᵢ, which clears most Gaussians without an inverse.
    let least_share = gaussians.rounding().resolution() / d as f64;
    let is_suspect = |&index: &usize| (0..d).any(|i| noise(index, i) >= least_share * gaussians.diagonal(index, i));
    let suspects = memory::collect(candidates.filter(is_suspect));
    let picked = gaussians.pick(suspects.iter().copied());
    let is_diagonal = picked.form() == Form::Diagonal;
    let precisions = (!is_diagonal).then(|| picked.converted(Form::Precision, "gaussians")).transpose()?;
    let precision =
        |k, axis| precisions.as_ref().map_or(picked.diagonal(k, axis).recip(), |full| full.diagonal(k, axis));
    Ok(memory::collect(suspects.iter().enumerate().filter_map(|(k, &index)| {
        let share = |i: usize| noise(index, i) * precision(k, i);
        let axis = (0..d).max_by(|&i, &j| share(i).total_cmp(&share(j)))?;
        let conditional_variance = precision(k, axis).recip();
        ((0..d).map(share).sum::<f64>() >= 1.0).then_some(Drowned { index, axis, conditional_variance })
    })))
}

impl Drowned {
    /// Takes the noise out of its covariance, which leaves that singular in double precision too.
    pub fn flatten(&self, gaussians: &mut Gaussians<'static>) {
        let (d, axis) = (gaussians.dim(), self.axis);
        let covariance = gaussians.matrix_mut(self.index);
        if self.conditional_variance < covariance[axis * d + axis] / 2.0 {
            covariance[axis * d + axis] -= self.conditional_variance;
        } else {
            // The coordinate is mostly noise, and the subtraction would leave its own rounding as a variance.
            for other in 0..d {
                covariance[axis * d + other] = 0.0;
                covariance[other * d + axis] = 0.0;
            }
        }
    }
}

/// The batch as doubles that need no allowance for rounding, so that it can join others: each matrix is then valid,
/// singular or neither in double precision just if it was so in its own.
pub(super) fn without_rounding<'a>(given: &'a Gaussians) -> Result<Gaussians<'a>> {
    if given.rounding() == Rounding::Double {
        return Ok(given.borrowed());
    }
    if given.form() == Form::Diagonal {
        let mut exact = given.pick(0..given.len());
        let semidefinite = Preparer::new(given.dim(), Needs::Factor)?.validity(given)?;
        for ((_, variances), _) in exact.items_mut().zip(semidefinite).filter(|(_, semidefinite)| *semidefinite) {
            variances.iter_mut().for_each(|variance| *variance = variance.max(0.0));
        }
        return Ok(exact);
    }
    let d = given.dim();
    let preparer = Preparer::new(d, Needs::Inverse)?;
    let was_valid = preparer.validity(given)?;
    // A precision is singular when it would be as a covariance.
    let mut exact = given.read_as(Form::Covariance).pick(0..given.len()).with_rounding(Rounding::Double);
    for (index, (_, matrix)) in exact.items_mut().enumerate() {
        if was_valid[index] {
            symmetrize(given.matrix(index), d, matrix);
        } else if diagnose::surface_defect(given, index).is_none()
            && let Some(root) = diagnose::semidefinite_root(given, index)
        {
            multiply_rows(matrix, &root, &root, d);
        }
    }
    let is_valid = preparer.validity(&exact)?;
    let lucky = (0..given.len()).filter(|&index| is_valid[index] && !was_valid[index]);
    for gaussian in drowned(&exact, lucky, |index, axis| exact.diagonal(index, axis))? {
        gaussian.flatten(&mut exact);
    }
    Ok(exact.read_as(given.form()).pick(0..given.len()))
}

/// Averages a matrix with its transpose.
#[inline]
pub(super) fn symmetrize(matrix: &[f64], d: usize, out: &mut [f64]) {
    for i in 0..d {
        for j in 0..=i {
            out[i * d + j] = matrix[i * d + j].midpoint(matrix[j * d + i]);
            out[j * d + i] = out[i * d + j];
        }
    }
}
