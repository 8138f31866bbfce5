//! Which splats a viewer would miss.

use super::footprint::Footprints;
use crate::kd_order::spatial_order;
use crate::runtime::checkpoint;
use crate::{Result, memory};

/// Enough neighbours that their mean colour and size are steady, and few enough to lie on one part of one object.
const NEIGHBOURS: usize = 64;
/// Where splats are typically larger than this area, they are taken to be as much farther from the cameras as would
/// explain it. Otherwise a sky would get most of every level. Sizes vary by less than this on one object.
const DISTANT_AREA: f64 = 8.0;
/// Splats among others of their own colour still hide what is behind them. They get this share of the mean contrast.
const LEAST_CONTRAST: f64 = 0.2;
/// The error in a picture grows more slowly than weight and contrast do, because splats hide each other.
const POWER: f64 = 0.6;
/// This share of the scene's deviation of colour counts as much as one deviation of position.
const COLOR_STEP: f64 = 0.7;
/// Colours that vary less than this, one step of eight bits, look the same.
const LEAST_COLOR_DEVIATION: f64 = 1.0 / 255.0;

fn mean_color(colors: impl ExactSizeIterator<Item = [f64; 3]>) -> [f64; 3] {
    let count = colors.len() as f64;
    colors.fold([0.0; 3], |sum, color| std::array::from_fn(|i| sum[i] + color[i])).map(|sum| sum / count)
}

fn squared_distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|i| (a[i] - b[i]).powi(2)).sum()
}

/// The colours as features of the merge cost.
pub(super) fn features(colors: Vec<[f64; 3]>) -> Vec<f64> {
    let mean = mean_color(colors.iter().copied());
    let variance = colors.iter().map(|&color| squared_distance(color, mean)).sum::<f64>() / colors.len() as f64;
    let step = COLOR_STEP * variance.sqrt().max(LEAST_COLOR_DEVIATION);
    let mut features = colors.into_flattened();
    features.iter_mut().for_each(|value| *value /= step);
    features
}

/// Moving a splat changes a picture by its apparent weight times its contrast with what is around it.
pub(super) fn importance(footprints: &Footprints, weights: &[f64], colors: &[[f64; 3]]) -> Result<Vec<f64>> {
    let n = weights.len();
    let mut apparent: Vec<f64> = memory::zeros(n);
    let mut contrasts: Vec<f64> = memory::zeros(n);
    for cell in spatial_order(footprints.splats.means, 3, NEIGHBOURS)?.chunks(NEIGHBOURS) {
        checkpoint();
        let mean_of =
            |value: &dyn Fn(usize) -> f64| cell.iter().map(|&index| value(index)).sum::<f64>() / cell.len() as f64;
        let typical_area = mean_of(&|index| footprints.area(index).ln()).exp();
        let color = mean_color(cell.iter().map(|&index| colors[index]));
        let own_contrast = |index: usize| squared_distance(colors[index], color);
        let shared_contrast = mean_of(&own_contrast);
        for &index in cell {
            apparent[index] = weights[index] / (1.0 + typical_area / DISTANT_AREA);
            contrasts[index] = shared_contrast.midpoint(own_contrast(index));
        }
    }
    let floor = (LEAST_CONTRAST * contrasts.iter().sum::<f64>() / n as f64).max(LEAST_COLOR_DEVIATION.powi(2));
    Ok(memory::collect(
        apparent.iter().zip(contrasts).map(|(weight, contrast)| (weight * (contrast + floor)).powf(POWER)),
    ))
}
