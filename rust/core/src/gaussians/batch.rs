//! A batch in row-major storage.

use std::borrow::Cow;
use std::ops::Deref;

use super::broadcast::Broadcast;
use super::form::Form;
use super::rounding::Rounding;
use crate::error::require;
use crate::{Result, Runtime, memory};

/// A batch of multivariate normals of one dimension, in borrowed or owned row-major storage.
///
/// Making a batch checks only its sizes. The values are checked by the calls that use them.
///
/// ```
/// use gaussgeo::Gaussians;
///
/// let means = [0.0, 0.0, 1.0, 1.0];
/// let shared_covariance = [2.0, 0.5, 0.5, 1.0];
/// let batch = Gaussians::new(2, &means, &shared_covariance)?;
/// assert_eq!(batch.len(), 2);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gaussians<'a> {
    dim: usize,
    len: usize,
    form: Form,
    rounding: Rounding,
    /// Whether the user holds only the matrices, which changes what errors advise.
    is_plain: bool,
    means: Cow<'a, [f64]>,
    matrices: Cow<'a, [f64]>,
    mean_broadcast: Broadcast,
    matrix_broadcast: Broadcast,
}

impl<'a> Gaussians<'a> {
    /// From `n × dim` means and `n × dim × dim` covariances. Either may instead hold one item that all share.
    pub fn new(dim: usize, means: impl Into<Cow<'a, [f64]>>, covariances: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Self::with_form(Form::Covariance, dim, means, covariances)
    }

    /// As [`new`](Self::new), from precisions, factors or variances.
    pub fn with_form(
        form: Form,
        dim: usize,
        means: impl Into<Cow<'a, [f64]>>,
        matrices: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        let (means, matrices) = (means.into(), matrices.into());
        require!(dim > 0, "the dimension must be at least 1");
        let (mean_count, matrix_count) = (means.len() / dim, matrices.len() / form.matrix_len(dim));
        let len = if mean_count == 1 { matrix_count } else { mean_count };
        Self::broadcast(form, dim, (means, &[mean_count]), (matrices, &[matrix_count]), &[len])
    }

    /// From means and matrices that each come with a batch shape, both broadcast to `shape` by NumPy's rules.
    /// Nothing is copied. The batch runs through `shape` in row-major order.
    pub fn broadcast(
        form: Form,
        dim: usize,
        (means, mean_shape): (impl Into<Cow<'a, [f64]>>, &[usize]),
        (matrices, matrix_shape): (impl Into<Cow<'a, [f64]>>, &[usize]),
        shape: &[usize],
    ) -> Result<Self> {
        let (means, matrices) = (means.into(), matrices.into());
        require!(dim > 0, "the dimension must be at least 1");
        let size = |shape: &[usize], item: usize| shape.iter().fold(item, |size, &extent| size.saturating_mul(extent));
        require!(
            means.len() == size(mean_shape, dim) && matrices.len() == size(matrix_shape, form.matrix_len(dim)),
            "expected whole means and matrices of dimension {dim}, not {} and {} values",
            means.len(),
            matrices.len()
        );
        let (mean_broadcast, matrix_broadcast) =
            (Broadcast::new(mean_shape, shape)?, Broadcast::new(matrix_shape, shape)?);
        Ok(Self {
            dim,
            len: size(shape, 1),
            form,
            rounding: Rounding::Double,
            is_plain: false,
            means,
            matrices,
            mean_broadcast,
            matrix_broadcast,
        })
    }

    /// From `n × dim` means and `n × dim` variances, which are kept as they are.
    pub fn from_diagonal(
        dim: usize,
        means: impl Into<Cow<'a, [f64]>>,
        variances: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        Self::with_form(Form::Diagonal, dim, means, variances)
    }

    /// Says that the matrices were held in a narrower type, by whose precision they are then judged. Factors ignore it,
    /// since rounding their entries changes neither their rank nor their sign.
    #[must_use]
    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding: if self.form.is_factor() { Rounding::Double } else { rounding }, ..self }
    }

    /// The precision that the matrices are judged by.
    #[inline]
    pub fn rounding(&self) -> Rounding {
        self.rounding
    }

    /// Marks a batch whose means only stand in for those that plain matrices do not have.
    pub(crate) fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The dimension of each Gaussian.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of Gaussians.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// What [`matrix`](Self::matrix) returns.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The mean of a Gaussian. Panics if the index is out of range.
    #[inline]
    pub fn mean(&self, index: usize) -> &[f64] {
        assert!(index < self.len);
        &self.means[self.mean_broadcast.source(index) * self.dim..][..self.dim]
    }

