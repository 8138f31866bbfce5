//! The smallest ball around a batch.
//!
//! Walking towards the single farthest Gaussian needs about a million steps for three digits, and can stall under
//! Hilbert's metric, whose balls have corners. So the walk heads for a soft choice among the farthest, which is
//! sharpened in stages, and it looks only at the Gaussians that have ever been among the farthest.

use super::{Center, Descent, Pull, Puller, Slope, match_moments};
use crate::error::require;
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

/// The smallest ball that holds the batch under `FisherRao` or `Hilbert`, to within `tolerance` times its radius.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, enclosing_ball};
///
/// let batch = Gaussians::new(1, &[0.0], &[1.0, 2.0, 16.0])?;
/// let ball = enclosing_ball(&batch, Metric::Hilbert, 1e-3, &Runtime::new())?;
/// assert!((ball.radius / 4.0_f64.ln() - 1.0).abs() < 1e-3);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn enclosing_ball(gaussians: &Gaussians, metric: Metric, tolerance: f64, runtime: &Runtime) -> Result<Ball> {
    require!(
        matches!(metric, Metric::FisherRao | Metric::Hilbert),
        "expected the metric fisher_rao or hilbert, not {metric}"
    );
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no ball around none");
    require!((1e-6..1.0).contains(&tolerance), "expected a tolerance from 1e-6 to 1, not {tolerance}");
    runtime.run(|| {
        let (puller, d) = (Puller::new(gaussians, metric)?, gaussians.dim());
        if (0..gaussians.len()).all(|index| gaussians.same(0, index)) {
            return Ok(Ball { center: gaussians.get(0)?, radius: 0.0 });
        }
        let start = match_moments(&gaussians.converted(Form::Covariance, "g")?, (0..gaussians.len()).map(|i| (i, 1.0)));
        let (mut center, mut watched, mut blur) = (Center::of(&start)?, Vec::<(usize, f64)>::new(), f64::INFINITY);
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
            let choices = watched.len() * if metric == Metric::Hilbert { (d + 1) * (d + 1) } else { 2 };
            let sharpness = (choices as f64).ln() / (blur * radius);
            let pull = if metric == Metric::Hilbert { Pull::Hilbert(sharpness) } else { Pull::FisherRao };
            let descent = Descent { passes: MAX_PASSES, tolerance: blur / 4.0, memory: 60 };
            if !descent
                .minimize(&mut center, |center| Ok(soft_farthest(&puller.each(center, &watched, pull)?, sharpness)))?
            {
                break;
            }
        }
        Err(Error::NotConverged("the enclosing ball".into()))
    })
}

/// Half the square of log(Σ exp(β·distance))/β, and its steepest descent.
fn soft_farthest(slopes: &[Slope], sharpness: f64) -> Slope {
    let distances: Vec<f64> = slopes.iter().map(|slope| (2.0 * slope.value).sqrt()).collect();
    let farthest = distances.iter().copied().fold(0.0, f64::max);
    let share = |distance: f64| (sharpness * (distance - farthest)).exp();
    let total: f64 = distances.iter().map(|&distance| share(distance)).sum();
    let soft = farthest + total.ln() / sharpness;
    let mut velocity = vec![0.0; slopes[0].velocity.len()];
    for (slope, &distance) in slopes.iter().zip(&distances).filter(|(_, distance)| **distance > 0.0) {
        let weight = soft * share(distance) / total / distance;
        velocity.iter_mut().zip(&slope.velocity).for_each(|(sum, part)| *sum += weight * part);
    }
    Slope { value: soft * soft / 2.0, velocity }
}
