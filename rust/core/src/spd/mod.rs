//! Plain symmetric positive definite matrices: their distances, means and functions, on the kernels that the Gaussians use.
//!
//! ```
//! use gaussgeo::{Runtime, spd};
//!
//! let matrices = spd::Matrices::new(2, &[1.0, 0.0, 0.0, 1.0, 4.0, 0.0, 0.0, 0.5])?;
//! let distances = spd::pdist(&matrices, spd::Metric::Hilbert, &Runtime::new())?;
//! assert!((distances[0] - 8.0_f64.ln()).abs() < 1e-12);
//! # Ok::<(), gaussgeo::Error>(())
//! ```

mod averages;
mod distances;
mod functions;
mod isometry;
mod matrices;
mod tangent;

pub use crate::metric::spd::Metric;
pub use averages::{geodesic, mean, means, paired_geodesic};
pub use distances::{cdist, cdist_into, distance, distance_into, pdist, pdist_into};
pub use functions::{expm, logm, powm};
pub use isometry::{Isometric, from_gaussians, to_gaussians};
pub use matrices::{Matrices, is_valid, regularized};
pub use tangent::{from_tangent_features, tangent_features};
