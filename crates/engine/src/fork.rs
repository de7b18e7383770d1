//! Keeps a forked process usable.
//!
//! The child of a `fork` has one thread, and a lock that another thread held stays locked there for
//! good. tract takes locks while it runs, and so do our sessions. So a fork waits until the threads
//! that are inside [`undisturbed`] have come to a [`pause`], where they hold none.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

/// The forks that have led to this process.
static GENERATION: AtomicU64 = AtomicU64::new(0);
/// The forks that are under way.
static FORKING: AtomicUsize = AtomicUsize::new(0);
/// The threads that a fork waits for.
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// The threads that are helping a request. A child has none of them.
#[cfg(any(unix, feature = "threads"))]
pub(crate) static HELPERS: AtomicUsize = AtomicUsize::new(0);
const POLL: Duration = Duration::from_micros(100);

thread_local! {
    /// Whether this thread counts in `BUSY`. A fork handler takes no arguments, and must know that.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// A number that changes in the child of a `fork`. It costs no system call, unlike the process id.
pub fn generation() -> u64 {
    watch();
    GENERATION.load(Relaxed)
}

/// The threads that are inside [`undisturbed`], as each request is.
#[cfg(feature = "threads")]
pub(crate) fn busy_threads() -> usize {
    BUSY.load(Relaxed)
}

/// Does `work`, which may take locks, while no other thread forks.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_BUSY.set(false);
            BUSY.fetch_sub(1, SeqCst);
        }
    }

    if IS_BUSY.replace(true) {
        return work();
    }
    watch();
    BUSY.fetch_add(1, SeqCst);
    let _leave = Leave;
    pause();
    work()
}

/// Lets a waiting fork go ahead. The caller must hold no lock.
pub fn pause() {
    while FORKING.load(SeqCst) > 0 && IS_BUSY.get() {
        BUSY.fetch_sub(1, SeqCst);
        while FORKING.load(SeqCst) > 0 {
            std::thread::sleep(POLL);
        }
        BUSY.fetch_add(1, SeqCst);
    }
}

#[cfg(not(unix))]
fn watch() {}

#[cfg(unix)]
#[allow(unsafe_code)]
fn watch() {
    /// A thread that takes longer is inside a large op, or waits for something that the forking
    /// thread holds, such as Python's GIL. In neither case does it hold a lock that the child needs.
    const LONGEST_WAIT: Duration = Duration::from_millis(250);

    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        let start = std::time::Instant::now();
        while BUSY.load(SeqCst) > usize::from(IS_BUSY.get()) && start.elapsed() < LONGEST_WAIT {
            std::thread::sleep(POLL);
        }
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        BUSY.store(IS_BUSY.get().into(), SeqCst);
        FORKING.store(0, SeqCst);
        HELPERS.store(0, SeqCst);
    }

    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the child's handler only writes atomics, which the child of a threaded process may do.
        let status = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        assert_eq!(status, 0, "out of memory for a fork handler");
    });
}
