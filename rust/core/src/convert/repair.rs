//! Making singular and indefinite covariances valid.

use std::sync::OnceLock;

use super::lift::{Lift, OnDiagonal, Scaled, ScaledDiagonal, Thinness};
use super::noise::{drowned, symmetrize};
use super::typical::{rounding_of_mean, scales};
use crate::error::require;
use crate::gaussians::{Argument, Form, Gaussians, Rounding};
use crate::prepared::{Needs, Preparer, diagnose};
use crate::quantile::quantile;
use crate::runtime::{for_each, ranges, task_len};
use crate::simd::Backend;
use crate::stage::{Blocks, Driver, Field, Layout, Nothing, Routine, Source, Stage, Value};
use crate::{Result, Runtime, memory};

/// Lost directions become as wide as the thinnest direction of the Gaussian that this share of the batch is thinner
/// than. That is still thin, but among the others and not beyond them.
const ORDINARY: f64 = 0.1;
/// The valid Gaussians speak for the batch if they are this share of those that have any width. Fewer may be valid by luck.
const QUORUM: f64 = 0.1;
/// Otherwise all do, by the directions that they have kept, up to this share of their mean variance. So a Gaussian that
/// is alone changes little.
const SHARE_OF_OWN: f64 = 0.01;
/// The width, in typical units, in a batch of nothing but points.
const WIDTH_OF_POINTS: f64 = 1e-6;
/// The rounding of a mean in a narrower type can be as large as real variances. It counts only up to this share of the
/// typical one.
const MOST_NOISE: f64 = 1e-8;
/// Thinness is measured on an even sample of as many Gaussians as take about this many operations, which is a second.
const SAMPLE_OPERATIONS: usize = 1 << 27;
/// But on at least so many, for a steady percentile.
const LEAST_SAMPLE: usize = 64;

impl Gaussians<'_> {
    /// A valid copy. A change of units changes it only by those units. NaN, infinities and asymmetry are errors.
    ///
    /// With an `amount` of `None`, Gaussians that need no repair stay as they are. In the others, each direction whose
    /// variance is negative, zero, or only the rounding of the matrix or of the mean gets a width that is ordinary for
    /// the batch: the tenth percentile of the valid Gaussians' thinnest variances, but never more than its own main
    /// axis. Where that would inflate a variance, correlations shrink instead.
    ///
    /// With a number, every Gaussian has `amount` times each variance added to that variance, or times a typical one of
    /// the batch to a zero. One that is still not valid is repaired as above, with `amount` as the width.
    ///
    /// Precisions are repaired in the same way, as precisions, and a diagonal batch stays diagonal.
    pub fn regularized(&self, amount: impl Into<Option<f64>>, runtime: &Runtime) -> Result<Gaussians<'static>> {
        runtime.run(|| regularized(self.named("gaussians"), amount.into()))
    }
}

pub(crate) fn regularized(given: Argument, amount: Option<f64>) -> Result<Gaussians<'static>> {
    memory::ensure_room(given.len().saturating_mul(given.form().matrix_len(given.dim())));
    let repair = Repair { given, scales: OnceLock::new() };
    let Some(amount) = amount else { return repair.by_default() };
    require!((1e-12..f64::INFINITY).contains(&amount), "expected a finite amount of at least 1e-12, not {amount}");
    repair.by_amount(amount)
}

struct Repair<'a> {
    given: Argument<'a>,
    scales: OnceLock<Vec<f64>>,
}

