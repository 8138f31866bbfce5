//! The centroids of small groups, one group to a lane.
//!
//! Each lane descends with the strides of Barzilai and Borwein, which need no line search. A lane counts only if its
//! gradient vanishes and its cost has one minimum. The others are left to the descent that has safeguards.

use super::average::TOLERANCE;
use super::gradients::{EFFORT, Gradients, MeasureOffsets, Offsets};
use super::starts::safe_separation;
use crate::gaussians::Argument;
use crate::linalg::{Matrix, Vector, dot, product, sum};
use crate::metric::{Gradient, GradientRoutine};
use crate::moments::Shares;
use crate::prepared::{Normal, Point, Preparer};
use crate::runtime::{advance, checkpoint, for_each, foresee};
use crate::simd::{Dim, Mask, Real, simd};
use crate::stage::{Blocks, In, Out, Record, Routine, Stage, record};
use crate::{Gaussians, Result, memory};

/// Neighbouring diffusion tensors take about ten.
const MOST_PASSES: usize = 60;
/// On its own, a group pays about this much for each pass beyond what its members take.
const NANOSECONDS_OF_A_PASS: f64 = 3e4;
/// The root 1 + x + x²/2 of a step shrinks with x only down to −1, which is a step of this length.
const LONGEST_STEP: f64 = std::f64::consts::SQRT_2;
/// The cost bends at least as a flat one does, but for the Fisher-Rao curvature of the means, which is slight.
const LONGEST_STRIDE: f64 = 2.0;

pub(super) struct Lockstep<'a> {
    gaussians: Argument<'a>,
    preparer: Preparer,
    /// Whether a gradient is a change to the root, and not a whitened velocity.
    transports: bool,
    gradient: GradientRoutine,
    offsets: Routine<Normal, Normal, Offsets>,
    choose: Routine<Step, Gradient, Step>,
    take: Routine<Normal, Step, Point, bool>,
}

impl<'a> Lockstep<'a> {
    pub fn new(gradients: Gradients<'a>, transports: bool) -> Result<Self> {
        let preparer = Preparer::new(gradients.gaussians.dim(), gradients.needs)?;
        let backend = preparer.backend;
        Ok(Self {
            gaussians: gradients.gaussians,
            preparer,
            transports,
            gradient: (gradients.routine)(backend),
            offsets: Routine::new::<MeasureOffsets>(backend),
            choose: Routine::new::<Choose>(backend),
            take: Routine::new::<Take>(backend),
        })
    }

    /// A larger group fills the lanes by itself, and then takes fewer passes.
    pub fn largest_group(&self) -> usize {
        let worth_a_pass = NANOSECONDS_OF_A_PASS / (EFFORT * self.preparer.nanoseconds());
        (worth_a_pass as usize).max(self.preparer.layout.width - 1)
    }

    /// Moves the first `count` of the Cholesky `factors` to the centroids of their groups, and says which arrived.
    pub fn solve<S: Shares>(
        &self,
        factors: &mut Gaussians<'static>,
        count: usize,
        group: impl Fn(usize) -> S + Sync,
    ) -> Result<Vec<bool>> {
        let width = self.preparer.layout.width;
        let mut arrived = memory::filled(count, false);
        foresee(count);
        for_each(arrived.chunks_mut(width).zip(factors.chunks_mut(width)).enumerate(), |(block, (arrived, out))| {
            let lanes = (0..width).map(|lane| group(block * width + lane.min(arrived.len() - 1)).collect());
            self.solve_block(&lanes.collect::<Vec<_>>(), out, arrived)?;
            advance(arrived.iter().filter(|&&arrived| arrived).count());
            Ok(())
        })?;
        Ok(arrived)
    }

    fn solve_block(
        &self,
        groups: &[Vec<(usize, f64)>],
        (means, factors): (&mut [f64], &mut [f64]),
        arrived: &mut [bool],
    ) -> Result<()> {
        let layout = self.preparer.layout;
        let (d, width) = (layout.dim, layout.width);
        let longest = groups.iter().map(Vec::len).max().unwrap_or(0);
        // A short group repeats its first member, without weight.
        let member = |k: usize| groups[k % width].get(k / width).copied().unwrap_or((groups[k % width][0].0, 0.0));
        let members = self.preparer.some(self.gaussians, longest * width, |k| member(k).0)?;
        let shares: Vec<f64> = (0..longest * width).map(|k| member(k).1).collect();

        let mut roots = Blocks::<Point>::unset(width, layout);
        for lane in 0..width {
            let place = lane.min(arrived.len() - 1);
            roots.lane_mut(lane).put(Point::mean(), &means[place * d..][..d]);
            roots.lane_mut(lane).put(Point::matrix(), &factors[place * d * d..][..d * d]);
        }
        let mut centers = self.preparer.unset(width);
        let [mut own, mut total] = [(); 2].map(|()| Blocks::<Gradient>::unset(width, layout));
        let [mut step, mut last_step] = [(); 2].map(|()| Blocks::<Step>::zeroed_block(layout, Step::slots(layout)));
        let mut walking: Vec<bool> = (0..width).map(|lane| lane < arrived.len()).collect();
        for pass in 0..MOST_PASSES {
            checkpoint();
            if !self.preparer.of_roots(&roots, &mut centers) {
                for lane in 0..width {
                    if centers.lanes(Normal::status())[lane].is_nan() {
                        walking[lane] = false;
                        centers.lane_mut(lane).copy_from(&members.lane(lane));
                    }
                }
            }
            if pass == 0 && !self.transports {
                self.give_up_if_scattered(groups, &members, &centers, &mut walking);
            }
            if !walking.contains(&true) {
                break;
            }
            total.values_mut().fill(0.0);
            for (rank, shares) in shares.chunks(width).enumerate() {
                self.gradient.once(centers.first_block(), members.block_of(rank * width), f64::INFINITY, &mut own);
                for (sums, values) in total.values_mut().chunks_exact_mut(width).zip(own.values().chunks_exact(width)) {
                    sums.iter_mut().zip(values).zip(shares).for_each(|((sum, value), share)| *sum += share * value);
                }
            }
            std::mem::swap(&mut step, &mut last_step);
            self.choose.once(last_step.first_block(), total.first_block(), (), &mut step);
            self.take.once(centers.first_block(), step.first_block(), self.transports, &mut roots);
            for (lane, arrived) in arrived.iter_mut().enumerate() {
                if walking[lane] && roots.lanes(Point::status())[lane] == ARRIVED {
                    (walking[lane], *arrived) = (false, true);
                    centers.lane(lane).take(Normal::mean(), &mut means[lane * d..][..d]);
                    centers.lane(lane).take(Normal::factor(), &mut factors[lane * d * d..][..d * d]);
                }
            }
        }
        Ok(())
    }

