use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::harness::{
    Kernel, SMALL_SIZES, ascending, assert_close, assert_within, column, diagonal, each_case, entries, square,
};
use crate::linalg::{Enough, Matrix, Svd, Vector, orthogonalize_rows, symmetric_eigen};
use crate::simd::{Dim, Mask, Real, simd};

#[track_caller]
fn assert_orthonormal(rows: &Mat<f64>) {
    assert_close(&(rows * rows.transpose()), &Mat::identity(rows.nrows(), rows.nrows()), 1e-13);
}

struct Decompose;

impl Kernel for Decompose {
    #[simd]
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        let svd = Svd::new(a.view());
        vec![entries(&svd.left), svd.values.to_vec(), entries(&svd.right)]
    }
}

fn check_decomposition([a, _]: &[Mat<f64>; 2], found: &[Vec<f64>]) {
    let (left, right) = (square(&found[0]), square(&found[2]));
    assert_orthonormal(&left);
    assert_orthonormal(&right);
    assert_close(&(left.transpose() * diagonal(&found[1]) * right), a, 1e-13);
    assert_close(&column(&ascending(&found[1])), &column(&ascending(&a.singular_values().unwrap())), 1e-13);
}

#[test]
fn singular_values_and_vectors() {
    each_case::<Decompose>(
        SMALL_SIZES.into_iter().chain([63, 64, 130, 300]),
        |draws, n, case| {
            let values = draws.values(n, case, 12.0);
            [draws.with_values(&values), Mat::zeros(n, n)]
        },
        |case, found| check_decomposition(case, found),
    );
}

#[test]
fn rows_that_depend_on_the_others_vanish() {
    each_case::<Decompose>(
        [5, 17, 64, 130],
        |draws, n, case| {
            let full = draws.normal(n, n);
            let kept = |i: usize, j: usize| i < n / 2 && (case % 2 == 0 || j < n - 1);
            [Mat::from_fn(n, n, |i, j| if kept(i, j) { full[(i, j)] } else { 0.0 }), Mat::zeros(n, n)]
        },
        |[a, _], found| {
            assert_eq!(found[1].iter().filter(|&&value| value > 0.0).count(), a.nrows() / 2);
            assert_orthonormal(&square(&found[2]));
            assert_close(&(square(&found[0]).transpose() * diagonal(&found[1]) * square(&found[2])), a, 1e-13);
        },
    );
}

#[test]
fn scaled_columns_keep_their_small_singular_values() {
    each_case::<Decompose>(
        SMALL_SIZES.into_iter().chain([100]),
        |draws, n, case| {
            let scales = diagonal(&draws.values(n, 1, [40.0, 10.0, 4.0][case % 3]));
            [draws.orthogonal(n) * draws.factor(n) * &scales, scales]
        },
        |case @ [a, scales], found| {
            check_decomposition(case, found);
            let units = diagonal(&scales.diagonal().column_vector().iter().map(|x| x.recip()).collect::<Vec<_>>());
            let unscaled = a * &units;
            let inverse = &units * unscaled.partial_piv_lu().inverse();
            let values = ascending(&found[1]);
            assert_within(values[0] * inverse.singular_values().unwrap()[0], 1.0, 1e-11);
            let ratios =
                values.iter().zip(ascending(&scales.diagonal().column_vector().iter().copied().collect::<Vec<_>>()));
            assert_within(
                ratios.map(|(value, scale)| value / scale).product::<f64>() / unscaled.determinant().abs(),
                1.0,
                1e-11,
            );
        },
    );
}

struct Orthogonalize;

impl Kernel for Orthogonalize {
    #[simd]
    fn run<V: Real, D: Dim>(mut rows: Matrix<V, D>, mut follower: Matrix<V, D>) -> Vec<Vec<V>> {
        let mut last = Vector::copy_of(rows.d, follower.row(0));
        let squares =
            orthogonalize_rows(&mut rows, &mut last, Some(&mut follower), V::Mask::splat(true), Enough::EXACT);
        vec![entries(&rows), last.to_vec(), entries(&follower), squares.to_vec()]
    }
}

#[test]
fn the_last_column_and_the_follower_turn_with_the_rows() {
    each_case::<Orthogonalize>(
        SMALL_SIZES,
        |draws, n, _| [draws.normal(n, n), draws.orthogonal(n)],
        |[rows, follower], found| {
            let turn = square(&found[2]) * follower.transpose();
            let (turned, last) = (square(&found[0]), column(&found[1]));
            assert_orthonormal(&turn);
            assert_close(&turned, &(&turn * rows), 1e-13);
            assert_close(&last, &(&turn * follower.subrows(0, 1).transpose()), 1e-13);
            assert_close(&(&turned * turned.transpose() + &last * last.transpose()), &diagonal(&found[3]), 1e-13);
        },
    );
}

struct Eigen;

impl Kernel for Eigen {
    #[simd]
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        let (values, vectors) = symmetric_eigen(a);
        vec![values.to_vec(), entries(&vectors)]
    }
}

#[test]
fn eigenvectors_of_an_indefinite_matrix() {
    each_case::<Eigen>(
        SMALL_SIZES.into_iter().chain([130]),
        |draws, n, case| {
            let values: Vec<_> = draws.values(n, case, 6.0).iter().map(|value| value - 0.6).collect();
            let axes = draws.orthogonal(n);
            [&axes * diagonal(&values) * axes.transpose(), Mat::zeros(n, n)]
        },
        |[a, _], found| {
            let vectors = square(&found[1]);
            assert_orthonormal(&vectors);
            assert_close(&(vectors.transpose() * diagonal(&found[0]) * &vectors), a, 1e-11);
            assert_close(
                &column(&ascending(&found[0])),
                &column(&a.self_adjoint_eigenvalues(Side::Lower).unwrap()),
                1e-11,
            );
        },
    );
}