impl Repair<'_> {
    fn scale(&self, axis: usize) -> f64 {
        self.scales.get_or_init(|| scales(&self.given))[axis]
    }

    /// The variance that may be only the rounding of a mean.
    fn noise(&self, index: usize, axis: usize) -> f64 {
        let in_type = |rounding: Rounding| rounding_of_mean(&self.given, index, axis, rounding.epsilon());
        match self.given.rounding() {
            Rounding::Double => in_type(Rounding::Double),
            narrower => in_type(Rounding::Double).max(in_type(narrower).min(MOST_NOISE * self.scale(axis))),
        }
    }

    fn by_default(&self) -> Result<Gaussians<'static>> {
        let given = self.given;
        let mut sound = Preparer::new(given.dim(), Needs::Inverse)?.validity(&given)?;
        diagnose::require_repairable(given, places(&sound, false))?;
        for gaussian in drowned(&given, places(&sound, true), |index, axis| self.noise(index, axis))? {
            sound[gaussian.index] = false;
        }
        let mut result = symmetric_copy(&given, |_, entry| entry)?;
        let broken = memory::collect(places(&sound, false));
        if !broken.is_empty() {
            let width = self.ordinary_width(&result, &sound)?;
            self.lift(&mut result, &broken, width)?;
        }
        Ok(result)
    }

    fn by_amount(&self, amount: f64) -> Result<Gaussians<'static>> {
        let given = self.given;
        let preparer = Preparer::new(given.dim(), Needs::Inverse)?;
        diagnose::require_repairable(given, places(&preparer.validity(&given)?, false))?;
        let mut result = symmetric_copy(&squared(&given)?, |axis, entry| {
            let own = entry.abs();
            own + amount * if own > 0.0 { own } else { self.scale(axis) }
        })?;
        let broken = memory::collect(places(&preparer.validity(&result)?, false));
        self.lift(&mut result, &broken, amount)?;
        Ok(result)
    }

    fn ordinary_width(&self, gaussians: &Gaussians, sound: &[bool]) -> Result<f64> {
        let d = gaussians.dim();
        let has_width = |&index: &usize| (0..d).any(|axis| gaussians.diagonal(index, axis) > self.noise(index, axis));
        let mut witnesses = memory::collect((0..sound.len()).filter(has_width));
        let mut most = SHARE_OF_OWN;
        if places(sound, true).count() as f64 >= QUORUM * witnesses.len() as f64 {
            witnesses.retain(|&index| sound[index]);
            most = 1.0;
        }
        let stride = witnesses.len().div_ceil(LEAST_SAMPLE.max(SAMPLE_OPERATIONS / d.saturating_pow(3)));
        let sample = memory::collect(witnesses.into_iter().step_by(stride.max(1)));
        let mut thinness = memory::zeros(sample.len());
        let stage = Thinness { resolution: self.given.rounding().resolution(), most };
        let scaled = self.scaled(gaussians, &sample)?;
        if scaled.form() == Form::Diagonal {
            drive(OnDiagonal(stage), diagonal_fields(), scaled)?.map([(Value::value(), &mut thinness)])?;
        } else {
            drive(stage, full_fields(), scaled)?.map([(Value::value(), &mut thinness)])?;
        }
        Ok(quantile(thinness.into_iter().filter(|&thinness| thinness > 0.0), ORDINARY).unwrap_or(WIDTH_OF_POINTS))
    }

    /// Raises the lost directions of the Gaussians at `broken`.
    fn lift(&self, gaussians: &mut Gaussians<'static>, broken: &[usize], width: f64) -> Result<()> {
        if broken.is_empty() {
            return Ok(());
        }
        let mut lifted = Gaussians::zeros(square_form(gaussians), gaussians.dim(), broken.len());
        let stage = Lift { resolution: self.given.rounding().resolution(), width };
        let scaled = self.scaled(gaussians, broken)?;
        if scaled.form() == Form::Diagonal {
            drive(OnDiagonal(stage), diagonal_fields(), scaled)?
                .map([(ScaledDiagonal::variances(), lifted.parts_mut().1)])?;
        } else {
            drive(stage, full_fields(), scaled)?.map([(Scaled::matrix(), lifted.parts_mut().1)])?;
        }
        self.in_units(&mut lifted, |entry, unit| entry * unit);
        lifted.require_representable(Needs::Inverse, |k| format!("the repair of Gaussian {}", broken[k]))?;
        let lifted = lifted.converted(gaussians.form(), "gaussians")?;
        for (k, &index) in broken.iter().enumerate() {
            gaussians.matrix_mut(index).copy_from_slice(lifted.matrix(k));
        }
        Ok(())
    }

    /// Changes each entry of each matrix, given its typical size.
    fn in_units(&self, gaussians: &mut Gaussians<'static>, change: impl Fn(f64, f64) -> f64) {
        let (d, is_diagonal) = (gaussians.dim(), gaussians.form() == Form::Diagonal);
        let deviations = memory::collect((0..d).map(|axis| self.scale(axis).sqrt()));
        let unit = |k: usize| deviations[if is_diagonal { k } else { k / d }] * deviations[k % d];
        for (_, matrix) in gaussians.items_mut() {
            matrix.iter_mut().enumerate().for_each(|(k, entry)| *entry = change(*entry, unit(k)));
        }
    }

    /// The matrices at `indices` in typical units, with their noise in place of their means.
    fn scaled(&self, gaussians: &Gaussians, indices: &[usize]) -> Result<Gaussians<'static>> {
        let picked = gaussians.pick(indices.iter().copied());
        let mut scaled = squared(&picked)?.pick(0..indices.len());
        for ((noise, _), &index) in scaled.items_mut().zip(indices) {
            noise.iter_mut().enumerate().for_each(|(axis, noise)| *noise = self.noise(index, axis) / self.scale(axis));
        }
        self.in_units(&mut scaled, |entry, unit| entry / unit);
        Ok(scaled)
    }
}

