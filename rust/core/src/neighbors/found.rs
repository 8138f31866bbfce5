//! The best neighbours of one query so far.

use crate::memory;

/// At most `count` neighbours, none beyond `radius`.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub count: usize,
    pub radius: f64,
}

/// Up to this many neighbours are kept in order. Of more, a surplus is gathered and then cut off.
const KEPT_IN_ORDER: usize = 32;

#[derive(Clone)]
pub(super) struct Found {
    wanted: Wanted,
    neighbors: Vec<(f64, usize)>,
    /// The distance and index that a new neighbour must come before.
    pub limit: (f64, usize),
}

fn nearer(a: &(f64, usize), b: &(f64, usize)) -> std::cmp::Ordering {
    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
}

impl Found {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, neighbors: Vec::new(), limit: (wanted.radius, usize::MAX) }
    }

    pub fn clear(&mut self) {
        self.neighbors.clear();
        self.limit = (self.wanted.radius, usize::MAX);
    }

    #[inline]
    pub fn admits(&self, distance: f64, index: usize) -> bool {
        distance < self.limit.0 || (distance == self.limit.0 && index < self.limit.1)
    }

    #[inline]
    pub fn offer(&mut self, distance: f64, index: usize) {
        if self.admits(distance, index) {
            self.insert((distance + 0.0, index));
        }
    }

    pub fn offer_all(&mut self, distances: &[f64], indices: &[usize]) {
        for (distances, indices) in distances.chunks(16).zip(indices.chunks(16)) {
            if distances.iter().fold(false, |any, &distance| any | (distance <= self.limit.0)) {
                distances.iter().zip(indices).for_each(|(&distance, &index)| self.offer(distance, index));
            }
        }
    }

    fn insert(&mut self, neighbor: (f64, usize)) {
        let count = self.wanted.count;
        memory::reserve(&mut self.neighbors, 1);
        self.neighbors.push(neighbor);
        let len = self.neighbors.len();
        if count <= KEPT_IN_ORDER {
            let mut place = len - 1;
            while place > 0 && neighbor < self.neighbors[place - 1] {
                self.neighbors[place] = self.neighbors[place - 1];
                place -= 1;
            }
            self.neighbors[place] = neighbor;
        } else if len == count || len >= count.saturating_add(count / 4) {
            self.neighbors.select_nth_unstable_by(count - 1, nearer);
        } else {
            return;
        }
        if len >= count {
            self.neighbors.truncate(count);
            self.limit = self.neighbors[count - 1];
        }
    }

    pub fn sorted(&mut self) -> &[(f64, usize)] {
        self.neighbors.sort_unstable_by(nearer);
        self.neighbors.truncate(self.wanted.count);
        &self.neighbors
    }
}
