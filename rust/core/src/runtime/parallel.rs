//! Shares the tasks of a job between the calling thread and a rayon pool.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::cores::Cores;
use super::job::{Job, REPORT_EVERY, SEAT, Seat, checkpoint, poll};
use crate::{Error, Result, memory};
use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;

/// Long enough to be worth waking a thread for, and short enough to balance the load.
const TASK_NANOSECONDS: f64 = 1e5;

/// A thread's stack, and what it allocates as it starts.
const THREAD_BYTES: usize = 4 << 20;

/// How many items make a task, if each takes about `nanoseconds`.
pub(crate) fn task_len(nanoseconds: f64) -> usize {
    (TASK_NANOSECONDS / nanoseconds).ceil() as usize
}

/// `0..len` in pieces of `step`.
pub(crate) fn ranges(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}

/// Each calling thread has its own pool, so that no call queues behind another's and no lock is held across a fork.
struct Pool {
    process: u32,
    /// Threads keep the affinity that they were started with.
    cores: Cores,
    threads: Option<ThreadPool>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A forked child inherits the pool but not its threads, and must not touch their locks.
        if self.process != std::process::id() {
            std::mem::forget(self.threads.take());
        }
    }
}

thread_local! {
    static POOL: Cell<Option<Pool>> = const { Cell::new(None) };
}

impl Pool {
    /// A pool of at least `size` threads, or of none if they cannot be started.
    fn take(size: usize) -> Self {
        let process = std::process::id();
        let cores = Cores::now();
        let fits = |pool: &Self| {
            pool.process == process
                && pool.cores == cores
                && pool.threads.as_ref().is_some_and(|threads| threads.current_num_threads() >= size)
        };
        POOL.take().filter(fits).unwrap_or_else(|| Self {
            process,
            cores,
            threads: memory::with_room(size * THREAD_BYTES, || start(size)).flatten(),
        })
    }
}

/// The C library aborts if a thread cannot have its thread-local data, so each takes that while there is room.
fn start(size: usize) -> Option<ThreadPool> {
    let (sender, started) = channel();
    let builder = ThreadPoolBuilder::new().num_threads(size).thread_name(|i| format!("gaussgeo-{i}"));
    // Unoptimised, the inlined kernels take more than a thread's usual 2 MB.
    const DEBUG_STACK_BYTES: usize = 16 << 20;
    let builder = if cfg!(debug_assertions) { builder.stack_size(DEBUG_STACK_BYTES) } else { builder };
    let builder = builder.start_handler(move |_| {
        SEAT.set(None);
        let _ = sender.send(());
    });
    let threads = builder.build().ok()?;
    started.iter().take(size).for_each(drop);
    Some(threads)
}

/// Runs every task. If several fail, the error is that of the earliest, whatever the number of threads.
pub(crate) fn for_each<T: Send>(
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let mut tasks = tasks.fuse();
    let Some(first) = tasks.next() else { return Ok(()) };
    let Some(second) = tasks.next() else {
        checkpoint();
        return work(first);
    };
    let most_tasks = tasks.size_hint().1.map_or(usize::MAX, |left| left.saturating_add(2));
    let queue = Mutex::new(([first, second].into_iter().chain(tasks).enumerate(), None::<(usize, Error)>));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    share(most_tasks, &|| {
        loop {
            checkpoint();
            let mut queue = lock();
            let Some((position, task)) = queue.0.next().filter(|_| queue.1.is_none()) else { return };
            drop(queue);
            if let Err(error) = work(task) {
                let failure = &mut lock().1;
                if failure.as_ref().is_none_or(|(earliest, _)| position < *earliest) {
                    *failure = Some((position, error));
                }
            }
        }
    })?;
    lock().1.take().map_or(Ok(()), |(_, error)| Err(error))
}

/// The result of every task, in order.
pub(crate) fn map<T: Send, R: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = memory::collect((0..tasks.len()).map(|_| None));
    for_each(tasks.zip(&mut results), |(task, result)| work(task).map(|value| *result = Some(value)))?;
    Ok(memory::collect(results.into_iter().flatten()))
}

