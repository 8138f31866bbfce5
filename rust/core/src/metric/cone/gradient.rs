//! The gradient of a function of the λ.

use super::careful::transposed_root;
use crate::linalg::{Matrix, Svd, Vector, weighted_outer_products};
use crate::metric::frame::Whitened;
use crate::metric::gradient::{Gradient, write_velocity};
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Out};

/// BBᵀ by its eigenvalues and eigenvectors.
pub(crate) struct Decomposed<V: Real, D: Dim> {
    /// log λ
    pub logs: Vector<V, D::Next>,
    vectors: Matrix<V, D::Next>,
    base: Matrix<V, D>,
}

impl<V: Real, D: Dim> Decomposed<V, D> {
    #[inline(always)]
    pub fn new(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Self {
        decompose(a, b)
    }

    /// The gradient in the cone has these `weights` for eigenvalues. Leaving out its corner projects it onto the
    /// embedded normals.
    #[inline(always)]
    pub fn write_gradient(&self, a: In<Normal, V, D>, weights: &[V], out: &mut Out<Gradient, V, D>) {
        let gradient = weighted_outer_products(&self.vectors, weights, &self.vectors);
        let mean = Vector::from_fn(a.d, |i| gradient[(a.d.get(), i)]);
        write_velocity(a, &self.base, &mean, &Matrix::from_fn(a.d, |i, j| gradient[(i, j)]), out);
    }
}

#[simd]
fn decompose<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> Decomposed<V, D> {
    let Whitened { base, c, u, .. } = Whitened::new(a, b);
    let svd = Svd::new(transposed_root(&c, &u, 1.0, a.d.next()).t());
    let logs = svd.values.map(
        #[inline(always)]
        |value| value.ln() * 2.0,
    );
    Decomposed { logs, vectors: svd.left, base }
}
