//! Fisher-Rao geodesics, from two ends or from a velocity.
//!
//! In coordinates where the start is N(0, I), both have the form Σ(t)⁻¹ = PPᵀ and Pᵀμ(t) = β∘c, where column i of
//! P is αᵢ(t)xᵢ + βᵢ(t)yᵢ.

use std::f64::consts::SQRT_2;

use super::curves::Local;
use crate::linalg::{
    Enough, Matrix, Vector, invert_lower, orthogonalize_rows, product, symmetric_eigen, triangularize,
    weighted_outer_products,
};
use crate::metric::fisher_rao::{Fibre, Goal, Lift, shortest};
use crate::metric::frame::Canonical;
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

pub(crate) struct Lifted<V: Real, D: Dim> {
    /// The rows are the xᵢ.
    x: Matrix<V, D>,
    /// The rows are the yᵢ.
    y: Matrix<V, D>,
    c: Vector<V, D>,
    rates: Vector<V, D>,
    two_ended: bool,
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
pub(crate) fn connect<V: Real, D: Dim>(a: Normal<V, D>, b: Normal<V, D>) -> Connection<V, D> {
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

/// Calvo and Oller's solution for the whitened velocity (a, B): P = cosh(tΓ/2) − BΓ⁻¹sinh(tΓ/2), with
/// Γ² = B² + 2aaᵀ. It returns the curve and the rotation, as rows, that its coordinates are in.
#[simd]
#[inline(never)]
pub(super) fn launch<V: Real, D: Dim>(b: Matrix<V, D>, a: &[V]) -> (Lifted<V, D>, Matrix<V, D>) {
    let d = b.d;
    let (b, axes) = symmetric_eigen(b);
    let a = axes.view().apply(a);
    let mut rows = Matrix::diagonal(&b);
    let (mut last_column, mut x) = (a.map(|entry| entry * SQRT_2), Matrix::identity(d));
    let all = V::Mask::splat(true);
    let gamma = orthogonalize_rows(&mut rows, &mut last_column, Some(&mut x), all, Enough::EXACT).map(V::sqrt);
    let c = last_column.map(|entry| entry * (1.0 / SQRT_2));
    // P = e^(−tΓ/2) + (Γ − B)Γ⁻¹sinh(tΓ/2), and (γ − b)(γ + b)x = 2a(a·x) gives γ − b without cancellation.
    let y = Matrix::from_fn(d, |i, j| {
        b[j].gt(0.0).select(a[j] * c[i] / (gamma[i] + b[j]), (gamma[i] - b[j]) * x[(i, j)] * 0.5)
    });
    (Lifted { x, y, c, rates: gamma.map(|gamma| gamma * 0.5), two_ended: false }, axes)
}

impl<V: Real, D: Dim> Lifted<V, D> {
    /// A curve from a velocity must be asked for t ≥ 0.
    #[inline(always)]
    pub(super) fn at(&self, t: V) -> Local<V, D> {
        point(self, t)
    }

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

/// sinh(rate·t)/rate
#[inline(always)]
pub(super) fn sinh_over_rate<V: Real>(t: V, rate: V) -> V {
    t * (t * rate).cosh_sinhc().1
}

#[simd]
fn point<V: Real, D: Dim>(curve: &Lifted<V, D>, t: V) -> Local<V, D> {
    let (d, Lifted { x, y, c, rates, .. }) = (curve.x.d, curve);
    let (mut p, mut pull) = (Matrix::unset(d), Vector::<V, D>::zeros(d));
    for i in 0..d.get() {
        let (alpha, beta) = if curve.two_ended {
            let whole = rates[i].cosh_sinhc().1.recip();
            (sinh_over_rate(V::one() - t, rates[i]) * whole, sinh_over_rate(t, rates[i]) * whole)
        } else {
            ((-t * rates[i]).exp(), sinh_over_rate(t, rates[i]))
        };
        for j in 0..d.get() {
            p[(j, i)] = (alpha * x[(i, j)]).add_product(beta, y[(i, j)]);
        }
        pull[i] = beta * c[i];
    }
    triangularize(&mut p, Some(&mut pull));
    let root = invert_lower(p.lower()).t().to_matrix();
    Local { mean: root.view().apply(&pull), root, inside: V::Mask::splat(true) }
}
