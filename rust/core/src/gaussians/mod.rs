//! Gaussians as users hold them.

mod affine;
mod batch;
mod broadcast;
mod form;
mod rounding;

pub use affine::AffineMaps;
pub(crate) use batch::Argument;
pub use batch::Gaussians;
pub use broadcast::broadcast_shapes;
pub use form::Form;
pub use rounding::Rounding;
