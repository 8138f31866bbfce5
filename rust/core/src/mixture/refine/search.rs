//! Descending from several starts, for a loss without noise.

use super::cell::{Candidate, Cell};
use super::descent::{Limits, Loss, descend, if_valid};
use crate::mixture::sample::stream;
use crate::runtime::map;
use crate::{MergeCost, Result, Runtime};

/// Few descents take a fifth of these.
pub(super) const MOST_PASSES: usize = 5000;
/// Each start first gets so many passes, and the best few then go on to the end.
const TRIAL_PASSES: usize = 25;
const FINALISTS: usize = 3;
/// There are as many random starts as take about this long, up to a limit.
const NANOSECONDS: f64 = 2e7;
const MOST_STARTS: usize = 64;
/// What a pass costs beyond its loss.
const NANOSECONDS_OF_A_PASS: f64 = 5e3;
/// Up to this many components, merging them under the other cost takes no longer than the random starts.
const MOST_MERGED_AGAIN: usize = 500;
/// A loss must be lower by this share of its unit to be another minimum, and not the error of the same.
const CLEARLY_LOWER: f64 = 1e-7;

/// How to search.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub limits: Limits,
    pub seed: u64,
    /// The cost by which the given groups were merged.
    pub cost: MergeCost,
    /// Whether to try other starts than those groups.
    pub widely: bool,
    pub runtime: &'a Runtime,
}

impl Search<'_> {
    /// The lowest minimum that is found, unless the given groups are already one.
    pub fn lowest<L: Loss>(self, cell: &Cell, loss: &L) -> Result<Option<Candidate>> {
        let given = cell.merged(cell.labels.clone())?;
        let Some(unmoved) = if_valid(loss.objective(&given.mixture))?.map(|objective| objective.value) else {
            return Ok(None);
        };
        let passes = self.limits.max_iter.unwrap_or(MOST_PASSES);
        // Gives the loss of the candidate as it would be returned, unless it went astray.
        let advance = |mut candidate: Candidate, passes: usize| {
            let outcome = descend(loss, &mut candidate, passes, self.limits.tol)
                .and_then(|()| loss.finish(candidate.mixture.clone()));
            if_valid(outcome).map(|outcome| outcome.map(|(mixture, value)| (Candidate { mixture, ..candidate }, value)))
        };

        let mut finalists = vec![(given, passes)];
        if self.widely {
            let trial = TRIAL_PASSES.min(passes / 2);
            let tried = map(self.other_labels(cell, loss.nanoseconds(cell.k))?.into_iter(), |labels| {
                if_valid(cell.merged(labels))?.map_or(Ok(None), |start| advance(start, trial))
            })?;
            let mut tried: Vec<_> = tried.into_iter().flatten().collect();
            tried.sort_by(|a, b| a.1.total_cmp(&b.1));
            tried.truncate(FINALISTS.min(tried.len().div_ceil(4)));
            finalists.extend(tried.into_iter().map(|(candidate, _)| (candidate, passes - trial)));
        }
        let mut best = (None, unmoved);
        for (candidate, value) in
            map(finalists.into_iter(), |(start, passes)| advance(start, passes))?.into_iter().flatten()
        {
            if value < best.1 - CLEARLY_LOWER * L::unit(value) {
                best = (Some(candidate), value);
            }
        }
        Ok(best.0)
    }

    fn other_labels(self, cell: &Cell, nanoseconds: f64) -> Result<Vec<Vec<usize>>> {
        let affordable = NANOSECONDS / (TRIAL_PASSES as f64 * (nanoseconds + NANOSECONDS_OF_A_PASS));
        let mut all = map(0..MOST_STARTS.min(affordable as usize), |start| {
            if_valid(cell.random_labels(&mut stream(self.seed, start)))
        })?;
        if cell.original.len() <= MOST_MERGED_AGAIN || self.cost == MergeCost::L2 {
            let other = if self.cost == MergeCost::Kl { MergeCost::L2 } else { MergeCost::Kl };
            all.insert(0, Some(cell.greedy_labels(other, self.runtime)?));
        }
        Ok(all.into_iter().flatten().collect())
    }
}
