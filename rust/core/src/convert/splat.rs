//! Three-dimensional Gaussians as scales and rotations.

use std::borrow::Cow;

use nalgebra::{Matrix3, Quaternion, Rotation3, UnitQuaternion, Vector3, Vector4};

use crate::error::require;
use crate::gaussians::{Form, Gaussians};
use crate::linalg::{Matrix, Svd};
use crate::prepared::{Needs, Normal, Point, Preparer};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{In, Nothing, Out, Stage};
use crate::{Result, Runtime, memory};

/// Where a quaternion keeps its real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuaternionOrder {
    /// w, x, y, z, as in splat files.
    ScalarFirst,
    /// x, y, z, w, as in SciPy and nalgebra.
    ScalarLast,
}

impl QuaternionOrder {
    fn offset(self) -> usize {
        usize::from(self == Self::ScalarFirst)
    }
}

/// The axes by falling length.
fn longest_first(lengths: &[f64]) -> [usize; 3] {
    let mut order = [0, 1, 2];
    order.sort_by(|&i, &j| lengths[j].total_cmp(&lengths[i]));
    order
}

impl<'a> Gaussians<'a> {
    /// Splats: `n × 3` standard deviations along the axes that `n × 4` quaternions, of any length, rotate.
    /// A quaternion of zero is no rotation: it gives a root of NaN, and so an invalid Gaussian.
    pub fn from_scale_rotation(
        means: impl Into<Cow<'a, [f64]>>,
        scales: &[f64],
        quaternions: &[f64],
        order: QuaternionOrder,
    ) -> Result<Self> {
        let count = scales.len() / 3;
        require!(scales.len() == 3 * count && quaternions.len() == 4 * count, "expected 3 scales for each quaternion");
        Runtime::new().run(|| {
            let mut roots: Vec<f64> = memory::zeros(9 * count);
            for (index, root) in roots.chunks_mut(9).enumerate() {
                let (scales, given) = (&scales[3 * index..][..3], &quaternions[4 * index..][..4]);
                require!(
                    !scales.iter().any(|&scale| scale < 0.0),
                    "scales[{index}] is negative; expected standard deviations, so take exp() of log scales"
                );
                let xyzw = Vector4::from_fn(|i, _| given[(i + order.offset()) % 4]);
                let rotation = UnitQuaternion::new_normalize(Quaternion::from(xyzw / xyzw.amax())).to_rotation_matrix();
                // With the long axes first, triangularising the root does not round the thin ones away.
                for (column, axis) in longest_first(scales).into_iter().enumerate() {
                    (0..3).for_each(|row| root[3 * row + column] = rotation[(row, axis)] * scales[axis]);
                }
            }
            Self::with_form(Form::Root, 3, means, roots)
        })
    }

    /// The `n × 3` scales, longest first, and the `n × 4` unit quaternions of three-dimensional Gaussians.
    pub fn to_scale_rotation(&self, order: QuaternionOrder, runtime: &Runtime) -> Result<(Vec<f64>, Vec<f64>)> {
        require!(self.dim() == 3, "expected Gaussians of dimension 3, not {}", self.dim());
        runtime.run(|| {
            let axes = Preparer::new(3, Needs::Factor)?
                .drive::<PrincipalAxes>(self.named("gaussians"), ())
                .gaussians(Form::Root)?;
            let (mut scales, mut quaternions) = (memory::zeros(3 * self.len()), memory::zeros(4 * self.len()));
            for index in 0..self.len() {
                let (lengths, directions) = (axes.mean(index), axes.matrix(index));
                let sorted = longest_first(lengths);
                scales[3 * index..][..3].copy_from_slice(&sorted.map(|axis| lengths[axis]));
                // An axis of length zero has no direction, and any that completes the frame will do.
                let direction = |k: usize| Vector3::from_column_slice(&directions[3 * sorted[k]..][..3]);
                let first = direction(0).try_normalize(0.5).unwrap_or(Vector3::x());
                let spare = || first.cross(&Vector3::ith(first.iamin(), 1.0)).normalize();
                let second = direction(1).try_normalize(0.5).unwrap_or_else(spare);
                let frame = Matrix3::from_columns(&[first, second, first.cross(&second)]);
                let xyzw = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(frame)).coords;
                (0..4).for_each(|i| quaternions[4 * index + (i + order.offset()) % 4] = xyzw[i] * xyzw[3].signum());
            }
            Ok((scales, quaternions))
        })
    }
}

/// Writes the lengths of the axes in place of the mean, and their directions as rows.
struct PrincipalAxes;

impl Stage for PrincipalAxes {
    type First = Normal;
    type Second = Nothing;
    type Output = Point;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Point, V, D>) {
        // The squares of the shortest axes must not underflow.
        let scale = (normal.trace().max(1e-300).sqrt_scale() * 2f64.powi(400)).max(2f64.powi(20));
        let axes = Svd::new(Matrix::from_fn(normal.d, |i, j| normal.factor()[(i, j)] * scale).view());
        out.set(&axes.values.map(|value| value / scale), &axes.left);
    }
}
