//! The velocity of a geodesic, by compression.
//!
//! Σ⁻¹μ′ and Σ⁻¹Σ′ + Σ⁻¹μ′μᵀ are constant along a geodesic, so G gives all of it. In the canonical frame, with F = sG,
//!
//! ```text
//! μ′ᵢ = mᵢGᵢ/sᵢ        Σ′ᵢⱼ = 2xᵢδᵢⱼ + mᵢmⱼ (Fᵢ − Fⱼ)/(sᵢ² − sⱼ²)
//! ```

use super::compression::{Compressed, nodes_needed};
use super::stopping::Goal;
use crate::linalg::{Matrix, Vector, sum};
use crate::metric::measure::TOLERANCE;
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// The numbers of nodes to try. G is right only to first order in the rule's error, so fewer would seldom do. A vector
/// pays for every rung that one of its lanes needs, so they lie far apart.
const RUNGS: [usize; 8] = [8, 12, 16, 24, 32, 48, 64, 96];
/// Across a smaller relative gap in s, the divided difference errs by more than the mean of the two derivatives.
const LEAST_GAP: f64 = 3e-5;
/// With more weight, compressed and exact velocities drift apart by rounding, which no estimate sees.
const LARGEST_MASS: f64 = 1e8;
/// Within this squared length, G is 1 to twelve digits, and the rule's least node would show.
pub(super) const FLAT: f64 = 1e-13;

pub(crate) struct Velocity<V: Real, D: Dim> {
    pub mean: Vector<V, D>,
    pub covariance: Matrix<V, D>,
    /// Half the squared length.
    pub status: V,
}

/// Those that leave out a third of the axes. A longer rule would save too little to risk its failure.
fn rungs(dim: usize) -> &'static [usize] {
    &RUNGS[..RUNGS.partition_point(|nodes| 3 * nodes <= 2 * dim)]
}

pub(super) fn may_compress(dim: usize) -> bool {
    !rungs(dim).is_empty()
}

/// E, and G and G′ at each axis. E is NaN in the lanes that do not compress.
pub(super) struct Load<V: Real, D: Dim> {
    pub excess: V,
    pub values: Vector<V, D>,
    pub derivatives: Vector<V, D>,
}

#[simd]
#[inline(never)]
pub(super) fn load<V: Real, D: Dim>(x: &Vector<V, D>, w: &Vector<V, D>) -> Load<V, D> {
    let d = x.d;
    let mass = sum(0..d.get(), |i| w[i]);
    let (mut values, mut derivatives) = (Vector::<V, D>::from_fn(d, |_| V::one()), Vector::<V, D>::zeros(d));
    let mut excess = mass.only_if(mass.eq(0.0) | (mass + x.norm_squared()).le(FLAT));
    let mut pending = !excess.is_finite() & mass.le(LARGEST_MASS) & x.norm_squared().is_finite();
    let mut needed = V::zero();
    for &nodes in rungs(d.get()) {
        let lanes = pending & needed.le(nodes as f64);
        if !lanes.any() {
            continue;
        }
        let (x, w) = (x.map(|x| lanes.select(x, V::zero())), w.map(|w| lanes.select(w, V::zero())));
        let found = Compressed::new(nodes, &x, &w, Goal::Direction);
        let done = lanes & found.value_error.le(TOLERANCE) & found.excess.is_finite();
        values.replace(done, &found.values);
        derivatives.replace(done, &found.derivatives);
        excess = done.select(found.excess, excess);
        needed = lanes.select(nodes_needed(nodes, found.load, found.value_error, V::splat(TOLERANCE)), needed);
        pending = pending & !done;
    }
    Load { excess, values, derivatives }
}

/// From N(0, I) to N(m, diag(s²)). The status is NaN in the lanes that do not compress.
#[simd]
#[inline(never)]
pub(super) fn compressed_velocity<V: Real, D: Dim>(s: &Vector<V, D>, m: &Vector<V, D>) -> Velocity<V, D> {
    let d = s.d;
    let x = s.map(V::ln);
    let w = Vector::from_fn(d, |i| m[i].square() / s[i]);
    let Load { excess, values, derivatives } = load(&x, &w);
    let f = Vector::from_fn(d, |i| s[i] * values[i]);
    let slopes = Vector::from_fn(d, |i| (values[i] + derivatives[i]) * 0.5 / s[i]);
    let mut covariance = Matrix::unset(d);
    for i in 0..d.get() {
        covariance[(i, i)] = (x[i] * 2.0).add_product(m[i] * slopes[i], m[i]);
        for j in 0..i {
            let gap = s[i] - s[j];
            let divided = (f[i] - f[j]) / (gap * (s[i] + s[j]));
            let slope = gap.abs().gt(s[i] * LEAST_GAP).select(divided, (slopes[i] + slopes[j]) * 0.5);
            covariance[(i, j)] = m[i] * slope * m[j];
            covariance[(j, i)] = covariance[(i, j)];
        }
    }
    let mean = Vector::from_fn(d, |i| m[i] * values[i] / s[i]);
    Velocity { mean, covariance, status: x.norm_squared() + excess * 0.5 }
}
