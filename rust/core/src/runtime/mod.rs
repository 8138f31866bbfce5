//! Threads, progress and interruption.
//!
//! A public call opens a job with [`Runtime::run`]. Code below it reaches the job through the thread, so that no
//! kernel has to pass it along. An interruption or a failed allocation unwinds to `run`, which returns it as an error.

mod parallel;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub(crate) use parallel::{for_each, map, ranges, task_len};

use crate::{Error, Result};

const REPORT_EVERY: Duration = Duration::from_millis(50);

/// How far a call has come, in units of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The work done.
    pub done: u64,
    /// The work foreseen so far. An iteration that converges early ends below it.
    pub total: u64,
}

type Observer = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// How a batch call runs: on how many threads, and who watches it. Results do not depend on either.
///
/// ```
/// use std::ops::ControlFlow;
///
/// let runtime = gaussgeo::Runtime::new().threads(2).observe(|progress| {
///     eprintln!("{} of {}", progress.done, progress.total);
///     ControlFlow::Continue(())
/// });
/// ```
#[derive(Clone, Default)]
pub struct Runtime {
    threads: usize,
    observer: Option<Observer>,
}

impl fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Runtime").field("threads", &self.thread_count()).finish_non_exhaustive()
    }
}

impl Runtime {
    /// Uses every core that the process may use, capped by `RAYON_NUM_THREADS`, else by `OMP_NUM_THREADS`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses at most this many threads, the caller's included. 0 restores the default.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `observer` on the calling thread about every 50 ms. If it breaks, the call returns
    /// [`Error::Interrupted`]. Stopping unwinds the stack, so it does not suit `panic = "abort"`.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The most threads that a call will use.
    pub fn thread_count(&self) -> usize {
        thread_count(self.threads)
    }

    /// Runs `work` as a job. Inside a running job it becomes a part of that one.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if SEAT.with_borrow(Option::is_some) {
            return work();
        }
        let job = Arc::new(Job { threads: self.threads, ..Job::default() });
        let seat = Seat { job, observer: self.observer.clone(), reported: Cell::new(None), in_task: Cell::new(false) };
        seat.occupy(work)
    }
}

fn thread_count(requested: usize) -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    let limit = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0);
    match requested {
        0 => limit("RAYON_NUM_THREADS").or_else(|| limit("OMP_NUM_THREADS")).unwrap_or(usize::MAX).min(*CORES),
        // Threads far beyond the cores only cost memory.
        count => count.min(4 * *CORES + 4),
    }
}

/// What the threads of one call share.
#[derive(Default)]
struct Job {
    threads: usize,
    stopped: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

/// One thread's part in a job. Only the caller's seat has the observer.
struct Seat {
    job: Arc<Job>,
    observer: Option<Observer>,
    reported: Cell<Option<Instant>>,
    in_task: Cell<bool>,
}

thread_local! {
    static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

impl Seat {
    fn occupy<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        SEAT.set(Some(self));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        SEAT.set(None);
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

/// Ends the running job with an error, without the noise of a panic.
pub(crate) fn abandon(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// Reports progress when that is due, and says whether the job has been stopped.
fn poll() -> bool {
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
}

/// Announces more work.
pub(crate) fn foresee(units: usize) {
    SEAT.with_borrow(|seat| seat.as_ref().map(|seat| seat.job.total.fetch_add(units as u64, Relaxed)));
}

/// Records work that was announced as done.
pub(crate) fn advance(units: usize) {
    SEAT.with_borrow(|seat| seat.as_ref().map(|seat| seat.job.done.fetch_add(units as u64, Relaxed)));
}
