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

#[doc(hidden)]
pub mod control_flow;
mod draw;
pub mod engine;
mod evaluate;
#[doc(hidden)]
pub mod files;
mod habits;
mod model;
pub mod nnef;
mod ops;

mod runtime;
mod sealing;
mod session;
mod tensor;
pub mod transforms;

pub use control_flow::{Branch, If, Loop};
#[doc(hidden)]
pub use draw::SeedUse;
pub use draw::{Argument, Draw, Order, Seed};
#[doc(hidden)]
pub use habits::declutter::simplify_draws;
pub use habits::names::{input_names, output_names, set_output_names};
#[doc(hidden)]
pub use model::rows::{find_batch_axes, find_batch_axes_in};
#[doc(hidden)]
pub use model::takes_seed_input;
pub use model::{StreamInfo, shared_seeds, streams};
pub use nnef::{WithTractRandom, tract_random_registry};
#[doc(hidden)]
pub use ops::register_pulsifiers;
pub use ops::{KeepProbability, Random, RandomFrom, RandomLike};
#[doc(hidden)]
pub use runtime::RandomRuntime;
#[doc(hidden)]
pub use sealing::seal_from;
pub use session::{Noise, RandomSession, SavedState, SavedStream, SpawnSeeded};
#[doc(hidden)]
pub use session::{renew_entropy, set_noise};
pub use tensor::{RandomTensor, datum_type, dtype, parameter};
pub use tract_nnef;
pub use tract_random_engine::limit::{
    DEFAULT_MAX_TENSOR_BYTES, check_shape, max_tensor_bytes, set_max_tensor_bytes,
};
pub use tract_random_kernels as kernels;
pub use tract_random_kernels::{Generator, distributions};

/// The extension traits.
pub mod prelude {
    pub use crate::{RandomSession, RandomTensor, SpawnSeeded, WithTractRandom};
}
