//! The function to be minimised.
//!
//! Written out entry by entry, δδᵀ would swamp the small singular values of K. So the rows are reflected to put u
//! on an axis, and the columns to put v on one, which leaves δδᵀ in a single entry.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::linalg::{Enough, Matrix, Reflector, Vector, View, dot, orthogonalize_rows, product};
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

/// Where |u||v| is below this, the rounding of δδᵀ is harmless, and nothing is reflected.
const REFLECT_BEYOND: f64 = 300.0;
/// f grows with the dimension, so the limit is at least this times the dimension.
const REFLECT_BEYOND_PER_AXIS: f64 = 20.0;
/// Where s spans more than this, the Hessian's diagonal spans its square, and a direct solve keeps too few digits.
const GRADED_BEYOND: f64 = 1e5;
/// A smaller sinh t counts as zero. Its reciprocal is still finite.
const LEAST_SINH: f64 = 1e-200;
/// Below this sinh² t, cosh t − 1 cancels, and three terms of its series are right to rounding.
const SERIES_BELOW: f64 = 1e-4;

/// The reflection I − wwᵀ that takes a vector to the axis of its largest entry, which disturbs the others least.
pub(crate) struct Mirror<V: Real, D: Dim> {
    w: Vector<V, D>,
    /// The reflected vector, whose other entries are exactly zero.
    pub image: Vector<V, D>,
}

impl<V: Real, D: Dim> Mirror<V, D> {
    #[inline(always)]
    fn identity(x: Vector<V, D>) -> Self {
        Self { w: Vector::zeros(x.d), image: x }
    }

    /// Turns the identity into the reflection in the chosen lanes.
    #[inline(always)]
    fn align(&mut self, lanes: V::Mask) {
        let largest = self.image.map(V::abs).largest();
        let reflector = Reflector::new(largest, self.image.norm_squared());
        let scale = reflector.h.sqrt().recip();
        let mut placed = V::Mask::splat(false);
        for (w, x) in self.w.iter_mut().zip(self.image.iter_mut()) {
            let here = x.abs().eq(largest) & !placed;
            placed = placed | here;
            *w = lanes.select(here.select(reflector.head.with_sign_of(*x), *x) * scale, *w);
            *x = lanes.select(here.select(-reflector.norm.with_sign_of(*x), V::zero()), *x);
        }
    }

    #[inline(always)]
    pub fn reflect(&self, x: &mut [V]) {
        let along = dot(x, &self.w);
        for (entry, &w) in x.iter_mut().zip(self.w.iter()) {
            *entry = entry.sub_product(along, w);
        }
    }

    /// Multiplies by the reflection from the right.
    #[inline(always)]
    pub fn reflect_rows(&self, matrix: &mut Matrix<V, D>) {
        for i in 0..matrix.d.get() {
            self.reflect(matrix.row_mut(i));
        }
    }

    /// This reflection times diag(`diagonal`) times the other.
    #[inline(always)]
    fn around(&self, diagonal: &Vector<V, D>, other: &Self) -> Matrix<V, D> {
        let d = diagonal.d;
        let (w, z) = (&self.w, &other.w);
        let left = Vector::from_fn(d, |i| diagonal[i] * w[i]);
        let mut right = Vector::from_fn(d, |i| diagonal[i] * z[i]);
        let inner = dot(&left, z);
        for i in 0..d.get() {
            right[i] = right[i].sub_product(inner, w[i]);
        }
        Matrix::from_fn(
            d,
            #[inline(always)]
            |i, j| {
                (if i == j { diagonal[i] } else { V::zero() }).sub_product(w[i], left[j]).sub_product(right[i], z[j])
            },
        )
    }
}

