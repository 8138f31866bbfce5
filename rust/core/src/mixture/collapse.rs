//! Merging each group of components into one.

use std::ops::Range;

use super::component::{Component, interleave};
use super::model::Mixture;
use super::pair::Merge;
use crate::groups::Groups;
use crate::runtime::{checkpoint, for_each, ranges, task_len};
use crate::simd::Backend;
use crate::stage::{Blocks, Layout, Routine, Rows, triangle};
use crate::{Form, Gaussians, Result, memory};

/// One component with the weight, mean and covariance of each group. No group may be empty.
pub(super) fn collapse(mixture: &Mixture, records: &Rows<Component>, groups: &Groups) -> Result<Mixture<'static>> {
    let (d, k) = (mixture.dim(), groups.count());
    let backend = Backend::new(d)?;
    let step = task_len(4.0 * (records.slots * mixture.len()) as f64 / k as f64);
    let mut components = Gaussians::zeros(Form::Cholesky, d, k);
    for_each(ranges(k, step).zip(components.chunks_mut(step)), |(labels, (means, factors))| {
        let mut rows = Rows::zeros(labels.clone().map(|label| groups.members(label).len()).sum(), records.layout);
        let mut spans = Vec::<Range<usize>>::new();
        for (label, origin) in labels.zip(means.chunks_mut(d)) {
            let shares = groups.shares(label, &mixture.weights);
            // Offsets from the heaviest member keep their digits far from the origin.
            let heaviest = shares.clone().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
            records.lane(heaviest).take(Component::mean(), origin);
            let mut span = spans.last().map_or(0..0, |last| last.end..last.end);
            for (index, share) in shares {
                let mut row = rows.lane_mut(span.end);
                row.copy_from(&records.lane(index));
                row.set(Component::weight(), share);
                row.slice_mut(Component::mean()).iter_mut().zip(&*origin).for_each(|(x, origin)| *x -= origin);
                span.end += 1;
            }
            spans.push(span);
        }
        merge_spans(backend, &mut rows, &spans);
        for ((span, mean), factor) in spans.iter().zip(means.chunks_mut(d)).zip(factors.chunks_mut(d * d)) {
            let merged = rows.lane(span.start);
            for i in 0..d {
                mean[i] += merged.entry(Component::mean(), i);
                factor[i * d..][..=i].copy_from_slice(&merged.slice(Component::factor())[triangle(i)..][..=i]);
            }
        }
        Ok(())
    })?;
    components.require_representable(|label| format!("merged component {label}"))?;
    Mixture::new(memory::collect((0..k).map(|label| groups.weight(label, &mixture.weights))), components)
}

/// Merges each span of rows into its first, as a tournament, whose matches fill the lanes.
fn merge_spans(backend: Backend, rows: &mut Rows<Component>, spans: &[Range<usize>]) {
    let merge = Routine::new::<Merge>(backend);
    let layout = Layout::new(backend);
    let mut merged = Blocks::unset(layout.width, layout);
    let longest = spans.iter().map(Range::len).max().unwrap_or(0);
    for gap in (0..).map(|level| 1 << level).take_while(|&gap| gap < longest) {
        let firsts = spans.iter().flat_map(|span| (span.start..span.end.saturating_sub(gap)).step_by(2 * gap));
        for firsts in memory::collect(firsts).chunks(layout.width) {
            checkpoint();
            let [a, b] = [0, gap].map(|offset| interleave(rows, layout, firsts.len(), |lane| firsts[lane] + offset));
            merge.once(a.first_block(), b.first_block(), (), &mut merged);
            firsts.iter().enumerate().for_each(|(lane, &first)| rows.lane_mut(first).copy_from(&merged.lane(lane)));
        }
    }
}
