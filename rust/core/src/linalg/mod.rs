//! Square matrices of lanes, and the decompositions that the metrics need.
//!
//! No result in a lane depends on another lane: an iteration freezes the lanes that have converged, and gives NaN to
//! those that reach its cap.
//!
//! | Eigensolver | Gives | Serves |
//! |---|---|---|
//! | `householder`, `tridiagonal` | The tridiagonal form, on which the next four work | Every fast stage that needs a spectrum |
//! | `extremes` | The two ends of the spectrum, by Laguerre's iteration | `hilbert`, and the SPD distances like it |
//! | `magnitudes` | Σ log²λ, from the characteristic polynomial | `calvo_oller`, `riemann` |
//! | `nuclear` | Σ √λ, from the same | `wasserstein` |
//! | `spectrum` | All eigenvalues, by QR | Those two sums, at sizes where the polynomial does not pay |
//! | `quadrature` | The same QR with one row of the eigenvectors: spectral measures and Gauss rules | Fisher-Rao from d = 7 |
//! | `radicals` | The roots of cubics and quartics, to ten digits | Starts for `extremes`, `spectrum` and `eigenvectors` |
//! | `jacobi`, `svd` | Singular values to full relative accuracy, with their vectors | Careful stages, Fisher-Rao, geodesics |
//! | `symmetric_qr` | Eigenvectors, by QR with explicit shifts | Gradients, through `symmetric_eigen`; a start for `svd` |
//! | `eigenvectors` | Eigenvectors at size 3, by formula | A start for `jacobi` |
//!
//! The dense back end has these too:
//!
//! | Eigensolver | Gives | Serves |
//! |---|---|---|
//! | `lanczos` | The largest eigenvalue, from products with vectors | `hilbert`, and the SPD distances like it |
//! | `golub_kahan`, `bidiagonal`, `integrals` | Σ log²λ and Σ √λ, from smooth counts of the eigenvalues | `calvo_oller`, `riemann`, `wasserstein` |
//! | `symmetric` | Eigenvectors, by that QR or by faer's divide and conquer | `block_jacobi`, `symmetric_eigen` |
//! | `block_jacobi` | What `jacobi` gives, mostly by matrix products | The same as `jacobi` |

mod absorb;
mod apply;
mod bidiagonal;
mod block_jacobi;
mod characteristic;
mod cholesky;
mod dense;
mod eigenvectors;
mod eliminate;
mod extremes;
mod golub_kahan;
mod householder;
mod integrals;
mod jacobi;
mod judge;
mod lanczos;
mod lq;
mod magnitudes;
mod matrix;
mod nuclear;
mod packing;
mod permutation;
mod pivoted;
mod plain;
mod product;
mod quadrature;
mod radicals;
mod reflector;
mod rotation;
mod rounding;
mod rows;
mod spectrum;
mod svd;
mod symmetric;
mod symmetric_qr;
mod table;
#[cfg(test)]
mod tests;
mod triangular;
mod triangularize;
mod tridiagonal;
mod vector;

pub(crate) use absorb::{absorb, add_roots};
pub(crate) use cholesky::cholesky;
pub(crate) use eliminate::eliminate;
pub(crate) use extremes::Extremes;
pub(crate) use integrals::dense_nuclear_norm;
pub(crate) use jacobi::orthogonalize_rows;
pub(crate) use judge::Enough;
pub(crate) use lanczos::largest_eigenvalue;
pub(crate) use lq::factor_and_rotation;
pub(crate) use magnitudes::sum_of_squared_logs;
pub(crate) use matrix::{Matrix, View};
pub(crate) use nuclear::{NuclearNorm, nuclear_norm};
pub(crate) use permutation::Permutation;
pub(crate) use pivoted::Remainder;
pub(crate) use plain::{cholesky_of, factor_and_rotation_of, inverse_of_lower};
pub(crate) use product::{gram, gram_of_product, product, tile};
pub(crate) use quadrature::Rule;
pub(crate) use reflector::Reflector;
pub(crate) use rounding::ROUNDING;
pub(crate) use rows::{all_finite, gram_of_columns, multiply_matrices, multiply_rows};
pub(crate) use svd::{Svd, symmetric_eigen, weighted_outer_products};
pub(crate) use triangular::{invert_lower, solve_lower, solve_lower_transposed};
pub(crate) use triangularize::triangularize;
pub(crate) use tridiagonal::Tridiagonal;
pub(crate) use vector::{Vector, dot, least, sum};
