//! The start of a fit: k-means++ and a few passes of k-means.
//!
//! k-means depends on the units, so they come from the points. In units of its deviation, the one coordinate that
//! separates the clusters can look narrower than the noise. Finer units mend that, but mislead on skewed points. So
//! where the two differ, both are tried.

use rand::{Rng, RngExt};

use super::em::Em;
use super::expectation::{Expectation, Wanted};
use super::points::Points;
use crate::cover::Cover;
use crate::error::require;
use crate::mixture::model::Mixture;
use crate::weights::Roulette;
use crate::{Gaussians, Metric, Result, Runtime, memory};

/// k-means sees a sample: one point in so many, up to a limit, but at least so many for each component.
const THINNING: usize = 4;
const LARGEST_SAMPLE: usize = 1 << 14;
const SAMPLED_FOR_EACH: usize = 64;
/// Components with this share of the squared units as variances divide the points sharply, so that EM is k-means.
const SHARP: f64 = 1e-8;
/// k-means ends after so many passes, or when one gains less than this share of the cost. EM does the rest.
const MOST_PASSES: usize = 20;
const LEAST_GAIN: f64 = 0.01;
/// Two choices of units are alike unless one stretches an axis by this factor against another.
const UNLIKE: f64 = 2.0;

pub(super) fn seeded(
    em: &Em,
    points: Points,
    k: usize,
    rng: &mut impl Rng,
    runtime: &Runtime,
) -> Result<Mixture<'static>> {
    let n = points.counted().count();
    require!((1..=n).contains(&k), "expected k from 1 to {n}, the number of points that have weight, not {k}");
    let count = (n / THINNING).min(LARGEST_SAMPLE).max(SAMPLED_FOR_EACH.saturating_mul(k));
    let (rows, weights) = sample(em, points, count, rng);
    let mut coordinates = memory::zeros::<f64>(rows.len() * points.dim);
    coordinates.chunks_mut(points.dim).zip(&rows).for_each(|(own, &row)| own.copy_from_slice(points.point(row)));
    let mut start_in = |units: &[f64]| {
        let sharp = em.start(&clustered(&coordinates, &weights, units, k, rng)?, runtime)?;
        em.next(&sharp, &em.expect(&sharp, points, Wanted::Moments)?)
    };
    let plain = start_in(&em.deviations)?;
    let stretches = || em.deviations.iter().zip(&em.fine_units).map(|(deviation, fine)| deviation / fine);
    if stretches().fold(0.0, f64::max) < UNLIKE * stretches().fold(f64::INFINITY, f64::min) {
        return Ok(plain);
    }
    let fine = start_in(&em.fine_units)?;
    let likelihood = |start| em.expect(start, points, Wanted::Nothing).map(|sums| sums.likelihood());
    Ok(if likelihood(&fine)? > likelihood(&plain)? { fine } else { plain })
}

/// Sharp components at the centres that k-means finds in these units.
fn clustered(points: &[f64], weights: &[f64], units: &[f64], k: usize, rng: &mut impl Rng) -> Result<Mixture<'static>> {
    let d = units.len();
    let mut scaled = memory::copy(points);
    for (axis, unit) in units.iter().enumerate() {
        // Unlike the mean, which an outlier drags away, the value nearest to 0 costs no digits.
        let origin =
            points[axis..].iter().step_by(d).fold(f64::INFINITY, |a, &b| if b.abs() < a.abs() { b } else { a });
        scaled[axis..].iter_mut().step_by(d).for_each(|x| *x = (*x - origin) / unit);
    }
    let dots = Gaussians::from_diagonal(d, scaled, vec![0.0; d])?;
    let trials = 2 + (k as f64).ln() as usize;
    let cover = Cover::new(dots.named("points"), Metric::Wasserstein.definition())?;
    let seeds = cover.draw(k, trials, weights, |distance| distance * distance, rng)?.centers;

    let points = Points::new(d, points, Some(weights))?;
    let expectation = Expectation::exact(points, weights.iter().sum());
    let mut means = memory::collect(seeds.iter().flat_map(|&seed| points.point(seed)).copied());
    let sharp = |means: &[f64]| {
        let variances = memory::collect(units.iter().map(|unit| SHARP * unit * unit));
        Mixture::new(memory::filled(k, 1.0), Gaussians::from_diagonal(d, memory::copy(means), variances)?)
    };
    let mut reached = f64::NEG_INFINITY;
    for _ in 0..MOST_PASSES {
        let sums = expectation.sums(&sharp(&means)?, Wanted::Moments)?;
        for (index, mean) in means.chunks_mut(d).enumerate() {
            let (weight, first, _) = sums.moments(index);
            (0..d).for_each(|i| mean[i] += SHARP.sqrt() * units[i] * (first[i] / weight.max(f64::MIN_POSITIVE)));
        }
        if sums.likelihood() - std::mem::replace(&mut reached, sums.likelihood()) <= LEAST_GAIN * reached.abs() {
            break;
        }
    }
    sharp(&means)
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
