//! Jacobi's rotation of two rows: whether they need one, making it, and when the sweeps may stop.

use super::matrix::Matrix;
use super::rotation::{orthogonalizing, rotate};
use super::rounding::NEGLIGIBLE_SQUARE;
use crate::simd::{Dim, Mask, Real};

/// Convergence is quadratic in the end, so this is far more than a finite matrix needs.
pub(super) const MAX_SWEEPS: usize = 60;
/// A cosine counts as if the longer row's square were at most this many times the shorter's.
const MOST_UNEQUAL: f64 = 1e6;
/// Rounding alone leaves squared cosines of up to this.
const LEAST_SQUARED_COSINE: f64 = 1e-28;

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

#[inline(always)]
pub(super) fn turn_rows<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &mut [V],
    follower: Option<&mut Matrix<V, D>>,
    [i, j]: [usize; 2],
    cos: V,
    sin: V,
) {
    let (x, y) = rows.two_rows_packets(i, j);
    rotate(x, y, cos.to_packet(), sin.to_packet());
    let (mut x, mut y) = ([last_column[i]], [last_column[j]]);
    rotate(&mut x, &mut y, cos, sin);
    (last_column[i], last_column[j]) = (x[0], y[0]);
    if let Some(follower) = follower {
        let (x, y) = follower.two_rows_packets(i, j);
        rotate(x, y, cos.to_packet(), sin.to_packet());
    }
}

/// x·x, y·y and x·y for the rows `i < j`.
#[inline(always)]
pub(super) fn two_rows_products<V: Real, D: Dim>(
    rows: &mut Matrix<V, D>,
    last_column: &[V],
    i: usize,
    j: usize,
) -> [V; 3] {
    let (x, y) = rows.two_rows_packets(i, j);
    let [mut xx, mut yy, mut xy] = [V::Packet::splat(-0.0); 3];
    for (&x, &y) in x.iter().zip(y.iter()) {
        (xx, yy, xy) = (xx.add_product(x, x), yy.add_product(y, y), xy.add_product(x, y));
    }
    let (x, y) = (last_column[i], last_column[j]);
    [V::total(xx).add_product(x, x), V::total(yy).add_product(y, y), V::total(xy).add_product(x, y)]
}

/// Chooses the rotations of one sweep, and notes what they say about the next.
pub(super) struct Judge<P: Real> {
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
    pub fn new(scale: P, negligible: P, cosine: f64) -> Self {
        let [oblique, slightly_oblique, wide_turn] = [P::Mask::splat(false); 3];
        Self { scale, negligible, cosine, oblique, slightly_oblique, wide_turn }
    }

    #[inline(always)]
    pub fn scaled(&self, xx: P, yy: P, xy: P) -> [P; 3] {
        [xx * self.scale, yy * self.scale, xy * self.scale]
    }

    /// Whether rows with these inner products are to be turned.
    #[inline(always)]
    pub fn note(&mut self, xx: P, yy: P, xy: P) -> P::Mask {
        let present = xx.min(yy).gt(self.negligible);
        let [xx, yy, xy] = self.scaled(xx, yy, xy);
        let turning = present & unsettled(xx, yy, xy, self.cosine);
        if turning.any() {
            self.oblique = self.oblique | (turning & xy.square().gt(xx * yy * self.cosine.powi(2)));
            self.slightly_oblique = self.slightly_oblique | (turning & xy.square().gt(xx * yy * self.cosine.powi(3)));
        }
        turning
    }

    /// The cosine and sine to turn them by.
    #[inline(always)]
    pub fn rotation(&mut self, xx: P, yy: P, xy: P) -> (P, P) {
        let turning = self.note(xx, yy, xy);
        if !turning.any() {
            return (P::one(), P::zero());
        }
        let [xx, yy, xy] = self.scaled(xx, yy, xy);
        let (cos, sin) = orthogonalizing(xx, yy, xy);
        self.wide_turn = self.wide_turn | (turning & sin.square().gt(self.cosine));
        (turning.select(cos, P::one()), turning.select(sin, P::zero()))
    }

    /// The lanes that need another sweep.
    #[inline(always)]
    pub fn wants_another(&self) -> P::Mask {
        // Rows of equal length turn through wide angles, which carries errors into pairs that were already done.
        self.oblique | (self.slightly_oblique & self.wide_turn)
    }
}

/// Whether rows with these inner products are worth a rotation, if the sweeps may stop at `cosine`.
#[inline(always)]
pub(super) fn unsettled<V: Real>(xx: V, yy: V, xy: V, cosine: f64) -> V::Mask {
    // Against a much longer row, even a tiny cosine is a large part of some entry of the short one.
    let scale = (xx * yy).min(xx.min(yy).square() * MOST_UNEQUAL);
    xy.square().gt(scale.mul_add(V::splat(cosine.powi(4).max(LEAST_SQUARED_COSINE)), V::splat(NEGLIGIBLE_SQUARE)))
}
