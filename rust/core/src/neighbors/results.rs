//! The answers of a search, and how they are put together.

use super::found::Found;
use crate::runtime::for_each;
use crate::{Result, memory};

/// The neighbours of a batch of queries, nearest first and by index among equals.
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbors {
    /// The distances from each query, one query after another.
    pub distances: Vec<f64>,
    /// The indices in the data that go with them.
    pub indices: Vec<usize>,
    /// Those of query `i` are at `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<usize>,
}

impl Neighbors {
    /// The distances and indices of one query's neighbours. Panics if there is no such query.
    pub fn of(&self, query: usize) -> (&[f64], &[usize]) {
        let range = self.offsets[query]..self.offsets[query + 1];
        (&self.distances[range.clone()], &self.indices[range])
    }

    /// Without the neighbours beyond the radius.
    pub(super) fn within(mut self, radius: f64) -> Self {
        let (mut start, mut kept) = (0, 0);
        for offset in &mut self.offsets {
            for place in std::mem::replace(&mut start, *offset)..*offset {
                (self.distances[kept], self.indices[kept]) = (self.distances[place], self.indices[place]);
                kept += usize::from(self.distances[kept] <= radius);
            }
            *offset = kept;
        }
        self.distances.truncate(kept);
        self.indices.truncate(kept);
        self
    }
}

/// The neighbours of some of the queries.
#[derive(Default)]
pub(super) struct Part {
    neighbors: Vec<(f64, usize)>,
    counts: Vec<usize>,
}

impl Part {
    pub fn push(&mut self, found: &mut Found) {
        let sorted = found.sorted();
        memory::reserve(&mut self.neighbors, sorted.len());
        self.neighbors.extend_from_slice(sorted);
        self.counts.push(sorted.len());
    }
}

/// Puts together parts that answer the queries in the given order.
pub(super) fn assemble(parts: &[Part], order: &[usize]) -> Result<Neighbors> {
    const QUERIES_PER_TASK: usize = 2048;
    let mut lists: Vec<&[(f64, usize)]> = memory::filled(order.len(), &[]);
    let found = parts.iter().flat_map(|part| {
        let mut rest = &part.neighbors[..];
        part.counts.iter().filter_map(move |&count| rest.split_off(..count))
    });
    order.iter().zip(found).for_each(|(&query, list)| lists[query] = list);
    let mut offsets: Vec<usize> = memory::zeros(order.len() + 1);
    (0..order.len()).for_each(|query| offsets[query + 1] = offsets[query] + lists[query].len());
    let (mut distances, mut indices) = (memory::zeros(offsets[order.len()]), memory::zeros(offsets[order.len()]));
    let (mut distances_left, mut indices_left) = (&mut distances[..], &mut indices[..]);
    let tasks = memory::collect(lists.chunks(QUERIES_PER_TASK).filter_map(|lists| {
        let len = lists.iter().map(|list| list.len()).sum();
        Some((lists, distances_left.split_off_mut(..len)?, indices_left.split_off_mut(..len)?))
    }));
    for_each(tasks.into_iter(), |(lists, distances, indices)| {
        let places = distances.iter_mut().zip(indices);
        lists
            .iter()
            .copied()
            .flatten()
            .zip(places)
            .for_each(|(&neighbor, (distance, index))| (*distance, *index) = neighbor);
        Ok(())
    })?;
    Ok(Neighbors { distances, indices, offsets })
}
