//! Finds the statement at which tract has failed to read a graph. tract says that only in the text
//! of its wrappers, so the graph is read a second time, one statement after the other.

use tract_nnef::ast::{LValue, ProtoModel};
use tract_nnef::internal::*;
use tract_random_engine::errors::{AcrossTract, Failure, guarded};

use super::document::is_added;

/// tract's model for a document. An error names the statement that caused it.
pub(super) fn model_or_blame(nnef: &Nnef, proto: &ProtoModel) -> TractResult<TypedModel> {
    guarded(|| nnef.model_for_proto_model(proto)).without_wrappers().map_err(|error| {
        let failure = Failure::of(error);
        match failing_statement(nnef, proto, &failure.problem) {
            Some(node) => failure.at(node, [], None),
            None => failure.into(),
        }
    })
}

/// The name that the first failing statement assigns, and its op, if it has this problem.
fn failing_statement<'p>(
    nnef: &Nnef,
    proto: &'p ProtoModel,
    problem: &str,
) -> Option<[&'p str; 2]> {
    let mut builder = ModelBuilder::new(nnef, proto, TypedModel::default());
    for (kind, name) in proto.doc.extension.iter().map(|(kind, name)| (&*kind.0, name.trim())) {
        let is_named = |registry: &&Registry| {
            registry.aliases.iter().chain([&registry.id]).any(|id| id.0 == name)
        };
        match kind {
            "tract_symbol" => builder.symbols.push(builder.model.symbols.new_with_prefix(name)),
            "tract_registry" => {
                builder.registries.push(nnef.registries.iter().find(is_named)?.id.clone())
            }
            _ => (),
        }
    }
    builder.scopes.push(HashMap::new());
    let (statement, error) = proto.doc.graph_def.body.iter().find_map(|statement| {
        let wired = guarded(|| builder.wire_body(std::slice::from_ref(statement)));
        Some((statement, wired.without_wrappers().err()?))
    })?;
    let mut names = std::iter::successors(Some(&statement.left), |left| match left {
        LValue::Array(items) | LValue::Tuple(items) => items.first(),
        LValue::Identifier(_) => None,
    });
    let name = names
        .find_map(|left| if let LValue::Identifier(name) = left { Some(&*name.0) } else { None })?;
    let op =
        if let RValue::Invocation(call) = &statement.right { &*call.id.0 } else { "an expression" };
    (!is_added(name) && Failure::of(error).problem == problem).then_some([name, op])
}
