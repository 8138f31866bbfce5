//! The first stage of a kernel on runs of blocks, and the list of the pairs that it leaves.

use std::ops::Range;

use super::backlog::Backlog;
use super::climb::Climb;
use super::kernel::RUN;
use crate::metric::{Paused, Stages, Summary, SummaryRoutine, ValueRoutine};
use crate::runtime::ranges;
use crate::stage::{Blocks, Layout, Record, Routine, Source, Value};

/// Roughly the room for paused iterations, which is to stay in the first-level cache.
const PAUSED_DOUBLES: usize = 4096;

/// A pair without a value yet, with the strip that awaits it and its place in that.
pub(super) struct Unsure {
    pub pair: (usize, usize),
    pub strip: usize,
    pub place: usize,
}

pub(super) struct FirstPass<R> {
    stage: FirstStage<R>,
    pub unsure: Vec<Unsure>,
}

enum FirstStage<R> {
    Values { routine: ValueRoutine<R>, scratch: Blocks<Value> },
    Pausing { routine: Routine<R, R, Paused>, scratch: Blocks<Paused>, backlog: Backlog },
    Summaries { routine: SummaryRoutine<R>, scratch: Blocks<Summary>, climb: Climb },
}

impl<R: Record> FirstPass<R> {
    pub fn new(stages: Stages<R>, layout: Layout) -> Self {
        let stage = match stages {
            // A run that begins within a block reaches into one more.
            Stages::Whole(routine) | Stages::Checked { fast: routine, .. } => {
                FirstStage::Values { routine, scratch: Blocks::unset(RUN + layout.width, layout) }
            }
            Stages::Resumable { begin, resumption } => {
                let len = (PAUSED_DOUBLES / resumption.slots + 1).next_multiple_of(layout.width);
                let scratch = Blocks::with_slots(len, layout, resumption.slots);
                FirstStage::Pausing { routine: begin, scratch, backlog: Backlog::new(resumption, layout) }
            }
            Stages::Summarised { fast, ladder, .. } => {
                let scratch = Blocks::with_slots(layout.width, layout, ladder.slots);
                FirstStage::Summaries { routine: fast, scratch, climb: Climb::new(ladder) }
            }
        };
        Self { stage, unsure: Vec::new() }
    }

    /// Fills `out`, of at most [`RUN`] pairs, from the lanes that follow the first `skipped`. `locate` says which pair
    /// stands at a place of `out`.
    #[inline]
    pub fn run(&mut self, inputs: [Source<R>; 2], skipped: usize, out: &mut [f64], locate: impl Fn(usize) -> Unsure) {
        if !self.stage.run(inputs, skipped..skipped + out.len(), out) {
            self.unsure.extend((0..out.len()).filter(|&place| !out[place].is_finite()).map(locate));
        }
    }

    /// The values of the unsure pairs, in their order, if they have only paused or been summarised.
    pub fn resume(&mut self) -> Vec<f64> {
        match &mut self.stage {
            FirstStage::Values { .. } => Vec::new(),
            FirstStage::Pausing { backlog, .. } => backlog.finish(),
            FirstStage::Summaries { climb, .. } => climb.finish(),
        }
    }

    /// Summarises again the unsure pairs that the fast stage doubted. `careful` gets at most a block of their places.
    pub fn summarise_again(&mut self, mut careful: impl FnMut(&[usize], &mut Blocks<Summary>)) {
        if let FirstStage::Summaries { scratch, climb, .. } = &mut self.stage {
            for tickets in climb.take_doubted().chunks(scratch.width()) {
                careful(tickets, scratch);
                climb.replace(scratch, tickets);
            }
        }
    }
}

impl<R: Record> FirstStage<R> {
    /// Copies the values of the `wanted` lanes to `out`. Returns false if some may not be finite.
    #[inline]
    fn run(&mut self, [first, second]: [Source<R>; 2], wanted: Range<usize>, out: &mut [f64]) -> bool {
        match self {
            Self::Values { routine, scratch } => {
                let sure = routine.repeatedly(scratch.layout.blocks_for(wanted.end), first, second, (), scratch);
                out.copy_from_slice(&scratch.values()[wanted]);
                sure
            }
            Self::Pausing { routine, scratch, backlog } => {
                let mut sure = true;
                for lanes in ranges(wanted.end, scratch.len) {
                    let (done, count) =
                        (scratch.layout.blocks_for(lanes.start), scratch.layout.blocks_for(lanes.len()));
                    sure &= routine.repeatedly(count, first.skip(done), second.skip(done), (), scratch);
                    for lane in lanes.start.max(wanted.start)..lanes.end {
                        let paused = scratch.lane(lane - lanes.start);
                        out[lane - wanted.start] = paused.get(Paused::value());
                        if !paused.get(Paused::value()).is_finite() {
                            backlog.push(&paused);
                        }
                    }
                }
                sure
            }
            Self::Summaries { routine, scratch, climb } => {
                for (block, lanes) in ranges(wanted.end, scratch.width()).enumerate() {
                    routine.once(first.skip(block), second.skip(block), (), scratch);
                    climb.push(scratch, wanted.start.saturating_sub(lanes.start)..lanes.len());
                }
                out.fill(f64::NAN);
                false
            }
        }
    }
}
