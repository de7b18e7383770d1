//! The `tract_random_*` primitives of NNEF, and reading and writing models that hold them.

mod archive;
mod bodies;
mod call;
mod control_flow;
mod document;
mod draws;
mod folder;
mod limits;
mod literals;
mod locate;
mod names;
mod options;
mod stock;
mod streams;
mod text;

use tract_nnef::internal::*;

pub use archive::{load, load_bytes, save};

use crate::control_flow::{If, Loop};
use crate::habits::run_counter::RunCounter;
use crate::ops::{KeepProbability, Random, RandomFrom, RandomLike, register_pulsifiers};

const REGISTRY: &str = "tract_random";

/// The id of the registry that every file enables.
const ALWAYS_ENABLED: &str = "tract_nnef";

/// Adds tract-random to an NNEF framework, before or after any other extension.
///
/// The framework then reads and writes our primitives, and reads stock tract's `tract_onnx_random`
/// and `tract_onnx_multinomial` as our ops.
pub trait WithTractRandom: Sized {
    /// Adds it in place.
    fn enable_tract_random(&mut self);

    /// Adds it and returns the framework.
    #[must_use]
    fn with_tract_random(mut self) -> Self {
        self.enable_tract_random();
        self
    }
}

impl WithTractRandom for Nnef {
    fn enable_tract_random(&mut self) {
        register_pulsifiers();
        // For writing, the first registry that knows an op wins, and for reading the last.
        let mut writers = Registry::new(ALWAYS_ENABLED);
        control_flow::register_overrides(&mut writers);
        tract_random_engine::nnef::register_overrides(&mut writers);
        self.registries.insert(0, writers);
        self.resource_loaders.insert(0, document::GraphLoader.into_boxed());

        let mut readers = Registry::new(ALWAYS_ENABLED);
        register_primitives(&mut readers);
        tract_random_engine::nnef::register_primitives(&mut readers);
        tract_random_engine::nnef::register_readers(self, &mut readers);
        stock::register(&mut readers);
        document::register(&mut readers);
        self.registries.extend([
            tract_random_registry(),
            tract_random_engine::nnef::registry(),
            readers,
        ]);
    }
}

/// The registry of our primitives. [`WithTractRandom`] adds it, along with what nested bodies,
/// run-time shapes and stock tract's archives need.
fn tract_random_registry() -> Registry {
    let mut registry = Registry::new(REGISTRY)
        .with_doc("Extension `tract_random` adds random ops that are seeded per session.");
    register_primitives(&mut registry);
    tract_random_engine::nnef::register_sealed(&mut registry);
    registry.register_dumper(|ast, node, op: &Random| draws::dump(ast, node, op.draw()));
    registry.register_dumper(|ast, node, op: &RandomLike| draws::dump(ast, node, op.draw()));
    registry.register_dumper(|ast, node, op: &RandomFrom| draws::dump(ast, node, op.draw()));
    registry.register_dumper::<If>(control_flow::dump_if);
    registry.register_dumper::<Loop>(control_flow::dump_loop);
    registry.register_dumper(|ast, node, _: &KeepProbability| {
        Ok(Some(invocation(
            "tract_random_keep_probability",
            &tract_random_engine::nnef::inputs(ast, node),
            &[],
        )))
    });
    registry.register_dumper(|_, _, _: &RunCounter| {
        Ok(Some(invocation("tract_random_run_counter", &[], &[])))
    });
    registry
}

fn register_primitives(registry: &mut Registry) {
    let output = [("output", TypeName::Scalar.tensor())];
    draws::register(registry);
    control_flow::register(registry);
    let inputs = [
        TypeName::Scalar.tensor().named("ratio"),
        TypeName::Logical.tensor().named("training_mode").default(true),
    ];
    registry.register_primitive(
        "tract_random_keep_probability",
        &inputs,
        &output,
        |builder, invocation| {
            let inputs = [
                invocation.named_arg_as(builder, "ratio")?,
                invocation.named_arg_as(builder, "training_mode")?,
            ];
            builder.wire(KeepProbability, &inputs)
        },
    );
    registry.register_primitive("tract_random_run_counter", &[], &output, |builder, _| {
        builder.wire(RunCounter, &[])
    });
}
