//! Limited-memory BFGS on the components of a mixture, each in its own frame.
//!
//! A step of a component is (α, a, t): w ← w·exp α, μ ← μ + La, and L ← LT, where T has t below its diagonal and
//! exp t on it. The first guess at a step is that of EM, and the secants then do in tens of passes what takes EM thousands.

use super::cell::Candidate;
use crate::mixture::model::Mixture;
use crate::secants::Secants;
use crate::slices::dot;
use crate::stage::triangle;
use crate::{Error, Result, memory};

const SECANTS: usize = 20;
/// No entry of a component's step is larger, within which the loss is still roughly quadratic.
const LONGEST_STEP: f64 = 0.7;
/// One dying component can make the secants ask for a far shorter guess than suits the others.
const SHORTEST_STRIDE: f64 = 0.1;
/// A step is kept if it gains this share of what the gradient promised.
const ENOUGH_GAIN: f64 = 1e-4;
/// A step that is not kept is tried again at this share of its length.
const BACKING_OFF: f64 = 0.3;
/// Single passes can gain little by chance, so the gain is averaged over so many.
const WINDOW: usize = 3;
/// Without a tolerance, it ends when a pass adds this share to what it has gained,
const SHARE_OF_GAIN: f64 = 2e-7;
/// or this share of the loss, which is its rounding.
const NOISE: f64 = 1e-13;
/// Beyond so many passes it creeps along a flat valley, and the share that a pass must add grows with their square.
const PATIENCE: f64 = 500.0;

/// When to stop.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_iter: Option<usize>,
    pub tol: Option<f64>,
}

/// The loss around a mixture.
pub(super) struct Objective {
    pub value: f64,
    /// The steepest descent in (α, a, t) of each component, if the weights were free.
    pub descent: Vec<f64>,
    /// How the loss bends along the α of each.
    pub stiffness: Vec<f64>,
}

pub(super) trait Loss: Sync {
    /// The bend along an entry of a, one of t below the diagonal, and one on it, relative to that along α.
    const BENDS: [f64; 3];

    fn objective(&self, mixture: &Mixture) -> Result<Objective>;
    /// Roughly what [`objective`](Self::objective) takes, on any CPU.
    fn nanoseconds(&self, k: usize) -> f64;
    /// What a tolerance is a share of, at this value.
    fn unit(value: f64) -> f64;
    /// The mixture as it is to be returned, and its loss, by which the starts are compared.
    fn finish(&self, mixture: Mixture<'static>) -> Result<(Mixture<'static>, f64)>;
}

/// A step that leads beyond double precision is no failure, as a shorter one may not.
pub(super) fn if_valid<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OutOfRange { .. } | Error::InvalidGaussian { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Moves the candidate downhill for at most so many `passes`, and notes whether it converged.
pub(super) fn descend<L: Loss>(loss: &L, candidate: &mut Candidate, passes: usize, tol: Option<f64>) -> Result<()> {
    let Candidate { mixture, converged, .. } = candidate;
    let d = mixture.dim();
    let [of_mean, below, on] = L::BENDS;
    let of_factor = (0..d).flat_map(|i| (0..=i).map(move |j| if i == j { on } else { below }));
    let bends: Vec<f64> = [1.0].into_iter().chain((0..d).map(|_| of_mean)).chain(of_factor).collect();
    let mut secants = Secants::new(SECANTS, dot);
    let mut here = with_fixed_total(loss.objective(mixture)?, mixture);
    let mut values = vec![here.value];
    let mut stride = 1.0;
    let mut fraction = 1.0;
    let guess = |step: &mut [f64], stiffness: &[f64], stride: f64| {
        for (own, stiffness) in step.chunks_mut(bends.len()).zip(stiffness) {
            own.iter_mut().zip(&bends).for_each(|(x, bend)| *x *= stride / (stiffness * bend).max(f64::MIN_POSITIVE));
        }
    };
    *converged = true;
    for pass in 0..passes {
        let noise = NOISE * (here.value.abs() + L::unit(here.value));
        let share = SHARE_OF_GAIN * (pass as f64 / PATIENCE).max(1.0).powi(2);
        let enough = tol.map_or(share * (values[0] - here.value), |tol| tol * L::unit(here.value)).max(noise);
        if values.len() > WINDOW && values[values.len() - 1 - WINDOW] - here.value <= WINDOW as f64 * enough {
            return Ok(());
        }
        let mut step = secants.step(&here.descent, |step| guess(step, &here.stiffness, stride));
        for own in step.chunks_mut(bends.len()) {
            let longest = own.iter().fold(LONGEST_STEP, |longest, x| x.abs().max(longest));
            own.iter_mut().for_each(|x| *x *= fraction * LONGEST_STEP / longest);
        }
        let promised = dot(&step, &here.descent);
        if promised.is_nan() || promised <= noise {
            if secants.is_empty() {
                return Ok(());
            }
            secants.clear();
            (stride, fraction) = (1.0, 1.0);
            continue;
        }
        let trial = moved(mixture, &step)?;
        let there =
            if_valid(loss.objective(&trial))?.filter(|there| here.value - there.value >= ENOUGH_GAIN * promised);
        let Some(there) = there.map(|there| with_fixed_total(there, &trial)) else {
            fraction *= BACKING_OFF;
            continue;
        };
        stride = secants.learn(step, here.descent, &there.descent).map_or(1.0, |secant| {
            let mut scaled = memory::copy(&secant.change);
            guess(&mut scaled, &there.stiffness, 1.0);
            (secant.bend / dot(&secant.change, &scaled)).max(SHORTEST_STRIDE)
        });
        values.push(there.value);
        (*mixture, here, fraction) = (trial, there, 1.0);
    }
    *converged = false;
    Ok(())
}

/// Raising one weight lowers all, as they sum to 1.
fn with_fixed_total(mut objective: Objective, mixture: &Mixture) -> Objective {
    let each = objective.descent.len() / mixture.len();
    let total: f64 = objective.descent.iter().step_by(each).sum();
    objective.descent.iter_mut().step_by(each).enumerate().for_each(|(index, x)| *x -= mixture.share(index) * total);
    objective
}

fn moved(mixture: &Mixture, step: &[f64]) -> Result<Mixture<'static>> {
    let d = mixture.dim();
    let steps = || step.chunks(1 + d + triangle(d));
    let mut weights = memory::collect(steps().zip(mixture.weights()).map(|(own, weight)| weight * own[0].exp()));
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    let mut components = mixture.components.pick(0..mixture.len());
    for ((mean, factor), own) in components.items_mut().zip(steps()) {
        let (a, t) = own[1..].split_at(d);
        mean.iter_mut().zip(factor.chunks(d)).for_each(|(mean, row)| *mean += dot(row, a));
        // Column j of the product reads only the columns from j on.
        for j in 0..d {
            let stretch = t[triangle(j) + j].exp();
            for (i, row) in factor.chunks_mut(d).enumerate().skip(j) {
                row[j] = row[j] * stretch + (j + 1..=i).map(|l| row[l] * t[triangle(l) + j]).sum::<f64>();
            }
        }
    }
    Mixture::new(weights, components)
}
