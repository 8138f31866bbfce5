//! Lloyd's iteration with true centroids, and Hamerly's bounds to skip the Gaussians that cannot change cluster.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::clustering::{Clustering, best_of, require_k, weighted_cost};
use crate::centroid::{Averager, Center};
use crate::cover::Cover;
use crate::error::require_not_negative;
use crate::groups::Groups;
use crate::options::options;
use crate::runtime::{MANY_JOBS, advance, for_each, foresee, map};
use crate::simd::WIDEST;
use crate::{Form, Gaussians, Metric, Result, Runtime, distance, memory, nearest, weights};

const SEED_TRIALS: usize = 5;
/// The Gaussians that are copied at once, to be measured, hold about so many doubles.
const COPIED_AT_ONCE: usize = 1 << 18;
/// Progress is foreseen for so many iterations, which few runs exceed.
const USUAL_ITERATIONS: usize = 100;

options! {
    /// The options of [`kmeans`].
    pub struct KMeansOptions<'a> {
        /// One for each Gaussian. Without them, all count alike.
        weights: Option<&'a [f64]> = None,
        /// For the draw of the first centres.
        seed: u64 = 0,
        /// How many runs there are, each from other first centres. The one with the least cost is kept.
        n_init: usize = 1,
        /// The most iterations.
        max_iter: usize = 1000,
        /// It ends once an iteration changes no label, or lowers the cost by no more than this share of it.
        tol: f64 = 1e-7,
    }
}

/// k-means from greedy k-means++ seeds, under a metric that has a [`centroid`](crate::centroid).
///
/// The cost is Σ weight·distance², or Σ weight·KL(g ‖ centre). A cluster that empties takes the costliest Gaussian.
///
/// ```
/// use gaussgeo::{Gaussians, KMeansOptions, Metric, Runtime, kmeans};
///
/// let batch = Gaussians::new(1, &[0.0, 1.0, 100.0, 101.0], &[1.0])?;
/// let clusters = kmeans(&batch, 2, Metric::Wasserstein, KMeansOptions::default().seed(7), &Runtime::new())?;
/// assert!(clusters.labels[0] == clusters.labels[1] && clusters.labels[1] != clusters.labels[2]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn kmeans(
    gaussians: &Gaussians,
    k: usize,
    metric: Metric,
    options: KMeansOptions,
    runtime: &Runtime,
) -> Result<Clustering> {
    let KMeansOptions { weights, seed, n_init, tol, .. } = options;
    require_k(k, gaussians)?;
    require_not_negative("tol", tol)?;
    runtime.run(|| {
        let averager = Averager::new(gaussians.named("g"), metric, None)?.for_repeated_use()?;
        let (shares, total) = weights::shares(weights, gaussians.len())?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        best_of(n_init, || run(gaussians, k, (metric, &averager), (&shares, total), options, &mut rng, runtime))
    })
}

fn run(
    gaussians: &Gaussians,
    k: usize,
    (metric, averager): (Metric, &Averager),
    (shares, total): (&[f64], f64),
    KMeansOptions { max_iter, tol, .. }: KMeansOptions,
    rng: &mut Xoshiro256PlusPlus,
    runtime: &Runtime,
) -> Result<Clustering> {
    let cost = |distance: f64| metric.definition().cost(distance);
    let Cover { centers, labels, distances, .. } =
        Cover::new(gaussians.named("g"), metric.definition())?.draw(k, SEED_TRIALS, shares, cost, rng)?;
    let centers = map(centers.iter(), |&seed| averager.member(seed))?;
    let lower = memory::zeros(labels.len());
    let settled = memory::filled(k, false);
    let mut lloyd = Lloyd { gaussians, metric, runtime, averager, shares, centers, settled, labels, distances, lower };

    let mut iterations = 0;
    let mut converged = false;
    let mut stalled = k == 1;
    let mut last_cost = f64::INFINITY;
    foresee(max_iter.min(USUAL_ITERATIONS).saturating_mul(gaussians.len()));
    while iterations < max_iter {
        iterations += 1;
        // While the cost still falls, a centre takes only a step towards its centroid.
        let exact = stalled;
        let arrived = lloyd.move_centers(iterations == 1, exact)?;
        let changed = lloyd.reassign()?;
        advance(gaussians.len());
        let cost: f64 = lloyd.distances.iter().zip(shares).map(|(&distance, share)| share * cost(distance)).sum();
        stalled = changed == 0 || last_cost - cost <= tol * cost;
        last_cost = cost;
        if stalled && (exact || arrived) {
            converged = arrived;
            break;
        }
    }
    let centers = Center::collect(&lloyd.centers, gaussians.form(), lloyd.averager.needs)?;
    lloyd.measure(&centers, &Groups::new(&lloyd.labels, k), 0..k)?;
    let Lloyd { labels, distances, .. } = lloyd;
    let cost = weighted_cost(distances.iter().map(|&distance| cost(distance)), shares, total)?;
    Ok(Clustering { centers, labels, distances, cost, indices: None, iterations, converged })
}

struct Lloyd<'a> {
    gaussians: &'a Gaussians<'a>,
    metric: Metric,
    runtime: &'a Runtime,
    averager: &'a Averager<'a>,
    shares: &'a [f64],
    centers: Vec<Center>,
    /// Which centres are the centroids of their present members.
    settled: Vec<bool>,
    labels: Vec<usize>,
    /// From each Gaussian to its own centre.
    distances: Vec<f64>,
    /// No Gaussian is nearer than this to another centre.
    lower: Vec<f64>,
}

