//! One-sided Jacobi rotations. They find small singular values to full relative accuracy when rows differ in scale.

use super::eigenvectors::{self, rotate_to_eigenvectors};
use super::matrix::Matrix;
use super::rotation::{orthogonalizing, rotate};
use super::rounding::NEGLIGIBLE_SQUARE;
use super::table::{Table, entry};
use super::vector::{Vector, packet_count, per_packet};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// Convergence is quadratic in the end, so this is far more than a finite matrix needs.
const MAX_SWEEPS: usize = 60;
/// The squared norm that the rows are scaled to: as large as leaves a product of two finite.
const WORKING_SQUARE: f64 = 1e150;
/// When one of two rows has less than this part of their squares, the other's rounding shows in it.
const SHORT_ROW: f64 = 1e-5;
/// A cosine counts as if the longer row's square were at most this many times the shorter's.
const MOST_UNEQUAL: f64 = 1e6;
/// Rounding alone leaves squared cosines of up to this.
const LEAST_SQUARED_COSINE: f64 = 1e-28;
/// Beyond this size, a sweep is long enough to need checkpoints.
const CHECKED_BEYOND: usize = 32;
const ROUNDS_PER_CHECKPOINT: usize = 8;

/// When rows count as orthogonal.
#[derive(Clone, Copy)]
pub(crate) struct Enough {
    /// The sweeps stop after one that met no larger cosine.
    pub cosine: f64,
    /// A row is left alone if its square is below this, and below this much of the sum of all.
    pub negligible: f64,
}

impl Enough {
    /// Only rounding errors are left, because convergence is quadratic.
    pub const EXACT: Self = Self { cosine: 1e-8, negligible: 0.0 };
}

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
    if eigenvectors::pays::<V>(n) && active.any() {
        rotate_to_eigenvectors(rows, last_column, follower.as_deref_mut(), size.unit_scale(), active, cosine);
        if cosine > Enough::EXACT.cosine {
            active = active & any_unsettled(&eigenvectors::inner_products(rows, last_column, scale), cosine);
        }
    }
    let negligible = (size.min(1.0) * enough.negligible).max(NEGLIGIBLE_SQUARE);
    let mut table = Table::<V, D>::unset(d);
    let table = table.rows::<3>();
    for _ in 0..MAX_SWEEPS {
        if !active.any() {
            break;
        }
        let mut judge = Judge::new(active.select(scale, V::zero()).to_packet(), negligible.to_packet(), cosine);
        each_round(
            d,
            #[inline(always)]
            |first, index_sum| {
                let count = index_sum.div_ceil(2) - first;
                for k in 0..count {
                    let products = inner_products(rows, last_column, first + k, index_sum - first - k);
                    for (column, product) in products.into_iter().enumerate() {
                        *entry(table, column, k) = product;
                    }
                }
                for (k, pairs) in table[..packet_count::<V>(count)].iter_mut().enumerate() {
                    let xy = V::keep_first(pairs[2], count - k * per_packet::<V>());
                    (pairs[0], pairs[1]) = judge.rotation(pairs[0], pairs[1], xy);
                }
                for k in 0..count {
                    let (i, j) = (first + k, index_sum - first - k);
                    let (cos, sin) = (*entry::<V, 3>(table, 0, k), *entry::<V, 3>(table, 1, k));
                    if !sin.abs().gt(0.0).any() {
                        continue;
                    }
                    let (x, y) = rows.two_rows_packets(i, j);
                    rotate(x, y, cos.to_packet(), sin.to_packet());
                    let (mut x, mut y) = ([last_column[i]], [last_column[j]]);
                    rotate(&mut x, &mut y, cos, sin);
                    (last_column[i], last_column[j]) = (x[0], y[0]);
                    if let Some(follower) = &mut follower {
                        let (x, y) = follower.two_rows_packets(i, j);
                        rotate(x, y, cos.to_packet(), sin.to_packet());
                    }
                }
            },
        );
        // Rows of equal length turn through wide angles, which carries errors into pairs that were already done.
        active = V::in_any(judge.oblique) | (V::in_any(judge.slightly_oblique) & V::in_any(judge.wide_turn));
        if n == 2 {
            // One rotation is exact, unless it leaves a row so short that the other's rounding shows in it.
            let first = rows.view().row_norm_squared(0).add_product(last_column[0], last_column[0]);
            active = active & first.min(size - first).lt(size * SHORT_ROW);
        }
    }
    Vector::from_fn(d, |i| rows.view().row_norm_squared(i).add_product(last_column[i], last_column[i]).only_if(!active))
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

/// x·x, y·y and x·y for the rows `i < j`.
#[inline(always)]
fn inner_products<V: Real, D: Dim>(rows: &mut Matrix<V, D>, last_column: &[V], i: usize, j: usize) -> [V; 3] {
    let (x, y) = rows.two_rows_packets(i, j);
    let [mut xx, mut yy, mut xy] = [V::Packet::splat(-0.0); 3];
    for (&x, &y) in x.iter().zip(y.iter()) {
        (xx, yy, xy) = (xx.add_product(x, x), yy.add_product(y, y), xy.add_product(x, y));
    }
    let (x, y) = (last_column[i], last_column[j]);
    [V::total(xx).add_product(x, x), V::total(yy).add_product(y, y), V::total(xy).add_product(x, y)]
}

/// Chooses the rotations of one sweep, and notes what they say about the next.
struct Judge<P: Real> {
    /// Zero in the lanes that are frozen.
    scale: P,
    negligible: P,
    cosine: f64,
    oblique: P::Mask,
    slightly_oblique: P::Mask,
    wide_turn: P::Mask,
}

impl<P: Real> Judge<P> {
    #[inline(always)]
    fn new(scale: P, negligible: P, cosine: f64) -> Self {
        let [oblique, slightly_oblique, wide_turn] = [P::Mask::splat(false); 3];
        Self { scale, negligible, cosine, oblique, slightly_oblique, wide_turn }
    }

    /// The cosine and sine to turn rows with these inner products by.
    #[inline(always)]
    fn rotation(&mut self, xx: P, yy: P, xy: P) -> (P, P) {
        let present = xx.min(yy).gt(self.negligible);
        let cosine = self.cosine;
        let (xx, yy, xy) = (xx * self.scale, yy * self.scale, xy * self.scale);
        let turning = present & unsettled(xx, yy, xy, cosine);
        if !turning.any() {
            return (P::one(), P::zero());
        }
        self.oblique = self.oblique | (turning & xy.square().gt(xx * yy * cosine.powi(2)));
        self.slightly_oblique = self.slightly_oblique | (turning & xy.square().gt(xx * yy * cosine.powi(3)));
        let (cos, sin) = orthogonalizing(xx, yy, xy);
        self.wide_turn = self.wide_turn | (turning & sin.square().gt(cosine));
        (turning.select(cos, P::one()), turning.select(sin, P::zero()))
    }
}

/// Whether rows with these inner products are worth a rotation, if the sweeps may stop at `cosine`.
#[inline(always)]
fn unsettled<V: Real>(xx: V, yy: V, xy: V, cosine: f64) -> V::Mask {
    // Against a much longer row, even a tiny cosine is a large part of some entry of the short one.
    let scale = (xx * yy).min(xx.min(yy).square() * MOST_UNEQUAL);
    xy.square().gt(scale.mul_add(V::splat(cosine.powi(4).max(LEAST_SQUARED_COSINE)), V::splat(NEGLIGIBLE_SQUARE)))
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
