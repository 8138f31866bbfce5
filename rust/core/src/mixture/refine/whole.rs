//! Refining a whole mixture: dividing it into cells, and choosing how each is fitted.

use super::cell::{Candidate, Cell};
use super::descent::{Limits, if_valid};
use super::divergence::Divergence;
use super::lattice::lattices;
use super::sampled::{CONVINCING, Fresh, Plan};
use super::search::Search;
use super::squared_error::SquaredError;
use crate::groups::Groups;
use crate::mixture::cells::Cells;
use crate::mixture::component::components;
use crate::mixture::model::Mixture;
use crate::mixture::simplified::Simplified;
use crate::prepared::{Needs, Preparer};
use crate::runtime::{advance, foresee, map};
use crate::{MergeCost, Result, Runtime, memory};

/// Up to this many components are refined together. More are divided into cells, which must be small to be quick.
const MOST_TOGETHER: usize = 256;
const CELL_LEN: usize = 32;
/// Lighter components are left as they are.
const LEAST_SHARE: f64 = 1e-12;
/// The squared error is optimised in one cell as long as it has no more pairs of components than this.
const MOST_PAIRS: usize = 1 << 22;
/// The check of several cells together evaluates about so many terms, at a number of points within these limits.
const CHECKED_TERMS: usize = 1 << 28;
const CHECKED_POINTS: (usize, usize) = (1 << 12, 1 << 15);

/// A mixture whose error under `cost` is lower than that of the `merged` one, which holds Cholesky factors.
pub(crate) fn refine(
    original: &Mixture,
    merged: &Simplified,
    cost: MergeCost,
    (limits, seed): (Limits, u64),
    runtime: &Runtime,
) -> Result<Option<Candidate>> {
    let (d, k) = (original.dim(), merged.mixture.len());
    let movable = memory::collect((0..k).filter(|&label| merged.mixture.share(label) > LEAST_SHARE));
    // One component already has the least divergence.
    if movable.len() < 2 && cost == MergeCost::Kl {
        return Ok(None);
    }
    let plan = Plan::new(d, movable.len());
    let together = match cost {
        MergeCost::Kl => plan.together.min(MOST_TOGETHER),
        MergeCost::L2 => MOST_TOGETHER.max(MOST_PAIRS / original.len()),
    };
    let tree = Cells::new(&components(&merged.mixture, "components")?, &movable, 1, 0)?;
    let chosen = tree.up_to(if movable.len() <= together { together } else { together.min(CELL_LEN) });

    let groups = Groups::new(&merged.labels, k);
    let search = Search { limits, seed, cost, widely: chosen.len() == 1, runtime };
    foresee(movable.len());
    let fits = map(chosen.iter(), |labels| {
        let cell = Cell::new(original, &groups, labels, runtime)?;
        let found = if cost == MergeCost::L2 {
            search.lowest(&cell, &SquaredError::new(&cell.original)?)?
        } else if search.widely
            && let Some([fitted, held_out]) = lattices(&cell, runtime)?
        {
            search
                .lowest(&cell, &Divergence { fitted: fitted.expectation()?, held_out: Some(held_out.expectation()?) })?
        } else {
            if_valid(plan.refine(&cell, search))?.flatten()
        };
        let found = if_valid(found.map(|found| cell.relabelled(found, runtime)).transpose())?.flatten();
        advance(labels.len());
        Ok(found.map(|found| (cell.members, cell.origin, cell.weight, found)))
    })?;
    if fits.iter().all(Option::is_none) {
        return Ok(None);
    }

    let mut weights = memory::copy(&merged.mixture.weights);
    let mut factors = merged.mixture.components.pick(0..k);
    let mut labels = memory::copy(&merged.labels);
    let mut converged = true;
    let (means, matrices) = factors.parts_mut();
    for (chosen, (members, origin, weight, found)) in
        chosen.iter().zip(fits).filter_map(|(chosen, fit)| Some((chosen, fit?)))
    {
        for (own, &label) in chosen.iter().enumerate() {
            weights[label] = weight * found.mixture.share(own);
            (0..d).for_each(|i| means[label * d + i] = origin[i] + found.mixture.components.mean(own)[i]);
            matrices[label * d * d..][..d * d].copy_from_slice(found.mixture.components.matrix(own));
        }
        members.iter().zip(found.labels).for_each(|(&index, own)| labels[index] = chosen[own]);
        converged &= found.converged;
    }
    if Preparer::new(d, Needs::Inverse)?.validity(&factors)?.contains(&false) {
        return Ok(None);
    }
    let mixture = Mixture::new(weights, factors)?;
    // Cells that were fitted apart may not fit together.
    let is_better = search.widely || cost == MergeCost::L2 || {
        let fresh = Fresh::draw(original, (CHECKED_TERMS / k).clamp(CHECKED_POINTS.0, CHECKED_POINTS.1), !seed)?;
        fresh.logs(&mixture)?.is_closer_than(&fresh.logs(&merged.mixture)?, CONVINCING)
    };
    Ok(is_better.then_some(Candidate { mixture, labels, converged }))
}
