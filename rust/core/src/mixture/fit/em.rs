//! The two steps of EM, for one set of points that may come in parts.

use std::ops::Range;

use super::expectation::{Expectation, Wanted};
use super::maximization::{collapsed, maximize_diagonal, maximize_full};
use super::points::{Points, Summary};
use super::sums::Sums;
use crate::error::{named, require, require_not_negative};
use crate::linalg::all_finite;
use crate::mixture::model::Mixture;
use crate::moments::{Moments, Scatter};
use crate::options::options;
use crate::prepared::{Needs, Preparer};
use crate::{Error, Form, Gaussians, Result, Runtime, memory};

/// A variance that exceeds the squared width of its points by more than this factor comes from outliers, or from
/// clusters that are far apart. A ridge in proportion to it would blur every component.
const MOST_INFLATION: f64 = 1e3;
/// Clusters that fill less of their range than this share stand out no better for it.
const LEAST_FILLING: f64 = 0.1;
/// These leave room for the ridge and for squared distances.
const VARIANCES: Range<f64> = 1e-270..1e270;
/// A width counts as at least this share of the deviation, so that squared distances in its units do not overflow.
const LEAST_WIDTH: f64 = 1e-100;

/// What the covariances of a fitted mixture may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Covariance {
    /// Each component has a matrix of its own.
    #[default]
    Full,
    /// Each has a variance for each coordinate.
    Diagonal,
    /// All share one matrix.
    Tied,
    /// Each has one variance for all coordinates.
    Spherical,
}

named!(Covariance, "covariance", Full "full", Diagonal "diagonal", Tied "tied", Spherical "spherical");

options! {
    /// The options of [`fit_mixture`](crate::fit_mixture).
    pub struct FitOptions {
        /// What the covariances may be.
        covariance: Covariance = Covariance::Full,
        /// How many runs there are, each from other seeds. The likeliest is kept.
        n_init: usize = 1,
        /// The most passes of a run.
        max_iter: usize = 100,
        /// It has converged when a pass changes the mean log-likelihood by less than this.
        tol: f64 = 1e-3,
        /// The share of each coordinate's variance over all points that is added to its variance in each component.
        /// Outliers and wide gaps do not count towards that variance.
        ridge: f64 = 1e-6,
        /// A variance that is added too, in the units of the points.
        absolute_ridge: f64 = 0.0,
        /// For the draw of the seeds.
        seed: u64 = 0,
    }
}

/// EM for points that are held in parts, as on several machines. The [`sums`](Self::sums) of the parts add up.
#[derive(Clone, Debug)]
pub struct Em {
    pub(super) covariance: Covariance,
    pub(super) total: f64,
    pub(super) mean: Vec<f64>,
    /// None is zero.
    pub(super) variances: Vec<f64>,
    /// The roots of the variances, unless those are inflated.
    pub(super) deviations: Vec<f64>,
    /// Units that are finer, the more of a coordinate's range is empty. They bring out clusters that lie along an axis.
    pub(super) fine_units: Vec<f64>,
    ridge: Vec<f64>,
}

impl Em {
    /// From the [`summary`](Points::summary) of each part.
    pub fn new(summaries: &[Summary], options: FitOptions) -> Result<Self> {
        let FitOptions { covariance, ridge, absolute_ridge, tol, .. } = options;
        require_not_negative("ridge", ridge)?;
        require_not_negative("absolute_ridge", absolute_ridge)?;
        require_not_negative("tol", tol)?;
        let d = summaries.first().map_or(1, |part| part.mean.len());
        let fits = |part: &Summary| [&part.mean, &part.variances, &part.widths, &part.reaches].map(Vec::len) == [d; 4];
        require!(summaries.iter().all(fits), "expected summaries of points of one dimension");
        for part in summaries {
            require!(all_finite(&part.mean), "expected summaries with finite means");
            let mut sizes = [&part.variances, &part.widths, &part.reaches].into_iter().flatten().chain([&part.total]);
            sizes.try_for_each(|&size| require_not_negative("size in a summary", size))?;
        }
        let weights: Vec<f64> = summaries.iter().map(|part| part.total).collect();
        let means: Vec<f64> = summaries.iter().flat_map(|part| &part.mean).copied().collect();
        let Some((total, mean, mut variances)) = Points::new(d, &means, Some(&weights))?.moments() else {
            return Err(Error::argument("expected at least one point that has weight"));
        };
        for part in summaries {
            variances.iter_mut().zip(&part.variances).for_each(|(sum, own)| *sum += part.total / total * own);
        }
        let (mut deviations, mut fine_units) = (memory::zeros(d), memory::zeros(d));
        for i in 0..d {
            let width = geometric_mean(summaries.iter().map(|part| (part.widths[i], part.total)));
            let reach = geometric_mean(summaries.iter().map(|part| (part.reaches[i], part.total)));
            if (variances[i] > 0.0 || width.is_some()) && !VARIANCES.contains(&variances[i]) {
                return Err(Error::out_of_range("a variance of the points is beyond 1e±270; change the units"));
            }
            let deviation = variances[i].sqrt();
            let width =
                width.unwrap_or(deviation).max(VARIANCES.start.sqrt()).clamp(LEAST_WIDTH * deviation, deviation);
            deviations[i] = deviation.min(width * MOST_INFLATION.sqrt());
            fine_units[i] = width * reach.map_or(1.0, |reach| (width / reach).clamp(LEAST_FILLING, 1.0)).powi(2);
        }
        // A constant coordinate has no scale of its own, so it borrows that of the others.
        let typical = geometric_mean(deviations.iter().map(|&deviation| (deviation, 1.0))).unwrap_or(1.0);
        for i in 0..d {
            if variances[i] == 0.0 {
                (variances[i], deviations[i], fine_units[i]) = (typical * typical, typical, typical);
            }
        }
        let ridge = deviations.iter().map(|deviation| ridge * deviation * deviation + absolute_ridge).collect();
        Ok(Self { covariance, total, mean, variances, deviations, fine_units, ridge })
    }

