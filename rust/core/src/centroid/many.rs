//! The centroids of many groups: small ones in lockstep, and the others one by one.

use super::average::{Averager, Method};
use super::center::Center;
use super::lockstep::Lockstep;
use crate::groups::Grouping;
use crate::prepared::Preparer;
use crate::runtime::{MANY_JOBS, advance, foresee, map_jobs};
use crate::{Error, Gaussians, Result, memory};

pub(crate) fn of_groups(averager: &Averager, grouping: &Grouping) -> Result<Gaussians<'static>> {
    let (gaussians, count) = (averager.gaussians, grouping.len());
    if count == 0 {
        return Ok(gaussians.pick(0..0));
    }
    let alone = |labels: &[usize]| {
        each_group(grouping, labels, |label, shares| match averager.centroid(shares, None)? {
            (center, true) => Ok(center),
            _ if count == 1 => Err(Error::not_converged(format!("the {} centroid", averager.metric))),
            _ => Err(Error::not_converged(format!("the {} centroid of the group at index {label}", averager.metric))),
        })
    };
    let lockstep = match averager.method {
        Method::FixedPoint(gradients) => Some(Lockstep::new(gradients, true)?),
        Method::Descent { gradients, .. } => Some(Lockstep::new(gradients, false)?),
        Method::Moments | Method::Axes => None,
    };
    let sizes = memory::collect((0..count).map(|label| grouping.shares(label).count()));
    let small = match &lockstep {
        Some(lockstep) => sizes.iter().filter(|&&size| size <= lockstep.largest_group()).count(),
        None if matches!(averager.method, Method::Moments) => count,
        None => 0,
    };
    if small < MANY_JOBS {
        return Center::collect(&alone(&memory::collect(0..count))?, gaussians.form(), averager.needs);
    }

    // Groups of like size share a block.
    let mut order = memory::collect(0..count);
    order.sort_unstable_by_key(|&label| (sizes[label], label));
    let mut factors = averager.matched(count, |place| grouping.shares(order[place]))?;
    let mut found = match lockstep {
        Some(lockstep) => lockstep.solve(&mut factors, small, |place| grouping.shares(order[place]))?,
        None => Preparer::new(gaussians.dim(), averager.needs)?.validity(&factors)?,
    };
    found.resize(count, false);
    let left = memory::collect(order.iter().zip(&found).filter(|(_, found)| !**found).map(|(&label, _)| label));
    let places = factors.items_mut().zip(&found).filter(|(_, found)| !**found);
    places.zip(alone(&left)?).for_each(|(((mean, factor), _), center)| center.write(mean, factor));

    let mut places = memory::zeros::<usize>(count);
    order.iter().enumerate().for_each(|(place, &label)| places[label] = place);
    let factors = if order.is_sorted() { factors } else { factors.pick(places.into_iter()) };
    Center::held(factors, gaussians.form(), averager.needs)
}

/// What `average` makes of the label and the shares of each of these groups.
pub(super) fn each_group(
    grouping: &Grouping,
    labels: &[usize],
    average: impl Fn(usize, &[(usize, f64)]) -> Result<Center> + Sync,
) -> Result<Vec<Center>> {
    foresee(labels.len());
    let of_label = |&label: &usize| average(label, &memory::collect(grouping.shares(label))).inspect(|_| advance(1));
    map_jobs(labels.iter(), of_label)
}
