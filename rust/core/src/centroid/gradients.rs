//! The gradients of many members' costs at one centre.

use super::center::Center;
use super::descent::Objective;
use crate::gaussians::Argument;
use crate::metric::{Gradient, GradientRoutine};
use crate::prepared::{Needs, Preparer};
use crate::simd::Backend;
use crate::stage::{Driver, Lane};
use crate::{Error, Gaussians, Result};

/// A gradient takes about this many times as long as preparing a Gaussian does.
const EFFORT: f64 = 9.0;

/// Members are indices into one batch, with weights.
pub(super) struct Gradients<'a> {
    pub gaussians: Argument<'a>,
    preparer: Preparer,
    routine: GradientRoutine,
}

impl<'a> Gradients<'a> {
    /// It checks the Gaussians.
    pub fn new(gaussians: &'a Gaussians<'a>, needs: Needs, gradient: fn(Backend) -> GradientRoutine) -> Result<Self> {
        let gaussians = gaussians.named("g");
        let preparer = Preparer::new(gaussians.dim(), needs)?;
        preparer.check(gaussians)?;
        Ok(Self { gaussians, preparer, routine: gradient(preparer.backend) })
    }

    fn driver<'b>(
        &'b self,
        center: &Center,
        members: &'b [(usize, f64)],
        sharpness: f64,
    ) -> Result<Driver<'b, Gradient>> {
        let preparer = &self.preparer;
        let center = preparer.paired(center.view()?.named("center"), 0..1)?;
        Ok(Driver::new(preparer.layout, members.len(), EFFORT * preparer.nanoseconds(), move |places, out| {
            let members = &members[places];
            let others = preparer.some(self.gaussians, members.len(), |k| members[k].0)?;
            self.routine.once(center.first_block(), others.first_block(), sharpness, out);
            match members.iter().zip(out.lanes(Gradient::value())).find(|(_, value)| !value.is_finite()) {
                None => Ok(()),
                Some(((index, _), _)) => {
                    Err(Error::out_of_range(format!("g[{index}] is too far from the others for double precision")))
                }
            }
        }))
    }

    pub fn weighted_sum(&self, center: &Center, members: &[(usize, f64)]) -> Result<Objective> {
        let total = self.driver(center, members, f64::INFINITY)?.reduce(|place| members[place].1)?;
        Ok(objective(total.lane(0)))
    }

    pub fn each(&self, center: &Center, members: &[(usize, f64)], sharpness: f64) -> Result<Vec<Objective>> {
        let rows = self.driver(center, members, sharpness)?.rows()?;
        Ok((0..rows.len).map(|place| objective(rows.lane(place))).collect())
    }
}

fn objective(gradient: Lane<Gradient, &[f64]>) -> Objective {
    let d = gradient.layout.dim;
    let mut velocity = vec![0.0; d + d * d];
    let (mean, matrix) = velocity.split_at_mut(d);
    gradient.take(Gradient::mean(), mean);
    gradient.take(Gradient::matrix(), matrix);
    Objective { value: gradient.get(Gradient::value()), velocity }
}