    /// A given mixture, with the kind of covariances that are to be fitted.
    pub fn start(&self, init: &Mixture, runtime: &Runtime) -> Result<Mixture<'static>> {
        let (components, d, k) = (init.components.named("init"), init.dim(), init.len());
        components.require_dim(self.mean.len())?;
        require!(init.total > 0.0, "expected an init that has some weight");
        runtime.run(|| {
            Preparer::new(d, Needs::Inverse)?.check(components)?;
            let shares = memory::collect((0..k).map(|index| init.share(index)));
            let means = memory::collect((0..k).flat_map(|index| components.mean(index)).copied());
            let (form, matrices) = match self.covariance {
                Covariance::Full => (Form::Cholesky, components.to_form(Form::Cholesky, runtime)?.into_parts().1),
                Covariance::Tied => {
                    let all = |_| shares.iter().copied().enumerate().filter(|(_, share)| *share > 0.0);
                    let pooled = Moments::new(components, Needs::Inverse)?.of_groups(1, all, Scatter::Ignored)?;
                    (Form::Cholesky, pooled.into_parts().1)
                }
                Covariance::Diagonal => (Form::Diagonal, components.variances(runtime)?),
                Covariance::Spherical => {
                    let mut variances = components.variances(runtime)?;
                    variances.chunks_mut(d).for_each(|own| own.fill(own.iter().sum::<f64>() / d as f64));
                    (Form::Diagonal, variances)
                }
            };
            Mixture::new(shares, Gaussians::with_form(form, d, means, matrices)?)
        })
    }

    /// What a part contributes to the next mixture. The first value is its part of the mean log-likelihood.
    pub fn sums(&self, mixture: &Mixture, part: Points, runtime: &Runtime) -> Result<Vec<f64>> {
        mixture.require_weight("it")?;
        mixture.components.require_dim(self.mean.len())?;
        mixture.components.require_dim(part.dim)?;
        runtime.run(|| Ok(self.expect(mixture, part, Wanted::Moments)?.values))
    }

    /// The next mixture after one from [`start`](Self::start) or from here, given the total of the parts' sums.
    pub fn maximize(&self, mixture: &Mixture, sums: Vec<f64>, runtime: &Runtime) -> Result<Mixture<'static>> {
        let (dim, form) = (mixture.dim(), mixture.components.form());
        mixture.components.require_dim(self.mean.len())?;
        require!(sums.len() == 1 + mixture.len() * Sums::each(dim, form), "expected the sums of this mixture");
        require!(all_finite(&sums), "expected finite sums");
        mixture.require_weight("it")?;
        runtime.run(|| {
            mixture.require_valid(Needs::Inverse, |_| true)?;
            self.next(mixture, &Sums { values: sums, dim, form })
        })
    }

    pub(super) fn expect(&self, mixture: &Mixture, points: Points, wanted: Wanted) -> Result<Sums> {
        Expectation::exact(points, self.total).sums(mixture, wanted).map_err(|error| match error {
            Error::InvalidGaussian { index, .. } => collapsed(index),
            other => other,
        })
    }

    pub(super) fn next(&self, mixture: &Mixture, sums: &Sums) -> Result<Mixture<'static>> {
        if sums.form == Form::Diagonal {
            return maximize_diagonal(mixture, sums, &self.ridge, self.covariance == Covariance::Spherical);
        }
        maximize_full(mixture, sums, &self.ridge, self.covariance == Covariance::Tied)
    }
}

/// Of the values that are positive, each with a weight.
fn geometric_mean(values: impl Iterator<Item = (f64, f64)> + Clone) -> Option<f64> {
    let counted = values.filter(|&(value, _)| value > 0.0);
    let total: f64 = counted.clone().map(|(_, weight)| weight).sum();
    (total > 0.0).then(|| counted.map(|(value, weight)| value.ln() * (weight / total)).sum::<f64>().exp())
}