    /// Among members whose means lie far apart, a descent may end in a local minimum.
    fn give_up_if_scattered(
        &self,
        groups: &[Vec<(usize, f64)>],
        members: &Blocks<Normal>,
        centers: &Blocks<Normal>,
        walking: &mut [bool],
    ) {
        let (width, count) = (members.width(), members.len / members.width());
        let mut offsets = Blocks::unset(members.len, members.layout);
        self.offsets.repeatedly(count, centers.first_block(), members.covering(0..members.len), (), &mut offsets);
        for (lane, group) in groups.iter().enumerate() {
            let each = (0..group.len()).map(|rank| offsets.lane(rank * width + lane).get(Offsets::separation()));
            walking[lane] &= each.sum::<f64>() <= safe_separation(members.layout.dim) * group.len() as f64;
        }
    }
}

record! {
    /// A steepest descent, and the multiple of it that is taken. That is 0 before the first step.
    struct Step {
        stride: Scalar,
        value: Scalar,
        mean: Row,
        matrix: Square,
    }
}

/// From the last step and the descent that it led to.
struct Choose;

impl Stage for Choose {
    type First = Step;
    type Second = Gradient;
    type Output = Step;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(last: In<Step, V, D>, now: In<Gradient, V, D>, (): (), mut out: Out<Step, V, D>) {
        let (d, before, after) = (now.d, last.matrix(), now.matrix());
        let to_mean = Vector::from_fn(d, |i| last.mean()[i] - now.mean()[i]);
        let to_matrix = Matrix::from_fn(d, |i, j| before[(i, j)] - after[(i, j)]);
        let along = dot(&to_mean, last.mean())
            + sum(
                0..d.get(),
                #[inline(always)]
                |i| dot(to_matrix.row(i), before.row(i)),
            ) * 0.5;
        let stride = last.stride() * along / (to_mean.norm_squared() + to_matrix.view().norm_squared() * 0.5);
        let stride = stride.gt(0.0).select(stride.min(LONGEST_STRIDE), V::one());
        let length = (dot(now.mean(), now.mean()) + after.norm_squared() * 0.5).sqrt();
        *out.stride() = (stride * length).gt(LONGEST_STEP).select(length.recip() * LONGEST_STEP, stride);
        *out.value() = now.value();
        out.mean().copy_from_slice(now.mean());
        out.matrix().set(&after.to_matrix());
    }
}

/// The status of a point whose centre needed no step.
const ARRIVED: f64 = 1.0;

/// From a centre to a root of the next. Its setting is [`Lockstep::transports`].
struct Take;

impl Stage for Take {
    type First = Normal;
    type Second = Step;
    type Output = Point;
    type Setting = bool;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        center: In<Normal, V, D>,
        step: In<Step, V, D>,
        transports: bool,
        mut out: Out<Point, V, D>,
    ) {
        let (d, factor, change) = (center.d, center.factor(), step.matrix());
        let mut arrived = V::Mask::splat(true);
        if transports {
            // The average of the transported roots always lowers the cost, so it needs no stride.
            for i in 0..d.get() {
                arrived = arrived & change.row_norm_squared(i).le(factor.row_norm_squared(i) * TOLERANCE.powi(2));
            }
            out.set(center.mean(), &Matrix::from_fn(d, |i, j| factor[(i, j)] + change[(i, j)]));
        } else {
            let roundings = sum(
                0..d.get(),
                #[inline(always)]
                |i| (center.mean()[i].abs() + factor.row_norm_squared(i).sqrt()) / factor[(i, i)],
            );
            let steepness = (dot(step.mean(), step.mean()) + change.norm_squared() * 0.5).sqrt();
            arrived = steepness.le((step.value() * 2.0).sqrt() * TOLERANCE + roundings * f64::EPSILON);
            let half = Matrix::from_fn(d, |i, j| change[(i, j)] * step.stride() * 0.5);
            let mut root = product(half.view(), half.view());
            root.update(|i, j, square| square * 0.5 + half[(i, j)] + f64::from(i == j));
            let shift = factor.apply(step.mean());
            let mean = Vector::from_fn(
                d,
                #[inline(always)]
                |i| center.mean()[i].add_product(shift[i], step.stride()),
            );
            out.set(&mean, &product(factor, root.view()));
        }
        *out.status() = arrived.select(V::splat(ARRIVED), V::zero());
    }
}
