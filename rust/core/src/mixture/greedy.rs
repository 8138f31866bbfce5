//! Exact greedy merging of one set of components, in linear memory.
//!
//! Each component queues an offer to its cheapest partner. An offer whose partner has changed since is still a lower
//! bound for the partners that have not, so it is renewed only when it reaches the front.
//!
//! A member answers for its pairs with all later ones. Once it has changed, it also answers for each earlier one whose
//! standing offer it undercuts. Without that condition, all heavy members would bid for the lightest, again and again.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::candidates::Candidates;
use super::component::{Component, interleave};
use super::costs::{Bidder, MergeCost, Partner, Query, ScanRoutine, coarse};
use super::pair::Merge;
use crate::runtime::{advance, checkpoint, for_each, task_len};
use crate::simd::Backend;
use crate::stage::{Blocks, Layout, Record, Routine, Rows};
use crate::{Result, memory};

const GONE: usize = usize::MAX;

/// The routines for one cost and one dimension.
#[derive(Clone, Copy)]
pub(super) struct Merger {
    pub layout: Layout,
    scan: ScanRoutine,
    merge: Routine<Component, Component, Component>,
}

impl Merger {
    pub fn new(cost: MergeCost, dim: usize) -> Result<Self> {
        let backend = Backend::new(dim)?;
        Ok(Self { layout: Layout::new(backend), scan: cost.scan(backend), merge: Routine::new::<Merge>(backend) })
    }
}

/// A merge of two components, which goes on under the name of the first.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub kept: usize,
    pub absorbed: usize,
    pub rank: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Offer {
    rank: f64,
    members: [u32; 2],
    /// How many merges had been made.
    time: u32,
}

impl Offer {
    pub fn coarse_rank(&self) -> f64 {
        coarse(self.rank)
    }
}

impl Ord for Offer {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_rank = coarse(other.rank).total_cmp(&coarse(self.rank));
        by_rank.then(self.time.cmp(&other.time)).then(other.members[0].cmp(&self.members[0]))
    }
}

impl PartialOrd for Offer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Offer {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Offer {}

/// Members are numbered in the order given. Their positions in the blocks change as the gaps are closed.
pub(super) struct Greedy {
    merger: Merger,
    blocks: Blocks<Component>,
    bidders: Blocks<Bidder>,
    feature_count: usize,
    member_at: Vec<usize>,
    position_of: Vec<usize>,
    /// When each member last changed.
    changed: Vec<u32>,
    time: u32,
}

impl Greedy {
    /// It is quickest if neighbouring members are alike, and the light ones come first.
    pub fn new(merger: Merger, candidates: &Candidates, members: &[usize]) -> Self {
        let len = members.len();
        let feature_count = candidates.feature_count;
        let mut bidders = Blocks::with_slots(len, merger.layout, Bidder::slots(merger.layout) + feature_count);
        for position in 0..len.next_multiple_of(merger.layout.width) {
            let mut bidder = bidders.lane_mut(position);
            bidder.set(Bidder::standing(), f64::INFINITY);
            let member = members[position.min(len - 1)];
            bidder.set(Bidder::vast(), candidates.vast[member]);
            for (i, &feature) in candidates.features_of(member).iter().enumerate() {
                bidder.set_entry(Bidder::features(), i, feature);
            }
        }
        Self {
            merger,
            blocks: interleave(&candidates.records, merger.layout, len, |k| members[k]),
            bidders,
            feature_count,
            member_at: memory::collect(0..len),
            position_of: memory::collect(0..len),
            changed: memory::zeros(len),
            time: 0,
        }
    }

    /// The offer of each member that has a partner, before any merge.
    pub fn first_offers(&self) -> Result<Vec<Offer>> {
        let mut offers = memory::filled(self.blocks.len, None);
        let step = task_len(0.02 * (self.blocks.len * self.blocks.slots) as f64);
        for_each(offers.chunks_mut(step).enumerate(), |(task, offers)| {
            (task * step..).zip(offers).for_each(|(member, offer)| *offer = self.offer(member));
            Ok(())
        })?;
        Ok(memory::collect(offers.into_iter().flatten()))
    }

    /// Merges until `fewest` members are left, or the next rank would exceed `limit`.
    pub fn merge(&mut self, first_offers: Vec<Offer>, fewest: usize, limit: f64) -> Vec<Step> {
        first_offers.iter().for_each(|&offer| self.stand_by(offer.members[0] as usize, Some(offer)));
        let mut offers = BinaryHeap::from(first_offers);
        let mut steps = Vec::new();
        memory::reserve(&mut steps, self.left().saturating_sub(fewest));
        let work = self.blocks.len * self.blocks.slots;
        let mut unchecked = 0;
        while self.left() > fewest
            && let Some(offer) = offers.pop().filter(|offer| coarse(offer.rank) <= limit)
        {
            let [mut member, partner] = offer.members.map(|member| member as usize);
            if self.changed[member] > offer.time {
                continue;
            }
            if self.changed[partner] <= offer.time {
                let (kept, absorbed) = self.join(member, partner);
                steps.push(Step { kept, absorbed, rank: offer.rank });
                member = kept;
                advance(1);
            }
            let offer = self.offer(member);
            self.stand_by(member, offer);
            offers.extend(offer);
            unchecked += work;
            if unchecked > 1 << 18 {
                checkpoint();
                unchecked = 0;
            }
        }
        steps
    }

