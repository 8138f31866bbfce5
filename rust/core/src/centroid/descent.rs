//! Limited-memory BFGS on the Gaussians. Whitened velocities at different points are taken to be comparable.

use std::collections::VecDeque;

use super::center::Center;
use crate::{Error, Result};

/// No step is longer than this Fisher-Rao distance, within which the manifold is not too curved.
const LONGEST_STEP: f64 = 2.0;

/// Half a mean squared distance, and the whitened velocity of its steepest descent.
pub(super) struct Objective {
    pub value: f64,
    pub velocity: Vec<f64>,
}

pub(super) struct Descent {
    /// The most evaluations of the cost.
    pub passes: usize,
    /// The gradient to stop at, relative to the root mean square distance.
    pub tolerance: f64,
    /// How many steps are remembered.
    pub memory: usize,
}

/// The Fisher inner product of whitened velocities in dimension `d`.
fn inner(d: usize, x: &[f64], y: &[f64]) -> f64 {
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    dot(&x[..d], &y[..d]) + 0.5 * dot(&x[d..], &y[d..])
}

fn add_multiple(x: &mut [f64], factor: f64, y: &[f64]) {
    x.iter_mut().zip(y).for_each(|(x, y)| *x += factor * y);
}

/// A step, the change in the gradient along it, and their inner product.
type Secant = (Vec<f64>, Vec<f64>, f64);

fn quasi_newton_step(center: &Center, history: &VecDeque<Secant>, velocity: &[f64]) -> Vec<f64> {
    let (d, mut step, mut shares) = (center.dim(), velocity.to_vec(), Vec::new());
    for (s, y, sy) in history.iter().rev() {
        let share = inner(d, s, &step) / sy;
        add_multiple(&mut step, -share, y);
        shares.push(share);
    }
    step.iter_mut().for_each(|x| *x *= center.stride);
    for ((s, y, sy), share) in history.iter().zip(shares.into_iter().rev()) {
        let excess = share - inner(d, y, &step) / sy;
        add_multiple(&mut step, excess, s);
    }
    step
}

impl Descent {
    /// Moves the centre downhill. Returns whether it reached the minimum, as nearly as rounding allows.
    pub fn minimize(&self, center: &mut Center, objective: impl Fn(&Center) -> Result<Objective>) -> Result<bool> {
        let (d, mut here, mut history) = (center.dim(), objective(center)?, VecDeque::new());
        let (mut fraction, mut idle, mut gentlest) = (1.0, 0, f64::INFINITY);
        for _ in 1..self.passes {
            let (steepness, distance) = (inner(d, &here.velocity, &here.velocity).sqrt(), (2.0 * here.value).sqrt());
            if steepness <= self.tolerance * distance + center.resolution() || idle > 30 {
                return Ok(true);
            }
            let mut step = quasi_newton_step(center, &history, &here.velocity);
            let length = inner(d, &step, &step).sqrt();
            // A long step across the gradient comes of comparing velocities that lie too far apart.
            if length > LONGEST_STEP && inner(d, &step, &here.velocity) < 0.1 * length * steepness {
                history.clear();
                center.stride = 1.0;
                continue;
            }
            let scale = fraction * (LONGEST_STEP / length).min(1.0);
            step.iter_mut().for_each(|x| *x *= scale);
            let (mut trial, promised) = (center.moved(&step), inner(d, &step, &here.velocity));
            let noise = 1e-12 * here.value + distance * center.resolution();
            let there = match objective(&trial) {
                Err(Error::InvalidGaussian { .. }) => Objective { value: f64::INFINITY, velocity: Vec::new() },
                other => other?,
            };
            // Rounding has the last word once neither the cost nor its gradient falls any more.
            let gain = here.value - there.value;
            idle = if gain > noise || steepness < 0.9 * gentlest { 0 } else { idle + 1 };
            gentlest = gentlest.min(steepness);
            if gain < 1e-4 * promised - noise {
                let shorter = (0.5 * promised / (promised - gain)).clamp(0.1, 0.5);
                if history.is_empty() {
                    center.stride *= shorter * scale
                } else {
                    fraction *= shorter
                }
                continue;
            }
            let mut change = here.velocity;
            add_multiple(&mut change, -1.0, &there.velocity);
            let bend = inner(d, &step, &change);
            if bend > 0.0 {
                trial.stride = bend / inner(d, &change, &change);
                history.push_back((step, change, bend));
                history.drain(..history.len().saturating_sub(self.memory));
            } else {
                trial.stride *= 2.0;
                history.clear();
            }
            (*center, here, fraction) = (trial, there, 1.0);
        }
        Ok(false)
    }
}
