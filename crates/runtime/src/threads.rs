//! The threads of one model.

use std::sync::{Mutex, PoisonError};

use tract_linalg::multithread::Executor;
use tract_nnef::internal::*;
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

fn executor(count: usize) -> TractResult<Executor> {
    match count {
        1 => Ok(Executor::SingleThread),
        #[cfg(feature = "threads")]
        _ => Ok(Executor::multithread(count)),
        #[cfg(not(feature = "threads"))]
        _ => bail!("this build has no threads, so it cannot use {count}"),
    }
}
