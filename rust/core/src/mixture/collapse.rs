//! Merging each group of components into one.

use std::ops::Range;

use super::Mixture;
use super::pair::Merge;
use super::table::{Records, Slots, put_lane, take_lane};
use crate::prepared::Routine;
use crate::runtime::{checkpoint, for_each, ranges, task_len};
use crate::simd::{Backend, Pooled};
use crate::{Form, Gaussians, Result, memory};

/// Indices, sorted by their labels.
pub(super) struct Groups {
    starts: Vec<usize>,
    members: Vec<usize>,
}

impl Groups {
    pub fn new(labels: &[usize], count: usize) -> Self {
        let mut starts: Vec<usize> = memory::zeros(count.saturating_add(1));
        labels.iter().for_each(|&label| starts[label] += 1);
        (0..count).for_each(|label| starts[label + 1] += starts[label]);
        let mut members = memory::zeros(labels.len());
        for (index, &label) in labels.iter().enumerate().rev() {
            starts[label] -= 1;
            members[starts[label]] = index;
        }
        Self { starts, members }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn members(&self, label: usize) -> &[usize] {
        &self.members[self.starts[label]..self.starts[label + 1]]
    }

    pub fn weight(&self, label: usize, weights: &[f64]) -> f64 {
        self.members(label).iter().map(|&index| weights[index]).sum()
    }

    /// The members that count, each with its share of the group. In a group without weight, all count equally.
    pub fn shares(&self, label: usize, weights: &[f64]) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (members, total) = (self.members(label), self.weight(label, weights));
        let share = move |index: usize| if total > 0.0 { weights[index] / total } else { 1.0 / members.len() as f64 };
        members.iter().map(move |&index| (index, share(index))).filter(|&(_, share)| share > 0.0)
    }
}

/// One component with the weight, mean and covariance of each group. No group may be empty.
pub(super) fn collapse(mixture: &Mixture, records: &Records, groups: &Groups) -> Result<Mixture<'static>> {
    let (slots, k) = (records.slots, groups.count());
    let (d, backend) = (slots.0, Backend::new(slots.0)?);
    let step = task_len(4.0 * (slots.count() * mixture.len()) as f64 / k as f64);
    let mut components = Gaussians::zeros(Form::Cholesky, d, k);
    for_each(ranges(k, step).zip(components.chunks_mut(step)), |(labels, (means, factors))| {
        let (mut rows, mut spans) = (Records { values: Vec::new(), slots }, Vec::new());
        memory::reserve(&mut rows.values, (groups.starts[labels.end] - groups.starts[labels.start]) * slots.count());
        for (label, origin) in labels.zip(means.chunks_mut(d)) {
            let (start, shares) = (rows.len(), groups.shares(label, &mixture.weights));
            // Offsets from the heaviest member keep their digits far from the origin.
            let heaviest = shares.clone().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
            origin.copy_from_slice(&records.row(heaviest)[slots.means()]);
            for (position, (index, share)) in (start..).zip(shares) {
                rows.values.extend_from_slice(records.row(index));
                let row = rows.row_mut(position);
                row[Slots::WEIGHT] = share;
                row[slots.means()].iter_mut().zip(&*origin).for_each(|(x, origin)| *x -= origin);
            }
            spans.push(start..rows.len());
        }
        merge_spans(backend, &mut rows, &spans);
        for ((span, mean), factor) in spans.iter().zip(means.chunks_mut(d)).zip(factors.chunks_mut(d * d)) {
            let row = rows.row(span.start);
            for i in 0..d {
                mean[i] += row[Slots::MEAN + i];
                factor[i * d..][..=i].copy_from_slice(&row[slots.factor(i, 0)..=slots.factor(i, i)]);
            }
        }
        Ok(())
    })?;
    components.require_representable(|label| format!("merged component {label}"))?;
    Mixture::new(memory::collect((0..k).map(|label| groups.weight(label, &mixture.weights))), components)
}

/// Merges each span of rows into its first, as a tournament, whose matches fill the lanes.
fn merge_spans(backend: Backend, rows: &mut Records, spans: &[Range<usize>]) {
    let (merge, width) = (Routine::new::<Merge>(backend), backend.width);
    let [mut a, mut b, mut out] = [(); 3].map(|()| Pooled::doubles(width * rows.slots.count()));
    let longest = spans.iter().map(Range::len).max().unwrap_or(0);
    for gap in (0..).map(|level| 1 << level).take_while(|&gap| gap < longest) {
        let firsts = spans.iter().flat_map(|span| (span.start..span.end.saturating_sub(gap)).step_by(2 * gap));
        for firsts in memory::collect(firsts).chunks(width) {
            checkpoint();
            for lane in 0..width {
                let first = firsts[lane.min(firsts.len() - 1)];
                put_lane(rows.row(first), &mut a, width, lane);
                put_lane(rows.row(first + gap), &mut b, width, lane);
            }
            merge.once((), [&a, &b], &mut out);
            firsts.iter().enumerate().for_each(|(lane, &first)| take_lane(&out, width, lane, rows.row_mut(first)));
        }
    }
}
