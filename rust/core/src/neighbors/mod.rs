//! Exact neighbour search.

pub(crate) mod order;
