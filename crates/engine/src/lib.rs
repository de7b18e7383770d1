//! What tract lacks or gets wrong outside random ops: typed ops, their NNEF primitives, and the
//! rewrites that make a model fast.
//!
//! This crate is internal to `tract-random`, which pins its version exactly. Its Rust API may change
//! in any release. Its NNEF primitives are stable, and are described in `docs/importer.md`.

pub mod computations;
pub mod controls;
mod convolution;
mod copies;
mod curves;
pub mod dims;
mod dot;
pub mod errors;
mod fast;
pub mod fork;
mod fourier;
mod gemm;
pub mod graph;
pub mod limit;
mod mended;
pub mod nnef;
pub mod ops;
mod output;
mod product;
pub mod profile;
pub mod recurrence;
pub mod rewrites;
mod room;
pub mod schedule;
pub mod sealed;
pub mod sealing;
mod simd;
pub mod stock;
mod team;
pub mod tensors;
mod transpose;
mod walk;
