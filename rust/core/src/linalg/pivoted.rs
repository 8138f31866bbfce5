//! What is left of a symmetric matrix while a pivoted factorisation takes columns out of it.

use faer::{MatMut, MatRef};

use super::dense;
use crate::memory;

/// The latest columns are held back, and taken out together in one product.
pub(crate) struct Remainder {
    size: usize,
    /// Row-major. Only the part below the diagonal is kept up.
    lower: Vec<f64>,
    diagonal: Vec<f64>,
    held_back: Vec<f64>,
}

impl Remainder {
    /// `entry` is asked for the lower half.
    pub fn new(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut lower: Vec<f64> = memory::zeros(size * size);
        for (i, row) in lower.chunks_mut(size).enumerate() {
            row[..i].iter_mut().enumerate().for_each(|(j, value)| *value = entry(i, j));
        }
        Self { size, lower, diagonal: (0..size).map(|i| entry(i, i)).collect(), held_back: Vec::new() }
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    pub fn column(&self, j: usize) -> Vec<f64> {
        let mut column: Vec<f64> = (0..self.size).map(|i| self.lower[i.max(j) * self.size + i.min(j)]).collect();
        for held in self.held_back.chunks(self.size) {
            let factor = held[j];
            column.iter_mut().zip(held).for_each(|(entry, other)| *entry -= factor * other);
        }
        column[j] = self.diagonal[j];
        column
    }

    /// Subtracts ccᵀ.
    pub fn take_out(&mut self, c: &[f64]) {
        self.diagonal.iter_mut().zip(c).for_each(|(entry, c)| *entry -= c * c);
        self.held_back.extend(c);
        if self.held_back.len() == dense::PANEL * self.size {
            self.catch_up();
        }
    }

    /// The largest magnitude of an entry, or NaN if there is one.
    pub fn largest(mut self) -> f64 {
        self.catch_up();
        let below = self.lower.chunks(self.size).enumerate().flat_map(|(i, row)| &row[..i]);
        below.chain(&self.diagonal).map(|entry| entry.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
    }

    fn catch_up(&mut self) {
        let columns = MatRef::from_column_major_slice(&self.held_back, self.size, self.held_back.len() / self.size);
        dense::subtract_gram(MatMut::from_row_major_slice_mut(&mut self.lower, self.size, self.size), columns);
        self.held_back.clear();
    }
}
