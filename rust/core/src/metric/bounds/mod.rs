//! Lower bounds on the distance from a query, to a Gaussian or to all those in a region.
//!
//! A metric may give them in any unit that grows with its distance, as long as its [`Reach`] is in that unit too.

mod evidence;
mod reach;
mod records;
mod stages;

pub(super) use evidence::{Evidence, each_axis, log_scale, screen_then_measure};
pub(crate) use reach::Reach;
pub(super) use reach::{ABSOLUTE_ROUNDING, SLACK, safe};
pub(crate) use records::{PIVOTS, Region, Shell, ToPivots};
pub(crate) use stages::Bounds;
pub(super) use stages::LowerBound;
