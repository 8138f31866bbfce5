use faer::{Mat, Side};

use super::harness::{Draws, Kernel, SMALL_SIZES, ascending, assert_within, diagonal, each_case};
use crate::linalg::characteristic::LARGEST_DEGREE;
use crate::linalg::{Matrix, ROUNDING, Tridiagonal, Vector, nuclear_norm, sum_of_squared_logs};
use crate::simd::{Dim, Elementary, Real, simd};

fn sizes() -> impl Iterator<Item = usize> {
    SMALL_SIZES.into_iter().chain([LARGEST_DEGREE - 1, LARGEST_DEGREE, LARGEST_DEGREE + 1, 130])
}

fn definite(draws: &mut Draws, n: usize, case: usize) -> [Mat<f64>; 2] {
    let scale = [1.0, 1e3, 1e-2][case % 3];
    let values: Vec<_> = draws.values(n, case, 3.0).iter().map(|value| value * scale).collect();
    // A diagonal matrix needs no reflection.
    let axes = if case % 5 == 4 { Mat::identity(n, n) } else { draws.orthogonal(n) };
    [&axes * diagonal(&values) * axes.transpose(), draws.normal(n, n) / n as f64]
}

#[simd]
#[inline(never)]
fn describe<V: Real, D: Dim, N: Dim>(m: &Matrix<V, D>, n: N, u: Option<&Vector<V, D>>) -> Vec<Vec<V>> {
    let extremes = reduced(m, n, u).extremes(true);
    let logs = reduced(m, n, u).magnitudes().map(V::ln);
    let squares = sum_of_squared_logs(&logs, V::zero()).0;
    vec![reduced(m, n, u).eigenvalues().to_vec(), vec![extremes.smallest, extremes.largest, squares]]
}

#[simd]
#[inline(never)]
fn reduced<V: Real, D: Dim, N: Dim>(m: &Matrix<V, D>, n: N, u: Option<&Vector<V, D>>) -> Tridiagonal<V, N> {
    Tridiagonal::new(n, m.view().to_matrix(), u)
}

fn check_spectrum(matrix: &Mat<f64>, found: &[Vec<f64>]) {
    let expected = matrix.self_adjoint_eigenvalues(Side::Lower).unwrap();
    let (smallest, largest) = (expected[0], expected[expected.len() - 1]);
    // The iteration drops couplings that change only smooth sums by a rounding, and close eigenvalues by its root.
    for (found, &expected) in ascending(&found[0]).into_iter().zip(&expected) {
        assert_within(found, expected, 1e-7 * largest);
    }
    let cubes = |values: &[f64]| values.iter().map(|value| value.powi(3)).sum::<f64>();
    assert_within(cubes(&found[0]), cubes(&expected), 1e-13 * cubes(&expected));
    assert_within(found[1][0], smallest, 1e-11 * smallest + 1e-14 * largest);
    assert_within(found[1][1], largest, 1e-11 * largest);
    let squares: f64 = expected.iter().map(|value| value.ln().powi(2)).sum();
    assert_within(found[1][2], squares, 1e-13 * (squares + expected.len() as f64 + largest / smallest));
}

struct Plain;

impl Kernel for Plain {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        describe(&m, m.d, None)
    }
}

#[test]
fn spectrum_of_a_definite_matrix() {
    each_case::<Plain>(sizes(), definite, |[m, _], found| check_spectrum(m, found));
}

struct Bordered;

impl Kernel for Bordered {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, b: Matrix<V, D>) -> Vec<Vec<V>> {
        describe(&m, m.d.next(), Some(&Vector::copy_of(m.d, b.row(0))))
    }
}

#[test]
fn spectrum_with_a_border() {
    each_case::<Bordered>(sizes(), definite, |[m, b], found| {
        let d = m.nrows();
        let u = |i: usize| if i < d { b[(0, i)] } else { 1.0 };
        let bordered = Mat::from_fn(d + 1, d + 1, |i, j| u(i) * u(j) + if i.max(j) < d { m[(i, j)] } else { 0.0 });
        check_spectrum(&bordered, found);
    });
}

struct Nuclear;

impl Kernel for Nuclear {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, determinant: Matrix<V, D>) -> Vec<Vec<V>> {
        let norm = nuclear_norm(&m, || determinant[(0, 0)]);
        vec![vec![norm.value, norm.roundings]]
    }
}

#[test]
fn nuclear_norm_is_within_its_own_estimate() {
    each_case::<Nuclear>(
        sizes().skip(1),
        |draws, n, case| {
            let mut m = draws.with_values(&Draws::new(case).values(n, case, [2.0, 9.0][case / 4 % 2]));
            if m.determinant() < 0.0 {
                m.row_mut(0).iter_mut().for_each(|entry| *entry = -*entry);
            }
            let determinant = m.determinant();
            [m, Mat::full(n, n, determinant)]
        },
        |[m, _], found| {
            let values = ascending(&m.singular_values().unwrap());
            let expected: f64 = values.iter().sum();
            assert_within(found[0][0], expected, (found[0][1] + 32.0 * expected) * ROUNDING);
            assert!(values[0] < 0.01 || found[0][1] < 1e4, "the estimate is of no use");
        },
    );
}
