//! The same kernels on one row-major matrix of plain doubles, for code that is compiled once.

use super::cholesky::cholesky;
use super::lq::factor_and_rotation;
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

/// The lower triangular L = FQ and the orthogonal Q, if F is finite.
pub(crate) fn factor_and_rotation_of(f: &[f64], size: usize) -> Option<(Vec<f64>, Vec<f64>)> {
    let mut factor = run(Operation::Triangularize, f, size)?;
    let rotation = memory::copy(&factor[size * size..]);
    factor.truncate(size * size);
    Some((factor, rotation))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Cholesky,
    Invert,
    Triangularize,
}

/// The matrices of the result, one after another.
fn run(operation: Operation, given: &[f64], size: usize) -> Option<Vec<f64>> {
    // A level that cannot be had has already failed the call, when its Gaussians were prepared.
    Backend::new(DENSE_FROM).ok()?.visit::<Operation>()(operation, given, size)
}

impl Visitor for Operation {
    type Output = fn(Self, &[f64], usize) -> Option<Vec<f64>>;
    const FIXED_UP_TO: usize = 0;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |operation, given, size| {
            if const { V::DENSE } {
                let is_read = |i: usize, j: usize| j <= i || operation == Self::Triangularize;
                let entry = |i: usize, j: usize| V::splat(if is_read(i, j) { given[i * size + j] } else { 0.0 });
                apply(Matrix::from_fn(D::new(size), entry), operation)
            } else {
                unreachable!("one matrix runs on the dense back end")
            }
        }
    }
}

#[simd]
fn apply<V: Real, D: Dim>(mut matrix: Matrix<V, D>, operation: Operation) -> Option<Vec<f64>> {
    let mut rotation = None;
    match operation {
        Operation::Cholesky => cholesky(&mut matrix).any().then_some(())?,
        Operation::Invert => matrix = invert_lower(matrix.lower()),
        Operation::Triangularize => {
            let found = factor_and_rotation(matrix.view());
            (matrix, rotation) = (found.0, Some(found.1));
        }
    }
    let n = matrix.d.get();
    let mut values: Vec<f64> = memory::zeros(n * n * (1 + usize::from(rotation.is_some())));
    for (i, row) in values.chunks_mut(n).enumerate() {
        match &rotation {
            Some(rotation) if i >= n => row.copy_from_slice(as_scalars(rotation.row(i - n))),
            _ => row[..=i].copy_from_slice(as_scalars(&matrix.row(i)[..=i])),
        }
    }
    values.iter().all(|value| value.is_finite()).then_some(values)
}
