//! Curves between Gaussians, and the exponential and logarithm of the Fisher-Rao metric.

mod curve;
mod drift;
mod ends;
mod length;
mod lifted;
mod local;
mod path;
mod points;
mod tangent;
mod tracer;
mod velocity;

pub use curve::Curve;
pub use length::jeffreys_length;
pub use points::{exp, geodesic, paired_geodesic};
pub use tangent::Tangents;
pub use velocity::{log, norm};
