//! The bodies of If, Loop and Scan in NNEF.
//!
//! A body is written as a fragment. tract drops the fragments, and the registries, that a body's
//! own nodes ask for, so a fragment travels inside its call until that reaches the top-level graph.

use std::collections::HashSet;

use tract_nnef::ast::{Assignment, FragmentDecl, LValue, Result_};
use tract_nnef::internal::*;
use tract_nnef::ser::{array, assignment, ident, rewrite_model, to_fragment_def};
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_random_engine::errors::AcrossTract;
use tract_random_engine::sealed::Inner;

use super::REGISTRY;
use crate::control_flow::subgraphs;

/// A fragment as the value of an argument: its parameters, its results, and its assignments.
pub(super) fn embedded(fragment: FragmentDef) -> RValue {
    fn names(left: LValue) -> RValue {
        match left {
            LValue::Identifier(name) => RValue::Identifier(name),
            LValue::Array(items) | LValue::Tuple(items) => {
                RValue::Tuple(items.into_iter().map(names).collect())
            }
        }
    }
    let FragmentDef { decl, body } = fragment;
    let statement = |Assignment { left, right }| RValue::Tuple(vec![names(left), right]);
    RValue::Tuple(vec![
        array(Vec::from_iter(decl.parameters.iter().map(|parameter| ident(&parameter.id)))),
        array(Vec::from_iter(decl.results.iter().map(|result| ident(&result.id)))),
        array(Vec::from_iter(body.into_iter().flatten().map(statement))),
    ])
}

/// Moves the fragments that are [`embedded`] in a call to the document, and leaves their names.
fn publish(ast: &mut IntoAst, call: &mut RValue) -> TractResult<()> {
    fn left(names: &RValue) -> TractResult<LValue> {
        match names {
            RValue::Tuple(items) => {
                items.iter().map(left).collect::<TractResult<_>>().map(LValue::Tuple)
            }
            name => identifier(name).map(LValue::Identifier),
        }
    }
    fn identifier(name: &RValue) -> TractResult<Identifier> {
        if let RValue::Identifier(name) = name {
            Ok(name.clone())
        } else {
            bail!("a body has no name for a value")
        }
    }
    let RValue::Invocation(call) = call else { return Ok(()) };
    let tensor = || TypeName::Scalar.tensor();
    for argument in &mut call.arguments {
        let RValue::Tuple(parts) = &mut argument.rvalue else { continue };
        let [RValue::Array(parameters), RValue::Array(results), RValue::Array(statements)] =
            &mut parts[..]
        else {
            continue;
        };
        let mut body = Vec::new();
        for statement in std::mem::take(statements) {
            let RValue::Tuple(mut sides) = statement else { bail!("a body holds no statement") };
            publish(ast, &mut sides[1])?;
            body.push(Assignment { left: left(&sides[0])?, right: sides.remove(1) });
        }
        let id = Identifier(format!("body_{}", ast.fragments.len()));
        let decl = FragmentDecl {
            id: id.clone(),
            generic_decl: None,
            parameters: parameters
                .iter()
                .map(|name| Ok(tensor().named(identifier(name)?)))
                .collect::<TractResult<_>>()?,
            results: results
                .iter()
                .map(|name| Ok(Result_ { id: identifier(name)?, spec: tensor() }))
                .collect::<TractResult<_>>()?,
        };
        argument.rvalue = string(&id);
        ast.fragments.insert(id, FragmentDef { decl, body: Some(body) });
    }
    Ok(())
}

/// Runs the dumper of a node with bodies. For a node of the top-level graph, it then adds to the
/// document the fragments and registries that those bodies need.
pub(super) fn with_bodies(
    ast: &mut IntoAst,
    node: &TypedNode,
    dump: impl FnOnce(&mut IntoAst) -> TractResult<Arc<RValue>>,
) -> TractResult<Option<Arc<RValue>>> {
    let mut call = dump(ast)?;
    if ast.parent.is_none() {
        publish(ast, Arc::make_mut(&mut call))?;
        declare_registries(ast, node);
    }
    Ok(Some(call))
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

/// Writes a body as a fragment. Gives that, [`embedded`], and the constants that it takes after its inputs.
pub(super) fn dump(ast: &mut IntoAst, body: &TypedModel) -> TractResult<(RValue, Vec<RValue>)> {
    let mut body = body.clone();
    rewrite_model(&mut body)?;
    let (mut fragment, mut constants) = to_fragment_def(ast, &body)?;
    rename_passed_results(&mut fragment);
    constants.sort_by(|a, b| a.parameter_id.cmp(&b.parameter_id));
    let variables = constants
        .iter()
        .map(|constant| Ok((*ast.konst_variable(&constant.label, &constant.value)?).clone()));
    let variables = variables.collect::<TractResult<_>>()?;
    Ok((embedded(fragment), variables))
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
    inner
        .wire_body(assignments)
        .without_wrappers()
        .with_context(|| format!("in the fragment {name}"))?;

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
