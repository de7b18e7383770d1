//! The hook through which a node draws another engine's numbers.
//!
//! Such a generator is sequential: a value depends on all that were drawn before it, and not on its
//! address alone.
//! Stock tract's is here, because archives that it wrote need it. The crate `tract-random-compat`
//! has PyTorch's and ONNX Runtime's.

mod stock;

use std::fmt::Debug;

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::{self, DynClone};

pub use crate::evaluate::SessionSeed;
pub use stock::{StockTract, f16_below};

use crate::draw::Draw;

/// Another engine's way of seeding a node.
pub trait Engine: Debug + Send + Sync {
    /// The name under which it is stored as a node's `generator`.
    fn name(&self) -> &str;

    /// The node's generator in a new or reseeded session, or `None` to use our stream.
    fn start(&self, draw: &Draw, seed: &SessionSeed) -> TractResult<Option<Box<dyn EngineState>>>;
}

/// One node's generator in one session.
pub trait EngineState: Debug + Send + DynClone {
    /// Overwrites every element of `out`, which holds zeros, with the next values of `draw`.
    fn fill(&mut self, session: SessionId, draw: &Draw, out: &mut Tensor) -> TractResult<()>;

    /// [`fill`](Self::fill), with the values of the draw's arguments that are inputs.
    fn fill_from(
        &mut self,
        session: SessionId,
        draw: &Draw,
        _arguments: &[TValue],
        out: &mut Tensor,
    ) -> TractResult<()> {
        self.fill(session, draw, out)
    }

    /// The generator's position, for saved state.
    fn save(&self) -> Vec<u32>;

    /// Moves to a position that [`save`](Self::save) gave.
    fn load(&mut self, words: &[u32]) -> TractResult<()>;
}
dyn_clone::clone_trait_object!(EngineState);

/// The two laws that other engines draw.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "the fields are the distributions' parameters")]
pub enum BasicLaw {
    /// Uniform on [`low`, `high`).
    Uniform { low: f64, high: f64 },
    /// Normal.
    Normal { mean: f64, std: f64 },
}

impl BasicLaw {
    /// The law of a uniform or normal draw with constant arguments.
    pub fn of(draw: &Draw) -> Option<BasicLaw> {
        let [first, second] = draw
            .constants()?
            .try_into()
            .ok()
            .map(|pair: [_; 2]| pair.map(|number| number.to_f64()))?;
        match draw.distribution().name() {
            "uniform" => Some(BasicLaw::Uniform { low: first, high: second }),
            "normal" => Some(BasicLaw::Normal { mean: first, std: second }),
            _ => None,
        }
    }
}

/// A placeholder for an engine that a file names, until `tract-random-compat` replaces it.
#[derive(Debug)]
pub(crate) struct Absent(pub(crate) String);

impl Engine for Absent {
    fn name(&self) -> &str {
        &self.0
    }

    fn start(&self, _: &Draw, _: &SessionSeed) -> TractResult<Option<Box<dyn EngineState>>> {
        bail!(
            "it is stored with the generator {:?}: call `tract_random_compat::restore` on the model, or set another generator",
            self.0
        )
    }
}
