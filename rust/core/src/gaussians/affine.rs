//! Batches of affine maps.

use std::borrow::Cow;

use super::broadcast::Broadcast;
use crate::Result;
use crate::error::require;

/// Maps x → Ax + b, where each A is row-major, with `rows` rows of `columns` entries.
#[derive(Clone, Debug)]
pub struct AffineMaps<'a> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) len: usize,
    matrices: Cow<'a, [f64]>,
    shifts: Cow<'a, [f64]>,
    matrix_broadcast: Broadcast,
    shift_broadcast: Broadcast,
}

impl<'a> AffineMaps<'a> {
    /// From `n × rows × columns` and `n × rows` values. Either may instead hold one item that all share.
    pub fn new(
        (rows, columns): (usize, usize),
        matrices: impl Into<Cow<'a, [f64]>>,
        shifts: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        let (matrices, shifts) = (matrices.into(), shifts.into());
        let matrix_count = matrices.len() / rows.max(1) / columns.max(1);
        let shift_count = shifts.len() / rows.max(1);
        let len = if shift_count == 1 { matrix_count } else { shift_count };
        Self::broadcast((rows, columns), (matrices, &[matrix_count]), (shifts, &[shift_count]), &[len])
    }

    /// As [`Gaussians::broadcast`](crate::Gaussians::broadcast).
    pub fn broadcast(
        (rows, columns): (usize, usize),
        (matrices, matrix_shape): (impl Into<Cow<'a, [f64]>>, &[usize]),
        (shifts, shift_shape): (impl Into<Cow<'a, [f64]>>, &[usize]),
        shape: &[usize],
    ) -> Result<Self> {
        let (matrices, shifts) = (matrices.into(), shifts.into());
        let size = |shape: &[usize], item: usize| shape.iter().fold(item, |size, &extent| size.saturating_mul(extent));
        require!(rows > 0 && columns > 0, "expected a map with at least one row and one column");
        require!(
            matrices.len() == size(matrix_shape, rows.saturating_mul(columns))
                && shifts.len() == size(shift_shape, rows),
            "expected whole {rows}×{columns} matrices and shifts of length {rows}, not {} and {} values",
            matrices.len(),
            shifts.len()
        );
        require!(matrices.iter().all(|x| x.is_finite()), "expected a matrix without NaN or infinity");
        require!(shifts.iter().all(|x| x.is_finite()), "expected a shift without NaN or infinity");
        Ok(Self {
            rows,
            columns,
            len: size(shape, 1),
            matrix_broadcast: Broadcast::new(matrix_shape, shape)?,
            shift_broadcast: Broadcast::new(shift_shape, shape)?,
            matrices,
            shifts,
        })
    }

    pub(crate) fn share_a_matrix(&self) -> bool {
        self.matrices.len() == self.rows * self.columns
    }

    /// A and b at a position of the batch that the maps are paired with.
    #[inline]
    pub(crate) fn at(&self, position: usize) -> (&[f64], &[f64]) {
        let position = if self.len == 1 { 0 } else { position };
        let size = self.rows * self.columns;
        (
            &self.matrices[self.matrix_broadcast.source(position) * size..][..size],
            &self.shifts[self.shift_broadcast.source(position) * self.rows..][..self.rows],
        )
    }
}
