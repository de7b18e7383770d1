//! A model whose noise and recurrent state go on from request to request.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tract_nnef::tract_core::runtime::State;
use tract_random::process::generation;
use tract_random::{RandomSession, SavedState};

use crate::error::{ErrorKind, Result};
use crate::model::Model;
use crate::request::{Outputs, Request, Seed};

/// A sequence of requests to one [`Model`], each of which draws the next noise of its streams.
///
/// Threads may share a session. Its requests then take turns if their order matters: once it has a
/// seed or its state was saved, if a node has its own seed, or if state is carried. In a forked
/// process, a session without a seed takes new entropy.
pub struct Session {
    model: Model,
    /// Whether every request has to go through `current`.
    is_ordered: AtomicBool,
    current: Mutex<Current>,
}

struct Current {
    state: Box<dyn State>,
    /// The generation of the process whose entropy the streams follow, unless they were given a seed.
    entropy_of: Option<u64>,
}

impl Session {
    pub(crate) fn new(model: Model) -> Result<Session> {
        let current = Current { state: model.spawn(None)?, entropy_of: Some(generation()) };
        let has_own_seeds = model.description().random_nodes.iter().any(|node| node.seed.is_some());
        let is_ordered = (model.carries_state() || has_own_seeds).into();
        Ok(Session { model, is_ordered, current: current.into() })
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Answers the next request. One that fails leaves the session as it was.
    ///
    /// A request with a seed of its own is answered as by [`Model::run`], and leaves the session alone.
    pub fn run(&self, mut request: Request) -> Result<Outputs> {
        let has_own_seed =
            request.seed.is_some() && self.model.description().seed_input().is_none();
        // Fresh entropy is as good as the session's, as long as nobody can tell them apart.
        let need_not_wait =
            || !self.is_ordered.load(Ordering::Acquire) && self.current.try_lock().is_err();
        if has_own_seed || need_not_wait() {
            return self.model.run(request);
        }
        let inputs = self.model.take_inputs(&mut request)?;
        let mut current = self.lock()?;
        let before = current.state.clone();
        self.model
            .run_in(&mut *current.state, inputs, request)
            .inspect_err(|_| current.state = before)
    }

    /// Starts over from this seed, as a new session would. It wins over the nodes' own seeds.
    pub fn reseed(&self, seed: impl Into<Seed>) -> Result<()> {
        let state = self.model.spawn(Some(&seed.into()))?;
        *self.lock_in_order()? = Current { state, entropy_of: None };
        Ok(())
    }

    /// Starts over without a seed, and returns the one that it drew from the system. If no node has
    /// its own, [`reseed`](Self::reseed) with the result repeats the session.
    pub fn reseed_from_entropy(&self) -> Result<u64> {
        let mut state = self.model.spawn(None)?;
        let seed = self.model.attempt(ErrorKind::Request, || state.reseed_from_entropy())?;
        *self.lock_in_order()? = Current { state, entropy_of: Some(generation()) };
        Ok(seed)
    }

    /// The position of every stream. Carried recurrent state is no part of it.
    pub fn save_state(&self) -> Result<SavedState> {
        let mut current = self.lock_in_order()?;
        self.model.attempt(ErrorKind::Request, || current.state.save_state())
    }

    /// Continues from a saved position. The state of a model with other streams is refused.
    pub fn load_state(&self, saved: &SavedState) -> Result<()> {
        let mut current = self.lock_in_order()?;
        self.model.attempt(ErrorKind::Request, || current.state.load_state(saved))?;
        current.entropy_of = None;
        Ok(())
    }

    fn lock_in_order(&self) -> Result<MutexGuard<'_, Current>> {
        if !self.model.description().random_nodes.is_empty() {
            self.is_ordered.store(true, Ordering::Release);
        }
        self.lock()
    }

    fn lock(&self) -> Result<MutexGuard<'_, Current>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.entropy_of.is_some_and(|process| process != generation()) {
            self.model.attempt(ErrorKind::Request, || current.state.reseed_from_entropy())?;
            current.entropy_of = Some(generation());
        }
        Ok(current)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("model", &self.model).finish_non_exhaustive()
    }
}
