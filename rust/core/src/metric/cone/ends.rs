//! The extreme λ of a large pair, from products of its factors with vectors.

use crate::linalg::{Vector, dot, largest_eigenvalue, product};
use crate::prepared::Normal;
use crate::simd::{Dim, Real, simd};
use crate::stage::In;

/// From this dimension on, ten steps for each end are quicker than the tridiagonal form.
pub(super) const LANCZOS_FROM: usize = 80;
/// Up to this one, multiplying the factors out is quicker than reading both at every step.
const MULTIPLIED_UP_TO: usize = 128;

/// So many steps for each end take about as long as the tridiagonal form.
fn most_steps(d: usize) -> usize {
    12 + d / 16
}

/// The λmax of BBᵀ, or of CCᵀ if `n` is the dimension itself, unless the iteration is slow to settle.
#[simd]
#[inline(never)]
pub(super) fn largest_by_lanczos<V: Real, D: Dim, N: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, n: N) -> Option<V> {
    let d = a.d.get();
    let u = a.inverse().apply(&a.offset(b));
    let c = if d <= MULTIPLIED_UP_TO { Some(product(a.inverse(), b.factor())) } else { None };
    largest_eigenvalue(
        n,
        most_steps(d),
        #[inline(always)]
        |x| {
            let image = match &c {
                Some(c) => c.lower().apply(&c.lower().t().apply(x)),
                None => a.inverse().apply(&b.factor().apply(&b.factor().t().apply(&a.inverse().t().apply(x)))),
            };
            let last = if n.get() > d { dot(&u, x) + x[d] } else { V::zero() };
            let mut result = Vector::unset(n);
            result[n.get() - 1] = last;
            for ((result, &entry), &u) in result.iter_mut().zip(image.iter()).zip(u.iter()) {
                *result = entry.add_product(u, last);
            }
            result
        },
    )
}
