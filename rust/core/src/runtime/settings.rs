//! The settings that a caller passes to each batch call.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::job::{Observer, Progress, SEAT, Seat};
use super::threads::Threads;
use crate::Result;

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
    threads: Threads,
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
        Self { threads: Threads { requested: threads, ..self.threads }, ..self }
    }

    /// Shares the work with the rayon pool that the caller is in, else with the global one, and starts no thread.
    ///
    /// ```
    /// use gaussgeo::{Gaussians, Metric, Runtime, pdist};
    ///
    /// let batch = Gaussians::new(1, &[0.0, 3.0], &[1.0])?;
    /// let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    /// let distances = pool.install(|| pdist(&batch, Metric::Wasserstein, &Runtime::new().in_current_pool()))?;
    /// assert_eq!(distances, [3.0]);
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    #[must_use]
    pub fn in_current_pool(self) -> Self {
        Self { threads: Threads { in_callers_pool: true, ..self.threads }, ..self }
    }

    /// Calls `observer` on the calling thread about every 50 ms. If it breaks, the call returns
    /// [`Error::Interrupted`](crate::Error::Interrupted). Under `panic = "abort"` it prints that and aborts instead.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The most threads that a call will use.
    pub fn thread_count(&self) -> usize {
        self.threads.count()
    }

    /// Runs `work` as a job. Inside a running job it becomes a part of that one.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if SEAT.with_borrow(Option::is_some) {
            return work();
        }
        Seat::of_caller(self.threads, self.observer.clone()).occupy(work)
    }
}
