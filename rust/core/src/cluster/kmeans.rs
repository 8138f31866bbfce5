//! Lloyd's iteration with true centroids, and Hamerly's bounds to skip the Gaussians that cannot change cluster.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::clustering::{Clustering, require_k, weighted_cost};
use crate::centroid::{Averager, Center};
use crate::cover::Cover;
use crate::groups::Groups;
use crate::options::options;
use crate::runtime::{advance, for_each, foresee};
use crate::{Form, Gaussians, Metric, Result, Runtime, distance, memory, nearest, weights};

/// While labels still change, a centre takes only this many passes over its members towards their centroid.
const ROUGH_PASSES: usize = 2;
const SEED_TRIALS: usize = 5;
/// From this many clusters on, the threads share the clusters instead of each cluster's members.
const MANY_CLUSTERS: usize = 16;

options! {
    /// The options of [`kmeans`].
    pub struct KMeansOptions<'a> {
        /// One for each Gaussian. Without them, all count alike.
        weights: Option<&'a [f64]> = None,
        /// For the draw of the first centres.
        seed: u64 = 0,
        /// The most iterations.
        max_iter: usize = 100,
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
    let KMeansOptions { weights, seed, max_iter } = options;
    require_k(k, gaussians)?;
    runtime.run(|| {
        let averager = Averager::new(gaussians, metric)?;
        let (shares, total) = weights::shares(weights, gaussians.len())?;
        let cost = |distance: f64| metric.definition().cost(distance);
        let Cover { centers, labels, distances, .. } = Cover::new(gaussians.named("g"), metric.definition())?.draw(
            k,
            SEED_TRIALS,
            &shares,
            cost,
            &mut Xoshiro256PlusPlus::seed_from_u64(seed),
        )?;
        let centers = centers.iter().map(|&seed| averager.start(&[(seed, 1.0)])).collect::<Result<_>>()?;
        let lower = memory::zeros(labels.len());
        let settled = vec![false; k];
        let mut lloyd =
            Lloyd { gaussians, metric, runtime, averager, shares, centers, settled, labels, upper: distances, lower };

        let mut iterations = 0;
        let mut converged = false;
        let mut changed = usize::MAX;
        foresee(max_iter.min(100).saturating_mul(gaussians.len()));
        while iterations < max_iter && !converged {
            iterations += 1;
            let exact = k == 1 || changed <= gaussians.len() / 1000;
            lloyd.move_centers(iterations == 1, exact)?;
            changed = lloyd.reassign()?;
            converged = exact && changed == 0;
            advance(gaussians.len());
        }
        let converged = converged && lloyd.arrived();
        let centers = Center::collect(&lloyd.centers, gaussians.form())?;
        let distances = distance(gaussians, &centers.pick(lloyd.labels.iter().copied()), metric, runtime)?;
        let cost = weighted_cost(distances.iter().map(|&distance| cost(distance)), &lloyd.shares, total)?;
        Ok(Clustering { centers, labels: lloyd.labels, distances, cost, indices: None, iterations, converged })
    })
}

struct Lloyd<'a> {
    gaussians: &'a Gaussians<'a>,
    metric: Metric,
    runtime: &'a Runtime,
    averager: Averager<'a>,
    shares: Vec<f64>,
    centers: Vec<Center>,
    /// Which centres are the centroids of their present members.
    settled: Vec<bool>,
    labels: Vec<usize>,
    /// No Gaussian is farther than this from its own centre,
    upper: Vec<f64>,
    /// nor nearer than this to another.
    lower: Vec<f64>,
}

impl Lloyd<'_> {
    fn factors(&self) -> Result<Gaussians<'static>> {
        Center::collect(&self.centers, Form::Cholesky)
    }

    /// Whether every cluster with any weight has its centroid for a centre.
    fn arrived(&self) -> bool {
        self.labels.iter().zip(&self.shares).all(|(&label, &share)| share == 0.0 || self.settled[label])
    }

    fn move_centers(&mut self, first: bool, exact: bool) -> Result<()> {
        let before = self.factors()?;
        let clusters = Groups::new(&self.labels, self.centers.len());
        let moving = self.centers.iter_mut().zip(&mut self.settled).enumerate();
        let mut moving =
            moving.filter(|(label, (_, settled))| !**settled && clusters.weight(*label, &self.shares) > 0.0);
        let improve = |(label, (center, settled)): (usize, (&mut Center, &mut bool))| {
            let members = clusters.weighted(label, &self.shares);
            if first {
                *center = self.averager.start(&members)?;
            }
            self.averager.improve(center, &members, (!exact).then_some(ROUGH_PASSES)).map(|arrived| *settled = arrived)
        };
        if clusters.count() < MANY_CLUSTERS {
            moving.try_for_each(improve)?
        } else {
            for_each(moving, improve)?
        }

        if !self.metric.obeys_triangle_inequality() {
            self.lower.fill(f64::NEG_INFINITY);
            return Ok(());
        }
        let moves = distance(&before, &self.factors()?, self.metric, self.runtime)?;
        let longest = (0..moves.len()).max_by(|&i, &j| moves[i].total_cmp(&moves[j])).unwrap_or(0);
        let next_longest = (0..moves.len()).filter(|&j| j != longest).map(|j| moves[j]).fold(0.0, f64::max);
        for ((&label, upper), lower) in self.labels.iter().zip(&mut self.upper).zip(&mut self.lower) {
            *upper += moves[label];
            *lower -= if label == longest { next_longest } else { moves[longest] };
        }
        Ok(())
    }

    /// Gives each Gaussian its nearest centre, and each cluster a member. Returns how many labels changed.
    fn reassign(&mut self) -> Result<usize> {
        let (k, mut changed) = (self.centers.len(), 0);
        let wanted = if self.metric.obeys_triangle_inequality() { 2 } else { 1 };
        // Each round but the last moves a centre onto a Gaussian, which keeps it from emptying again.
        for _ in 0..if k > 1 { k } else { 0 } {
            let open =
                memory::collect((0..self.labels.len()).filter(|&i| self.upper[i] * (1.0 + 1e-8) >= self.lower[i]));
            let (centers, queries) = (self.factors()?, self.gaussians.pick(open.iter().copied()));
            let found = nearest(&queries, &centers, wanted, self.metric, self.runtime)?;
            for (query, &index) in open.iter().enumerate() {
                let ((distances, labels), label) = (found.of(query), self.labels[index]);
                (self.upper[index], self.lower[index]) = (distances[0], distances[wanted - 1]);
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
        let mut sizes = vec![0_usize; self.centers.len()];
        self.labels.iter().for_each(|&label| sizes[label] += 1);
        let empty: Vec<usize> = (0..sizes.len()).filter(|&label| sizes[label] == 0).collect();
        if empty.is_empty() {
            return Ok(0);
        }
        let mut costliest = memory::collect(0..self.labels.len());
        costliest.sort_unstable_by(|&i, &j| {
            (self.shares[j] * self.upper[j]).total_cmp(&(self.shares[i] * self.upper[i])).then(i.cmp(&j))
        });
        let mut costliest = costliest.into_iter();
        for &label in &empty {
            let Some(index) = costliest.find(|&index| sizes[self.labels[index]] > 1) else { break };
            sizes[self.labels[index]] -= 1;
            self.centers[label] = self.averager.start(&[(index, 1.0)])?;
            self.relabel(index, label);
        }
        self.lower.fill(f64::NEG_INFINITY);
        Ok(empty.len())
    }
}
