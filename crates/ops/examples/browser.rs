//! Runs an NNEF model in WebAssembly, where there are no files: `.ci/portability` builds it for
//! `wasm32-unknown-unknown` and calls the exported function.

use tract_nnef::ast::{ProtoModel, parse::parse_document};
use tract_nnef::internal::*;
use tract_random::prelude::*;

const GRAPH: &str = r#"
    version 1.0;
    extension tract_registry tract_random;
    graph noise() -> (y) {
        rate = tract_random_gamma(alpha = 2.0, scale = 20.0, shape = [8, 100]);
        count = tract_random_poisson(rate, datum_type = "f32", generator = "xoshiro");
        y = tract_random_normal(mean = count, time_axis = 1);
    }
"#;

fn noise(seed: u64) -> TractResult<TValue> {
    // For an archive, use `model_for_read` on its bytes.
    let proto = ProtoModel {
        doc: parse_document(GRAPH)?,
        tensors: HashMap::new(),
        quantization: None,
        resources: HashMap::new(),
    };
    let model = tract_nnef::nnef().with_tract_random().model_for_proto_model(&proto)?;
    Ok(model.into_optimized()?.into_runnable()?.spawn_seeded(seed)?.run(tvec![])?.remove(0))
}

/// A checksum of the noise for this seed, or 0 on an error.
#[allow(unsafe_code)]
// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
pub extern "C" fn noise_checksum(seed: u32) -> u32 {
    noise(seed.into()).map_or(0, |noise| {
        noise
            .as_bytes()
            .iter()
            .fold(1, |sum: u32, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()) % 0x7fff_ffff)
    })
}

fn main() {
    println!("{}", noise_checksum(42));
}
