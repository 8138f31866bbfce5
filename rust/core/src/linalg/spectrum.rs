//! All eigenvalues of a tridiagonal matrix, by a QR iteration that needs no square roots in its sweeps.

use super::rounding::ROUNDING;
use super::tridiagonal::Tridiagonal;
use super::vector::Vector;
use crate::simd::{Dim, Elementary, Mask, Real};

/// For one eigenvalue, which mostly takes two.
const MAX_SWEEPS: usize = 60;
/// Dropping a coupling changes any smooth sum over the spectrum only to first order in its square.
const DEFLATION: f64 = 1e-15;
/// Such a sum may be as small as the scatter of the eigenvalues.
const DEFLATION_OF_SCATTER: f64 = 1e-13;
/// Between eigenvalues that differ only by rounding, no shift can lower a coupling below this much of their square.
const UNRESOLVED: f64 = 16.0 * ROUNDING * ROUNDING;
/// A coupling far below rounding. Smaller ones are raised to it, so that no sweep divides by zero.
pub(super) const WEAKEST_COUPLING: f64 = 1e-36;
/// Each row shrinks a sweep's running products by at most the weakest coupling.
const RESCALE_EVERY: usize = 7;

/// Whatever turns with the rotations of a [`sweep`].
pub(super) trait Follower<V: Real> {
    fn begin(&mut self) {}
    /// Rows k and k + 1 turn by the cosine πₖ/√Sₖ, given πₖ, Sₖ and 1/Sₖ.
    fn rotate(&mut self, _k: usize, _minor: V, _total: V, _reciprocal: V, _active: V::Mask) {}
    /// The minors have been multiplied by this, and Sₖ by its square.
    fn rescale(&mut self, _scale: V) {}
    fn end(&mut self, _minor: V, _active: V::Mask) {}
}

impl<V: Real> Follower<V> for () {}

impl<V: Real, N: Dim> Tridiagonal<V, N> {
    /// In no order, each with an absolute error of a few roundings of the largest.
    #[inline(always)]
    pub fn eigenvalues(mut self) -> Vector<V, N> {
        diagonalize(&mut self);
        self.diagonal
    }
}

#[inline(always)]
fn diagonalize<V: Real, N: Dim>(t: &mut Tridiagonal<V, N>) {
    let n = t.diagonal.d;
    let mut unit = t.unit;
    let (mean, scatter) = t.moments(n.get());
    let ceiling = scatter * DEFLATION_OF_SCATTER + mean.square() * UNRESOLVED;
    n.each(
        #[inline(always)]
        |found| {
            let last = n.get() - 1 - found;
            if last == 2 || last == 3 {
                // A shift that is an eigenvalue all but deflates at once.
                let [smallest, _] = t.guess_ends(last + 1);
                sweep(&mut t.diagonal[..=last], &mut t.coupling[..last], &mut (), smallest, V::Mask::splat(true));
            }
            if last >= 2 {
                let (a, b) = (&mut t.diagonal[..=last], &mut t.coupling[..last]);
                unit = unit.only_if(deflate(
                    a,
                    b,
                    &mut (),
                    unit.gt(0.0),
                    #[inline(always)]
                    |product| (product * DEFLATION).min(ceiling),
                ));
            }
        },
    );
    let (a, b) = (&mut *t.diagonal, &*t.coupling);
    if a.len() > 1 {
        let push = push_apart(a[0], a[1], b[0].max(WEAKEST_COUPLING));
        a[0] += push;
        a[1] -= push;
    }
    for value in a {
        *value *= unit;
    }
}

/// Sweeps until the last coupling is negligible, and returns the lanes in which it is. What is `negligible` may depend on
/// the size of the product of the last two entries on the diagonal.
#[inline(always)]
pub(super) fn deflate<V: Real>(
    a: &mut [V],
    b: &mut [V],
    follower: &mut impl Follower<V>,
    mut active: V::Mask,
    negligible: impl Fn(V) -> V,
) -> V::Mask {
    let last = b.len();
    for _ in 0..MAX_SWEEPS {
        active = active & b[last - 1].gt(negligible((a[last] * a[last - 1]).abs()) + 4.0 * WEAKEST_COUPLING);
        if !active.any() {
            break;
        }
        sweep(a, b, follower, a[last] + push_apart(a[last], a[last - 1], b[last - 1]), active);
    }
    !active
}

/// How far the nearer eigenvalue of a 2×2 matrix is from its diagonal entry `own`.
#[inline(always)]
pub(super) fn push_apart<V: Real>(own: V, other: V, coupling: V) -> V {
    let half_gap = (own - other) * 0.5;
    coupling / (half_gap + half_gap.mul_add(half_gap, coupling).sqrt().with_sign_of(half_gap))
}

/// One QR step. The rotations follow from the leading minors πₖ of the shifted matrix and the sums
/// Sₖ = πₖ² + bₖSₖ₋₁, whose recurrences have no division, so the one division per row is off the critical path.
#[inline(always)]
fn sweep<V: Real>(a: &mut [V], b: &mut [V], follower: &mut impl Follower<V>, shift: V, active: V::Mask) {
    let last = b.len();
    let (mut minor_before, mut minor) = (V::one(), a[0] - shift);
    let mut total = V::one();
    let mut gamma = minor;
    // The squared sine of the previous rotation, over the previous total.
    let mut carry = V::zero();
    follower.begin();
    for k in 0..last {
        let coupling = b[k].max(WEAKEST_COUPLING);
        let weighted = coupling * total;
        total = weighted.add_product(minor, minor);
        let reciprocal = total.recip();
        follower.rotate(k, minor, total, reciprocal, active);
        if k > 0 {
            b[k - 1] = active.select(carry * total, b[k - 1]);
        }
        carry = weighted * reciprocal * reciprocal;
        let next_minor = (a[k + 1] - shift).mul_add(minor, -(coupling * minor_before));
        (minor_before, minor) = (minor, next_minor);
        let next_gamma = minor * minor_before * reciprocal;
        a[k] = active.select(a[k + 1] + (gamma - next_gamma), a[k]);
        gamma = next_gamma;
        if k % RESCALE_EVERY == RESCALE_EVERY - 1 {
            let scale = total.sqrt_scale();
            (minor_before, minor) = (minor_before * scale, minor * scale);
            total *= scale.square();
            carry = weighted * reciprocal / total;
            follower.rescale(scale);
        }
    }
    follower.end(minor, active);
    b[last - 1] = active.select(carry * minor.square(), b[last - 1]);
    a[last] = active.select(gamma + shift, a[last]);
}
