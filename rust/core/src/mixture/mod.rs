//! Gaussian mixtures: their densities, and ways to make them smaller.
//!
//! Everything here works on Cholesky factors and never squares them, because merging distant or thin components gives
//! covariances that double precision cannot hold.

mod cells;
mod collapse;
mod compare;
mod costs;
mod density;
mod expectation;
mod greedy;
mod pair;
mod quantize;
mod refine;
mod sample;
mod simplify;
mod table;
mod tree;

use std::borrow::Cow;

pub use compare::{Estimate, mixture_ise, mixture_kl};
pub use costs::MergeCost;
pub use quantize::{Quantized, quantize};
pub use simplify::{Method, Simplified, average_by_label};
pub use tree::{MergeSearch, MergeTree};

use crate::{Gaussians, Result, weights};

/// A weighted sum of Gaussians. The weights need not sum to 1, and some may be 0.
///
/// ```
/// use gaussgeo::{Gaussians, Method, Mixture, Runtime};
///
/// let components = Gaussians::new(1, &[0.0, 0.5, 10.0], &[1.0])?;
/// let mixture = Mixture::new(&[1.0, 1.0, 2.0], components)?;
/// let simplified = mixture.simplify(2, Method::default(), 0, &Runtime::new())?;
/// assert_eq!(simplified.labels, [0, 0, 1]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mixture<'a> {
    weights: Cow<'a, [f64]>,
    components: Gaussians<'a>,
    total: f64,
}

impl<'a> Mixture<'a> {
    /// Checks that there is one finite weight for each component, that none is negative, and that some is positive.
    /// The components are checked by the calls that use them.
    pub fn new(weights: impl Into<Cow<'a, [f64]>>, components: Gaussians<'a>) -> Result<Self> {
        let weights = weights.into();
        let total = weights::total(&weights, components.len())?;
        Ok(Self { weights, components, total })
    }

    /// The weights, as they were given.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The components, of which there is at least one.
    pub fn components(&self) -> &Gaussians<'a> {
        &self.components
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        self.total
    }

    /// The dimension of each component.
    pub fn dim(&self) -> usize {
        self.components.dim()
    }

    /// The same mixture, owning its storage.
    pub fn into_owned(self) -> Mixture<'static> {
        let weights = self.weights.into_owned().into();
        Mixture { weights, components: self.components.into_owned(), total: self.total }
    }

    /// The weights and the components.
    pub fn into_parts(self) -> (Vec<f64>, Gaussians<'a>) {
        (self.weights.into_owned(), self.components)
    }

    fn len(&self) -> usize {
        self.weights.len()
    }

    fn share(&self, index: usize) -> f64 {
        self.weights[index] / self.total
    }

    /// Finite even where the share itself underflows.
    fn log_share(&self, index: usize) -> f64 {
        let share = self.share(index);
        if share.is_normal() { share.ln() } else { self.weights[index].ln() - self.total.ln() }
    }

    fn borrowed(&self) -> Mixture<'_> {
        Mixture { weights: Cow::Borrowed(&self.weights), components: self.components.borrowed(), total: self.total }
    }
}
