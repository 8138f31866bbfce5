//! The index, and its choice between the tree and a scan.

use super::data::Data;
use super::found::{Found, Wanted};
use super::results::{Neighbors, Part, assemble};
use super::search::Searcher;
use super::tree::Tree;
use crate::batch::{Grid, Kernel, Operands, Strip};
use crate::error::require;
use crate::gaussians::Argument;
use crate::metric::bounds::PIVOTS;
use crate::prepared::Preparer;
use crate::runtime::{advance, checkpoint, foresee, map, ranges, task_len};
use crate::simd::Pooled;
use crate::{Form, Gaussians, Metric, Result, Runtime, memory};

/// Roughly what building the tree takes for each Gaussian, beside measuring it against the pivots.
const BUILD_NANOSECONDS: f64 = 300.0;
/// The bounds read full matrices. Beyond this dimension they cost more than they can spare a scan of diagonal ones.
const DIAGONAL_TREE_UP_TO: usize = 24;
/// A walk's estimate leaves out cache misses and mispredicted branches, of which a scan has few.
const TREE_MARGIN: f64 = 1.5;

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
        let definition = metric.definition().ranked_by();
        let operands = Operands::of(queries, data);
        let kernel = Kernel::new(&definition.value, operands)?;
        let build = BUILD_NANOSECONDS + PIVOTS as f64 * Kernel::new(&definition.pivots.value, operands)?.nanoseconds();
        let with_tree = queries.len() as f64 * Grid::nanoseconds(&kernel) > 10.0 * build;
        NeighborIndex::build(data, metric, operands, with_tree)?.query(queries, k, runtime)
    })
}

/// Gaussians arranged for exact searches under one metric. It keeps what it needs, and borrows nothing.
///
/// Distances run from the query to the data, which matters for [`Metric::Kl`].
pub struct NeighborIndex {
    metric: Metric,
    data: Data,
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
        runtime.run(|| Self::build(data, metric, Operands::of(data, data), true))
    }

    fn build(data: &Gaussians, metric: Metric, operands: Operands, with_tree: bool) -> Result<Self> {
        let data = data.named("data");
        let definition = metric.definition().ranked_by();
        let preparer = Preparer::new(data.dim(), definition.value.needs)?;
        let tree_can_pay = !data.is_empty() && (data.form() != Form::Diagonal || data.dim() <= DIAGONAL_TREE_UP_TO);
        let (tree, prepared, order) = if with_tree && tree_can_pay {
            let (tree, prepared, order) = Tree::build(&preparer, definition, data)?;
            (Some(tree), prepared, order)
        } else {
            (None, Kernel::new(&definition.value, operands)?.prepare(data)?, memory::collect(0..data.len()))
        };
        Ok(Self { metric, data: Data { metric: definition, preparer, prepared, order }, tree })
    }

    /// The number of Gaussians.
    pub fn len(&self) -> usize {
        self.data.prepared.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.data.prepared.len() == 0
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
        let limit = self.metric.definition().ranking.as_ref().map_or(radius, |ranking| (ranking.limit)(radius));
        runtime.run(|| Ok(self.search(queries, Wanted { count: usize::MAX, radius: limit })?.within(radius)))
    }

    fn search(&self, queries: &Gaussians, wanted: Wanted) -> Result<Neighbors> {
        queries.require_dim(self.data.preparer.layout.dim)?;
        foresee(queries.len());
        let queries = queries.named("queries");
        let kernel = self.data.kernel_for(&queries)?;
        let mut found = match self.plan(&kernel, queries, wanted)? {
            Some((tree, nanoseconds)) => {
                let order = tree.query_order(&queries)?;
                let tasks = order.chunks(task_len(nanoseconds / 4.0));
                let parts =
                    map(tasks, |part| Ok(Searcher::new(&self.data, &kernel, tree, wanted).run(queries, part)?.0))?;
                assemble(&parts, &order)?
            }
            None => assemble(&self.scan(&kernel, queries, wanted)?, &memory::collect(0..queries.len()))?,
        };
        self.metric.convert_ranks(&mut found.distances)?;
        Ok(found)
    }

    /// The tree and what a query takes in it, if a few trial queries show that it beats a scan.
    fn plan(&self, kernel: &Kernel, queries: Argument, wanted: Wanted) -> Result<Option<(&Tree, f64)>> {
        let Some(tree) = &self.tree else { return Ok(None) };
        let scan = self.len() as f64 * Grid::nanoseconds(kernel);
        let trials = (queries.len() / 64).min(16);
        if trials == 0 {
            return Ok(Some((tree, scan / 4.0 + 500.0)));
        }
        let sample: Vec<usize> = (0..trials).map(|k| (2 * k + 1) * queries.len() / (2 * trials)).collect();
        let nanoseconds = Searcher::new(&self.data, kernel, tree, wanted).run(queries, &sample)?.1 / trials as f64;
        Ok((nanoseconds * TREE_MARGIN < scan).then_some((tree, nanoseconds)))
    }

    fn scan(&self, kernel: &Kernel, queries: Argument, wanted: Wanted) -> Result<Vec<Part>> {
        let rows = kernel.prepare(queries)?;
        let grid = Grid::new(kernel, &rows, &self.data.prepared);
        let (height, width) = grid.tile_shape();
        map(ranges(rows.len(), height.max((rows.len() / 16).min(8))), |band| {
            let mut lists = vec![Found::new(wanted); band.len()];
            let mut tile = Pooled::doubles(band.len() * width.min(self.len()));
            for columns in ranges(self.len(), width) {
                checkpoint();
                let rows = band.clone().zip(tile.chunks_mut(columns.len()));
                let mut strips: Vec<_> =
                    rows.map(|(row, out)| Strip { row, first_column: columns.start, out }).collect();
                grid.fill(&mut strips).map_err(|failure| self.data.failed(&failure, failure.pair.0))?;
                for (strip, found) in strips.iter().zip(&mut lists) {
                    found.offer_all(strip.out, &self.data.order[columns.clone()]);
                }
            }
            advance(band.len());
            let mut part = Part::default();
            lists.iter_mut().for_each(|found| part.push(found));
            Ok(part)
        })
    }
}
