//! Making, checking, repairing and rewriting batches of Gaussians.

mod embedding;
mod estimate;
mod forms;
mod lift;
mod noise;
mod packed;
mod repair;
mod roots;
mod splat;
mod typical;

pub(crate) use embedding::from_embedding;
pub use embedding::{embed, unembed};
pub use estimate::{SampleOptions, Shrinkage};
pub use packed::PackedOrder;
pub(crate) use repair::regularized;
pub(crate) use roots::{Polar, polar};
pub use splat::QuaternionOrder;
