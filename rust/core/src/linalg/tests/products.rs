use faer::Mat;

use super::harness::{Draws, Kernel, SMALL_SIZES, assert_close, column, each_case, entries, lower, square};
use crate::linalg::dense::{BAND, PIECE};
use crate::linalg::product::SMALL_TRIANGLES;
use crate::linalg::{Matrix, gram, gram_of_product, multiply_rows, product};
use crate::simd::{Dim, Real, simd};

struct Products;

impl Kernel for Products {
    #[simd]
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, b: Matrix<V, D>) -> Vec<Vec<V>> {
        let lower = |full: &Matrix<V, D>| Matrix::lower_from_fn(full.d, |i, j| full[(i, j)]);
        let (l, m) = (lower(&a), lower(&b));
        vec![
            entries(&product(a.view(), b.t())),
            entries(&product(l.lower(), m.lower())),
            entries(&product(l.lower().t(), m.lower())),
            entries(&product(l.lower(), b.view())),
            entries(&lower(&gram(a.view()))),
            entries(&lower(&gram_of_product(l.lower(), m.lower()))),
            l.lower().apply(b.row(0)).to_vec(),
            l.lower().t().apply(b.row(0)).to_vec(),
        ]
    }
}

#[test]
fn products_of_every_shape() {
    let (first, last) = SMALL_TRIANGLES.into_inner();
    each_case::<Products>(
        SMALL_SIZES.into_iter().chain([first - 1, first, last, last + 1, BAND + 1]),
        |draws, n, _| [draws.normal(n, n), draws.normal(n, n)],
        |[a, b], found| {
            let (l, m) = (lower(a), lower(b));
            let both = &l * &m;
            let grams = [a, &both].map(|rows| lower(&(rows * rows.transpose())));
            let products = [&(a * b.transpose()), &both, &(l.transpose() * &m), &(&l * b), &grams[0], &grams[1]];
            for (found, expected) in found.iter().zip(products) {
                assert_close(&square(found), expected, 1e-14);
            }
            let x = b.subrows(0, 1).transpose();
            assert_close(&column(&found[6]), &(&l * x), 1e-14);
            assert_close(&column(&found[7]), &(l.transpose() * x), 1e-14);
        },
    );
}

#[test]
fn inner_products_of_plain_rows() {
    for len in [1, 7, PIECE, PIECE + 1] {
        let mut draws = Draws::new(len);
        let (a, b) = (draws.normal(len, 3), draws.normal(len, 2));
        let flat = |m: &Mat<f64>| m.col_iter().flat_map(|column| column.iter().copied()).collect::<Vec<_>>();
        let mut found = [f64::NAN; 6];
        multiply_rows(&mut found, &flat(&a), &flat(&b), len);
        let expected = Mat::from_fn(3, 2, |i, j| (0..len).map(|k| a[(k, i)] * b[(k, j)]).sum());
        assert_close(&Mat::from_fn(3, 2, |i, j| found[2 * i + j]), &expected, 1e-13);
    }
}
