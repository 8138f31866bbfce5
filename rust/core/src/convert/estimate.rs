//! Gaussians fitted to samples.

use super::noise::drowned;
use crate::error::require;
use crate::gaussians::{Form, Gaussians, Rounding};
use crate::linalg::{all_finite, gram_of_columns};
use crate::options::options;
use crate::prepared::{Needs, Preparer};
use crate::runtime::{checkpoint, for_each, task_len};
use crate::simd::Pooled;
use crate::slices::add_multiple;
use crate::{Error, Result, Runtime, memory};

/// How far to pull a sample covariance S towards the identity times tr(S)/d.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shrinkage {
    /// By this fraction, from 0 to 1.
    Fixed(f64),
    /// By the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero, as scikit-learn computes it.
    Oas,
}

options! {
    /// The options of [`Gaussians::from_samples`]. The defaults give the maximum-likelihood estimate.
    pub struct SampleOptions<'a> {
        /// Covariances divide by n − `ddof`, and with weights by Σw − `ddof`·Σw²/Σw. With 1 they are unbiased.
        ddof: f64 = 0.0,
        /// For each group, one for each sample. Their scale does not matter, and samples of weight 0 are not read.
        weights: Option<&'a [&'a [f64]]> = None,
        /// It follows `ddof`.
        shrinkage: Shrinkage = Shrinkage::Fixed(0.0),
        /// The type that the samples came in. A direction in which they differ only by its rounding gets no variance.
        rounding: Rounding = Rounding::Double,
    }
}

/// Samples are centred and multiplied this many at a time.
const CHUNK: usize = 1024;
/// The error of a sample, as a share of its coordinate's deviation, in units of [`Rounding::resolution`]. It allows for
/// a common part, some tens of times larger, that has been taken out of every coordinate.
const SAMPLE_ERROR: f64 = 3.0;

impl Gaussians<'static> {
    /// The Gaussian of each group of row-major samples.
    ///
    /// ```
    /// use gaussgeo::{Gaussians, Runtime, SampleOptions};
    ///
    /// let unbiased = SampleOptions::default().ddof(1.0);
    /// assert_eq!(Gaussians::from_samples(1, &[&[0.0, 2.0]], unbiased, &Runtime::new())?.matrix(0), [2.0]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn from_samples(dim: usize, groups: &[&[f64]], options: SampleOptions, runtime: &Runtime) -> Result<Self> {
        options.fit(dim, groups, runtime)
    }
}

impl SampleOptions<'_> {
    fn fit(&self, dim: usize, groups: &[&[f64]], runtime: &Runtime) -> Result<Gaussians<'static>> {
        require!(dim > 0, "the dimension must be at least 1");
        require!(self.ddof.is_finite(), "expected a finite ddof, not {}", self.ddof);
        if let Shrinkage::Fixed(amount) = self.shrinkage {
            require!((0.0..=1.0).contains(&amount), "expected a shrinkage from 0 to 1, or \"oas\", not {amount}");
        }
        let weighted = self.weights.map_or(groups.len(), <[_]>::len);
        require!(weighted == groups.len(), "expected weights for each of {} groups, not for {weighted}", groups.len());
        runtime.run(|| {
            let mut fitted = Gaussians::zeros(Form::Covariance, dim, groups.len());
            let values: usize = groups.iter().map(|group| group.len()).sum();
            let step = task_len(100.0 + (values * (2 + dim / 8)) as f64 / groups.len().max(1) as f64);
            for_each(fitted.chunks_mut(step).enumerate(), |(task, (means, covariances))| {
                let slots = means.chunks_mut(dim).zip(covariances.chunks_mut(dim * dim));
                let longest = groups[task * step..].iter().take(step).map(|group| group.len()).max().unwrap_or(0);
                let mut scratch =
                    Scratch { centred: Pooled::doubles(longest.min(CHUNK * dim)), scatter: Pooled::doubles(dim * dim) };
                for (index, (mean, covariance)) in (task * step..).zip(slots) {
                    self.fit_group(index, groups[index], mean, covariance, &mut scratch)?;
                }
                Ok(())
            })?;
            if self.rounding != Rounding::Double && self.shrinkage == Shrinkage::Fixed(0.0) {
                flatten_rounding(&mut fitted, self.rounding)?;
            }
            Ok(fitted)
        })
    }

    fn fit_group(
        &self,
        index: usize,
        samples: &[f64],
        mean: &mut [f64],
        covariance: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let dim = mean.len();
        let len = samples.len() / dim;
        require!(
            len > 0 && samples.len() == len * dim,
            "expected at least one sample of dimension {dim} in group {index}"
        );
        let weights = self.weights.map(|weights| weights[index]);
        let (total, count) = match weights {
            None => moments(samples, 0, |_| 1.0, mean, covariance, scratch),
            Some(weights) => {
                let heaviest = heaviest(weights, len, index)?;
                moments(samples, heaviest, |k| weights[k] / weights[heaviest], mean, covariance, scratch)
            }
        };
        require!(
            count > self.ddof,
            "expected more samples than a ddof of {} in group {index}, whose effective number is {count}",
            self.ddof
        );
        let divisor = total * ((count - self.ddof) / count);
        covariance.iter_mut().for_each(|entry| *entry /= divisor);
        if self.shrinkage != Shrinkage::Fixed(0.0) {
            shrink(covariance, dim, count, self.shrinkage);
        }
        if all_finite(covariance) {
            return Ok(());
        }
        let is_read = |k: usize| weights.is_none_or(|weights| weights[k] > 0.0);
        let bad = (0..len).find(|&k| is_read(k) && !samples[k * dim..][..dim].iter().all(|x| x.is_finite()));
        Err(match bad {
            Some(k) => Error::argument(format!("sample {k} in group {index} is NaN or infinite")),
            None => Error::out_of_range(format!("the covariance of group {index} overflows")),
        })
    }
}

