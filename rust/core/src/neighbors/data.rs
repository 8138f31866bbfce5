//! The Gaussians that are searched.

use crate::batch::{Failure, Kernel, Operands};
use crate::metric::Definition;
use crate::prepared::{Preparer, Set};
use crate::{Error, Form, Gaussians, Result};

pub(super) struct Data {
    pub metric: &'static Definition,
    /// For full records, which the bounds read, and queries that are not diagonal are measured on.
    pub preparer: Preparer,
    /// In the order of the tree.
    pub prepared: Set,
    /// The index that the caller knows each by.
    pub order: Vec<usize>,
}

impl Data {
    pub fn kernel_for(&self, queries: &Gaussians) -> Result<Kernel> {
        let diagonal = matches!(self.prepared, Set::Diagonal(_)) && queries.form() == Form::Diagonal;
        Kernel::new(&self.metric.value, Operands { dim: queries.dim(), diagonal })
    }

    pub fn failed(&self, failure: &Failure, query: usize) -> Error {
        failure.at((query, self.order[failure.pair.1]))
    }
}
