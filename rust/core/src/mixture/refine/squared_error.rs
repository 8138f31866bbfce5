//! ½∫(p − q)², less a constant, in closed form.
//!
//! In the frame of one component of q, another Gaussian is N(m, CCᵀ). With S = I + CCᵀ and v = S⁻¹m, their product has
//! the mass N(m; 0, S)/det L, the mean v and the covariance I − S⁻¹.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use super::descent::{Loss, Objective};
use crate::linalg::{Matrix, Vector, absorb, gram, invert_lower, product};
use crate::mixture::component::{Component, components, interleave};
use crate::mixture::model::Mixture;
use crate::mixture::terms::{Term, full_terms};
use crate::runtime::{checkpoint, for_each, task_len};
use crate::simd::{Backend, Dim, Elementary, LEAST_EXPONENT, Mask, Real, simd};
use crate::stage::{Blocks, In, Lane, Layout, Many, Nothing, Out, Record, Routine, Source, Stage, record, triangle};
use crate::{Result, memory};

pub(super) struct SquaredError {
    backend: Backend,
    original: Blocks<Component>,
    /// The logarithm of the unit of the loss, which keeps it in the range of doubles.
    log_unit: f64,
}

impl SquaredError {
    pub fn new(original: &Mixture) -> Result<Self> {
        let backend = Backend::new(original.dim())?;
        let terms = full_terms(original, "components")?;
        let scales = (0..terms.len).map(|index| terms.lane(index).get(Term::log_scale()) + original.log_share(index));
        let log_unit = scales.fold(f64::NEG_INFINITY, f64::max) - 0.5 * original.dim() as f64 * LN_2;
        Ok(Self { backend, original: in_lanes(original, backend)?, log_unit })
    }
}

fn in_lanes(mixture: &Mixture, backend: Backend) -> Result<Blocks<Component>> {
    Ok(interleave(&components(mixture, "components")?, Layout::new(backend), mixture.len(), |index| index))
}

impl Loss for SquaredError {
    /// The moments of the square of a component, under which u has the variance ½.
    const BENDS: [f64; 3] = [0.5, 0.25, 0.75];

    fn objective(&self, mixture: &Mixture) -> Result<Objective> {
        let (d, k, layout) = (mixture.dim(), mixture.len(), self.original.layout);
        let (terms, reduced) = (full_terms(mixture, "components")?, in_lanes(mixture, self.backend)?);
        let routine = Routine::new::<Overlaps>(self.backend);
        let each = Products::slots(layout);
        let mut descent = memory::zeros::<f64>(k * each);
        let mut values = memory::zeros::<f64>(k);
        let step = task_len(self.nanoseconds(k) / k as f64);
        for_each(
            descent.chunks_mut(step * each).zip(values.chunks_mut(step)).enumerate(),
            |(task, (descent, values))| {
                let mut products = Blocks::unset(1, layout);
                for (index, (own, value)) in (task * step..).zip(descent.chunks_mut(each).zip(values)) {
                    for (others, sign, share_of_value) in [(&self.original, 1.0, -1.0), (&reduced, -1.0, 0.5)] {
                        let all = others.covering(0..others.len).at_once();
                        routine.once(all, Source::NONE, (terms.lane(index), self.log_unit), &mut products);
                        let sums = products.values().chunks(layout.width).map(|lanes| lanes.iter().sum::<f64>());
                        own.iter_mut().zip(sums).for_each(|(x, sum)| *x += sign * sum);
                        *value += share_of_value * products.lanes(Products::mass()).iter().sum::<f64>();
                    }
                }
                Ok(())
            },
        )?;
        let log_square =
            |index| terms.lane(index).get(Term::log_scale()) + mixture.log_share(index) - 0.5 * d as f64 * LN_2;
        let stiffness = memory::collect((0..k).map(|index| (log_square(index) - self.log_unit).exp()));
        Ok(Objective { value: values.iter().sum(), descent, stiffness })
    }

    fn nanoseconds(&self, k: usize) -> f64 {
        let d = self.backend.dim as f64;
        (k * (self.original.len + k + 32)) as f64 * (10.0 + d * d * (1.0 + 0.1 * d))
    }

    /// Near the optimum the value is −½∫p².
    fn unit(value: f64) -> f64 {
        value.abs()
    }

    fn finish(&self, mixture: Mixture<'static>) -> Result<(Mixture<'static>, f64)> {
        let value = self.objective(&mixture)?.value;
        Ok((mixture, value))
    }
}

record! {
    /// The integrals of 1, u and uuᵀ − I against the product of a term with some components.
    struct Products {
        mass: Scalar,
        first: Row,
        second: Packed,
    }
}

struct Overlaps<'a>(PhantomData<&'a ()>);

impl<'a> Stage for Overlaps<'a> {
    type First = Many<Component>;
    type Second = Nothing;
    type Output = Products;
    /// The term, and the logarithm of the unit.
    type Setting = (Lane<Term, &'a [f64]>, f64);
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        others: In<Many<Component>, V, D>,
        _: In<Nothing, V, D>,
        setting: Self::Setting,
        mut out: Out<Products, V, D>,
    ) {
        let (d, (term, log_unit)) = (others.d, setting);
        let inverse = Matrix::<V, D>::lower_from_fn(d, |i, j| V::splat(term.entry(Term::inverse(), triangle(i) + j)));
        *out.mass() = V::zero();
        out.first().fill(V::zero());
        out.second().fill(V::zero());
        for number in 0..others.count() {
            if V::DENSE {
                checkpoint();
            }
            let other = others.block(number);
            let factor = Matrix::lower_from_fn(d, |i, j| other.factor()[triangle(i) + j]);
            let offset = Vector::from_fn(d, |i| other.mean()[i] - term.entry(Term::mean(), i));
            let mut root = Matrix::identity(d);
            let half_log_det = absorb(&mut root, product(inverse.lower(), factor.lower()), Vector::zeros(d));
            let whitener = invert_lower(root.lower());
            let whitened = whitener.lower().apply(&inverse.lower().apply(&offset));
            let log = whitened.norm_squared() * -0.5 - half_log_det + (term.get(Term::log_scale()) - log_unit);
            // Vacant lanes and pairs that overflow have no logarithm.
            let counts = log.gt(LEAST_EXPONENT) & other.weight().gt(0.0);
            if !counts.any() {
                continue;
            }
            let mass = log.exp() * other.weight();
            let (v, precision) = (whitener.lower().t().apply(&whitened), gram(whitener.lower().t()));
            *out.mass() += counts.select(mass, V::zero());
            for i in 0..d.get() {
                out.first()[i] += counts.select(mass * v[i], V::zero());
                for j in 0..=i {
                    out.second()[triangle(i) + j] += counts.select(mass * (v[i] * v[j] - precision[(i, j)]), V::zero());
                }
            }
        }
    }
}
