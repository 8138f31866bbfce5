//! The maximisation step: from the sums of a pass to the next mixture.
//!
//! A component without any share stays where it is, with weight 0. One that has moved so far that its variance is lost
//! in the rounding of that move keeps its covariance for this pass, which still raises the likelihood.

use std::marker::PhantomData;

use super::sums::Sums;
use crate::linalg::{Matrix, Vector, cholesky, gram, product};
use crate::mixture::model::Mixture;
use crate::prepared::{Needs, Normal, Point, Preparer};
use crate::simd::{Backend, Dim, Real, simd};
use crate::slices::add_multiple;
use crate::stage::{Blocks, Driver, In, Layout, Out, Routine, Rows, Stage, record, triangle};
use crate::{Error, Form, Gaussians, Result, memory};

/// With a smaller share, the moments have begun to underflow.
const LEAST_SHARE: f64 = 1e-250;
/// A variance below this share of the squared move has at most half of its digits left.
const LOST: f64 = 1e-8;

record! {
    /// The points of a component, in its own frame.
    struct Fit {
        /// 1, or 0 if it has no points.
        is_alive: Scalar,
        mean: Row,
        /// The squares that were subtracted to give the variances.
        cancelled: Row,
        covariance: Packed,
    }
}

fn weights(sums: &Sums, k: usize) -> Vec<f64> {
    memory::collect(
        (0..k).map(|index| sums.moments(index).0).map(|share| if share > LEAST_SHARE { share } else { 0.0 }),
    )
}

pub(super) fn collapsed(component: usize) -> Error {
    Error::out_of_range(format!("component {component} has collapsed onto too few distinct points; raise the ridge"))
}

/// Cholesky factors. `ridge` is added to the variances, and `tied` components must share their old covariance too.
pub(crate) fn maximize_full(old: &Mixture, sums: &Sums, ridge: &[f64], tied: bool) -> Result<Mixture<'static>> {
    let (d, k) = (old.dim(), old.len());
    let weights = weights(sums, k);
    let mut fits = Rows::<Fit>::zeros(k, Layout::in_rows(d));
    for index in (0..k).filter(|&index| weights[index] > 0.0) {
        let ((weight, first, second), mut fit) = (sums.moments(index), fits.lane_mut(index));
        fit.set(Fit::is_alive(), 1.0);
        for i in 0..d {
            let mean = first[i] / weight;
            fit.set_entry(Fit::mean(), i, mean);
            fit.set_entry(Fit::cancelled(), i, mean * mean);
            for (j, place) in (triangle(i)..=triangle(i) + i).enumerate() {
                fit.set_entry(Fit::covariance(), place, (second[place] - mean * first[j]) / weight);
            }
        }
    }
    if tied {
        let total: f64 = weights.iter().sum();
        for field in [Fit::cancelled(), Fit::covariance()] {
            let mut pooled = memory::zeros(fits.lane(0).slice(field).len());
            (0..k).for_each(|index| add_multiple(&mut pooled, weights[index] / total, fits.lane(index).slice(field)));
            (0..k).for_each(|index| fits.lane_mut(index).put(field, &pooled));
        }
        (0..k).for_each(|index| fits.lane_mut(index).set(Fit::is_alive(), 1.0));
    }

    let preparer = Preparer::on(Backend::new(d)?.for_count(k), Needs::Inverse);
    let routine = Routine::new::<Unwhiten>(preparer.backend);
    let driver = Driver::new(preparer.layout, k, 3.0 * preparer.nanoseconds(), |items, out| {
        let mut block = Blocks::unset(items.len(), preparer.layout);
        (0..block.width()).for_each(|lane| block.lane_mut(lane).copy_from(&fits.lane((items.start + lane).min(k - 1))));
        let normals = preparer.paired(old.components.named("components"), items.clone())?;
        routine.once(normals.first_block(), block.first_block(), ridge, out);
        items
            .zip(out.lanes(Point::status()))
            .find(|(_, status)| status.is_nan())
            .map_or(Ok(()), |(index, _)| Err(collapsed(index)))
    });
    let (means, mut factors) = driver.gaussians(Form::Cholesky)?.into_parts();
    factors.truncate(if tied { d * d } else { usize::MAX });
    Mixture::new(weights, Gaussians::with_form(Form::Cholesky, d, means, factors)?)
}

/// The same for diagonal components. A `spherical` one has the mean of its variances on every axis.
pub(super) fn maximize_diagonal(
    old: &Mixture,
    sums: &Sums,
    ridge: &[f64],
    spherical: bool,
) -> Result<Mixture<'static>> {
    let weights = weights(sums, old.len());
    let mut components = old.components.pick(0..old.len());
    for (index, (mean, variances)) in components.items_mut().enumerate().filter(|(index, _)| weights[*index] > 0.0) {
        let (weight, first, second) = sums.moments(index);
        for (i, variance) in variances.iter_mut().enumerate() {
            let shift = first[i] / weight;
            mean[i] += shift * variance.sqrt();
            let fitted = (second[i] / weight - shift * shift) * *variance + ridge[i];
            if fitted >= LOST * shift * shift * *variance {
                *variance = fitted;
            }
        }
        if spherical {
            variances.fill(variances.iter().sum::<f64>() / variances.len() as f64);
        }
    }
    Mixture::new(weights, components)
}

/// Its setting is the ridge.
struct Unwhiten<'a>(PhantomData<&'a ()>);

impl<'a> Stage for Unwhiten<'a> {
    type First = Normal;
    type Second = Fit;
    type Output = Point;
    type Setting = &'a [f64];
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(old: In<Normal, V, D>, fit: In<Fit, V, D>, ridge: &'a [f64], mut out: Out<Point, V, D>) {
        let (d, inverse) = (old.d, old.inverse());
        let roots = Vector::<V, D>::from_fn(d, |i| V::splat(ridge[i].sqrt()));
        let added = gram(Matrix::lower_from_fn(d, |i, j| inverse[(i, j)] * roots[j]).lower());
        let mut root = Matrix::lower_from_fn(d, |i, j| fit.covariance()[triangle(i) + j] + added[(i, j)]);
        let mut kept = fit.is_alive().eq(0.0);
        for i in 0..d.get() {
            kept = kept | root[(i, i)].lt(fit.cancelled()[i] * LOST);
        }
        root.replace(kept, &Matrix::identity(d));
        let definite = cholesky(&mut root);
        let shift = old.factor().apply(fit.mean());
        out.set(&Vector::from_fn(d, |i| old.mean()[i] + shift[i]), &product(old.factor(), root.lower()));
        *out.status() = V::zero().only_if(definite);
    }
}
