//! The kernel crate, through its public API.

mod address;
mod catalogue;
mod edges;
mod fit;
mod laws;
mod noiseless;
mod numpy_laws;
mod reference;
#[cfg(feature = "parallel")]
mod testdata;
mod vector_laws;
mod vectors;
