//! Tells a forked process from its parent. It is no part of the API.

use std::sync::atomic::{AtomicU64, Ordering};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// A number that changes in the child of a `fork`. It costs no system call, unlike the process id.
pub fn generation() -> u64 {
    #[cfg(unix)]
    count_forks();
    FORKS.load(Ordering::Relaxed)
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handler only adds to an atomic, which the child of a threaded process may do.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(status, 0, "out of memory for a fork handler");
    });
}
