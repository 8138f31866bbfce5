//! The smallest ball around a batch.
//!
//! Walking towards the single farthest Gaussian needs about a million steps for three digits, and can stall under
//! Hilbert's metric, whose balls have corners. So the walk heads for a soft choice among the farthest, which is
//! sharpened in stages, and it looks only at the Gaussians that have ever been among the farthest.

use super::center::Center;
use super::descent::Descent;
use super::gradients::{Gradients, Objective};
use super::starts::{if_in_range, may_miss, other_starts};
use crate::error::require;
use crate::moments::{Moments, Scatter};
use crate::options::options;
use crate::prepared::Needs;
use crate::{Error, Gaussian, Gaussians, Metric, Result, Runtime, distance, memory, pdist};

const MAX_ROUNDS: usize = 500;
const MAX_PASSES: usize = 20_000;
/// The corners of a ball need a long memory.
const SECANTS: usize = 60;
/// So many of the farthest Gaussians join the watched ones in a round.
const NEWLY_WATCHED: usize = 32;
const OTHER_STARTS: usize = 6;
/// The other starts are tried on at most so many of the watched Gaussians.
const MOST_OUTERMOST: usize = 128;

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
    let gradient = metric.definition().derivative.at_first;
    let Some(choices) = metric.definition().ball_choices else {
        let expected = Metric::list(|metric| metric.ball_choices.is_some());
        return Err(Error::argument(format!("expected the metric {expected}, not {metric}")));
    };
    require!(!gaussians.is_empty(), "expected at least one Gaussian; there is no ball around none");
    require!((1e-6..1.0).contains(&tolerance), "expected a tolerance from 1e-6 to 1, not {tolerance}");
    runtime.run(|| {
        let (named, needs) = (gaussians.named("g"), metric.definition().value.needs);
        let moments = Moments::new(named, needs)?;
        if (0..gaussians.len()).all(|index| gaussians.same(0, index)) {
            return Ok(Ball { center: gaussians.get(0)?, radius: 0.0 });
        }
        let share = 1.0 / gaussians.len() as f64;
        let start = moments.of_groups(1, |_| (0..gaussians.len()).map(|index| (index, share)), Scatter::Added)?;
        let gradients = Gradients { gaussians: named, needs, routine: gradient };
        let search = Search { gaussians, metric, runtime, gradients, choices: choices(gaussians.dim()), tolerance };
        let found = search.smallest(Center::of(&start, needs)?)?;
        if !found.arrived {
            return Err(Error::not_converged("the enclosing ball"));
        }
        Ok(Ball { center: Gaussian::computed(search.held(&found.center)?)?, radius: found.radius })
    })
}

struct Search<'a> {
    gaussians: &'a Gaussians<'a>,
    metric: Metric,
    runtime: &'a Runtime,
    gradients: Gradients<'a>,
    /// Among how many things the soft maximum chooses for each Gaussian.
    choices: usize,
    tolerance: f64,
}

struct Found {
    center: Center,
    radius: f64,
    arrived: bool,
    /// The Gaussians that have been among the farthest, with equal weights.
    watched: Vec<(usize, f64)>,
}

