//! Gaussians as vectors of the tangent space at a reference, in coordinates that are orthonormal there.
//!
//! The velocity is whitened by the symmetric root of the reference. Its mean comes first, and then the upper triangle
//! of its matrix by rows. Under Calvo-Oller the velocity is that in the cone of the embeddings, whose corner comes last.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use crate::convert::{Polar, from_embedding, polar};
use crate::error::require;
use crate::gaussians::Argument;
use crate::linalg::product;
use crate::metric::Gradient;
use crate::prepared::{Needs, Normal, Point, Preparer, as_points};
use crate::simd::{Backend, Dim, Real, simd};
use crate::stage::{Blocks, Driver, In, Out, Routine, Stage, record, triangle};
use crate::{
    AffineMaps, Error, Form, Gaussians, Metric, PackedOrder, Result, Runtime, Tangents, exp, memory, spectral,
};

/// Which entries of a velocity are features.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Chart {
    FisherRao,
    CalvoOller,
    /// Only the matrix, on the scale of the Riemannian distance between SPD matrices.
    Plain,
}

impl Chart {
    fn of(metric: Metric) -> Result<Self> {
        let charts = [(Metric::FisherRao, Self::FisherRao), (Metric::CalvoOller, Self::CalvoOller)];
        let chart = charts.into_iter().find(|(own, _)| *own == metric).map(|(_, chart)| chart);
        chart.ok_or_else(|| Error::argument(format!("expected the metric fisher_rao or calvo_oller, not {metric}")))
    }

    pub fn len(self, d: usize) -> usize {
        match self {
            Self::FisherRao => d + triangle(d),
            Self::CalvoOller => d + triangle(d) + 1,
            Self::Plain => triangle(d),
        }
    }
}

/// A row for each Gaussian, whose length is its distance from the `reference`, under `FisherRao` or `CalvoOller`.
///
/// A row has d(d + 3)/2 entries, and one more under `CalvoOller`.
///
/// ```
/// use gaussgeo::{Gaussians, Metric, Runtime, tangent_features};
///
/// let (reference, wider) = (Gaussians::new(1, &[0.0], &[1.0])?, Gaussians::new(1, &[0.0], &[4.0])?);
/// let features = tangent_features(&reference, &wider, Metric::FisherRao, &Runtime::new())?;
/// assert!((features[1] - 4.0_f64.ln() / 2.0_f64.sqrt()).abs() < 1e-12);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn tangent_features(reference: &Gaussians, g: &Gaussians, metric: Metric, runtime: &Runtime) -> Result<Vec<f64>> {
    runtime.run(|| features(reference.named("reference"), g.named("g"), Chart::of(metric)?))
}

/// The Gaussians that have these rows of [`tangent_features`].
pub fn from_tangent_features(
    reference: &Gaussians,
    features: &[f64],
    metric: Metric,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    runtime.run(|| points(reference.named("reference"), features, Chart::of(metric)?, runtime))
}

pub(crate) fn require_one(reference: &Gaussians) -> Result<()> {
    require!(reference.len() == 1, "expected one reference, not {}", reference.len());
    Ok(())
}

pub(crate) fn require_rows(features: &[f64], len: usize) -> Result<()> {
    require!(features.len().is_multiple_of(len), "expected rows of {len} features, not {} values", features.len());
    let bad = features.iter().position(|x| !x.is_finite());
    require!(bad.is_none(), "expected finite features, but row {} is not", bad.unwrap_or(0) / len);
    Ok(())
}

pub(crate) fn features(reference: Argument, g: Argument, chart: Chart) -> Result<Vec<f64>> {
    require_one(&reference)?;
    g.require_dim(reference.dim())?;
    let definition = if chart == Chart::FisherRao { Metric::FisherRao } else { Metric::CalvoOller }.definition();
    let backend = Backend::new(g.dim())?.for_count(g.len());
    let preparer = Preparer::on(backend, Needs::Inverse);
    let (layout, len) = (preparer.layout, chart.len(g.dim()));
    let origin = preparer.paired(reference, 0..1)?;
    let rotation = as_points(layout, &polar(reference, Polar::Rotation)?, 1, |_| 0);
    let (descend, flatten) = ((definition.derivative.at_first)(backend), Routine::new::<Flatten>(backend));
    let driver = Driver::new(layout, g.len(), 2.0 * definition.value.nanoseconds(g.dim()), |items, out| {
        let ends = preparer.paired(g, items.clone())?;
        let mut velocities = Blocks::<Gradient>::unset(items.len(), layout);
        descend.once(origin.first_block(), ends.first_block(), f64::INFINITY, &mut velocities);
        for (lane, index) in items.enumerate() {
            let value = velocities.lane(lane).get(Gradient::value());
            if !value.is_finite() {
                return Err(Error::of_pair(definition.value.iteration.filter(|_| value.is_nan()), index, (0, index)));
            }
            let growth = ends.lane(lane).get(Normal::half_log_det()) - origin.lane(0).get(Normal::half_log_det());
            velocities.lane_mut(lane).set(Gradient::value(), 2.0 * growth);
        }
        flatten.once(rotation.first_block(), velocities.first_block(), chart, out);
        Ok(())
    });
    let mut features = memory::zeros(g.len().saturating_mul(len));
    driver.with_rest(len).reporting().map([(Features::values(), &mut features)]).map(|()| features)
}

