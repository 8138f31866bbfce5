//! Limited-memory BFGS on the Gaussians. Whitened velocities at different points are taken to be comparable.

use super::center::Center;
use super::gradients::{Members, Objective};
use crate::secants::Secants;
use crate::slices::dot;
use crate::{Error, Result};

/// No step is longer than this, within which the manifold is not too curved.
pub(super) const LONGEST_STEP: f64 = 2.0;
/// After a shorter step the members are as near as they were.
const SHORT_STEP: f64 = 0.1;
/// The cost bends along the mean as along the covariance, once the mean is measured in units whose square is this
/// share of the squared offset to the members. It took the fewest passes from d = 3 to 16.
const SHARE_OF_OFFSET: f64 = 0.2;
/// A step is kept if it gains this share of what the gradient promised.
const ENOUGH_GAIN: f64 = 1e-4;
/// With a smaller cosine, a step runs across the gradient.
const ACROSS: f64 = 0.1;
/// What rounding leaves in the cost, as a share of it.
pub(super) const NOISE: f64 = 1e-12;
/// After so many passes in which neither the cost nor its gradient falls, rounding has the last word.
pub(super) const MOST_IDLE: usize = 30;
/// The gradient has fallen when it is below this share of its least value so far.
pub(super) const FALLEN: f64 = 0.9;

pub(super) struct Descent {
    /// The most evaluations of the cost.
    pub passes: usize,
    /// The gradient to stop at, relative to the root mean square distance.
    pub tolerance: f64,
    /// How many steps are remembered.
    pub memory: usize,
}

/// The Fisher inner product of whitened velocities in dimension `d`, with the part of the mean times `weight`.
pub(super) fn inner(d: usize, weight: f64, x: &[f64], y: &[f64]) -> f64 {
    weight * dot(&x[..d], &y[..d]) + 0.5 * dot(&x[d..], &y[d..])
}

/// The square of the mean's natural unit, in deviations of the centre. Among members that are thousands of those away,
/// the mean must move by thousands to change anything.
fn mean_unit_squared(center: &Center, members: &Members) -> Result<f64> {
    Ok((SHARE_OF_OFFSET / members.nearness(center)?).max(1.0))
}

impl Descent {
    /// Moves the centre downhill on a cost of its distances to the members. Returns whether it reached the minimum, as
    /// nearly as rounding allows.
    pub fn minimize(
        &self,
        center: &mut Center,
        members: &Members,
        objective: impl Fn(&Center) -> Result<Objective>,
    ) -> Result<bool> {
        let d = center.dim();
        let mut history = Secants::new(self.memory, |x: &[f64], y: &[f64]| inner(d, 1.0, x, y));
        let mut here = objective(center)?;
        let mut stretch = mean_unit_squared(center, members)?;
        let mut fraction = 1.0;
        let mut idle = 0;
        let mut gentlest = f64::INFINITY;
        for _ in 1..self.passes {
            let steepness = inner(d, stretch, &here.velocity, &here.velocity).sqrt();
            let distance = (2.0 * here.value).sqrt();
            if steepness <= self.tolerance * distance + center.resolution() || idle > MOST_IDLE {
                return Ok(true);
            }
            let mut step = history.step(&here.velocity, |step| {
                step.iter_mut().for_each(|x| *x *= center.stride);
                step[..d].iter_mut().for_each(|x| *x *= stretch);
            });
            let length = inner(d, stretch.recip(), &step, &step).sqrt();
            let slope = inner(d, 1.0, &step, &here.velocity);
            // A long step across the gradient comes of comparing velocities that lie too far apart.
            if length > LONGEST_STEP && slope < ACROSS * length * steepness {
                history.clear();
                center.stride = 1.0;
                continue;
            }
            let scale = fraction * (LONGEST_STEP / length).min(1.0);
            step.iter_mut().for_each(|x| *x *= scale);
            let mut trial = center.moved(&step);
            let there = match objective(&trial) {
                Err(Error::InvalidGaussian { .. }) => Objective { value: f64::INFINITY, velocity: Vec::new() },
                other => other?,
            };
            let (gain, promised) = (here.value - there.value, scale * slope);
            let noise = NOISE * here.value + distance * center.resolution();
            idle = if gain > noise || steepness < FALLEN * gentlest { 0 } else { idle + 1 };
            gentlest = gentlest.min(steepness);
            if there.value.is_infinite() || gain < ENOUGH_GAIN * promised - noise {
                // The minimum of the parabola through what is known, within reason.
                let shorter = (0.5 * promised / (promised - gain)).clamp(0.1, 0.5);
                if history.is_empty() {
                    center.stride *= shorter * scale
                } else {
                    fraction *= shorter
                }
                continue;
            }
            trial.stride = match history.learn(step, here.velocity, &there.velocity) {
                Some(secant) => secant.bend / inner(d, stretch, &secant.change, &secant.change),
                None => 2.0 * trial.stride,
            };
            if scale * length > SHORT_STEP {
                stretch = mean_unit_squared(&trial, members)?;
            }
            (*center, here, fraction) = (trial, there, 1.0);
        }
        Ok(false)
    }
}
