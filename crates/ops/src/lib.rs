//! Random ops for [tract](https://github.com/sonos/tract), seeded per session.
//!
//! ```
//! use tract_nnef::prelude::*;
//! use tract_random::prelude::*;
//! use tract_random::{Draw, Random};
//!
//! let mut model = TypedModel::default();
//! let draw = Draw::new("noise", "normal", [("std", 0.1.into())])?;
//! let noise = Random::new(draw, [2, 3]).wire(&mut model, "noise", &[])?;
//! model.select_output_outlets(&[noise])?;
//!
//! let plan = model.into_optimized()?.into_runnable()?;
//! assert_eq!(plan.spawn_seeded(42)?.run(tvec![])?, plan.spawn_seeded(42)?.run(tvec![])?);
//! # TractResult::Ok(())
//! ```
//!
//! Models come from NNEF through [`WithTractRandom`], or from ONNX through the crate
//! `tract-random-onnx`.

mod control_flow;
mod draw;
mod evaluate;
mod files;
mod habits;
mod model;
pub mod nnef;
mod ops;
mod runtime;
mod sealing;
mod session;
mod stock_generator;
mod tensor;
pub mod transforms;

pub use draw::{Argument, Draw, Seed};
pub use habits::names::{input_names, output_names};
pub use model::{StreamInfo, streams};
pub use nnef::WithTractRandom;
pub use ops::{Random, RandomFrom, RandomLike};
pub use session::{Noise, RandomSession, SavedState, SpawnSeeded};
pub use tensor::{RandomTensor, parameter};
pub use tract_nnef;
pub use tract_random_engine::limit::set_max_tensor_bytes;
pub use tract_random_kernels as kernels;
pub use tract_random_kernels::{Generator, distributions};

/// The extension traits.
pub mod prelude {
    pub use crate::{RandomSession, RandomTensor, SpawnSeeded, WithTractRandom};
}

/// What the other crates of tract-random need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::control_flow::{
        Branch, If, Loop, bodies_mut, carry_nothing, mark_scanned, mentioned_symbols, set_carry,
        subgraphs,
    };
    pub use crate::draw::{
        BasicLaw, DrawInternals, OnnxOp, Order, Provenance, SeedUse, Sequential, SequentialState,
        SessionSeed,
    };
    pub use crate::files::{
        Format, Staged, exit_without_temporaries, extension, read_text, refuse_overwriting, resolve,
    };
    pub use crate::habits::declutter::simplify_draws;
    pub use crate::habits::names::set_output_names;
    pub use crate::model::rows::{find_batch_axes, find_batch_axes_in};
    pub use crate::model::{shared_seeds, takes_seed_input};
    pub use crate::ops::{KeepProbability, register_pulsifiers};
    pub use crate::runtime::RandomRuntime;
    pub use crate::sealing::seal_from;
    pub use crate::session::{HoldsStreams, renew_entropy, restarts_by_seed, set_noise, set_steps};
    pub use crate::stock_generator::{StockTract, f16_below};
    pub use crate::tensor::{datum_type, dtype};
    pub use crate::transforms::no_noise::allow_runs_without_noise;
}
