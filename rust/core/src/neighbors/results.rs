//! The answers of a search, and how they are put together.

use super::found::Found;
use crate::memory;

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
pub(super) fn assemble(parts: &[Part], order: &[usize]) -> Neighbors {
    let mut offsets: Vec<usize> = memory::zeros(order.len() + 1);
    for (&query, &count) in order.iter().zip(parts.iter().flat_map(|part| &part.counts)) {
        offsets[query + 1] = count;
    }
    (0..order.len()).for_each(|query| offsets[query + 1] += offsets[query]);
    let (mut distances, mut indices) = (memory::zeros(offsets[order.len()]), memory::zeros(offsets[order.len()]));
    let mut neighbors = parts.iter().flat_map(|part| &part.neighbors);
    for &query in order {
        for (place, &neighbor) in (offsets[query]..offsets[query + 1]).zip(&mut neighbors) {
            (distances[place], indices[place]) = neighbor;
        }
    }
    Neighbors { distances, indices, offsets }
}
