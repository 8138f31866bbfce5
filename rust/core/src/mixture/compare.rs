//! How far one mixture is from another. Both are first scaled to a total weight of 1.

use std::slice;

use super::cdist::{Comparison, compare};
use super::component::components;
use super::model::Mixture;
use super::sample::draw;
use crate::error::require;
use crate::options::options;
use crate::{Error, Result, Runtime};

/// A Monte Carlo estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean over the samples.
    pub value: f64,
    /// The standard error of that mean.
    pub standard_error: f64,
}

impl Estimate {
    /// Of the mean of a − b.
    pub(super) fn of_difference(a: &[f64], b: &[f64]) -> Self {
        let (n, differences) = (a.len() as f64, a.iter().zip(b).map(|(a, b)| a - b));
        let value = differences.clone().sum::<f64>() / n;
        let squares: f64 = differences.map(|x| (x - value).powi(2)).sum();
        Self { value, standard_error: (squares / (n * (n - 1.0))).sqrt() }
    }
}

options! {
    /// The options of [`mixture_kl`].
    pub struct KlOptions {
        /// How many points are drawn.
        samples: usize = 10_000,
        /// For their draw.
        seed: u64 = 0,
    }
}

/// KL(p ‖ q) in nats: the mean of log p − log q over points of p, which depend only on p and the seed.
///
/// ```
/// use gaussgeo::{Gaussians, Mixture, Runtime, mixture_kl};
///
/// let p = Mixture::new(&[1.0], Gaussians::new(1, &[0.0], &[1.0])?)?;
/// let q = Mixture::new(&[1.0], Gaussians::new(1, &[1.0], &[1.0])?)?;
/// let kl = mixture_kl(&p, &q, Default::default(), &Runtime::new())?;
/// assert!((kl.value - 0.5).abs() < 4.0 * kl.standard_error);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn mixture_kl(p: &Mixture, q: &Mixture, options: KlOptions, runtime: &Runtime) -> Result<Estimate> {
    let KlOptions { samples, seed } = options;
    q.components.require_dim(p.dim())?;
    p.require_weight("p")?;
    q.require_weight("q")?;
    require!(samples >= 2, "expected at least 2 samples, not {samples}");
    runtime.run(|| {
        let points = draw(&components(p, "p")?, samples, seed)?;
        let estimate = Estimate::of_difference(&p.log_density(&points, "p")?, &q.log_density(&points, "q")?);
        if !estimate.standard_error.is_finite() {
            return Err(Error::out_of_range("the mixtures are too far apart for double precision"));
        }
        Ok(estimate)
    })
}

/// The integrated squared error ∫(p − q)², in closed form and quadratic time. Its error is rounding in ∫p² + ∫q².
pub fn mixture_ise(p: &Mixture, q: &Mixture, runtime: &Runtime) -> Result<f64> {
    q.components.require_dim(p.dim())?;
    p.require_weight("p")?;
    q.require_weight("q")?;
    runtime.run(|| Ok(compare([(slice::from_ref(p), "p"), (slice::from_ref(q), "q")], Comparison::Ise, runtime)?[0]))
}
