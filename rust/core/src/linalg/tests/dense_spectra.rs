//! The routes that only the dense back end has. In lanes these kernels give no results.

use faer::Mat;

use super::harness::{Draws, Kernel, assert_within, column, diagonal, each_case};
use crate::linalg::{Matrix, ROUNDING, Tridiagonal, Vector, dense_nuclear_norm, largest_eigenvalue};
use crate::simd::{Dim, Real, simd};

const SIZES: [usize; 9] = [2, 4, 5, 8, 9, 33, 57, 64, 150];

fn symmetric(draws: &mut Draws, values: &[f64]) -> [Mat<f64>; 2] {
    let axes = draws.orthogonal(values.len());
    [&axes * diagonal(values) * axes.transpose(), diagonal(values)]
}

struct Nuclear;

impl Kernel for Nuclear {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        let mut results = Vec::new();
        if const { V::DENSE } {
            for squared_below in [0.0, 1e-3, 1e3] {
                let norm = dense_nuclear_norm(m.view().to_matrix(), V::splat(squared_below));
                results.push(vec![norm.value, norm.roundings]);
            }
        }
        results
    }
}

#[test]
fn nuclear_norm_with_all_some_or_no_values_split_off() {
    each_case::<Nuclear>(
        SIZES,
        |draws, n, case| {
            let values = draws.values(n, case, [5.0, 20.0][n % 2]);
            let m = draws.with_values(&values);
            let (rows, columns) = if case % 3 == 2 { (n / 2, n - 1) } else { (n, n) };
            [Mat::from_fn(n, n, |i, j| if i < rows && j < columns { m[(i, j)] } else { 0.0 }), Mat::zeros(n, n)]
        },
        |[m, _], found| {
            let values = m.singular_values().unwrap();
            let expected: f64 = column(&values).sum();
            for (route, found) in found.iter().enumerate() {
                if route == 0 || values[values.len() - 1] > 1e-6 || found[0].is_finite() {
                    assert_within(found[0], expected, (found[1] + 16.0 * expected) * ROUNDING);
                }
                assert!(route > 0 || found[1] < 100.0 * expected);
            }
        },
    );
}

struct SquaredLogs;

impl Kernel for SquaredLogs {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        if const { V::DENSE } {
            let total = Tridiagonal::new(m.d, m, None::<&Vector<V, D>>).integrated_squared_logs(1e-11);
            return vec![vec![total.unwrap_or(V::splat(f64::NAN))]];
        }
        Vec::new()
    }
}

#[test]
fn squared_logs_are_right_or_refused() {
    each_case::<SquaredLogs>(
        SIZES,
        |draws, n, case| {
            let scale = [1.0, 30.0, 1e-40, 1e60][(case / 4 + n) % 4];
            let values: Vec<_> = draws.values(n, case, [2.0, 12.0][n % 2]).iter().map(|value| value * scale).collect();
            symmetric(draws, &values)
        },
        |[_, values], found| {
            let values: Vec<f64> = values.diagonal().column_vector().iter().copied().collect();
            let expected: f64 = values.iter().map(|value| value.ln().powi(2)).sum();
            let mild = values.iter().all(|value| values.iter().all(|other| value / other < 100.0));
            for found in found.iter().filter(|found| mild || found[0].is_finite()) {
                assert_within(found[0], expected, 1e-11 * expected);
            }
        },
    );
}

struct Lanczos;

impl Kernel for Lanczos {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        if const { V::DENSE } {
            let largest = largest_eigenvalue(m.d, 40, |x| m.view().apply(x));
            return vec![vec![largest.unwrap_or(V::splat(f64::NAN))]];
        }
        Vec::new()
    }
}

#[test]
fn a_close_or_equal_second_eigenvalue_does_not_mislead_lanczos() {
    for gap in [0.0, 1e-13, 1e-10, 1e-7, 1e-3, 0.5] {
        each_case::<Lanczos>(
            [64, 150],
            |draws, n, case| {
                let mut values = draws.values(n, case, 6.0);
                values[..2].copy_from_slice(&[200.0, 200.0 * (1.0 - gap)]);
                symmetric(draws, &values)
            },
            |_, found| {
                if gap > 0.1 || found[0][0].is_finite() {
                    assert_within(found[0][0], 200.0, 200.0 * 1e-11);
                }
            },
        );
    }
}

#[test]
fn lanczos_gives_up_on_a_crowded_end() {
    each_case::<Lanczos>(
        [150],
        |draws, n, _| symmetric(draws, &(0..n).map(|i| 2.0 + (i as f64 * 0.02).cos()).collect::<Vec<_>>()),
        |_, found| assert!(found[0][0].is_nan()),
    );
}
