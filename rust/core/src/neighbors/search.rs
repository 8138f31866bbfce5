//! The walk through the tree: nearest branch first, with exact distances a full vector at a time.

use super::arrange::FAN;
use super::data::Data;
use super::found::{Found, Wanted};
use super::results::Part;
use super::tree::Tree;
use crate::Result;
use crate::batch::{Gatherer, Kernel, Measurer, Outcome, Reader};
use crate::gaussians::Argument;
use crate::metric::bounds::{PIVOTS, Reach, ToPivots};
use crate::prepared::{Normal, Set};
use crate::runtime::{advance, checkpoint};
use crate::stage::{Blocks, Record, Routine, Source, Value};

/// A node or a Gaussian, with a lower bound on its distance.
#[derive(Clone, Copy)]
struct Candidate {
    bound: f64,
    level: u32,
    place: usize,
}

pub(super) struct Searcher<'a> {
    data: &'a Data,
    kernel: &'a Kernel,
    screen_nanoseconds: f64,
    tree: &'a Tree,
    measurer: Measurer<'a>,
    found: Found,
    reach: Reach,
    branches: Vec<Candidate>,
    waiting: Vec<Candidate>,
    /// How many of those waiting have been screened.
    screened: usize,
    pairs: Vec<(usize, usize)>,
    bounds: [Blocks<Value>; 2],
    /// Roughly what the work so far has taken.
    nanoseconds: f64,
}

/// The bounds on the children of one node.
fn bound_children<Q: Record, N: Record, T: Copy>(
    routine: &Routine<Q, N, Value, T>,
    setting: T,
    query: Source<Q>,
    nodes: &Blocks<N>,
    parent: usize,
    out: &mut Blocks<Value>,
) {
    let children = parent * FAN..nodes.len.min((parent + 1) * FAN);
    routine.repeatedly(nodes.layout.blocks_for(children.len()), query, nodes.covering(children), setting, out);
}

impl<'a> Searcher<'a> {
    pub fn new(data: &'a Data, kernel: &'a Kernel, tree: &'a Tree, wanted: Wanted) -> Self {
        Self {
            data,
            kernel,
            screen_nanoseconds: 0.0,
            tree,
            measurer: Measurer::new(kernel),
            found: Found::new(wanted),
            reach: (data.metric.bounds.reach)(wanted.radius),
            branches: Vec::new(),
            waiting: Vec::new(),
            screened: 0,
            pairs: Vec::new(),
            bounds: [FAN; 2].map(|len| Blocks::unset(len, data.preparer.layout)),
            nanoseconds: 0.0,
        }
    }

    /// The neighbours of the chosen queries, and roughly how long they took to find.
    pub fn run(mut self, queries: Argument, chosen: &[usize]) -> Result<(Part, f64)> {
        let preparer = self.data.preparer;
        let len = chosen.len();
        let prepared = self.kernel.prepare_some(queries, len, |k| chosen[k])?;
        let distances =
            self.tree.pivots.as_ref().map(|pivots| pivots.measure(queries, len, |k| chosen[k])).transpose()?;
        let mut gatherer = Gatherer::new(preparer.backend, preparer.needs, Reader::AnyStage);
        let mut to_pivots = Blocks::unset(1, preparer.layout);
        let (full, _) = prepared.window(&preparer, 0..len);
        let screen = self.kernel.screening(self.data.metric)?;
        self.screen_nanoseconds = screen.as_ref().map_or(0.0, Kernel::gathered_nanoseconds);
        let mut screener = screen.as_ref().map(Measurer::new);
        let mut part = Part::default();
        for k in 0..len {
            if let Some(distances) = &distances {
                let own: [f64; PIVOTS] = std::array::from_fn(|pivot| distances[pivot * len + k]);
                to_pivots.put_everywhere(ToPivots::distances(), &own);
            }
            let repeated = gatherer.in_every_lane(&full, k);
            let query = Query { set: &prepared, place: k, repeated, to_pivots: to_pivots.first_block() };
            self.answer(&query, screener.as_mut()).map_err(|failure| self.data.failed(&failure, chosen[k]))?;
            part.push(&mut self.found);
        }
        advance(len);
        Ok((part, self.nanoseconds))
    }