    /// The members that are left, and what has become of each.
    pub fn survivors(&self) -> (Vec<usize>, Candidates) {
        let members = memory::collect(self.member_at.iter().copied().filter(|&member| member != GONE));
        let mut records = Rows::zeros(members.len(), self.merger.layout);
        let mut features = Vec::new();
        memory::reserve(&mut features, members.len() * self.feature_count);
        for (place, &member) in members.iter().enumerate() {
            let position = self.position_of[member];
            records.lane_mut(place).copy_from(&self.blocks.lane(position));
            features.extend((0..self.feature_count).map(|i| self.bidders.lane(position).entry(Bidder::features(), i)));
        }
        let vast = memory::collect(members.iter().map(|&member| self.vast_at(self.position_of[member])));
        (members, Candidates { records, vast, features, feature_count: self.feature_count })
    }

    fn vast_at(&self, position: usize) -> f64 {
        self.bidders.lane(position).get(Bidder::vast())
    }

    fn left(&self) -> usize {
        self.position_of.len() - self.time as usize
    }

    fn stand_by(&mut self, member: usize, offer: Option<Offer>) {
        let standing = offer.map_or(f64::INFINITY, |offer| offer.coarse_rank());
        self.bidders.lane_mut(self.position_of[member]).set(Bidder::standing(), standing);
    }

    fn offer(&self, member: usize) -> Option<Offer> {
        let everywhere = self.changed[member] > 0;
        let query = Query { position: self.position_of[member], everywhere, feature_count: self.feature_count };
        let mut found = Blocks::unset(1, self.merger.layout);
        let all = 0..self.member_at.len();
        self.merger.scan.once(
            self.blocks.covering(all.clone()).at_once(),
            self.bidders.covering(all).at_once(),
            query,
            &mut found,
        );
        let rank = found.lane(0).get(Partner::rank());
        let partner = self.member_at[found.lane(0).get(Partner::position()) as usize];
        rank.is_finite().then_some(Offer { rank, members: [member as u32, partner as u32], time: self.time })
    }

    /// The merge takes the place of the heavier member, which it is nearer to.
    fn join(&mut self, a: usize, b: usize) -> (usize, usize) {
        let weight = |member: usize| self.blocks.lane(self.position_of[member]).get(Component::weight());
        let (kept, absorbed) = if weight(a) >= weight(b) { (a, b) } else { (b, a) };
        let (home, vacated) = (self.position_of[kept], self.position_of[absorbed]);
        let moved = weight(absorbed) / (weight(kept) + weight(absorbed));
        for i in 0..self.feature_count {
            let [own, other] = [home, vacated].map(|position| self.bidders.lane(position).entry(Bidder::features(), i));
            self.bidders.lane_mut(home).set_entry(Bidder::features(), i, own + moved * (other - own));
        }
        let vast = self.vast_at(home).midpoint(self.vast_at(vacated));
        self.bidders.lane_mut(home).set(Bidder::vast(), vast);
        let lane = home % self.blocks.width();
        let mut partner = self.blocks.copy_of_block(home);
        partner.lane_mut(lane).copy_from(&self.blocks.lane(vacated));
        let mut merged = Blocks::unset(1, self.merger.layout);
        self.merger.merge.once(self.blocks.block_of(home), partner.first_block(), (), &mut merged);
        self.blocks.lane_mut(home).copy_from(&merged.lane(lane));
        self.vacate(vacated);
        self.member_at[vacated] = GONE;
        self.time += 1;
        (self.changed[kept], self.changed[absorbed]) = (self.time, self.time);
        if 8 * self.left() < 7 * self.member_at.len() {
            self.close_gaps();
        }
        (kept, absorbed)
    }

    fn close_gaps(&mut self) {
        let end = self.member_at.len();
        self.member_at.retain(|&member| member != GONE);
        for position in 0..self.member_at.len() {
            let old = std::mem::replace(&mut self.position_of[self.member_at[position]], position);
            self.blocks.copy_within(old, position);
            self.bidders.copy_within(old, position);
        }
        (self.member_at.len()..end).for_each(|position| self.vacate(position));
    }

    fn vacate(&mut self, position: usize) {
        self.blocks.lane_mut(position).set(Component::weight(), f64::NAN);
    }
}
