//! The characteristic polynomial of a positive semidefinite tridiagonal matrix.
//!
//! Its coefficients fix the single roots poorly, but sums over all the roots well: those are integrals of det(p + T)
//! over p > 0, where every term is positive.

use super::radicals::{outer_roots_of_cubic, outer_roots_of_quartic};
use super::tridiagonal::Tridiagonal;
use super::vector::Vector;
use crate::simd::{Dim, Elementary, Mask, Real};

/// Beyond this size, the coefficients leave the range of doubles.
pub(super) const LARGEST_DEGREE: usize = 33;
/// The leading coefficient. It puts the values of the polynomial in the middle of that range.
pub(super) const LEADING: f64 = 1e200;
/// The recurrence is rescaled after so many rows, which cannot take it out of that range. The fixed sizes never are.
const RESCALE_EVERY: usize = 8;

/// Whether the polynomial can be integrated, and has a degree from which on that is faster than finding its roots.
#[inline(always)]
pub(super) fn pays<V: Real>(degree: usize, least_degree: usize) -> bool {
    !V::DENSE && (least_degree..=LARGEST_DEGREE).contains(&degree)
}

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// The coefficients of [`LEADING`] × det(p + T) after the first, in the stored scale.
    #[inline(always)]
    pub(super) fn coefficients(&self) -> Vector<V, N> {
        let n = self.diagonal.d;
        let leading = V::splat(LEADING);
        // Those of the leading rows so far, and of one row fewer.
        let (mut coefficients, mut shorter) = (Vector::<V, N>::zeros(n), Vector::<V, N>::zeros(n));
        let (now, before) = (&mut *coefficients, &mut *shorter);
        n.each(
            #[inline(always)]
            |row| {
                let entry = self.diagonal[row];
                let coupling = self.coupling[row.saturating_sub(1)];
                let mut now_left = leading;
                let mut before_left = [V::zero(), leading];
                for (now, before) in now[..=row].iter_mut().zip(before.iter_mut()) {
                    let next = now.add_product(entry, now_left).sub_product(coupling, before_left[0]);
                    (now_left, before_left) = (*now, [before_left[1], *before]);
                    (*before, *now) = (*now, next);
                }
            },
        );
        coefficients
    }

    /// About the smallest and the largest eigenvalue of the first 3 or 4 `rows`, mostly from outside.
    #[inline(always)]
    pub(super) fn guess_ends(&self, rows: usize) -> [V; 2] {
        let (mean, scatter) = self.moments(rows);
        let about_mean = self.characteristic(rows, mean, true);
        let [below, above] =
            if rows == 3 { outer_roots_of_cubic(-about_mean[0], scatter) } else { outer_roots_of_quartic(about_mean) };
        [(mean + below).gt(0.0).select(mean + below, V::zero()), mean + above]
    }

    /// det(x − T) `from_above`, else det(T − x), for the first `rows`. Then its outward derivative and half its second
    /// derivative, all times one positive factor. The three-term recurrence is backward stable, even beside a root.
    #[inline(always)]
    pub(super) fn characteristic(&self, rows: usize, x: V, from_above: bool) -> [V; 3] {
        let (diagonal, coupling) = (&self.diagonal[..rows], &self.coupling[..rows]);
        let (first, second) = (outward(x, diagonal[0], from_above), outward(x, diagonal[1], from_above));
        let mut before = [first, V::one(), V::zero()];
        let mut now = [first.mul_add(second, -coupling[0]), first + second, V::one()];
        for i in 2..diagonal.len() {
            let gap = outward(x, diagonal[i], from_above);
            let b = coupling[i - 1];
            let next = [
                (gap * now[0]).sub_product(b, before[0]),
                now[0].sub_product(b, before[1]).add_product(gap, now[1]),
                now[1].sub_product(b, before[2]).add_product(gap, now[2]),
            ];
            (before, now) = (now, next);
            if diagonal.len() > RESCALE_EVERY + 1 && (i % RESCALE_EVERY == RESCALE_EVERY - 1 || i + 1 == diagonal.len())
            {
                let scale = (now[0].abs() + now[1].abs() + now[2].abs()).unit_scale();
                for k in 0..3 {
                    before[k] *= scale;
                    now[k] *= scale;
                }
            }
        }
        now
    }
}

#[inline(always)]
fn outward<V: Real>(x: V, entry: V, from_above: bool) -> V {
    if from_above { x - entry } else { entry - x }
}
