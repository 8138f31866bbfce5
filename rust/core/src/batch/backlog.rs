//! Iterations that paused so as not to hold up their vector. They wait here until they fill a vector of their own.

use crate::metric::{Resumption, WAITING};
use crate::prepared::copy_lane;
use crate::runtime::checkpoint;
use crate::simd::{Pooled, WIDEST};

pub(super) struct Backlog {
    resumption: Resumption,
    width: usize,
    queues: [Option<Queue>; Resumption::QUEUES],
    /// One for each pair that was pushed, in that order.
    answers: Vec<f64>,
}

struct Queue {
    block: Pooled<f64>,
    spare: Pooled<f64>,
    /// The place in the answers of each lane that is in use.
    tickets: [Option<usize>; WIDEST],
}

impl Backlog {
    pub fn new(resumption: Resumption, width: usize) -> Self {
        Self { resumption, width, queues: Default::default(), answers: Vec::new() }
    }

    /// Takes a lane that has no finite value yet from a block that the fast stage wrote.
    pub fn push(&mut self, block: &[f64], lane: usize) {
        let (width, slots, ticket) = (self.width, self.resumption.slots, self.answers.len());
        self.answers.push(block[lane]);
        let Some(number) = (block[WAITING * width + lane] as usize).checked_sub(1) else { return };
        let queue = self.queues[number].get_or_insert_with(|| Queue::new(block));
        let free = loop {
            match queue.tickets[..width].iter().position(Option::is_none) {
                Some(free) => break free,
                None => queue.advance(&self.resumption, false, width, &mut self.answers),
            }
        };
        copy_lane((block, lane), (&mut queue.block, free), width, 0..slots);
        queue.tickets[free] = Some(ticket);
    }

    /// The values of all that were pushed since the last call.
    pub fn finish(&mut self) -> Vec<f64> {
        for queue in self.queues.iter_mut().flatten().filter(|queue| queue.tickets.iter().any(Option::is_some)) {
            queue.advance(&self.resumption, true, self.width, &mut self.answers);
        }
        std::mem::take(&mut self.answers)
    }
}

impl Queue {
    fn new(example: &[f64]) -> Self {
        let [mut block, spare] = [example.len(); 2].map(Pooled::doubles);
        block.fill(0.0);
        Self { block, spare, tickets: [None; WIDEST] }
    }

    fn advance(&mut self, resumption: &Resumption, to_the_end: bool, width: usize, answers: &mut [f64]) {
        checkpoint();
        resumption.routine.once(to_the_end, [&self.block, &[]], &mut self.spare);
        std::mem::swap(&mut self.block, &mut self.spare);
        for (lane, ticket) in self.tickets[..width].iter_mut().enumerate() {
            if let Some(ticket) = ticket.take_if(|_| self.block[WAITING * width + lane] == 0.0) {
                answers[ticket] = self.block[lane];
            }
        }
    }
}
