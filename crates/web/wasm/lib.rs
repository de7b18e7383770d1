//! The wasm module of the npm package. The package's API and its docs are in `../src`.
//!
//! A refusal is thrown as a string, and leaves the module sound. Anything else that is thrown is a panic
//! or a trap, after which the package discards the module's instance.
#![cfg(target_arch = "wasm32")]

mod sampling;
mod session;
mod tensors;

use tract_random_runtime::internal::{Failure, error_of_panic, set_max_tensor_bytes, with_remedy};
use tract_random_runtime::{Error, Remedy};
use wasm_bindgen::prelude::*;

/// A wasm module has 4 GiB in all, and no single block of half that.
const MAX_TENSOR_BYTES: u64 = 1 << 30;

#[wasm_bindgen(start)]
#[allow(unsafe_code)]
fn start() {
    unsafe extern "C" {
        fn __wasm_call_ctors();
    }
    // tract registers its kernels in constructors. Unless the module calls them itself, the linker
    // makes every exported function call them first.
    // SAFETY: the linker defines this function, and nothing has run yet.
    unsafe { __wasm_call_ctors() };
    set_max_tensor_bytes(MAX_TENSOR_BYTES);
    std::panic::set_hook(Box::new(|panic| {
        let error = error_of_panic(panic.payload_as_str().unwrap_or("no reason given"));
        wasm_bindgen::throw_str(&refusal(error))
    }));
}

/// A problem, with its remedy in terms of the package's options.
fn worded(problem: &str, remedy: Option<&Remedy>) -> String {
    let advice = |remedy: &Remedy| match remedy {
        // Here the limit is fixed.
        Remedy::RaiseLimit => None,
        Remedy::SetSymbol(_) => Some(format!("{remedy}, with freeDimensionOverrides")),
        other => Some(other.to_string()),
    };
    with_remedy(problem, remedy.and_then(advice))
}

/// An error as the string that is thrown.
fn refusal(error: impl Into<anyhow::Error>) -> String {
    let error = error.into();
    match (error.downcast_ref::<Error>(), error.downcast_ref::<Failure>()) {
        (Some(of_model), _) => worded(of_model.problem(), of_model.remedy()),
        (_, Some(of_sample)) => worded(&of_sample.problem, of_sample.remedy.as_ref()),
        _ => format!("{error:#}"),
    }
}
