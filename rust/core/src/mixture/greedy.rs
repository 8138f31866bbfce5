//! Exact greedy merging of one set of components, in linear memory.
//!
//! Each component queues an offer to its cheapest partner. An offer whose partner has changed since is still a lower
//! bound for the partners that have not, so it is renewed only when it reaches the front.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::costs::{MergeCost, Query};
use super::pair::Merge;
use super::table::{Records, Slots, take_lane};
use crate::prepared::{Blocks, Routine, copy_lane};
use crate::runtime::{advance, checkpoint, for_each, task_len};
use crate::simd::{Backend, Pooled};
use crate::{Result, memory};

const GONE: usize = usize::MAX;

/// The routines for one cost and one dimension.
#[derive(Clone, Copy)]
pub(super) struct Merger {
    width: usize,
    slots: Slots,
    scan: Routine<Query>,
    merge: Routine<()>,
}

impl Merger {
    pub fn new(cost: MergeCost, dim: usize) -> Result<Self> {
        let backend = Backend::new(dim)?;
        let (scan, merge) = (cost.scan(backend), Routine::new::<Merge>(backend));
        Ok(Self { width: backend.width, slots: Slots(dim), scan, merge })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Enough for a scan of `len` members, or for a merge.
    fn scratch(&self, len: usize) -> Pooled<f64> {
        Pooled::doubles((self.slots.count() + 3) * self.width + len)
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
struct Offer {
    rank: f64,
    members: [u32; 2],
    /// How many merges had been made.
    time: u32,
}

impl Ord for Offer {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rank.total_cmp(&self.rank).then(self.time.cmp(&other.time))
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
    blocks: Blocks,
    member_at: Vec<usize>,
    position_of: Vec<usize>,
    /// When each member last changed.
    changed: Vec<u32>,
    time: u32,
    offers: BinaryHeap<Offer>,
}

impl Greedy {
    /// It is quickest if neighbouring members are alike, and the light ones come first.
    pub fn new(merger: Merger, records: &Records, members: &[usize]) -> Result<Self> {
        let len = members.len();
        let mut greedy = Self {
            merger,
            blocks: records.interleave(merger.width, len, |k| members[k]),
            member_at: memory::collect(0..len),
            position_of: memory::collect(0..len),
            changed: memory::zeros(len),
            time: 0,
            offers: BinaryHeap::new(),
        };
        let (mut offers, step) = (memory::filled(len, None), task_len(0.02 * (len * merger.slots.count()) as f64));
        for_each(offers.chunks_mut(step).enumerate(), |(task, offers)| {
            let mut scratch = merger.scratch(len);
            (task * step..).zip(offers).for_each(|(member, offer)| *offer = greedy.offer(member, &mut scratch));
            Ok(())
        })?;
        greedy.offers = memory::collect(offers.into_iter().flatten()).into();
        Ok(greedy)
    }

    pub fn offered_ranks(&self) -> impl Iterator<Item = f64> {
        self.offers.iter().map(|offer| offer.rank)
    }

    /// Merges until `fewest` members are left, or the next rank would exceed `limit`.
    pub fn merge(&mut self, fewest: usize, limit: f64) -> Vec<Step> {
        let (mut steps, mut scratch) = (Vec::new(), self.merger.scratch(self.blocks.len));
        memory::reserve(&mut steps, self.left().saturating_sub(fewest));
        let (work, mut unchecked) = (self.blocks.len * self.blocks.slots, 0);
        while self.left() > fewest
            && let Some(offer) = self.offers.pop().filter(|offer| offer.rank <= limit)
        {
            let [mut member, partner] = offer.members.map(|member| member as usize);
            if self.changed[member] > offer.time {
                continue;
            }
            if self.changed[partner] <= offer.time {
                let (kept, absorbed) = self.join(member, partner, &mut scratch);
                steps.push(Step { kept, absorbed, rank: offer.rank });
                member = kept;
                advance(1);
            }
            self.offers.extend(self.offer(member, &mut scratch));
            unchecked += work;
            if unchecked > 1 << 18 {
                checkpoint();
                unchecked = 0;
            }
        }
        steps
    }

    /// Appends the records of the members that are left, and returns those members.
    pub fn survivors(&self, values: &mut Vec<f64>) -> Vec<usize> {
        let members = memory::collect(self.member_at.iter().copied().filter(|&member| member != GONE));
        let start = values.len();
        memory::reserve(values, members.len() * self.blocks.slots);
        values.resize(start + members.len() * self.blocks.slots, 0.0);
        for (&member, row) in members.iter().zip(values[start..].chunks_mut(self.blocks.slots)) {
            let (block, lane) = self.blocks.locate(self.position_of[member]);
            take_lane(block, self.merger.width, lane, row);
        }
        members
    }

    fn left(&self) -> usize {
        self.position_of.len() - self.time as usize
    }

    fn offer(&self, member: usize, scratch: &mut [f64]) -> Option<Offer> {
        // A pair needs an offer from only one member: the one that changed last, or else the one that stands first.
        let everywhere = self.changed[member] > 0;
        let blocks = self.blocks.blocks(0..self.member_at.len().div_ceil(self.merger.width));
        self.merger.scan.once(Query { position: self.position_of[member], everywhere }, [blocks, &[]], scratch);
        let (rank, partner) = (scratch[0], self.member_at[scratch[1] as usize]);
        rank.is_finite().then_some(Offer { rank, members: [member as u32, partner as u32], time: self.time })
    }

    /// The merge takes the place of the heavier member, which it is nearer to.
    fn join(&mut self, a: usize, b: usize, scratch: &mut [f64]) -> (usize, usize) {
        let weight = |member: usize| self.blocks.get(self.position_of[member], Slots::WEIGHT);
        let (kept, absorbed) = if weight(a) >= weight(b) { (a, b) } else { (b, a) };
        let (home, vacated) = (self.position_of[kept], self.position_of[absorbed]);
        let (width, slots, (block, lane)) = (self.merger.width, self.blocks.slots, self.blocks.locate(home));
        let mut partner = Pooled::doubles(block.len());
        partner.copy_from_slice(block);
        copy_lane(self.blocks.locate(vacated), (&mut partner, lane), width, 0..slots);
        self.merger.merge.once((), [block, &partner], scratch);
        copy_lane((scratch, lane), self.lane_mut(home), width, 0..slots);
        self.vacate(vacated);
        self.member_at[vacated] = GONE;
        self.time += 1;
        (self.changed[kept], self.changed[absorbed]) = (self.time, self.time);
        if 8 * self.left() < 7 * self.member_at.len() {
            self.close_gaps(scratch);
        }
        (kept, absorbed)
    }

    fn close_gaps(&mut self, scratch: &mut [f64]) {
        let (width, slots, end) = (self.merger.width, self.blocks.slots, self.member_at.len());
        self.member_at.retain(|&member| member != GONE);
        for position in 0..self.member_at.len() {
            let old = std::mem::replace(&mut self.position_of[self.member_at[position]], position);
            copy_lane(self.blocks.locate(old), (scratch, 0), width, 0..slots);
            copy_lane((scratch, 0), self.lane_mut(position), width, 0..slots);
        }
        (self.member_at.len()..end).for_each(|position| self.vacate(position));
    }

    fn vacate(&mut self, position: usize) {
        let (block, lane) = self.lane_mut(position);
        block[lane] = f64::NAN;
    }

    fn lane_mut(&mut self, position: usize) -> (&mut [f64], usize) {
        let (shift, len) = (self.merger.width.trailing_zeros(), self.blocks.block_len());
        (&mut self.blocks.values_mut()[(position >> shift) * len..][..len], position & (self.merger.width - 1))
    }
}
