//! The Gaussian with the mean and covariance of a weighted group.
//!
//! Covariances are added as they are, in O(d²) each. A sum that turns out thin or singular has lost digits that way,
//! and is made again from the members' factors, which are never squared.

use crate::gaussians::Argument;
use crate::linalg::{Matrix, Vector, add_roots, cholesky, invert_lower, sum};
use crate::prepared::{Needs, Normal, Point, Preparer};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Real, simd};
use crate::stage::{Blocks, Driver, In, Nothing, Out, Routine, Source, Stage, record};
use crate::{Form, Gaussians, Result, memory};

/// With no Σᵢᵢ(Σ⁻¹)ᵢᵢ above this, a covariance holds its thinnest axis to eleven digits.
const THIN: f64 = 1e5;
/// A smaller variance may have lost digits to underflow.
const LEAST_VARIANCE: f64 = 1e-290;
/// A group spreads over spare lanes only while each gets so many members.
const FEWEST_IN_A_LANE: usize = 4;

/// Indices with positive weights, which sum to 1 if the mean matters. There is at least one.
pub(crate) trait Shares: Iterator<Item = (usize, f64)> + Clone {}

impl<T: Iterator<Item = (usize, f64)> + Clone> Shares for T {}

/// Whether the scatter of the members' means adds to their covariances, as it does in a mixture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scatter {
    Added,
    Ignored,
}

/// Matches the moments of groups within one batch.
pub(crate) struct Moments<'a> {
    gaussians: Argument<'a>,
    /// Full or diagonal, or one that all share. Without them, every sum is made from factors.
    covariances: Option<Gaussians<'a>>,
    preparer: Preparer,
}

impl<'a> Moments<'a> {
    /// It checks the Gaussians.
    pub fn new(gaussians: Argument<'a>, needs: Needs) -> Result<Self> {
        Self::of_weighted(gaussians, needs, None)
    }

    /// For groups that leave out the Gaussians without weight, which may therefore be invalid.
    pub fn of_weighted(gaussians: Argument<'a>, needs: Needs, weights: Option<&[f64]>) -> Result<Self> {
        Preparer::new(gaussians.dim(), needs)?.check_weighted(gaussians, weights)?;
        Self::of_valid(gaussians, needs)
    }

    /// For a caller that has checked those that will be in a group.
    pub fn of_valid(gaussians: Argument<'a>, needs: Needs) -> Result<Self> {
        let preparer = Preparer::new(gaussians.dim(), needs)?;
        let covariances = match gaussians.form() {
            Form::Covariance | Form::Diagonal => Some(gaussians.gaussians.borrowed()),
            _ if gaussians.is_tied() => {
                Some(gaussians.stored_matrices().converted(Form::Covariance, gaussians.name)?.into_owned())
            }
            _ => None,
        };
        Ok(Self { gaussians, covariances, preparer })
    }

    /// Turns factors and precisions into covariances, which pays if each Gaussian will be in several groups.
    pub fn for_repeated_use(self) -> Result<Self> {
        if self.covariances.is_some() {
            return Ok(self);
        }
        let Argument { gaussians, name } = self.gaussians;
        Ok(Self { covariances: Some(gaussians.converted(Form::Covariance, name)?), ..self })
    }

