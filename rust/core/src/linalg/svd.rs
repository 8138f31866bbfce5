//! The singular value decomposition, and what is made from it.

use super::jacobi::orthogonalize_rows;
use super::judge::Enough;
use super::matrix::{Matrix, View};
use super::product::product;
use super::rounding::NEGLIGIBLE_SQUARE;
use super::symmetric::dense_eigen;
use super::vector::{Vector, dot, sum};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// A = U diag(values) Vᵀ. The singular vectors are the rows of `left` and `right`.
pub(crate) struct Svd<V: Real, D: Dim> {
    /// A vector that belongs to a zero singular value is zero.
    pub left: Matrix<V, D>,
    pub values: Vector<V, D>,
    pub right: Matrix<V, D>,
}

impl<V: Real, D: Dim> Svd<V, D> {
    /// Accurate however the columns of A are scaled.
    #[inline(always)]
    pub fn new(a: View<V, D>) -> Self {
        let mut svd = Self { left: a.t().to_matrix(), values: Vector::zeros(a.d), right: Matrix::identity(a.d) };
        decompose(&mut svd.left, &mut svd.values, &mut svd.right);
        svd
    }
}

/// `values` begins as zeros.
#[simd]
fn decompose<V: Real, D: Dim>(left: &mut Matrix<V, D>, values: &mut Vector<V, D>, right: &mut Matrix<V, D>) {
    let squares = orthogonalize_rows(left, values, Some(right), V::Mask::splat(true), Enough::EXACT);
    *values = squares.map(|square| square.le(NEGLIGIBLE_SQUARE).select(V::zero(), square.sqrt()));
    let reciprocals = values.map(|value| value.eq(0.0).select(V::zero(), value.recip()));
    left.update(|i, _, value| value * reciprocals[i]);
}

/// Σ weightᵢ xᵢyᵢᵀ over the rows of `x` and `y`. With singular vectors as the rows, it makes any matrix function.
#[simd]
pub(crate) fn weighted_outer_products<V: Real, D: Dim>(
    x: &Matrix<V, D>,
    weights: &[V],
    y: &Matrix<V, D>,
) -> Matrix<V, D> {
    product(x.t(), Matrix::from_fn(y.d, |i, j| weights[i] * y[(i, j)]).view())
}

/// With less than this share of a matrix off its diagonal, rotations keep the tiny entries of the eigenvectors, which
/// reflections would swamp with rounding.
const NEARLY_DIAGONAL: f64 = 1e-8;

/// The eigenvalues of a symmetric matrix, and its eigenvectors as rows.
#[simd]
#[inline(never)]
pub(crate) fn symmetric_eigen<V: Real, D: Dim>(a: Matrix<V, D>) -> (Vector<V, D>, Matrix<V, D>) {
    if const { V::DENSE } {
        let below = sum(0..a.d.get(), |i| sum(0..i, |j| a[(i, j)].abs()));
        let size = below + sum(0..a.d.get(), |i| a[(i, i)].abs());
        let scale = size.unit_scale();
        if below.gt(size * NEARLY_DIAGONAL).any()
            && let Some((values, vectors)) = dense_eigen(Matrix::lower_from_fn(a.d, |i, j| a[(i, j)] * scale))
        {
            return (values.map(|value| value / scale), vectors);
        }
    }
    // Shifted to be positive definite, the matrix has its eigenvectors as singular vectors.
    let shift = a.view().norm_squared().sqrt() * 2.0;
    let vectors = Svd::new(Matrix::from_fn(a.d, |i, j| if i == j { a[(i, j)] + shift } else { a[(i, j)] }).t()).right;
    let images = product(vectors.view(), a.view());
    (Vector::from_fn(a.d, |i| dot(images.row(i), vectors.row(i))), vectors)
}
