//! Covariances as the d(d + 1)/2 numbers that files of tensors hold.

use std::borrow::Cow;

use crate::error::{named, require};
use crate::gaussians::{Form, Gaussians};
use crate::prepared::diagnose::{report, surface_defect};
use crate::stage::triangle;
use crate::{Defect, Result, Runtime, memory};

/// The order of the entries of a symmetric matrix. There is no default, as a wrong guess would be a silent misread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PackedOrder {
    /// xx xy xz yy yz zz, as in FSL.
    Upper,
    /// xx xy yy xz yz zz, as in DIPY and ANTs.
    Lower,
    /// xx yy zz xy xz yz, as in MRtrix.
    DiagonalFirst,
}

named!(PackedOrder, "order", Upper "upper", Lower "lower", DiagonalFirst "diagonal_first");

impl PackedOrder {
    /// The row and the column of each value.
    pub(crate) fn places(self, d: usize) -> Vec<(usize, usize)> {
        let above = |gap: usize| (0..d).flat_map(move |i| (i + gap..d).map(move |j| (i, j)));
        match self {
            Self::Upper => memory::collect(above(0)),
            Self::Lower => memory::collect((0..d).flat_map(|i| (0..=i).map(move |j| (i, j)))),
            Self::DiagonalFirst => memory::collect((0..d).map(|i| (i, i)).chain(above(1))),
        }
    }
}

impl<'a> Gaussians<'a> {
    /// From `n × dim` means, and the `n × dim(dim + 1)/2` entries of the covariances.
    pub fn from_packed(
        dim: usize,
        means: impl Into<Cow<'a, [f64]>>,
        values: &[f64],
        order: PackedOrder,
    ) -> Result<Self> {
        require!(
            dim > 0 && values.len().is_multiple_of(dim.saturating_mul(dim.saturating_add(1)) / 2),
            "expected d(d + 1)/2 values for each covariance of dimension {dim}, not {} in all",
            values.len()
        );
        Runtime::new().run(|| {
            let places = order.places(dim);
            let mut covariances = memory::zeros::<f64>(values.len() / places.len() * dim * dim);
            for (covariance, values) in covariances.chunks_mut(dim * dim).zip(values.chunks(places.len())) {
                for (&(i, j), &value) in places.iter().zip(values) {
                    (covariance[i * dim + j], covariance[j * dim + i]) = (value, value);
                }
            }
            Self::new(dim, means, covariances)
        })
    }

    /// The `n × dim(dim + 1)/2` entries of the covariances, which must be symmetric but need not be valid.
    /// Precisions must be valid.
    pub fn to_packed(&self, order: PackedOrder, runtime: &Runtime) -> Result<Vec<f64>> {
        runtime.run(|| {
            let (full, d) = (self.converted(Form::Covariance, "gaussians")?, self.dim());
            let places = memory::collect(order.places(d).into_iter().map(|(i, j)| (i * d + j, j * d + i)));
            let mut values = memory::zeros::<f64>(self.len().saturating_mul(triangle(d)));
            let mut asymmetric = Vec::new();
            for (index, values) in values.chunks_mut(places.len()).enumerate() {
                let matrix = full.matrix(index);
                let mut exact = true;
                for (&(place, mirrored), value) in places.iter().zip(values) {
                    *value = matrix[place];
                    exact &= *value == matrix[mirrored];
                }
                if !exact && surface_defect(&full, index) == Some(Defect::Asymmetric) {
                    memory::reserve(&mut asymmetric, 1);
                    asymmetric.push(index);
                }
            }
            report(full.named("gaussians"), asymmetric.into_iter()).map(|()| values)
        })
    }
}
