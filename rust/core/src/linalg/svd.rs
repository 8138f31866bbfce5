//! The singular value decomposition, and what is made from it.

use super::jacobi::orthogonalize_rows;
use super::judge::Enough;
use super::matrix::{Matrix, View};
use super::product::{gram, product};
use super::rounding::NEGLIGIBLE_SQUARE;
use super::symmetric::dense_eigen;
use super::symmetric_qr::eigen_in_lanes;
use super::vector::{Vector, dot, sum};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// From this size on, a symmetric eigenproblem costs less than the sweeps that it saves.
const HEAD_START_FROM: usize = 12;
/// Mixing rows whose squares differ by this much costs the short ones a digit and a half.
const UNEQUAL_SQUARES: f64 = 1e3;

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

    /// A power of two for a matrix with this squared norm, after which the squares of its least values cannot underflow.
    #[inline(always)]
    pub fn safe_scale(norm_squared: V) -> V {
        norm_squared.max(1e-300).sqrt_scale() * 2f64.powi(100)
    }
}

/// `values` begins as zeros.
#[simd]
fn decompose<V: Real, D: Dim>(left: &mut Matrix<V, D>, values: &mut Vector<V, D>, right: &mut Matrix<V, D>) {
    if const { !V::DENSE && !D::FIXED } && left.d.get() >= HEAD_START_FROM {
        turn_to_eigenvectors(left, right);
    }
    let squares = orthogonalize_rows(left, values, Some(right), V::Mask::splat(true), Enough::EXACT);
    *values = squares.map(|square| square.le(NEGLIGIBLE_SQUARE).select(V::zero(), square.sqrt()));
    let reciprocals = values.map(|value| value.eq(0.0).select(V::zero(), value.recip()));
    left.update(|i, _, value| value * reciprocals[i]);
}

/// The eigenvectors of the rows' inner products do nearly all of Jacobi's work at once. `follower` is the identity.
#[inline(always)]
fn turn_to_eigenvectors<V: Real, D: Dim>(rows: &mut Matrix<V, D>, follower: &mut Matrix<V, D>) {
    let squares = Vector::from_fn(rows.d, |i| rows.view().row_norm_squared(i));
    let comparable =
        squares.largest().lt(squares.smallest() * UNEQUAL_SQUARES) & squares.smallest().gt(NEGLIGIBLE_SQUARE);
    if comparable.any() {
        let (_, vectors, found) = by_reflections(&gram(rows.view()));
        let turning = comparable & found;
        let turned = product(vectors.view(), rows.view());
        rows.replace(turning, &turned);
        follower.replace(turning, &vectors);
    }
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

/// The eigenvalues of a symmetric matrix, and its eigenvectors as rows, from its lower half.
#[simd]
#[inline(never)]
pub(crate) fn symmetric_eigen<V: Real, D: Dim>(a: Matrix<V, D>) -> (Vector<V, D>, Matrix<V, D>) {
    let (mut values, mut vectors, found) = by_reflections(&a);
    if (!found).any() {
        let a = Matrix::from_fn(a.d, |i, j| a[(i.max(j), i.min(j))]);
        // Shifted to be positive definite, the matrix has its eigenvectors as singular vectors.
        let shift = a.view().norm_squared().sqrt() * 2.0;
        let shifted = Matrix::from_fn(a.d, |i, j| if i == j { a[(i, j)] + shift } else { a[(i, j)] });
        let rotated = Svd::new(shifted.t()).right;
        let images = product(rotated.view(), a.view());
        values.replace(!found, &Vector::from_fn(a.d, |i| dot(images.row(i), rotated.row(i))));
        vectors.replace(!found, &rotated);
    }
    (values, vectors)
}

/// The same through the tridiagonal form, and the lanes in which it was found that way.
#[inline(always)]
fn by_reflections<V: Real, D: Dim>(a: &Matrix<V, D>) -> (Vector<V, D>, Matrix<V, D>, V::Mask) {
    let below = sum(
        0..a.d.get(),
        #[inline(always)]
        |i| sum(0..i, |j| a[(i, j)].abs()),
    );
    let size = below + sum(0..a.d.get(), |i| a[(i, i)].abs());
    let (coupled, scale) = (below.gt(size * NEARLY_DIAGONAL), size.unit_scale());
    if coupled.any() {
        let scaled = Matrix::lower_from_fn(a.d, |i, j| a[(i, j)] * scale);
        let found = if const { V::DENSE } { dense_eigen(scaled) } else { Some(eigen_in_lanes(scaled)) };
        if let Some((values, vectors)) = found {
            return (values.map(|value| value / scale), vectors, coupled & values.norm_squared().is_finite());
        }
    }
    (Vector::unset(a.d), Matrix::unset(a.d), V::Mask::splat(false))
}
