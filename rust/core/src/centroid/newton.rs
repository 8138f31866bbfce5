//! Newton's method, for a metric whose second derivative is known.
//!
//! A product with the Hessian reuses each member's eigenvectors, so it costs a fraction of a new gradient.

use super::center::Center;
use super::descent::{LONGEST_STEP, NOISE, inner};
use super::gradients::{Expansions, Members};
use crate::metric::Hessian;
use crate::simd::Backend;
use crate::slices::add_multiple;
use crate::{Result, memory};

/// Where Newton's method works, it takes three to five.
const MOST_STEPS: usize = 12;
/// A Hessian that needs more products than this is better left to the descent.
const MOST_PRODUCTS: usize = 20;
/// A step is solved for until its residual is at most this share of the gradient,
const LOOSEST: f64 = 0.1;
/// and no more than this times its squared length, which is about what the third derivative will leave anyway,
const THIRD_DERIVATIVE: f64 = 0.003;
/// or until it is this share of the gradient to stop at.
const TIGHTEST: f64 = 0.3;

/// Moves the centre downhill for as long as whole steps work. Returns whether the gradient fell to `tolerance` times
/// the root mean square distance.
pub(super) fn minimize(
    center: &mut Center,
    members: &Members,
    hessian: fn(Backend) -> Hessian,
    tolerance: f64,
) -> Result<bool> {
    let d = center.dim();
    let mut trial = center.clone();
    let mut last_value = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let Some(expansions) = members.expand(&trial, hessian)? else { break };
        let here = expansions.objective()?;
        let distance = (2.0 * here.value).sqrt();
        if here.value > last_value * (1.0 + NOISE) + distance * center.resolution() {
            break;
        }
        (*center, last_value) = (trial, here.value);
        let enough = tolerance * distance + center.resolution();
        if inner(d, 1.0, &here.velocity, &here.velocity).sqrt() <= enough {
            return Ok(true);
        }
        let step = solve(&expansions, here.velocity, d, enough)?;
        let Some(next) = step.and_then(|step| center.along_geodesic(&step)) else { break };
        trial = next;
    }
    Ok(false)
}

/// Newton's step by conjugate gradients, unless the cost is not convex or the step is long.
fn solve(expansions: &Expansions, descent: Vec<f64>, d: usize, enough: f64) -> Result<Option<Vec<f64>>> {
    let dot = |x: &[f64], y: &[f64]| inner(d, 1.0, x, y);
    let mut step = memory::zeros(descent.len());
    let mut direction = memory::copy(&descent);
    let mut residual = descent;
    let mut square = dot(&residual, &residual);
    let loosest = LOOSEST * square.sqrt();
    for _ in 0..MOST_PRODUCTS {
        let image = expansions.hessian_times(&direction)?;
        let stride = square / dot(&direction, &image);
        add_multiple(&mut step, stride, &direction);
        add_multiple(&mut residual, -stride, &image);
        // Along a change of scale the manifold is flat, so only the rest of the step counts.
        let trace: f64 = step[d..].iter().step_by(d + 1).sum();
        let curved = (dot(&step, &step) - 0.5 * trace * trace / d as f64).max(0.0);
        if !(stride > 0.0 && curved <= LONGEST_STEP * LONGEST_STEP) {
            break;
        }
        let before = std::mem::replace(&mut square, dot(&residual, &residual));
        if square.sqrt() <= (THIRD_DERIVATIVE * curved).min(loosest).max(TIGHTEST * enough) {
            return Ok(Some(step));
        }
        direction.iter_mut().zip(&residual).for_each(|(x, residual)| *x = residual + square / before * *x);
    }
    Ok(None)
}
