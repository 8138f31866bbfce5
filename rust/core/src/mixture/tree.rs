//! The hierarchy of greedy merges.

use std::borrow::Cow;

use super::candidates::Candidates;
use super::cells::Cells;
use super::component::Component;
use super::costs::{MergeCost, coarse};
use super::greedy::{Greedy, Merger, Offer, Step};
use super::model::Mixture;
use super::simplified::Simplified;
use crate::error::require;
use crate::options::options;
use crate::prepared::Needs;
use crate::runtime::{foresee, map};
use crate::stage::Rows;
use crate::{Result, Runtime, memory};

/// The cells are made of runs of so many neighbours. That suits the lanes, yet is the same on every CPU.
const LEAF_LEN: usize = 8;
/// The share of the offers that a round turns down. A smaller one makes fewer rounds and worse merges.
const REFUSED: f64 = 0.4;

/// Where greedy merging looks for a component's partner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MergeSearch {
    /// [`Local`](Self::Local) until at most 32,768/d components are left (8,192/d for [`MergeCost::L2`]), then exact.
    #[default]
    Auto,
    /// Among all components, in quadratic time.
    Exact,
    /// Among the components of its k-d cell, 256 at most, in about n log n time. The cells are drawn anew each time
    /// that the cheaper merges have been made, until one cell holds everything.
    Local,
}

options! {
    /// The options of [`Mixture::merge_tree_with`]. They decide which components merge, and not what a merge is.
    pub struct MergeOptions<'a> {
        /// What each step minimises.
        cost: MergeCost = MergeCost::Kl,
        /// Where partners are sought.
        search: MergeSearch = MergeSearch::Auto,
        /// A row for each component, such as its colour. The cost sees each as more coordinates of its mean, with a
        /// variance that is always 1. So divide them by the difference that should count as much as a deviation.
        features: Option<&'a [f64]> = None,
        /// What the cost takes in place of the weights.
        importance: Option<&'a [f64]> = None,
        /// The cost sees each covariance as Σ + blur²·I, and so ignores detail finer than this length.
        blur: f64 = 0.0,
    }
}

/// Every level of greedy merging, from the mixture itself down to one component.
///
/// ```
/// use gaussgeo::{Gaussians, MergeCost, MergeSearch, Mixture, Runtime};
///
/// let runtime = Runtime::new();
/// let mixture = Mixture::new(&[1.0; 4], Gaussians::new(1, &[0.0, 9.0, 1.0, 11.0], &[1.0])?)?;
/// let tree = mixture.merge_tree(MergeCost::Kl, MergeSearch::Auto, &runtime)?;
/// assert_eq!(tree.children(), [[0, 2], [1, 3], [4, 5]]);
/// assert_eq!(tree.cut(2, &runtime)?.labels, [0, 1, 0, 1]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MergeTree<'a> {
    mixture: Mixture<'a>,
    children: Cow<'a, [[usize; 2]]>,
    costs: Cow<'a, [f64]>,
}

impl Mixture<'_> {
    /// Merges the cheapest pair of components again and again. See [`MergeTree`].
    pub fn merge_tree(&self, cost: MergeCost, search: MergeSearch, runtime: &Runtime) -> Result<MergeTree<'_>> {
        self.merge_tree_with(MergeOptions::default().cost(cost).search(search), runtime)
    }

    /// As [`merge_tree`](Self::merge_tree), under a cost that sees more than the mixture.
    ///
    /// ```
    /// use gaussgeo::{Gaussians, MergeOptions, Mixture, Runtime};
    ///
    /// let runtime = Runtime::new();
    /// let mixture = Mixture::new(&[1.0; 3], Gaussians::new(1, &[0.0, 1.0, 3.0], &[1.0])?)?;
    /// let tree = mixture.merge_tree_with(MergeOptions::default().features(Some(&[9.0, 0.0, 0.0])), &runtime)?;
    /// assert_eq!(tree.cut(2, &runtime)?.labels, [0, 1, 1]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn merge_tree_with(&self, options: MergeOptions, runtime: &Runtime) -> Result<MergeTree<'_>> {
        let MergeOptions { cost, search, features, importance, blur } = options;
        runtime.run(|| {
            let candidates = Candidates::new(self, memory::copy(features.unwrap_or_default()), importance, blur)?;
            foresee(self.len() - 1);
            let (children, costs) = merges(candidates, cost, search)?;
            Ok(MergeTree { mixture: self.borrowed(), children: children.into(), costs: costs.into() })
        })
    }
}

