//! A model whose noise and recurrent state go on from request to request.
//!
//! A request runs outside the session's lock, on a state that it has taken out, and leaves a copy
//! behind. So saving or seeding never waits, and a request that fails has changed nothing.

use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use tract_nnef::internal::*;
use tract_nnef::tract_core::runtime::State;
use tract_random::internal::{HoldsStreams, renew_entropy};
use tract_random::{RandomSession, SavedState};
use tract_random_engine::controls::Controls;
use tract_random_engine::fork;

use crate::error::{ErrorKind, Result, attempt};
use crate::model::Model;
use crate::request::{Outputs, Request, Seed};

/// A sequence of requests to one [`Model`], each of which draws the next noise of its streams.
///
/// Threads may share a session. Its requests then take turns if their order matters: once it has a
/// seed or its state was saved, if a node has its own seed, or if state is carried. In a forked
/// process, a session without a seed takes new entropy.
pub struct Session {
    model: Model,
    current: Mutex<Current>,
    turn_ended: Condvar,
}

struct Current {
    /// The state after the last request that has ended.
    state: Box<dyn State>,
    /// Whether the streams follow the system's entropy, and not a seed or a saved state.
    follows_entropy: bool,
    /// Whether every request has to wait for its turn.
    is_ordered: bool,
    /// The number of the request that is running, and its thread. Seeding or loading clears it, and
    /// that request then no longer counts.
    turn: Option<(u64, ThreadId)>,
    requests: u64,
    waiting: usize,
    /// The generation of the process that last used the session.
    process: u64,
}

/// A request that has been answered, and that counts only once it is committed.
#[must_use]
pub struct Turn<'s> {
    session: &'s Session,
    /// Its number and the state that it has left, unless it left the session alone.
    taken: Option<(u64, Box<dyn State>)>,
}

impl Turn<'_> {
    /// Moves the session past the request.
    pub fn commit(mut self) {
        self.end(true);
    }

    fn end(&mut self, counts: bool) {
        let Some((number, mut state)) = self.taken.take() else { return };
        fork::undisturbed(|| {
            let mut current = self.session.current.lock().unwrap_or_else(PoisonError::into_inner);
            if current.turn.take_if(|(running, _)| *running == number).is_some() && counts {
                std::mem::swap(&mut current.state, &mut state);
            }
            if current.waiting > 0 {
                self.session.turn_ended.notify_all();
            }
            drop((current, state));
        });
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.end(false);
    }
}

impl Model {
    /// Starts a session, whose noise comes from the system's entropy until it is seeded.
    pub fn session(&self) -> Result<Session> {
        Session::new(self.clone())
    }
}

impl Session {
    fn new(model: Model) -> Result<Session> {
        let has_own_seeds = model.description().random_nodes.iter().any(|node| node.seed.is_some());
        let current = Current {
            state: model.spawn(None)?,
            follows_entropy: true,
            is_ordered: model.carries_state() || has_own_seeds,
            turn: None,
            requests: 0,
            waiting: 0,
            process: fork::generation(),
        };
        Ok(Session { model, current: current.into(), turn_ended: Condvar::new() })
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Answers the next request. One that fails leaves the session as it was.
    ///
    /// A request with a seed of its own is answered as by [`Model::run`], and leaves the session alone.
    pub fn run(&self, request: Request) -> Result<Outputs> {
        let (outputs, turn) = self.run_uncommitted(request)?;
        turn.commit();
        Ok(outputs)
    }

    /// [`run`](Self::run), for a caller that may still fail before it hands the outputs on.
    pub(crate) fn run_uncommitted(&self, mut request: Request) -> Result<(Outputs, Turn<'_>)> {
        let has_own_seed =
            request.seed.is_some() && self.model.description().seed_input().is_none();
        let mut turn = Turn { session: self, taken: None };
        if !has_own_seed {
            let wait =
                || self.take_turn(&Controls { stop: request.stop.clone(), ..Controls::default() });
            turn.taken = attempt(ErrorKind::Request, wait)?;
        }
        let outputs = match &mut turn.taken {
            Some((_, state)) => {
                let inputs = self.model.take_inputs(&mut request)?;
                self.model.run_in(&mut **state, inputs, request)?
            }
            None => self.model.run(request)?,
        };
        Ok((outputs, turn))
    }

    /// Waits for the running request. If nobody can tell the order of the two, it gives `None` at
    /// once, since fresh entropy is then as good as the session's.
    fn take_turn(&self, controls: &Controls) -> TractResult<Option<(u64, Box<dyn State>)>> {
        const BETWEEN_CHECKS: Duration = Duration::from_millis(5);
        let thread = std::thread::current().id();
        loop {
            let mut current = self.lock()?;
            let Some((_, running)) = current.turn else {
                current.requests += 1;
                current.turn = Some((current.requests, thread));
                // The request gets the original, because tract keeps buffers for it.
                let copy = current.state.clone();
                return Ok(Some((current.requests, std::mem::replace(&mut current.state, copy))));
            };
            rule_if!(current.is_ordered);
            ensure!(
                running != thread,
                "this thread is in the middle of a request to the session, and the next would wait for it forever"
            );
            current.waiting += 1;
            let woken = self.turn_ended.wait_timeout(current, BETWEEN_CHECKS);
            woken.unwrap_or_else(PoisonError::into_inner).0.waiting -= 1;
            controls.check_stop()?;
        }
    }

    /// Starts over from this seed, as a new session would. It wins over the nodes' own seeds.
    pub fn reseed(&self, seed: impl Into<Seed>) -> Result<()> {
        let state = self.model.spawn(Some(&seed.into()))?;
        self.in_order(|current| {
            (current.state, current.follows_entropy, current.turn) = (state, false, None);
            Ok(())
        })
    }

    /// Starts over without a seed, and returns the one that it drew from the system. If no node has
    /// its own, [`reseed`](Self::reseed) with the result repeats the session.
    pub fn reseed_from_entropy(&self) -> Result<u64> {
        let mut state = self.model.spawn(None)?;
        self.in_order(|current| {
            let seed = state.reseed_from_entropy()?;
            (current.state, current.follows_entropy, current.turn) = (state, true, None);
            Ok(seed)
        })
    }

    /// The position of every stream, before any request that is still running. Carried recurrent
    /// state is no part of it.
    pub fn save_state(&self) -> Result<SavedState> {
        self.in_order(|current| current.state.save_state())
    }

    /// Continues from a saved position. The state of a model with other streams is refused.
    pub fn load_state(&self, saved: &SavedState) -> Result<()> {
        self.in_order(|current| {
            current.state.load_state(saved)?;
            (current.follows_entropy, current.turn) = (false, None);
            Ok(())
        })
    }

    /// Does something after which the order of the requests can be seen.
    fn in_order<T>(&self, work: impl FnOnce(&mut Current) -> TractResult<T>) -> Result<T> {
        attempt(ErrorKind::Request, || {
            let mut current = self.lock()?;
            current.is_ordered |= !self.model.description().random_nodes.is_empty();
            work(&mut current)
        })
    }

    fn lock(&self) -> TractResult<MutexGuard<'_, Current>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.process != fork::generation() {
            // A request that another thread was running has stayed behind in the parent.
            current.turn.take_if(|(_, running)| *running != std::thread::current().id());
            if current.follows_entropy {
                renew_entropy(current.state.simple_state()?)?;
                current.turn = None;
            }
            (current.waiting, current.process) = (0, fork::generation());
        }
        Ok(current)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("model", &self.model).finish_non_exhaustive()
    }
}
