//! k-medoids: swaps on the distance matrix, or on that of a sample.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::clustering::{Clustering, best_of, require_k, require_symmetric, weighted_cost};
use super::swaps;
use crate::batch::{Kernel, Measurer, Operands, Strip, fill_rows};
use crate::cover::Cover;
use crate::groups::Groups;
use crate::options::options;
use crate::prepared::Set;
use crate::runtime::{for_each, foresee, map};
use crate::{Gaussians, Metric, Result, Runtime, memory, nearest, weights};

/// The most Gaussians whose distance matrix is held. It takes 290 MB.
const LARGEST_MATRIX: usize = 6000;
/// After a sample, each cluster tries this many of the members nearest to its medoid, for at most so many rounds.
const CANDIDATES: usize = 16;
const ROUNDS: usize = 100;
/// Where the mean distance is above this share of its ceiling, the cost counts a few overlapping pairs and is blind to
/// the groups. The medoids by rank are then kept, and cost at most a ninth more.
const SATURATED: f64 = 0.9;

options! {
    /// The options of [`kmedoids`].
    pub struct KMedoidsOptions<'a> {
        /// One for each Gaussian. Without them, all count alike.
        weights: Option<&'a [f64]> = None,
        /// For the draw of the first medoids, and of the sample.
        seed: u64 = 0,
        /// How many runs there are, each from other first medoids. The one with the least cost is kept.
        n_init: usize = 1,
    }
}

/// The `k` Gaussians of the batch that minimise Σ weight·distance to the nearest of them, as far as swaps can tell.
///
/// Up to 6,000 Gaussians this is FasterPAM. Beyond, that runs on a weighted sample, and each medoid is then improved
/// within its whole cluster. It runs under [`Metric::ranked_by`] first, and keeps those medoids if the Gaussians
/// overlap so little that all choices cost nearly the same.
pub fn kmedoids(
    gaussians: &Gaussians,
    k: usize,
    metric: Metric,
    options: KMedoidsOptions,
    runtime: &Runtime,
) -> Result<Clustering> {
    require_k(k, gaussians)?;
    require_symmetric(metric)?;
    runtime.run(|| {
        let (shares, total) = weights::shares(options.weights, gaussians.len())?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(options.seed);
        let ranked_by = metric.ranked_by();
        best_of(options.n_init, || {
            let cover = Cover::new(gaussians.named("g"), ranked_by.definition())?;
            let cover = cover.draw(k, 1, &shares, |distance| distance, &mut rng)?;
            let mut best =
                improve(gaussians, &cover, memory::copy(&cover.centers), &shares, ranked_by, &mut rng, runtime)?;
            if let Some(ranking) = &metric.definition().ranking {
                let medoids = memory::copy(best.indices.as_deref().unwrap_or_default());
                let polished = improve(gaussians, &cover, medoids, &shares, metric, &mut rng, runtime)?;
                let iterations = best.iterations + polished.iterations;
                if mean_distance_of_others(&polished, &shares) < SATURATED * ranking.ceiling {
                    best = polished;
                } else {
                    metric.convert_ranks(&mut best.distances)?;
                }
                best.iterations = iterations;
            }
            Ok(Clustering { cost: weighted_cost(best.distances.iter().copied(), &shares, total)?, ..best })
        })
    })
}

/// Lowers the cost under a metric that reads the same prepared Gaussians as the cover's.
fn improve(
    gaussians: &Gaussians,
    cover: &Cover,
    mut centers: Vec<usize>,
    shares: &[f64],
    metric: Metric,
    rng: &mut impl Rng,
    runtime: &Runtime,
) -> Result<Clustering> {
    let k = centers.len();
    let kernel = Kernel::new(&metric.definition().value, Operands::of(gaussians, gaussians))?;
    let sampled = gaussians.len() > LARGEST_MATRIX;
    let mut iterations = 0;
    let mut converged = false;
    if !sampled || k <= LARGEST_MATRIX / 2 {
        let (points, weights): (Vec<usize>, Vec<f64>) = if sampled {
            sample(shares, &centers, rng).into_iter().unzip()
        } else {
            shares.iter().copied().enumerate().unzip()
        };
        let matrix = matrix(&kernel, &kernel.prepare_some(gaussians.named("g"), points.len(), |k| points[k])?)?;
        let seeds = centers.iter().map(|center| points.partition_point(|point| point < center)).collect();
        (centers, iterations, converged) = swaps::improve(&matrix, &weights, seeds)?;
        centers.iter_mut().for_each(|center| *center = points[*center]);
    }
    let mut clustering = assign(gaussians, centers, metric, runtime)?;
    for _ in 0..if sampled { ROUNDS } else { 0 } {
        let clusters = Groups::new(&clustering.labels, k);
        let medoids = map(clustering.indices.as_deref().unwrap_or_default().iter().enumerate(), |(label, &medoid)| {
            best_medoid(&kernel, &cover.prepared, &clusters.weighted(label, shares), &clustering.distances, medoid)
        })?;
        (iterations, converged) = (iterations + 1, clustering.indices.as_ref() == Some(&medoids));
        if converged {
            break;
        }
        clustering = assign(gaussians, medoids, metric, runtime)?;
    }
    Ok(Clustering { iterations, converged, ..clustering })
}

