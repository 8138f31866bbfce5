//! Points and lengths along curves, in batch.

use super::tracer::{Target, trace};
use super::{Curve, Tangents};
use crate::batch::{Strip, collect, tiles};
use crate::error::require;
use crate::metric::Measure;
use crate::prepared::{Needs, Preparer};
use crate::runtime::{advance, checkpoint, for_each, foresee, map, ranges};
use crate::simd::Pooled;
use crate::{Error, Form, Gaussians, Metric, Result, Runtime};

/// A pair is solved once for this many points or steps in each lane. More are shared between threads.
const POINTS_PER_SOLVE: usize = 1024;
/// The most partial sums that are held at once.
const SEGMENTS_PER_ROUND: usize = 1 << 16;

pub(super) fn solver_nanoseconds(preparer: &Preparer) -> f64 {
    Measure::Gaussian(Metric::FisherRao).recipe(preparer.backend).nanoseconds
}

pub(crate) fn require_solved(statuses: &[f64], pair: impl Fn(usize) -> usize) -> Result<()> {
    match statuses.iter().position(|status| !status.is_finite()) {
        None => Ok(()),
        Some(lane) if statuses[lane].is_nan() => {
            Err(Error::NotConverged(format!("the Fisher-Rao geodesic of pair {}", pair(lane))))
        }
        Some(lane) => Err(Error::OutOfRange(format!("pair {} is too far apart for double precision", pair(lane)))),
    }
}

/// The points at each of `times` on the curves from `a[i]` to `b[i]`: all pairs at the first time, then at the next.
///
/// The ends are returned at 0 and 1. Other times may lie outside [0, 1] as long as the curve stays in the cone. The
/// result holds covariances, or roots of them if either input holds factors.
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
    runtime.run(|| follow(a, b, Target::End(curve), times))
}

/// The points at each of `times` on the Fisher-Rao geodesics that leave `a[i]` with velocity `v[i]`, ordered as in
/// [`geodesic`].
pub fn exp(a: &Gaussians, v: &Tangents, times: &[f64], runtime: &Runtime) -> Result<Gaussians<'static>> {
    runtime.run(|| v.check().and_then(|()| follow(a, &v.0, Target::Velocity, times)))
}

fn follow(a: &Gaussians, b: &Gaussians, target: Target, times: &[f64]) -> Result<Gaussians<'static>> {
    let (pairs, d) = (a.pair_count(b)?, a.dim());
    require!(times.iter().all(|t| t.is_finite()), "expected finite values of t");
    let preparer = Preparer::new(d, Needs::Inverse)?;
    let second = if target == Target::Velocity { Preparer::on(preparer.backend, Needs::Nothing) } else { preparer };
    let form = if a.form().is_factor() || b.form().is_factor() { Form::Root } else { Form::Covariance };
    let mut points = Gaussians::zeros(form, d, pairs.saturating_mul(times.len()));
    foresee(points.len());

    // When there are fewer pairs than lanes, the spare lanes take other times.
    let width = preparer.backend.width;
    let copies = (width / pairs.max(1)).max(1);
    let (height, span) =
        (POINTS_PER_SOLVE * copies, preparer.task_len(solver_nanoseconds(&preparer) * times.len() as f64));
    let (means, matrices) = points.parts_mut();
    let outputs = tiles(Strip::rows(means, pairs * d), height, span * d).zip(tiles(
        Strip::rows(matrices, pairs * d * d),
        height,
        span * d * d,
    ));
    let outcome = for_each(outputs, |(mut means, mut matrices)| {
        let (first_pair, times) = (means[0].first_column / d, &times[means[0].row..][..means.len()]);
        let (mut block, mut lane_times) =
            (Pooled::doubles(width * preparer.layout.slots(Needs::Nothing)), Pooled::doubles(width));
        for columns in ranges(means[0].out.len() / d, width) {
            let column = |lane: usize| columns.start + lane % columns.len();
            let pair = |lane: usize| first_pair + column(lane);
            let (from, to) = (
                preparer.some(a, width, |lane| a.paired(pair(lane)))?,
                second.some(b, width, |lane| b.paired(pair(lane)))?,
            );
            let tracer = trace(preparer.backend, target, from.block(0), to.block(0));
            require_solved(tracer.status(), pair)?;
            for rows in ranges(times.len(), copies) {
                if rows.start % 64 == 63 {
                    checkpoint();
                }
                let row = |lane: usize| (rows.start + lane / columns.len()).min(rows.end - 1);
                lane_times.iter_mut().enumerate().for_each(|(lane, t)| *t = times[row(lane)]);
                tracer.point(&lane_times, form, &mut block);
                for lane in 0..rows.len() * columns.len() {
                    let (t, pair) = (lane_times[lane], pair(lane));
                    if block[lane].is_nan() {
                        return Err(Error::OutOfRange(format!(
                            "the curve of pair {pair} has left the cone at t = {t:?}"
                        )));
                    }
                    let matrix = &mut matrices[row(lane)].out[column(lane) * d * d..][..d * d];
                    preparer.layout.take(
                        &block,
                        width,
                        lane,
                        &mut means[row(lane)].out[column(lane) * d..][..d],
                        matrix,
                    );
                    let end = if t == 0.0 { Some(a) } else { (t == 1.0 && target != Target::Velocity).then_some(b) };
                    if let Some(end) = end.filter(|end| end.form() == form) {
                        matrix.copy_from_slice(end.matrix(end.paired(pair)));
                    }
                }
            }
            advance(times.len() * columns.len());
        }
        Ok(())
    });
    preparer.explain(outcome, &[(a, "a"), (b, "b")][..if target == Target::Velocity { 1 } else { 2 }])?;
    points.require_representable(|index| {
        format!("the point at t = {:?} of pair {}", times[index / pairs], index % pairs)
    })?;
    Ok(points)
}

