//! What tract lacks or gets wrong outside random ops: typed ops, their NNEF primitives, and the
//! rewrites that make a model fast.
//!
//! This crate is internal to `tract-random`, which pins its version exactly. Its Rust API may change
//! in any release. Its NNEF primitives are stable, and are described in `docs/importer.md`.

pub mod dims;

pub mod errors;
pub mod fast;
pub mod fork;
pub mod graph;
pub mod kernels;
pub mod limit;
mod mended;
pub mod nnef;
pub mod ops;
pub mod recurrence;
pub mod rewrites;
mod room;
pub mod schedule;
pub mod sealed;
pub mod sequence;
pub mod stock;
pub mod stop;
