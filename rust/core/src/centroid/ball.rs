//! The smallest ball around a batch.
//!
//! Walking towards the single farthest Gaussian needs about a million steps for three digits, and can stall under
//! Hilbert's metric, whose balls have corners. So the walk heads for a soft choice among the farthest, which is
//! sharpened in stages, and it looks only at the Gaussians that have ever been among the farthest.

use super::center::Center;
use super::descent::{Descent, Objective};
use super::gradients::Gradients;
use super::moments::match_moments;
use crate::error::require;
use crate::options::options;
use crate::{Error, Form, Gaussian, Gaussians, Metric, Result, Runtime, memory};

const MAX_ROUNDS: usize = 500;
const MAX_PASSES: usize = 20_000;

/// A ball that holds every Gaussian of a batch.
#[derive(Clone, Debug)]
pub struct Ball {
    /// Its centre.
    pub center: Gaussian,
    /// The distance from the centre to the farthest Gaussian.
    pub radius: f64,
}

options! {
    /// The options of [`enclosing_ball`].
    pub struct BallOptions {
        /// By what share of the least radius the one found may exceed it, from 1e-6 to 1.
        tolerance: f64 = 1e-3,
    }
}

/// The smallest ball that holds the batch under `FisherRao` or `Hilbert`.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, enclosing_ball};
///
/// let batch = Gaussians::new(1, &[0.0], &[1.0, 2.0, 16.0])?;
/// let ball = enclosing_ball(&batch, Metric::Hilbert, Default::default(), &Runtime::new())?;
/// assert!((ball.radius / 4.0_f64.ln() - 1.0).abs() < 1e-3);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn enclosing_ball(gaussians: &Gaussians, metric: Metric, options: BallOptions, runtime: &Runtime) -> Result<Ball> {
    let BallOptions { tolerance } = options;
    let Some((choices, gradient)) = metric.definition().ball_choices.zip(metric.definition().gradient) else {
        let expected = Metric::list(|metric| metric.ball_choices.is_some());
        return Err(Error::argument(format!("expected the metric {expected}, not {metric}")));
    };
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no ball around none");
    require!((1e-6..1.0).contains(&tolerance), "expected a tolerance from 1e-6 to 1, not {tolerance}");
    runtime.run(|| {
        let gradients = Gradients::new(gaussians, metric.definition().value.needs, gradient)?;
        if (0..gaussians.len()).all(|index| gaussians.same(0, index)) {
            return Ok(Ball { center: gaussians.get(0)?, radius: 0.0 });
        }
        let start = match_moments(&gaussians.converted(Form::Covariance, "g")?, (0..gaussians.len()).map(|i| (i, 1.0)));
        let mut center = Center::of(&start)?;
        let mut watched = Vec::<(usize, f64)>::new();
        let mut blur = f64::INFINITY;
        for _ in 0..MAX_ROUNDS {
            let held = Center::collect(std::slice::from_ref(&center), gaussians.form())?;
            let distances = crate::distance(&held, gaussians, metric, runtime)?;
            let reach = watched.iter().map(|&(index, _)| distances[index]).fold(0.0, f64::max);
            let radius = distances.iter().copied().fold(0.0, f64::max);
            if radius == 0.0 || (radius <= reach * (1.0 + tolerance / 4.0) && blur <= tolerance / 2.0) {
                return Ok(Ball { center: held.try_into()?, radius });
            }
            let mut outside = memory::collect((0..distances.len()).filter(|&index| distances[index] > reach));
            outside.sort_unstable_by(|&i, &j| distances[j].total_cmp(&distances[i]).then(i.cmp(&j)));
            watched.extend(outside.iter().take(32).map(|&index| (index, 1.0)));

            // The soft maximum exceeds the true one by at most `blur` times the radius.
            blur = (blur / 4.0).max((radius / reach - 1.0) / 2.0).clamp(tolerance / 2.0, 0.5);
            let choices = watched.len() * choices(gaussians.dim());
            let sharpness = (choices as f64).ln() / (blur * radius);
            let descent = Descent { passes: MAX_PASSES, tolerance: blur / 4.0, memory: 60 };
            if !descent.minimize(&mut center, |center| {
                Ok(soft_farthest(&gradients.each(center, &watched, sharpness)?, sharpness))
            })? {
                break;
            }
        }
        Err(Error::not_converged("the enclosing ball"))
    })
}

/// Half the square of log(Σ exp(β·distance))/β, and its steepest descent.
fn soft_farthest(objectives: &[Objective], sharpness: f64) -> Objective {
    let distances: Vec<f64> = objectives.iter().map(|objective| (2.0 * objective.value).sqrt()).collect();
    let farthest = distances.iter().copied().fold(0.0, f64::max);
    let share = |distance: f64| (sharpness * (distance - farthest)).exp();
    let total: f64 = distances.iter().map(|&distance| share(distance)).sum();
    let soft = farthest + total.ln() / sharpness;
    let mut velocity = vec![0.0; objectives[0].velocity.len()];
    for (objective, &distance) in objectives.iter().zip(&distances).filter(|(_, distance)| **distance > 0.0) {
        let weight = soft * share(distance) / total / distance;
        velocity.iter_mut().zip(&objective.velocity).for_each(|(sum, part)| *sum += weight * part);
    }
    Objective { value: soft * soft / 2.0, velocity }
}
