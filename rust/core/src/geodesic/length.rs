//! The length of a curve, as a sum of divergences.

use super::curve::Curve;
use super::ends::Ends;
use super::tracer::{POINTS_PER_SOLVE, Target, trace};
use crate::batch::collect;
use crate::error::require;
use crate::prepared::Needs;
use crate::runtime::{advance, foresee, ranges};
use crate::stage::{Blocks, Driver, Value};
use crate::{Error, Gaussians, Result, Runtime, memory};

/// The most partial sums that are held at once.
const SEGMENTS_PER_ROUND: usize = 1 << 16;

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
    // A lane takes one segment of one pair. The cut depends on `steps` alone, and so does the order of the sum.
    let segments = steps.div_ceil(POINTS_PER_SOLVE).min(SEGMENTS_PER_ROUND);
    let ends = Ends::new(a, b, steps, Needs::Inverse)?;
    let steps_each = steps.div_ceil(segments);
    let nanoseconds = ends.solver_nanoseconds() + (steps_each + 1) as f64 * ends.preparer.nanoseconds();
    let layout = ends.preparer.layout;
    collect(ends.len, runtime, |lengths| {
        foresee(lengths.len().saturating_mul(segments));
        for round in ranges(lengths.len(), SEGMENTS_PER_ROUND / segments) {
            let driver = Driver::new(layout, round.len() * segments, nanoseconds, |items, out| {
                let item = |lane: usize| (items.start + lane).min(items.end - 1);
                let pair = |lane: usize| round.start + item(lane) / segments;
                let (from, to) = (ends.prepare(ends.a, items.len(), pair)?, ends.prepare(ends.b, items.len(), pair)?);
                let tracer = trace(ends.preparer.backend, from.first_block(), Target::End(curve, to.first_block()));
                ends.require_solved(tracer.status(), pair)?;
                let first_steps = Blocks::from_fn(layout, |lane| (item(lane) % segments * steps_each) as f64);
                tracer.jeffreys_sum(&first_steps, steps_each, steps, out);
                advance(items.len());
                Ok(())
            });
            let mut sums = memory::zeros(driver.len());
            driver.map([(Value::value(), &mut sums)])?;
            for (pair, sums) in round.clone().zip(sums.chunks(segments)) {
                lengths[pair] = sums.iter().sum();
                if !lengths[pair].is_finite() {
                    return Err(Error::of_pair(None, pair, ends.indices(pair)));
                }
            }
        }
        Ok(())
    })
}
