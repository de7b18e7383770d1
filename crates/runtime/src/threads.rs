//! The threads of a model: its own, or those that all models of the process share.

use std::sync::{Mutex, OnceLock, PoisonError};

use tract_linalg::multithread::Executor;
use tract_nnef::internal::*;
use tract_random_engine::errors::guarded;
use tract_random_engine::fork::generation;

const MOST: usize = 1024;

pub(crate) struct Threads {
    count: usize,
    /// The pool, and the generation of the process that started it.
    pool: Mutex<(Executor, u64)>,
}

impl Threads {
    pub(crate) fn start(count: usize) -> TractResult<Threads> {
        ensure!(
            (1..=MOST).contains(&count),
            "the threads must number from 1 to {MOST}, not {count}"
        );
        Ok(Threads { count, pool: Mutex::new((executor(count)?, generation())) })
    }

    /// One for each physical core that the process may use. If they cannot be started, there is just the caller's.
    pub(crate) fn shared() -> TractResult<Arc<Threads>> {
        static SHARED: OnceLock<Arc<Threads>> = OnceLock::new();
        let alone = Threads::start(1)?;
        Ok(SHARED
            .get_or_init(|| guarded(|| Threads::start(cores())).unwrap_or(alone).into())
            .clone())
    }

    /// The executor for a run in this process.
    pub(crate) fn executor(&self) -> TractResult<Executor> {
        if self.count == 1 {
            return Ok(Executor::SingleThread);
        }
        let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        if pool.1 != generation() {
            // A forked process has none of its parent's threads, and must not touch their locks.
            #[cfg_attr(not(feature = "threads"), allow(clippy::forget_non_drop))]
            std::mem::forget(std::mem::replace(&mut *pool, (executor(self.count)?, generation())));
        }
        Ok(pool.0.clone())
    }
}

#[cfg(feature = "threads")]
fn cores() -> usize {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(num_cpus::get_physical())
        .min(MOST)
}

#[cfg(not(feature = "threads"))]
fn cores() -> usize {
    1
}

fn executor(count: usize) -> TractResult<Executor> {
    match count {
        1 => Ok(Executor::SingleThread),
        #[cfg(feature = "threads")]
        _ => Ok(Executor::multithread(count)),
        #[cfg(not(feature = "threads"))]
        _ => bail!("this build has no threads, so it cannot use {count}"),
    }
}
