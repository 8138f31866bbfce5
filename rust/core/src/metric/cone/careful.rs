//! The careful route to the λ, for pairs that are close or far.

use crate::linalg::{Enough, Matrix, Tridiagonal, Vector, orthogonalize_rows, product, sum};
use crate::metric::frame::{Whitened, excess_of_square};
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, inlined_closure, simd};
use crate::stage::In;

/// Below this ‖B − I‖², every λ is within a factor of two of 1, so that λ − 1 loses nothing of it.
const NEAR: f64 = 0.05;

/// log λmin, log λmax and Σ log²λ.
pub(crate) struct Logs<V> {
    pub low: V,
    pub high: V,
    pub squares: V,
}

/// Bᵀ, or Cᵀ if `n` is the dimension itself.
#[inline(always)]
pub(crate) fn transposed_root<V: Real, D: Dim, N: Dim>(c: &Matrix<V, D>, u: &[V], corner: f64, n: N) -> Matrix<V, N> {
    let d = c.d.get();
    Matrix::from_fn(n, |i, j| match (i < d, j < d) {
        (true, true) => c[(j, i)],
        (true, false) => V::zero(),
        (false, true) => u[j],
        (false, false) => V::splat(corner),
    })
}

#[simd]
pub(crate) fn careful_logs<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: usize) -> Logs<V> {
    let change = Matrix::lower_from_fn(a.d, |i, j| b.factor()[(i, j)] - a.factor()[(i, j)]);
    let u = a.inverse().apply(&a.offset(b));
    let excess = transposed_root(&product(a.inverse(), change.lower()), &u, 0.0, n);
    let size = sum(0..n, |i| sum(0..n, |j| excess[(i, j)].abs()));
    let near = excess.view().norm_squared().lt(NEAR);
    let mut logs = Logs { low: V::zero(), high: V::zero(), squares: V::zero() };
    if (near & size.gt(0.0)).any() {
        // With E = B − I, the λ − 1 are the eigenvalues of E + Eᵀ + EEᵀ, in which nothing cancels.
        let mut shifted = excess_of_square(excess.t());
        let scale = size.unit_scale();
        shifted.update(|_, _, entry| entry * scale);
        let shift = (shifted.lower().norm_squared() * 4.0).sqrt();
        (0..n).for_each(|i| shifted[(i, i)] += shift);
        let tridiagonal = Tridiagonal::new(n, shifted, None);
        let (moved, unit) = (near & size.gt(0.0), scale.recip());
        let log = inlined_closure(
            #[inline(always)]
            |value: V| moved.select(((value - shift) * unit).ln_1p(), V::zero()),
        );
        let ends = tridiagonal.extremes(true);
        let squares = tridiagonal.eigenvalues().map(log).norm_squared();
        logs = Logs { low: log(ends.smallest), high: log(ends.largest), squares };
    }
    if (!near).any() {
        let pair = Whitened::new(a, b);
        let mut columns = transposed_root(&pair.c, &pair.u, 1.0, n);
        let all = orthogonalize_rows(&mut columns, &mut Vector::zeros(n), None, !near, Enough::EXACT).map(V::ln);
        let squares = all.norm_squared();
        logs.low = near.select(logs.low, all.smallest() + squares.zero_or_nan());
        logs.high = near.select(logs.high, all.largest());
        logs.squares = near.select(logs.squares, squares);
    }
    logs
}
