//! Exact neighbour search: a tree with lower bounds where those prune, and a tiled scan where they do not.

mod arrange;
mod bounds;
mod found;
pub(crate) mod order;
mod search;
mod tree;

use found::{Found, Wanted};
use search::Searcher;
use tree::Tree;

use crate::batch::{Failure, Grid, Kernel, Strip};
use crate::error::require;
use crate::prepared::Blocks;
use crate::runtime::{advance, checkpoint, foresee, map, ranges, task_len};
use crate::simd::Pooled;
use crate::{Error, Gaussians, Metric, Result, Runtime, memory};

/// Roughly what building the tree takes for each Gaussian, beside measuring it against the pivots.
const BUILD_NANOSECONDS: f64 = 300.0;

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
}

/// The `k` nearest of `data` to each query, as [`NeighborIndex::query`] finds them.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, nearest};
///
/// let data = Gaussians::new(1, &[0.0, 5.0, 2.0], &[1.0])?;
/// let found = nearest(&Gaussians::new(1, &[4.0], &[1.0])?, &data, 2, Metric::Hilbert, &Runtime::new())?;
/// assert_eq!(found.indices, [1, 2]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn nearest(
    queries: &Gaussians,
    data: &Gaussians,
    k: usize,
    metric: Metric,
    runtime: &Runtime,
) -> Result<Neighbors> {
    queries.require_dim(data.dim())?;
    runtime.run(|| {
        let kernel = Kernel::of(metric, data.dim())?;
        let build = BUILD_NANOSECONDS
            + arrange::PIVOTS as f64 * Kernel::of(arrange::pivot_metric(metric), data.dim())?.nanoseconds();
        NeighborIndex::build(data, metric, queries.len() as f64 * Grid::nanoseconds(&kernel) > 10.0 * build)?
            .query(queries, k, runtime)
    })
}

/// Gaussians arranged for exact searches under one metric. It keeps what it needs, and borrows nothing.
///
/// Distances run from the query to the data, which matters for [`Metric::Kl`].
pub struct NeighborIndex {
    metric: Metric,
    kernel: Kernel,
    screen: Option<Kernel>,
    /// In the order of the tree.
    data: Blocks,
    /// The index that the caller knows each by.
    order: Vec<usize>,
    tree: Option<Tree>,
}

impl std::fmt::Debug for NeighborIndex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("NeighborIndex").field("len", &self.len()).field("metric", &self.metric).finish()
    }
}

