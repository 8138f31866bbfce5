//! The reduction that trackers use: prune, merge within a gate, and cap.

use std::marker::PhantomData;

use super::model::Mixture;
use super::simplified::{DROPPED, Simplified, groups_of};
use crate::error::require;
use crate::linalg::Vector;
use crate::options::options;
use crate::prepared::{Needs, Normal, Preparer};
use crate::runtime::{advance, checkpoint, foresee};
use crate::simd::{Dim, Real, simd};
use crate::stage::{Blocks, In, Nothing, Out, Routine, Source, Stage, Value};
use crate::{Form, Gaussians, Result, Runtime, memory};

/// A checkpoint is passed after so many slots of candidates have been read.
const SLOTS_PER_CHECKPOINT: usize = 1 << 20;
/// Few candidates pass a gate, so they are looked for in runs of this length, without a branch.
const RUN: usize = 8;

options! {
    /// The options of [`Mixture::reduce`].
    pub struct ReduceOptions {
        /// Components of at most this weight are dropped.
        prune: f64 = 1e-5,
        /// The largest squared Mahalanobis distance at which a component joins a leader.
        gate: f64 = 4.0,
        /// The most results that are kept.
        max_components: Option<usize> = None,
    }
}

impl Mixture<'_> {
    /// The reduction of Vo and Ma (2006). After pruning, the heaviest component left, j, takes in every remaining i with
    /// (μᵢ − μⱼ)ᵀΣᵢ⁻¹(μᵢ − μⱼ) ≤ `gate`, until none is left.
    ///
    /// The results come heaviest first, and ties go to the lowest index. What is pruned or beyond the cap has the label
    /// [`DROPPED`], and its weight is lost. Pruned components need not be valid.
    ///
    /// ```
    /// use gaussgeo::{DROPPED, Gaussians, Mixture, Runtime};
    ///
    /// let mixture = Mixture::new(&[0.25, 0.5, 1.0, 1e-9], Gaussians::new(1, &[0.0, 1.0, 9.0, 20.0], &[1.0])?)?;
    /// let reduced = mixture.reduce(Default::default(), &Runtime::new())?;
    /// assert_eq!(reduced.labels, [1, 1, 0, DROPPED]);
    /// assert_eq!(reduced.leaders()?, [2, 1]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn reduce(&self, options: ReduceOptions, runtime: &Runtime) -> Result<Simplified> {
        let ReduceOptions { prune, gate, max_components } = options;
        require!(prune >= 0.0, "expected prune >= 0, not {prune}");
        require!(gate >= 0.0, "expected gate >= 0, not {gate}");
        require!(max_components != Some(0), "expected max_components >= 1, not 0");
        runtime.run(|| {
            let is_kept = |index: usize| self.weights[index] > prune;
            let order = heaviest_first((0..self.len()).filter(|&index| is_kept(index)), &self.weights);
            let preparer = Preparer::new(self.dim(), Needs::Inverse)?;
            let mut candidates = preparer
                .many(self.components.named("components"), order.len(), |place| order[place])
                .map_err(|error| self.require_valid(Needs::Inverse, is_kept).err().unwrap_or(error))?;
            let leaders = self.follow_leaders(&preparer, &mut candidates, &order, gate);

            let mut totals = memory::zeros::<f64>(self.len());
            let kept = leaders.iter().zip(self.weights()).filter(|&(&leader, _)| leader != DROPPED);
            kept.for_each(|(&leader, weight)| totals[leader] += weight);
            let mut ranking = heaviest_first(order.iter().copied().filter(|&index| leaders[index] == index), &totals);
            ranking.truncate(max_components.unwrap_or(usize::MAX));
            let mut ranks = memory::filled(self.len(), DROPPED);
            ranking.iter().enumerate().for_each(|(rank, &leader)| ranks[leader] = rank);
            let labels = memory::collect(leaders.iter().map(|&leader| ranks.get(leader).copied().unwrap_or(DROPPED)));
            self.merge_groups(labels, ranking.len(), &candidates, &order)
        })
    }

    /// Most groups are one component, whose factor is already among the `candidates`.
    fn merge_groups(
        &self,
        labels: Vec<usize>,
        k: usize,
        candidates: &Blocks<Normal>,
        order: &[usize],
    ) -> Result<Simplified> {
        let d = self.dim();
        let groups = groups_of(&labels, k);
        let is_alone = |label: usize| groups.members(label).len() == 1;
        let mut results = Gaussians::zeros(Form::Cholesky, d, k);
        let (means, factors) = results.parts_mut();
        for (place, &index) in order.iter().enumerate() {
            let label = labels[index];
            if label != DROPPED && is_alone(label) {
                means[label * d..][..d].copy_from_slice(self.components.mean(index));
                candidates.lane(place).take(Normal::factor(), &mut factors[label * d * d..][..d * d]);
            }
        }
        let shared = memory::collect((0..k).filter(|&label| !is_alone(label)));
        let merged = self.match_moments(&groups, shared.len(), |place| shared[place], Needs::Inverse)?;
        for (place, &label) in shared.iter().enumerate() {
            means[label * d..][..d].copy_from_slice(merged.mean(place));
            factors[label * d * d..][..d * d].copy_from_slice(merged.matrix(place));
        }
        self.simplified_by(&groups, results, labels)
    }

    /// The leader of each component. The `candidates` are the components in `order`.
    fn follow_leaders(
        &self,
        preparer: &Preparer,
        candidates: &mut Blocks<Normal>,
        order: &[usize],
        gate: f64,
    ) -> Vec<usize> {
        let (n, layout) = (order.len(), preparer.layout);
        let routine = Routine::new::<Mahalanobis>(preparer.backend);
        let mut squares = Blocks::<Value>::unset(n, layout);
        let mut leaders = memory::filled(self.len(), DROPPED);
        let mut slots_read = 0;
        foresee(n);
        for (place, &leader) in order.iter().enumerate() {
            if leaders[leader] != DROPPED {
                continue;
            }
            leaders[leader] = leader;
            let first = (place + 1) & !(layout.width - 1);
            let blocks = candidates.covering(first..n);
            routine.repeatedly(
                layout.blocks_for(n - first),
                blocks,
                Source::NONE,
                self.components.mean(leader),
                &mut squares,
            );
            let mut taken = 1;
            for (start, run) in
                (place + 1..).step_by(RUN).zip(squares.values()[place + 1 - first..n - first].chunks(RUN))
            {
                if run.iter().fold(false, |any, &square| any | (square <= gate)) {
                    for member in (start..start + run.len()).filter(|member| run[member - start] <= gate) {
                        leaders[order[member]] = leader;
                        // It will pass no other gate.
                        candidates.lane_mut(member).set_entry(Normal::mean(), 0, f64::NAN);
                        taken += 1;
                    }
                }
            }
            advance(taken);
            slots_read += (n - first) * candidates.slots;
            if slots_read >= SLOTS_PER_CHECKPOINT {
                slots_read = 0;
                checkpoint();
            }
        }
        leaders
    }
}

/// Ties go to the lowest index. The weights are positive, so their bits have their order.
fn heaviest_first(indices: impl Iterator<Item = usize>, weights: &[f64]) -> Vec<usize> {
    let key = |index: usize| u128::from(!weights[index].to_bits()) << 64 | index as u128;
    let mut keys = memory::collect(indices.map(key));
    keys.sort_unstable();
    memory::collect(keys.iter().map(|&key| key as usize))
}

/// The squared Mahalanobis distance from each Gaussian to one point.
struct Mahalanobis<'a>(PhantomData<&'a [f64]>);

impl<'a> Stage for Mahalanobis<'a> {
    type First = Normal;
    type Second = Nothing;
    type Output = Value;
    type Setting = &'a [f64];
    const FIXED_UP_TO: usize = 4;

    #[simd]
    fn run<V: Real, D: Dim>(
        normal: In<Normal, V, D>,
        _: In<Nothing, V, D>,
        point: &'a [f64],
        mut out: Out<Value, V, D>,
    ) {
        let (mean, inverse) = (normal.mean(), normal.inverse());
        let offset = Vector::from_fn(normal.d, |i| mean[i] - point[i]);
        *out.value() = inverse.apply(&offset).norm_squared();
    }
}
