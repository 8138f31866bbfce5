//! A k-d tree whose nodes have as many children as a vector has lanes, so that one call bounds them all.

use super::arrange::{Arrangement, FAN, Pivots, order};
use crate::gaussians::Argument;
use crate::kd_order::Axes;
use crate::metric::Definition;
use crate::metric::bounds::{PIVOTS, Reach, Region, Shell, ToPivots};
use crate::prepared::{Normal, Preparer, Set};
use crate::runtime::for_each;
use crate::stage::{Blocks, Field, Layout, Record, Routine, Value};
use crate::{Gaussians, Result, memory};

/// The blocks of nodes that one task encloses.
const BLOCKS_PER_TASK: usize = 16;

/// The nodes of one height. The children of node i are `FAN * i..FAN * (i + 1)` of the level below.
pub(super) struct Level {
    /// Empty at the lowest level, whose nodes are the Gaussians.
    pub regions: Blocks<Region>,
    /// Empty without pivots.
    pub shells: Blocks<Shell>,
    /// The least index below each node, which settles ties without a visit.
    pub first_index: Vec<usize>,
}

pub(super) struct Tree {
    pub levels: Vec<Level>,
    pub pivots: Option<Pivots>,
    pub to_gaussians: Routine<Normal, Normal, Value, Reach>,
    pub to_regions: Routine<Normal, Region, Value>,
    pub by_pivots: Routine<ToPivots, Shell, Value>,
    /// What each coordinate of a mean is multiplied by, to be in units of the distance.
    scales: Vec<f64>,
}

impl Tree {
    /// The tree, the data prepared in its order, and that order.
    pub fn build(preparer: &Preparer, metric: &'static Definition, data: Argument) -> Result<(Self, Set, Vec<usize>)> {
        let Arrangement { order, scales, pivots, to_pivots } = Arrangement::new(preparer, metric, data)?;
        let prepared = Set::new(preparer, data, data.len(), |k| order[k])?;
        let layout = preparer.layout;
        let regions = Encloser {
            layout,
            ranges: [
                (Region::least_mean(), Region::greatest_mean()),
                (Region::least_deviation(), Region::greatest_deviation()),
                (Region::least_half_log_det(), Region::greatest_half_log_det()),
            ],
            entries: layout.dim,
        };
        let shells = Encloser { layout, ranges: [(Shell::least(), Shell::greatest())], entries: PIVOTS };

        let mut levels = vec![Level {
            regions: Blocks::unset(0, layout),
            shells: shells
                .around_points(to_pivots.len() / PIVOTS, 1, |k, pivot| [to_pivots[order[k] * PIVOTS + pivot]])?,
            first_index: memory::copy(&order),
        }];
        while let Some(below) = levels.last().filter(|level| level.first_index.len() > FAN) {
            let regions = match levels.len() {
                1 => regions.around_points(data.len(), FAN, |k, axis| {
                    [prepared.mean(k, axis), prepared.deviation(k, axis), prepared.half_log_det(k)]
                })?,
                _ => regions.around_nodes(&below.regions)?,
            };
            let groups = below.first_index.chunks(FAN);
            let first_index = memory::collect(groups.map(|group| group.iter().copied().fold(usize::MAX, usize::min)));
            levels.push(Level { regions, shells: shells.around_nodes(&below.shells)?, first_index });
        }
        let backend = preparer.backend;
        let tree = Self {
            levels,
            pivots,
            to_gaussians: (metric.bounds.to_gaussians)(backend),
            to_regions: (metric.bounds.to_regions)(backend),
            by_pivots: (metric.bounds.by_pivots)(backend),
            scales,
        };
        Ok((tree, prepared, order))
    }

    /// An order in which each query visits much of what the last one left in the cache.
    pub fn query_order(&self, queries: &Gaussians) -> Result<Vec<usize>> {
        if self.levels.len() < 3 {
            Ok(memory::collect(0..queries.len()))
        } else {
            order(queries.len(), &[], Axes::plain(queries.dim()), |i, axis| queries.mean(i)[axis] * self.scales[axis])
        }
    }
}

/// Makes records `R` that hold the least and the greatest of `N` kinds of value.
struct Encloser<R, const N: usize> {
    layout: Layout,
    ranges: [(Field<R>, Field<R>); N],
    /// The length of the longest field. A shorter one has its last entry repeated.
    entries: usize,
}

impl<R: Record, const N: usize> Encloser<R, N> {
    /// One record for each `group` of `len` items, which have the values `point(item, entry)`.
    fn around_points(
        &self,
        len: usize,
        group: usize,
        point: impl Fn(usize, usize) -> [f64; N] + Sync,
    ) -> Result<Blocks<R>> {
        self.around(len, group, |item, entry| point(item, entry).map(|value| (value, value)))
    }

    fn within(&self, field: Field<R>, entry: usize) -> usize {
        entry.min(field.shape(self.layout, R::slots(self.layout)).1 - 1)
    }

    fn around_nodes(&self, nodes: &Blocks<R>) -> Result<Blocks<R>> {
        self.around(nodes.len, FAN, |node, entry| {
            let node = nodes.lane(node);
            self.ranges.map(|(least, greatest)| {
                let entry = self.within(least, entry);
                (node.entry(least, entry), node.entry(greatest, entry))
            })
        })
    }

    fn around(
        &self,
        len: usize,
        group: usize,
        ranges: impl Fn(usize, usize) -> [(f64, f64); N] + Sync,
    ) -> Result<Blocks<R>> {
        let mut nodes = Blocks::unset(len.div_ceil(group), self.layout);
        for_each(nodes.pieces(BLOCKS_PER_TASK * self.layout.width), |(places, mut piece)| {
            for lane in 0..places.len().next_multiple_of(self.layout.width) {
                let node = (places.start + lane).min(places.end - 1);
                let mut record = piece.lane_mut(lane);
                for entry in 0..self.entries {
                    let mut hulls = [(f64::INFINITY, f64::NEG_INFINITY); N];
                    for item in node * group..len.min((node + 1) * group) {
                        for (hull, (low, high)) in hulls.iter_mut().zip(ranges(item, entry)) {
                            *hull = (hull.0.min(low), hull.1.max(high));
                        }
                    }
                    for ((least, greatest), (low, high)) in self.ranges.into_iter().zip(hulls) {
                        let entry = self.within(least, entry);
                        record.set_entry(least, entry, low);
                        record.set_entry(greatest, entry, high);
                    }
                }
            }
            Ok(())
        })?;
        Ok(nodes)
    }
}
