//! Lets the caller end a run that takes too long.

use std::cell::RefCell;
use std::fmt;

use tract_nnef::internal::*;

/// Says whether the run is to end.
pub type Condition = Arc<dyn Fn() -> bool + Send + Sync>;

thread_local!(static CONDITION: RefCell<Option<Condition>> = const { RefCell::new(None) });

/// The error of a run that was ended.
#[derive(Debug)]
pub struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request was stopped")
    }
}

impl std::error::Error for Stopped {}

/// Does `work` with [`check`] asking this condition. The work must not unwind.
pub fn with_condition<T>(condition: Option<Condition>, work: impl FnOnce() -> T) -> T {
    let outer = CONDITION.replace(condition);
    let result = work();
    CONDITION.set(outer);
    result
}

/// Fails with [`Stopped`] if this thread's run is to end. The caller must hold no lock.
pub fn check() -> TractResult<()> {
    crate::fork::pause();
    // The condition is cloned out, because it may run a model itself: a signal handler can.
    match CONDITION.with_borrow(Clone::clone).is_some_and(|is_to_end| is_to_end()) {
        true => Err(Stopped.into()),
        false => Ok(()),
    }
}
