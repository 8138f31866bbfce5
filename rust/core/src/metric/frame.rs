//! Coordinates in which the first normal of a pair is N(0, I).

use crate::linalg::{Matrix, Permutation, Svd, Vector, View, gram, invert_lower, product, triangularize};
use crate::prepared::Normal;
use crate::simd::{Dim, Mask, Real, carries_token, simd};
use crate::stage::In;

/// Beyond this range of the ratios Σ₁[i,i]/Σ₀[i,i], forming C in the given order loses its small singular values.
const SORT_BEYOND: f64 = 1e7;
/// A vector whose square is smaller by this factor has two more digits to give.
const MUCH_SMALLER: f64 = 1e4;

/// The second normal is N(u, CCᵀ), with C lower triangular.
pub(crate) struct Whitened<V: Real, D: Dim> {
    /// The root of Σ₀ that maps these coordinates back.
    pub base: Matrix<V, D>,
    pub c: Matrix<V, D>,
    pub u: Vector<V, D>,
    /// C⁻¹u, computed without C.
    pub v: Vector<V, D>,
}

impl<V: Real, D: Dim> Whitened<V, D> {
    #[inline(always)]
    pub fn new(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Self {
        whiten(a, b)
    }
}

#[simd]
fn whiten<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Whitened<V, D> {
    let (l0, l1, delta) = (a.factor(), b.factor(), a.offset(b));
    let ratios = Vector::from_fn(a.d, |i| l1.row_norm_squared(i) / l0.row_norm_squared(i));
    // I + L₀⁻¹(L₁ − L₀) is exact for equal covariances, but would round away a C much smaller than I.
    let alike = (ratios.largest().lt(2.0) & ratios.smallest().gt(0.5)).select(V::one(), V::zero());
    let change = Matrix::lower_from_fn(a.d, |i, j| l1[(i, j)].sub_product(alike, l0[(i, j)]));
    let mut c = product(a.inverse(), change.lower());
    for i in 0..a.d.get() {
        c[(i, i)] = l1[(i, i)] / l0[(i, i)];
    }
    let mut pair = Whitened { base: l0.to_matrix(), c, u: a.inverse().apply(&delta), v: b.inverse().apply(&delta) };
    let graded = ratios.largest().gt(ratios.smallest() * SORT_BEYOND);
    if graded.any() {
        let sorted = whiten_sorted(a.any_size(), b.any_size(), &ratios);
        pair.base.update(|i, j, entry| graded.select(sorted.base[(i, j)], entry));
        pair.c.update(|i, j, entry| graded.select(sorted.c[(i, j)], entry));
        pair.u.replace(graded, &sorted.u);
        pair.v.replace(graded, &sorted.v);
    }
    pair
}

/// The factors of a pair after its coordinates are permuted by `order`.
pub(super) struct Sorted<V: Real, D: Dim> {
    pub l0: Matrix<V, D>,
    pub l1: Matrix<V, D>,
    pub order: Permutation<V, D>,
}

/// Sorts the coordinates by falling key.
#[simd]
pub(super) fn sort_coordinates<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, keys: &[V]) -> Sorted<V, D> {
    let order = Permutation::sorting(&Vector::copy_of(a.d, keys));
    let (mut l0, mut l1) = (order.of_rows(a.factor()), order.of_rows(b.factor()));
    triangularize(&mut l0, None);
    triangularize(&mut l1, None);
    Sorted { l0, l1, order }
}

/// With the coordinates sorted by falling ratio, C is a well-conditioned matrix with scaled columns.
#[simd]
#[inline(never)]
fn whiten_sorted<V: Real>(a: In<Normal, V, usize>, b: In<Normal, V, usize>, ratios: &[V]) -> Whitened<V, usize> {
    let Sorted { l0, l1, order } = sort_coordinates(a, b, ratios);
    let inverse = invert_lower(l0.lower());
    let delta = order.of_vector(&a.offset(b));
    Whitened {
        base: order.undone(l0.view()),
        c: product(inverse.lower(), l1.lower()),
        u: inverse.lower().apply(&delta),
        v: invert_lower(l1.lower()).lower().apply(&delta),
    }
}

/// The second normal is N(m, diag(s²)).
pub(crate) struct Canonical<V: Real, D: Dim> {
    pub s: Vector<V, D>,
    pub m: Vector<V, D>,
    whitened_base: Matrix<V, D>,
    axes: Matrix<V, D>,
}

carries_token!(Canonical<V, D>);

impl<V: Real, D: Dim> Canonical<V, D> {
    #[inline(always)]
    pub fn new(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Self {
        diagonalize(a, b)
    }

    /// The root of Σ₀ that maps these coordinates back.
    #[inline(always)]
    pub fn base(&self) -> Matrix<V, D> {
        product(self.whitened_base.view(), self.axes.t())
    }
}

#[simd]
fn diagonalize<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Canonical<V, D> {
    let Whitened { base, c, u, v } = Whitened::new(a, b);
    let Svd { left, values: s, right } = Svd::new(c.view());
    // mᵢ is a component of u, and sᵢ times one of v. Rounding is relative to the whole vector, so v serves where
    // it is much the smaller.
    let (from_u, from_v) = (left.view().apply(&u), right.view().apply(&v));
    let (u_square, v_square) = (u.norm_squared(), v.norm_squared());
    let m = Vector::from_fn(a.d, |i| {
        (s[i].square() * v_square * MUCH_SMALLER).lt(u_square).select(s[i] * from_v[i], from_u[i])
    });
    Canonical { s, m, whitened_base: base, axes: left }
}

/// The lower half of (I + E)(I + E)ᵀ − I.
#[inline(always)]
pub(super) fn excess_of_square<V: Real, D: Dim>(e: View<V, D>) -> Matrix<V, D> {
    let square = gram(e);
    Matrix::lower_from_fn(e.d, |i, j| square[(i, j)] + e[(i, j)] + e[(j, i)])
}
