//! Refining a whole mixture: dividing it into cells, choosing how each is fitted, and checking what rests on samples.

use super::cell::{Candidate, Cell};
use super::cloud::Cloud;
use super::descent::{Limits, Loss, descend, if_valid};
use super::divergence::Divergence;
use super::lattice::lattices;
use super::search::{MOST_PASSES, Search};
use super::squared_error::SquaredError;
use crate::groups::Groups;
use crate::mixture::cells::Cells;
use crate::mixture::compare::Estimate;
use crate::mixture::component::components;
use crate::mixture::fit::{Expectation, Sums};
use crate::mixture::model::Mixture;
use crate::mixture::sample::draw;
use crate::mixture::simplified::Simplified;
use crate::prepared::{Needs, Preparer};
use crate::runtime::{advance, foresee, map};
use crate::{Form, MergeCost, Result, Runtime, memory};

/// Up to this many components are refined together. More are divided into cells, which must be small to be quick.
const MOST_TOGETHER: usize = 256;
const CELL_LEN: usize = 32;
/// Lighter components are left as they are.
const LEAST_SHARE: f64 = 1e-12;
/// From this dimension on, regrouping costs little beside the random points, so every cell tries it.
const REGROUPED_FROM: usize = 10;
/// With fewer random points for each parameter, a fit would follow only their noise.
const POINTS_FOR_A_PARAMETER: usize = 4;
/// The most coordinates that the random points of a cell may have, which take 128 MB,
const MOST_COORDINATES: usize = 1 << 24;
/// and the most products in a pass over them, which take about a tenth of a second.
const MOST_PRODUCTS: usize = 1 << 31;
/// On random points, a gain of fewer nats than this is mostly noise,
const LEAST_GAIN: f64 = 3e-4;
/// and so is a share whose logarithm is this far below the largest.
const NEGLIGIBLE: f64 = 10.0;

pub(crate) struct Refined {
    pub mixture: Mixture<'static>,
    pub labels: Vec<usize>,
    pub converged: bool,
}

