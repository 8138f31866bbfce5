//! KL(original ‖ reduced), less a constant, on points that stand for the original.

use super::descent::{Loss, Objective};
use crate::mixture::fit::{Expectation, Wanted, maximize_full};
use crate::mixture::model::Mixture;
use crate::stage::triangle;
use crate::{Result, memory};

pub(super) struct Divergence<'a> {
    pub fitted: Expectation<'a>,
    /// Other points, on which results are compared.
    pub held_out: Option<Expectation<'a>>,
}

impl Loss for Divergence<'_> {
    const BENDS: [f64; 3] = [1.0, 1.0, 2.0];

    fn objective(&self, mixture: &Mixture) -> Result<Objective> {
        let (d, sums) = (mixture.dim(), self.fitted.sums(mixture, Wanted::Moments)?);
        let mut descent = memory::copy(sums.all_moments());
        let mut stiffness = memory::copy(mixture.weights());
        for (own, stiffness) in descent.chunks_mut(1 + d + triangle(d)).zip(&mut stiffness) {
            (0..d).for_each(|i| own[1 + d + triangle(i) + i] -= own[0]);
            *stiffness = stiffness.max(own[0]);
        }
        Ok(Objective { value: -sums.likelihood(), descent, stiffness })
    }

    fn nanoseconds(&self, k: usize) -> f64 {
        self.fitted.nanoseconds(k)
    }

    fn unit(_: f64) -> f64 {
        1.0
    }

    /// A plain pass of EM comes last, as that gives the mixture exactly the moments of the points.
    fn finish(&self, mixture: Mixture<'static>) -> Result<(Mixture<'static>, f64)> {
        let sums = self.fitted.sums(&mixture, Wanted::Moments)?;
        let mixture = maximize_full(&mixture, &sums, &vec![0.0; mixture.dim()], false)?;
        let sums = self.held_out.as_ref().map_or(Ok(sums), |points| points.sums(&mixture, Wanted::Nothing))?;
        Ok((mixture, -sums.likelihood()))
    }
}
