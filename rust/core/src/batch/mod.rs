//! Distances in batch. The drivers know no metric: they see only a [`Kernel`].

mod backlog;
mod climb;
mod drivers;
mod evaluator;
mod first_pass;
mod functions;
mod gather;
mod grid;
mod kernel;
mod measurer;
mod product;
mod tiles;

pub use drivers::condensed_len;
pub(crate) use drivers::{all_pairs, collect, condensed, fill_rows, paired};
pub use functions::{
    cdist, cdist_into, distance, distance_into, fisher_rao_bounds, pdist, pdist_into, square_distances,
};
pub(crate) use gather::{Gatherer, Operand, Reader};
pub(crate) use grid::Grid;
pub(crate) use kernel::{Failure, Kernel, Operands, Outcome};
pub(crate) use measurer::Measurer;
pub(crate) use tiles::{Strip, tiles};
