//! Copying prepared Gaussians into the lanes of scratch blocks. Only the slots that a stage reads are copied.

use crate::prepared::{DiagonalNormal, Needs, Normal};
use crate::simd::{Backend, Dim, Real, Visitor, WIDEST, as_lanes_mut, simd};
use crate::stage::{Blocks, Layout, Record, Source};

/// Which stage a gatherer serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    FirstStage,
    AnyStage,
}

/// A record that a kernel's stages take.
pub(crate) trait Operand: Record {
    fn slots_for(layout: Layout, needs: Needs) -> usize;
    fn slots_read(layout: Layout, needs: Needs, reader: Reader) -> Vec<u32>;
}

impl Operand for Normal {
    fn slots_for(layout: Layout, needs: Needs) -> usize {
        needs.slots(layout)
    }

    fn slots_read(layout: Layout, needs: Needs, reader: Reader) -> Vec<u32> {
        let mut slots = Vec::new();
        let matrices: &[_] = match needs {
            Needs::Factor => &[Self::factor()],
            Needs::Inverse => &[Self::factor(), Self::inverse()],
            // A first stage that reads Σ reads no more of the factors than the diagonal of L⁻¹.
            Needs::Covariance if reader == Reader::FirstStage => {
                slots.extend((0..layout.dim).map(|i| Self::inverse().slot(layout, i, i) as u32));
                &[Self::covariance()]
            }
            Needs::Covariance => &[Self::factor(), Self::inverse(), Self::covariance()],
        };
        let fields = [Self::mean(), Self::half_log_det(), Self::trace()];
        fields.iter().chain(matrices).flat_map(|field| field.slots(layout)).for_each(|slot| slots.push(slot as u32));
        slots
    }
}

impl Operand for DiagonalNormal {
    fn slots_for(layout: Layout, _: Needs) -> usize {
        Self::slots(layout)
    }

    fn slots_read(layout: Layout, _: Needs, _: Reader) -> Vec<u32> {
        (0..Self::slots(layout) as u32).collect()
    }
}

pub(crate) struct Gatherer<R> {
    layout: Layout,
    needs: Needs,
    slots: Vec<u32>,
    /// They start as zeros on first use, because those above the diagonals are never copied.
    blocks: [Option<Blocks<R>>; 2],
    /// Which Gaussian each lane holds already.
    held: [[usize; WIDEST]; 2],
    repeat: Repeat,
}

impl<R: Operand> Gatherer<R> {
    pub fn new(backend: Backend, needs: Needs, reader: Reader) -> Self {
        let layout = Layout::new(backend);
        // The dense back end reads records where they are.
        let slots = if layout.width > 1 { R::slots_read(layout, needs, reader) } else { Vec::new() };
        let repeat = backend.visit::<Repeating>();
        Self { layout, needs, slots, blocks: [None, None], held: [[usize::MAX; WIDEST]; 2], repeat }
    }

    /// A block with one Gaussian in every lane.
    pub fn in_every_lane<'a>(&'a mut self, set: &'a Blocks<R>, index: usize) -> Source<'a, R> {
        if self.layout.width == 1 {
            return set.block_of(index);
        }
        let block = self.blocks[0]
            .get_or_insert_with(|| Blocks::zeroed_block(self.layout, R::slots_for(self.layout, self.needs)));
        (self.repeat)(set.lane(index).values(), &self.slots, block.values_mut());
        block.first_block()
    }

    /// To be called before gathering from other sets.
    pub fn forget(&mut self) {
        self.held = [[usize::MAX; WIDEST]; 2];
    }

    /// Two blocks with one of the pairs in each lane. Spare lanes repeat the last pair.
    pub fn gather<'a>(
        &'a mut self,
        sets: [&'a Blocks<R>; 2],
        mut pairs: impl Iterator<Item = (usize, usize)>,
    ) -> [Source<'a, R>; 2] {
        let mut pair = pairs.next().unwrap_or_default();
        if self.layout.width == 1 {
            return [sets[0].block_of(pair.0), sets[1].block_of(pair.1)];
        }
        let zeros = || Blocks::zeroed_block(self.layout, R::slots_for(self.layout, self.needs));
        let blocks = self.blocks.each_mut().map(|block| block.get_or_insert_with(zeros));
        for lane in 0..self.layout.width {
            for (side, index) in [pair.0, pair.1].into_iter().enumerate() {
                if std::mem::replace(&mut self.held[side][lane], index) != index {
                    let slots = self.slots.iter().map(|&slot| slot as usize);
                    blocks[side].lane_mut(lane).copy_slots(&sets[side].lane(index), slots);
                }
            }
            pair = pairs.next().unwrap_or(pair);
        }
        blocks.map(|block| (*block).first_block())
    }
}

/// Copies the listed slots of one lane into every lane of a block.
type Repeat = fn(&[f64], &[u32], &mut [f64]);

struct Repeating;

impl Visitor for Repeating {
    type Output = Repeat;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    fn visit<V: Real, D: Dim>() -> Repeat {
        |lane, slots, block| repeat(V::zero(), lane, slots, as_lanes_mut(block))
    }
}

#[simd]
fn repeat<V: Real>(_: V, lane: &[f64], slots: &[u32], block: &mut [V]) {
    for &slot in slots {
        block[slot as usize] = V::splat(lane[slot as usize * V::WIDTH]);
    }
}
