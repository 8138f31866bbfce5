//! Copying prepared Gaussians into the lanes of scratch blocks. Only the slots that a stage reads are copied.

use crate::prepared::{Blocks, Needs, Preparer, copy_lane};
use crate::simd::{Dim, Pooled, Real, Visitor, WIDEST, as_lanes_mut, simd};

pub(crate) struct Gatherer {
    width: usize,
    /// The slots that the fast stage reads, followed by those that only the careful stage does.
    slots: Vec<u32>,
    fast_count: usize,
    block_len: usize,
    blocks: [Option<Pooled<f64>>; 2],
    /// Which Gaussian each lane holds already.
    held: [[usize; WIDEST]; 2],
    spread: Spread,
}

impl Gatherer {
    pub fn new(preparer: &Preparer) -> Self {
        let (layout, width) = (preparer.layout, preparer.backend.width);
        let (factor, inverse) = (layout.lower(layout.factor()), layout.lower(layout.inverse()));
        let mut slots: Vec<usize> = layout.means().chain([layout.half_log_det(), layout.trace()]).collect();
        let mut careful_count = 0;
        match preparer.needs {
            // The dense back end reads records where they are.
            _ if width == 1 => {}
            Needs::Nothing | Needs::Factor => slots.extend(factor),
            Needs::Inverse => slots.extend(factor.chain(inverse)),
            Needs::Covariance => {
                let diagonal = (0..layout.dim).map(|i| layout.inverse() + i * (layout.stride + 1));
                slots.extend(layout.lower(layout.covariance()).chain(diagonal).chain(factor).chain(inverse));
                careful_count = layout.dim * (layout.dim + 1);
            }
        }
        Self {
            width,
            fast_count: slots.len() - careful_count,
            slots: slots.into_iter().map(|slot| slot as u32).collect(),
            block_len: width * layout.slots(preparer.needs),
            blocks: [None, None],
            held: [[usize::MAX; WIDEST]; 2],
            spread: preparer.backend.visit::<Spreading>(),
        }
    }

    /// One that spreads every slot, for stages other than the kernel's own.
    pub fn everything(preparer: &Preparer) -> Self {
        let gatherer = Self::new(preparer);
        Self { fast_count: gatherer.slots.len(), ..gatherer }
    }

    /// A block with one Gaussian in every lane.
    pub fn spread<'a>(&'a mut self, set: &'a Blocks, index: usize) -> &'a [f64] {
        let (block, lane) = set.locate(index);
        if self.width == 1 {
            return block;
        }
        let target = cleared(&mut self.blocks[0], self.block_len);
        (self.spread)(&block[lane..], &self.slots[..self.fast_count], target);
        target
    }

    /// To be called before gathering from other sets, or for another stage.
    pub fn forget(&mut self) {
        self.held = [[usize::MAX; WIDEST]; 2];
    }

    /// Two blocks with one of the pairs in each lane. Spare lanes repeat the last pair.
    pub fn gather<'a>(
        &'a mut self,
        sets: [&'a Blocks; 2],
        mut pairs: impl Iterator<Item = (usize, usize)>,
        careful: bool,
    ) -> [&'a [f64]; 2] {
        let mut pair = pairs.next().unwrap_or_default();
        if self.width == 1 {
            return [sets[0].block(pair.0), sets[1].block(pair.1)];
        }
        let slots = if careful { &self.slots[..] } else { &self.slots[..self.fast_count] };
        let blocks = self.blocks.each_mut().map(|block| cleared(block, self.block_len));
        for lane in 0..self.width {
            for (side, index) in [pair.0, pair.1].into_iter().enumerate() {
                if std::mem::replace(&mut self.held[side][lane], index) != index {
                    let slots = slots.iter().map(|&slot| slot as usize);
                    copy_lane(sets[side].locate(index), (blocks[side], lane), self.width, slots);
                }
            }
            pair = pairs.next().unwrap_or(pair);
        }
        blocks.map(|block| &*block)
    }
}

/// The block, which starts as zeros on first use: those above the diagonals are never copied.
fn cleared(block: &mut Option<Pooled<f64>>, len: usize) -> &mut [f64] {
    block.get_or_insert_with(|| {
        let mut block = Pooled::doubles(len);
        block.fill(0.0);
        block
    })
}

type Spread = fn(&[f64], &[u32], &mut [f64]);

struct Spreading;

impl Visitor for Spreading {
    type Output = Spread;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    fn visit<V: Real, D: Dim>() -> Spread {
        |lane, slots, block| spread(V::zero(), lane, slots, as_lanes_mut(block))
    }
}

#[simd]
fn spread<V: Real>(_: V, lane: &[f64], slots: &[u32], block: &mut [V]) {
    for &slot in slots {
        block[slot as usize] = V::splat(lane[slot as usize * V::WIDTH]);
    }
}
