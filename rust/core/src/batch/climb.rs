//! Summaries on their way up a [`Ladder`]. They wait at each rung until they fill a vector.

use std::ops::Range;

use crate::metric::{Attempt, Ladder, RungRoutine, Summary};
use crate::runtime::checkpoint;
use crate::stage::{Blocks, Lane, Layout, Source};

pub(super) struct Climb {
    ladder: Ladder,
    /// Each is made on first use.
    rungs: Vec<Option<Box<Rung>>>,
    /// One for each ticket that has been issued. It is NaN until the pair has a value.
    answers: Vec<f64>,
    /// The tickets whose summaries were not to be trusted.
    doubted: Vec<usize>,
}

struct Rung {
    routine: RungRoutine,
    /// Zeros, but for the summaries that wait.
    queue: Blocks<Summary>,
    tickets: Vec<usize>,
    attempts: Blocks<Attempt>,
}

impl Climb {
    pub fn new(ladder: Ladder) -> Self {
        let rungs = (0..=ladder.sizes.len()).map(|_| None).collect();
        Self { ladder, rungs, answers: Vec::new(), doubted: Vec::new() }
    }

    /// Takes the chosen lanes of a block, and gives them the next tickets.
    pub fn push(&mut self, block: &Blocks<Summary>, lanes: Range<usize>) {
        let tickets = self.answers.len()..self.answers.len() + lanes.len();
        self.answers.resize(tickets.end, f64::NAN);
        let statuses = block.lanes(Summary::status());
        if lanes.len() == self.rung(0).queue.width() && statuses.iter().all(|status| status.is_finite()) {
            return self.with_rung(0, |climb, rung| climb.run(0, rung.routine, block, tickets, &mut rung.attempts));
        }
        for (lane, ticket) in lanes.zip(tickets) {
            if statuses[lane].is_finite() {
                self.enqueue(0, &block.lane(lane), 0.0, ticket);
            } else {
                self.doubted.push(ticket);
            }
        }
    }

    pub fn take_doubted(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.doubted)
    }

    /// Takes better summaries for tickets that were doubted, one in each lane.
    pub fn replace(&mut self, block: &Blocks<Summary>, tickets: &[usize]) {
        for (lane, (&ticket, &status)) in tickets.iter().zip(block.lanes(Summary::status())).enumerate() {
            if status.is_finite() {
                self.enqueue(0, &block.lane(lane), 0.0, ticket);
            } else {
                self.answers[ticket] = status;
            }
        }
    }

    /// The values of all that were pushed since the last call.
    pub fn finish(&mut self) -> Vec<f64> {
        for number in 0..self.rungs.len() {
            if self.rungs[number].as_ref().is_some_and(|rung| !rung.tickets.is_empty()) {
                self.flush(number);
            }
        }
        std::mem::take(&mut self.answers)
    }

    fn rung(&mut self, number: usize) -> &mut Rung {
        self.rungs[number].get_or_insert_with(|| {
            let backend = self.ladder.backend_of(number);
            let layout = Layout::new(backend);
            Box::new(Rung {
                routine: (self.ladder.routine)(backend),
                queue: Blocks::zeroed_block(layout, self.ladder.slots),
                tickets: Vec::with_capacity(layout.width),
                attempts: Blocks::unset(layout.width, layout),
            })
        })
    }

    /// Lends out a rung that has been made. The work may reach only those above it.
    fn with_rung(&mut self, number: usize, work: impl FnOnce(&mut Self, &mut Rung)) {
        let mut rung = self.rungs[number].take().expect("no summary climbs down");
        work(self, &mut rung);
        self.rungs[number] = Some(rung);
    }

    fn enqueue(&mut self, number: usize, summary: &Lane<Summary, &[f64]>, note: f64, ticket: usize) {
        let rung = self.rung(number);
        let mut lane = rung.queue.lane_mut(rung.tickets.len());
        lane.copy_from(summary);
        lane.set(Summary::status(), note);
        rung.tickets.push(ticket);
        if rung.tickets.len() == rung.queue.width() {
            self.flush(number);
        }
    }

    fn flush(&mut self, number: usize) {
        checkpoint();
        self.with_rung(number, |climb, rung| {
            climb.run(number, rung.routine, &rung.queue, rung.tickets.drain(..), &mut rung.attempts);
            rung.queue.values_mut().fill(0.0);
        });
    }

    fn run(
        &mut self,
        number: usize,
        routine: RungRoutine,
        block: &Blocks<Summary>,
        tickets: impl Iterator<Item = usize>,
        attempts: &mut Blocks<Attempt>,
    ) {
        let sizes = self.ladder.sizes;
        routine.once(block.first_block(), Source::NONE, self.ladder.backend.dim, attempts);
        for (lane, ticket) in tickets.enumerate() {
            let value = attempts.lanes(Attempt::value())[lane];
            if value.is_finite() || number == sizes.len() {
                self.answers[ticket] = value;
            } else {
                let needed = attempts.lanes(Attempt::needed())[lane];
                let next = sizes.partition_point(|&size| (size as f64) < needed).max(number + 1);
                self.enqueue(next, &block.lane(lane), attempts.lanes(Attempt::note())[lane], ticket);
            }
        }
    }
}
