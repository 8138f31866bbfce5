//! The walk through the tree: nearest branch first, with exact distances a full vector at a time.

use super::arrange::PIVOTS;
use super::bounds::Reach;
use super::found::{Found, Wanted};
use super::tree::{FAN, Tree};
use super::{NeighborIndex, Part};
use crate::batch::{Evaluator, Gatherer, Kernel, Outcome};
use crate::prepared::{Blocks, Routine};
use crate::runtime::{advance, checkpoint};
use crate::simd::Pooled;
use crate::{Gaussians, Metric, Result};

/// A node or a Gaussian, with a lower bound on its distance.
#[derive(Clone, Copy)]
struct Candidate {
    bound: f64,
    level: u32,
    place: usize,
}

pub(super) struct Searcher<'a> {
    index: &'a NeighborIndex,
    tree: &'a Tree,
    evaluator: Evaluator<'a>,
    found: Found,
    reach: Reach,
    branches: Vec<Candidate>,
    waiting: Vec<Candidate>,
    /// How many of those waiting have been screened.
    screened: usize,
    pairs: Vec<(usize, usize)>,
    bounds: [Pooled<f64>; 2],
    /// Roughly what the work so far has taken.
    nanoseconds: f64,
}

/// The bounds on the children of one node.
fn bound_children<T: Copy>(
    routine: &Routine<T>,
    setting: T,
    query: &[f64],
    nodes: &Blocks,
    parent: usize,
    out: &mut [f64],
) {
    let shift = nodes.width.trailing_zeros();
    let blocks = (parent * FAN) >> shift..((nodes.len.min((parent + 1) * FAN) - 1) >> shift) + 1;
    let out = &mut out[..blocks.len() << shift];
    routine.repeatedly(setting, blocks.len(), [query, nodes.blocks(blocks)], [0, nodes.slots], out);
}

impl<'a> Searcher<'a> {
    pub fn new(index: &'a NeighborIndex, tree: &'a Tree, wanted: Wanted) -> Self {
        Self {
            index,
            tree,
            evaluator: index.kernel.evaluator(),
            found: Found::new(wanted),
            reach: Reach::new(index.metric, wanted.radius),
            branches: Vec::new(),
            waiting: Vec::new(),
            screened: 0,
            pairs: Vec::new(),
            bounds: [FAN; 2].map(Pooled::doubles),
            nanoseconds: 0.0,
        }
    }

    /// The neighbours of the chosen queries, and roughly how long they took to find.
    pub fn run(mut self, queries: &Gaussians, chosen: &[usize]) -> Result<(Part, f64)> {
        let (preparer, len) = (self.index.kernel.preparer, chosen.len());
        let prepared = preparer.some(queries, len, |k| chosen[k])?;
        let to_pivots =
            self.tree.pivots.as_ref().map(|pivots| pivots.measure(queries, len, |k| chosen[k])).transpose()?;
        let (mut gatherer, mut shell) = (Gatherer::everything(&preparer), Pooled::doubles(PIVOTS * prepared.width));
        let (mut part, mut screener) = (Part::default(), self.index.screen.as_ref().map(Kernel::evaluator));
        for k in 0..len {
            for (p, lanes) in shell.chunks_mut(prepared.width).enumerate() {
                lanes.fill(to_pivots.as_ref().map_or(0.0, |distances| distances[p * len + k]));
            }
            let query = Query { set: &prepared, place: k, spread: gatherer.spread(&prepared, k), shell: &shell };
            self.answer(&query, screener.as_mut()).map_err(|failure| self.index.failed(&failure, chosen[k]))?;
            part.push(&mut self.found);
        }
        advance(len);
        Ok((part, self.nanoseconds))
    }

    fn answer(&mut self, query: &Query, mut screener: Option<&mut Evaluator>) -> Outcome {
        self.found.clear();
        self.reach = Reach::new(self.index.metric, self.found.limit.0);
        self.branches.push(Candidate { bound: 0.0, level: self.tree.levels.len() as u32, place: 0 });
        let mut visits = 0_u32;
        // Costly distances wait longer, so that the best of more candidates are the ones that are solved.
        let patience = if screener.is_some() { 4 * FAN } else { FAN };
        while let Some(node) = self.branches.pop() {
            if self.in_reach(node) {
                self.expand(query, node);
                visits += 1;
                if visits.is_multiple_of(256) {
                    checkpoint();
                }
            }
            while self.waiting.len() >= if self.found.limit.0.is_finite() { patience } else { FAN } {
                self.measure_best(query, screener.as_deref_mut())?;
            }
        }
        while !self.waiting.is_empty() {
            self.measure_best(query, screener.as_deref_mut())?;
        }
        Ok(())
    }

