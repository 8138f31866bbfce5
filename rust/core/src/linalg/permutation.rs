//! Another order of the coordinates in each lane.

use super::matrix::{Matrix, View};
use super::vector::{Vector, sum};
use crate::simd::{Dim, Mask, Real, as_scalars, as_scalars_mut};

pub(crate) struct Permutation<V: Real, D: Dim> {
    /// Where each coordinate goes.
    places: Vector<V, D>,
}

impl<V: Real, D: Dim> Permutation<V, D> {
    /// The order of falling keys, in which equal keys keep theirs.
    #[inline(always)]
    pub fn sorting(keys: &Vector<V, D>) -> Self {
        let count = |ahead: V::Mask| ahead.select(V::one(), V::zero());
        let mut places = Vector::unset(keys.d);
        for (i, &key) in keys.iter().enumerate() {
            places[i] = sum(0..i, |j| count(keys[j].ge(key))) + sum(i + 1..keys.len(), |j| count(keys[j].gt(key)));
        }
        Self { places }
    }

    #[inline(always)]
    pub fn of_vector(&self, x: &[V]) -> Vector<V, D> {
        let mut moved = Vector::zeros(self.places.d);
        self.each(|from, to, lane| copy_lane(&x[from..=from], &mut moved[to..=to], lane));
        moved
    }

    #[inline(always)]
    pub fn of_rows(&self, a: View<V, D>) -> Matrix<V, D> {
        let mut moved = Matrix::zeros(a.d);
        self.each(|from, to, lane| copy_lane(a.row(from), moved.row_mut(to), lane));
        moved
    }

    /// The reverse of [`of_rows`](Self::of_rows).
    #[inline(always)]
    pub fn undone(&self, a: View<V, D>) -> Matrix<V, D> {
        let mut moved = Matrix::zeros(a.d);
        self.each(|from, to, lane| copy_lane(a.row(to), moved.row_mut(from), lane));
        moved
    }

    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, usize, usize)) {
        for (k, &place) in as_scalars(&self.places).iter().enumerate() {
            visit(k / V::WIDTH, place as usize, k % V::WIDTH);
        }
    }
}

#[inline(always)]
fn copy_lane<V: Real>(from: &[V], to: &mut [V], lane: usize) {
    let (from, to) = (as_scalars(from), as_scalars_mut(to));
    for k in 0..from.len().min(to.len()) / V::WIDTH {
        to[k * V::WIDTH + lane] = from[k * V::WIDTH + lane];
    }
}
