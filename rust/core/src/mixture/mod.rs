//! Gaussian mixtures: their densities, and ways to make them smaller.
//!
//! Results are Cholesky factors, because merging distant or thin components gives
//! covariances that double precision cannot hold.

mod candidates;
mod cdist;
mod cells;
mod compare;
mod component;
mod costs;
mod density;
mod fit;
mod greedy;
mod interpolate;
mod method;
mod model;
mod pair;
mod pixels;
mod pool;
mod quantize;
mod reduce;
mod refine;
mod sample;
mod simplified;
mod simplify;
mod terms;
mod transport;
mod tree;

pub(crate) use candidates::Candidates;
pub use cdist::{Comparison, mixture_cdist};
pub use compare::{Estimate, KlOptions, mixture_ise, mixture_kl};
pub use costs::MergeCost;
pub use fit::{Covariance, Em, FitOptions, Fitted, Points, Summary, fit_mixture, fit_mixtures};
pub use interpolate::mixture_geodesic;
pub use method::Method;
pub use model::Mixture;
pub use quantize::{Quantized, quantize};
pub use reduce::ReduceOptions;
pub use simplified::{DROPPED, Simplified, average_by_label, leaders_by_label};
pub use simplify::SimplifyOptions;
pub use tree::{MergeOptions, MergeSearch, MergeTree};
pub(crate) use tree::{labels_at, merges};