/// Σ √D_J(N(i/T), N((i + 1)/T)) over the T `steps` of the curve from `a[i]` to `b[i]`, where D_J is Jeffreys' divergence.
///
/// It is never below the Fisher-Rao distance, and on the Fisher-Rao geodesic it falls to that as 1/T².
pub fn jeffreys_length(
    a: &Gaussians,
    b: &Gaussians,
    steps: usize,
    curve: Curve,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    require!(steps >= 1, "expected at least 1 step");
    collect(a.pair_count(b)?, runtime, |lengths| {
        let preparer = Preparer::new(a.dim(), Needs::Inverse)?;
        let width = preparer.backend.width;
        // A lane takes one segment of one pair. The cut depends on `steps` alone, and so does the order of the sum.
        let segments = steps.div_ceil(POINTS_PER_SOLVE).min(SEGMENTS_PER_ROUND);
        let count = steps.div_ceil(segments);
        let step = preparer.task_len(solver_nanoseconds(&preparer) + count as f64 * preparer.nanoseconds());
        foresee(lengths.len().saturating_mul(segments));
        for round in ranges(lengths.len(), SEGMENTS_PER_ROUND / segments) {
            let pair = |item: usize| round.start + item / segments;
            let outcome = map(ranges(round.len() * segments, step), |items| {
                let (mut sums, [mut first, mut block]) = (Vec::new(), [width; 2].map(Pooled::doubles));
                for lanes in ranges(items.len(), width) {
                    let item = |lane: usize| items.start + (lanes.start + lane).min(lanes.end - 1);
                    let [from, to] =
                        [a, b].map(|ends| preparer.some(ends, width, |lane| ends.paired(pair(item(lane)))));
                    let (from, to) = (from?, to?);
                    let tracer = trace(preparer.backend, Target::End(curve), from.block(0), to.block(0));
                    require_solved(tracer.status(), |lane| pair(item(lane)))?;
                    first
                        .iter_mut()
                        .enumerate()
                        .for_each(|(lane, step)| *step = (item(lane) % segments * count) as f64);
                    tracer.jeffreys_sum(&first, count, steps, &mut block);
                    sums.extend_from_slice(&block[..lanes.len()]);
                }
                advance(items.len());
                Ok(sums)
            });
            for (item, sum) in preparer.explain(outcome, &[(a, "a"), (b, "b")])?.into_iter().flatten().enumerate() {
                lengths[pair(item)] += sum;
                if !lengths[pair(item)].is_finite() {
                    return Err(Error::OutOfRange(format!(
                        "pair {} is too far apart for double precision",
                        pair(item)
                    )));
                }
            }
        }
        Ok(())
    })
}