/// From this many jobs on, the threads share the jobs instead of the work within each.
pub(crate) const MANY_JOBS: usize = 16;

/// [`map`], for jobs that can use the threads themselves.
pub(crate) fn map_jobs<T: Send, R: Send>(
    jobs: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if jobs.len() < MANY_JOBS { jobs.map(work).collect() } else { map(jobs, work) }
}

/// Runs `drain` on the caller and on as many helpers as the job allows. Tasks within a task stay on their thread.
fn share(most_threads: usize, drain: &(dyn Fn() + Sync)) -> Result<()> {
    let job = SEAT.with_borrow(|seat| seat.as_ref().filter(|seat| !seat.in_task.get()).map(|seat| seat.job.clone()));
    let helpers = job.as_ref().map_or(0, |job| job.threads.count().min(most_threads) - 1);
    let Some(job) = job.filter(|_| helpers > 0) else {
        drain();
        return Ok(());
    };
    let crew = Crew { job, helpers, drain, reports: Mutex::new(None) };
    let (unwound, seat) = if crew.job.threads.in_callers_pool {
        rayon::in_place_scope(|scope| crew.lead(scope))
    } else {
        let pool = Pool::take(helpers);
        let Some(threads) = &pool.threads else { return share(1, drain) };
        let outcome = threads.in_place_scope(|scope| crew.lead(scope));
        POOL.set(Some(pool));
        outcome
    };
    SEAT.set(seat);
    // A thread that only obeyed the stop says less than the one that caused it.
    match unwound.into_iter().min_by_key(|payload| payload.downcast_ref() == Some(&Error::Interrupted)) {
        Some(payload) => resume_unwind(payload),
        None if poll() => Err(Error::Interrupted),
        None => Ok(()),
    }
}

/// What a thread unwound with.
type Payload = Box<dyn Any + Send>;

/// The threads that drain one queue of tasks.
struct Crew<'a> {
    job: Arc<Job>,
    helpers: usize,
    drain: &'a (dyn Fn() + Sync),
    /// Each helper holds a copy while it works. It is gone once the queue is empty, so that the caller never waits
    /// for a helper that a busy pool has not started.
    reports: Mutex<Option<Sender<Payload>>>,
}

impl Crew<'_> {
    fn reports(&self) -> MutexGuard<'_, Option<Sender<Payload>>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn drain_or_stop_all(&self) -> Option<Payload> {
        catch_unwind(AssertUnwindSafe(self.drain)).inspect_err(|_| self.job.stopped.store(true, Relaxed)).err()
    }

    fn help(&self) {
        let Some(sender) = self.reports().clone() else { return };
        SEAT.set(Some(Seat::of_helper(self.job.clone())));
        if let Some(payload) = self.drain_or_stop_all() {
            let _ = sender.send(payload);
        }
        SEAT.set(None);
    }

    /// It also returns the caller's seat, vacated: as the scope ends, a thread of the pool may take up other calls.
    fn lead<'scope>(&'scope self, scope: &Scope<'scope>) -> (Vec<Payload>, Option<Seat>) {
        let set_in_task = |value| SEAT.with_borrow(|seat| seat.as_ref().map(|seat| seat.in_task.set(value)));
        let (sender, receiver) = channel();
        *self.reports() = Some(sender);
        (0..self.helpers).for_each(|_| scope.spawn(|_| self.help()));
        set_in_task(true);
        let mut unwound = Vec::from_iter(self.drain_or_stop_all());
        set_in_task(false);
        *self.reports() = None;
        // The last tasks are usually about to end, and a sleeping caller would be slow to wake.
        let patience = Instant::now() + Duration::from_nanos(2 * TASK_NANOSECONDS as u64);
        loop {
            match receiver.recv_timeout(if Instant::now() < patience { Duration::ZERO } else { REPORT_EVERY }) {
                Ok(payload) => unwound.push(payload),
                Err(RecvTimeoutError::Timeout) => drop(poll()),
                Err(RecvTimeoutError::Disconnected) => return (unwound, SEAT.take()),
            }
        }
    }
}
