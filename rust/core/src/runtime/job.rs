//! A running call, as the code within it reaches it through its thread.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::threads::Threads;
use crate::error::abandon;
use crate::{Error, Result, memory};

pub(super) const REPORT_EVERY: Duration = Duration::from_millis(50);

/// How far a call has come, in units of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The work done.
    pub done: u64,
    /// The work foreseen so far. An iteration that converges early ends below it.
    pub total: u64,
}

pub(super) type Observer = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// What the threads of one call share.
#[derive(Default)]
pub(super) struct Job {
    pub threads: Threads,
    pub stopped: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

/// One thread's part in a job. Only the caller's seat has the observer.
pub(super) struct Seat {
    pub job: Arc<Job>,
    observer: Option<Observer>,
    reported: Cell<Option<Instant>>,
    /// Tasks within a task stay on their thread.
    pub in_task: Cell<bool>,
}

thread_local! {
    pub(super) static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

impl Seat {
    /// The seat of the thread that opens a job.
    pub fn of_caller(threads: Threads, observer: Option<Observer>) -> Self {
        let job = Arc::new(Job { threads, ..Job::default() });
        Self { job, observer, reported: Cell::new(None), in_task: Cell::new(false) }
    }

    pub fn of_helper(job: Arc<Job>) -> Self {
        Self { job, observer: None, reported: Cell::new(None), in_task: Cell::new(true) }
    }

    pub fn occupy<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        memory::restock();
        SEAT.set(Some(self));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        SEAT.set(None);
        memory::restock();
        outcome.unwrap_or_else(|payload| Err(*payload.downcast().unwrap_or_else(|other| resume_unwind(other))))
    }

    fn report_if_due(&self) {
        let Some(observer) = &self.observer else { return };
        let now = Instant::now();
        match self.reported.get() {
            Some(last) if now - last < REPORT_EVERY => return,
            None => {}
            Some(_) => {
                let (done, total) = (self.job.done.load(Relaxed), self.job.total.load(Relaxed));
                if !self.job.stopped.load(Relaxed) && observer(Progress { done: done.min(total), total }).is_break() {
                    self.job.stopped.store(true, Relaxed);
                }
            }
        }
        self.reported.set(Some(Instant::now()));
    }
}

/// Reports progress when that is due, and says whether the job has been stopped.
pub(super) fn poll() -> bool {
    // The seat is vacated meanwhile, so that calls made by the observer are jobs of their own.
    let Some(seat) = SEAT.take() else { return false };
    seat.report_if_due();
    let stopped = seat.job.stopped.load(Relaxed);
    SEAT.set(Some(seat));
    stopped
}

/// A place where the job may end. Any loop that can run for many milliseconds passes one.
#[inline(never)]
pub(crate) fn checkpoint() {
    if poll() {
        abandon(Error::Interrupted);
    }
    memory::require_reserve();
}

/// Announces more work.
pub(crate) fn foresee(units: usize) {
    SEAT.with_borrow(|seat| seat.as_ref().map(|seat| seat.job.total.fetch_add(units as u64, Relaxed)));
}

/// Records work that was announced as done.
pub(crate) fn advance(units: usize) {
    SEAT.with_borrow(|seat| seat.as_ref().map(|seat| seat.job.done.fetch_add(units as u64, Relaxed)));
}
