//! Square matrices of lanes, and the decompositions that the metrics need.
//!
//! No result in a lane depends on another lane: an iteration freezes the lanes that have converged, and gives NaN to
//! those that reach its cap.

mod characteristic;
mod cholesky;
mod dense;
mod eigenvectors;
mod eliminate;
mod extremes;
mod householder;
mod jacobi;
mod magnitudes;
mod matrix;
mod nuclear;
mod product;
mod radicals;
mod spectrum;
mod table;
mod triangularize;
mod tridiagonal;
mod vector;

pub(crate) use cholesky::{cholesky, invert_lower, solve_lower_transposed};
pub(crate) use dense::multiply_rows;
pub(crate) use eliminate::eliminate;
pub(crate) use extremes::Extremes;
pub(crate) use jacobi::{Enough, Svd, orthogonalize_rows, symmetric_eigen, weighted_outer_products};
pub(crate) use magnitudes::sum_of_squared_logs;
pub(crate) use matrix::{Matrix, View};
pub(crate) use nuclear::{NuclearNorm, nuclear_norm};
pub(crate) use product::{gram, gram_of_product, product};
pub(crate) use triangularize::triangularize;
pub(crate) use tridiagonal::Tridiagonal;
pub(crate) use vector::{Vector, dot, least, sum};

/// The rounding error of one operation, at most.
pub(crate) const ROUNDING: f64 = f64::EPSILON / 2.0;
/// A sum of squares below this may have lost digits to underflow, and counts as zero.
pub(crate) const NEGLIGIBLE_SQUARE: f64 = 1e-280;
