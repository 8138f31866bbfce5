//! Requests to the system for whole pages. Only Linux is asked; it is where address space is capped.
#![allow(unsafe_code)]

/// Address space that counts against the process's cap, and takes no physical memory.
pub(super) struct Pages {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    address: usize,
    pub bytes: usize,
}

#[cfg(target_os = "linux")]
impl Pages {
    pub fn claim(bytes: usize) -> Option<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping, at an address of the system's choice, touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { address: start.expose_provenance(), bytes })
    }
}

#[cfg(target_os = "linux")]
impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `claim` mapped this range, and nothing points into it.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}

#[cfg(not(target_os = "linux"))]
impl Pages {
    pub fn claim(bytes: usize) -> Option<Self> {
        Some(Self { address: 0, bytes })
    }
}

/// Grows the main thread's stack to what the kernels need. Unlike the others, it is mapped only as it is used, and
/// when a cap leaves no room for that, the process dies.
pub(super) fn grow_main_stack() {
    #[cfg(target_os = "linux")]
    {
        /// Fisher-Rao goes deepest: about 200 kB with AVX2, and vectors may be twice as wide.
        const DEPTH: usize = 1 << 20;

        #[inline(never)]
        fn descend() {
            std::hint::black_box(&mut [0_u8; DEPTH]);
        }

        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: these calls only read the process's state, and `limit` is there to be written.
        let is_main = unsafe {
            libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
            libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid())
        };
        // The caller's own frames need room too.
        if is_main && limit.rlim_cur >= 4 * DEPTH as libc::rlim_t {
            descend();
        }
    }
}

/// Asks for huge pages, as NumPy does: first touching small ones takes longer than the cheap kernels do.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(super) fn prefer_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(values) >= 1 << 22 {
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(1 << 16);
        // SAFETY: the range lies within `values`, and this advice changes no content.
        unsafe {
            libc::madvise(start.add(skipped).cast(), (size_of_val(values) - skipped) & !0xffff, libc::MADV_HUGEPAGE)
        };
    }
}
