//! Expectation-maximisation on weighted points.

mod em;
mod expectation;
mod functions;
mod maximization;
mod points;
mod seeds;
mod sums;
mod widths;

pub use em::{Covariance, Em, FitOptions};
pub(super) use expectation::{Expectation, Wanted};
pub use functions::{Fitted, fit_mixture, fit_mixtures};
pub(super) use maximization::maximize_full;
pub use points::{Points, Summary};
pub(super) use sums::Sums;
