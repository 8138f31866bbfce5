//! Running out of memory is an error, and not the end of the process.

mod fallible;
mod pages;
mod reserve;

pub(crate) use fallible::{collect, copy, ensure_room, filled, own, require_reserve, reserve, whole_pages, zeros};
pub use reserve::ReserveAllocator;
pub(crate) use reserve::{restock, with_room};
