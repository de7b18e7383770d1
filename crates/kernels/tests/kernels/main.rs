//! The kernel crate, through its public API.

mod address;
mod catalogue;
mod edges;
mod fit;
mod laws;
#[cfg(feature = "parallel")]
mod testdata;
