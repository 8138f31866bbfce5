//! Fitting a mixture to points.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::em::{Em, FitOptions};
use super::expectation::Wanted;
use super::points::Points;
use super::seeds::seeded;
use crate::error::require;
use crate::mixture::model::Mixture;
use crate::runtime::{advance, foresee, map_jobs};
use crate::{Error, Result, Runtime};

/// A mixture that EM has fitted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// Its weights sum to 1. The components are Cholesky factors or variances.
    pub mixture: Mixture<'static>,
    /// The weighted mean of its log density over the points.
    pub log_likelihood: f64,
    /// The passes of EM.
    pub iterations: usize,
    /// False if they ended at their cap.
    pub converged: bool,
}

/// The mixture of `k` components that EM finds, from `init` or else from k-means++.
///
/// ```
/// use gaussgeo::{Points, Runtime, fit_mixture};
///
/// let points = Points::new(1, &[0.0, 1.0, 100.0, 102.0], Some(&[1.0, 1.0, 3.0, 3.0]))?;
/// let fitted = fit_mixture(points, 2, None, Default::default(), &Runtime::new())?;
/// assert!(fitted.converged && fitted.mixture.weights().contains(&0.75));
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn fit_mixture(
    points: Points,
    k: usize,
    init: Option<&Mixture>,
    options: FitOptions,
    runtime: &Runtime,
) -> Result<Fitted> {
    require!(options.n_init > 0, "expected n_init >= 1, not 0");
    if let Some(init) = init {
        require!(init.len() == k, "expected an init of k = {k} components, not {}", init.len());
        require!(options.n_init == 1, "expected n_init = 1 with an init, as every run would be the same");
    }
    runtime.run(|| {
        let em = Em::new(points.summary(runtime)?.as_slice(), options)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(options.seed);
        let mut run = || {
            let start =
                init.map_or_else(|| seeded(&em, points, k, &mut rng, runtime), |init| em.start(init, runtime))?;
            iterate(&em, points, start, options)
        };
        (1..options.n_init).try_fold(run()?, |best, _| {
            run().map(|other| if other.log_likelihood > best.log_likelihood { other } else { best })
        })
    })
}

/// [`fit_mixture`] on each set, with the same seed.
pub fn fit_mixtures(
    sets: &[Points],
    k: usize,
    init: Option<&Mixture>,
    options: FitOptions,
    runtime: &Runtime,
) -> Result<Vec<Fitted>> {
    let fit = |(number, &points): (usize, &Points)| {
        fit_mixture(points, k, init, options, runtime).map_err(|error| match error {
            Error::InvalidArgument(message) => Error::argument(format!("in set {number}: {message}")),
            Error::OutOfRange { message, .. } => Error::out_of_range(format!("in set {number}: {message}")),
            other => other,
        })
    };
    runtime.run(|| map_jobs(sets.iter().enumerate(), fit))
}

fn iterate(em: &Em, points: Points, mut mixture: Mixture<'static>, options: FitOptions) -> Result<Fitted> {
    /// Progress is foreseen for no more passes than this.
    const USUAL_PASSES: usize = 100;
    let foreseen = options.max_iter.min(USUAL_PASSES);
    foresee(foreseen);
    let mut reached = f64::NEG_INFINITY;
    let mut iterations = 0;
    let mut converged = false;
    while iterations < options.max_iter && !converged {
        let sums = em.expect(&mixture, points, Wanted::Moments)?;
        mixture = em.next(&mixture, &sums)?;
        converged = (sums.likelihood() - std::mem::replace(&mut reached, sums.likelihood())).abs() < options.tol;
        iterations += 1;
        advance(1);
    }
    advance(foreseen.saturating_sub(iterations));
    Ok(Fitted {
        log_likelihood: em.expect(&mixture, points, Wanted::Nothing)?.likelihood(),
        mixture,
        iterations,
        converged,
    })
}
