//! Copying prepared Gaussians into the lanes of scratch blocks. Only the slots that a stage reads are copied.

use crate::prepared::{Needs, Normal, Preparer};
use crate::simd::{Backend, Dim, Real, Visitor, WIDEST, as_lanes_mut, simd};
use crate::stage::{Blocks, Layout, Source};

pub(crate) struct Gatherer {
    layout: Layout,
    needs: Needs,
    slots: Vec<u32>,
    /// They start as zeros on first use, because those above the diagonals are never copied.
    blocks: [Option<Blocks<Normal>>; 2],
    /// Which Gaussian each lane holds already.
    held: [[usize; WIDEST]; 2],
    repeat: Repeat,
}

impl Gatherer {
    pub fn for_first_stage(preparer: &Preparer) -> Self {
        let Preparer { backend, layout, needs, .. } = *preparer;
        if needs != Needs::Covariance {
            return Self::for_any_stage(backend, needs);
        }
        // A first stage that reads Σ reads no more of the factors than the diagonal of L⁻¹.
        let diagonal = (0..layout.dim).map(|i| Normal::inverse().slot(layout, i, i));
        Self::new(backend, needs, Normal::covariance().slots(layout).chain(diagonal))
    }

    pub fn for_any_stage(backend: Backend, needs: Needs) -> Self {
        let layout = Layout::new(backend);
        let matrices: &[_] = match needs {
            Needs::Factor => &[Normal::factor()],
            Needs::Inverse => &[Normal::factor(), Normal::inverse()],
            Needs::Covariance => &[Normal::factor(), Normal::inverse(), Normal::covariance()],
        };
        Self::new(backend, needs, matrices.iter().flat_map(|matrix| matrix.slots(layout)))
    }

    fn new(backend: Backend, needs: Needs, matrices: impl Iterator<Item = usize>) -> Self {
        let layout = Layout::new(backend);
        let mut slots = Vec::new();
        // The dense back end reads records where they are.
        if layout.width > 1 {
            let others = [Normal::mean(), Normal::half_log_det(), Normal::trace()];
            others
                .iter()
                .flat_map(|field| field.slots(layout))
                .chain(matrices)
                .for_each(|slot| slots.push(slot as u32));
        }
        Self {
            layout,
            needs,
            slots,
            blocks: [None, None],
            held: [[usize::MAX; WIDEST]; 2],
            repeat: backend.visit::<Repeating>(),
        }
    }

    /// A block with one Gaussian in every lane.
    pub fn in_every_lane<'a>(&'a mut self, set: &'a Blocks<Normal>, index: usize) -> Source<'a, Normal> {
        if self.layout.width == 1 {
            return set.block_of(index);
        }
        let block =
            self.blocks[0].get_or_insert_with(|| Blocks::zeroed_block(self.layout, self.needs.slots(self.layout)));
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
        sets: [&'a Blocks<Normal>; 2],
        mut pairs: impl Iterator<Item = (usize, usize)>,
    ) -> [Source<'a, Normal>; 2] {
        let mut pair = pairs.next().unwrap_or_default();
        if self.layout.width == 1 {
            return [sets[0].block_of(pair.0), sets[1].block_of(pair.1)];
        }
        let zeros = || Blocks::zeroed_block(self.layout, self.needs.slots(self.layout));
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
