//! A head start for Jacobi's rotations: the eigenvectors of the rows' inner products do nearly all their work at once.

use super::matrix::Matrix;
use super::product::{gram, product};
use super::radicals::isolated_root_of_cubic;
use super::reflector::Reflector;
use super::rotation::{orthogonalizing, rotate};
use super::rounding::NEGLIGIBLE_SQUARE;
use super::vector::{Vector, cross, dot};
use crate::simd::{Dim, Mask, Real};

/// Mixing rows whose squares differ by more than this would cost the short ones over five digits.
pub(super) const UNEQUAL_SQUARES: f64 = 1e10;
/// With a larger scale, the inner products have lost digits to underflow.
const LARGEST_SCALE: f64 = 1e190;

/// The lower half of the matrix of inner products.
#[inline(always)]
pub(super) fn inner_products<V: Real, D: Dim>(rows: &Matrix<V, D>, last_column: &[V], scale: V) -> Matrix<V, D> {
    let mut inner = gram(rows.view());
    for i in 0..rows.d.get() {
        for (entry, &other) in inner.row_mut(i)[..i + 1].iter_mut().zip(last_column) {
            *entry = entry.add_product(last_column[i], other) * scale;
        }
    }
    inner
}

/// For three rows. It leaves rows alone that are orthogonal to within `cosine`, or so unequal that mixing them would lose digits.
/// `unit_scale` brings their squares near 1.
#[inline(always)]
pub(super) fn rotate_to_eigenvectors<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &mut Vector<V, D>,
    follower: Option<&mut Matrix<V, D>>,
    unit_scale: V,
    lanes: V::Mask,
    cosine: f64,
) {
    let d = rows.d;
    let inner = inner_products(rows, last_column, unit_scale);
    let squares = Vector::from_fn(d, |i| inner[(i, i)]);
    let mut oblique = V::Mask::splat(false);
    let comparable = (squares.smallest() * UNEQUAL_SQUARES).gt(squares.largest()) & unit_scale.lt(LARGEST_SCALE);
    for i in 0..d.get() {
        for j in 0..i {
            oblique = oblique | inner[(i, j)].square().gt(squares[i] * squares[j] * cosine.powi(2));
        }
    }
    let turning = lanes & comparable & oblique;
    if !turning.any() {
        return;
    }
    let found = of_three(&inner);
    let vectors = Matrix::from_fn(d, |i, j| turning.select(found[i][j], V::splat(f64::from(i == j))));
    *rows = product(vectors.view(), rows.view());
    *last_column = vectors.view().apply(last_column);
    if let Some(follower) = follower {
        *follower = product(vectors.view(), follower.view());
    }
}

/// Orthonormal rows that are eigenvectors to about nine digits, from the lower half of a 3×3 matrix.
#[inline(always)]
fn of_three<V: Real, D: Dim>(a: &Matrix<V, D>) -> [[V; 3]; 3] {
    let mean = (a[(0, 0)] + a[(1, 1)] + a[(2, 2)]) * (1.0 / 3.0);
    let centred = [
        [a[(0, 0)] - mean, a[(1, 0)], a[(2, 0)]],
        [a[(1, 0)], a[(1, 1)] - mean, a[(2, 1)]],
        [a[(2, 0)], a[(2, 1)], a[(2, 2)] - mean],
    ];
    let [mut first, mut second, isolated] = reflection_to_last_axis(isolated_eigenvector(centred));
    let (image, other_image) = (apply(&centred, &first), apply(&centred, &second));
    let coupling = dot(&first, &other_image);
    let (cos, sin) = orthogonalizing(dot(&first, &image), dot(&second, &other_image), coupling);
    let turning = coupling.square().gt(NEGLIGIBLE_SQUARE);
    rotate(&mut first, &mut second, turning.select(cos, V::one()), turning.select(sin, V::zero()));
    [first, second, isolated]
}

/// For the eigenvalue λ that is furthest from the others, of a matrix B with no trace. It is a row of adj(B − λ).
#[inline(always)]
fn isolated_eigenvector<V: Real>(mut b: [[V; 3]; 3]) -> [V; 3] {
    let squares = dot(&b[0], &b[0]) + dot(&b[1], &b[1]) + dot(&b[2], &b[2]);
    let value = isolated_root_of_cubic(dot(&b[0], &cross(b[1], b[2])), squares);
    for i in 0..3 {
        b[i][i] -= value;
    }
    let mut best = cross(b[1], b[2]);
    let mut best_diagonal = best[0];
    for (i, row) in [(1, cross(b[2], b[0])), (2, cross(b[0], b[1]))] {
        let better = row[i].gt(best_diagonal);
        best_diagonal = best_diagonal.max(row[i]);
        for k in 0..3 {
            best[k] = better.select(row[k], best[k]);
        }
    }
    best
}

/// Householder's reflection. Its last row is parallel to `x`.
#[inline(always)]
fn reflection_to_last_axis<V: Real>(x: [V; 3]) -> [[V; 3]; 3] {
    let reflector = Reflector::new(x[2], dot(&x, &x));
    let v = [x[0], x[1], reflector.head];
    let weight = reflector.h.recip();
    let mut reflection = [[V::zero(); 3]; 3];
    for i in 0..3 {
        for j in 0..3 {
            reflection[i][j] = V::splat(f64::from(i == j)).sub_product(v[i] * v[j], weight);
        }
    }
    reflection
}

#[inline(always)]
fn apply<V: Real>(a: &[[V; 3]; 3], x: &[V; 3]) -> [V; 3] {
    [dot(&a[0], x), dot(&a[1], x), dot(&a[2], x)]
}