    #[inline]
    fn in_reach(&self, candidate: Candidate) -> bool {
        let first_index =
            || self.tree.levels.get(candidate.level as usize).map_or(0, |level| level.first_index[candidate.place]);
        candidate.bound <= self.reach.radius
            && (candidate.bound < self.reach.tied || first_index() < self.found.limit.1)
    }

    fn expand(&mut self, query: &Query, node: Candidate) {
        let (tree, metric, height) = (self.tree, self.index.metric, node.level - 1);
        let (level, d) = (&tree.levels[height as usize], self.index.kernel.preparer.backend.dim as f64);
        let (first, radius) = (node.place * FAN, self.reach.radius);
        let count = FAN.min(level.first_index.len() - first);
        let [bounds, by_pivots] = &mut self.bounds;
        if let Some(pivots) = &tree.pivots {
            bound_children(&pivots.bound, metric, query.shell, &level.shells, node.place, by_pivots);
            self.nanoseconds += 30.0;
            if by_pivots[..count].iter().all(|&bound| bound > radius) {
                return;
            }
        }
        if height > 0 {
            bound_children(&tree.to_boxes, metric, query.spread, &level.boxes, node.place, bounds);
        } else {
            bound_children(&tree.to_gaussians, self.reach, query.spread, &self.index.data, node.place, bounds);
        }
        self.nanoseconds += 30.0 + 3.0 * d * d;
        if tree.pivots.is_some() {
            bounds.iter_mut().zip(by_pivots.iter()).for_each(|(bound, &other)| *bound = bound.max(other));
        }
        let mut within =
            bounds[..count].iter().enumerate().fold(0_u32, |bits, (k, &bound)| bits | u32::from(bound <= radius) << k);
        if height == 0 && bounds[0].is_finite() {
            self.nanoseconds += match metric {
                Metric::Hilbert | Metric::CalvoOller | Metric::FisherRao => 2.0 * d * d * d,
                Metric::Wasserstein => 0.0,
                // The bound on a divergence is the divergence itself.
                _ => count as f64 * self.index.kernel.nanoseconds(),
            };
        }
        let list = if height > 0 { &mut self.branches } else { &mut self.waiting };
        let start = list.len();
        while within != 0 {
            let k = within.trailing_zeros() as usize;
            list.push(Candidate { bound: bounds[k], level: height, place: first + k });
            within &= within - 1;
        }
        // Once there is a radius, the order gains less than sorting costs.
        if height > 0 && !radius.is_finite() {
            list[start..].sort_unstable_by_key(|child| std::cmp::Reverse((child.bound.to_bits(), child.place)));
        }
    }

    /// Measures the most promising of the waiting Gaussians, and drops those that are then out of reach.
    fn measure_best(&mut self, query: &Query, screener: Option<&mut Evaluator>) -> Outcome {
        let (index, mut distances) = (self.index, [0.0; FAN]);
        if let Some(screener) = screener.filter(|_| self.waiting.len() > FAN) {
            for candidates in self.waiting[self.screened..].chunks_mut(FAN) {
                self.pairs.clear();
                self.pairs.extend(candidates.iter().map(|candidate| (query.place, candidate.place)));
                screener.pairs(query.set, &index.data, &self.pairs, &mut distances[..candidates.len()])?;
                candidates
                    .iter_mut()
                    .zip(distances)
                    .for_each(|(candidate, lower)| candidate.bound = candidate.bound.max(lower * (1.0 - 1e-6)));
                self.nanoseconds += FAN as f64 * index.screen.as_ref().map_or(0.0, Kernel::gathered_nanoseconds);
            }
            self.drop_distant();
        }
        let (all_screened, rest) = (self.waiting.len() > FAN, self.waiting.len().saturating_sub(FAN));
        if rest > 0 {
            self.waiting.select_nth_unstable_by_key(rest, |candidate| std::cmp::Reverse(candidate.bound.to_bits()));
        }
        self.pairs.clear();
        self.pairs.extend(self.waiting.drain(rest..).map(|candidate| (query.place, candidate.place)));
        self.evaluator.pairs(query.set, &index.data, &self.pairs, &mut distances[..self.pairs.len()])?;
        self.nanoseconds += FAN as f64 * index.kernel.gathered_nanoseconds();
        let limit = self.found.limit.0;
        self.pairs
            .iter()
            .zip(distances)
            .for_each(|(&(_, place), distance)| self.found.offer(distance, index.order[place]));
        if self.found.limit.0 < limit {
            self.reach = Reach::new(index.metric, self.found.limit.0);
        }
        self.drop_distant();
        self.screened = if all_screened { self.waiting.len() } else { 0 };
        Ok(())
    }

    fn drop_distant(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|&candidate| self.in_reach(candidate));
        self.waiting = waiting;
    }
}

struct Query<'a> {
    set: &'a Blocks,
    place: usize,
    /// The query in every lane.
    spread: &'a [f64],
    /// Its distance to each pivot, in every lane.
    shell: &'a [f64],
}
