//! The `tract_engine_*` primitives of NNEF, and writers for what tract's own NNEF would lose.

mod dims;
mod overrides;
mod primitives;
mod readers;
mod sealed;
pub mod standard;
pub mod tokens;

use tract_nnef::internal::*;

pub use dims::{is_plain, spell, spell_all};
pub use overrides::register_overrides;
pub use primitives::register_primitives;
pub use readers::register_readers;
pub use sealed::register_sealed;

const PREFIX: &str = "tract_engine_";

/// The registry that writes and reads this crate's ops.
pub fn registry() -> Registry {
    let mut registry = Registry::new("tract_engine")
        .with_doc("Extension `tract_engine` adds shapes that are known only at run time, and ops that tract lacks.");
    register_primitives(&mut registry);
    primitives::register_dumpers(&mut registry);
    registry
}

/// The values that a node's inputs have in the document.
pub fn inputs(ast: &IntoAst, node: &TypedNode) -> Vec<Arc<RValue>> {
    node.inputs.iter().map(|input| ast.mapping[input].clone()).collect()
}
