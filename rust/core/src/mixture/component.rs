//! Factorised components, one to a row.

use super::model::Mixture;
use crate::Result;
use crate::linalg::{Matrix, Vector, View, add_roots, sum};
use crate::prepared::{Needs, Normal, Preparer};
use crate::simd::{Dim, Elementary, Real, simd};
use crate::stage::{Blocks, Driver, In, Layout, Out, Routine, Rows, Stage, Value, record, triangle};

record! {
    /// w·N(μ, LLᵀ)
    pub(super) struct Component {
        /// NaN in a vacant lane.
        weight: Scalar,
        /// ½ log det Σ
        half_log_det: Scalar,
        mean: Row,
        /// 1/Σᵢᵢ
        sharpness: Row,
        /// L
        factor: Packed,
    }
}

impl<V: Real, D: Dim> Out<'_, Component, V, D> {
    #[inline(always)]
    pub(super) fn set(&mut self, weight: V, half_log_det: V, mean: &[V], factor: View<V, D>) {
        *self.weight() = weight;
        *self.half_log_det() = half_log_det;
        self.mean().copy_from_slice(mean);
        for i in 0..factor.d.get() {
            let row = &factor.row(i)[..=i];
            self.sharpness()[i] = sum(0..i + 1, |j| row[j].square()).recip();
            self.factor()[triangle(i)..][..=i].copy_from_slice(row);
        }
    }
}

/// One row for each component, which a stage makes of it and of the number `weight(index)`.
pub(super) fn tabulate<S>(
    mixture: &Mixture,
    argument: &'static str,
    weight: impl Fn(usize) -> f64 + Sync,
) -> Result<Rows<S::Output>>
where
    S: Stage<First = Normal, Second = Value, Setting = ()>,
{
    tabulate_with::<S>(mixture, argument, (), weight)
}

/// The same for a stage that has a setting.
pub(super) fn tabulate_with<S>(
    mixture: &Mixture,
    argument: &'static str,
    setting: S::Setting,
    weight: impl Fn(usize) -> f64 + Sync,
) -> Result<Rows<S::Output>>
where
    S: Stage<First = Normal, Second = Value, Setting: Sync>,
{
    mixture.require_weight("it")?;
    let components = mixture.components.named(argument);
    let preparer = Preparer::new(mixture.dim(), Needs::Inverse)?;
    let routine = Routine::new::<S>(preparer.backend);
    let driver = Driver::new(preparer.layout, mixture.len(), 2.0 * preparer.nanoseconds(), |items, out| {
        let weights =
            Blocks::from_fn(preparer.layout, |lane| if lane < items.len() { weight(items.start + lane) } else { 0.0 });
        routine.once(preparer.paired(components, items)?.first_block(), weights.first_block(), setting, out);
        Ok(())
    });
    driver.rows()
}

/// The components, each with its share of the weight.
pub(super) fn components(mixture: &Mixture, argument: &'static str) -> Result<Rows<Component>> {
    tabulate::<Weigh>(mixture, argument, |index| mixture.share(index))
}

pub(super) struct Weigh;

impl Stage for Weigh {
    type First = Normal;
    type Second = Value;
    type Output = Component;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, weight: In<Value, V, D>, (): (), mut out: Out<Component, V, D>) {
        out.set(weight.value(), normal.half_log_det(), normal.mean(), normal.factor());
    }
}

/// As [`Weigh`], after adding the square of its setting to every variance.
pub(super) struct WeighBlurred;

impl Stage for WeighBlurred {
    type First = Normal;
    type Second = Value;
    type Output = Component;
    type Setting = f64;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        normal: In<Normal, V, D>,
        weight: In<Value, V, D>,
        blur: f64,
        mut out: Out<Component, V, D>,
    ) {
        let d = normal.d;
        let mut factor = normal.factor().to_matrix();
        add_roots(
            &mut factor,
            Matrix::lower_from_fn(d, |i, j| V::splat(if i == j { blur } else { 0.0 })),
            Vector::zeros(d),
        );
        let half_log_det = sum(
            0..d.get(),
            #[inline(always)]
            |i| factor[(i, i)].ln(),
        );
        out.set(weight.value(), half_log_det, normal.mean(), factor.lower());
    }
}

/// The components `index(0..len)`, one to a lane. Spare lanes are vacant.
pub(super) fn interleave(
    rows: &Rows<Component>,
    layout: Layout,
    len: usize,
    index: impl Fn(usize) -> usize,
) -> Blocks<Component> {
    let mut blocks = Blocks::unset(len, layout);
    for position in 0..len.next_multiple_of(layout.width) {
        let mut lane = blocks.lane_mut(position);
        lane.copy_from(&rows.lane(index(position.min(len - 1))));
        if position >= len {
            lane.set(Component::weight(), f64::NAN);
        }
    }
    blocks
}
