//! The symmetric root S of a covariance. Unlike L, it does not depend on the order of the coordinates.

use crate::Result;
use crate::gaussians::{Argument, Form, Gaussians};
use crate::linalg::{Matrix, Svd, product};
use crate::prepared::{Needs, Normal, Point, Preparer};
use crate::simd::{Backend, Dim, Real, simd};
use crate::stage::{In, Nothing, Out, Stage};

/// With L = SQ and Q orthogonal. Each is made from Q and L, which keeps coordinates of unlike units apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Polar {
    /// Q
    Rotation,
    /// S
    Root,
    /// S⁻¹
    InverseRoot,
}

/// The Gaussians with such a matrix in place of each of theirs.
pub(crate) fn polar(gaussians: Argument, wanted: Polar) -> Result<Gaussians<'static>> {
    let backend = Backend::new(gaussians.dim())?.for_count(gaussians.len());
    Preparer::on(backend, Needs::Inverse).drive::<Polar>(gaussians, wanted).gaussians(Form::Root)
}

impl Stage for Polar {
    type First = Normal;
    type Second = Nothing;
    type Output = Point;
    type Setting = Self;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, _: In<Nothing, V, D>, wanted: Polar, mut out: Out<Point, V, D>) {
        let (factor, scale) = (normal.factor(), Svd::<V, D>::safe_scale(normal.trace()));
        // The singular vectors of Lᵀ are accurate however the rows of L are scaled.
        let svd = Svd::new(Matrix::from_fn(normal.d, |i, j| factor[(j, i)] * scale).view());
        let rotation = product(svd.right.t(), svd.left.view());
        let matrix = match wanted {
            Polar::Rotation => rotation,
            Polar::Root => product(factor, rotation.t()),
            Polar::InverseRoot => product(rotation.view(), normal.inverse()),
        };
        out.set(normal.mean(), &matrix);
    }
}
