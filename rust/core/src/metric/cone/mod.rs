//! What the distances in the cone of SPD matrices share: the eigenvalues λ of one matrix relative to the other.
//!
//! For plain matrices the λ are the squared singular values of C. For embedded normals they are those of
//! B = [[C, u], [0, 1]], so Σ + μμᵀ, which would swamp Σ, is never formed.

mod careful;
mod curvature;
mod ends;
mod evidence;
mod gradient;
mod secular;
mod spectrum;

pub(crate) use careful::{careful_logs, transposed_root};
pub(crate) use curvature::hessian;
pub(super) use evidence::{Spectral, leaf_nanoseconds};
pub(super) use gradient::Decomposed;
pub(super) use secular::{largest_root, squared_length_on_axes};
pub(super) use spectrum::{extreme_eigenvalues, hyperbolic, nearest_trusted, squared_length};
