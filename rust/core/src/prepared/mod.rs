//! Gaussians in the records that stages read: checked, factorised, and interleaved one to a lane.

pub(crate) mod diagnose;
mod factorize;
mod normal;
mod points;
mod preparer;

pub(crate) use normal::{Needs, Normal, Point};
pub(crate) use points::{as_points, map_points};
pub(crate) use preparer::Preparer;