/// The children and the costs of a [`MergeTree`]. Each merge advances the job's progress by one.
pub(crate) fn merges(
    candidates: Candidates,
    cost: MergeCost,
    search: MergeSearch,
) -> Result<(Vec<[usize; 2]>, Vec<f64>)> {
    let n = candidates.records.len;
    let dim = candidates.records.layout.dim;
    let steps = in_greedy_order(merge_all(candidates, cost, search)?);
    let mut nodes = memory::collect(0..n);
    let children = memory::collect(steps.iter().enumerate().map(|(number, step)| {
        let (a, b) = (std::mem::replace(&mut nodes[step.kept], n + number), nodes[step.absorbed]);
        [a.min(b), a.max(b)]
    }));
    Ok((children, memory::collect(steps.iter().map(|step| cost.of_rank(step.rank, dim)))))
}

/// Rounds of exact merging within cells. One limit on the cost holds for all the cells of a round.
fn merge_all(mut candidates: Candidates, cost: MergeCost, search: MergeSearch) -> Result<Vec<Step>> {
    let d = candidates.records.layout.dim;
    let merger = Merger::new(cost, d)?;
    // The squared error takes longer, and has no bound that rules out distant partners.
    let (cell_len, affordable) = if cost == MergeCost::Kl { (256, 32_768 / d) } else { (128, 8192 / d) };
    let exact_len = match search {
        MergeSearch::Auto => affordable.max(cell_len),
        MergeSearch::Exact => usize::MAX,
        MergeSearch::Local => cell_len,
    };
    let (mut names, mut steps) = (memory::collect(0..candidates.records.len), Vec::new());
    memory::reserve(&mut steps, names.len());
    let (mut turn, mut refused) = (0, REFUSED);
    while names.len() > 1 {
        let last = names.len() <= exact_len;
        let records = &candidates.records;
        let tree = Cells::new(records, &memory::collect(0..names.len()), LEAF_LEN, turn)?;
        let cells = tree.up_to(if last { usize::MAX } else { cell_len });
        // Each cell is laid out in lanes twice, so that only those in hand take memory.
        let cells = map(cells.into_iter(), |cell| {
            let cell = lightest_first(records, cell);
            let offers = Greedy::new(merger, &candidates, &cell).first_offers()?;
            Ok((cell, offers))
        })?;
        let mut ranks = memory::collect(cells.iter().flat_map(|(_, offers)| offers.iter().map(Offer::coarse_rank)));
        let accepted = ((1.0 - refused) * (ranks.len() - 1) as f64) as usize;
        let limit = *ranks.select_nth_unstable_by(accepted, f64::total_cmp).1;
        let limit = if last || refused < 0.05 { f64::INFINITY } else { limit };
        drop((tree, ranks));
        let merged = map(cells.into_iter(), |(cell, offers)| {
            let name = |member: usize| names[cell[member]];
            let mut set = Greedy::new(merger, &candidates, &cell);
            // A cell that is nearly used up has its best partners across its borders.
            let mut steps = set.merge(offers, if last { 1 } else { cell.len() / 4 }, limit);
            steps.iter_mut().for_each(|step| (step.kept, step.absorbed) = (name(step.kept), name(step.absorbed)));
            let (members, survivors) = set.survivors();
            Ok((steps, memory::collect(members.into_iter().map(name)), survivors))
        })?;

        let mut left = Vec::new();
        memory::reserve(&mut left, names.len());
        candidates.clear();
        for (cell_steps, cell_names, survivors) in merged {
            steps.extend(cell_steps);
            left.extend(cell_names);
            candidates.append(&survivors);
        }
        // Rounds that achieve little grow bolder, which bounds their number.
        refused = if 8 * left.len() > 7 * names.len() { refused / 2.0 } else { REFUSED };
        (names, turn) = (left, turn + 1);
    }
    Ok(steps)
}

