//! The order of a balanced k-d tree.

use std::cmp::Ordering;
use std::ops::Range;

use crate::runtime::{checkpoint, for_each};
use crate::{Result, memory};

/// A unit of log size counts as so many sizes of length, about as in the Fisher-Rao metric of a few dimensions.
const SIZE_WEIGHT: f64 = 2.0;

/// The coordinates of a point.
#[derive(Clone, Copy)]
pub(crate) struct Axes {
    pub count: usize,
    /// The axis, if any, that holds the logarithm of a size. The axes before it are lengths, which count for less in a
    /// node whose sizes are large. So sizes are parted before a node is small beside the largest of them.
    pub log_size: Option<usize>,
}

impl Axes {
    pub fn plain(count: usize) -> Self {
        Self { count, log_size: None }
    }
}

/// The two children of the node that holds these leaves.
pub(crate) fn halves(leaves: &Range<usize>) -> [Range<usize>; 2] {
    let middle = leaves.start.midpoint(leaves.end);
    [leaves.start..middle, middle..leaves.end]
}

/// Orders row-major points so that each run of `leaf` is a cell of a k-d tree, whose nodes split as [`halves`] says,
/// across their widest coordinate.
pub(crate) fn spatial_order(points: &[f64], dim: usize, leaf: usize) -> Result<Vec<usize>> {
    let mut keyed = memory::collect((0..points.len() / dim).map(|index| (0.0, index)));
    sort_into_cells(&mut keyed, points, Axes::plain(dim), leaf, |leaves| halves(&(0..leaves))[0].end)?;
    Ok(memory::collect(keyed.iter().map(|&(_, index)| index)))
}

/// As [`spatial_order`], for the indices that stand beside the scratch in `keyed`. `first_child` says how many of a
/// node's leaves go to its first child.
pub(crate) fn sort_into_cells(
    keyed: &mut [(f64, usize)],
    points: &[f64],
    axes: Axes,
    leaf: usize,
    first_child: fn(usize) -> usize,
) -> Result<()> {
    let split = |node| split(node, points, axes, leaf, first_child);
    let mut nodes = vec![keyed];
    // Level by level until there are nodes enough for the threads, then each to its end.
    while nodes.len() < 64 && nodes.iter().all(|node| node.len() > 64 * leaf) {
        let children = crate::runtime::map(nodes.into_iter(), |node| Ok(split(node)))?;
        nodes = children.into_iter().flatten().collect();
    }
    for_each(nodes.into_iter(), |node| {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            if node.len() > leaf {
                pending.extend(split(node));
            }
        }
        Ok(())
    })
}

fn split<'a>(
    node: &'a mut [(f64, usize)],
    points: &[f64],
    Axes { count: dim, log_size }: Axes,
    leaf: usize,
    first_child: fn(usize) -> usize,
) -> [&'a mut [(f64, usize)]; 2] {
    if node.len() > 4096 {
        checkpoint();
    }
    // The extent of a sample, less its extremes, which a few outliers cannot mislead.
    let stride = node.len().div_ceil(32);
    let extent = |axis: usize| {
        let ([mut least, mut low], [mut most, mut high]) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for x in node.iter().step_by(stride).map(|&(_, index)| points[index * dim + axis]) {
            (least, low, most, high) = (least.min(x), low.min(least.max(x)), most.max(x), high.max(most.min(x)));
        }
        if stride == 1 { most - least } else { high - low + (most - least) * f64::EPSILON }
    };
    let largest = |axis: usize| {
        node.iter().step_by(stride).map(|&(_, index)| points[index * dim + axis]).fold(f64::NEG_INFINITY, f64::max)
    };
    let per_size = log_size.map_or(1.0, |axis| (-largest(axis)).exp());
    let weight = |axis: usize| match log_size.map(|size| axis.cmp(&size)) {
        Some(Ordering::Less) => per_size,
        Some(Ordering::Equal) => SIZE_WEIGHT,
        _ => 1.0,
    };
    let axis = (0..dim)
        .map(|axis| (extent(axis) * weight(axis), axis))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(0, |(_, axis)| axis);
    node.iter_mut().for_each(|(key, index)| *key = points[*index * dim + axis]);
    let middle = first_child(node.len().div_ceil(leaf)) * leaf;
    node.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (low, high) = node.split_at_mut(middle);
    [low, high]
}