impl Lloyd<'_> {
    fn factors(&self) -> Result<Gaussians<'static>> {
        Center::collect(&self.centers, Form::Cholesky, self.averager.needs)
    }

    /// Finds the distances within the chosen clusters.
    fn measure(&mut self, centers: &Gaussians, clusters: &Groups, labels: impl Iterator<Item = usize>) -> Result<()> {
        let chunk_len = COPIED_AT_ONCE.div_ceil(self.gaussians.matrix(0).len()).next_multiple_of(WIDEST);
        let mut chunks = Vec::new();
        for label in labels {
            let members = clusters.members(label).chunks(chunk_len);
            memory::reserve(&mut chunks, members.len());
            chunks.extend(members.map(|members| (label, members)));
        }
        let found = map(chunks.iter(), |&(label, members)| {
            let center = centers.pick([label].into_iter());
            distance(&self.gaussians.subset(members), &center, self.metric, self.runtime)
        })?;
        for ((_, members), found) in chunks.into_iter().zip(found) {
            members.iter().zip(found).for_each(|(&index, distance)| self.distances[index] = distance);
        }
        Ok(())
    }

    /// Returns whether every cluster with any weight now has its centroid for a centre.
    fn move_centers(&mut self, first: bool, exact: bool) -> Result<bool> {
        let k = self.centers.len();
        let before = self.factors()?;
        let clusters = Groups::new(&self.labels, k);
        (0..k).for_each(|label| self.settled[label] |= clusters.weight(label, self.shares) == 0.0);
        let moved = memory::collect((0..k).filter(|&label| !self.settled[label]));
        let mut moving =
            self.centers.iter_mut().zip(&mut self.settled).enumerate().filter(|(_, (_, settled))| !**settled);
        let improve = |(label, (center, settled)): (usize, (&mut Center, &mut bool))| {
            let members = clusters.weighted(label, self.shares);
            let from = (!first).then(|| center.clone());
            let found = if exact { self.averager.centroid(&members, from) } else { self.averager.step(&members, from) };
            (*center, *settled) = found?;
            Ok(())
        };
        if k < MANY_JOBS {
            moving.try_for_each(improve)?
        } else {
            for_each(moving, improve)?
        }

        if self.metric.obeys_triangle_inequality() {
            let after = self.factors()?;
            self.measure(&after, &clusters, moved.into_iter())?;
            let moves = distance(&before, &after, self.metric, self.runtime)?;
            let longest = (0..k).max_by(|&i, &j| moves[i].total_cmp(&moves[j])).unwrap_or(0);
            let next_longest = (0..k).filter(|&j| j != longest).map(|j| moves[j]).fold(0.0, f64::max);
            for (&label, lower) in self.labels.iter().zip(&mut self.lower) {
                *lower -= if label == longest { next_longest } else { moves[longest] };
            }
        } else {
            self.lower.fill(f64::NEG_INFINITY);
        }
        Ok(!self.settled.contains(&false))
    }

    /// Gives each Gaussian its nearest centre, and each cluster a member. Returns how many labels changed.
    fn reassign(&mut self) -> Result<usize> {
        let (k, mut changed) = (self.centers.len(), 0);
        let wanted = if self.metric.obeys_triangle_inequality() { 2 } else { 1 };
        // Each round but the last moves a centre onto a Gaussian, which keeps it from emptying again.
        for _ in 0..if k > 1 { k } else { 0 } {
            let open =
                memory::collect((0..self.labels.len()).filter(|&i| self.distances[i] * (1.0 + 1e-8) >= self.lower[i]));
            let (centers, queries) = (self.factors()?, self.gaussians.subset(&open));
            let found = nearest(&queries, &centers, wanted, self.metric, self.runtime)?;
            for (query, &index) in open.iter().enumerate() {
                let ((distances, labels), label) = (found.of(query), self.labels[index]);
                (self.distances[index], self.lower[index]) = (distances[0], distances[wanted - 1]);
                // Among centres that are the same Gaussian, a member keeps its own.
                if !centers.same(label, labels[0]) {
                    self.relabel(index, labels[0]);
                    changed += 1;
                }
            }
            let refilled = self.refill()?;
            changed += refilled;
            if refilled == 0 {
                break;
            }
        }
        Ok(changed)
    }

    fn relabel(&mut self, index: usize, label: usize) {
        (self.settled[self.labels[index]], self.settled[label], self.labels[index]) = (false, false, label);
    }

    /// Moves each empty cluster's centre onto the costliest Gaussian that its own cluster can spare.
    fn refill(&mut self) -> Result<usize> {
        let mut sizes = memory::zeros::<usize>(self.centers.len());
        self.labels.iter().for_each(|&label| sizes[label] += 1);
        let empty = memory::collect((0..sizes.len()).filter(|&label| sizes[label] == 0));
        if empty.is_empty() {
            return Ok(0);
        }
        let mut costliest = memory::collect(0..self.labels.len());
        costliest.sort_unstable_by(|&i, &j| {
            (self.shares[j] * self.distances[j]).total_cmp(&(self.shares[i] * self.distances[i])).then(i.cmp(&j))
        });
        let mut costliest = costliest.into_iter();
        for &label in &empty {
            let Some(index) = costliest.find(|&index| sizes[self.labels[index]] > 1) else { break };
            sizes[self.labels[index]] -= 1;
            self.centers[label] = self.averager.member(index)?;
            self.distances[index] = 0.0;
            self.relabel(index, label);
        }
        self.lower.fill(f64::NEG_INFINITY);
        Ok(empty.len())
    }
}
