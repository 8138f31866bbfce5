use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};

use super::harness::{Draws, Kernel, SMALL_SIZES, assert_close, column, diagonal, each_case, entries, lower, square};
use crate::linalg::dense::PANEL;
use crate::linalg::eliminate::BLOCKED_BEYOND;
use crate::linalg::triangularize::IN_PANELS_FROM;
use crate::linalg::{
    Matrix, Permutation, Remainder, Vector, cholesky, cholesky_of, eliminate, inverse_of_lower, invert_lower,
    solve_lower, solve_lower_transposed, triangularize,
};
use crate::simd::{Dim, Real, simd};

fn definite(draws: &mut Draws, n: usize) -> Mat<f64> {
    let root = draws.factor(n);
    root.transpose() * &root
}

struct Cholesky;

impl Kernel for Cholesky {
    #[simd]
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, b: Matrix<V, D>) -> Vec<Vec<V>> {
        let mut l = Matrix::lower_from_fn(a.d, |i, j| a[(i, j)]);
        let definite = V::zero().only_if(cholesky(&mut l));
        let [mut forward, mut backward, mut y] = [0; 3].map(|_| Vector::copy_of(a.d, b.row(0)));
        solve_lower(&l, &mut forward);
        solve_lower_transposed(&l, &Vector::from_fn(a.d, |i| l[(i, i)].recip()), &mut backward);
        let mut t = Matrix::zeros(a.d);
        let reciprocals = eliminate(&mut t, Some([a.view(), b.view()]), Some(&mut y));
        let inverse = invert_lower(l.lower());
        let vectors = [forward, backward, reciprocals, y].map(|vector| vector.to_vec());
        [vec![definite], entries(&l), entries(&inverse), entries(&t)].into_iter().chain(vectors).collect()
    }
}

#[test]
fn cholesky_and_its_solves() {
    each_case::<Cholesky>(
        SMALL_SIZES.into_iter().chain([BLOCKED_BEYOND, BLOCKED_BEYOND + 1]),
        |draws, n, case| {
            let mut a = definite(draws, n);
            if case % 4 == 1 {
                a[(n / 2, n / 2)] *= -1.0;
            }
            [a, definite(draws, n)]
        },
        |[a, b], found| {
            let [definite, l, inverse, t, forward, backward, reciprocals, y] = &found[..] else { panic!() };
            let Ok(expected) = a.llt(Side::Lower) else { return assert!(definite[0].is_nan()) };
            assert_eq!(definite[0], 0.0);
            assert_close(&square(l), &expected.L().to_owned(), 1e-13);
            let solver = expected.L().partial_piv_lu();
            let x = b.subcols(0, 1);
            assert_close(&square(inverse), &solver.inverse(), 1e-13);
            assert_close(&column(forward), &solver.solve(x), 1e-13);
            assert_close(&column(backward), &solver.solve_transpose(x), 1e-13);

            let unit = lower(&square(t)) * diagonal(reciprocals);
            assert_close(&(&unit * lower(&square(t)).transpose()), &(a + b), 1e-14);
            assert_close(&(&unit * column(y)), &x.to_owned(), 1e-14);
        },
    );
}

#[test]
fn plain_slices() {
    for n in [1, 3, 20, 70] {
        let a = definite(&mut Draws::new(n), n);
        let mut rows: Vec<f64> = (0..n * n).map(|k| a[(k / n, k % n)]).collect();
        let mut l = cholesky_of(&rows, n).unwrap();
        assert_close(&square(&l), &a.llt(Side::Lower).unwrap().L().to_owned(), 1e-13);
        assert_close(&(square(&inverse_of_lower(&l, n).unwrap()) * square(&l)), &Mat::identity(n, n), 1e-14);
        rows[0] = 0.0;
        l[0] = 0.0;
        assert_eq!((cholesky_of(&rows, n), inverse_of_lower(&l, n)), (None, None));
    }
}

struct Triangularize;

impl Kernel for Triangularize {
    #[simd]
    fn run<V: Real, D: Dim>(mut f: Matrix<V, D>, b: Matrix<V, D>) -> Vec<Vec<V>> {
        let mut carried = b.row(0).to_vec();
        triangularize(&mut f, Some(&mut carried));
        vec![entries(&f), carried]
    }
}

#[test]
fn triangular_roots_of_any_rank_and_scale() {
    each_case::<Triangularize>(
        SMALL_SIZES.into_iter().chain([IN_PANELS_FROM - 1, IN_PANELS_FROM, IN_PANELS_FROM + 1, 150]),
        |draws, n, case| {
            let rank = if case % 2 == 1 { n.div_ceil(2) } else { n };
            let scales = diagonal(&draws.values(n, case / 2, 200.0));
            let full = scales * draws.normal(n, n);
            [Mat::from_fn(n, n, |i, j| if j < rank { full[(i, j)] } else { 0.0 }), draws.normal(n, n)]
        },
        |[f, b], found| {
            let l = square(&found[0]);
            assert!(l == lower(&l) && (0..l.nrows()).all(|i| l[(i, i)] >= 0.0));
            let units = diagonal(&f.row_iter().map(|row| row.norm_max().recip()).collect::<Vec<_>>());
            let (f, l) = (&units * f, &units * l);
            assert_close(&(&l * l.transpose()), &(&f * f.transpose()), 1e-14);
            assert_close(&(l * column(&found[1])), &(f * b.subrows(0, 1).transpose()), 1e-13);
        },
    );
}

#[test]
fn a_remainder_is_the_same_whatever_it_holds_back() {
    let n = 2 * PANEL + 5;
    let mut draws = Draws::new(0);
    let mut expected = definite(&mut draws, n);
    let mut rest = Remainder::new(n, |i, j| expected[(i, j)]);
    for j in 0..n {
        let c = draws.normal(n, 1);
        rest.take_out(c.col_as_slice(0));
        expected -= &c * c.transpose();
        assert_close(&column(&rest.column(j)), &expected.subcols(j, 1).to_owned(), 1e-14);
    }
    assert!((rest.largest() / expected.norm_max() - 1.0).abs() < 1e-14);
}

struct Sort;

impl Kernel for Sort {
    #[simd]
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, _: Matrix<V, D>) -> Vec<Vec<V>> {
        let keys = Vector::from_fn(a.d, |i| a[(i, 0)]);
        let order = Permutation::sorting(&keys);
        let sorted = order.of_rows(a.view());
        vec![order.of_vector(&keys).to_vec(), entries(&sorted), entries(&order.undone(sorted.view()))]
    }
}

#[test]
fn rows_are_sorted_and_put_back() {
    each_case::<Sort>(
        [1, 3, 9, 60],
        |draws, n, _| {
            let mut a = draws.normal(n, n);
            a.col_mut(0).iter_mut().for_each(|key| *key = (*key * 2.0).round());
            [a, Mat::zeros(n, n)]
        },
        |[a, _], found| {
            assert!(found[0].is_sorted_by(|before, after| before >= after));
            assert_eq!(square(&found[1]).col_as_slice(0), found[0]);
            assert_eq!(&square(&found[2]), a);
        },
    );
}