impl NeighborIndex {
    /// Builds the index, in O(n log n) time.
    pub fn new(data: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Self> {
        runtime.run(|| Self::build(data, metric, true))
    }

    fn build(data: &Gaussians, metric: Metric, with_tree: bool) -> Result<Self> {
        let kernel = Kernel::of(metric, data.dim())?;
        let screen = kernel.screen()?;
        memory::ensure_room(data.len().saturating_mul(kernel.preparer.layout.slots(kernel.preparer.needs)));
        if !with_tree || data.is_empty() {
            let order = memory::collect(0..data.len());
            return Ok(Self { metric, data: kernel.preparer.all(data, "data")?, kernel, screen, order, tree: None });
        }
        let (tree, data, order) = Tree::build(&kernel, metric, data)?;
        Ok(Self { metric, kernel, screen, data, order, tree: Some(tree) })
    }

    /// The number of Gaussians.
    pub fn len(&self) -> usize {
        self.data.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.data.len == 0
    }

    /// The `k` nearest Gaussians to each query.
    pub fn query(&self, queries: &Gaussians, k: usize, runtime: &Runtime) -> Result<Neighbors> {
        require!(
            (1..=self.len()).contains(&k),
            "expected k from 1 to the number of Gaussians, {}, not {k}",
            self.len()
        );
        runtime.run(|| {
            memory::ensure_room(queries.len().saturating_mul(k).saturating_mul(4));
            self.search(queries, Wanted { count: k, radius: f64::INFINITY })
        })
    }

    /// All the Gaussians within `radius` of each query, those at the radius included.
    pub fn query_radius(&self, queries: &Gaussians, radius: f64, runtime: &Runtime) -> Result<Neighbors> {
        require!(radius >= 0.0, "expected a radius that is not negative, not {radius}");
        runtime.run(|| self.search(queries, Wanted { count: usize::MAX, radius }))
    }

    fn search(&self, queries: &Gaussians, wanted: Wanted) -> Result<Neighbors> {
        queries.require_dim(self.kernel.preparer.backend.dim)?;
        foresee(queries.len());
        let outcome = self.plan(queries, wanted).and_then(|plan| match plan {
            Some((tree, nanoseconds)) => {
                let order = tree.query_order(queries)?;
                let tasks = order.chunks(task_len(nanoseconds / 4.0));
                let parts = map(tasks, |part| Ok(Searcher::new(self, tree, wanted).run(queries, part)?.0))?;
                Ok(assemble(&parts, &order))
            }
            None => Ok(assemble(&self.scan(queries, wanted)?, &memory::collect(0..queries.len()))),
        });
        self.kernel.preparer.explain(outcome, &[(queries, "queries")])
    }

    /// The tree and what a query takes in it, if a few trial queries show that it beats a scan.
    fn plan(&self, queries: &Gaussians, wanted: Wanted) -> Result<Option<(&Tree, f64)>> {
        let Some(tree) = &self.tree else { return Ok(None) };
        let (scan, trials) = (self.len() as f64 * Grid::nanoseconds(&self.kernel), (queries.len() / 64).min(16));
        if trials == 0 {
            return Ok(Some((tree, scan / 4.0 + 500.0)));
        }
        let sample: Vec<usize> = (0..trials).map(|k| (2 * k + 1) * queries.len() / (2 * trials)).collect();
        let nanoseconds = Searcher::new(self, tree, wanted).run(queries, &sample)?.1 / trials as f64;
        Ok((nanoseconds < scan).then_some((tree, nanoseconds)))
    }

    fn scan(&self, queries: &Gaussians, wanted: Wanted) -> Result<Vec<Part>> {
        let rows = self.kernel.preparer.all(queries, "queries")?;
        let grid = Grid::new(&self.kernel, &rows, &self.data)?;
        let (height, width) = grid.tile_shape();
        map(ranges(rows.len, height.max((rows.len / 16).min(8))), |band| {
            let mut lists = vec![Found::new(wanted); band.len()];
            let mut tile = Pooled::doubles(band.len() * width.min(self.len()));
            for columns in ranges(self.len(), width) {
                checkpoint();
                let rows = band.clone().zip(tile.chunks_mut(columns.len()));
                let mut strips: Vec<_> =
                    rows.map(|(row, out)| Strip { row, first_column: columns.start, out }).collect();
                grid.fill(&mut strips).map_err(|failure| self.failed(&failure, failure.pair.0))?;
                for (strip, found) in strips.iter().zip(&mut lists) {
                    found.offer_all(strip.out, &self.order[columns.clone()]);
                }
            }
            advance(band.len());
            let mut part = Part::default();
            lists.iter_mut().for_each(|found| part.push(found));
            Ok(part)
        })
    }

    fn failed(&self, failure: &Failure, query: usize) -> Error {
        failure.named((query, self.order[failure.pair.1]))
    }
}

/// The neighbours of some of the queries.
#[derive(Default)]
struct Part {
    neighbors: Vec<(f64, usize)>,
    counts: Vec<usize>,
}

impl Part {
    fn push(&mut self, found: &mut Found) {
        let sorted = found.sorted();
        memory::reserve(&mut self.neighbors, sorted.len());
        self.neighbors.extend_from_slice(sorted);
        self.counts.push(sorted.len());
    }
}

/// Puts together parts that answer the queries in the given order.
fn assemble(parts: &[Part], order: &[usize]) -> Neighbors {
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
