//! The start of a fit: k-means++ and a few passes of k-means, with each coordinate in units of its deviation.

use rand::{Rng, RngExt};

use super::em::Em;
use super::expectation::{Expectation, Wanted};
use super::points::Points;
use crate::cover::Cover;
use crate::error::require;
use crate::mixture::model::Mixture;
use crate::weights::Roulette;
use crate::{Gaussians, Metric, Result, Runtime, memory};

/// More points than these, and than so many for each component, are sampled.
const SAMPLE: usize = 1 << 14;
const SAMPLED_FOR_EACH: usize = 64;
/// Components with this share of the variances divide the points sharply, so that EM is k-means.
const SHARP: f64 = 1e-8;
/// k-means ends after so many passes, or when one gains less than this share of the cost. EM does the rest.
const MOST_PASSES: usize = 20;
const LEAST_GAIN: f64 = 0.01;

pub(super) fn seeded(
    em: &Em,
    points: Points,
    k: usize,
    rng: &mut impl Rng,
    runtime: &Runtime,
) -> Result<Mixture<'static>> {
    let d = points.dim;
    let (rows, weights) = sample(em, points, SAMPLE.max(SAMPLED_FOR_EACH.saturating_mul(k)), rng);
    let n = rows.len();
    require!((1..=n).contains(&k), "expected k from 1 to {n}, the number of points that have weight, not {k}");
    let mut scaled = memory::zeros::<f64>(rows.len() * d);
    let deviations = memory::collect(em.variances.iter().map(|variance| variance.sqrt()));
    for (own, &row) in scaled.chunks_mut(d).zip(&rows) {
        (0..d).for_each(|i| own[i] = (points.point(row)[i] - em.mean[i]) / deviations[i]);
    }
    let dots = Gaussians::from_diagonal(d, &scaled[..], vec![0.0; d])?;
    let trials = 2 + (k as f64).ln() as usize;
    let cover = Cover::new(dots.named("points"), Metric::Wasserstein.definition())?;
    let seeds = cover.draw(k, trials, &weights, |distance| distance * distance, rng)?.centers;

    let expectation = Expectation::exact(Points::new(d, &scaled, Some(&weights))?, weights.iter().sum());
    let mut means = memory::collect(seeds.iter().flat_map(|&seed| dots.mean(seed)).copied());
    let equal = memory::filled(k, 1.0);
    let mut reached = f64::NEG_INFINITY;
    for _ in 0..MOST_PASSES {
        let sharp = Mixture::new(&equal[..], Gaussians::from_diagonal(d, &means[..], vec![SHARP; d])?)?;
        let sums = expectation.sums(&sharp, Wanted::Moments)?;
        for (index, mean) in means.chunks_mut(d).enumerate() {
            let (weight, first, _) = sums.moments(index);
            mean.iter_mut().zip(first).for_each(|(x, sum)| *x += SHARP.sqrt() * sum / weight.max(f64::MIN_POSITIVE));
        }
        if sums.likelihood() - std::mem::replace(&mut reached, sums.likelihood()) <= LEAST_GAIN * reached.abs() {
            break;
        }
    }

    for mean in means.chunks_mut(d) {
        (0..d).for_each(|i| mean[i] = em.mean[i] + mean[i] * deviations[i]);
    }
    let variances = memory::collect(em.variances.iter().map(|variance| SHARP * variance));
    let sharp = em.start(&Mixture::new(equal, Gaussians::from_diagonal(d, means, variances)?)?, runtime)?;
    em.next(&sharp, &em.expect(&sharp, points, Wanted::Moments)?)
}

/// At most `count` rows, with weights by which they stand for all. Half of the chance goes by the squared distance from
/// the mean, so that a small, far cluster is not missed: the lightweight coreset of Bachem, Lucic and Krause (2018).
fn sample(em: &Em, points: Points, count: usize, rng: &mut impl Rng) -> (Vec<usize>, Vec<f64>) {
    let share = |row: usize| points.weight(row) / em.total;
    if points.counted().count() <= count {
        return (memory::collect(points.counted()), memory::collect(points.counted().map(share)));
    }
    let boost = |row: usize| {
        let squares =
            points.point(row).iter().zip(&em.mean).zip(&em.variances).map(|((x, mean), v)| (x - mean).powi(2) / v);
        1.0 + squares.sum::<f64>() / points.dim as f64
    };
    let chances =
        Roulette::new((0..points.len()).map(|row| if share(row) > 0.0 { share(row) * boost(row) } else { 0.0 }));
    let rows = memory::collect((0..count).map(|draw| chances.pick((draw as f64 + rng.random::<f64>()) / count as f64)));
    let weights = memory::collect(rows.iter().map(|&row| boost(row).recip()));
    (rows, weights)
}
