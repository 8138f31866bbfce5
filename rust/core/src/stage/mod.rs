//! The bridge from formulas that are generic over lanes to code that is compiled once.
//!
//! A *record* is a row of *slots* that its fields divide. A *block* holds one record for each lane, and the lanes of a
//! slot are adjacent. A *stage* computes one record from one or two others.

mod blocks;
mod driver;
mod field;
mod lane;
pub(crate) mod parts;
mod record;
mod routine;

pub(crate) use blocks::{Blocks, Rows, Source};
pub(crate) use driver::{Driver, sum_in_order};
pub(crate) use field::{Field, Kind, Layout, Record, triangle};
pub(crate) use lane::Lane;
pub(crate) use record::{In, Many, Nothing, Out, Value, record};
pub(crate) use routine::{Routine, Stage};
