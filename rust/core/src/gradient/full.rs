//! Gradients between full matrices. They are added up as whitened descents, and take the given form last.

use std::marker::PhantomData;
use std::ops::Range;

use super::route::{Part, Problem, Route, Solved};
use crate::Result;
use crate::gaussians::{Argument, Form};
use crate::linalg::{Matrix, Vector, product};
use crate::metric::derivative::mirror;
use crate::metric::{Definition, Gradient, GradientRoutine};
use crate::prepared::{Needs, Normal, Point, Preparer, as_points};
use crate::simd::{Backend, Dim, Real, simd};
use crate::stage::{Blocks, In, Out, Record, Routine, Source, Stage};

/// The sharpness at which a soft maximum is the maximum, and still shares exact ties.
const HARD: f64 = 1e200;

pub(super) struct Full {
    metric: &'static Definition,
    preparer: Preparer,
    at_first: GradientRoutine,
    reversed: GradientRoutine,
}

impl Full {
    pub fn new(problem: Problem, pairs: usize) -> Result<Self> {
        let (metric, backend) = (problem.metric, Backend::new(problem.sides[0].dim())?.for_count(pairs));
        let needs = if metric.value.needs == Needs::Factor { Needs::Inverse } else { metric.value.needs };
        let at_first = (metric.derivative.at_first)(backend);
        let reversed = metric.derivative.reversed.map_or(at_first, |reversed| reversed(backend));
        Ok(Self { metric, preparer: Preparer::on(backend, needs), at_first, reversed })
    }

    fn block<R: Record>(&self) -> Blocks<R> {
        Blocks::zeroed_block(self.preparer.layout, R::slots(self.preparer.layout))
    }
}

impl Route for Full {
    type Operand = Normal;
    type Scratch = [Blocks<Gradient>; 3];

    fn preparer(&self) -> &Preparer {
        &self.preparer
    }

    fn nanoseconds(&self) -> f64 {
        4.0 * (self.metric.value.nanoseconds(self.preparer.layout.dim) + self.preparer.nanoseconds())
    }

    fn row_len(&self) -> usize {
        Gradient::slots(self.preparer.layout) - 1
    }

    fn scratch(&self) -> Self::Scratch {
        [(); 3].map(|()| self.block())
    }

    fn prepare(&self, argument: Argument, positions: Range<usize>) -> Result<Blocks<Normal>> {
        self.preparer.many(argument, positions.len(), |k| argument.paired(positions.start + k))
    }

    fn solve<'s>(
        &self,
        [a, b]: [Source<Normal>; 2],
        pairs: &[(usize, usize)],
        scratch: &'s mut Self::Scratch,
    ) -> Solved<'s> {
        let [first, second, spare] = scratch;
        self.at_first.once(a, b, HARD, first);
        if !mirror(self.preparer.backend, self.metric.has_units).once(a, b, first.first_block(), second) {
            self.reversed.once(b, a, HARD, spare);
            for lane in 0..pairs.len() {
                if !second.lanes(Gradient::value())[lane].is_finite() {
                    second.lane_mut(lane).copy_from(&spare.lane(lane));
                }
            }
        }
        let width = first.width();
        for lane in (0..pairs.len()).filter(|&lane| !second.values()[lane].is_finite()) {
            first.values_mut()[lane] = second.values()[lane];
        }
        let (costs, rows) = first.values().split_at(width);
        Solved { costs, rows: [rows, &second.values()[width..]] }
    }

    fn finish(
        &self,
        argument: Argument,
        positions: Range<usize>,
        block: Source<Normal>,
        write: &dyn Fn(&mut [f64]),
        out: &mut Part,
    ) {
        let (layout, form) = (self.preparer.layout, argument.form());
        let (mut descents, mut gradients) = (self.block::<Gradient>(), Blocks::<Point>::unset(layout.width, layout));
        write(&mut descents.values_mut()[layout.width..]);
        let index = |k: usize| argument.paired(positions.start + k);
        let factors = form.is_factor().then(|| as_points(layout, &argument, positions.len(), index));
        let given =
            Given { form, whitened: !self.metric.has_units, factors: factors.as_ref().map(Blocks::first_block) };
        Routine::new::<ByGiven>(self.preparer.backend).once(block, descents.first_block(), given, &mut gradients);
        gradients.take_rows(Point::mean(), out.means);
        if form != Form::Diagonal {
            return gradients.take_rows(Point::matrix(), out.matrices);
        }
        for (lane, variances) in out.matrices.chunks_exact_mut(layout.dim).enumerate() {
            let gradient = gradients.lane(lane);
            variances
                .iter_mut()
                .enumerate()
                .for_each(|(i, own)| *own = gradient.slot(Point::matrix().slot(layout, i, i)));
        }
    }
}

#[derive(Clone, Copy)]
struct Given<'a> {
    form: Form,
    /// Otherwise the descent is a change to the mean and to L.
    whitened: bool,
    /// For a form that is a factor.
    factors: Option<Source<'a, Point>>,
}

/// From a descent to the derivatives by the arrays that a normal was made of.
struct ByGiven<'a>(PhantomData<&'a ()>);

impl<'a> Stage for ByGiven<'a> {
    type First = Normal;
    type Second = Gradient;
    type Output = Point;
    type Setting = Given<'a>;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(
        normal: In<Normal, V, D>,
        descent: In<Gradient, V, D>,
        given: Given<'a>,
        mut out: Out<Point, V, D>,
    ) {
        let (d, factor, inverse) = (normal.d, normal.factor(), normal.inverse());
        let ascent = Matrix::from_fn(d, |i, j| -descent.matrix()[(i, j)]);
        let mut mean = Vector::copy_of(d, descent.mean()).map(|entry| -entry);
        if given.whitened {
            mean = inverse.t().apply(&mean);
        }
        if given.form == Form::Precision {
            let whitened = if given.whitened { ascent } else { product(factor.t(), ascent.view()) };
            return out.set_symmetric(
                &mean,
                &product(product(factor, whitened.view()).view(), factor.t()).symmetric_part(-0.5),
            );
        }
        // The derivative by L, which is 2GL if G is that by Σ.
        let mut by_factor = if given.whitened { product(inverse.t(), ascent.view()) } else { ascent };
        let Some(factors) = given.factors else {
            return out.set_symmetric(&mean, &product(by_factor.view(), inverse).symmetric_part(0.5));
        };
        let own = factors.read::<V, D>(d).matrix();
        if given.form == Form::Cholesky {
            by_factor.update(|i, j, entry| if j <= i { entry * V::one().with_sign_of(own[(j, j)]) } else { V::zero() });
        } else {
            by_factor = product(by_factor.view(), product(inverse, own).view());
        }
        out.set(&mean, &by_factor);
    }
}
