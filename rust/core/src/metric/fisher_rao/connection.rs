//! The geodesic that the shortest length belongs to.
//!
//! In coordinates where its start is N(0, I), a geodesic has the form Σ(t)⁻¹ = PPᵀ and Pᵀμ(t) = β∘c, where column i of
//! P is αᵢ(t)xᵢ + βᵢ(t)yᵢ.

use super::{Fibre, Goal, Lift, shortest};
use crate::linalg::{Matrix, Vector, product, weighted_outer_products};
use crate::metric::frame::Canonical;
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};
use crate::stage::In;

pub(crate) struct Lifted<V: Real, D: Dim> {
    /// The rows are the xᵢ.
    pub x: Matrix<V, D>,
    /// The rows are the yᵢ.
    pub y: Matrix<V, D>,
    pub c: Vector<V, D>,
    pub rates: Vector<V, D>,
    /// Whether it runs between two ends, and not from a velocity, which decides α and β.
    pub two_ended: bool,
}

carries_token!(Lifted<V, D>);

/// The geodesic between two normals, with the root of Σ₀ that its coordinates belong to.
pub(crate) struct Connection<V: Real, D: Dim> {
    pub curve: Lifted<V, D>,
    pub base: Matrix<V, D>,
    /// Half the squared length, or what [`shortest`] says of a failure.
    pub status: V,
}

/// With K = U diag(cosh r) Vᵀ at the minimum, the columns of P run from U to C⁻ᵀV. Nothing grows along the way, so
/// the middle of a long geodesic is as accurate as its ends.
#[simd]
#[inline(never)]
pub(crate) fn connect<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Connection<V, D> {
    let frame = Canonical::new(a, b);
    let fibre = Fibre::new(&frame.s, &frame.m);
    let minimum = shortest(&fibre, Goal::Direction);
    let mut left = Matrix::identity(a.d);
    let Lift { right, t, .. } = fibre.lift(&minimum.x, &mut left, V::Mask::splat(true), Goal::Direction.enough());
    let mut y = product(right.view(), fibre.n.t());
    y.update(|_, _, entry| entry + entry);
    let mut base = frame.base();
    fibre.rows.reflect_rows(&mut base);
    let curve = Lifted { x: left, y, c: right.view().apply(&fibre.columns.image), rates: t, two_ended: true };
    let status = if a.d.get() == 1 { curve.rates.norm_squared() } else { minimum.value };
    Connection { curve, base, status }
}

impl<V: Real, D: Dim> Lifted<V, D> {
    /// The whitened velocity at t = 0 of a curve between two ends.
    #[inline(always)]
    pub fn velocity(&self) -> (Vector<V, D>, Matrix<V, D>) {
        let d = self.x.d;
        let (mut cosh, mut slopes) = (Vector::<V, D>::zeros(d), Vector::<V, D>::zeros(d));
        for i in 0..d.get() {
            let (value, sinhc) = self.rates[i].cosh_sinhc();
            (cosh[i], slopes[i]) = (value, sinhc.recip());
        }
        let shrinking = Matrix::from_fn(d, |i, j| self.x[(i, j)].mul_add(cosh[i], -self.y[(i, j)]));
        let half = weighted_outer_products(&self.x, &slopes, &shrinking);
        let mean = self.x.t().apply(&Vector::from_fn(d, |i| slopes[i] * self.c[i]));
        (mean, Matrix::from_fn(d, |i, j| half[(i, j)] + half[(j, i)]))
    }
}