    /// A Cholesky factor, which may be singular, for each of `count` groups.
    pub fn of_groups<S: Shares>(
        &self,
        count: usize,
        group: impl Fn(usize) -> S + Sync,
        scatter: Scatter,
    ) -> Result<Gaussians<'static>> {
        let Preparer { backend, layout, .. } = self.preparer;
        let d = layout.dim;
        let factorize = Routine::new::<FactorizeIfRound>(backend);
        let nanoseconds = self.preparer.nanoseconds() * (1.0 + self.gaussians.len() as f64 / count as f64);
        let driver = Driver::new(layout, count, nanoseconds, |labels, out: &mut Blocks<Point>| {
            let groups = memory::collect(labels.map(|label| Group::new(group(label))));
            let mut shifts = memory::zeros::<f64>(groups.len() * d);
            groups.iter().zip(shifts.chunks_mut(d)).for_each(|(group, shift)| group.locate(&self.gaussians, shift));
            let offsets = |lane: usize, index: usize, offset: &mut [f64]| {
                if scatter == Scatter::Added {
                    let (own, origin) = (self.gaussians.mean(index), self.gaussians.mean(groups[lane].heaviest));
                    (0..d).for_each(|i| offset[i] = own[i] - origin[i] - shifts[lane * d + i]);
                }
            };
            let mut left = memory::collect(0..groups.len());
            if let Some(covariances) = &self.covariances {
                let sums = self.add_covariances(covariances, &groups, &offsets);
                factorize.once(sums.first_block(), Source::NONE, (), out);
                left.retain(|&lane| out.lanes(Point::status())[lane].is_nan());
            }
            if !left.is_empty() {
                let mut all = Vec::new();
                memory::reserve(&mut all, left.iter().map(|&lane| groups[lane].len).sum());
                left.iter().for_each(|&lane| all.extend(groups[lane].shares.clone()));
                let mut rest = &all[..];
                let members =
                    memory::collect(left.iter().map(|&lane| rest.split_off(..groups[lane].len).unwrap_or_default()));
                let sums = self.add_factors(&members, &|k, index, offset| offsets(left[k], index, offset))?;
                let mut factor = memory::zeros(d * d);
                for (k, &lane) in left.iter().enumerate() {
                    sums.lane(k).take(Sum::factor(), &mut factor);
                    out.lane_mut(lane).put(Point::matrix(), &factor);
                }
            }
            for (lane, (group, mean)) in groups.iter().zip(shifts.chunks_mut(d)).enumerate() {
                mean.iter_mut().zip(self.gaussians.mean(group.heaviest)).for_each(|(mean, origin)| *mean += origin);
                out.lane_mut(lane).put(Point::mean(), mean);
            }
            Ok(())
        });
        driver.gaussians(Form::Cholesky)
    }

    /// Σ w(Σ + δδᵀ) for each group, one to a lane.
    fn add_covariances(
        &self,
        covariances: &Gaussians,
        groups: &[Group<impl Shares>],
        offsets: &impl Fn(usize, usize, &mut [f64]),
    ) -> Blocks<Point> {
        let layout = self.preparer.layout;
        let d = layout.dim;
        let mut sums = Blocks::<Point>::unset(layout.width, layout);
        sums.values_mut().fill(0.0);
        let mut total = memory::zeros::<f64>(d * d);
        let mut offset = memory::zeros::<f64>(d);
        for (lane, group) in groups.iter().enumerate() {
            total.fill(0.0);
            for (index, share) in group.shares.clone() {
                offsets(lane, index, &mut offset);
                let own = covariances.matrix(covariances.paired(index));
                for (i, (sums, along)) in total.chunks_exact_mut(d).zip(&offset).enumerate() {
                    if covariances.form() == Form::Diagonal {
                        sums.iter_mut().zip(&offset).for_each(|(sum, across)| *sum += share * along * across);
                        sums[i] += share * own[i];
                    } else {
                        for ((sum, entry), across) in sums.iter_mut().zip(&own[i * d..]).zip(&offset) {
                            *sum += share * (entry + along * across);
                        }
                    }
                }
            }
            sums.lane_mut(lane).put(Point::matrix(), &total);
        }
        sums
    }

    /// The factors of the same sums, in the first lanes. A long group takes spare lanes too, which are added last.
    fn add_factors(
        &self,
        groups: &[&[(usize, f64)]],
        offsets: &impl Fn(usize, usize, &mut [f64]),
    ) -> Result<Blocks<Sum>> {
        let Preparer { backend, layout, .. } = self.preparer;
        let (d, width) = (layout.dim, layout.width);
        let add = Routine::new::<AddFactor>(backend);
        let longest = groups.iter().map(|group| group.len()).max().unwrap_or(0);
        let apart = groups.len().next_power_of_two();
        let ways = (longest / FEWEST_IN_A_LANE).next_power_of_two().min(width / apart);
        let [mut sums, mut next] = [(); 2].map(|()| Blocks::<Sum>::unset(width, layout));
        sums.values_mut().fill(0.0);
        let mut offset = memory::zeros::<f64>(d);
        for first in (0..longest).step_by(ways) {
            checkpoint();
            let member = |lane: usize| groups.get(lane & (apart - 1))?.get(first + (lane >> apart.ilog2())).copied();
            let lanes = apart * ways;
            let terms = self.preparer.some(self.gaussians, lanes, |lane| member(lane).unwrap_or(groups[0][0]).0)?;
            for (lane, (index, share)) in (0..lanes).filter_map(|lane| Some((lane, member(lane)?))) {
                offsets(lane & (apart - 1), index, &mut offset);
                sums.lane_mut(lane).set(Sum::next_share(), share);
                sums.lane_mut(lane).put(Sum::next_offset(), &offset);
            }
            add.once(sums.first_block(), terms.first_block(), (), &mut next);
            std::mem::swap(&mut sums, &mut next);
        }
        for half in (0..ways.ilog2()).rev().map(|level| apart << level) {
            let mut terms = Blocks::<Normal>::zeroed_block(layout, self.preparer.slots());
            let mut factor = memory::zeros(d * d);
            for lane in 0..half {
                sums.lane(lane + half).take(Sum::factor(), &mut factor);
                terms.lane_mut(lane).put(Normal::factor(), &factor);
                sums.lane_mut(lane).set(Sum::next_share(), 1.0);
            }
            add.once(sums.first_block(), terms.first_block(), (), &mut next);
            std::mem::swap(&mut sums, &mut next);
        }
        Ok(sums)
    }
}

