//! The mean density over each pixel of a picture, so that a component narrower than a pixel is neither missed nor
//! exaggerated.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::model::Mixture;
use crate::error::require;
use crate::linalg::all_finite;
use crate::prepared::Needs;
use crate::runtime::{advance, checkpoint, for_each, foresee};
use crate::{Error, Form, Gaussians, Result, Runtime, memory};

/// Beyond so many standard deviations lies less than a rounding of the mass.
const REACH: f64 = 8.5;
/// From a deviation of so many pixels in every direction, a pixel's box is as good as a Gaussian blur, to 1e-4 of the peak.
const SMOOTH_FROM: f64 = 2.5;
/// Across one slice, the mean of y given x moves by at most this share of its deviation,
const MOVE_IN_DEVIATIONS: f64 = 0.5;
/// or, where that is thin, by this share of a pixel or of the whole component's height.
const MOVE_IN_PIXELS: f64 = 1.0 / 32.0;
/// Over so short a slice the standard normal is taken as flat, since its exact moments would cancel.
const FLAT_UP_TO: f64 = 1e-3;

impl Mixture<'_> {
    /// The mean of the density, scaled to a total weight of 1, over each pixel of a picture in one or two dimensions.
    ///
    /// `extent` has the least and the greatest value of each coordinate, between which lie `resolution` pixels. The
    /// last coordinate runs fastest. Components may be singular. A pixel is right to about 1e-4 of the brightest, or to
    /// 1e-2 along a slanted component much thinner than a pixel.
    ///
    /// ```
    /// use gaussgeo::{Gaussians, Mixture, Runtime};
    ///
    /// let spike = Mixture::new(&[1.0], Gaussians::new(1, &[0.7], &[1e-12])?)?;
    /// assert_eq!(spike.pixel_densities(&[[0.0, 2.0]], 4, &Runtime::new())?, [0.0, 2.0, 0.0, 0.0]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn pixel_densities(&self, extent: &[[f64; 2]], resolution: usize, runtime: &Runtime) -> Result<Vec<f64>> {
        let d = self.dim();
        require!(d <= 2, "expected a mixture in one or two dimensions, not {d}; take a marginal");
        require!(extent.len() == d, "expected an extent for each of {d} coordinates, not for {}", extent.len());
        require!(resolution > 0, "expected resolution >= 1, not 0");
        self.require_weight("it")?;
        let sizes: Vec<f64> = extent.iter().map(|[low, high]| (high - low) / resolution as f64).collect();
        let has_area = sizes.iter().all(|size| size.is_normal() && *size > 0.0);
        require!(has_area, "expected a finite extent whose ends differ, the lower first, not {extent:?}");
        runtime.run(|| {
            let factors = self.components.converted(Form::Cholesky, "components")?;
            self.require_valid(Needs::Factor, |_| true)?;
            let shapes = (0..self.len()).map(|index| Shape::new(self.share(index), &factors, index, extent, &sizes));
            let shapes = memory::collect(shapes.filter(|shape| shape.share > 0.0));
            if !shapes.iter().all(|shape| all_finite(&[shape.x, shape.y, shape.width, shape.slope, shape.thickness])) {
                return Err(Error::out_of_range("a component's place or size overflows in units of these pixels"));
            }
            let mut masses = if d == 1 { along_a_line(&shapes, resolution) } else { in_a_plane(&shapes, resolution)? };
            masses.iter_mut().for_each(|mass| *mass = sizes.iter().fold(*mass, |mass, size| mass / size));
            all_finite(&masses).then_some(masses).ok_or_else(|| Error::out_of_range("the density overflows"))
        })
    }
}

/// A component in units of pixels from the picture's corner: (x + width·u, y + slope·u + thickness·v), with standard
/// normal u and v.
#[derive(Clone, Copy)]
struct Shape {
    share: f64,
    x: f64,
    y: f64,
    width: f64,
    slope: f64,
    thickness: f64,
}

impl Shape {
    fn new(share: f64, factors: &Gaussians, index: usize, extent: &[[f64; 2]], sizes: &[f64]) -> Self {
        let (mean, factor) = (factors.mean(index), factors.matrix(index));
        let x = (mean[0] - extent[0][0]) / sizes[0];
        // A column of a factor may have either sign.
        let width = (factor[0].abs() / sizes[0]).max(f64::MIN_POSITIVE);
        let line = Self { share, x, width, y: 0.0, slope: 0.0, thickness: 0.0 };
        let Some(height) = sizes.get(1) else { return line };
        let thickness = (factor[3].abs() / height).max(f64::MIN_POSITIVE);
        Self { y: (mean[1] - extent[1][0]) / height, slope: factor[2] * factor[0].signum() / height, thickness, ..line }
    }

    /// Whether the deviation of each coordinate, given the other, spans several pixels.
    fn is_smooth(&self) -> bool {
        self.thickness.min(self.width * (self.thickness / self.thickness.hypot(self.slope))) >= SMOOTH_FROM
    }

