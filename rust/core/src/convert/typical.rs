//! The size of each coordinate in a batch: the units in which repair works, so that the user's do not matter.

use crate::gaussians::{Form, Gaussians};
use crate::memory;
use crate::quantile::quantile;

/// How many roundings of a mean its error may be. The sums behind real means leave about five, and a deviation of
/// 1e-6 at 1e7, which is to count as real, is 450.
const MEAN_ERROR: f64 = 100.0;
/// A coordinate whose variance is known only from its covariances counts as this many times what they imply. It is
/// then small in these units, so that repair moves it and not the others.
const IMPLIED_MARGIN: f64 = 16.0;
/// Where nothing varies along a coordinate, its variance is at most this share of its value squared.
const SHARE_OF_CONSTANT: f64 = 1e-4;

/// The variance that the rounding of a mean can leave in a coordinate that does not vary.
pub(super) fn rounding_of_mean(gaussians: &Gaussians, index: usize, axis: usize, epsilon: f64) -> f64 {
    if gaussians.form() == Form::Precision { 0.0 } else { (MEAN_ERROR * epsilon * gaussians.mean(index)[axis]).powi(2) }
}

/// A typical diagonal entry for each coordinate, from the first of these that the batch has: the coordinate's own
/// entries, its covariances with the others, the spread of its means, their size, or the other coordinates.
pub(super) fn scales(gaussians: &Gaussians) -> Vec<f64> {
    let d = gaussians.dim();
    let own = memory::collect((0..d).map(|axis| median(gaussians, axis, |index| gaussians.diagonal(index, axis))));
    let mut scales = memory::collect((0..d).map(|axis| own[axis].or_else(|| implied(gaussians, axis, &own))));
    if scales.contains(&None) {
        let first = gaussians.mean(0);
        borrow_from_means(gaussians, &mut scales, |axis| first[axis], 1.0);
        borrow_from_means(gaussians, &mut scales, |_| 0.0, SHARE_OF_CONSTANT);
    }
    let of_others = geometric_mean(scales.iter().flatten().copied()).unwrap_or(1.0);
    memory::collect(scales.into_iter().map(|scale| scale.unwrap_or(of_others)))
}

/// The median of the squares along a coordinate that are more than rounding.
fn median(gaussians: &Gaussians, axis: usize, square: impl Fn(usize) -> f64) -> Option<f64> {
    let real = (0..gaussians.len()).filter_map(|index| {
        let square = square(index);
        (square > rounding_of_mean(gaussians, index, axis, f64::EPSILON) && square.is_finite()).then_some(square)
    });
    quantile(real, 0.5)
}

fn geometric_mean(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let count = values.clone().count();
    (count > 0).then(|| (values.map(f64::ln).sum::<f64>() / count as f64).exp())
}

/// For a coordinate with no positive variance: what it would take to bear its covariances.
fn implied(gaussians: &Gaussians, axis: usize, scales: &[Option<f64>]) -> Option<f64> {
    if gaussians.form().is_factor() {
        return None;
    }
    let d = gaussians.dim();
    let needed = |index: usize| {
        if gaussians.form() == Form::Diagonal {
            return gaussians.diagonal(index, axis).abs();
        }
        let row = &gaussians.matrix(index)[axis * d..][..d];
        let explained: f64 = row.iter().zip(scales).filter_map(|(entry, &scale)| Some(entry / scale? * entry)).sum();
        explained.max(row[axis].abs())
    };
    median(gaussians, axis, needed).map(|variance| IMPLIED_MARGIN * variance)
}

/// Gives each coordinate that has no scale the squared distance of its means from `origin`, times the share of theirs
/// that the other coordinates' variances are, up to `most`.
fn borrow_from_means(gaussians: &Gaussians, scales: &mut [Option<f64>], origin: impl Fn(usize) -> f64, most: f64) {
    let reach = |axis: usize| median(gaussians, axis, |index| (gaussians.mean(index)[axis] - origin(axis)).powi(2));
    let reaches = memory::collect((0..gaussians.dim()).map(reach));
    let flip = |value: f64| if gaussians.form() == Form::Precision { value.recip() } else { value };
    let shares = scales.iter().zip(&reaches).filter_map(|(&scale, &reach)| Some(flip(scale?) / reach?));
    let share = geometric_mean(shares).map_or(most, |share| share.min(most));
    for (scale, reach) in scales.iter_mut().zip(reaches) {
        *scale = scale.or(reach.map(|reach| flip(share * reach)));
    }
}
