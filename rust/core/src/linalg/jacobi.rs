//! One-sided Jacobi rotations. They find small singular values to full relative accuracy when rows differ in scale.

use super::block_jacobi::{self, Rows};
use super::eigenvectors::{self, rotate_to_eigenvectors};
use super::judge::{Enough, Judge, MAX_SWEEPS, turn_rows, two_rows_products, unsettled};
use super::matrix::Matrix;
use super::rounding::NEGLIGIBLE_SQUARE;
use super::table::Table;
use super::vector::Vector;
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, as_entries, as_entries_mut, simd};

/// The squared norm that the rows are scaled to: as large as leaves a product of two finite.
const WORKING_SQUARE: f64 = 1e150;
/// When one of two rows has less than this part of their squares, the other's rounding shows in it.
const SHORT_ROW: f64 = 1e-5;
/// Beyond this size, a sweep is long enough to need checkpoints.
const CHECKED_BEYOND: usize = 32;
const ROUNDS_PER_CHECKPOINT: usize = 8;

/// Rotates pairs of the rows of [`rows`, `last_column`] in the chosen lanes until they are orthogonal, and applies
/// the same rotations to the rows of `follower`. Returns the squared norms of the rows.
#[inline(always)]
pub(crate) fn orthogonalize_rows<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &mut Vector<V, D>,
    follower: Option<&mut Matrix<V, D>>,
    lanes: V::Mask,
    enough: Enough,
) -> Vector<V, D> {
    // A call would cost as much as the one rotation of a 2×2 matrix.
    if const { D::SIZE == 2 } {
        sweep(rows, last_column, follower, lanes, enough)
    } else {
        sweep_outlined(rows, last_column, follower, lanes, enough)
    }
}

#[simd]
fn sweep_outlined<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &mut Vector<V, D>,
    follower: Option<&mut Matrix<V, D>>,
    lanes: V::Mask,
    enough: Enough,
) -> Vector<V, D> {
    sweep(rows, last_column, follower, lanes, enough)
}

#[inline(always)]
fn sweep<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &mut Vector<V, D>,
    mut follower: Option<&mut Matrix<V, D>>,
    lanes: V::Mask,
    enough: Enough,
) -> Vector<V, D> {
    let d = rows.d;
    let n = rows.d.get();
    let cosine = enough.cosine;
    let size = rows.view().norm_squared() + last_column.norm_squared();
    // Norms and inner products are scaled after they are summed, so that the rows need not be.
    let scale = (size * (1.0 / WORKING_SQUARE)).unit_scale();
    let mut active = lanes & size.is_finite() & V::Mask::splat(n > 1);
    let negligible = (size.min(1.0) * enough.negligible).max(NEGLIGIBLE_SQUARE);
    if const { V::DENSE } {
        let all = Rows { rows, last_column, follower };
        active = V::Mask::splat(active.any() && !block_jacobi::orthogonalize(scale, negligible, enough, all));
        return squares(rows, last_column, !active);
    }
    if n == 3 && active.any() {
        rotate_to_eigenvectors(rows, last_column, follower.as_deref_mut(), size.unit_scale(), active, cosine);
        if cosine > Enough::EXACT.cosine {
            active = active & any_unsettled(&eigenvectors::inner_products(rows, last_column, scale), cosine);
        }
    }
    let mut table = Table::<V, D>::unset(d);
    let table = table.rows::<3>();
    for _ in 0..MAX_SWEEPS {
        if !active.any() {
            break;
        }
        let mut judge = Judge::new(active.select(scale, V::zero()), negligible, cosine);
        each_round(
            d,
            #[inline(always)]
            |first, index_sum| {
                let pairs = &mut table[..index_sum.div_ceil(2) - first];
                for (k, pair) in pairs.iter_mut().enumerate() {
                    as_entries_mut(pair).copy_from_slice(&two_rows_products(
                        rows,
                        last_column,
                        first + k,
                        index_sum - first - k,
                    ));
                }
                for pair in pairs.iter_mut() {
                    let pair = as_entries_mut::<V>(pair);
                    (pair[0], pair[1]) = judge.rotation(pair[0], pair[1], pair[2]);
                }
                for (k, pair) in pairs.iter().enumerate() {
                    let (cos, sin) = (as_entries::<V>(pair)[0], as_entries::<V>(pair)[1]);
                    if sin.abs().gt(0.0).any() {
                        turn_rows(
                            rows,
                            last_column,
                            follower.as_deref_mut(),
                            [first + k, index_sum - first - k],
                            cos,
                            sin,
                        );
                    }
                }
            },
        );
        active = judge.wants_another();
        if n == 2 {
            // One rotation is exact, unless it leaves a row so short that the other's rounding shows in it.
            let first = rows.view().row_norm_squared(0).add_product(last_column[0], last_column[0]);
            active = active & first.min(size - first).lt(size * SHORT_ROW);
        }
    }
    squares(rows, last_column, !active)
}

#[inline(always)]
fn squares<V: Real, D: Dim>(rows: &Matrix<V, D>, last_column: &[V], converged: V::Mask) -> Vector<V, D> {
    Vector::from_fn(rows.d, |i| {
        rows.view().row_norm_squared(i).add_product(last_column[i], last_column[i]).only_if(converged)
    })
}

/// The pairs (i, `index_sum` − i) from i = `first` on share no row, so their square roots and divisions can overlap.
#[inline(always)]
fn each_round<D: Dim>(d: D, mut round: impl FnMut(usize, usize)) {
    let n = d.get();
    if const { D::FIXED && D::SIZE <= 4 } {
        return D::Pairs::each_below(
            (2 * n).saturating_sub(3),
            #[inline(always)]
            |k| round((k + 2).saturating_sub(n), k + 1),
        );
    }
    for index_sum in 1..2 * n - 2 {
        if n > CHECKED_BEYOND && index_sum % ROUNDS_PER_CHECKPOINT == 0 {
            checkpoint();
        }
        round(index_sum.saturating_sub(n - 1), index_sum);
    }
}

#[inline(always)]
fn any_unsettled<V: Real, D: Dim>(inner: &Matrix<V, D>, cosine: f64) -> V::Mask {
    let squares = Vector::from_fn(inner.d, |i| inner[(i, i)]);
    let mut any = V::Mask::splat(false);
    for i in 1..inner.d.get() {
        for (&xy, &yy) in inner.row(i)[..i].iter().zip(squares.iter()) {
            any = any | unsettled(squares[i], yy, xy, cosine);
        }
    }
    any
}
