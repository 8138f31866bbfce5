//! Making, checking, repairing and rewriting batches of Gaussians.

mod embedding;
mod estimate;
mod forms;
mod repair;
mod splat;

pub use embedding::{embed, unembed};
pub use estimate::Shrinkage;
pub use splat::QuaternionOrder;
