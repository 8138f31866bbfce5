//! Batches of velocities.

use std::borrow::Cow;

use crate::error::require;
use crate::linalg::all_finite;
use crate::prepared::diagnose;
use crate::runtime::{for_each, ranges, task_len};
use crate::slices::add_multiple;
use crate::{Defect, Form, Gaussians, Result, Runtime};

/// A batch of velocities (μ′, Σ′), stored like [`Gaussians`]. Each Σ′ is symmetric, and may have any sign.
#[derive(Clone, Debug)]
pub struct Tangents<'a>(pub(crate) Gaussians<'a>);

impl<'a> Tangents<'a> {
    /// From `n × dim` and `n × dim × dim` rates of change. Either may instead hold one item that all share.
    pub fn new(dim: usize, means: impl Into<Cow<'a, [f64]>>, covariances: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Gaussians::new(dim, means, covariances).map(Self)
    }

    /// As [`Gaussians::broadcast`].
    pub fn broadcast(
        dim: usize,
        means: (&'a [f64], &[usize]),
        covariances: (&'a [f64], &[usize]),
        shape: &[usize],
    ) -> Result<Self> {
        Gaussians::broadcast(Form::Covariance, dim, means, covariances, shape).map(Self)
    }

    /// The number of velocities.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// μ′. Panics if the index is out of range.
    pub fn mean(&self, index: usize) -> &[f64] {
        self.0.mean(index)
    }

    /// Σ′, row-major. Panics if the index is out of range.
    pub fn covariance(&self, index: usize) -> &[f64] {
        self.0.matrix(index)
    }

    /// `factor·self[i] + other_factor·other[i]`, with batches paired as in [`distance`](crate::distance).
    ///
    /// ```
    /// let v = gaussgeo::Tangents::new(1, &[1.0], &[3.0])?;
    /// assert_eq!(v.combined(3.0, &v, -1.0)?.into_parts(), (vec![2.0], vec![6.0]));
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn combined(&self, factor: f64, other: &Tangents, other_factor: f64) -> Result<Tangents<'static>> {
        require!(all_finite(&[factor, other_factor]), "expected finite factors, not {factor} and {other_factor}");
        let (v, w) = (&self.0, &other.0);
        let len = v.pair_count(w)?;
        Runtime::new().run(|| {
            let mut sums = Gaussians::zeros(Form::Covariance, v.dim(), len);
            for (position, (mean, matrix)) in sums.items_mut().enumerate() {
                for (term, factor) in [(v, factor), (w, other_factor)] {
                    add_multiple(mean, factor, term.mean(term.paired(position)));
                    add_multiple(matrix, factor, term.matrix(term.paired(position)));
                }
            }
            Ok(Tangents(sums))
        })
    }

    /// As [`Gaussians::into_parts`].
    pub fn into_parts(self) -> (Vec<f64>, Vec<f64>) {
        self.0.into_parts()
    }

    pub(crate) fn check(&self, name: &str) -> Result<()> {
        for_each(ranges(self.len(), task_len(4.0 * self.0.dim().pow(2) as f64)), |mut task| {
            task.try_for_each(|index| self.check_one(name, index))
        })
    }

    fn check_one(&self, name: &str, index: usize) -> Result<()> {
        let defect = diagnose::surface_defect(&self.0, index).filter(|&defect| match defect {
            // The diagonal of a velocity may be zero, so asymmetry is measured against its largest entry.
            Defect::Asymmetric => {
                let (matrix, d) = (self.covariance(index), self.0.dim());
                let limit =
                    self.0.rounding().slack() * matrix.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
                (0..d * d).any(|k| (matrix[k] - matrix[k % d * d + k / d]).abs() > limit)
            }
            other => other != Defect::Magnitude,
        });
        require!(defect.is_none(), "{name}[{index}] {}", defect.map(|defect| defect.to_string()).unwrap_or_default());
        Ok(())
    }
}
