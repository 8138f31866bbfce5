//! Exact optimal transport between two short lists of masses, by successive shortest paths.
//!
//! Each row in turn sends its mass to the nearest columns that have room, moving earlier shipments aside where that is
//! cheaper. Prices on the columns keep every step of such a path from being negative, so Dijkstra's search finds it.
//! Unlike a simplex method it needs no basis, and cannot cycle when masses tie.

use crate::memory;
use crate::runtime::checkpoint;

/// A checkpoint is passed after so many costs have been read.
const COSTS_PER_CHECKPOINT: usize = 1 << 18;

/// Mass that a column gets from a row.
#[derive(Clone, Copy)]
struct Shipment {
    row: usize,
    mass: f64,
}

/// The cheapest plan under squared distances. One value solves many problems, and keeps its memory between them.
#[derive(Default)]
pub(super) struct Transport {
    /// The row-major squared distances, in units of the square of `longest`.
    costs: Vec<f64>,
    longest: f64,
    /// What is left of a mass is rounding, if it is at most this share of it.
    rounding: f64,
    shipments: Vec<Vec<Shipment>>,
    /// What each column can still take.
    room: Vec<f64>,
    prices: Vec<f64>,
    order: Vec<usize>,
    search: Search,
    costs_read: usize,
}

/// A tree of shortest paths from one row. A path goes on from a column to any row that ships to it.
#[derive(Default)]
struct Search {
    /// The length of the best path so far to each column, and infinity once it is settled.
    lengths: Vec<f64>,
    /// The prices, and −∞ for the settled columns, which no path can then improve.
    prices: Vec<f64>,
    row_before: Vec<usize>,
    /// For each row, or [`UNREACHED`].
    column_before: Vec<usize>,
    settled: Vec<(usize, f64)>,
}

const UNREACHED: usize = usize::MAX;

fn refill<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) {
    vector.clear();
    memory::reserve(vector, len);
    vector.resize(len, value);
}