/// A mixture whose error under `cost` is lower than that of the `merged` one, which holds Cholesky factors.
pub(crate) fn refine(
    original: &Mixture,
    merged: &Simplified,
    cost: MergeCost,
    (limits, seed): (Limits, u64),
    runtime: &Runtime,
) -> Result<Option<Refined>> {
    let (d, k) = (original.dim(), merged.mixture.len());
    let movable = memory::collect((0..k).filter(|&label| merged.mixture.share(label) > LEAST_SHARE));
    // One component already has the least divergence.
    if movable.len() < 2 && cost == MergeCost::Kl {
        return Ok(None);
    }
    let parameters = Sums::each(d, Form::Cholesky);
    let points_each = ((1 << 16) / movable.len()).clamp(256, 2048).max(POINTS_FOR_A_PARAMETER * parameters);
    let most_sampled = (MOST_COORDINATES / (points_each * d)).min((MOST_PRODUCTS / points_each / parameters).isqrt());
    let is_sampled = cost == MergeCost::Kl && most_sampled >= 2;
    let together = if is_sampled { most_sampled.min(MOST_TOGETHER) } else { MOST_TOGETHER };
    let tree = Cells::new(&components(&merged.mixture, "components")?, &movable, 1, 0)?;
    let chosen = tree.up_to(if movable.len() <= together { together } else { together.min(CELL_LEN) });

    let groups = Groups::new(&merged.labels, k);
    let search = Search { limits, seed, cost, widely: chosen.len() == 1, runtime };
    foresee(movable.len());
    let fits = map(chosen.iter(), |labels| {
        let cell = Cell::new(original, &groups, labels, runtime)?;
        let mut is_certain = true;
        let found = if cost == MergeCost::L2 {
            search.lowest(&cell, &SquaredError::new(&cell.original)?)?
        } else if search.widely
            && let Some([fitted, held_out]) = lattices(&cell, runtime)?
        {
            search
                .lowest(&cell, &Divergence { fitted: fitted.expectation()?, held_out: Some(held_out.expectation()?) })?
        } else {
            is_certain = false;
            if_valid(by_samples(&cell, is_sampled.then_some(points_each), search))?.flatten()
        };
        advance(labels.len());
        Ok(found.map(|found| (cell.members, cell.origin, cell.weight, found, is_certain)))
    })?;
    if fits.iter().all(Option::is_none) {
        return Ok(None);
    }

    let mut weights = memory::copy(&merged.mixture.weights);
    let mut factors = merged.mixture.components.pick(0..k);
    let mut labels = memory::copy(&merged.labels);
    let (mut converged, mut all_certain) = (true, true);
    let (means, matrices) = factors.parts_mut();
    for (chosen, (members, origin, weight, found, is_certain)) in
        chosen.iter().zip(fits).filter_map(|(chosen, fit)| Some((chosen, fit?)))
    {
        for (own, &label) in chosen.iter().enumerate() {
            weights[label] = weight * found.mixture.share(own);
            (0..d).for_each(|i| means[label * d + i] = origin[i] + found.mixture.components.mean(own)[i]);
            matrices[label * d * d..][..d * d].copy_from_slice(found.mixture.components.matrix(own));
        }
        members.iter().zip(found.labels).for_each(|(&index, own)| labels[index] = chosen[own]);
        converged &= found.converged;
        all_certain &= is_certain;
    }
    if Preparer::new(d, Needs::Inverse)?.validity(&factors)?.contains(&false) {
        return Ok(None);
    }
    let mixture = Mixture::new(weights, factors)?;
    let is_better = all_certain
        || is_closer(original, &mixture, &merged.mixture, ((1 << 28) / k).clamp(1 << 12, 1 << 15), 3.0, !seed)?;
    Ok(is_better.then_some(Refined { mixture, labels, converged }))
}

/// Whether `samples` fresh points show, by so many standard errors, that one mixture diverges less than another.
fn is_closer(
    original: &Mixture,
    one: &Mixture,
    other: &Mixture,
    samples: usize,
    errors: f64,
    seed: u64,
) -> Result<bool> {
    let points = draw(&components(original, "components")?, samples, seed)?;
    let gain =
        Estimate::of_difference(&one.log_density(&points, "components")?, &other.log_density(&points, "components")?);
    Ok(gain.value > errors * gain.standard_error)
}

/// The better of the given groups and their regrouping, then fitted to random points if those are affordable.
fn by_samples(cell: &Cell, points_each: Option<usize>, search: Search) -> Result<Option<Candidate>> {
    /// Enough to choose between two starts that differ by more than a fit will mend.
    const SAMPLES: usize = 4096;
    let mut candidate = cell.merged(memory::copy(&cell.labels))?;
    let mut is_new = false;
    if search.widely || cell.original.dim() >= REGROUPED_FROM {
        let other = cell.regrouped(candidate.clone(), search.runtime)?;
        if other.labels != candidate.labels
            && is_closer(&cell.original, &other.mixture, &candidate.mixture, SAMPLES, 0.0, search.seed)?
        {
            (candidate, is_new) = (other, true);
        }
    }
    let cloud = points_each.filter(|_| cell.k > 1).map(|count| Cloud::drawn(cell, &candidate, count, search.seed));
    let Some(cloud) = cloud.transpose()?.flatten() else { return Ok(is_new.then_some(candidate)) };
    let loss = Divergence { fitted: Expectation { negligible: NEGLIGIBLE, ..cloud.expectation()? }, held_out: None };
    let Limits { max_iter, tol } = search.limits;
    descend(&loss, &mut candidate, max_iter.unwrap_or(MOST_PASSES), Some(tol.unwrap_or(LEAST_GAIN)))?;
    Ok(Some(Candidate { mixture: loss.finish(candidate.mixture)?.0, ..candidate }))
}
