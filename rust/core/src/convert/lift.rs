//! The eigenvalues of a matrix that are lost to noise, and raising them.

use crate::linalg::{Matrix, Vector, sum, symmetric_eigen, weighted_outer_products};
use crate::simd::{Dim, Mask, Real, simd};
use crate::stage::{In, Nothing, Out, Stage, Value, record};

/// To undo a negative eigenvalue, a variance may grow by this share of itself. So in any units the main axis stays.
const GROWTH: f64 = 0.02;
/// Or to this share of the matrix's largest and of the batch's typical one, below which it cannot be the main axis.
/// What more it would take comes out of the correlations.
const SMALL_VARIANCE: f64 = 0.1;
/// A repaired matrix is valid with this factor to spare, in the type that it came in.
const MARGIN: f64 = 4.0;
/// The least share by which a repaired diagonal grows. It leaves the curves between repaired Gaussians room to be valid.
const LEAST_RIDGE: f64 = 1e-10;

record! {
    /// A symmetric matrix in units that are typical of its batch.
    pub(super) struct Scaled {
        /// The variance along each coordinate that may be only the rounding of the mean.
        noise: Row,
        matrix: Square,
    }
}

/// A matrix by its eigenvalues, once no covariance is larger than the variances could bear.
struct Axes<V: Real, D: Dim> {
    values: Vector<V, D>,
    vectors: Matrix<V, D>,
    /// The rounding of the mean along each axis.
    noise: Vector<V, D>,
    /// The error that every eigenvalue may have.
    error: V,
    /// What each variance may grow to.
    allowed: Vector<V, D>,
}

#[simd]
#[inline(never)]
fn axes<V: Real, D: Dim>(given: In<Scaled, V, D>, resolution: f64) -> Axes<V, D> {
    let (d, n) = (given.d, given.d.get());
    let matrix = given.matrix();
    let variances = Vector::from_fn(d, |i| matrix[(i, i)].max(0.0));
    let largest = variances.largest();
    let allowed = variances.map(|own| (own * (1.0 + GROWTH)).max(largest.min(1.0) * SMALL_VARIANCE));
    // The eigensolver squares the entries, so they are brought near 1.
    let size = largest.gt(0.0).select(largest, V::one());
    let limits = allowed.map(|allowed| (allowed / size).sqrt());
    let (values, vectors) = symmetric_eigen(Matrix::from_fn(d, |i, j| {
        let limit = limits[i] * limits[j];
        let entry = matrix[(i, j)] / size;
        // A correlation far beyond 1 is no evidence of a perfect one, which would pull the other coordinates together.
        let borne = limit / entry.abs();
        entry.abs().gt(limit).select(entry * borne * borne.sqrt(), entry)
    }));
    let values = values.map(|value| value * size);
    let rounding = largest * (MARGIN * resolution) + values.largest() * (n as f64 * f64::EPSILON);
    // What pushed one eigenvalue below zero has pushed others as far above it.
    let error = rounding.max(values.smallest() * -2.0);
    let noise = Vector::from_fn(d, |k| sum(0..n, |i| vectors[(k, i)].square() * given.noise()[i]) * n as f64);
    Axes { values, vectors, noise, error, allowed }
}

impl<V: Real, D: Dim> Axes<V, D> {
    #[inline(always)]
    fn is_lost(&self, k: usize) -> V::Mask {
        self.values[k].le(self.error + self.noise[k])
    }

    /// The eigenvalues, with `stand_in` for those that are lost.
    #[inline(always)]
    fn kept_or(&self, stand_in: f64) -> Vector<V, D> {
        Vector::from_fn(self.vectors.d, |k| self.is_lost(k).select(V::splat(stand_in), self.values[k]))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Thinness {
    pub resolution: f64,
    /// The result is at most this share of the mean eigenvalue.
    pub most: f64,
}

/// The least eigenvalue that is not lost, or 0 if all are.
impl Stage for Thinness {
    type First = Scaled;
    type Second = Nothing;
    type Output = Value;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Scaled, V, D>, _: In<Nothing, V, D>, setting: Self, mut out: Out<Value, V, D>) {
        let n = given.d.get();
        let axes = axes(given, setting.resolution);
        let kept = axes.kept_or(0.0);
        *out.value() = axes.kept_or(f64::INFINITY).smallest().min(sum(0..n, |k| kept[k]) * (setting.most / n as f64));
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lift {
    pub resolution: f64,
    /// What lost eigenvalues are raised to, unless that would make them the largest.
    pub width: f64,
}

impl Stage for Lift {
    type First = Scaled;
    type Second = Nothing;
    type Output = Scaled;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Scaled, V, D>, _: In<Nothing, V, D>, setting: Self, mut out: Out<Scaled, V, D>) {
        let d = given.d;
        let axes = axes(given, setting.resolution);
        let main_axis = axes.kept_or(0.0).largest();
        let width = main_axis.gt(0.0).select(main_axis.min(setting.width), V::splat(setting.width));
        let least = axes.noise.map(|noise| width.max(noise * MARGIN));
        let values = Vector::from_fn(d, |k| axes.is_lost(k).select(axes.values[k].max(least[k]), axes.values[k]));
        let mut lifted = weighted_outer_products(&axes.vectors, &values, &axes.vectors);
        let widest = least.largest();
        let shrinking = Vector::from_fn(d, |i| ((axes.allowed[i] + widest) / lifted[(i, i)]).min(1.0).sqrt());
        let ridge = LEAST_RIDGE.max(MARGIN * setting.resolution);
        lifted.update(|i, j, entry| entry * shrinking[i] * shrinking[j] * if i == j { 1.0 + ridge } else { 1.0 });
        out.noise().copy_from_slice(given.noise());
        out.matrix().set_symmetric(&lifted);
    }
}
