//! Gaussians in the layout that kernels read: checked, factorised, and interleaved one to a lane.
//!
//! A *block* holds one record for each lane. A record is a row of *slots*, and the lanes of a slot are adjacent.

mod blocks;
pub(crate) mod diagnose;
mod factorize;
mod preparer;
mod record;
mod stage;

pub(crate) use blocks::{Blocks, copy_lane};
pub(crate) use factorize::ASYMMETRY;
pub(crate) use preparer::Preparer;
pub(crate) use record::{Layout, Needs, Normal, Point};
pub(crate) use stage::{Routine, Stage};
