//! What the caller of one run decides: the limit on its tensors, when it is to stop, and whether it is timed.

use std::fmt;

use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::profile::Recording;

/// Says whether the run is to end.
pub type Condition = Arc<dyn Fn() -> bool + Send + Sync>;

/// The controls of a run. Ops find them in tract's [`EvalContext`], and hand them on to their bodies.
#[derive(Clone, Default)]
pub struct Controls {
    /// Without one, the limit is that of the process.
    pub limit: Option<Limit>,
    /// It is asked before each node.
    pub stop: Option<Condition>,
    /// Where each node's time goes.
    pub recording: Option<Arc<Recording>>,
}

impl Controls {
    /// Those of the run that an op is evaluated in, unless its caller gave none.
    pub fn of<'c>(ctx: &EvalContext<'c>) -> Option<&'c Controls> {
        ctx.shared?.get()
    }

    /// Makes them hold for the session's next runs.
    pub fn install(self, session: &mut TypedSimpleState) {
        *session.turn_state.shared.entry::<Controls>().or_default() = self;
    }

    /// Fails with [`Stopped`] if the run is to end. The caller must hold no lock.
    pub fn check_stop(&self) -> TractResult<()> {
        crate::fork::pause();
        ensure!(self.stop.as_ref().is_none_or(|is_to_end| !is_to_end()), Stopped);
        Ok(())
    }
}

impl Limit {
    /// The limit of the run that an op is evaluated in.
    pub fn of(ctx: &EvalContext) -> Limit {
        Controls::of(ctx).and_then(|controls| controls.limit).unwrap_or_else(Limit::current)
    }
}

/// The error of a run that was ended.
#[derive(Debug)]
pub struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request was stopped")
    }
}

impl std::error::Error for Stopped {}
