//! The Gaussian with the mean and covariance of a mixture.

use crate::{Form, Gaussians};

/// The moments of the weighted `members` of a batch of covariances. The weights must have a positive sum.
pub(super) fn match_moments(
    gaussians: &Gaussians,
    members: impl Iterator<Item = (usize, f64)> + Clone,
) -> Gaussians<'static> {
    let (d, mut moments) = (gaussians.dim(), Gaussians::zeros(Form::Covariance, gaussians.dim(), 1));
    let (mean, covariance) = moments.parts_mut();
    let total: f64 = members.clone().map(|(_, weight)| weight).sum();
    let members = members.filter(|&(_, weight)| weight > 0.0).map(|(index, weight)| (index, weight / total));
    // Offsets from the heaviest member keep their digits far from the origin.
    let heaviest = members.clone().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
    let origin = gaussians.mean(heaviest);
    for (index, weight) in members.clone() {
        mean.iter_mut()
            .zip(gaussians.mean(index).iter().zip(origin))
            .for_each(|(sum, (x, origin))| *sum += weight * (x - origin));
    }
    let mut offset = vec![0.0; d];
    for (index, weight) in members {
        let own = gaussians.mean(index);
        (0..d).for_each(|i| offset[i] = own[i] - origin[i] - mean[i]);
        for ((sums, row), along) in
            covariance.chunks_exact_mut(d).zip(gaussians.matrix(index).chunks_exact(d)).zip(&offset)
        {
            for ((sum, entry), across) in sums.iter_mut().zip(row).zip(&offset) {
                *sum += weight * (entry + along * across);
            }
        }
    }
    for i in 0..d {
        mean[i] += origin[i];
        for j in 0..i {
            covariance[i * d + j] = covariance[i * d + j].midpoint(covariance[j * d + i]);
            covariance[j * d + i] = covariance[i * d + j];
        }
    }
    moments
}
