//! All pairs of two prepared sets, a tile at a time, by the fastest means.

use super::evaluator::Evaluator;
use super::kernel::{Kernel, Outcome};
use super::product::{self, Product};
use super::tiles::Strip;
use crate::Result;
use crate::prepared::Normal;
use crate::stage::Blocks;

pub(crate) struct Grid<'a> {
    kernel: &'a Kernel,
    rows: &'a Blocks<Normal>,
    columns: &'a Blocks<Normal>,
    product: Option<Product<'a>>,
}

impl<'a> Grid<'a> {
    pub fn new(kernel: &'a Kernel, rows: &'a Blocks<Normal>, columns: &'a Blocks<Normal>) -> Result<Self> {
        let factors = kernel.measure.product.as_ref().filter(|_| product::pays(kernel, rows.len, columns.len));
        let product = factors.map(|factors| Product::new(kernel, factors, [rows, columns]));
        Ok(Self { kernel, rows, columns, product: product.transpose()? })
    }

    /// Roughly what a pair takes in a large grid.
    pub fn nanoseconds(kernel: &Kernel) -> f64 {
        let d = kernel.preparer.backend.dim as f64;
        if product::pays(kernel, usize::MAX, usize::MAX) { 0.5 + d * d / 40.0 } else { kernel.nanoseconds() }
    }

    /// The rows and columns of a tile.
    pub fn tile_shape(&self) -> (usize, usize) {
        let (height, width) = if self.product.is_some() { product::TILE } else { self.kernel.tile_shape() };
        (height * (width / self.columns.len.max(1)).max(1), width)
    }

    /// The strips are of consecutive rows, and end in the same column.
    pub fn fill(&self, strips: &mut [Strip]) -> Outcome {
        match &self.product {
            Some(product) => product.fill(strips),
            None => Evaluator::new(self.kernel).fill(self.rows, self.columns, false, strips),
        }
    }
}