/// The weighted mean distance of the Gaussians that are not medoids, or 0 if they weigh nothing.
fn mean_distance_of_others(clustering: &Clustering, shares: &[f64]) -> f64 {
    let others = || clustering.distances.iter().zip(shares).filter(|(distance, _)| **distance > 0.0);
    let weight: f64 = others().map(|(_, share)| share).sum();
    others().map(|(distance, share)| distance * share).sum::<f64>() / weight.max(f64::MIN_POSITIVE)
}

/// The seeds and a sample drawn by weight, each with the number of times that it was drawn.
fn sample(shares: &[f64], seeds: &[usize], rng: &mut impl Rng) -> BTreeMap<usize, f64> {
    let roulette = weights::Roulette::new(shares.iter().copied());
    let mut counts: BTreeMap<usize, f64> = seeds.iter().map(|&seed| (seed, 0.0)).collect();
    for _ in seeds.len()..LARGEST_MATRIX {
        *counts.entry(roulette.pick(rng.random())).or_default() += 1.0;
    }
    counts
}

/// The symmetric matrix of distances, each computed once.
fn matrix(kernel: &Kernel, prepared: &Set) -> Result<Vec<f64>> {
    const BAND: usize = 64;
    let n = prepared.len();
    let mut matrix = memory::zeros::<f64>(n * n);
    foresee(n * (n - 1) / 2);
    let upper = split_at_diagonal(&mut matrix, n).1.into_iter().take(n - 1);
    fill_rows(
        kernel,
        prepared,
        prepared,
        upper.enumerate().map(|(row, out)| Strip { row, first_column: row + 1, out }),
    )?;
    let (mut lower, upper) = split_at_diagonal(&mut matrix, n);
    for_each(lower.chunks_mut(BAND).enumerate(), |(band, rows)| {
        for column in 0..band * BAND + rows.len() {
            for (row, out) in (band * BAND..).zip(rows.iter_mut()).filter(|(row, _)| column < *row) {
                out[column] = upper[column][row - column - 1];
            }
        }
        Ok(())
    })?;
    Ok(matrix)
}

/// The parts of each row up to the diagonal, and after it.
fn split_at_diagonal(matrix: &mut [f64], n: usize) -> (Vec<&mut [f64]>, Vec<&mut [f64]>) {
    matrix.chunks_mut(n).enumerate().map(|(i, row)| row.split_at_mut(i + 1)).unzip()
}

fn assign(gaussians: &Gaussians, medoids: Vec<usize>, metric: Metric, runtime: &Runtime) -> Result<Clustering> {
    let mut found = nearest(gaussians, &gaussians.pick(medoids.iter().copied()), 1, metric, runtime)?;
    // A medoid belongs to its own cluster even if another is the same Gaussian.
    medoids
        .iter()
        .enumerate()
        .for_each(|(label, &medoid)| (found.indices[medoid], found.distances[medoid]) = (label, 0.0));
    Ok(Clustering::around(gaussians, medoids, found.indices, found.distances))
}

fn best_medoid(
    kernel: &Kernel,
    prepared: &Set,
    members: &[(usize, f64)],
    distances: &[f64],
    medoid: usize,
) -> Result<usize> {
    let mut candidates = memory::collect(members.iter().map(|&(index, _)| index).filter(|&index| index != medoid));
    candidates.sort_unstable_by(|&i, &j| distances[i].total_cmp(&distances[j]).then(i.cmp(&j)));
    candidates.truncate(CANDIDATES);
    let parts = map(members.chunks(256), |members| {
        let pairs: Vec<_> =
            members.iter().flat_map(|&(member, _)| candidates.iter().map(move |&other| (member, other))).collect();
        let mut values = vec![0.0; pairs.len()];
        Measurer::new(kernel).pairs(prepared, prepared, &pairs, &mut values)?;
        let cost =
            |c: usize| members.iter().enumerate().map(|(k, member)| member.1 * values[k * candidates.len() + c]).sum();
        Ok((0..candidates.len()).map(cost).collect::<Vec<f64>>())
    })?;
    let present = members.iter().map(|&(index, weight)| weight * distances[index]).sum::<f64>() * (1.0 - 1e-9);
    let costs = candidates.iter().enumerate().map(|(c, &index)| (parts.iter().map(|part| part[c]).sum::<f64>(), index));
    Ok(costs.fold((present, medoid), |best, other| if other.0 < best.0 { other } else { best }).1)
}
