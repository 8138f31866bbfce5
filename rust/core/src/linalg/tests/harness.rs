//! Runs a kernel on every back end, with other matrices in each lane.

use std::marker::PhantomData;

use faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::linalg::Matrix;
use crate::simd::{Backend, DENSE_FROM, Dim, Real, SimdLevel, Visitor, as_scalars, as_scalars_mut};

/// The fixed sizes and the first beyond them, each remainder of a tile or a packet, and the start of the dense back end.
pub const SMALL_SIZES: [usize; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 17, DENSE_FROM - 1, DENSE_FROM];

pub trait Kernel {
    /// Each result is a list of values; a matrix is given by [`entries`].
    fn run<V: Real, D: Dim>(a: Matrix<V, D>, b: Matrix<V, D>) -> Vec<Vec<V>>;
}

pub struct Draws(Xoshiro256PlusPlus);

impl Draws {
    pub fn new(seed: usize) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed as u64))
    }

    pub fn normal(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |_, _| self.0.sample(StandardNormal))
    }

    pub fn orthogonal(&mut self, n: usize) -> Mat<f64> {
        self.normal(n, n).qr().compute_Q()
    }

    /// A matrix with these singular values.
    pub fn with_values(&mut self, values: &[f64]) -> Mat<f64> {
        self.orthogonal(values.len()) * diagonal(values) * self.orthogonal(values.len())
    }

    /// A well-conditioned lower triangular matrix with a positive diagonal.
    pub fn factor(&mut self, n: usize) -> Mat<f64> {
        let draws = self.normal(n, n);
        Mat::from_fn(n, n, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => 1.0 + draws[(i, i)].abs(),
            std::cmp::Ordering::Greater => draws[(i, j)] / (n as f64).sqrt(),
        })
    }

    /// Values of at most 1, of one of four kinds: mild, spread over `decades`, repeated, and all equal.
    pub fn values(&mut self, n: usize, kind: usize, decades: f64) -> Vec<f64> {
        let value = |i: usize| match kind % 4 {
            0 => self.0.random_range(0.3..1.0),
            1 => 10_f64.powf(-decades * self.0.random::<f64>()),
            2 => [1.0, 0.5][i % 2],
            _ => 0.7,
        };
        (0..n).map(value).collect()
    }
}

pub fn diagonal(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

pub fn lower(a: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| if j <= i { a[(i, j)] } else { 0.0 })
}

#[inline(always)]
pub fn entries<V: Real, D: Dim>(matrix: &Matrix<V, D>) -> Vec<V> {
    (0..matrix.d.get()).flat_map(|i| matrix.row(i)).copied().collect()
}

/// The reverse of [`entries`], in one lane.
pub fn square(entries: &[f64]) -> Mat<f64> {
    let n = entries.len().isqrt();
    Mat::from_fn(n, n, |i, j| entries[i * n + j])
}

pub fn column(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), 1, |i, _| values[i])
}

pub fn ascending(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// Relative to the Frobenius norm.
#[track_caller]
pub fn assert_close(found: &Mat<f64>, expected: &Mat<f64>, tolerance: f64) {
    let error = (found - expected).norm_l2();
    assert!(found.is_all_finite() && error <= tolerance * expected.norm_l2(), "off by {error:e}");
}

#[track_caller]
pub fn assert_within(found: f64, expected: f64, error: f64) {
    assert!((found - expected).abs() <= error, "{found:e} for {expected:e}, where {error:e} is allowed");
}

type Results = Vec<Vec<f64>>;

struct InLanes<K>(PhantomData<K>);

impl<K: Kernel> Visitor for InLanes<K> {
    type Output = fn(&[&[Mat<f64>; 2]]) -> Vec<Results>;
    const FIXED_UP_TO: usize = 4;

    fn visit<V: Real, D: Dim>() -> Self::Output {
        |inputs| {
            let interleaved = |which: usize| {
                Matrix::from_fn(D::new(inputs[0][0].nrows()), |i, j| {
                    let mut entry = [V::zero()];
                    for (lane, input) in as_scalars_mut(&mut entry).iter_mut().zip(inputs) {
                        *lane = input[which][(i, j)];
                    }
                    entry[0]
                })
            };
            let results = K::run::<V, D>(interleaved(0), interleaved(1));
            let in_lane =
                |values: &[V], lane| as_scalars(values).iter().skip(lane).step_by(V::WIDTH).copied().collect();
            (0..V::WIDTH).map(|lane| results.iter().map(|values| in_lane(values, lane)).collect()).collect()
        }
    }
}

/// Passes each lane's matrices and results to `check`. `draw` gets the size and the number of the case.
///
/// The small sizes run on the dense back end too. In lanes, each case must give the same among other neighbours.
pub fn each_case<K: Kernel>(
    sizes: impl IntoIterator<Item = usize>,
    draw: impl Fn(&mut Draws, usize, usize) -> [Mat<f64>; 2],
    check: impl Fn(&[Mat<f64>; 2], &Results),
) {
    for size in sizes {
        let mut draws = Draws::new(size);
        let count = if size < DENSE_FROM {
            16
        } else if size < 200 {
            4
        } else {
            2
        };
        let cases: Vec<_> = (0..count).map(|case| draw(&mut draws, size, case)).collect();
        let cases: Vec<_> = cases.iter().collect();
        for level in SimdLevel::available() {
            let backends = [size, DENSE_FROM].map(|dim| Backend::at_level(level, dim));
            for backend in &backends[..if size < DENSE_FROM { 2 } else { 1 }] {
                println!("size {size} on {backend:?}");
                let run = backend.visit::<InLanes<K>>();
                for block in cases.chunks(backend.width) {
                    let results = run(block);
                    block.iter().zip(&results).for_each(|(case, results)| check(case, results));
                    if backend.width > 1 {
                        let alone = run(&vec![block[0]; backend.width]);
                        let same = |(x, y): (&f64, &f64)| x == y || (x.is_nan() && y.is_nan());
                        assert!(alone[0].iter().flatten().zip(results[0].iter().flatten()).all(same));
                    }
                }
            }
        }
    }
}
