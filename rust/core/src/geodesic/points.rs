//! Points along curves, in batch.

use std::ops::Range;

use super::curve::Curve;
use super::drift::Drift;
use super::ends::Ends;
use super::tangent::Tangents;
use super::tracer::{POINTS_PER_SOLVE, Target, trace};
use crate::batch::{Strip, tiles};
use crate::error::require;
use crate::linalg::all_finite;
use crate::prepared::{Needs, Point, as_points};
use crate::runtime::{advance, checkpoint, for_each, foresee, ranges};
use crate::stage::{Blocks, Value};
use crate::{Error, Form, Gaussians, Result, Runtime};

/// A curve passes a checkpoint after so many blocks of points.
const BLOCKS_PER_CHECKPOINT: usize = 64;
/// So many points of a curve take about as long as solving it.
const POINTS_LIKE_A_SOLVE: usize = 4;

/// The points at each of `times` on the curves from `a[i]` to `b[i]`: all pairs at the first time, then at the next.
///
/// The ends are returned at 0 and 1. Other times may lie outside [0, 1] as long as the curve stays in the cone. The
/// result holds covariances, or roots of them if either input holds factors. [`Curve::Wasserstein`] takes and gives
/// singular ones too.
///
/// ```
/// use gaussgeo::{Curve, Gaussians, Runtime, geodesic};
///
/// let (a, b) = (Gaussians::new(1, &[0.0], &[1.0])?, Gaussians::new(1, &[0.0], &[16.0])?);
/// let middle = geodesic(&a, &b, &[0.5], Curve::FisherRao, &Runtime::new())?;
/// assert!((middle.matrix(0)[0] - 4.0).abs() < 1e-12);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn geodesic(
    a: &Gaussians,
    b: &Gaussians,
    times: &[f64],
    curve: Curve,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    runtime.run(|| follow(a, b, Some(curve), Times::Shared(times)))
}

/// The point at `times[i]` on the curve from `a[i]` to `b[i]`. A single time or a single pair serves for all. See
/// [`geodesic`].
pub fn paired_geodesic(
    a: &Gaussians,
    b: &Gaussians,
    times: &[f64],
    curve: Curve,
    runtime: &Runtime,
) -> Result<Gaussians<'static>> {
    let pairs = a.pair_count(b)?;
    if pairs == 1 || times.len() == 1 {
        return geodesic(a, b, times, curve, runtime);
    }
    require!(times.len() == pairs, "expected one t for each of the {pairs} pairs, not {}", times.len());
    runtime.run(|| follow(a, b, Some(curve), Times::Paired(times)))
}

/// The result has a column for each pair.
#[derive(Clone, Copy)]
enum Times<'a> {
    /// One for each row.
    Shared(&'a [f64]),
    /// One for each column of the only row.
    Paired(&'a [f64]),
}

impl<'a> Times<'a> {
    fn values(self) -> &'a [f64] {
        let (Self::Shared(values) | Self::Paired(values)) = self;
        values
    }

    fn rows(self) -> usize {
        match self {
            Self::Shared(values) => values.len(),
            Self::Paired(_) => 1,
        }
    }

    fn at(self, row: usize, pair: usize) -> f64 {
        match self {
            Self::Shared(values) => values[row],
            Self::Paired(values) => values[pair],
        }
    }

    fn in_rows(self, rows: Range<usize>) -> Self {
        match self {
            Self::Shared(values) => Self::Shared(&values[rows]),
            Self::Paired(_) => self,
        }
    }
}

/// The points at each of `times` on the Fisher-Rao geodesics that leave `a[i]` with velocity `v[i]`, ordered as in
/// [`geodesic`].
///
/// # Errors
/// [`Error::OutOfRange`] if the last digits of a velocity would move its point by a distance of more than 0.01.
pub fn exp(a: &Gaussians, v: &Tangents, times: &[f64], runtime: &Runtime) -> Result<Gaussians<'static>> {
    runtime.run(|| v.check("v").and_then(|()| follow(a, &v.0, None, Times::Shared(times))))
}

