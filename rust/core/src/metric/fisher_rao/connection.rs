//! The geodesic that the shortest length belongs to.
//!
//! In coordinates where its start is N(0, I), a geodesic has the form Σ(t)⁻¹ = PPᵀ and Pᵀμ(t) = β∘c, where column i of
//! P is αᵢ(t)xᵢ + βᵢ(t)yᵢ.

use std::f64::consts::SQRT_2;

use super::fibre::{Fibre, Lift};
use super::head_start::shortest_with_head_start;
use super::stopping::Goal;
use super::velocity::{FLAT, Velocity, compressed_velocity, may_compress};
use crate::linalg::{Matrix, Vector, gram, orthogonalize_rows, product, weighted_outer_products};
use crate::metric::frame::Canonical;
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};
use crate::stage::In;

/// An error in a velocity grows exponentially along the curve. One that ends further than this from the second normal,
/// in its standard deviations, is solved again without compression.
const LARGEST_MISS: f64 = 1e-9;
/// With a larger rate it would seldom end so near.
const LONGEST_RATE: f64 = 8.0;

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
    /// Half the squared length, or NaN if the search did not converge, or infinite beyond the range of doubles.
    pub status: V,
}

#[simd]
#[inline(never)]
pub(crate) fn connect<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Connection<V, D> {
    let frame = Canonical::new(a, b);
    if const { !D::FIXED } && may_compress(a.d.get()) {
        let mut found = follow(compressed_velocity(&frame.s, &frame.m), &frame);
        let left = !found.status.is_finite();
        if left.any() {
            let Connection { curve, base, status } = solve(&frame, left);
            found.curve.x.replace(left, &curve.x);
            found.curve.y.replace(left, &curve.y);
            found.curve.c.replace(left, &curve.c);
            found.curve.rates.replace(left, &curve.rates);
            found.base.replace(left, &base);
            found.status = left.select(status, found.status);
        }
        return found;
    }
    solve(&frame, V::Mask::splat(true))
}

/// The velocity at `a` of the geodesic to `b`, and the root of Σ₀ that it is whitened by.
#[simd]
#[inline(never)]
pub(crate) fn logarithm<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> (Velocity<V, D>, Matrix<V, D>) {
    let frame = Canonical::new(a, b);
    if const { !D::FIXED } && may_compress(a.d.get()) {
        let mut found = compressed_velocity(&frame.s, &frame.m);
        let mut base = frame.base();
        let left = !found.status.is_finite();
        if left.any() {
            let exact = solve(&frame, left);
            let Velocity { mean, covariance, status } = exact.velocity();
            found.mean.replace(left, &mean);
            found.covariance.replace(left, &covariance);
            found.status = left.select(status, found.status);
            base.replace(left, &exact.base);
        }
        return (found, base);
    }
    let exact = solve(&frame, V::Mask::splat(true));
    let (mut found, mut base) = (exact.velocity(), exact.base);
    let flat = (found.status + found.status).le(FLAT);
    if flat.any() {
        // The solver's velocity is a difference of terms of size 1, whose rounding would be all that is left.
        let Canonical { s, m, .. } = &frame;
        let stretch = |i: usize, j: usize| if i == j { s[i] - s[i].recip() } else { V::zero() };
        found.mean.replace(flat, &Vector::from_fn(a.d, |i| m[i] / s[i]));
        found.covariance.update(|i, j, entry| flat.select(stretch(i, j).add_product(m[i] * 0.5, m[j]), entry));
        base.replace(flat, &frame.base());
    }
    (found, base)
}

