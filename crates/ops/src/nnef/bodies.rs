//! The bodies of If, Loop and Scan in NNEF.
//!
//! A body is written as a fragment. tract drops the fragments, and the registries, that a body's
//! own nodes ask for, so they are carried up to the document here.

use std::cell::RefCell;
use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_nnef::ser::{assignment, ident, rewrite_model, to_fragment_def};
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_random_engine::sealed::Inner;

use super::REGISTRY;
use crate::control_flow::subgraphs;

thread_local! {
    /// The fragments of the top-level node that is being written. A body's dumper sees the
    /// document only through a shared reference.
    static FRAGMENTS: RefCell<Vec<FragmentDef>> = const { RefCell::new(Vec::new()) };
}

/// Gives a body's fragment a unique name, and sets it aside until the document can take it.
pub(super) fn publish(ast: &IntoAst, kind: &str, mut fragment: FragmentDef) -> RValue {
    let root = std::iter::successors(Some(ast), |ast| ast.parent).last().unwrap_or(ast);
    FRAGMENTS.with_borrow_mut(|fragments| {
        fragment.decl.id =
            format!("{kind}_{}", root.fragments.len() + fragments.len()).as_str().into();
        fragments.push(fragment);
        string(&fragments[fragments.len() - 1].decl.id)
    })
}

/// Runs the dumper of a node with bodies. For a node of the top-level graph, it then adds to the
/// document the fragments and registries that those bodies need.
pub(super) fn with_bodies(
    ast: &mut IntoAst,
    node: &TypedNode,
    dump: impl FnOnce(&mut IntoAst) -> TractResult<Arc<RValue>>,
) -> TractResult<Option<Arc<RValue>>> {
    let call = dump(ast);
    if ast.parent.is_none() {
        ast.fragments.extend(
            FRAGMENTS.take().into_iter().map(|fragment| (fragment.decl.id.clone(), fragment)),
        );
        declare_registries(ast, node);
    }
    call.map(Some)
}

fn declare_registries(ast: &mut IntoAst, node: &TypedNode) {
    for registry in &ast.framework.registries {
        let is_used = registry.id.0 == "tract_core"
            || registry.from_tract.contains_key(&node.inner().as_op().type_id())
            || (registry.id.0 == REGISTRY && node.op_is::<IfThenElse>());
        if is_used && !ast.registries.contains(&registry.id) {
            ast.registries.push(registry.id.clone());
        }
    }
    for inner in subgraphs(node).bodies.into_iter().flat_map(|body| body.nodes()) {
        declare_registries(ast, inner);
    }
}

/// A body may give back an input or a constant, or one value twice, but each result needs a name of
/// its own.
fn rename_passed_results(fragment: &mut FragmentDef) {
    let mut taken: HashSet<_> =
        fragment.decl.parameters.iter().map(|parameter| parameter.id.clone()).collect();
    for (position, result) in fragment.decl.results.iter_mut().enumerate() {
        if !taken.insert(result.id.clone()) {
            let alias = format!("{}__result_{position}", result.id.0);
            fragment
                .body
                .get_or_insert_default()
                .push(assignment(&alias, ident(&result.id).into()));
            result.id = alias.as_str().into();
        }
    }
}

/// Writes a body as a fragment. Gives its name, and the constants that it takes after its inputs.
pub(super) fn dump(
    ast: &mut IntoAst,
    kind: &str,
    body: &TypedModel,
) -> TractResult<(RValue, Vec<RValue>)> {
    let mut body = body.clone();
    rewrite_model(&mut body)?;
    let (mut fragment, mut constants) = to_fragment_def(ast, &body)?;
    rename_passed_results(&mut fragment);
    constants.sort_by(|a, b| a.parameter_id.cmp(&b.parameter_id));
    let variables = constants
        .iter()
        .map(|constant| Ok((*ast.konst_variable(&constant.label, &constant.value)?).clone()));
    let variables = variables.collect::<TractResult<_>>()?;
    Ok((publish(ast, kind, fragment), variables))
}

/// Reads the fragment `name` as a body. Its first parameters have the facts `own`, and the others
/// are `captured` from the outer graph. Gives the body, and the captured values that are not constant.
///
/// `role` becomes part of the default name of each stream in it.
pub(super) fn load(
    outer: &ModelBuilder,
    role: &str,
    name: &str,
    own: &[TypedFact],
    captured: &[OutletId],
) -> TractResult<(TypedModel, TVec<OutletId>)> {
    const DEEPEST: usize = 64;
    let fragment =
        outer.proto_model.doc.fragments.iter().find(|fragment| fragment.decl.id.0 == name);
    let (fragment, assignments) = fragment
        .and_then(|fragment| Some((&fragment.decl, fragment.body.as_ref()?)))
        .with_context(|| format!("there is no fragment {name:?}"))?;
    let given = own.len() + captured.len();
    ensure!(
        fragment.parameters.len() == given,
        "{name} takes {} inputs, not {given}",
        fragment.parameters.len()
    );
    ensure!(
        outer.naming_scopes.len() < DEEPEST,
        "{name} is nested too deeply: does it call itself?"
    );

    let template = TypedModel { symbols: outer.model.symbols.clone(), ..TypedModel::default() };
    let mut inner = ModelBuilder::new(outer.framework, outer.proto_model, template);
    inner.registries.clone_from(&outer.registries);
    inner.naming_scopes = [&outer.naming_scopes[..], &[role.into()]].concat();
    let (mut scope, mut variable) = (HashMap::new(), tvec![]);
    for (slot, parameter) in fragment.parameters.iter().enumerate() {
        let wire = slot.checked_sub(own.len()).map(|slot| captured[slot]);
        let fact = wire.map_or_else(|| Ok(&own[slot]), |wire| outer.model.outlet_fact(wire))?;
        let value = if let Some(constant) = &fact.konst {
            inner.model.add_const(&parameter.id.0, constant.clone())?
        } else {
            variable.extend(wire);
            inner.model.add_source(&parameter.id.0, fact.datum_type.fact(fact.shape.clone()))?
        };
        scope.insert(parameter.id.clone(), Value::Wire(value));
    }
    inner.scopes.push(scope);
    inner.wire_body(assignments).with_context(|| format!("in the fragment {name}"))?;

    let scope = inner.scopes.pop().unwrap_or_default();
    let mut outputs = Vec::new();
    for result in &fragment.results {
        let value = scope
            .get(&result.id)
            .with_context(|| format!("{name} does not assign {}", result.id.0))?;
        outputs.push(value.to(&mut inner)?);
    }
    inner.model.select_output_outlets(&outputs)?;
    Ok((inner.model, variable))
}
