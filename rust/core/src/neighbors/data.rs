//! The Gaussians that are searched.

use crate::Error;
use crate::batch::{Failure, Kernel};
use crate::metric::Definition;
use crate::prepared::Normal;
use crate::stage::Blocks;

pub(super) struct Data {
    pub metric: &'static Definition,
    pub kernel: Kernel,
    pub screen: Option<Kernel>,
    /// In the order of the tree.
    pub prepared: Blocks<Normal>,
    /// The index that the caller knows each by.
    pub order: Vec<usize>,
}

impl Data {
    pub fn failed(&self, failure: &Failure, query: usize) -> Error {
        failure.at((query, self.order[failure.pair.1]))
    }
}
