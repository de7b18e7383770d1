//! The hook through which a node draws another engine's numbers.
//!
//! Such a generator is sequential: a value depends on all that were drawn before it, and not on its
//! address alone. Stock tract's is in this crate, because archives that it wrote need it. The crate
//! `tract-random-compat` has PyTorch's and ONNX Runtime's.

use std::fmt::Debug;

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::{self, DynClone};

use super::{Draw, SessionSeed};

/// Another engine's way of seeding a node.
pub trait Sequential: Debug + Send + Sync {
    /// The name under which it is stored as a node's `generator`.
    fn name(&self) -> &str;

    /// The node's generator in a new or reseeded session, or `None` to use our stream.
    fn start(
        &self,
        draw: &Draw,
        seed: &SessionSeed,
    ) -> TractResult<Option<Box<dyn SequentialState>>>;
}

/// One node's generator in one session.
pub trait SequentialState: Debug + Send + DynClone {
    /// Overwrites every element of `out`, which holds zeros, with the next values of `draw`.
    /// `arguments` are the values of those of its arguments that are inputs.
    fn fill(
        &mut self,
        session: SessionId,
        draw: &Draw,
        arguments: &[TValue],
        out: &mut Tensor,
    ) -> TractResult<()>;

    /// The generator's position, for saved state.
    fn save(&self) -> Vec<u32>;

    /// Moves to a position that [`save`](Self::save) gave.
    fn load(&mut self, words: &[u32]) -> TractResult<()>;
}

dyn_clone::clone_trait_object!(SequentialState);

/// A placeholder for an engine that a file names, until `tract-random-compat` replaces it.
#[derive(Debug)]
pub(crate) struct Absent(pub(crate) String);

impl Sequential for Absent {
    fn name(&self) -> &str {
        &self.0
    }

    fn start(&self, _: &Draw, _: &SessionSeed) -> TractResult<Option<Box<dyn SequentialState>>> {
        bail!(
            "it is stored with the generator {:?}: call `tract_random_compat::restore` on the model, or set another generator",
            self.0
        )
    }
}
