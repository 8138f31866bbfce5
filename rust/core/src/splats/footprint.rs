//! How much of a picture each splat covers, in units of the scene's median splat.

use super::scene::Splats;
use crate::error::require;
use crate::quantile::quantile;
use crate::{Gaussians, QuaternionOrder, Result, memory};

/// Renderers widen every splat by about half a pixel, so a needle covers much more than its own area. Training stops
/// splitting splats at a pixel or two, which makes that this many units.
const LOW_PASS: f64 = 0.3;
/// An axis is raised to this share of the longest, or of the unit. That is never seen, and keeps flat splats valid.
const THINNEST: f64 = 1e-4;
/// The fourth power of a length of so many units is finite.
const FARTHEST: f64 = 1e70;
/// Transparent splats weigh as if they had this opacity, so that a group of them still has a mean.
const LEAST_OPACITY: f64 = 1e-12;

/// Proportional to the root mean square, over all directions of view, of the area that a splat covers.
fn area(scales: [f64; 3], blur: f64) -> f64 {
    let [a, b, c] = scales.map(|scale| scale * scale + blur * blur);
    (a * b + b * c + c * a).sqrt()
}

/// The area of a splat whose scales are in units, as it is drawn.
pub(super) fn drawn_area(scales: [f64; 3]) -> f64 {
    area(scales, LOW_PASS)
}

fn longest(scales: &[f64; 3]) -> f64 {
    scales[0].max(scales[1]).max(scales[2])
}

pub(super) struct Footprints<'a> {
    pub splats: Splats<'a>,
    /// The median of the square roots of the areas.
    pub unit: f64,
}

impl<'a> Footprints<'a> {
    pub fn new(splats: Splats<'a>) -> Result<Self> {
        let sizes = splats.axes().iter().filter(|scales| longest(scales) > 0.0).map(|scales| {
            let longest = longest(scales);
            longest * area(scales.map(|scale| scale / longest), THINNEST).sqrt()
        });
        let unit = quantile(sizes, 0.5).unwrap_or(0.0);
        require!(unit.is_normal(), "expected splats of some size, but the median size is {unit}");
        for (name, values) in [("means", splats.means), ("scales", splats.scales)] {
            let bad = values.iter().position(|value| value.abs() / unit > FARTHEST).map(|place| place / 3);
            require!(bad.is_none(), "{name}[{}] is over {FARTHEST:e} times the median splat's size", bad.unwrap_or(0));
        }
        Ok(Self { splats, unit })
    }

    pub fn area(&self, index: usize) -> f64 {
        drawn_area(self.splats.axes()[index].map(|scale| scale / self.unit))
    }

    /// Opacity times area, which a merge keeps.
    pub fn weights(&self) -> Vec<f64> {
        let opacities = self.splats.opacities.iter().enumerate();
        memory::collect(opacities.map(|(index, opacity)| opacity.max(LEAST_OPACITY) * self.area(index)))
    }

    /// The splats in units.
    pub fn gaussians(&self) -> Result<Gaussians<'static>> {
        let means = memory::collect(self.splats.means.iter().map(|x| x / self.unit));
        let scales = memory::collect(self.splats.axes().iter().map(|scales| {
            let scales = scales.map(|scale| scale / self.unit);
            let floor = THINNEST * longest(&scales).max(1.0);
            scales.map(|scale| scale.max(floor))
        }));
        Gaussians::from_scale_rotation(
            means,
            scales.as_flattened(),
            self.splats.quaternions,
            QuaternionOrder::ScalarFirst,
        )
    }
}
