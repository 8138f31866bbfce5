//! The gradients of many members' costs at one centre.

use super::center::Center;
use crate::gaussians::Argument;
use crate::metric::{Expansion, Gradient, GradientRoutine, Hessian};
use crate::prepared::{Needs, Normal, Point, Preparer, Set};
use crate::runtime::for_each;
use crate::simd::{Backend, Dim, Elementary, Real, simd};
use crate::stage::{Blocks, Driver, In, Lane, Out, Record, Routine, Source, Stage, record};
use crate::{Error, Result, memory};

/// A gradient takes about this many times as long as preparing a Gaussian does.
pub(super) const EFFORT: f64 = 9.0;
/// What a pass costs beyond its members, counted in members.
const FIXED_MEMBERS: usize = 16;
/// The members of a diagonal or tied batch are kept as full matrices only up to so many doubles, which take 16 MB.
const MOST_EXPANDED: usize = 1 << 21;

/// Half a mean squared distance, and the whitened velocity of its steepest descent.
pub(super) struct Objective {
    pub value: f64,
    pub velocity: Vec<f64>,
}

/// One metric's gradients on a batch that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Gradients<'a> {
    pub gaussians: Argument<'a>,
    pub needs: Needs,
    pub routine: fn(Backend) -> GradientRoutine,
}

impl<'a> Gradients<'a> {
    /// Prepares the Gaussians with these indices and weights for many passes.
    pub fn of(self, shares: &'a [(usize, f64)]) -> Result<Members<'a>> {
        let Self { gaussians, needs, routine } = self;
        let preparer = Preparer::on(Backend::new(gaussians.dim())?.for_count(shares.len()), needs);
        let kept = !Set::is_compact(&gaussians) || shares.len().saturating_mul(preparer.slots()) <= MOST_EXPANDED;
        let prepared = kept.then(|| preparer.many(gaussians, shares.len(), |place| shares[place].0)).transpose()?;
        Ok(Members { gaussians, shares, preparer, routine: routine(preparer.backend), prepared })
    }
}

pub(super) struct Members<'a> {
    gaussians: Argument<'a>,
    pub shares: &'a [(usize, f64)],
    preparer: Preparer,
    routine: GradientRoutine,
    /// Without them, each pass prepares the members again.
    prepared: Option<Blocks<Normal>>,
}

impl Members<'_> {
    /// The costs to second order around a centre. There are none if the centre or a cost is out of range, or if the
    /// members are too many to keep.
    pub fn expand(&self, center: &Center, hessian: fn(Backend) -> Hessian) -> Result<Option<Expansions<'_>>> {
        let preparer = &self.preparer;
        let hessian = hessian(preparer.backend);
        let (Some(prepared), Ok(center)) = (&self.prepared, preparer.paired(center.view()?.named("center"), 0..1))
        else {
            return Ok(None);
        };
        let layout = preparer.layout;
        let mut kept = Blocks::with_slots(prepared.len, layout, Expansion::slots(layout) + hessian.slots);
        for_each(kept.pieces(preparer.task_len(EFFORT * preparer.nanoseconds())), |(places, mut piece)| {
            let count = places.len().div_ceil(layout.width);
            hessian.expand.repeatedly(count, center.first_block(), prepared.covering(places), (), &mut piece);
            Ok(())
        })?;
        let finite = (0..kept.len).all(|place| kept.lane(place).get(Expansion::value()).is_finite());
        Ok(finite.then_some(Expansions { members: self, hessian, kept }))
    }

    /// Roughly what one pass takes, on any CPU.
    pub fn nanoseconds(&self) -> f64 {
        EFFORT * self.preparer.nanoseconds() * (self.shares.len() + FIXED_MEMBERS) as f64
    }

    /// Runs a stage on the centre and each member.
    fn driver<R: Record + 'static, T: Copy + Sync + 'static>(
        &self,
        center: &Center,
        routine: Routine<Normal, Normal, R, T>,
        setting: T,
    ) -> Result<Driver<'_, R>>
    where
        Routine<Normal, Normal, R, T>: Sync,
    {
        let Self { gaussians, preparer, .. } = self;
        let center = preparer.paired(center.view()?.named("center"), 0..1)?;
        Ok(Driver::new(preparer.layout, self.shares.len(), EFFORT * preparer.nanoseconds(), move |places, out| {
            let shares = &self.shares[places.clone()];
            let mut run = |members: Source<Normal>| routine.once(center.first_block(), members, setting, out);
            match &self.prepared {
                Some(prepared) => run(prepared.block_of(places.start)),
                None => run(preparer.some(*gaussians, shares.len(), |lane| shares[lane].0)?.first_block()),
            };
            match shares.iter().zip(out.values()).find(|(_, value)| !value.is_finite()) {
                None => Ok(()),
                Some(((index, _), _)) => {
                    Err(Error::out_of_range(format!("g[{index}] is too far from the others for double precision")))
                }
            }
        }))
    }

    pub fn weighted_sum(&self, center: &Center) -> Result<Objective> {
        let total = self.driver(center, self.routine, f64::INFINITY)?.reduce(|place| self.shares[place].1)?;
        Ok(objective(total.lane(0)))
    }

    pub fn each(&self, center: &Center, sharpness: f64) -> Result<Vec<Objective>> {
        let rows = self.driver(center, self.routine, sharpness)?.rows()?;
        Ok(memory::collect((0..rows.len).map(|place| objective(rows.lane(place)))))
    }

    /// The mean of log(1 + m²), where m is how many of its own deviations a member's mean is from the centre's.
    pub fn separation(&self, center: &Center) -> Result<f64> {
        Ok(self.offsets(center)?.reduce(|_| 1.0)?.lane(0).get(Offsets::separation()) / self.shares.len() as f64)
    }

    /// The weighted mean of 1/(1 + m²), where m is that offset in deviations of the centre.
    pub fn nearness(&self, center: &Center) -> Result<f64> {
        Ok(self.offsets(center)?.reduce(|place| self.shares[place].1)?.lane(0).get(Offsets::nearness()))
    }

    fn offsets(&self, center: &Center) -> Result<Driver<'_, Offsets>> {
        self.driver(center, Routine::new::<MeasureOffsets>(self.preparer.backend), ())
    }
}

