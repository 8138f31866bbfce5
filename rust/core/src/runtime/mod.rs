//! Threads, progress and interruption.
//!
//! A public call opens a job with [`Runtime::run`]. Code below it reaches the job through the thread, so that no
//! kernel has to pass it along. An interruption or a failed allocation unwinds to `run`, which returns it as an error.

mod cores;
mod job;
mod parallel;
mod settings;
mod threads;

pub use job::Progress;
pub(crate) use job::{advance, checkpoint, foresee};
pub(crate) use parallel::{MANY_JOBS, for_each, map, map_jobs, ranges, task_len};
pub use settings::Runtime;
