//! Making, checking, repairing and rewriting batches of Gaussians.

mod embedding;
mod estimate;
mod forms;
mod lift;
mod noise;
mod repair;
mod splat;
mod typical;

pub(crate) use embedding::from_embedding;
pub use embedding::{embed, unembed};
pub use estimate::{SampleOptions, Shrinkage};
pub(crate) use repair::regularized;
pub use splat::QuaternionOrder;