    /// The row-major matrix of a Gaussian, or its variances, as given. Panics if the index is out of range.
    #[inline]
    pub fn matrix(&self, index: usize) -> &[f64] {
        assert!(index < self.len);
        let size = self.form.matrix_len(self.dim);
        &self.matrices[self.matrix_broadcast.source(index) * size..][..size]
    }

    /// An entry on the diagonal of the matrix, or of its square if it is a factor.
    #[inline]
    pub(crate) fn diagonal(&self, index: usize, axis: usize) -> f64 {
        if self.form == Form::Diagonal {
            return self.matrix(index)[axis];
        }
        let row = &self.matrix(index)[axis * self.dim..][..self.dim];
        if self.form.is_factor() { row.iter().map(|entry| entry * entry).sum() } else { row[axis] }
    }

    /// Whether several Gaussians share one full matrix.
    pub(crate) fn is_tied(&self) -> bool {
        self.len > 1 && self.form != Form::Diagonal && self.matrices.len() == self.form.matrix_len(self.dim)
    }

    /// The matrices as they are stored, each once, with means of zero.
    pub(crate) fn stored_matrices(&self) -> Gaussians<'_> {
        Gaussians {
            len: self.matrices.len() / self.form.matrix_len(self.dim),
            means: memory::zeros(self.dim).into(),
            mean_broadcast: Broadcast::Shared,
            matrix_broadcast: Broadcast::Each,
            ..self.borrowed()
        }
    }

    /// Where the matrix of a Gaussian stands among the [stored ones](Self::stored_matrices).
    #[inline]
    pub(crate) fn stored_at(&self, index: usize) -> usize {
        self.matrix_broadcast.source(index)
    }

    /// Points, as Gaussians of no width: one row for each [stored matrix](Self::stored_matrices), broadcast as those are.
    pub(crate) fn points_for_matrices(&self, dim: usize, rows: Vec<f64>) -> Gaussians<'static> {
        Gaussians {
            len: self.len,
            means: rows.into(),
            mean_broadcast: self.matrix_broadcast.clone(),
            matrix_broadcast: Broadcast::Shared,
            ..Gaussians::zeros(Form::Diagonal, dim, 1)
        }
    }

    /// A copy of the chosen Gaussians.
    pub fn select(&self, indices: &[usize]) -> Result<Gaussians<'static>> {
        require!(indices.iter().all(|&i| i < self.len), "an index is beyond the {} Gaussians", self.len);
        Runtime::new().run(|| Ok(self.pick(indices.iter().copied())))
    }

    /// The same batch, owning its storage.
    pub fn into_owned(self) -> Gaussians<'static> {
        Gaussians { means: memory::own(self.means).into(), matrices: memory::own(self.matrices).into(), ..self }
    }

    /// The means and the matrices as they are stored: a shared item appears once.
    pub fn into_parts(self) -> (Vec<f64>, Vec<f64>) {
        (self.means.into_owned(), self.matrices.into_owned())
    }

    /// The batch as an argument that errors call by this name.
    pub(crate) fn named(&self, name: &'static str) -> Argument<'_> {
        Argument { gaussians: self, name }
    }

    /// The same values, read in another form.
    pub(crate) fn read_as(&self, form: Form) -> Gaussians<'_> {
        Gaussians { form, ..self.borrowed() }
    }

    pub(crate) fn borrowed(&self) -> Gaussians<'_> {
        Gaussians {
            means: Cow::Borrowed(&self.means),
            matrices: Cow::Borrowed(&self.matrices),
            mean_broadcast: self.mean_broadcast.clone(),
            matrix_broadcast: self.matrix_broadcast.clone(),
            ..*self
        }
    }

    pub(crate) fn pick(&self, indices: impl ExactSizeIterator<Item = usize>) -> Gaussians<'static> {
        let mut picked = Gaussians::zeros(self.form, self.dim, indices.len());
        for ((mean, matrix), i) in picked.items_mut().zip(indices) {
            mean.copy_from_slice(self.mean(i));
            matrix.copy_from_slice(self.matrix(i));
        }
        Gaussians { rounding: self.rounding, is_plain: self.is_plain, ..picked }
    }

    /// As [`pick`](Self::pick), but a tied batch stays tied.
    pub(crate) fn subset(&self, indices: &[usize]) -> Gaussians<'_> {
        if !self.is_tied() {
            return self.pick(indices.iter().copied());
        }
        let mut means = memory::zeros(indices.len().saturating_mul(self.dim));
        means.chunks_mut(self.dim).zip(indices).for_each(|(mean, &index)| mean.copy_from_slice(self.mean(index)));
        let matrix_broadcast = Broadcast::new(&[1], &[indices.len()]).expect("one item broadcasts to any number");
        let (means, mean_broadcast) = (means.into(), Broadcast::Each);
        Gaussians { len: indices.len(), means, mean_broadcast, matrix_broadcast, ..self.borrowed() }
    }

    /// Writes every Gaussian out, a shared mean or matrix once for each.
    pub(crate) fn append_to(&self, means: &mut Vec<f64>, matrices: &mut Vec<f64>) {
        match self.mean_broadcast {
            Broadcast::Each => means.extend_from_slice(&self.means),
            _ => (0..self.len).for_each(|index| means.extend_from_slice(self.mean(index))),
        }
        match self.matrix_broadcast {
            Broadcast::Each => matrices.extend_from_slice(&self.matrices),
            _ => (0..self.len).for_each(|index| matrices.extend_from_slice(self.matrix(index))),
        }
    }

    /// Whether two Gaussians of the batch are written alike.
    pub(crate) fn same(&self, i: usize, j: usize) -> bool {
        self.mean(i) == self.mean(j) && self.matrix(i) == self.matrix(j)
    }

    pub(crate) fn require_dim(&self, dim: usize) -> Result<()> {
        require!(self.dim == dim, "expected Gaussians of one dimension, not of {dim} and {}", self.dim);
        Ok(())
    }

    /// How many pairs two batches make, side by side, when a batch of one stands for any number.
    pub(crate) fn pair_count(&self, other: &Gaussians) -> Result<usize> {
        other.require_dim(self.dim)?;
        let (n, m) = (self.len, other.len);
        require!(n == m || n == 1 || m == 1, "expected batches of equal length, or one of length 1, not {n} and {m}");
        Ok(if n == 1 { m } else { n })
    }

    /// The Gaussian that stands at `position` when the batch is paired with another.
    #[inline]
    pub(crate) fn paired(&self, position: usize) -> usize {
        if self.len == 1 { 0 } else { position }
    }
}

