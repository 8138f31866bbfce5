//! Gradients of distances, with respect to the arrays that were given.

mod diagonal;
mod full;
mod functions;
mod paired;
mod route;
mod sums;

pub use functions::{GradientOptions, cdist_gradient, distance_and_gradient};
pub use route::Gradient;
