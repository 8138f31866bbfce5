//! The same kernels on one row-major matrix of plain doubles, for code that is compiled once.

use super::cholesky::cholesky;
use super::matrix::Matrix;
use super::triangular::invert_lower;
use crate::memory;
use crate::simd::{Backend, DENSE_FROM, Dim, Mask, Real, Visitor, as_scalars, simd};

/// The L with LLᵀ = A, from the lower half of A, if that is positive definite.
pub(crate) fn cholesky_of(a: &[f64], size: usize) -> Option<Vec<f64>> {
    run(Operation::Cholesky, a, size)
}

/// The inverse of a lower triangular matrix, if it has one.
pub(crate) fn inverse_of_lower(l: &[f64], size: usize) -> Option<Vec<f64>> {
    run(Operation::Invert, l, size)
}

#[derive(Clone, Copy)]
enum Operation {
    Cholesky,
    Invert,
}

fn run(operation: Operation, lower: &[f64], size: usize) -> Option<Vec<f64>> {
    // A level that cannot be had has already failed the call, when its Gaussians were prepared.
    Backend::new(DENSE_FROM).ok()?.visit::<Operation>()(operation, lower, size)
}

impl Visitor for Operation {
    type Output = fn(Self, &[f64], usize) -> Option<Vec<f64>>;
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |operation, lower, size| {
            if const { V::DENSE } {
                apply(Matrix::lower_from_fn(D::new(size), |i, j| V::splat(lower[i * size + j])), operation)
            } else {
                unreachable!("one matrix runs on the dense back end")
            }
        }
    }
}

#[simd]
fn apply<V: Real, D: Dim>(mut matrix: Matrix<V, D>, operation: Operation) -> Option<Vec<f64>> {
    match operation {
        Operation::Cholesky => cholesky(&mut matrix).any().then_some(())?,
        Operation::Invert => matrix = invert_lower(matrix.lower()),
    }
    let n = matrix.d.get();
    let mut values: Vec<f64> = memory::zeros(n * n);
    for (i, row) in values.chunks_mut(n).enumerate() {
        row[..=i].copy_from_slice(as_scalars(&matrix.row(i)[..=i]));
    }
    values.iter().all(|value| value.is_finite()).then_some(values)
}