/// A batch, and the name that errors call it by.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    pub gaussians: &'a Gaussians<'a>,
    pub name: &'static str,
}

impl<'a> Deref for Argument<'a> {
    type Target = Gaussians<'a>;

    #[inline]
    fn deref(&self) -> &Gaussians<'a> {
        self.gaussians
    }
}

impl Gaussians<'static> {
    pub(crate) fn zeros(form: Form, dim: usize, len: usize) -> Self {
        let means = memory::zeros(len.saturating_mul(dim)).into();
        let matrices = memory::zeros(len.saturating_mul(form.matrix_len(dim))).into();
        Self {
            dim,
            len,
            form,
            rounding: Rounding::Double,
            is_plain: false,
            means,
            matrices,
            mean_broadcast: Broadcast::Each,
            matrix_broadcast: Broadcast::Each,
        }
    }

    /// The storage of a batch made by [`zeros`](Self::zeros). What is written there is computed in doubles.
    pub(crate) fn parts_mut(&mut self) -> (&mut [f64], &mut [f64]) {
        self.rounding = Rounding::Double;
        (self.means.to_mut(), self.matrices.to_mut())
    }

    pub(crate) fn matrix_mut(&mut self, index: usize) -> &mut [f64] {
        let size = self.form.matrix_len(self.dim);
        &mut self.parts_mut().1[index * size..][..size]
    }

    pub(crate) fn items_mut(&mut self) -> impl ExactSizeIterator<Item = (&mut [f64], &mut [f64])> {
        self.chunks_mut(1)
    }

    /// The means and matrices of `count` Gaussians at a time.
    pub(crate) fn chunks_mut(&mut self, count: usize) -> impl ExactSizeIterator<Item = (&mut [f64], &mut [f64])> {
        let dim = self.dim;
        let size = self.form.matrix_len(dim);
        let (means, matrices) = self.parts_mut();
        means.chunks_mut(count * dim).zip(matrices.chunks_mut(count * size))
    }
}