fn full_fields() -> [Field<Scaled>; 2] {
    [Scaled::noise(), Scaled::matrix()]
}

fn diagonal_fields() -> [Field<ScaledDiagonal>; 2] {
    [ScaledDiagonal::noise(), ScaledDiagonal::variances()]
}

fn drive<S>(
    stage: S,
    [noise, matrix]: [Field<S::First>; 2],
    scaled: Gaussians<'static>,
) -> Result<Driver<'static, S::Output>>
where
    S: Stage<First: Sync, Second = Nothing, Setting = S> + Copy + Sync + 'static,
{
    let d = scaled.dim();
    let backend = Backend::new(d)?;
    let layout = Layout::new(backend);
    let routine = Routine::new::<S>(backend);
    let nanoseconds = 50.0 + 5.0 * d as f64 * scaled.form().matrix_len(d) as f64;
    Ok(Driver::new(layout, scaled.len(), nanoseconds, move |items, out| {
        let mut block = Blocks::unset(layout.width, layout);
        for lane in 0..layout.width {
            let item = (items.start + lane).min(items.end - 1);
            block.lane_mut(lane).put(noise, scaled.mean(item));
            block.lane_mut(lane).put(matrix, scaled.matrix(item));
        }
        routine.once(block.first_block(), Source::NONE, stage, out);
        Ok(())
    }))
}

fn places(flags: &[bool], wanted: bool) -> impl Iterator<Item = usize> {
    (0..flags.len()).filter(move |&index| flags[index] == wanted)
}

fn square_form(gaussians: &Gaussians) -> Form {
    if gaussians.form().is_factor() { Form::Covariance } else { gaussians.form() }
}

fn squared<'a>(gaussians: &'a Gaussians) -> Result<Gaussians<'a>> {
    gaussians.converted(square_form(gaussians), "gaussians")
}

/// A copy in which each matrix that is not a factor is averaged with its transpose, and has `diagonal(axis, entry)` on
/// its diagonal.
fn symmetric_copy(given: &Gaussians, diagonal: impl Fn(usize, f64) -> f64 + Sync) -> Result<Gaussians<'static>> {
    if given.form().is_factor() {
        return Ok(given.pick(0..given.len()));
    }
    let d = given.dim();
    let mut copy = Gaussians::zeros(given.form(), d, given.len());
    let size = given.form().matrix_len(d);
    let step = task_len(5.0 + size as f64);
    for_each(ranges(given.len(), step).zip(copy.chunks_mut(step)), |(task, (means, matrices))| {
        for (index, (mean, out)) in task.zip(means.chunks_mut(d).zip(matrices.chunks_mut(size))) {
            mean.copy_from_slice(given.mean(index));
            let stride = if given.form() == Form::Diagonal {
                out.copy_from_slice(given.matrix(index));
                1
            } else {
                symmetrize(given.matrix(index), d, out);
                d + 1
            };
            out.iter_mut().step_by(stride).enumerate().for_each(|(axis, entry)| *entry = diagonal(axis, *entry));
        }
        Ok(())
    })?;
    Ok(copy)
}