pub(crate) fn points(
    reference: Argument,
    features: &[f64],
    chart: Chart,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    require_one(&reference)?;
    let (d, len) = (reference.dim(), chart.len(reference.dim()));
    require_rows(features, len)?;
    let root = polar(reference, Polar::Root)?;
    let rows = || features.chunks(len);
    let whitened = match chart {
        Chart::Plain => Gaussians::new(d, vec![0.0; d], spectral::exponentials(&unflatten(d, d, rows(), 1.0))?)?,
        Chart::FisherRao => {
            let mut velocities = unflatten(d, d, rows().map(|row| &row[d..]), SQRT_2);
            velocities.items_mut().zip(rows()).for_each(|((mean, _), row)| mean.copy_from_slice(&row[..d]));
            exp(&Gaussians::from_diagonal(d, vec![0.0; d], vec![1.0; d])?, &Tangents(velocities), &[1.0], runtime)?
        }
        Chart::CalvoOller => {
            let mut logs = unflatten(d, d + 1, rows().map(|row| &row[d..]), SQRT_2);
            for ((_, log), row) in logs.items_mut().zip(rows()) {
                (0..d).for_each(|i| (log[i * (d + 1) + d], log[d * (d + 1) + i]) = (row[i], row[i]));
                log[d * (d + 2)] = SQRT_2 * row[len - 1];
            }
            let embedded = Gaussians::new(d + 1, vec![0.0; d + 1], spectral::exponentials(&logs)?)?;
            from_embedding(&embedded, runtime).map_err(|error| match error {
                Error::InvalidGaussian { index, .. } => {
                    Error::out_of_range(format!("row {index} of the features is too long for double precision"))
                }
                other => other,
            })?
        }
    };
    let whitened =
        whitened.converted(if reference.form().is_factor() { Form::Root } else { Form::Covariance }, "points")?;
    whitened.transformed(&AffineMaps::new((d, d), root.matrix(0), root.mean(0))?, runtime)
}

/// What an entry of a symmetric matrix is multiplied by, so that its upper triangle has the length of the whole.
#[inline(always)]
fn multiplicity(i: usize, j: usize) -> f64 {
    if i == j { 1.0 } else { SQRT_2 }
}

/// The upper triangles of symmetric matrices, as vectors whose length is the Frobenius norm.
pub(crate) fn flattened(d: usize, matrices: &[f64]) -> Vec<f64> {
    let places = PackedOrder::Upper.places(d);
    let mut rows = memory::zeros::<f64>(matrices.len() / (d * d) * places.len());
    for (row, matrix) in rows.chunks_mut(places.len()).zip(matrices.chunks(d * d)) {
        row.iter_mut().zip(&places).for_each(|(x, &(i, j))| *x = matrix[i * d + j] * multiplicity(i, j));
    }
    rows
}

/// The reverse, times `scale`, in the corners of matrices of this `size`.
pub(crate) fn unflatten<'a>(
    d: usize,
    size: usize,
    rows: impl ExactSizeIterator<Item = &'a [f64]>,
    scale: f64,
) -> Gaussians<'static> {
    let places = PackedOrder::Upper.places(d);
    let mut matrices = Gaussians::zeros(Form::Covariance, size, rows.len());
    for ((_, matrix), row) in matrices.items_mut().zip(rows) {
        for (&(i, j), x) in places.iter().zip(row) {
            matrix[i * size + j] = x * scale / multiplicity(i, j);
            matrix[j * size + i] = matrix[i * size + j];
        }
    }
    matrices
}

record! {
    struct Features {
        values: Rest,
    }
}

/// From the rotation of [`Polar`], and a velocity whose value is the rise in log det Σ along it.
struct Flatten;

impl Stage for Flatten {
    type First = Point;
    type Second = Gradient;
    type Output = Features;
    type Setting = Chart;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        turn: In<Point, V, D>,
        velocity: In<Gradient, V, D>,
        chart: Chart,
        mut out: Out<Features, V, D>,
    ) {
        let (d, rotation) = (turn.d.get(), turn.matrix());
        let matrix = product(product(rotation, velocity.matrix()).view(), rotation.t());
        let (mean, rest) = out.values().split_at_mut(if chart == Chart::Plain { 0 } else { d });
        mean.copy_from_slice(&rotation.apply(velocity.mean())[..mean.len()]);
        let scale = if chart == Chart::Plain { 1.0 } else { FRAC_1_SQRT_2 };
        let mut place = 0;
        let mut corner = velocity.value();
        for i in 0..d {
            corner -= matrix[(i, i)];
            for j in i..d {
                rest[place] = matrix[(i, j)] * (scale * multiplicity(i, j));
                place += 1;
            }
        }
        if chart == Chart::CalvoOller {
            rest[place] = corner * scale;
        }
    }
}
