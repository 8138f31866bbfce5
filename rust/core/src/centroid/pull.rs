//! How each Gaussian pulls at a centre, summed over many.

use super::{Center, Slope};
use crate::geodesic::connect;
use crate::linalg::{Matrix, Svd, Vector, gram_of_product, product, sum, weighted_outer_products};
use crate::metric::cone::transposed_root;
use crate::metric::frame::Whitened;
use crate::metric::wasserstein::{Matched, match_roots};
use crate::prepared::{Layout, Needs, Normal, Point, Preparer, Routine, Stage};
use crate::runtime::map;
use crate::simd::{Dim, Elementary, Pooled, Real, simd};
use crate::{Error, Gaussians, Metric, Result};

/// What is written for each Gaussian: a value in the status slot, and a vector and a matrix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pull {
    /// Half the squared distance, and its whitened steepest descent.
    FisherRao,
    /// The same.
    CalvoOller,
    /// The same, with the extreme eigenvalues replaced by soft ones of this sharpness.
    Hilbert(f64),
    /// Half the squared Wasserstein distance, and the changes to the mean and the root that would end it.
    Transport,
    /// The whitened first and second moments.
    Moments,
}

struct Flat;

impl Stage for Flat {
    type Setting = Pull;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(center: Normal<V, D>, other: &[V], pull: Pull, out: &mut [V]) {
        let other = Normal::new(center.d, other);
        let delta = center.offset(other);
        if pull == Pull::Moments {
            let (u, mut second) = (center.inverse().apply(&delta), gram_of_product(center.inverse(), other.factor()));
            second.update(|i, j, entry| entry.add_product(u[i], u[j]));
            return Point::write_symmetric(out, &u, &second);
        }
        let Matched { x, mut y, .. } = match_roots(center, other);
        y.update(|i, j, entry| entry - x[(i, j)]);
        // L₀⁻¹X is the rotation from the centre's own root to the matched one.
        let change = product(y.view(), product(center.inverse(), x.view()).t());
        Point::write(out, &delta, &change);
        out[0] = (delta.norm_squared() + change.view().norm_squared()) * 0.5;
    }
}

type Velocity<V, D> = (Vector<V, D>, Matrix<V, D>);

struct Curved;

impl Stage for Curved {
    type Setting = Pull;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(center: Normal<V, D>, other: &[V], pull: Pull, out: &mut [V]) {
        let other = Normal::new(center.d, other);
        let (value, (mean, covariance), base) = if pull == Pull::FisherRao {
            let connection = connect(center, other);
            (connection.status, connection.curve.velocity(), connection.base)
        } else {
            let pair = Whitened::new(center, other);
            let (value, velocity) = cone_pull(&pair, pull);
            (value, velocity, pair.base)
        };
        let rotation = product(center.inverse(), base.view());
        let covariance = product(product(rotation.view(), covariance.view()).view(), rotation.t());
        Point::write_symmetric(out, &rotation.view().apply(&mean), &covariance);
        out[0] = value;
    }
}

/// The gradient in the cone is a function of BBᵀ. Leaving out its corner projects it onto the embedded normals.
#[inline(always)]
fn cone_pull<V: Real, D: Dim>(pair: &Whitened<V, D>, pull: Pull) -> (V, Velocity<V, D>) {
    let (d, n) = (pair.c.d, pair.c.d.next());
    let svd = Svd::new(transposed_root(&pair.c, &pair.u, 1.0, n).t());
    let mut weights = svd.values.map(|value| value.ln() * 2.0);
    let mut value = weights.norm_squared() * 0.25;
    if let Pull::Hilbert(sharpness) = pull {
        let (low, high) = (weights.smallest(), weights.largest());
        let (top, bottom) =
            (weights.map(|log| ((log - high) * sharpness).exp()), weights.map(|log| ((low - log) * sharpness).exp()));
        let (top_sum, bottom_sum) = (sum(0..n.get(), |i| top[i]), sum(0..n.get(), |i| bottom[i]));
        let distance = high - low + (top_sum * bottom_sum).ln() * sharpness.recip();
        value = distance.square() * 0.5;
        weights = Vector::from_fn(n, |i| (top[i] / top_sum - bottom[i] / bottom_sum) * distance * 2.0);
    }
    let gradient = weighted_outer_products(&svd.left, &weights, &svd.left);
    (value, (Vector::from_fn(d, |i| gradient[(d.get(), i)]), Matrix::from_fn(d, |i, j| gradient[(i, j)])))
}

