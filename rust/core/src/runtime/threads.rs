//! How many threads a call may use, and whose.

use super::cores::Cores;

#[derive(Clone, Copy, Default)]
pub(super) struct Threads {
    /// 0 for the default.
    pub requested: usize,
    pub in_callers_pool: bool,
}

impl Threads {
    /// The most threads to use, the caller's included.
    pub fn count(self) -> usize {
        let limit = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0);
        match self.requested {
            0 if self.in_callers_pool => rayon::current_num_threads(),
            0 => limit("RAYON_NUM_THREADS")
                .or_else(|| limit("OMP_NUM_THREADS"))
                .unwrap_or(usize::MAX)
                .min(Cores::now().count),
            count if self.in_callers_pool => count.min(rayon::current_num_threads()),
            // Threads far beyond the cores only cost memory.
            count => count.min(4 * Cores::now().count + 4),
        }
    }
}
