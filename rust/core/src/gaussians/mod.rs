//! Gaussians as users hold them.

mod batch;
mod broadcast;
mod form;
mod rounding;

pub(crate) use batch::Argument;
pub use batch::Gaussians;
pub use broadcast::broadcast_shapes;
pub use form::Form;
pub use rounding::Rounding;
