//! An ONNX importer for tract that types a graph in one forward pass.
//!
//! tract's own importer solves for all shapes at once, and refuses a graph where it cannot prove
//! two symbolic dimensions equal. This one turns each node into typed ops as soon as its inputs are
//! typed, under two rules:
//!
//! 1. Integers stay integers. What is known of their values symbolically is kept beside them.
//! 2. A dimension that cannot be derived gets a new symbol, and one that cannot be proved equal to
//!    another is checked when the model runs.
//!
//! This crate is internal to `tract-random-onnx`, which pins its version exactly. Its API may change
//! in any release.

mod application;
mod attributes;
mod axis_names;
mod builder;
mod call;
mod converters;
mod delegate;
mod external;
mod functions;
mod graph;
mod load;
mod lowered;
mod origin;
mod proto;
mod refusal;
mod rules;
mod streamed;
mod symbolic;
mod tensor;
#[cfg(test)]
mod testing;

pub use attributes::refuse_unread;
pub use builder::{Body, Builder, Extent, input_symbols};
pub use converters::{is_registered, refuse_calls, register};
pub use external::GivenFiles;
pub use functions::inline_functions;
pub use graph::Graph;
pub use load::{Parsed, parse};
pub use lowered::{Lowering, lowered};
pub use origin::Origin;
pub use proto::{declared_rank, subgraphs, subgraphs_mut};
pub use refusal::{Unsupported, advised};

use tract_onnx::tract_hir::internal::*;

/// An op, and the names of further values that it takes as inputs.
pub type Converted = TractResult<(Box<dyn InferenceOp>, Vec<String>)>;