    /// Cuts the part within a column of pixels into upright slices, and gives each its exact mass and its moments in y.
    fn add_to_column(&self, column: usize, masses: &mut [f64]) {
        let Self { share, x, y, width, slope, thickness } = *self;
        let mut low = ((column as f64 - x) / width).max(-REACH);
        let mut high = ((column as f64 + 1.0 - x) / width).min(REACH);
        if low < high && slope.abs() > thickness {
            // Only what is in view is sliced, which bounds the work at any zoom.
            let ends = [-REACH * thickness, masses.len() as f64 + REACH * thickness].map(|end| (end - y) / slope);
            (low, high) = (low.max(ends[0].min(ends[1])), high.min(ends[0].max(ends[1])));
        }
        if low >= high {
            return;
        }
        let longest_move = (MOVE_IN_DEVIATIONS * thickness).max(MOVE_IN_PIXELS * slope.abs().min(1.0));
        let count = (slope.abs() * (high - low) / longest_move).ceil().max(1.0);
        let step = (high - low) / count;
        for slice in 0..count as usize {
            let (mass, mean, variance) = truncated_normal(low + slice as f64 * step, low + (slice + 1) as f64 * step);
            add_normal(share * mass, y + slope * mean, thickness.hypot(slope * variance.sqrt()), masses);
        }
    }
}

fn along_a_line(shapes: &[Shape], resolution: usize) -> Vec<f64> {
    let mut masses = memory::zeros(resolution);
    for shape in shapes {
        checkpoint();
        add_normal(shape.share, shape.x, shape.width, &mut masses);
    }
    masses
}

fn in_a_plane(shapes: &[Shape], resolution: usize) -> Result<Vec<f64>> {
    let [smooth, sharp] =
        [true, false].map(|wanted| memory::collect(shapes.iter().copied().filter(|shape| shape.is_smooth() == wanted)));
    let mut masses = blurred_at_centres(&smooth, resolution)?;
    foresee(masses.len());
    for_each(masses.chunks_mut(resolution).enumerate(), |(column, masses)| {
        sharp.iter().for_each(|shape| shape.add_to_column(column, masses));
        advance(resolution);
        Ok(())
    })?;
    Ok(masses)
}

/// The density at each pixel's centre, after a blur with the variance of a pixel. That is far faster than slicing.
fn blurred_at_centres(shapes: &[Shape], resolution: usize) -> Result<Vec<f64>> {
    let pixels = resolution.saturating_mul(resolution);
    if shapes.is_empty() {
        return Ok(memory::zeros(pixels));
    }
    let blur = 12f64.sqrt().recip();
    let mut blurred = Gaussians::zeros(Form::Cholesky, 2, shapes.len());
    for ((mean, factor), shape) in blurred.items_mut().zip(shapes) {
        let width = shape.width.hypot(blur);
        let thickness = shape.thickness.hypot(blur).hypot(shape.slope * (blur / width));
        mean.copy_from_slice(&[shape.x, shape.y]);
        factor.copy_from_slice(&[width, 0.0, shape.slope * (shape.width / width), thickness]);
    }
    let mixture = Mixture::new(memory::collect(shapes.iter().map(|shape| shape.share)), blurred)?;
    let mut centres = memory::zeros::<[f64; 2]>(pixels);
    for (pixel, centre) in centres.iter_mut().enumerate() {
        *centre = [pixel / resolution, pixel % resolution].map(|place| place as f64 + 0.5);
    }
    let mut masses = mixture.log_density(centres.as_flattened(), "components")?;
    masses.iter_mut().for_each(|mass| *mass = mixture.total * mass.exp());
    Ok(masses)
}

/// Adds a univariate normal's mass between each whole number and the next.
fn add_normal(mass: f64, mean: f64, deviation: f64, masses: &mut [f64]) {
    let pixels =
        (mean - REACH * deviation - 1.0).ceil() as usize..((mean + REACH * deviation + 1.0) as usize).min(masses.len());
    let edge = |place: usize| Edge::new((place as f64 - mean) / deviation);
    let mut low = edge(pixels.start);
    for pixel in pixels {
        let high = edge(pixel + 1);
        masses[pixel] += mass * low.mass_up_to(high);
        low = high;
    }
}

/// The mass, the mean and the variance of the standard normal between two points.
fn truncated_normal(low: f64, high: f64) -> (f64, f64, f64) {
    let mass = Edge::new(low).mass_up_to(Edge::new(high));
    if high - low < FLAT_UP_TO {
        return (mass, low.midpoint(high), (high - low).powi(2) / 12.0);
    }
    let [at_low, at_high] = [low, high].map(|u| (-0.5 * u * u).exp() / (TAU.sqrt() * mass));
    let mean = at_low - at_high;
    (mass, mean, (1.0 + (low - mean) * at_low - (high - mean) * at_high).max(0.0))
}

/// A point on the standard normal, with the mass of its own tail, in which nothing has cancelled.
#[derive(Clone, Copy)]
struct Edge {
    is_above: bool,
    tail: f64,
}

impl Edge {
    fn new(u: f64) -> Self {
        Self { is_above: u > 0.0, tail: 0.5 * libm::erfc(u.abs() * FRAC_1_SQRT_2) }
    }

    fn mass_up_to(self, high: Self) -> f64 {
        if self.is_above == high.is_above { (self.tail - high.tail).abs() } else { 1.0 - self.tail - high.tail }
    }
}