/// The curve with this velocity, bent to end exactly at the second normal. Its status is NaN where that takes much.
///
/// The rows of Uᵀ[Σ′, √2 μ′] are orthogonal, and those of UᵀΣ′ are (cosh r · x − y) 2r / sinh r.
#[inline(always)]
fn follow<V: Real, D: Dim>(velocity: Velocity<V, D>, frame: &Canonical<V, D>) -> Connection<V, D> {
    let Velocity { mean, covariance: mut rows, status } = velocity;
    let Canonical { s, m, .. } = frame;
    let d = s.d;
    let mut x = Matrix::identity(d);
    let mut last_column = mean.map(|entry| entry * SQRT_2);
    let mut arrives = status.is_finite() & last_column.norm_squared().le((2.0 * LONGEST_RATE).powi(2));
    let squares = orthogonalize_rows(&mut rows, &mut last_column, Some(&mut x), arrives, Goal::Direction.enough());
    let rates = squares.map(|square| square.sqrt() * 0.5);
    let mut launched = last_column;
    for k in 0..d.get() {
        let (cosh, sinhc) = rates[k].cosh_sinhc();
        launched[k] *= sinhc * (0.5 * SQRT_2);
        for j in 0..d.get() {
            rows[(k, j)] = (cosh * x[(k, j)]).sub_product(sinhc * 0.5, rows[(k, j)]) * s[j];
        }
    }
    // The rows are now Vᵀ, if the curve arrives. One Newton-Schulz step makes them orthonormal.
    let inner = gram(rows.view());
    let excess = Matrix::from_fn(d, |i, j| inner[(i.max(j), i.min(j))] - f64::from(i == j));
    let mut y = product(excess.view(), rows.view());
    y.update(|k, j, entry| (rows[(k, j)] - entry * 0.5) / s[j]);
    let c = y.view().apply(m);
    let miss = excess.view().norm_squared() + Vector::from_fn(d, |k| c[k] - launched[k]).norm_squared();
    arrives = arrives & miss.le(LARGEST_MISS * LARGEST_MISS);
    let curve = Lifted { x, y, c, rates, two_ended: true };
    Connection { curve, base: frame.base(), status: status.only_if(arrives) }
}

/// Solves the chosen lanes in full. With K = U diag(cosh r) Vᵀ at the minimum, the columns of P run from U to C⁻ᵀV.
/// Nothing grows along the way, so the middle of a long geodesic is as accurate as its ends.
#[simd]
#[inline(never)]
fn solve<V: Real, D: Dim>(frame: &Canonical<V, D>, lanes: V::Mask) -> Connection<V, D> {
    let d = frame.s.d;
    let fibre = Fibre::new(&frame.s.map(|s| lanes.select(s, V::one())), &frame.m.map(|m| lanes.select(m, V::zero())));
    let mut minimum = shortest_with_head_start(&fibre, Goal::Direction);
    let Lift { right, t, .. } =
        fibre.lift(&minimum.x, &mut minimum.left, V::Mask::splat(true), Goal::Direction.enough());
    let mut y = product(right.view(), fibre.n.t());
    y.update(|_, _, entry| entry + entry);
    let mut base = frame.base();
    fibre.rows.reflect_rows(&mut base);
    let curve = Lifted { x: minimum.left, y, c: right.view().apply(&fibre.columns.image), rates: t, two_ended: true };
    let status = if d.get() == 1 { curve.rates.norm_squared() } else { minimum.value };
    Connection { curve, base, status }
}

impl<V: Real, D: Dim> Connection<V, D> {
    #[inline(always)]
    fn velocity(&self) -> Velocity<V, D> {
        let Lifted { x, y, c, rates, .. } = &self.curve;
        let d = x.d;
        let (mut cosh, mut slopes) = (Vector::<V, D>::zeros(d), Vector::<V, D>::zeros(d));
        for i in 0..d.get() {
            let (value, sinhc) = rates[i].cosh_sinhc();
            (cosh[i], slopes[i]) = (value, sinhc.recip());
        }
        let shrinking = Matrix::from_fn(d, |i, j| x[(i, j)].mul_add(cosh[i], -y[(i, j)]));
        let half = weighted_outer_products(x, &slopes, &shrinking);
        let mean = x.t().apply(&Vector::from_fn(d, |i| slopes[i] * c[i]));
        Velocity { mean, covariance: Matrix::from_fn(d, |i, j| half[(i, j)] + half[(j, i)]), status: self.status }
    }
}
