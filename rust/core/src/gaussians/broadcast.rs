//! Broadcasting without copies.

use crate::Result;
use crate::error::require;

/// Maps a position in a batch to the stored item that stands there.
#[derive(Clone, Debug)]
pub(super) enum Broadcast {
    Each,
    Shared,
    /// The extent and the stride of each axis, the last axis first.
    Axes(Vec<(usize, usize)>),
}

impl Broadcast {
    pub fn new(stored: &[usize], shape: &[usize]) -> Result<Self> {
        if stored == shape {
            return Ok(Self::Each);
        }
        let aligned = || shape.iter().rev().zip(stored.iter().rev());
        require!(
            stored.len() <= shape.len() && aligned().all(|(extent, own)| own == extent || *own == 1),
            "expected means and matrices whose batch shapes broadcast, but {stored:?} does not fit {shape:?}"
        );
        if stored.iter().all(|&extent| extent == 1) {
            return Ok(Self::Shared);
        }
        let mut stride = 1;
        let axes = aligned().map(|(&extent, &own)| {
            stride *= own;
            (extent, if own <= 1 { 0 } else { stride / own })
        });
        Ok(Self::Axes(axes.collect()))
    }

    #[inline]
    pub fn source(&self, position: usize) -> usize {
        match self {
            Self::Each => position,
            Self::Shared => 0,
            Self::Axes(axes) => {
                let step = |(rest, source), &(extent, stride)| (rest / extent, source + rest % extent * stride);
                axes.iter().fold((position, 0), step).1
            }
        }
    }
}

/// The shape that two batch shapes make together, by NumPy's rules.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (mut shape, shorter) = if a.len() >= b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (extent, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        require!(
            *extent == 1 || other == 1 || other == *extent,
            "expected batch shapes that broadcast, not {a:?} and {b:?}; cdist compares every Gaussian with every other"
        );
        if *extent == 1 {
            *extent = other;
        }
    }
    Ok(shape)
}
