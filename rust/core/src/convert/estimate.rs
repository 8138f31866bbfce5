//! Gaussians fitted to samples.

use crate::error::require;
use crate::gaussians::{Form, Gaussians};
use crate::linalg::multiply_rows;
use crate::runtime::{checkpoint, for_each, task_len};
use crate::{Error, Result, Runtime, memory};

/// How far to pull a sample covariance S towards the identity times tr(S)/d.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shrinkage {
    /// By this fraction, from 0 to 1.
    Fixed(f64),
    /// By the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero, as scikit-learn computes it.
    Oas,
}

/// Samples are centred and multiplied this many at a time.
const CHUNK: usize = 1024;

impl Gaussians<'static> {
    /// The maximum-likelihood Gaussian of each group of row-major samples: covariances divide by n, not n − 1.
    pub fn from_samples(dim: usize, groups: &[&[f64]], shrinkage: Shrinkage, runtime: &Runtime) -> Result<Self> {
        require!(dim > 0, "the dimension must be at least 1");
        if let Shrinkage::Fixed(amount) = shrinkage {
            require!((0.0..=1.0).contains(&amount), "expected a shrinkage from 0 to 1, or \"oas\", not {amount}");
        }
        runtime.run(|| {
            let mut fitted = Self::zeros(Form::Covariance, dim, groups.len());
            let values: usize = groups.iter().map(|group| group.len()).sum();
            let step = task_len(100.0 + (values * (2 + dim / 8)) as f64 / groups.len().max(1) as f64);
            for_each(fitted.chunks_mut(step).enumerate(), |(task, (means, covariances))| {
                let slots = means.chunks_mut(dim).zip(covariances.chunks_mut(dim * dim));
                let mut scratch = (memory::zeros(CHUNK * dim), memory::zeros(dim * dim));
                for (index, (mean, covariance)) in (task * step..).zip(slots) {
                    let samples = groups[index];
                    require!(
                        !samples.is_empty() && samples.len().is_multiple_of(dim),
                        "expected at least one sample of dimension {dim} in group {index}"
                    );
                    require!(samples.iter().all(|x| x.is_finite()), "a sample in group {index} is NaN or infinite");
                    fit(samples, mean, covariance, &mut scratch);
                    shrink(covariance, dim, samples.len() / dim, shrinkage);
                    if !covariance.iter().all(|x| x.is_finite()) {
                        return Err(Error::out_of_range(format!("the covariance of group {index} overflows")));
                    }
                }
                Ok(())
            })?;
            Ok(fitted)
        })
    }
}

fn fit(samples: &[f64], mean: &mut [f64], covariance: &mut [f64], (centred, scatter): &mut (Vec<f64>, Vec<f64>)) {
    let dim = mean.len();
    let (origin, count) = (&samples[..dim], (samples.len() / dim) as f64);
    // Measuring from the first sample gives a constant coordinate a variance of exactly zero.
    for sample in samples.chunks(dim) {
        (0..dim).for_each(|i| mean[i] += sample[i] - origin[i]);
    }
    mean.iter_mut().for_each(|total| *total /= count);
    for chunk in samples.chunks(CHUNK * dim) {
        checkpoint();
        let (centred, len) = (&mut centred[..chunk.len()], chunk.len() / dim);
        for (k, sample) in chunk.chunks(dim).enumerate() {
            (0..dim).for_each(|i| centred[i * len + k] = sample[i] - origin[i] - mean[i]);
        }
        multiply_rows(scatter, centred, centred, len);
        covariance.iter_mut().zip(scatter.iter()).for_each(|(total, part)| *total += part / count);
    }
    (0..dim).for_each(|i| mean[i] += origin[i]);
}

fn shrink(covariance: &mut [f64], dim: usize, count: usize, shrinkage: Shrinkage) {
    let target = covariance.iter().step_by(dim + 1).sum::<f64>() / dim as f64;
    let amount = match shrinkage {
        Shrinkage::Fixed(amount) => amount,
        Shrinkage::Oas => {
            let mean_square = covariance.iter().map(|x| (x / target).powi(2)).sum::<f64>() / (dim * dim) as f64;
            let excess = (count + 1) as f64 * (mean_square - 1.0 / dim as f64);
            if excess > 0.0 { ((mean_square + 1.0) / excess).min(1.0) } else { 1.0 }
        }
    };
    covariance.iter_mut().for_each(|x| *x *= 1.0 - amount);
    covariance.iter_mut().step_by(dim + 1).for_each(|x| *x += amount * target);
}