/// Without a `curve`, `b` holds velocities.
fn follow(a: &Gaussians, b: &Gaussians, curve: Option<Curve>, times: Times) -> Result<Gaussians<'static>> {
    let needs = if curve == Some(Curve::Wasserstein) { Needs::Factor } else { Needs::Inverse };
    let ends = Ends::new(a, b, times.rows().div_ceil(POINTS_LIKE_A_SOLVE), needs)?;
    require!(all_finite(times.values()), "expected finite values of t");
    let (pairs, d) = (ends.len, a.dim());
    let form = if a.form().is_factor() || b.form().is_factor() { Form::Root } else { Form::Covariance };
    let mut points = Gaussians::zeros(form, d, pairs.saturating_mul(times.rows()));
    foresee(points.len());

    let times_per_block = (ends.preparer.layout.width / pairs.max(1)).max(1);
    let height = POINTS_PER_SOLVE * times_per_block;
    let span = ends.preparer.task_len(ends.solver_nanoseconds() * times.rows() as f64);
    let follower = Follower { ends, curve, form, times_per_block };
    let (means, matrices) = points.parts_mut();
    let means = tiles(Strip::rows(means, pairs * d), height, span * d);
    let matrices = tiles(Strip::rows(matrices, pairs * d * d), height, span * d * d);
    for_each(means.zip(matrices), |(means, matrices)| {
        let times = times.in_rows(means[0].row..means[0].row + means.len());
        let mut tile = Tile { times, first_pair: means[0].first_column / d, means, matrices };
        let mut blocks = ranges(tile.means[0].out.len() / d, follower.ends.preparer.layout.width);
        blocks.try_for_each(|columns| follower.fill(&mut tile, columns))
    })?;
    points.require_representable(needs, |index| {
        format!("the point at t = {:?} of pair {}", times.at(index / pairs, index % pairs), index % pairs)
    })?;
    Ok(points)
}

/// A part of the result, with a row for each time and a column for each pair.
struct Tile<'a> {
    times: Times<'a>,
    first_pair: usize,
    means: Vec<Strip<'a>>,
    matrices: Vec<Strip<'a>>,
}

struct Follower<'a> {
    ends: Ends<'a>,
    curve: Option<Curve>,
    form: Form,
    /// When there are fewer pairs than lanes, the spare lanes take other times.
    times_per_block: usize,
}

impl Follower<'_> {
    /// Solves the curves of at most a block of columns, and writes their points in every row.
    fn fill(&self, tile: &mut Tile, columns: Range<usize>) -> Result<()> {
        let ends = &self.ends;
        let layout = ends.preparer.layout;
        let (d, width) = (layout.dim, layout.width);
        let column = |lane: usize| columns.start + lane % columns.len();
        let first_pair = tile.first_pair;
        let pair = |lane: usize| first_pair + column(lane);

        let starts = ends.prepare(ends.a, width, pair)?;
        let (far_ends, velocities);
        let mut drift = None;
        let target = if let Some(curve) = self.curve {
            far_ends = ends.prepare(ends.b, width, pair)?;
            Target::End(curve, far_ends.first_block())
        } else {
            velocities = as_points(layout, &ends.b, width, |lane| ends.b.paired(pair(lane)));
            drift = Some(Drift::new(ends.preparer.backend, starts.first_block(), &velocities, tile.times.values()));
            Target::Velocity(&velocities)
        };
        let tracer = trace(ends.preparer.backend, starts.first_block(), target);
        ends.require_solved(tracer.status(), pair)?;

        let mut points = Blocks::<Point>::unset(width, layout);
        for (number, rows) in ranges(tile.times.rows(), self.times_per_block).enumerate() {
            if (number + 1).is_multiple_of(BLOCKS_PER_CHECKPOINT) {
                checkpoint();
            }
            let row = |lane: usize| (rows.start + lane / columns.len()).min(rows.end - 1);
            let times = Blocks::<Value>::from_fn(layout, |lane| tile.times.at(row(lane), pair(lane)));
            if let Some(lane) = drift.as_ref().and_then(|drift| drift.first_lost(&*tracer, &times)) {
                let message = format!(
                    "the point at t = {:?} of pair {} is too far for double precision to find from a velocity; \
                     if both ends are known, use geodesic",
                    times.values()[lane],
                    pair(lane)
                );
                return Err(Error::out_of_range(message).blaming(ends.indices(pair(lane))));
            }
            tracer.point(&times, self.form, &mut points);
            for (lane, &t) in times.values()[..rows.len() * columns.len()].iter().enumerate() {
                let point = points.lane(lane);
                if point.get(Point::status()).is_nan() {
                    let message = format!("the curve of pair {} has left the cone at t = {t:?}", pair(lane));
                    return Err(Error::out_of_range(message).blaming(ends.indices(pair(lane))));
                }
                point.take(Point::mean(), &mut tile.means[row(lane)].out[column(lane) * d..][..d]);
                let matrix = &mut tile.matrices[row(lane)].out[column(lane) * d * d..][..d * d];
                match self.given_matrix(pair(lane), t) {
                    Some(given) => matrix.copy_from_slice(given),
                    None => point.take(Point::matrix(), matrix),
                }
            }
        }
        advance(tile.times.rows() * columns.len());
        Ok(())
    }

    /// An end that was given in the form of the result is returned as it is.
    fn given_matrix(&self, pair: usize, t: f64) -> Option<&[f64]> {
        let end = match t {
            0.0 => &self.ends.a,
            1.0 if self.curve.is_some() => &self.ends.b,
            _ => return None,
        };
        (end.form() == self.form).then(|| end.matrix(end.paired(pair)))
    }
}