pub(super) struct Expansions<'a> {
    members: &'a Members<'a>,
    hessian: Hessian,
    kept: Blocks<Expansion>,
}

impl Expansions<'_> {
    fn weighted_sum(&self, run: impl Fn(Source<Expansion>, &mut Blocks<Gradient>) -> bool + Sync) -> Result<Objective> {
        let Members { preparer, shares, .. } = self.members;
        let driver = Driver::new(preparer.layout, shares.len(), 2.0 * preparer.nanoseconds(), |places, out| {
            run(self.kept.block_of(places.start), out);
            Ok(())
        });
        Ok(objective(driver.reduce(|place| shares[place].1)?.lane(0)))
    }

    pub fn objective(&self) -> Result<Objective> {
        self.weighted_sum(|kept, out| self.hessian.gradient.once(Source::NONE, kept, (), out))
    }

    pub fn hessian_times(&self, velocity: &[f64]) -> Result<Vec<f64>> {
        let layout = self.kept.layout;
        let mut block = Blocks::<Point>::unset(layout.width, layout);
        block.put_everywhere(Point::mean(), &velocity[..layout.dim]);
        block.put_everywhere(Point::matrix(), &velocity[layout.dim..]);
        Ok(self.weighted_sum(|kept, out| self.hessian.apply.once(block.first_block(), kept, (), out))?.velocity)
    }
}

fn objective(gradient: Lane<Gradient, &[f64]>) -> Objective {
    let d = gradient.layout.dim;
    let mut velocity = memory::zeros(d + d * d);
    let (mean, matrix) = velocity.split_at_mut(d);
    gradient.take(Gradient::mean(), mean);
    gradient.take(Gradient::matrix(), matrix);
    Objective { value: gradient.get(Gradient::value()), velocity }
}

record! {
    pub(super) struct Offsets {
        separation: Scalar,
        nearness: Scalar,
    }
}

/// A larger squared offset counts as this, which keeps it and its reciprocal in range.
const FARTHEST: f64 = 1e200;

pub(super) struct MeasureOffsets;

impl Stage for MeasureOffsets {
    type First = Normal;
    type Second = Normal;
    type Output = Offsets;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(center: In<Normal, V, D>, member: In<Normal, V, D>, (): (), mut out: Out<Offsets, V, D>) {
        let offset = center.offset(member);
        *out.separation() = member.inverse().apply(&offset).norm_squared().min(FARTHEST).ln_1p();
        *out.nearness() = (center.inverse().apply(&offset).norm_squared().min(FARTHEST) + 1.0).recip();
    }
}
