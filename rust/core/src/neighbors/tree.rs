//! A k-d tree whose nodes have as many children as a vector has lanes, so that one call bounds them all.

use super::arrange::{Arrangement, PIVOTS, Pivots, order};
use super::bounds::{BOX_SLOTS, Reach, ToBoxes, ToGaussians};
use crate::batch::Kernel;
use crate::prepared::{Blocks, Layout, Routine};
use crate::runtime::for_each;
use crate::{Gaussians, Metric, Result, memory};

pub(super) const FAN: usize = 16;

/// The nodes of one height. The children of node i are `FAN * i..FAN * (i + 1)` of the level below.
pub(super) struct Level {
    /// Empty at the lowest level, whose nodes are the Gaussians.
    pub boxes: Blocks,
    /// The least and greatest distance to each pivot. Empty without pivots.
    pub shells: Blocks,
    /// The least index below each node, which settles ties without a visit.
    pub first_index: Vec<usize>,
}

pub(super) struct Tree {
    pub levels: Vec<Level>,
    pub pivots: Option<Pivots>,
    pub to_gaussians: Routine<Reach>,
    pub to_boxes: Routine<Metric>,
    /// What each coordinate of a mean is multiplied by, to be in units of the distance.
    scales: Vec<f64>,
}

impl Tree {
    /// The tree, the data prepared in its order, and that order.
    pub fn build(kernel: &Kernel, metric: Metric, data: &Gaussians) -> Result<(Self, Blocks, Vec<usize>)> {
        let (preparer, n, d) = (kernel.preparer, data.len(), data.dim());
        let Arrangement { order, scales, pivots, to_pivots } = Arrangement::new(kernel, metric, data)?;
        let (prepared, extra) = (preparer.many(data, "data", n, |k| order[k])?, to_pivots.len() / n);
        let point = |value: f64| (value, value);
        let shell = |k: usize, pivot: usize| point(to_pivots[order[k] * PIVOTS + pivot]);
        let own_box = |k: usize, side: usize| match (side / 2, side % 2) {
            (axis, 0) => point(prepared.get(k, Layout::MEAN + axis)),
            (axis, _) => point(prepared.deviation(preparer.layout, k, axis)),
        };
        let span = |blocks: &Blocks, k: usize, side: usize| (blocks.get(k, 2 * side), blocks.get(k, 2 * side + 1));
        let width = kernel.width();
        let (boxes, shells) = (enclose(0, 1, width, 0, shell)?, enclose(n, 1, width, 2 * extra, shell)?);
        let mut levels = vec![Level { boxes, shells, first_index: memory::copy(&order) }];
        while let Some(below) = levels.last().filter(|level| level.first_index.len() > FAN) {
            let len = below.first_index.len();
            let boxes = match levels.len() {
                1 => enclose(len, FAN, width, BOX_SLOTS * d, own_box)?,
                _ => enclose(len, FAN, width, BOX_SLOTS * d, |k, side| span(&below.boxes, k, side))?,
            };
            let shells = enclose(len, FAN, width, 2 * extra, |k, side| span(&below.shells, k, side))?;
            let first_index = memory::collect(
                below.first_index.chunks(FAN).map(|group| group.iter().copied().fold(usize::MAX, usize::min)),
            );
            levels.push(Level { boxes, shells, first_index });
        }
        let (to_gaussians, to_boxes) =
            (Routine::new::<ToGaussians>(preparer.backend), Routine::new::<ToBoxes>(preparer.backend));
        Ok((Self { levels, pivots, to_gaussians, to_boxes, scales }, prepared, order))
    }

    /// An order in which each query visits much of what the last one left in the cache.
    pub fn query_order(&self, queries: &Gaussians) -> Result<Vec<usize>> {
        if self.levels.len() < 3 {
            Ok(memory::collect(0..queries.len()))
        } else {
            order(queries.len(), &[], queries.dim(), |i, axis| queries.mean(i)[axis] * self.scales[axis])
        }
    }
}

/// One record for each `group` of `len` items: each pair of slots has the least and the greatest of their spans.
fn enclose(
    len: usize,
    group: usize,
    width: usize,
    slots: usize,
    span: impl Fn(usize, usize) -> (f64, f64) + Sync,
) -> Result<Blocks> {
    let mut blocks = Blocks::unset(len.div_ceil(group), width, slots);
    let (nodes, per_task) = (blocks.len, 16 * width);
    for_each(blocks.values_mut().chunks_mut((per_task * slots).max(1)).enumerate(), |(task, values)| {
        for (block, values) in values.chunks_mut(width * slots).enumerate() {
            for lane in 0..width {
                let node = (task * per_task + block * width + lane).min(nodes - 1);
                for slot in (0..slots).step_by(2) {
                    let members = (node * group..len.min((node + 1) * group)).map(|k| span(k, slot / 2));
                    (values[slot * width + lane], values[(slot + 1) * width + lane]) = members
                        .fold((f64::INFINITY, f64::NEG_INFINITY), |all, one| (all.0.min(one.0), all.1.max(one.1)));
                }
            }
        }
        Ok(())
    })?;
    Ok(blocks)
}
