//! Splits an op among the threads of tract's executor.

#[cfg(feature = "threads")]
mod helpers;

use std::ops::Range;

pub(crate) use tract_linalg::multithread::current_executor_threads as threads;
use tract_nnef::internal::*;

/// The multiplications from which on a second thread pays: about 10 microseconds of them.
pub(crate) const SHARED_FROM: usize = 1 << 19;

/// Splits `0..tasks` among the threads, if this many multiplications are worth it.
pub(crate) fn share(
    tasks: usize,
    multiplications: usize,
    work: impl Fn(Range<usize>) -> TractResult<()> + Sync,
) -> TractResult<()> {
    if tasks < 2 || multiplications < SHARED_FROM {
        return work(0..tasks);
    }
    #[cfg(feature = "threads")]
    if let tract_linalg::multithread::Executor::MultiThread(pool) =
        tract_linalg::multithread::current_tract_executor()
    {
        return helpers::share(&pool, tasks, multiplications, &work);
    }
    work(0..tasks)
}
