//! Weights and components.

use std::borrow::Cow;

use crate::{Gaussians, Result, weights};

/// A weighted sum of Gaussians. The weights need not sum to 1, and some may be 0.
///
/// ```
/// use gaussgeo::{Gaussians, Method, Mixture, Runtime};
///
/// let components = Gaussians::new(1, &[0.0, 0.5, 10.0], &[1.0])?;
/// let mixture = Mixture::new(&[1.0, 1.0, 2.0], components)?;
/// let simplified = mixture.simplify(2, Method::default(), Default::default(), &Runtime::new())?;
/// assert_eq!(simplified.labels, [0, 0, 1]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mixture<'a> {
    pub(super) weights: Cow<'a, [f64]>,
    pub(super) components: Gaussians<'a>,
    pub(super) total: f64,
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

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn share(&self, index: usize) -> f64 {
        self.weights[index] / self.total
    }

    /// Finite even where the share itself underflows.
    pub(super) fn log_share(&self, index: usize) -> f64 {
        let share = self.share(index);
        if share.is_normal() { share.ln() } else { self.weights[index].ln() - self.total.ln() }
    }

    pub(super) fn borrowed(&self) -> Mixture<'_> {
        Mixture { weights: Cow::Borrowed(&self.weights), components: self.components.borrowed(), total: self.total }
    }
}