/// A pair in the reflected frame, where X stands for Ω.
///
/// The sinh tᵢ are the singular values of [K − C, u/√2], which unlike K's keep their digits when tᵢ is small.
pub(crate) struct Fibre<V: Real, D: Dim> {
    pub d: D,
    /// K − C at X = 0.
    origin: Matrix<V, D>,
    pub c: Matrix<V, D>,
    /// N = ½C⁻ᵀ, so that K moves by XN.
    pub n: Matrix<V, D>,
    pub rows: Mirror<V, D>,
    pub columns: Mirror<V, D>,
    /// The second normal in the canonical frame.
    pub s: Vector<V, D>,
    pub m: Vector<V, D>,
    /// The lanes in which s spans many orders of magnitude.
    pub graded: V::Mask,
    /// |u||v|
    pub uv: V,
    /// Whether any lane is reflected. If none is, C and N are diagonal.
    reflected: bool,
}

/// The singular value decomposition K = U diag(cosh t) Vᵀ at one X.
pub(crate) struct Lift<'a, V: Real, D: Dim> {
    /// Uᵀ
    pub left: View<'a, V, D>,
    /// Vᵀ
    pub right: Matrix<V, D>,
    /// Uᵀ[K − C, u/√2], whose rows are orthogonal and have the lengths sinh t.
    pub rows: Matrix<V, D>,
    pub last_column: Vector<V, D>,
    pub t: Vector<V, D>,
    pub sinh_squared: Vector<V, D>,
    pub cosh: Vector<V, D>,
    pub sech: Vector<V, D>,
    pub csch: Vector<V, D>,
    /// 2t / sinh t, the derivative of t² by cosh t.
    pub g: Vector<V, D>,
}

carries_token!(Fibre<V, D>);
carries_token!(Lift<'_, V, D>);

impl<V: Real, D: Dim> Fibre<V, D> {
    #[inline(always)]
    pub fn new(s: &Vector<V, D>, m: &Vector<V, D>) -> Self {
        reflect(s, m)
    }

    /// The pair with x = log s and w = m²/s.
    #[inline(always)]
    pub fn of_measure(d: D, x: &[V], w: &[V]) -> Self {
        let (mut s, mut m) = (Vector::unset(d), Vector::unset(d));
        for i in 0..d.get() {
            s[i] = x[i].exp();
            m[i] = w[i].sqrt() * s[i].sqrt();
        }
        Self::new(&s, &m)
    }

    /// Decomposes K at `x` in the chosen lanes, starting from the singular vectors `left` of a nearby point.
    #[inline(always)]
    pub fn lift<'a>(
        &self,
        x: &Matrix<V, D>,
        left: &'a mut Matrix<V, D>,
        lanes: V::Mask,
        enough: Enough,
    ) -> Lift<'a, V, D> {
        lift(self, x, left, lanes, enough)
    }

    /// The product with C or N.
    #[inline(always)]
    pub fn times(&self, a: View<V, D>, factor: &Matrix<V, D>) -> Matrix<V, D> {
        if self.reflected {
            return product(a, factor.view());
        }
        let diagonal = Vector::from_fn(self.d, |j| factor[(j, j)]);
        Matrix::from_fn(self.d, |i, j| a[(i, j)] * diagonal[j])
    }

    /// The X for Ωᵢⱼ = ½ mᵢmⱼ·`factor(i, j)` below the diagonal, in the canonical frame.
    #[inline(always)]
    pub fn in_frame(&self, factor: impl Fn(usize, usize) -> V) -> Matrix<V, D> {
        let mut omega = Matrix::zeros(self.d);
        for i in 1..self.d.get() {
            for j in 0..i {
                omega[(i, j)] = self.m[i] * self.m[j] * factor(i, j) * 0.5;
                omega[(j, i)] = -omega[(i, j)];
            }
        }
        if !self.reflected {
            return omega;
        }
        self.rows.reflect_rows(&mut omega);
        let mut transposed = omega.t().to_matrix();
        self.rows.reflect_rows(&mut transposed);
        Matrix::from_fn(self.d, |i, j| (transposed[(j, i)] - transposed[(i, j)]) * 0.5)
    }
}

