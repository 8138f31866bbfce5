//! The Wasserstein barycentre, whose root X is the average of the members' roots, each rotated to face X.
//!
//! Taking that average always lowers the cost, and needs no inverse, so X may be singular. It is also the steepest
//! descent of the cost in X, which lets BFGS speed it up.

use super::center::Center;
use super::descent::{FALLEN, MOST_IDLE};
use super::gradients::Members;
use crate::linalg::multiply_rows;
use crate::moments::mean_of;
use crate::secants::Secants;
use crate::slices::{add_multiple, dot};
use crate::{Gaussians, Result, memory};

const SECANTS: usize = 12;
/// The cost cannot see a coordinate with small units, so the stride stays below 2, where such a one still converges.
const LONGEST_STRIDE: f64 = 1.5;
/// What rounding leaves in the cost and in a step, as a share of ‖X‖² and of ‖X‖.
const NOISE: f64 = 1e-14;

/// A root, with the cost there, less a constant, and the step to the average.
struct Visited {
    root: Vec<f64>,
    cost: f64,
    change: Vec<f64>,
}

/// Moves the centre until no row of its root would change by more than `tolerance` of itself, or for at most so many
/// `passes`. Returns whether it arrived. The rank of the centre cannot rise.
pub(super) fn approach(center: &mut Center, members: &Members, passes: usize, tolerance: f64) -> Result<bool> {
    let d = center.dim();
    let mut secants = Secants::new(SECANTS, dot);
    let mut here = visit(center, memory::copy(center.factor()), members)?;
    let mut stride = 1.0;
    let mut idle = 0;
    let mut least_change = f64::INFINITY;
    let mut arrived = false;
    for pass in 1..=passes {
        let rows = here.root.chunks(d).zip(here.change.chunks(d));
        let change = rows.map(|(row, change)| dot(change, change) / dot(row, row)).fold(0.0, f64::max).sqrt();
        idle = if change < FALLEN * least_change { 0 } else { idle + 1 };
        least_change = least_change.min(change);
        arrived = change <= tolerance || idle > MOST_IDLE;
        if arrived || pass == passes {
            break;
        }
        let size = dot(&here.root, &here.root);
        if dot(&here.change, &here.change) <= NOISE * NOISE * size {
            secants.clear();
        }
        if secants.is_empty() {
            stride = 1.0;
        }
        let step = secants.step(&here.change, |step| step.iter_mut().for_each(|x| *x *= stride));
        let mut root = memory::copy(&here.root);
        add_multiple(&mut root, 1.0, &step);
        let there = visit(center, root, members)?;
        let gain = here.cost - there.cost;
        if gain < -NOISE * size && !secants.is_empty() {
            secants.clear();
            continue;
        }
        if gain > NOISE * size {
            idle = 0;
        }
        if let Some(secant) = secants.learn(step, here.change, &there.change) {
            stride = (secant.bend / dot(&secant.change, &secant.change)).min(LONGEST_STRIDE);
        }
        here = there;
    }
    add_multiple(&mut here.root, 1.0, &here.change);
    center.set_root(&here.root)?;
    Ok(arrived)
}

/// The barycentre of a diagonal batch, which has the mean of its deviations on each axis.
pub(super) fn of_diagonals(gaussians: &Gaussians, shares: &[(usize, f64)]) -> Center {
    let mut deviations = memory::zeros::<f64>(gaussians.dim());
    for &(index, share) in shares {
        for (sum, variance) in deviations.iter_mut().zip(gaussians.matrix(index)) {
            *sum += share * variance.max(0.0).sqrt();
        }
    }
    // Squaring a root would round the variance of a lone member.
    let variances = match shares {
        &[(index, _)] => memory::collect(gaussians.matrix(index).iter().map(|variance| variance.max(0.0))),
        _ => memory::collect(deviations.iter().map(|deviation| deviation * deviation)),
    };
    Center::diagonal(mean_of(gaussians, shares.iter().copied()), variances)
}

/// Gives the centre this root, and the members' mean.
fn visit(center: &mut Center, root: Vec<f64>, members: &Members) -> Result<Visited> {
    let d = center.dim();
    let rotation = center.set_root(&root)?;
    let velocity = members.weighted_sum(center)?.velocity;
    center.shift_mean(&velocity[..d]);
    let mut change = memory::zeros(d * d);
    multiply_rows(&mut change, &velocity[d..], &rotation, d);
    // The members' own value includes the scatter of their means, which may swamp this.
    let cost = -0.5 * dot(&root, &root) - dot(&root, &change);
    Ok(Visited { root, cost, change })
}