/// The place of the largest weight of a group, after checking them all.
fn heaviest(weights: &[f64], len: usize, group: usize) -> Result<usize> {
    require!(weights.len() == len, "expected {len} weights in group {group}, not {}", weights.len());
    require!(
        weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)),
        "expected finite weights that are not negative in group {group}"
    );
    let heaviest = (0..len).max_by(|&i, &j| weights[i].total_cmp(&weights[j])).unwrap_or(0);
    require!(weights[heaviest] > 0.0, "expected a positive weight in group {group}");
    Ok(heaviest)
}

struct Scratch {
    centred: Pooled<f64>,
    scatter: Pooled<f64>,
}

/// Writes the weighted mean, over zeros, and the scatter. Returns Σw and the effective number of samples, (Σw)²/Σw².
/// Measuring from the sample `origin` gives a constant coordinate a variance of exactly zero.
fn moments(
    samples: &[f64],
    origin: usize,
    weight: impl Fn(usize) -> f64,
    mean: &mut [f64],
    scatter: &mut [f64],
    scratch: &mut Scratch,
) -> (f64, f64) {
    let dim = mean.len();
    let origin = &samples[origin * dim..][..dim];
    let mut total = 0.0;
    let mut total_of_squares = 0.0;
    for (k, sample) in samples.chunks(dim).enumerate() {
        let weight = weight(k);
        if weight > 0.0 {
            mean.iter_mut().zip(sample).zip(origin).for_each(|((sum, x), origin)| *sum += weight * (x - origin));
            total += weight;
            total_of_squares += weight * weight;
        }
    }
    mean.iter_mut().for_each(|sum| *sum /= total);
    for (number, chunk) in samples.chunks(CHUNK * dim).enumerate() {
        let centred = &mut scratch.centred[..chunk.len()];
        for (k, (own, sample)) in centred.chunks_exact_mut(dim).zip(chunk.chunks_exact(dim)).enumerate() {
            let root = weight(number * CHUNK + k).sqrt();
            let sample = if root > 0.0 { sample } else { origin };
            for (((own, x), origin), mean) in own.iter_mut().zip(sample).zip(origin).zip(mean.iter()) {
                *own = root * (x - origin - mean);
            }
        }
        if number == 0 {
            gram_of_columns(scatter, centred, dim);
        } else {
            checkpoint();
            gram_of_columns(&mut scratch.scatter, centred, dim);
            add_multiple(scatter, 1.0, &scratch.scatter);
        }
    }
    (0..dim).for_each(|i| mean[i] += origin[i]);
    (total, total * (total / total_of_squares))
}

fn shrink(covariance: &mut [f64], dim: usize, count: f64, shrinkage: Shrinkage) {
    let target = covariance.iter().step_by(dim + 1).sum::<f64>() / dim as f64;
    let amount = match shrinkage {
        Shrinkage::Fixed(amount) => amount,
        Shrinkage::Oas => {
            let mean_square = covariance.iter().map(|x| (x / target).powi(2)).sum::<f64>() / (dim * dim) as f64;
            let excess = (count + 1.0) * (mean_square - 1.0 / dim as f64);
            if excess > 0.0 { ((mean_square + 1.0) / excess).min(1.0) } else { 1.0 }
        }
    };
    covariance.iter_mut().for_each(|x| *x *= 1.0 - amount);
    covariance.iter_mut().step_by(dim + 1).for_each(|x| *x += amount * target);
}

/// Samples that lie in a plane but for their rounding have a covariance that doubles would call valid.
fn flatten_rounding(fitted: &mut Gaussians<'static>, rounding: Rounding) -> Result<()> {
    let noise = |index: usize, i: usize| {
        let of_offset = (rounding.epsilon() / 2.0 * fitted.mean(index)[i]).powi(2);
        of_offset + (SAMPLE_ERROR * rounding.resolution()).powi(2) * fitted.diagonal(index, i)
    };
    // Most covariances would be valid even in the samples' type, and that spares them the closer look.
    let preparer = Preparer::new(fitted.dim(), Needs::Inverse)?;
    let coarse = fitted.borrowed().with_rounding(rounding);
    let is_wide = preparer.validity(&coarse)?;
    let mut flat = drowned(&coarse, (0..fitted.len()).filter(|&index| is_wide[index]), noise)?;
    if is_wide.contains(&false) {
        let is_valid = preparer.validity(fitted)?;
        let thin = (0..fitted.len()).filter(|&index| is_valid[index] && !is_wide[index]);
        flat = memory::collect(flat.into_iter().chain(drowned(fitted, thin, noise)?));
    }
    flat.iter().for_each(|gaussian| gaussian.flatten(fitted));
    Ok(())
}