/// The weighted mean of the members' means.
pub(crate) fn mean_of(gaussians: &Gaussians, shares: impl Shares) -> Vec<f64> {
    let group = Group::new(shares);
    let mut mean = memory::zeros(gaussians.dim());
    group.locate(gaussians, &mut mean);
    mean.iter_mut().zip(gaussians.mean(group.heaviest)).for_each(|(mean, origin)| *mean += origin);
    mean
}

struct Group<S> {
    shares: S,
    len: usize,
    /// Offsets from the heaviest member keep their digits far from the origin.
    heaviest: usize,
}

impl<S: Shares> Group<S> {
    fn new(shares: S) -> Self {
        let (mut len, mut heaviest) = (0, (0, 0.0));
        for member in shares.clone() {
            len += 1;
            if member.1 >= heaviest.1 {
                heaviest = member;
            }
        }
        Self { shares, len, heaviest: heaviest.0 }
    }

    /// Adds the way from the heaviest member's mean to the group's to `shift`.
    fn locate(&self, gaussians: &Gaussians, shift: &mut [f64]) {
        let origin = gaussians.mean(self.heaviest);
        for (index, share) in self.shares.clone() {
            for ((sum, own), origin) in shift.iter_mut().zip(gaussians.mean(index)).zip(origin) {
                *sum += share * (own - origin);
            }
        }
    }
}

/// From a covariance to its Cholesky factor. It fails where the covariance is thin.
struct FactorizeIfRound;

impl Stage for FactorizeIfRound {
    type First = Point;
    type Second = Nothing;
    type Output = Point;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Point, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Point, V, D>) {
        let (d, covariance) = (given.d, given.matrix());
        let mut factor = Matrix::lower_from_fn(d, |i, j| (covariance[(i, j)] + covariance[(j, i)]) * 0.5);
        let mut round = cholesky(&mut factor);
        let inverse = invert_lower(factor.lower());
        for j in 0..d.get() {
            let precision = sum(j..d.get(), |i| inverse[(i, j)].square());
            round = round & (covariance[(j, j)] * precision).le(THIN) & covariance[(j, j)].ge(LEAST_VARIANCE);
        }
        out.matrix().set(&factor);
        *out.status() = V::zero().only_if(round);
    }
}

record! {
    /// A sum by its factor, and the w and δ of the term w(Σ + δδᵀ) that is added next.
    struct Sum {
        next_share: Scalar,
        next_offset: Row,
        factor: Lower,
    }
}

struct AddFactor;

impl Stage for AddFactor {
    type First = Sum;
    type Second = Normal;
    type Output = Sum;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(sum: In<Sum, V, D>, term: In<Normal, V, D>, (): (), mut out: Out<Sum, V, D>) {
        let (d, root) = (sum.d, sum.next_share().sqrt());
        let mut factor = sum.factor().to_matrix();
        let (own, offset) = (term.factor(), sum.next_offset());
        add_roots(
            &mut factor,
            Matrix::lower_from_fn(d, |i, j| own[(i, j)] * root),
            Vector::from_fn(d, |i| offset[i] * root),
        );
        *out.next_share() = V::zero();
        out.next_offset().fill(V::zero());
        out.factor().set(&factor);
    }
}
