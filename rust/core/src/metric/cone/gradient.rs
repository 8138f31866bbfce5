//! The gradient of a function of the λ.

use super::careful::transposed_root;
use crate::linalg::{Matrix, Svd, Vector, View, gram, product, symmetric_eigen, weighted_outer_products};
use crate::metric::frame::{Whitened, excess_of_square};
use crate::metric::gradient::Gradient;
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Out};

/// Up to this λmax/λmin, the eigenvalues of BBᵀ itself give each log λ to ten places, on a distance above 7.
const SQUARED_UP_TO: f64 = 1e6;
/// Below this ‖B − I‖², rounding the λ themselves would leave fewer than twelve digits of their logarithms.
const NEAR: f64 = 1e-8;
/// In fewer dimensions, the singular values of B take no longer.
const SQUARED_FROM_DIM: usize = 4;

/// BBᵀ by its eigenvalues and eigenvectors, in the frame of L₀.
pub(crate) struct Decomposed<V: Real, D: Dim> {
    /// log λ
    pub logs: Vector<V, D::Next>,
    pub(super) vectors: Matrix<V, D::Next>,
}

impl<V: Real, D: Dim> Decomposed<V, D> {
    #[inline(always)]
    pub fn new(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Self {
        decompose(a, b)
    }

    /// The gradient in the cone has these `weights` for eigenvalues. Leaving out its corner projects it onto the
    /// embedded normals.
    #[inline(always)]
    pub fn write_gradient(&self, d: D, weights: &[V], out: &mut Out<Gradient, V, D>) {
        let gradient = weighted_outer_products(&self.vectors, weights, &self.vectors);
        out.mean().copy_from_slice(&gradient.row(d.get())[..d.get()]);
        out.matrix().set(&Matrix::from_fn(d, |i, j| gradient[(i.max(j), i.min(j))]));
    }
}

#[simd]
fn decompose<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Decomposed<V, D> {
    let pair = Whitened::new(a, b);
    let (mut logs, mut vectors) = if const { !D::FIXED } && a.d.get() >= SQUARED_FROM_DIM {
        by_squaring(&pair).unwrap_or_else(
            #[inline(always)]
            || by_singular_values(&pair),
        )
    } else {
        by_singular_values(&pair)
    };
    let mut excess = pair.c.view().to_matrix();
    (0..a.d.get()).for_each(|i| excess[(i, i)] -= V::one());
    let near = (excess.lower().norm_squared() + pair.u.norm_squared()).lt(NEAR);
    if near.any() {
        let n = a.d.get() + 1;
        let (own_logs, own_vectors) = by_excess(&transposed_root(&excess, &pair.u, 0.0, n));
        logs.replace(near, &own_logs);
        vectors.update(|i, j, entry| near.select(own_vectors[(i, j)], entry));
    }
    let sorted = !pair.base.view().equals(a.factor());
    if sorted.any() {
        let d = a.d.get();
        let rotation = product(a.inverse(), pair.base.view());
        for k in 0..=d {
            let mut own = rotation.view().apply(&vectors.row(k)[..d]);
            own.replace(!sorted, vectors.row(k));
            vectors.row_mut(k)[..d].copy_from_slice(&own);
        }
    }
    Decomposed { logs, vectors }
}

/// The log λ, and their vectors as rows.
type Spectrum<V, N> = (Vector<V, N>, Matrix<V, N>);

/// From Eᵀ, where E = B − I. The λ − 1 are the eigenvalues of E + Eᵀ + EEᵀ, in which nothing cancels.
#[simd]
#[inline(never)]
fn by_excess<V: Real>(excess: &Matrix<V, usize>) -> Spectrum<V, usize> {
    let (values, vectors) = symmetric_eigen(excess_of_square(excess.t()));
    (values.map(V::ln_1p), vectors)
}

/// Where the means coincide, as those of plain matrices do, the corner splits off and leaves a smaller problem.
#[inline(always)]
fn by_singular_values<V: Real, D: Dim>(pair: &Whitened<V, D>) -> Spectrum<V, D::Next> {
    let (d, n) = (pair.c.d.get(), pair.c.d.next());
    let centred = pair.u.map(V::abs).largest().eq(0.0);
    let (mut logs, mut vectors) = (Vector::zeros(n), Matrix::identity(n));
    if centred.any() {
        let (own_logs, own_vectors) = of_root(pair.c.view());
        logs[..d].copy_from_slice(&own_logs);
        (0..d).for_each(|i| vectors.row_mut(i)[..d].copy_from_slice(own_vectors.row(i)));
    }
    if (!centred).any() {
        let (own_logs, own_vectors) = of_root(transposed_root(&pair.c, &pair.u, 1.0, n).t());
        logs.replace(!centred, &own_logs);
        vectors.replace(!centred, &own_vectors);
    }
    (logs, vectors)
}

#[inline(always)]
fn of_root<V: Real, N: Dim>(root: View<V, N>) -> Spectrum<V, N> {
    let svd = Svd::new(root);
    let logs = svd.values.map(
        #[inline(always)]
        |value| value.ln() * 2.0,
    );
    (logs, svd.left)
}

/// Nothing, if it is plain that no lane has a narrow enough spectrum.
#[inline(always)]
fn by_squaring<V: Real, D: Dim>(pair: &Whitened<V, D>) -> Option<Spectrum<V, D::Next>> {
    let Whitened { c, u, v, .. } = pair;
    let d = c.d.get();
    let pivots = Vector::from_fn(c.d, |i| c[(i, i)].square());
    let most = pivots.largest().max(u.norm_squared() + 1.0);
    let least = pivots.smallest().min((v.norm_squared() + 1.0).recip());
    let hopeful = most.lt(least * SQUARED_UP_TO);
    if !hopeful.any() {
        return None;
    }
    let shape = gram(c.lower());
    let (values, mut vectors) = symmetric_eigen(Matrix::lower_from_fn(c.d.next(), |i, j| match (i < d, j < d) {
        (true, _) => shape[(i, j)].add_product(u[i], u[j]),
        (false, true) => u[j],
        (false, false) => V::one(),
    }));
    let trusted = hopeful & values.largest().lt(values.smallest() * SQUARED_UP_TO) & values.norm_squared().is_finite();
    let mut logs = values.map(V::ln);
    if (!trusted).any() {
        let careful = by_singular_values(pair);
        logs.replace(!trusted, &careful.0);
        vectors.replace(!trusted, &careful.1);
    }
    Some((logs, vectors))
}