impl Search<'_> {
    /// The centre as it is returned.
    fn held(&self, center: &Center) -> Result<Gaussians<'static>> {
        Center::collect(std::slice::from_ref(center), self.gaussians.form(), Needs::Inverse)
    }

    fn distances(&self, center: &Center) -> Result<Vec<f64>> {
        distance(&self.held(center)?, self.gaussians, self.metric, self.runtime)
    }

    /// Among distant Gaussians the radius has several local minima, so the walk is made from several starts.
    fn smallest(&self, start: Center) -> Result<Found> {
        let mut best = self.walk(start.clone())?;
        let watched = memory::copy(&best.watched);
        let members = self.gradients.of(&watched)?;
        // The ball of two is known to have its centre at their midpoint, so it is always checked.
        if best.arrived && watched.len() != 2 && !may_miss(&members, &start)? {
            return Ok(best);
        }
        let outermost = self.gaussians.pick(watched.iter().take(MOST_OUTERMOST).map(|member| member.0));
        let gradients = Gradients { gaussians: outermost.named("g"), ..self.gradients };
        let trials = Search { gaussians: &outermost, gradients, ..*self };
        // No ball is smaller than half the distance between two of the Gaussians.
        let enough = largest(&pdist(&outermost, self.metric, self.runtime)?) / 2.0 * (1.0 + self.tolerance);
        if best.radius > enough {
            let starts = other_starts(self.gaussians, &members, |center| Ok(largest(&trials.distances(center)?)))?;
            for start in starts.into_iter().take(OTHER_STARTS) {
                let Some(trial) = if_in_range(trials.walk(start))? else { continue };
                if best.arrived && trial.radius > best.radius * (1.0 - self.tolerance / 2.0) {
                    continue;
                }
                let blur = if trial.arrived { self.tolerance / 2.0 } else { f64::INFINITY };
                let other = self.resume(trial.center, memory::copy(&watched[..outermost.len()]), blur)?;
                // A ball that is within the tolerance of a local minimum vouches for any that is smaller.
                let arrived = best.arrived || other.arrived;
                best = Found { arrived, ..if other.radius < best.radius { other } else { best } };
                if best.radius <= enough {
                    break;
                }
            }
        }
        best.arrived |= best.radius <= enough;
        Ok(best)
    }

    fn walk(&self, start: Center) -> Result<Found> {
        self.resume(start, Vec::new(), f64::INFINITY)
    }

    /// From a centre that is the best for the `watched`, to within `blur`.
    fn resume(&self, mut center: Center, mut watched: Vec<(usize, f64)>, mut blur: f64) -> Result<Found> {
        let tolerance = self.tolerance;
        let mut descended = true;
        let mut rounds = 0;
        loop {
            let distances = self.distances(&center)?;
            let reach = watched.iter().map(|&(index, _)| distances[index]).fold(0.0, f64::max);
            let radius = largest(&distances);
            let arrived =
                radius == 0.0 || (descended && radius <= reach * (1.0 + tolerance / 4.0) && blur <= tolerance / 2.0);
            rounds += 1;
            if arrived || !descended || rounds > MAX_ROUNDS {
                return Ok(Found { center, radius, arrived, watched });
            }
            let mut outside = memory::collect((0..distances.len()).filter(|&index| distances[index] > reach));
            outside.sort_unstable_by(|&i, &j| distances[j].total_cmp(&distances[i]).then(i.cmp(&j)));
            watched.extend(outside.iter().take(NEWLY_WATCHED).map(|&index| (index, 0.0)));
            let share = 1.0 / watched.len() as f64;
            watched.iter_mut().for_each(|member| member.1 = share);

            // The soft maximum exceeds the true one by at most `blur` times the radius.
            blur = (blur / 4.0).max((radius / reach - 1.0) / 2.0).clamp(tolerance / 2.0, 0.5);
            let sharpness = ((watched.len() * self.choices) as f64).ln() / (blur * radius);
            let members = self.gradients.of(&watched)?;
            let descent = Descent { passes: MAX_PASSES, tolerance: blur / 4.0, memory: SECANTS };
            descended = descent.minimize(&mut center, &members, |center| {
                Ok(soft_farthest(&members.each(center, sharpness)?, sharpness))
            })?;
        }
    }
}

fn largest(distances: &[f64]) -> f64 {
    distances.iter().copied().fold(0.0, f64::max)
}

/// Half the square of log(Σ exp(β·distance))/β, and its steepest descent.
fn soft_farthest(objectives: &[Objective], sharpness: f64) -> Objective {
    let distances: Vec<f64> = objectives.iter().map(|objective| (2.0 * objective.value).sqrt()).collect();
    let farthest = largest(&distances);
    let share = |distance: f64| (sharpness * (distance - farthest)).exp();
    let total: f64 = distances.iter().map(|&distance| share(distance)).sum();
    let soft = farthest + total.ln() / sharpness;
    let mut velocity = memory::zeros(objectives[0].velocity.len());
    for (objective, &distance) in objectives.iter().zip(&distances).filter(|(_, distance)| **distance > 0.0) {
        let weight = soft * share(distance) / total / distance;
        velocity.iter_mut().zip(&objective.velocity).for_each(|(sum, part)| *sum += weight * part);
    }
    Objective { value: soft * soft / 2.0, velocity }
}
