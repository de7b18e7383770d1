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

mod allocation;
mod anchors;
#[doc(hidden)]
pub mod control_flow;
mod draw;
mod dropout;
pub mod engine;
mod facts;
#[doc(hidden)]
pub mod files;
mod fill;
mod graph;
mod interface;

pub mod nnef;
mod ops;
#[cfg(feature = "pulse")]
mod pulse;
mod run_counter;
mod session;
mod tensor;
pub mod transforms;
mod types;

pub use control_flow::{Branch, If, Loop};
pub use draw::{Argument, Draw, Order, Seed};
pub use dropout::KeepProbability;
pub use graph::{StreamInfo, shared_seeds, streams};
pub use interface::{input_names, output_names, set_output_names};
pub use nnef::{WithTractRandom, tract_random_registry};
pub use ops::{Random, RandomFrom, RandomLike};
pub use session::{Noise, RandomSession, SavedState, SavedStream, SpawnSeeded, check_batch_axes};
pub use tensor::{RandomTensor, parameter};
pub use tract_nnef;
pub use tract_random_engine::limit::{
    DEFAULT_MAX_TENSOR_BYTES, check_shape, max_tensor_bytes, set_max_tensor_bytes,
};
pub use tract_random_kernels as kernels;
pub use tract_random_kernels::{Generator, distributions};
pub use types::{datum_type, dtype};

/// The extension traits.
pub mod prelude {
    pub use crate::{RandomSession, RandomTensor, SpawnSeeded, WithTractRandom};
}

/// Tells tract-pulse, if this crate is built with it, about ops that a model is about to get.
#[doc(hidden)]
pub fn register_pulsifiers() {
    // If tract-pulse refuses, the first draw reports it.
    #[cfg(feature = "pulse")]
    let _ = pulse::register();
}
