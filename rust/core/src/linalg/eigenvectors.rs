//! A head start for Jacobi's rotations: the eigenvectors of the rows' inner products do nearly all their work at once.

use super::jacobi::rotation;
use super::radicals::isolated_root_of_cubic;
use super::{Matrix, NEGLIGIBLE_SQUARE, Vector, dense, dot, gram, product};
use crate::simd::{Dim, Mask, Real};

const UNEQUAL_SQUARES: f64 = 1e10;

/// Whether there is a quick way to the eigenvectors.
#[inline(always)]
pub(super) fn pays<V: Real>(size: usize) -> bool {
    size == 3 || (V::DENSE && size <= dense::LARGEST_EIGENPROBLEM)
}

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

/// It leaves rows alone that are orthogonal to within `cosine`, or so unequal that mixing them would lose digits.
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
    let (d, inner) = (rows.d, inner_products(rows, last_column, unit_scale));
    let (squares, mut oblique) = (Vector::from_fn(d, |i| inner[(i, i)]), V::Mask::splat(false));
    let comparable = (squares.smallest() * UNEQUAL_SQUARES).gt(squares.largest()) & unit_scale.lt(1e190);
    for i in 0..d.get() {
        for j in 0..i {
            oblique = oblique | inner[(i, j)].square().gt(squares[i] * squares[j] * cosine.powi(2));
        }
    }
    let turning = lanes & comparable & oblique;
    if !turning.any() {
        return;
    }
    let mut vectors = Matrix::unset(d);
    if const { !V::DENSE } {
        let found = of_three(&inner);
        vectors.update(|i, j, _| turning.select(found[i][j], V::splat(f64::from(i == j))));
    } else if !dense::eigenvectors(inner.view(), &mut vectors) {
        return;
    }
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
    let [first, second, isolated] = reflection_to_last_axis(isolated_eigenvector(centred));
    let (image, other_image) = (apply(&centred, &first), apply(&centred, &second));
    let coupling = dot(&first, &other_image);
    let (cos, sin) = rotation(dot(&first, &image), dot(&second, &other_image), coupling);
    let turning = coupling.square().gt(NEGLIGIBLE_SQUARE);
    let (cos, sin) = (turning.select(cos, V::one()), turning.select(sin, V::zero()));
    let mut vectors = [first, second, isolated];
    for k in 0..3 {
        vectors[0][k] = (cos * first[k]).sub_product(sin, second[k]);
        vectors[1][k] = (cos * second[k]).add_product(sin, first[k]);
    }
    vectors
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
    let square = dot(&x, &x);
    let norm = square.sqrt();
    let (w, weight) = ([x[0], x[1], x[2] + norm.with_sign_of(x[2])], square.add_product(norm, x[2].abs()).recip());
    let mut reflection = [[V::zero(); 3]; 3];
    for i in 0..3 {
        for j in 0..3 {
            reflection[i][j] = V::splat(f64::from(i == j)).sub_product(w[i] * w[j], weight);
        }
    }
    reflection
}

#[inline(always)]
fn apply<V: Real>(a: &[[V; 3]; 3], x: &[V; 3]) -> [V; 3] {
    [dot(&a[0], x), dot(&a[1], x), dot(&a[2], x)]
}

#[inline(always)]
fn cross<V: Real>(x: [V; 3], y: [V; 3]) -> [V; 3] {
    [
        (x[1] * y[2]).sub_product(x[2], y[1]),
        (x[2] * y[0]).sub_product(x[0], y[2]),
        (x[0] * y[1]).sub_product(x[1], y[0]),
    ]
}