#[simd]
fn reflect<V: Real, D: Dim>(s: &Vector<V, D>, m: &Vector<V, D>) -> Fibre<V, D> {
    let d = s.d;
    let reciprocals = s.map(V::recip);
    let mut rows = Mirror::identity(m.map(|x| x));
    let mut columns = Mirror::identity(Vector::from_fn(d, |i| m[i] * reciprocals[i]));
    let uv = (m.norm_squared() * columns.image.norm_squared()).sqrt();
    let halves = reciprocals.map(|x| x * 0.5);
    let far = uv.gt(REFLECT_BEYOND.max(REFLECT_BEYOND_PER_AXIS * d.get() as f64));
    let (mut c, mut n) = (Matrix::diagonal(s), Matrix::diagonal(&halves));
    if far.any() {
        rows.align(far);
        columns.align(far);
        (c, n) = (rows.around(s, &columns), rows.around(&halves, &columns));
        // Cv = u puts zeros in a column of C and a row of N. Rounding errors there would be magnified by |u|.
        let (u, v) = (&rows.image, &columns.image);
        c.update(|i, j, entry| (far & u[i].eq(0.0) & !v[j].eq(0.0)).select(V::zero(), entry));
        n.update(|i, j, entry| (far & !u[i].eq(0.0) & v[j].eq(0.0)).select(V::zero(), entry));
    }
    let (u, v) = (&rows.image, &columns.image);
    let origin = Matrix::from_fn(d, |i, j| (n[(i, j)] - c[(i, j)] * 0.5).add_product(u[i] * 0.25, v[j]));
    Fibre {
        d,
        origin,
        c,
        n,
        rows,
        columns,
        s: s.map(|x| x),
        m: m.map(|x| x),
        graded: s.largest().gt(s.smallest() * GRADED_BEYOND),
        uv,
        reflected: far.any(),
    }
}

#[inline(always)]
fn lift<'a, V: Real, D: Dim>(
    fibre: &Fibre<V, D>,
    x: &Matrix<V, D>,
    left: &'a mut Matrix<V, D>,
    lanes: V::Mask,
    enough: Enough,
) -> Lift<'a, V, D> {
    let d = fibre.d;
    let mut moved = fibre.times(x.view(), &fibre.n);
    moved.update(|i, j, entry| entry + fibre.origin[(i, j)]);
    let mut rows = product(left.view(), moved.view());
    let mut last_column = left.view().apply(&fibre.rows.image).map(|entry| entry * FRAC_1_SQRT_2);
    let sinh_squared = orthogonalize_rows(&mut rows, &mut last_column, Some(left), lanes, enough);

    let (mut t, mut g) = (Vector::unset(d), Vector::unset(d));
    let (mut cosh, mut sech, mut csch) = (Vector::unset(d), Vector::unset(d), Vector::unset(d));
    let mut right = fibre.times(left.view(), &fibre.c);
    // In loops of their own, the square roots overlap, and so do the logarithms.
    let sinh = sinh_squared.map(V::sqrt);
    for i in 0..d.get() {
        cosh[i] = (sinh_squared[i] + 1.0).sqrt();
        let both = (sinh[i].max(LEAST_SINH) * cosh[i]).recip();
        (sech[i], csch[i]) = (both * sinh[i].max(LEAST_SINH), both * cosh[i]);
    }
    D::each_in(
        0..d.get(),
        #[inline(always)]
        |i| {
            let h = sinh_squared[i];
            let cosh_excess = h.lt(SERIES_BELOW).select(h * (h * (h * 0.0625 - 0.125) + 0.5), cosh[i] - 1.0);
            t[i] = (sinh[i] + cosh_excess).ln_1p();
            g[i] = sinh[i].gt(LEAST_SINH).select((t[i] + t[i]) * csch[i], V::splat(2.0));
        },
    );
    right.update(|i, j, entry| (entry + rows[(i, j)]) * sech[i]);
    Lift { left: left.view(), right, rows, last_column, t, sinh_squared, cosh, sech, csch, g }
}