impl Transport {
    /// Both lists of masses sum to 1. `distances(i)` are those from row i to each column.
    pub fn solve<'a>(&mut self, supplies: &[f64], demands: &[f64], distances: impl Fn(usize) -> &'a [f64]) {
        let (n, m) = (supplies.len(), demands.len());
        self.set_costs(n, m, distances);
        self.rounding = (n + m) as f64 * f64::EPSILON;
        self.shipments.iter_mut().for_each(Vec::clear);
        self.shipments.resize_with(m, Vec::new);
        refill(&mut self.room, m, 0.0);
        self.room.copy_from_slice(demands);
        self.search.resize(n, m);

        // With the lightest first, the rounding of a sum falls on its heaviest term, where it is known for rounding.
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(0..n);
        order.sort_unstable_by_key(|&row| supplies[row].to_bits());
        for &row in &order {
            let mut left = supplies[row];
            while left > 0.0 {
                left = self.send(row, left, supplies[row], demands);
            }
        }
        self.order = order;
    }

    /// √(Σ mass · distance²)
    pub fn distance(&self) -> f64 {
        let m = self.room.len();
        self.plan().fold(0.0, |total, (row, column, mass)| total + mass * self.costs[row * m + column]).sqrt()
            * self.longest
    }

    /// The row, the column and the mass of each shipment.
    pub fn plan(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let columns = self.shipments.iter().enumerate();
        columns.flat_map(|(column, shipments)| shipments.iter().map(move |sent| (sent.row, column, sent.mass)))
    }

    /// Each column's first price is its least cost, which shortens the searches.
    fn set_costs<'a>(&mut self, n: usize, m: usize, distances: impl Fn(usize) -> &'a [f64]) {
        refill(&mut self.prices, m, f64::MIN_POSITIVE);
        for row in 0..n {
            self.prices.iter_mut().zip(distances(row)).for_each(|(most, &x)| *most = if x > *most { x } else { *most });
        }
        self.longest = self.prices.iter().copied().fold(0.0, f64::max);
        let per_longest = self.longest.recip();
        self.prices.fill(f64::INFINITY);
        refill(&mut self.costs, n * m, 0.0);
        for (row, costs) in self.costs.chunks_exact_mut(m).enumerate() {
            for ((cost, price), distance) in costs.iter_mut().zip(&mut self.prices).zip(distances(row)) {
                *cost = (distance * per_longest).powi(2);
                *price = if *cost < *price { *cost } else { *price };
            }
        }
    }

    /// Sends what is `left` of a row's `supply` along one tree of paths, until a path breaks. Returns the rest.
    fn send(&mut self, source: usize, mut left: f64, supply: f64, demands: &[f64]) -> f64 {
        let m = demands.len();
        self.search.restart(&self.prices);
        self.search.reach(source, 0, 0.0, &self.costs[source * m..][..m]);
        loop {
            self.costs_read += m;
            if self.costs_read >= COSTS_PER_CHECKPOINT {
                self.costs_read = 0;
                checkpoint();
            }
            // If every column is full, only rounding is left.
            let Some((column, length)) = self.search.settle_nearest() else { return 0.0 };
            if self.room[column] > 0.0 {
                let (mass, is_broken) = self.ship(source, column, left.min(self.room[column]));
                let room = self.room[column] - mass;
                self.room[column] = if room > self.rounding * demands[column] { room } else { 0.0 };
                left -= mass;
                let is_spent = left <= self.rounding * if room > 0.0 { supply } else { supply.max(demands[column]) };
                if is_spent || is_broken {
                    self.search.settled.iter().for_each(|&(settled, own)| self.prices[settled] += own - length);
                    return if is_spent { 0.0 } else { left };
                }
            }
            for &Shipment { row, .. } in &self.shipments[column] {
                if self.search.column_before[row] == UNREACHED {
                    let costs = &self.costs[row * m..][..m];
                    self.search.reach(row, column, length - (costs[column] - self.prices[column]), costs);
                }
            }
        }
    }

    /// Moves up to `most` along the path to `sink`. Returns how much, and whether that used up a shipment on the way.
    fn ship(&mut self, source: usize, sink: usize, most: f64) -> (f64, bool) {
        let Search { row_before, column_before, .. } = &self.search;
        let place = |shipments: &[Shipment], row: usize| shipments.iter().position(|sent| sent.row == row);
        let mut mass = most;
        let mut row = row_before[sink];
        while row != source {
            let shipments = &self.shipments[column_before[row]];
            mass = shipments.iter().fold(mass, |mass, sent| if sent.row == row { mass.min(sent.mass) } else { mass });
            row = row_before[column_before[row]];
        }
        let mut is_broken = false;
        let mut column = sink;
        loop {
            let row = row_before[column];
            let shipments = &mut self.shipments[column];
            match place(shipments, row) {
                Some(place) => shipments[place].mass += mass,
                None => shipments.push(Shipment { row, mass }),
            }
            if row == source {
                return (mass, is_broken);
            }
            column = column_before[row];
            let shipments = &mut self.shipments[column];
            let place = place(shipments, row).expect("a path leaves a column by one of its shipments");
            shipments[place].mass -= mass;
            if shipments[place].mass <= self.rounding * mass {
                shipments.swap_remove(place);
                is_broken = true;
            }
        }
    }
}

impl Search {
    fn resize(&mut self, n: usize, m: usize) {
        refill(&mut self.lengths, m, 0.0);
        refill(&mut self.prices, m, 0.0);
        refill(&mut self.row_before, m, 0);
        refill(&mut self.column_before, n, 0);
    }

    fn restart(&mut self, prices: &[f64]) {
        self.lengths.fill(f64::INFINITY);
        self.prices.copy_from_slice(prices);
        self.column_before.fill(UNREACHED);
        self.settled.clear();
    }

    /// Extends the paths through a row, which is `length` away by way of `column`.
    #[inline]
    fn reach(&mut self, row: usize, column: usize, length: f64, costs: &[f64]) {
        self.column_before[row] = column;
        let columns = self.lengths.iter_mut().zip(&mut self.row_before).zip(self.prices.iter().zip(costs));
        for ((best, before), (price, cost)) in columns {
            let through = length + (cost - price);
            // A mask keeps this free of branches, which could not be predicted.
            let is_shorter = usize::from(through < *best).wrapping_neg();
            *before ^= (*before ^ row) & is_shorter;
            *best = if through < *best { through } else { *best };
        }
    }

    #[inline]
    fn settle_nearest(&mut self) -> Option<(usize, f64)> {
        let mut nearest = 0;
        let mut least = f64::INFINITY;
        for (column, &length) in self.lengths.iter().enumerate() {
            nearest = std::hint::select_unpredictable(length < least, column, nearest);
            least = if length < least { length } else { least };
        }
        if least == f64::INFINITY {
            return None;
        }
        self.lengths[nearest] = f64::INFINITY;
        self.prices[nearest] = f64::NEG_INFINITY;
        self.settled.push((nearest, least));
        Some((nearest, least))
    }
}
