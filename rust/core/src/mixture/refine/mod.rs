//! Moving the components of a reduced mixture to where its error is least.

mod cell;
mod cloud;
mod descent;
mod divergence;
mod lattice;
mod sampled;
mod search;
mod squared_error;
mod whole;

pub(super) use cell::Candidate;
pub(super) use descent::Limits;
pub(super) use whole::refine;
