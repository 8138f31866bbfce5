//! Merging splats into fewer that look the same.

use std::sync::Arc;

use super::footprint::{Footprints, drawn_area};
use super::importance::{features, importance};
use super::scene::Splats;
use crate::error::require;
use crate::groups::Groups;
use crate::mixture::{Candidates, labels_at, merges};
use crate::moments::{Moments, Scatter};
use crate::prepared::Needs;
use crate::runtime::{advance, foresee};
use crate::{Form, MergeCost, MergeSearch, Mixture, QuaternionOrder, Result, Runtime, average_by_label, memory};

/// The merge cost ignores detail finer than so many units, about a pixel. Otherwise it would take the thin axes of two
/// splats, which nobody sees, for a great difference.
const BLUR: f64 = 0.6;
/// A splat that would need an opacity α > 1 is widened by this power of α instead, or opaque surfaces would get holes.
/// Keeping all of its weight would take a power of ½, and blur the scene: much of that weight was hidden.
const WIDENING: f64 = 0.225;

/// A scene with fewer splats. The arrays are as in [`Splats`]. A splat that was not merged is exactly as it was.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SplatLevel {
    /// `k × 3` centres.
    pub means: Vec<f64>,
    /// `k × 3` standard deviations. Those of a merge come longest first, and the last is 0 if the whole scene is flat.
    pub scales: Vec<f64>,
    /// `k × 4` rotations as w, x, y, z.
    pub quaternions: Vec<f64>,
    /// `k` values from 0 to 1.
    pub opacities: Vec<f64>,
    /// The new splat that each original one went into. They are numbered in the order of their first members.
    pub labels: Vec<usize>,
    weights: Arc<Vec<f64>>,
}

impl SplatLevel {
    /// How much each original splat counts in its merge: its opacity times its area.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Carries colours, harmonics and other data along: from a row for each original splat to one for each new one.
    pub fn average(&self, attributes: &[f64]) -> Result<Vec<f64>> {
        average_by_label(attributes, &self.labels, &self.weights)
    }

    fn push(&mut self, mean: &[f64], scales: &[f64], quaternion: &[f64], opacity: f64) {
        self.means.extend(mean);
        self.scales.extend(scales);
        self.quaternions.extend(quaternion);
        self.opacities.push(opacity);
    }
}

impl Splats<'_> {
    /// A level of detail for each of the `counts`, all from one hierarchy of merges. With a count of at least n, the
    /// level is the scene as it is. See [`Splats`] for an example.
    pub fn levels(&self, counts: &[usize], runtime: &Runtime) -> Result<Vec<SplatLevel>> {
        require!(!counts.contains(&0), "expected counts >= 1, not 0");
        self.check()?;
        runtime.run(|| {
            let n = self.len();
            // A level takes about as long as merging a twentieth of the splats.
            let level_work = n / 20;
            foresee(n - 1 + counts.len() * level_work);
            let footprints = Footprints::new(*self)?;
            let weights = Arc::new(footprints.weights());
            let (children, _) = merges(candidates(&footprints, &weights)?, MergeCost::Kl, MergeSearch::Auto)?;
            // They are made again, so that they take no memory during the merging.
            let gaussians = footprints.gaussians()?.converted(Form::Covariance, "splats")?.into_owned();
            let moments = Moments::new(gaussians.named("splats"), Needs::Factor)?;
            let levels = counts.iter().map(|&count| {
                let labels = labels_at(&children, count.min(n));
                let level = SplatLevel { labels, weights: weights.clone(), ..SplatLevel::default() };
                filled(level, count.min(n), &footprints, &moments, runtime).inspect(|_| advance(level_work))
            });
            levels.collect()
        })
    }
}

fn candidates(footprints: &Footprints, weights: &[f64]) -> Result<Candidates> {
    let colors = footprints.splats.shown_colors();
    let mixture = Mixture::new(importance(footprints, weights, &colors)?, footprints.gaussians()?)?;
    Candidates::new(&mixture, features(colors), None, BLUR)
}

/// Gives a level that has only its labels and weights its `count` splats.
fn filled(
    mut level: SplatLevel,
    count: usize,
    footprints: &Footprints,
    moments: &Moments,
    runtime: &Runtime,
) -> Result<SplatLevel> {
    let Footprints { splats, unit } = *footprints;
    if count == splats.len() {
        let [means, scales, quaternions, opacities] =
            [splats.means, splats.scales, splats.quaternions, splats.opacities].map(memory::copy);
        return Ok(SplatLevel { means, scales, quaternions, opacities, ..level });
    }
    let groups = Groups::new(&level.labels, count);
    let merged_labels = memory::collect((0..count).filter(|&label| groups.members(label).len() > 1));
    let merged =
        moments.of_groups(merged_labels.len(), |k| groups.shares(merged_labels[k], &level.weights), Scatter::Added)?;
    let (axes, quaternions) = merged.to_scale_rotation(QuaternionOrder::ScalarFirst, runtime)?;
    let is_flat = splats.is_flat();
    memory::reserve(&mut level.means, 3 * count);
    memory::reserve(&mut level.scales, 3 * count);
    memory::reserve(&mut level.quaternions, 4 * count);
    memory::reserve(&mut level.opacities, count);
    let mut k = 0;
    for label in 0..count {
        if let [index] = *groups.members(label) {
            let quaternion = &splats.quaternions[4 * index..][..4];
            level.push(&splats.means[3 * index..][..3], &splats.axes()[index], quaternion, splats.opacities[index]);
            continue;
        }
        let scales = [axes[3 * k], axes[3 * k + 1], if is_flat { 0.0 } else { axes[3 * k + 2] }];
        let (scales, opacity) = carrying(groups.weight(label, &level.weights), scales);
        let mean: [f64; 3] = std::array::from_fn(|i| merged.mean(k)[i] * unit);
        level.push(&mean, &scales.map(|scale| scale * unit), &quaternions[4 * k..][..4], opacity);
        k += 1;
    }
    Ok(level)
}

/// The scales and the opacity with which a splat carries a weight. Surfaces do not get thicker.
fn carrying(weight: f64, [long, wide, thin]: [f64; 3]) -> ([f64; 3], f64) {
    let opacity = weight / drawn_area([long, wide, thin]);
    let widening = opacity.max(1.0).powf(WIDENING);
    ([long * widening, wide * widening, thin], opacity.min(1.0))
}
