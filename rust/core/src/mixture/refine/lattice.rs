//! Points without noise, for few dimensions. On Gaussians, the error of the trapezoid rule falls as exp(−2π²σ²/step²).

use super::cell::Cell;
use super::cloud::Cloud;
use crate::linalg::multiply_rows;
use crate::mixture::model::Mixture;
use crate::slices::{add_multiple, dot};
use crate::{Form, Result, Runtime, memory};

/// In deviations. Beyond it lies 1e-8 of a component.
const REACH: f64 = 6.0;
/// In deviations, each with the most points that it may take. The last still has an error of 1e-8.
const STEPS: [(f64, f64); 3] = [(0.5, 1024.0), (0.7, 4096.0), (1.0, 32768.0)];
/// The same where each component has a lattice of its own, which must resolve narrower neighbours too.
const OWN_STEPS: [(f64, f64); 3] = [(0.2, 4096.0), (0.4, 16384.0), (0.7, 32768.0)];
/// Finding the density at the points takes about a second for so many terms.
const MOST_TERMS: f64 = 2e9;
/// Lighter points are dropped, and lighter components do not shape the lattice.
const LEAST_SHARE: f64 = 1e-11;

/// Two lattices for the cell's density, half a step apart, if those are affordable. A fit to the first that has
/// slipped between its points shows on the second.
pub(super) fn lattices(cell: &Cell, runtime: &Runtime) -> Result<Option<[Cloud; 2]>> {
    let original = &cell.original;
    let clouds = match shared_frame(original, runtime)? {
        Some(frame) => [shared(original, &frame, 0.0)?, shared(original, &frame, 0.5)?],
        None => {
            let size = |step: f64| original.len() as f64 * (2.0 * REACH / step).powi(original.dim() as i32);
            let Some(&(step, _)) = OWN_STEPS.iter().find(|(step, most)| size(*step) <= *most) else { return Ok(None) };
            [0.0, 0.5].map(|phase| one_for_each(original, step, phase))
        }
    };
    let moments = cell.moments()?;
    let [first, second] = clouds.map(|cloud| cloud.matched(1.0, moments.mean(0), moments.matrix(0)));
    Ok(first.zip(second).map(Into::into))
}

/// One axis of a lattice.
#[derive(Clone, Copy)]
struct Axis {
    start: f64,
    step: f64,
    count: usize,
}

fn nodes(axes: &[Axis], phase: f64) -> Vec<f64> {
    let mut points = memory::zeros::<f64>(axes.iter().map(|axis| axis.count).product::<usize>() * axes.len());
    for (mut rest, point) in points.chunks_mut(axes.len()).enumerate() {
        for (x, axis) in point.iter_mut().zip(axes) {
            *x = axis.start + axis.step * ((rest % axis.count) as f64 + phase);
            rest /= axis.count;
        }
    }
    points
}

/// A lattice that covers every component, and resolves it along each axis with the other coordinates fixed.
fn shared_frame(mixture: &Mixture, runtime: &Runtime) -> Result<Option<Vec<Axis>>> {
    let (d, components) = (mixture.dim(), &mixture.components);
    if (2.0 * REACH).powi(d as i32) > STEPS[STEPS.len() - 1].1 {
        return Ok(None);
    }
    let precisions = components.to_form(Form::Precision, runtime)?;
    let counted = || (0..mixture.len()).filter(|&index| mixture.weights[index] > LEAST_SHARE);
    let spans: Vec<[f64; 3]> = (0..d)
        .map(|i| {
            counted().fold([f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY], |[low, high, least], index| {
                let (mean, reach) = (components.mean(index)[i], REACH * components.diagonal(index, i).sqrt());
                [low.min(mean - reach), high.max(mean + reach), least.min(precisions.diagonal(index, i).sqrt().recip())]
            })
        })
        .collect();
    // The slack keeps rounding from deciding a count that is whole, as that of one component is.
    let count = |[low, high, least]: [f64; 3], step: f64| ((high - low) / (least * step) + 0.01).ceil();
    let size = |step: f64| spans.iter().map(|&span| count(span, step)).product::<f64>();
    let step = STEPS.iter().find(|(step, most)| size(*step) <= most.min(MOST_TERMS / mixture.len() as f64));
    let axis =
        |span: [f64; 3], step: f64| Axis { start: span[0], step: span[2] * step, count: count(span, step) as usize };
    Ok(step.map(|&(step, _)| spans.iter().map(|&span| axis(span, step)).collect()))
}

fn shared(mixture: &Mixture, axes: &[Axis], phase: f64) -> Result<Cloud> {
    let points = nodes(axes, phase);
    let log_volume: f64 = axes.iter().map(|axis| axis.step.ln()).sum();
    let mut cloud = Cloud::default();
    for (point, log) in points.chunks(axes.len()).zip(mixture.log_density(&points, "components")?) {
        let share = (log + log_volume).exp();
        if share > LEAST_SHARE {
            cloud.coordinates.extend(point);
            cloud.weights.push(share);
        }
    }
    Ok(cloud)
}

fn one_for_each(mixture: &Mixture, step: f64, phase: f64) -> Cloud {
    let d = mixture.dim();
    let half = (REACH / step).ceil();
    let cube = nodes(&vec![Axis { start: -half * step, step, count: 2 * half as usize + 1 }; d], phase);
    let ball: Vec<f64> = cube.chunks(d).filter(|z| dot(z, z) <= REACH * REACH).flatten().copied().collect();
    let densities: Vec<f64> = ball.chunks(d).map(|z| (-0.5 * dot(z, z)).exp()).collect();
    let mut cloud = Cloud { coordinates: memory::zeros(mixture.len() * ball.len()), weights: Vec::new() };
    for (index, points) in cloud.coordinates.chunks_mut(ball.len()).enumerate() {
        multiply_rows(points, &ball, mixture.components.matrix(index), d);
        points.chunks_mut(d).for_each(|point| add_multiple(point, 1.0, mixture.components.mean(index)));
        cloud.weights.extend(densities.iter().map(|density| density * mixture.weights[index]));
    }
    cloud
}