/// Sorts by powers of four in the weight, and keeps the spatial order within those. Light components then make the
/// offers, rather than many heavy ones bidding for the lightest, and the lanes of a block have similar bounds.
fn lightest_first(records: &Rows<Component>, cell: &[usize]) -> Vec<usize> {
    let band = |member: usize| records.lane(member).get(Component::weight()).to_bits() >> f64::MANTISSA_DIGITS;
    let mut keys = memory::collect(cell.iter().enumerate().map(|(place, &member)| (band(member), place)));
    keys.sort_unstable();
    memory::collect(keys.iter().map(|&(_, place)| cell[place]))
}

/// Interleaves the steps of all cells as one queue would have: by the dearest merge that each rests on.
fn in_greedy_order(steps: Vec<Step>) -> Vec<Step> {
    let mut dearest = memory::filled(steps.len() + 1, f64::NEG_INFINITY);
    let mut keys = memory::collect(steps.iter().enumerate().map(|(number, step)| {
        dearest[step.kept] = coarse(step.rank).max(dearest[step.kept]).max(dearest[step.absorbed]);
        (dearest[step.kept], number)
    }));
    keys.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    memory::collect(keys.iter().map(|&(_, number)| steps[number]))
}

impl<'a> MergeTree<'a> {
    /// A tree from the [`children`](Self::children) and [`costs`](Self::costs) that were saved from one.
    pub fn from_parts(
        mixture: Mixture<'a>,
        children: impl Into<Cow<'a, [[usize; 2]]>>,
        costs: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        let (children, costs, n) = (children.into(), costs.into(), mixture.len());
        mixture.require_weight("it")?;
        require!(children.len() == n - 1 && costs.len() == n - 1, "expected {} merges of {n} components", n - 1);
        Runtime::new().run(|| {
            let mut used = memory::filled(2 * n, false);
            for (node, pair) in (n..).zip(children.iter()) {
                let free = pair.iter().all(|&child| child < node && !std::mem::replace(&mut used[child], true));
                require!(free, "expected each merge to join two earlier nodes that are still free, not {pair:?}");
            }
            Ok(Self { mixture, children, costs })
        })
    }

    /// The two nodes of each merge. The n components are the nodes below n, and merge i makes node n + i.
    pub fn children(&self) -> &[[usize; 2]] {
        &self.children
    }

    /// What each merge cost. A merge can make a later one cheaper, so they do not always rise.
    pub fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// The [`children`](Self::children) and the [`costs`](Self::costs), which are copied only if they were borrowed.
    pub fn into_parts(self) -> (Vec<[usize; 2]>, Vec<f64>) {
        (self.children.into_owned(), self.costs.into_owned())
    }

    /// The level with `k` components, in linear time. With `k` at least n, it is the mixture as it is.
    pub fn cut(&self, k: usize, runtime: &Runtime) -> Result<Simplified> {
        runtime.run(|| self.mixture.grouped(k, Needs::Inverse, || Ok(self.labels(k))))
    }

    /// The level before the first merge that costs more than `max_cost`.
    pub fn cut_at_cost(&self, max_cost: f64, runtime: &Runtime) -> Result<Simplified> {
        require!(max_cost >= 0.0, "expected max_cost >= 0, not {max_cost}");
        self.cut(self.mixture.len() - self.costs.iter().take_while(|&&cost| cost <= max_cost).count(), runtime)
    }

    pub(super) fn labels(&self, k: usize) -> Vec<usize> {
        labels_at(&self.children, k)
    }
}

/// The group of each component when `k` are left. Groups are numbered in the order of their first members.
pub(crate) fn labels_at(children: &[[usize; 2]], k: usize) -> Vec<usize> {
    let n = children.len() + 1;
    let mut roots = memory::collect(0..2 * n - k);
    for (number, pair) in children[..n - k].iter().enumerate().rev() {
        pair.iter().for_each(|&child| roots[child] = roots[n + number]);
    }
    let (mut labels, mut count) = (memory::filled(roots.len(), usize::MAX), 0);
    memory::collect(roots[..n].iter().map(|&root| {
        if labels[root] == usize::MAX {
            (labels[root], count) = (count, count + 1);
        }
        labels[root]
    }))
}
