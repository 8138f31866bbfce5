//! The Cholesky factor of a sum, from the factors of its terms.

use super::matrix::Matrix;
use super::reflector::Reflector;
use super::vector::{Vector, dot, sum};
use crate::simd::{Dim, Elementary, Mask, Real};

/// This many ratios of pivots are multiplied before a logarithm is taken.
const PIVOTS_PER_LOG: usize = 4;
/// A pivot of this share of its row changes nothing that rounding would not, and the squares of ratios to it are finite.
const LEAST_PIVOT: f64 = 1e-40;
/// The reciprocal of this pivot is finite.
const SMALLEST_PIVOT: f64 = 1e-300;

/// As [`absorb`], for an L that may be singular.
#[inline(always)]
pub(crate) fn add_roots<V: Real, D: Dim>(l: &mut Matrix<V, D>, e: Matrix<V, D>, c: Vector<V, D>) {
    let size = |i: usize| sum(0..i + 1, |j| l[(i, j)].abs() + e[(i, j)].abs()) + c[i].abs();
    let floors = Vector::from_fn(l.d, |i| (size(i) * LEAST_PIVOT).max(SMALLEST_PIVOT));
    for (i, &floor) in floors.iter().enumerate() {
        l[(i, i)] = l[(i, i)].max(floor);
    }
    absorb(l, e, c);
    for (i, &floor) in floors.iter().enumerate() {
        l[(i, i)] = l[(i, i)].le(floor).select(V::zero(), l[(i, i)]);
    }
}

/// Overwrites L with the factor of LLᵀ + EEᵀ + ccᵀ, where E is lower triangular too, and returns the rise in
/// log det L.
#[inline(always)]
pub(crate) fn absorb<V: Real, D: Dim>(l: &mut Matrix<V, D>, mut e: Matrix<V, D>, mut c: Vector<V, D>) -> V {
    let n = l.d.get();
    // `excess` is a product of ratios less one, which keeps the digits of a small rise.
    let (mut rise, mut excess) = (V::zero(), V::zero());
    l.d.each(
        #[inline(always)]
        |i| {
            let square = clear_row(i, l, &mut e, &mut c);
            excess = (excess + square).add_product(excess, square);
            if i % PIVOTS_PER_LOG == PIVOTS_PER_LOG - 1 || i + 1 == n {
                rise += std::mem::replace(&mut excess, V::zero()).ln_1p();
            }
        },
    );
    rise * 0.5
}

/// The Householder reflection that moves row `i` of E and c into L. Returns the relative growth of Lᵢᵢ².
#[inline(always)]
fn clear_row<V: Real, D: Dim>(i: usize, l: &mut Matrix<V, D>, e: &mut Matrix<V, D>, c: &mut Vector<V, D>) -> V {
    let scale = l[(i, i)].recip();
    let (pivot, last) = (&mut e.row_mut(i)[..i + 1], c[i] * scale);
    for x in pivot.iter_mut() {
        *x *= scale;
    }
    let square = dot(pivot, pivot).add_product(last, last);
    let Reflector { norm, head, h, .. } = Reflector::new(V::one(), square + 1.0);
    let weight = h.recip();
    l[(i, i)] *= norm;
    for k in i + 1..l.d.get() {
        let (pivot, row) = e.two_rows(i, k);
        let along = dot(&pivot[..i + 1], row).add_product(last, c[k]);
        let step = along.add_product(head, l[(k, i)]) * weight;
        l[(k, i)] = (l[(k, i)] + along) * (head * weight);
        for (x, &pivot) in row.iter_mut().zip(&pivot[..i + 1]) {
            *x = x.sub_product(step, pivot);
        }
        c[k] = c[k].sub_product(step, last);
    }
    square
}
