//! What tract lacks or gets wrong outside random ops: typed ops, and their NNEF primitives.
//!
//! This crate is internal to `tract-random`, which pins its version exactly. Its Rust API may change
//! in any release. Its NNEF primitives are stable, and are described in `docs/importer.md`.

pub mod dims;
pub mod edges;
pub mod errors;
pub mod fast;
pub mod guards;
pub mod kernels;
pub mod limit;
pub mod nnef;
pub mod ops;
pub mod recurrence;
pub mod schedule;
pub mod sequence;
pub mod stock;
pub mod stop;
pub mod trial;
