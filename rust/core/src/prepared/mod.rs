//! Gaussians in the records that stages read: checked, factorised, and interleaved one to a lane.

pub(crate) mod diagnose;
mod diagonal;
mod factorize;
mod normal;
mod points;
mod preparer;
mod set;

pub(crate) use diagonal::{AxisPair, DiagonalNormal};
pub(crate) use normal::{Needs, Normal, Point};
pub(crate) use points::{as_points, map_points};
pub(crate) use preparer::Preparer;
pub(crate) use set::Set;