    fn answer(&mut self, query: &Query, mut screener: Option<&mut Measurer>) -> Outcome {
        self.found.clear();
        self.reach = (self.data.metric.bounds.reach)(self.found.limit.0);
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
        let tree = self.tree;
        let height = node.level - 1;
        let level = &tree.levels[height as usize];
        let d = self.kernel.dim() as f64;
        let first = node.place * FAN;
        let count = FAN.min(level.first_index.len() - first);
        let radius = self.reach.radius;
        let [bounds, by_pivots] = &mut self.bounds;
        if tree.pivots.is_some() {
            bound_children(&tree.by_pivots, (), query.to_pivots, &level.shells, node.place, by_pivots);
            self.nanoseconds += 30.0;
            if by_pivots.values()[..count].iter().all(|&bound| bound > radius) {
                return;
            }
        }
        if height > 0 {
            bound_children(&tree.to_regions, (), query.repeated, &level.regions, node.place, bounds);
        } else {
            let (leaf, offset) = self.data.prepared.window(&self.data.preparer, first..first + count);
            bound_children(&tree.to_gaussians, self.reach, query.repeated, &leaf, (first - offset) / FAN, bounds);
        }
        self.nanoseconds += 30.0 + 3.0 * d * d;
        let bounds = bounds.values_mut();
        if tree.pivots.is_some() {
            bounds.iter_mut().zip(by_pivots.values()).for_each(|(bound, &other)| *bound = bound.max(other));
        }
        let mut within =
            bounds[..count].iter().enumerate().fold(0_u32, |bits, (k, &bound)| bits | u32::from(bound <= radius) << k);
        if height == 0 && bounds[0].is_finite() {
            self.nanoseconds += (self.data.metric.bounds.leaf_nanoseconds)(
                d,
                count as f64 * self.data.metric.value.nanoseconds(self.kernel.dim()),
            );
        }
        let list = if height > 0 { &mut self.branches } else { &mut self.waiting };
        let start = list.len();
        while within != 0 {
            let k = within.trailing_zeros() as usize;
            list.push(Candidate { bound: bounds[k], level: height, place: first + k });
            within &= within - 1;
        }
        // Once there is a radius, the order of leaves gains less than sorting costs.
        if height > 1 || (height > 0 && !radius.is_finite()) {
            list[start..].sort_unstable_by_key(|child| std::cmp::Reverse((child.bound.to_bits(), child.place)));
        }
    }

    /// Measures the most promising of the waiting Gaussians, and drops those that are then out of reach.
    fn measure_best(&mut self, query: &Query, screener: Option<&mut Measurer>) -> Outcome {
        let data = self.data;
        let mut distances = [0.0; FAN];
        if let Some(screener) = screener.filter(|_| self.waiting.len() > FAN) {
            for candidates in self.waiting[self.screened..].chunks_mut(FAN) {
                self.pairs.clear();
                self.pairs.extend(candidates.iter().map(|candidate| (query.place, candidate.place)));
                screener.pairs(query.set, &data.prepared, &self.pairs, &mut distances[..candidates.len()])?;
                candidates
                    .iter_mut()
                    .zip(distances)
                    .for_each(|(candidate, lower)| candidate.bound = candidate.bound.max(lower * (1.0 - 1e-6)));
                self.nanoseconds += FAN as f64 * self.screen_nanoseconds;
            }
            self.drop_distant();
        }
        let all_screened = self.waiting.len() > FAN;
        let rest = self.waiting.len().saturating_sub(FAN);
        if rest > 0 {
            self.waiting.select_nth_unstable_by_key(rest, |candidate| std::cmp::Reverse(candidate.bound.to_bits()));
        }
        self.pairs.clear();
        self.pairs.extend(self.waiting.drain(rest..).map(|candidate| (query.place, candidate.place)));
        self.measurer.pairs(query.set, &data.prepared, &self.pairs, &mut distances[..self.pairs.len()])?;
        self.nanoseconds += FAN as f64 * self.kernel.gathered_nanoseconds();
        let limit = self.found.limit.0;
        self.pairs
            .iter()
            .zip(distances)
            .for_each(|(&(_, place), distance)| self.found.offer(distance, data.order[place]));
        if self.found.limit.0 < limit {
            self.reach = (data.metric.bounds.reach)(self.found.limit.0);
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
    set: &'a Set,
    place: usize,
    /// The query in every lane.
    repeated: Source<'a, Normal>,
    /// Its distance to each pivot, in every lane.
    to_pivots: Source<'a, ToPivots>,
}
