//! Iterations that paused so as not to hold up their vector. They wait here until they fill a vector of their own.

use crate::metric::{Paused, Resumption};
use crate::runtime::checkpoint;
use crate::simd::WIDEST;
use crate::stage::{Blocks, Lane, Layout, Source};

pub(super) struct Backlog {
    resumption: Resumption,
    layout: Layout,
    queues: [Option<Box<Queue>>; Resumption::QUEUES],
    /// One for each pair that was pushed, in that order.
    answers: Vec<f64>,
}

struct Queue {
    block: Blocks<Paused>,
    spare: Blocks<Paused>,
    /// The place in the answers of each lane that is in use.
    tickets: [Option<usize>; WIDEST],
}

impl Backlog {
    pub fn new(resumption: Resumption, layout: Layout) -> Self {
        Self { resumption, layout, queues: Default::default(), answers: Vec::new() }
    }

    /// Takes an iteration that has no finite value yet.
    pub fn push(&mut self, paused: &Lane<Paused, &[f64]>) {
        let ticket = self.answers.len();
        self.answers.push(paused.get(Paused::value()));
        let Some(number) = (paused.get(Paused::queue()) as usize).checked_sub(1) else { return };
        let queue = self.queues[number].get_or_insert_with(|| Box::new(Queue::new(self.layout, self.resumption.slots)));
        let free = loop {
            match queue.tickets[..self.layout.width].iter().position(Option::is_none) {
                Some(free) => break free,
                None => queue.advance(&self.resumption, false, &mut self.answers),
            }
        };
        queue.block.lane_mut(free).copy_from(paused);
        queue.tickets[free] = Some(ticket);
    }

    /// The values of all that were pushed since the last call.
    pub fn finish(&mut self) -> Vec<f64> {
        for queue in self.queues.iter_mut().flatten().filter(|queue| queue.tickets.iter().any(Option::is_some)) {
            queue.advance(&self.resumption, true, &mut self.answers);
        }
        std::mem::take(&mut self.answers)
    }
}

impl Queue {
    fn new(layout: Layout, slots: usize) -> Self {
        let spare = Blocks::with_slots(layout.width, layout, slots);
        Self { block: Blocks::zeroed_block(layout, slots), spare, tickets: [None; WIDEST] }
    }

    fn advance(&mut self, resumption: &Resumption, to_the_end: bool, answers: &mut [f64]) {
        checkpoint();
        resumption.routine.once(self.block.first_block(), Source::NONE, to_the_end, &mut self.spare);
        std::mem::swap(&mut self.block, &mut self.spare);
        let lanes = self.block.lanes(Paused::queue()).iter().zip(self.block.lanes(Paused::value()));
        for (ticket, (&queue, &value)) in self.tickets.iter_mut().zip(lanes) {
            if let Some(ticket) = ticket.take_if(|_| queue == 0.0) {
                answers[ticket] = value;
            }
        }
    }
}
