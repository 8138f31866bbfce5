//! All pairs of two prepared sets, a tile at a time, by the fastest means.

use super::kernel::{Kernel, Outcome};
use super::measurer::Measurer;
use super::product::{self, Product, Table};
use super::tiles::Strip;
use crate::metric::product::Side;
use crate::prepared::Set;

pub(crate) struct Grid<'a> {
    kernel: &'a Kernel,
    sets: [&'a Set; 2],
    product: Option<Product<'a>>,
    /// The features of a whole set, if they are worth keeping. Otherwise each tile makes its own.
    tables: [Option<Table>; 2],
}

impl<'a> Grid<'a> {
    pub fn new(kernel: &'a Kernel, rows: &'a Set, columns: &'a Set) -> Self {
        let sets = [rows, columns];
        let product = product::pays(kernel, rows.len(), columns.len()).then(|| Product::new(kernel, sets)).flatten();
        let table = |set: &Set, side, revisited: bool| {
            // The full features of a long, compact set would undo what it saves.
            let affordable = kernel.is_diagonal() || matches!(set, Set::Full(_)) || set.len() <= product::TILE.1;
            product.as_ref().filter(|_| revisited && affordable).map(|product| product.table(set, 0..set.len(), side))
        };
        let tables = [
            table(rows, Side::First, columns.len() > product::TILE.1),
            table(columns, Side::Second, rows.len() > product::TILE.0),
        ];
        Self { kernel, sets, product, tables }
    }

    /// Roughly what a pair takes in a large grid.
    pub fn nanoseconds(kernel: &Kernel) -> f64 {
        if !product::pays(kernel, usize::MAX, usize::MAX) {
            return kernel.nanoseconds();
        }
        let d = kernel.dim() as f64;
        0.5 + if kernel.is_diagonal() { d / 20.0 } else { d * d / 40.0 }
    }

    /// The rows and columns of a tile.
    pub fn tile_shape(&self) -> (usize, usize) {
        let (height, width) = if self.product.is_some() { product::TILE } else { self.kernel.tile_shape() };
        (height * (width / self.sets[1].len().max(1)).max(1), width)
    }

    /// The strips are of consecutive rows, and end in the same column.
    pub fn fill(&self, strips: &mut [Strip]) -> Outcome {
        let [rows, columns] = self.sets;
        let Some(product) = &self.product else { return Measurer::new(self.kernel).fill(rows, columns, false, strips) };
        let (mut own_left, mut own_right) = (None, None);
        let left = self.tables[0].as_ref().unwrap_or_else(|| {
            own_left.insert(product.table(rows, strips[0].row..strips[0].row + strips.len(), Side::First))
        });
        let right = self.tables[1].as_ref().unwrap_or_else(|| {
            own_right.insert(product.table(columns, strips[0].first_column..strips[0].end_column(), Side::Second))
        });
        product.fill(self.sets, [left, right], strips)
    }
}
