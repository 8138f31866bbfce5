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

record! {
    pub(super) struct ScaledDiagonal {
        noise: Row,
        variances: Row,
    }
}

/// A stage of this module, for diagonal matrices.
#[derive(Clone, Copy)]
pub(super) struct OnDiagonal<S>(pub S);

/// The eigenvalues of a matrix, once no entry is larger than the variances could bear.
struct Spectrum<V: Real, D: Dim> {
    values: Vector<V, D>,
    /// The rounding of the mean along each axis.
    noise: Vector<V, D>,
    /// The error that every eigenvalue may have.
    error: V,
}

struct Axes<V: Real, D: Dim> {
    spectrum: Spectrum<V, D>,
    vectors: Matrix<V, D>,
    allowed: Vector<V, D>,
}

/// The largest variance, and what each may grow to.
#[inline(always)]
fn allowances<V: Real, D: Dim>(variances: &Vector<V, D>) -> (V, Vector<V, D>) {
    let largest = variances.largest().max(0.0);
    (
        largest,
        variances.map(
            #[inline(always)]
            |own| (own * (1.0 + GROWTH)).max(largest.min(1.0) * SMALL_VARIANCE),
        ),
    )
}

/// A correlation far beyond 1 is no evidence of a perfect one, which would pull the other coordinates together.
#[inline(always)]
fn within<V: Real>(limit: V, entry: V) -> V {
    let borne = limit / entry.abs();
    entry.abs().gt(limit).select(entry * borne * borne.sqrt(), entry)
}

#[simd]
#[inline(never)]
fn axes<V: Real, D: Dim>(given: In<Scaled, V, D>, resolution: f64) -> Axes<V, D> {
    let (d, n) = (given.d, given.d.get());
    let matrix = given.matrix();
    let (largest, allowed) = allowances(&Vector::from_fn(d, |i| matrix[(i, i)]));
    // The eigensolver squares the entries, so they are brought near 1.
    let size = largest.gt(0.0).select(largest, V::one());
    let limits = allowed.map(|allowed| (allowed / size).sqrt());
    let (values, vectors) =
        symmetric_eigen(Matrix::from_fn(d, |i, j| within(limits[i] * limits[j], matrix[(i, j)] / size)));
    let noise = Vector::from_fn(d, |k| sum(0..n, |i| vectors[(k, i)].square() * given.noise()[i]));
    Axes { spectrum: Spectrum::new(values.map(|value| value * size), &noise, largest, resolution), vectors, allowed }
}

/// The same of a diagonal matrix, which is its own spectrum.
#[inline(always)]
fn diagonal_spectrum<V: Real, D: Dim>(given: In<ScaledDiagonal, V, D>, resolution: f64) -> Spectrum<V, D> {
    let variances = Vector::copy_of(given.d, given.variances());
    let (largest, allowed) = allowances(&variances);
    let values = Vector::from_fn(
        given.d,
        #[inline(always)]
        |i| within(allowed[i], variances[i]),
    );
    Spectrum::new(values, &Vector::copy_of(given.d, given.noise()), largest, resolution)
}

impl<V: Real, D: Dim> Spectrum<V, D> {
    #[inline(always)]
    fn new(values: Vector<V, D>, noise: &Vector<V, D>, largest_variance: V, resolution: f64) -> Self {
        let n = values.d.get() as f64;
        let rounding = largest_variance * (MARGIN * resolution) + values.largest() * (n * f64::EPSILON);
        // What pushed one eigenvalue below zero has pushed others as far above it.
        let error = rounding.max(values.smallest() * -2.0);
        Self { values, noise: noise.map(|noise| noise * n), error }
    }

    #[inline(always)]
    fn is_lost(&self, k: usize) -> V::Mask {
        self.values[k].le(self.error + self.noise[k])
    }

    /// The eigenvalues, with `stand_in` for those that are lost.
    #[inline(always)]
    fn kept_or(&self, stand_in: f64) -> Vector<V, D> {
        Vector::from_fn(
            self.values.d,
            #[inline(always)]
            |k| self.is_lost(k).select(V::splat(stand_in), self.values[k]),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Thinness {
    pub resolution: f64,
    /// The result is at most this share of the mean eigenvalue.
    pub most: f64,
}

impl Thinness {
    /// The least eigenvalue that is not lost, or 0 if all are.
    #[inline(always)]
    fn of<V: Real, D: Dim>(self, spectrum: &Spectrum<V, D>) -> V {
        let (n, kept) = (spectrum.values.d.get(), spectrum.kept_or(0.0));
        spectrum.kept_or(f64::INFINITY).smallest().min(sum(0..n, |k| kept[k]) * (self.most / n as f64))
    }
}

impl Stage for Thinness {
    type First = Scaled;
    type Second = Nothing;
    type Output = Value;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Scaled, V, D>, _: In<Nothing, V, D>, setting: Self, mut out: Out<Value, V, D>) {
        *out.value() = setting.of(&axes(given, setting.resolution).spectrum);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lift {
    pub resolution: f64,
    /// What lost eigenvalues are raised to, unless that would make them the largest.
    pub width: f64,
}

impl Lift {
    /// The eigenvalues with the lost ones raised, and the most that one may have been raised to.
    #[inline(always)]
    fn raised<V: Real, D: Dim>(self, spectrum: &Spectrum<V, D>) -> (Vector<V, D>, V) {
        let main_axis = spectrum.kept_or(0.0).largest();
        let width = main_axis.gt(0.0).select(main_axis.min(self.width), V::splat(self.width));
        let least = spectrum.noise.map(|noise| width.max(noise * MARGIN));
        let values = &spectrum.values;
        (
            Vector::from_fn(
                values.d,
                #[inline(always)]
                |k| spectrum.is_lost(k).select(values[k].max(least[k]), values[k]),
            ),
            least.largest(),
        )
    }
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
        let (values, widest) = setting.raised(&axes.spectrum);
        let mut lifted = weighted_outer_products(&axes.vectors, &values, &axes.vectors);
        let shrinking = Vector::from_fn(d, |i| ((axes.allowed[i] + widest) / lifted[(i, i)]).min(1.0).sqrt());
        let ridge = LEAST_RIDGE.max(MARGIN * setting.resolution);
        lifted.update(|i, j, entry| entry * shrinking[i] * shrinking[j] * if i == j { 1.0 + ridge } else { 1.0 });
        out.noise().copy_from_slice(given.noise());
        out.matrix().set_symmetric(&lifted);
    }
}

impl Stage for OnDiagonal<Thinness> {
    type First = ScaledDiagonal;
    type Second = Nothing;
    type Output = Value;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        given: In<ScaledDiagonal, V, D>,
        _: In<Nothing, V, D>,
        setting: Self,
        mut out: Out<Value, V, D>,
    ) {
        *out.value() = setting.0.of(&diagonal_spectrum(given, setting.0.resolution));
    }
}

impl Stage for OnDiagonal<Lift> {
    type First = ScaledDiagonal;
    type Second = Nothing;
    type Output = ScaledDiagonal;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        given: In<ScaledDiagonal, V, D>,
        _: In<Nothing, V, D>,
        setting: Self,
        mut out: Out<ScaledDiagonal, V, D>,
    ) {
        out.noise().copy_from_slice(given.noise());
        out.variances().copy_from_slice(&setting.0.raised(&diagonal_spectrum(given, setting.0.resolution)).0);
    }
}
