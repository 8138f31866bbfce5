//! Exact neighbour search: a tree with lower bounds where those prune, and a tiled scan where they do not.

mod arrange;
mod data;
mod found;
mod index;
mod results;
mod search;
mod tree;

pub use index::{NeighborIndex, nearest};
pub use results::Neighbors;
