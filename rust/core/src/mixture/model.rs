//! Weights and components.

use std::borrow::Cow;
use std::fmt::Display;

use crate::error::require;
use crate::prepared::{Needs, Preparer, diagnose};
use crate::{Gaussians, Result, Runtime, memory, weights};

/// A weighted sum of Gaussians. The weights need not sum to 1, and may be 0.
///
/// It may be empty or have no weight at all. The calls that need a density refuse such a mixture.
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
    /// Checks that there is one finite weight for each component, and that none is negative.
    /// The components are checked by the calls that use them.
    pub fn new(weights: impl Into<Cow<'a, [f64]>>, components: Gaussians<'a>) -> Result<Self> {
        let weights = weights.into();
        let total = weights::total_or_zero(&weights, components.len(), "weights")?;
        Ok(Self { weights, components, total })
    }

    /// A mixture without components.
    pub fn empty(dim: usize) -> Result<Self> {
        Self::new(Vec::new(), Gaussians::new(dim, Vec::new(), Vec::new())?)
    }

    /// The sum of the mixtures, whose components are joined as by [`Gaussians::concatenate`].
    ///
    /// ```
    /// use gaussgeo::{Gaussians, Mixture, Runtime};
    ///
    /// let runtime = Runtime::new();
    /// let mixture = Mixture::new(&[1.0, 3.0], Gaussians::from_diagonal(2, &[0.0, 1.0, 2.0, 3.0], &[1.0, 1.0])?)?;
    /// let sum = Mixture::concatenate(&[Mixture::empty(2)?, mixture.scaled(&[0.5])?, mixture.select(&[1])?], &runtime)?;
    /// assert_eq!(sum.weights(), [0.5, 1.5, 3.0]);
    /// assert_eq!(sum.marginal(&[1], &runtime)?.components().mean(2), [3.0]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn concatenate(mixtures: &[Mixture], runtime: &Runtime) -> Result<Self> {
        require!(!mixtures.is_empty(), "expected at least one mixture");
        let dim = mixtures[0].dim();
        mixtures.iter().try_for_each(|mixture| mixture.components.require_dim(dim))?;
        runtime.run(|| {
            // The form of an empty one must not decide that of the others.
            let batches = memory::collect(mixtures.iter().map(Mixture::components).filter(|batch| !batch.is_empty()));
            if batches.is_empty() {
                return Self::empty(dim);
            }
            let weights = memory::collect(mixtures.iter().flat_map(Mixture::weights).copied());
            Self::new(weights, Gaussians::concatenate(&batches, runtime)?)
        })
    }

    /// A copy of the chosen components, with their weights.
    pub fn select(&self, indices: &[usize]) -> Result<Mixture<'static>> {
        let components = self.components.select(indices)?;
        Runtime::new().run(|| Mixture::new(memory::collect(indices.iter().map(|&i| self.weights[i])), components))
    }

    /// The same components, with the weights multiplied by one factor, or by one each.
    pub fn scaled(&self, factors: &[f64]) -> Result<Mixture<'_>> {
        let (n, given) = (self.len(), factors.len());
        require!(given == 1 || given == n, "expected one factor, or one for each of {n} components, not {given}");
        let is_allowed = factors.iter().all(|factor| (0.0..f64::INFINITY).contains(factor));
        require!(is_allowed, "expected finite factors that are not negative");
        let products = self.weights.iter().zip(factors.iter().cycle()).map(|(weight, factor)| weight * factor);
        Runtime::new().run(|| Mixture::new(memory::collect(products), self.components.borrowed()))
    }

    /// The weights, as they were given.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The components.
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

    /// The mixture of some of the coordinates, as in [`Gaussians::marginal`].
    pub fn marginal(&self, coordinates: &[usize], runtime: &Runtime) -> Result<Mixture<'static>> {
        runtime.run(|| Mixture::new(memory::copy(&self.weights), self.components.marginal(coordinates, runtime)?))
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

    /// A mixture without weight has no density, and no shares.
    pub(super) fn require_weight(&self, name: impl Display) -> Result<()> {
        let lack = if self.len() == 0 { "is empty" } else { "has only weights of 0" };
        require!(self.total > 0.0, "expected a mixture with a positive total weight, but {name} {lack}");
        Ok(())
    }

    /// Checks the components that count.
    pub(super) fn require_valid(&self, needs: Needs, counts: impl Fn(usize) -> bool) -> Result<()> {
        let valid = Preparer::new(self.dim(), needs)?.validity(&self.components)?;
        diagnose::report(self.components.named("components"), (0..self.len()).filter(|&i| !valid[i] && counts(i)))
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
