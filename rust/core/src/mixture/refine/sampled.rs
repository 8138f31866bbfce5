//! Lowering the divergence where a lattice would be too large: on random points, and judged by fresh ones.

use super::cell::{Candidate, Cell};
use super::cloud::Cloud;
use super::descent::{Limits, Loss, descend};
use super::divergence::Divergence;
use super::search::{MOST_PASSES, Search};
use crate::mixture::compare::Estimate;
use crate::mixture::component::components;
use crate::mixture::fit::{Expectation, Sums};
use crate::mixture::model::Mixture;
use crate::mixture::sample::draw;
use crate::{Form, Result, memory};

/// The noise of a fit is up to half a nat divided by this.
const POINTS_FOR_A_PARAMETER: usize = 16;
/// Where that asks for few, there are about so many points in all, within these limits for each component.
const USUAL_POINTS: usize = 1 << 16;
const USUAL_POINTS_EACH: (usize, usize) = (256, 2048);
/// The most coordinates that the points of a cell may have, which take 128 MB,
const MOST_COORDINATES: usize = 1 << 24;
/// and the most products in a pass over them, which take about a tenth of a second.
const MOST_PRODUCTS: usize = 1 << 31;
/// Drawing the points of one component may take so many products, as it does at d = 30, or else those of all together
/// the second number, which is a few seconds.
const MOST_DRAWN: (usize, usize) = (1 << 22, 1 << 31);
/// A pass that gains fewer nats than this follows mostly noise,
const LEAST_GAIN: f64 = 5e-4;
/// and so does a share whose logarithm is this far below the largest.
const NEGLIGIBLE: f64 = 9.0;
/// From this dimension on, regrouping costs little beside the points, so every cell tries it.
const REGROUPED_FROM: usize = 10;
/// The fresh points of the only cell, and of each of several.
const FRESH: (usize, usize) = (1 << 14, 1 << 10);
/// A gain of so many standard errors is no luck.
pub(super) const CONVINCING: f64 = 3.0;

/// What is affordable for `k` components of one dimension.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// For each component. Without any, components are only regrouped.
    points: Option<usize>,
    /// The most components of a cell.
    pub together: usize,
}

impl Plan {
    pub fn new(d: usize, k: usize) -> Self {
        let parameters = Sums::each(d, Form::Cholesky);
        let points =
            (USUAL_POINTS / k).clamp(USUAL_POINTS_EACH.0, USUAL_POINTS_EACH.1).max(POINTS_FOR_A_PARAMETER * parameters);
        let products = points.saturating_mul(parameters);
        let together = (MOST_COORDINATES / points / d).min((MOST_PRODUCTS / products).isqrt());
        if together >= 2 && products <= MOST_DRAWN.0.max(MOST_DRAWN.1 / k) {
            return Self { points: Some(points), together };
        }
        Self { points: None, together: usize::MAX }
    }

    /// The closest of the regrouped merges, one pass of EM from those, and the converged fit. With few points for each
    /// parameter, one pass is often better, as it has not yet learnt their noise.
    pub fn refine(self, cell: &Cell, search: Search) -> Result<Option<Candidate>> {
        let fresh = Fresh::draw(&cell.original, if search.widely { FRESH.0 } else { FRESH.1 }, !search.seed)?;
        let mut best = cell.merged(memory::copy(&cell.labels))?;
        let given = fresh.logs(&best.mixture)?;
        let mut best_logs = None;
        // Says whether the candidate is the new best.
        let mut offer = |candidate: Candidate, best: &mut Candidate| {
            let logs = fresh.logs(&candidate.mixture)?;
            let is_better = logs.is_closer_than(best_logs.as_ref().unwrap_or(&given), 0.0);
            if is_better {
                (*best, best_logs) = (candidate, Some(logs));
            }
            Result::Ok(is_better)
        };
        if search.widely || cell.original.dim() >= REGROUPED_FROM {
            offer(cell.regrouped(best.clone(), search.runtime)?, &mut best)?;
        }
        if let Some(points) = self.points.filter(|_| cell.k > 1)
            && let Some(cloud) = Cloud::drawn(cell, &best, points, search.seed)?
        {
            let loss =
                Divergence { fitted: Expectation { negligible: NEGLIGIBLE, ..cloud.expectation()? }, held_out: None };
            let Limits { max_iter, tol } = search.limits;
            let mut fit = Candidate { mixture: loss.finish(best.mixture.clone())?.0, ..best.clone() };
            // If the first pass is already noise, more will be too.
            if offer(fit.clone(), &mut best)? {
                descend(&loss, &mut fit, max_iter.unwrap_or(MOST_PASSES), Some(tol.unwrap_or(LEAST_GAIN)))?;
                offer(Candidate { mixture: loss.finish(fit.mixture)?.0, ..fit }, &mut best)?;
            }
        }
        let errors = if search.widely { CONVINCING } else { 0.0 };
        Ok(best_logs.filter(|logs| logs.is_closer_than(&given, errors)).map(|_| best))
    }
}

/// Points of the original that no fit has seen.
pub(super) struct Fresh(Vec<f64>);

/// The log density of a mixture at those.
pub(super) struct Logs(Vec<f64>);

impl Fresh {
    pub fn draw(original: &Mixture, count: usize, seed: u64) -> Result<Self> {
        draw(&components(original, "components")?, count, seed).map(Self)
    }

    pub fn logs(&self, mixture: &Mixture) -> Result<Logs> {
        mixture.log_density(&self.0, "components").map(Logs)
    }
}

impl Logs {
    /// Whether the divergence is lower than the other's, by so many standard errors and by more than rounding.
    pub fn is_closer_than(&self, other: &Self, errors: f64) -> bool {
        const ROUNDING_OF_LOGS: f64 = 1e-9;
        let gain = Estimate::of_difference(&self.0, &other.0);
        gain.value > errors * gain.standard_error + ROUNDING_OF_LOGS
    }
}
