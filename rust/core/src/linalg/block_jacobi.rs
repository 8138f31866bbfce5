//! Jacobi's method on the dense back end, where matrix products do nearly all the rotations.
//!
//! Rows of comparable length are first turned to the eigenvectors of their inner products. That leaves errors of a
//! rounding of the longest, so the short ones then get the same treatment among themselves. A sweep makes all the
//! small rotations that are left in one product, and the few others one by one. It ends on the same test as in lanes.

use faer::MatRef;

use super::dense;
use super::eigenvectors::{UNEQUAL_SQUARES, inner_products};
use super::judge::{Enough, Judge, MAX_SWEEPS, turn_rows, two_rows_products, unsettled};
use super::matrix::Matrix;
use super::rounding::ROUNDING;
use super::symmetric::dense_eigen;
use super::vector::{Vector, dot};
use crate::memory;
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Pooled, Real, as_scalar, as_scalars, as_scalars_mut, simd};

/// Fewer rows are quicker to rotate in pairs.
const LEAST_GROUP: usize = 6;
/// The next group begins this far below the top of the last, in squares. Above it, the angles that are left are small.
const NEXT_GROUP: f64 = 1e-5;
/// Eigenvectors cannot improve inner products below this part of the largest square.
const RESOLVED: f64 = 1e-14;
/// A product pays when it replaces the rotations of one in so many pairs.
const PAYS_FROM_ONE_IN: usize = 12;
/// Rows with a smaller cosine hardly disturb each other's rotations.
const ALMOST_ORTHOGONAL: f64 = 1e-4;
/// So many rotations take a few milliseconds at d = 2,000.
const ROTATIONS_PER_CHECKPOINT: usize = 1024;

/// What turns together.
pub(super) struct Rows<'a, V: Real, D: Dim> {
    pub rows: &'a mut Matrix<V, D>,
    pub last_column: &'a mut Vector<V, D>,
    pub follower: Option<&'a mut Matrix<V, D>>,
}

/// Returns whether the sweeps converged. `scale` and `negligible` are those of a [`Judge`].
#[simd]
#[inline(never)]
pub(super) fn orthogonalize<V: Real, D: Dim>(scale: V, negligible: V, enough: Enough, mut all: Rows<V, D>) -> bool {
    let n = all.rows.d.get();
    let mut many_left = n >= LEAST_GROUP;
    for _ in 0..MAX_SWEEPS {
        if many_left {
            all.turn_groups(negligible, enough.cosine);
        }
        let mut judge = Judge::new(scale, negligible, enough.cosine);
        let single = all.sweep(&mut judge);
        if !judge.wants_another().any() {
            return true;
        }
        many_left = n >= LEAST_GROUP && single > n;
    }
    false
}

/// Whether a rotation is so slight that n of them at once, to first order, are orthogonal to within rounding.
#[inline(always)]
fn slight<V: Real>(xx: V, yy: V, xy: V, n: usize) -> bool {
    (xy.square() * n as f64).lt((xx - yy).square() * (4.0 * ROUNDING)).any()
}

#[inline(always)]
fn pays(rotations: usize, rows: usize) -> bool {
    2 * rotations * PAYS_FROM_ONE_IN > rows * rows
}

