//! Between batches of Gaussians and blocks of points, with no check and no change.

use super::normal::Point;
use crate::Result;
use crate::gaussians::{Form, Gaussians};
use crate::simd::Backend;
use crate::stage::{Blocks, Driver, Layout, Nothing, Routine, Source, Stage};

/// Copies the Gaussians `index(0..len)` into one block. Its spare lanes repeat the last.
#[inline]
pub(super) fn put_points(gaussians: &Gaussians, len: usize, index: impl Fn(usize) -> usize, block: &mut Blocks<Point>) {
    if len == 1 && block.width() > 1 {
        block.put_everywhere(Point::mean(), gaussians.mean(index(0)));
        block.put_everywhere(Point::matrix(), gaussians.matrix(index(0)));
        return;
    }
    for lane in 0..block.width() {
        let index = index(lane.min(len - 1));
        let mut point = block.lane_mut(lane);
        point.put(Point::mean(), gaussians.mean(index));
        point.put(Point::matrix(), gaussians.matrix(index));
    }
}

/// One block with the Gaussians `index(0..len)`.
pub(crate) fn as_points(
    layout: Layout,
    gaussians: &Gaussians,
    len: usize,
    index: impl Fn(usize) -> usize,
) -> Blocks<Point> {
    let mut block = Blocks::unset(len, layout);
    put_points(gaussians, len, index, &mut block);
    block
}

/// Runs a stage on each Gaussian as it was given.
pub(crate) fn map_points<S>(gaussians: &Gaussians, form: Form, setting: S::Setting) -> Result<Gaussians<'static>>
where
    S: Stage<First = Point, Second = Nothing, Output = Point, Setting: Sync>,
{
    let backend = Backend::new(gaussians.dim())?;
    let (layout, routine) = (Layout::new(backend), Routine::new::<S>(backend));
    Driver::new(layout, gaussians.len(), 2.0 * factorizing_nanoseconds(backend.dim), |items, out| {
        let given = as_points(layout, gaussians, items.len(), |k| items.start + k);
        routine.once(given.first_block(), Source::NONE, setting, out);
        Ok(())
    })
    .gaussians(form)
}

/// Roughly what copying and factorising one Gaussian takes.
pub(super) fn factorizing_nanoseconds(dim: usize) -> f64 {
    let d = dim as f64;
    8.0 + d * d * (1.5 + 0.02 * d)
}

impl Driver<'_, Point> {
    pub fn gaussians(&self, form: Form) -> Result<Gaussians<'static>> {
        let mut gaussians = Gaussians::zeros(form, self.dim(), self.len());
        let (means, matrices) = gaussians.parts_mut();
        self.map([(Point::mean(), means), (Point::matrix(), matrices)])?;
        Ok(gaussians)
    }
}
