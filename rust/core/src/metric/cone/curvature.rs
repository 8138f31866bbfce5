//! The second derivative of ¼ Σ log²λ in the first normal.
//!
//! In the cone, and in the eigenbasis of BBᵀ, it multiplies entry (i, j) of a velocity by x·coth x, where
//! x = ½ log(λᵢ/λⱼ). The embedded normals bend away from the corner as their mean moves, which adds one term.

use super::gradient::Decomposed;
use crate::linalg::{Matrix, Vector, product, sum};
use crate::metric::gradient::{Expansion, Gradient, Hessian};
use crate::prepared::{Normal, Point};
use crate::simd::{Backend, Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Nothing, Out, Routine, Stage};

/// Below this x², two terms of the series of x·coth x are better than the ratio of the λ.
const SERIES_BELOW: f64 = 1e-6;

/// An [`Expansion`] holds the log λ, and then their vectors by rows.
pub(crate) fn hessian(backend: Backend) -> Hessian {
    let n = backend.dim + 1;
    Hessian {
        slots: n + n * n,
        expand: Routine::new::<Expand>(backend),
        gradient: Routine::new::<GradientOf>(backend),
        apply: Routine::new::<Apply>(backend),
    }
}

#[inline(always)]
fn read<V: Real, D: Dim>(expansion: In<Expansion, V, D>) -> Decomposed<V, D> {
    let (n, kept) = (expansion.d.next(), expansion.kept());
    let mut vectors = Matrix::unset(n);
    for i in 0..n.get() {
        vectors.row_mut(i).copy_from_slice(&kept[(i + 1) * n.get()..][..n.get()]);
    }
    Decomposed { logs: Vector::copy_of(n, kept), vectors }
}

struct Expand;

impl Stage for Expand {
    type First = Normal;
    type Second = Normal;
    type Output = Expansion;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), mut out: Out<Expansion, V, D>) {
        let Decomposed { logs, vectors } = Decomposed::new(a, b);
        let n = logs.len();
        *out.value() = logs.norm_squared() * 0.25;
        out.kept()[..n].copy_from_slice(&logs);
        for i in 0..n {
            out.kept()[(i + 1) * n..][..n].copy_from_slice(vectors.row(i));
        }
    }
}

struct GradientOf;

impl Stage for GradientOf {
    type First = Nothing;
    type Second = Expansion;
    type Output = Gradient;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(_: In<Nothing, V, D>, at: In<Expansion, V, D>, (): (), mut out: Out<Gradient, V, D>) {
        let decomposed = read(at);
        *out.value() = at.value();
        decomposed.write_gradient(at.d, &decomposed.logs, &mut out);
    }
}

struct Apply;

impl Stage for Apply {
    type First = Point;
    type Second = Expansion;
    type Output = Gradient;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(velocity: In<Point, V, D>, at: In<Expansion, V, D>, (): (), mut out: Out<Gradient, V, D>) {
        let Decomposed { logs, vectors } = read(at);
        let (d, n) = (at.d.get(), logs.d);
        let mean = velocity.mean();
        let mut embedded = Matrix::unset(n);
        for (i, &entry) in mean.iter().enumerate() {
            embedded.row_mut(i)[..d].copy_from_slice(velocity.matrix().row(i));
            (embedded[(i, d)], embedded[(d, i)]) = (entry, entry);
        }
        embedded[(d, d)] = V::zero();

        let mut turned = product(product(vectors.view(), embedded.view()).view(), vectors.t());
        let values = logs.map(V::exp);
        for i in 0..=d {
            for (entry, (&log, &value)) in turned.row_mut(i).iter_mut().zip(logs.iter().zip(values.iter())) {
                let x = (logs[i] - log) * 0.5;
                let ratio = x * (values[i] + value) / (values[i] - value);
                *entry *= x.square().lt(SERIES_BELOW).select(x.square() * (1.0 / 3.0) + 1.0, ratio);
            }
        }
        let image = product(vectors.t(), product(turned.view(), vectors.view()).view());
        let bend = sum(0..d + 1, |k| logs[k] * vectors[(k, d)].square()) * 0.5;
        *out.value() = V::zero();
        out.mean().copy_from_slice(&Vector::from_fn(at.d, |i| image[(d, i)].add_product(bend, mean[i])));
        out.matrix().set(&Matrix::from_fn(at.d, |i, j| image[(i, j)]));
    }
}