impl<V: Real, D: Dim> Rows<'_, V, D> {
    #[inline(always)]
    fn turn_groups(&mut self, negligible: V, cosine: f64) {
        let mut ceiling = f64::INFINITY;
        loop {
            let squares = Vector::from_fn(self.rows.d, |i| {
                dot(self.rows.row(i), self.rows.row(i)).add_product(self.last_column[i], self.last_column[i])
            });
            let squares = as_scalars(&squares);
            let top = squares.iter().copied().filter(|&square| square < ceiling).fold(0.0, f64::max);
            let least = as_scalar(negligible).max(top / UNEQUAL_SQUARES);
            let group: Vec<_> = (0..squares.len()).filter(|&i| least < squares[i] && squares[i] <= top).collect();
            if group.len() >= LEAST_GROUP {
                self.turn_group(&group, V::splat(top).unit_scale(), cosine);
            } else if group.is_empty() {
                return;
            }
            ceiling = top * NEXT_GROUP;
        }
    }

    /// `scale` brings the largest square near 1.
    #[inline(always)]
    fn turn_group(&mut self, group: &[usize], scale: V, cosine: f64) {
        let (len, n) = (group.len(), self.rows.d.get());
        let gathered = gather(self.rows, group);
        let mut inner = Matrix::<V, D>::unset(D::new(len));
        dense::gram_of_rows(dense::borrow_mut(&mut inner), MatRef::from_row_major_slice(&gathered, len, n));
        let last = Vector::<V, D>::from_fn(inner.d, |i| self.last_column[group[i]]);
        let squares = Vector::<V, D>::from_fn(inner.d, |i| inner[(i, i)].add_product(last[i], last[i]) * scale);
        let mut wide = 0;
        for i in 0..len {
            for ((xy, &other), &yy) in inner.row_mut(i)[..i].iter_mut().zip(last.iter()).zip(squares.iter()) {
                *xy = xy.add_product(last[i], other) * scale;
                let open = xy.abs().gt(RESOLVED) & unsettled(squares[i], yy, *xy, cosine);
                wide += usize::from(open.any() & !slight(squares[i], yy, *xy, n));
            }
            inner[(i, i)] = squares[i];
        }
        if !pays(wide, len) {
            return;
        }
        let Some((_, vectors)) = dense_eigen(inner) else { return };
        for (&i, &entry) in group.iter().zip(vectors.view().apply(&last).iter()) {
            self.last_column[i] = entry;
        }
        scatter_turned(self.rows, group, &vectors, &gathered);
        if let Some(follower) = &mut self.follower {
            let gathered = gather(follower, group);
            scatter_turned(follower, group, &vectors, &gathered);
        }
    }

    /// Returns how many pairs had to be rotated one by one.
    #[inline(always)]
    fn sweep(&mut self, judge: &mut Judge<V>) -> usize {
        let (d, n) = (self.rows.d, self.rows.d.get());
        let mut inner = inner_products(self.rows, self.last_column, V::one());
        let squares = Vector::from_fn(d, |i| inner[(i, i)]);
        // A row is steady if it is almost orthogonal to all longer ones. Only such a row's share in a shorter one can
        // be taken out at the same time as other rows' shares.
        let mut steady = vec![true; n];
        let mut open = Vec::new();
        for i in 0..n {
            memory::reserve(&mut open, i);
            for (j, &xy) in inner.row(i)[..i].iter().enumerate() {
                if judge.note(squares[i], squares[j], xy).any() {
                    open.push([j as u32, i as u32]);
                    let [xx, yy, xy] = judge.scaled(squares[i], squares[j], xy);
                    let oblique = xy.square().gt(xx * yy * ALMOST_ORTHOGONAL.powi(2)).any();
                    steady[if xx.lt(yy).any() { i } else { j }] &= !oblique;
                }
            }
        }
        if pays(open.len(), n) {
            let mut angles = Matrix::<V, D>::zeros(d);
            let before = open.len();
            open.retain(|&[j, i]| {
                let (i, j) = (i as usize, j as usize);
                let [xx, yy, xy] = judge.scaled(squares[i], squares[j], inner[(i, j)]);
                let together = slight(xx, yy, xy, n) && steady[if xx.lt(yy).any() { j } else { i }];
                if together {
                    angles[(i, j)] = xy / (xx - yy);
                    angles[(j, i)] = -angles[(i, j)];
                }
                !together
            });
            if open.len() < before {
                self.add_products(&angles, &mut inner);
            }
        }
        for (done, &[i, j]) in open.iter().enumerate() {
            if done % ROTATIONS_PER_CHECKPOINT == 0 {
                checkpoint();
            }
            let (i, j) = (i as usize, j as usize);
            let [xx, yy, xy] = two_rows_products(self.rows, self.last_column, i, j);
            let (cos, sin) = judge.rotation(xx, yy, xy);
            turn_rows(self.rows, self.last_column, self.follower.as_deref_mut(), [i, j], cos, sin);
        }
        open.len()
    }

    /// Multiplies everything by I + `angles`.
    #[inline(always)]
    fn add_products(&mut self, angles: &Matrix<V, D>, scratch: &mut Matrix<V, D>) {
        let changes = angles.view().apply(self.last_column);
        self.last_column.iter_mut().zip(changes.iter()).for_each(|(entry, &change)| *entry += change);
        for matrix in std::iter::once(&mut *self.rows).chain(self.follower.as_deref_mut()) {
            dense::multiply(scratch, angles.view(), matrix.view(), false);
            for i in 0..matrix.d.get() {
                matrix.row_mut(i).iter_mut().zip(scratch.row(i)).for_each(|(entry, &change)| *entry += change);
            }
        }
    }
}

fn gather<V: Real, D: Dim>(matrix: &Matrix<V, D>, group: &[usize]) -> Pooled<f64> {
    let mut gathered = Pooled::doubles(group.len() * matrix.d.get());
    for (row, &i) in gathered.chunks_mut(matrix.d.get()).zip(group) {
        row.copy_from_slice(as_scalars(matrix.row(i)));
    }
    gathered
}

/// Overwrites the group's rows with `turn` times those that were `gathered`.
fn scatter_turned<V: Real, D: Dim>(matrix: &mut Matrix<V, D>, group: &[usize], turn: &Matrix<V, D>, gathered: &[f64]) {
    let n = matrix.d.get();
    let mut turned = Pooled::doubles(gathered.len());
    dense::multiply_full(
        faer::MatMut::from_row_major_slice_mut(&mut turned, group.len(), n),
        dense::borrow(turn.view()),
        MatRef::from_row_major_slice(gathered, group.len(), n),
    );
    for (row, &i) in turned.chunks(n).zip(group) {
        as_scalars_mut(matrix.row_mut(i)).copy_from_slice(row);
    }
}