pub(super) struct Puller<'a> {
    pub gaussians: &'a Gaussians<'a>,
    preparer: Preparer,
    routine: Routine<Pull>,
    step: usize,
}

impl<'a> Puller<'a> {
    /// Checks the Gaussians.
    pub fn new(gaussians: &'a Gaussians<'a>, metric: Metric) -> Result<Self> {
        let preparer =
            Preparer::new(gaussians.dim(), if metric == Metric::Wasserstein { Needs::Factor } else { Needs::Inverse })?;
        preparer.check(gaussians, "g")?;
        let flat = matches!(metric, Metric::Kl | Metric::Wasserstein);
        let routine =
            if flat { Routine::new::<Flat>(preparer.backend) } else { Routine::new::<Curved>(preparer.backend) };
        Ok(Self { gaussians, preparer, routine, step: preparer.task_len(8.0 * preparer.nanoseconds()) })
    }

    /// Runs the stage on the members, and folds the blocks of each task with `fold(sum, members, block)`.
    fn fold<T: Default + Send>(
        &self,
        center: &Center,
        members: &[(usize, f64)],
        pull: Pull,
        fold: impl Fn(&mut T, &[(usize, f64)], &[f64]) + Sync,
    ) -> Result<Vec<T>> {
        let (preparer, width) = (self.preparer, self.preparer.backend.width);
        let center = preparer.paired(&center.view()?, 0..1)?;
        map(members.chunks(self.step), |members| {
            let (mut total, mut block) = (T::default(), Pooled::doubles(width * preparer.layout.slots(Needs::Nothing)));
            for members in members.chunks(width) {
                let others = preparer.some(self.gaussians, members.len(), |k| members[k].0)?;
                if !self.routine.once(pull, [center.block(0), others.block(0)], &mut block) {
                    let failed = members
                        .iter()
                        .zip(block.iter())
                        .find(|(_, value)| !value.is_finite())
                        .map_or(0, |(member, _)| member.0);
                    return Err(Error::OutOfRange(format!(
                        "g[{failed}] is too far from the others for double precision"
                    )));
                }
                fold(&mut total, members, &block);
            }
            Ok(total)
        })
    }

    /// The value and the velocity of a block of slots, each read by `slot`.
    fn slope(&self, slot: impl Fn(usize) -> f64) -> Slope {
        let layout: Layout = self.preparer.layout;
        let matrix =
            (0..layout.dim).flat_map(|i| (0..layout.dim).map(move |j| layout.factor() + i * layout.stride + j));
        Slope { value: slot(0), velocity: layout.means().chain(matrix).map(slot).collect() }
    }

    pub fn weighted_sum(&self, center: &Center, members: &[(usize, f64)], pull: Pull) -> Result<Slope> {
        let width = self.preparer.backend.width;
        let parts = self.fold(center, members, pull, |sums: &mut Vec<f64>, members, block| {
            sums.resize(block.len() / width, 0.0);
            for (sum, lanes) in sums.iter_mut().zip(block.chunks_exact(width)) {
                *sum += members.iter().zip(lanes).map(|(member, value)| member.1 * value).sum::<f64>();
            }
        })?;
        Ok(self.slope(|slot| parts.iter().map(|sums| sums[slot]).sum()))
    }

    pub fn each(&self, center: &Center, members: &[(usize, f64)], pull: Pull) -> Result<Vec<Slope>> {
        let width = self.preparer.backend.width;
        let parts = self.fold(center, members, pull, |slopes: &mut Vec<Slope>, members, block| {
            slopes.extend((0..members.len()).map(|lane| self.slope(|slot| block[slot * width + lane])));
        })?;
        Ok(parts.into_iter().flatten().collect())
    }
}
