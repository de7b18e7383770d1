//! Runs ONNX and NNEF models with random ops on [tract](https://github.com/sonos/tract), with inputs
//! and outputs by name and a seed per request.
//!
//! ```no_run
//! use tract_random_runtime::{Model, Request, Tensor};
//!
//! let model = Model::load("onnx-models/vae.onnx")?;
//! let request = Request::new().input("x", Tensor::zero::<f32>(&[1, 6])?);
//! assert_eq!(model.run(request.clone().seed(42))?, model.run(request.seed(42))?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Model`] answers each request alone, and a [`Session`] goes on from one to the next. Threads may
//! share both. A panic inside tract becomes an [`Error`], where the target can unwind.
//!
//! | Feature | |
//! |---|---|
//! | `onnx` (default) | reads ONNX; without it, NNEF alone |
//! | `threads` (default) | lets [`Options::threads`] be more than 1 |
//! | `getrandom-js` | entropy from Web Crypto, on `wasm32-unknown-unknown` |

mod description;
mod error;
mod files;
mod graph;
mod inputs;
#[doc(hidden)]
pub mod internal;
mod model;
#[cfg(feature = "onnx")]
mod onnx;
mod options;
mod profile;
mod reading;
mod request;
mod sampling;
mod session;
mod source;
mod threads;
mod tokens;

pub use description::{Description, RandomNode, TensorInfo};
pub use error::{Error, ErrorKind, Result, Warning, WarningKind};
pub use graph::{convert, convert_for_stock, describe};
pub use model::Model;
pub use options::Options;
pub use profile::Profile;
pub use request::{Outputs, Request, Seed, Step};
pub use session::Session;
pub use source::Source;
pub use tokens::{Token, TokenSettings, sample_tokens};
pub use tract_nnef::prelude::{DatumType, Tensor};
pub use tract_random::SavedState;
pub use tract_random::transforms::SeedInput;
pub use tract_random_engine::errors::{Dim, FailedNode, Remedy};

/// The Rust examples of the manual. They are tested here, where every crate is within reach.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/api.md")]
#[doc = include_str!("../../../docs/runtime.md")]
#[doc = include_str!("../../../docs/models.md")]
#[doc = include_str!("../../../docs/seeds.md")]
#[doc = include_str!("../../../docs/serving.md")]
#[doc = include_str!("../../../docs/distributions.md")]
#[doc = include_str!("../../../docs/onnx-nnef.md")]
#[doc = include_str!("../../../docs/engines.md")]
#[doc = include_str!("../../../docs/importer.md")]
struct Manual;
