//! If in NNEF, and bodies within bodies.
//!
//! A body is written as a fragment. tract drops the fragments, and the registries, that a body's
//! own nodes ask for, so they are carried up to the document here.

use std::cell::RefCell;

use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_nnef::ser::{array, assignment, ident, rewrite_model, to_fragment_def};
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_nnef::tract_core::ops::scan::Scan;

use super::load::Call;
use super::{ALWAYS_ENABLED, REGISTRY};
use crate::graph::bodies;
use crate::{Branch, If};

const ARGUMENTS: [[&str; 2]; 2] = [["then_body", "then_inputs"], ["else_body", "else_inputs"]];

thread_local! {
    /// The fragments of the top-level node that is being written. A body's dumper sees the
    /// document only through a shared reference.
    static FRAGMENTS: RefCell<Vec<FragmentDef>> = const { RefCell::new(Vec::new()) };
}

/// Names a fragment and keeps it for the document.
fn publish(ast: &IntoAst, kind: &str, mut fragment: FragmentDef) -> RValue {
    let root = std::iter::successors(Some(ast), |ast| ast.parent).last().unwrap_or(ast);
    FRAGMENTS.with_borrow_mut(|fragments| {
        fragment.decl.id =
            format!("{kind}_{}", root.fragments.len() + fragments.len()).as_str().into();
        fragments.push(fragment);
        string(&fragments[fragments.len() - 1].decl.id)
    })
}

/// Runs the dumper of a node with bodies. At the top level, it then completes the document.
fn with_bodies(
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
            || registry.from_tract.contains_key(&node.op().type_id())
            || (registry.id.0 == REGISTRY && node.op_is::<IfThenElse>());
        if is_used && !ast.registries.contains(&registry.id) {
            ast.registries.push(registry.id.clone());
        }
    }
    for inner in bodies(node).into_iter().flat_map(|body| body.nodes()) {
        declare_registries(ast, inner);
    }
}

pub(super) fn register_overrides(registry: &mut Registry) {
    registry.register_dumper(|ast, node, op: &IfThenElse| dump_if(ast, node, &op.clone().into()));
    registry.register_dumper(|ast, node, _: &Scan| {
        let registries =
            ast.framework.registries.iter().filter(|registry| registry.id.0 != ALWAYS_ENABLED);
        rule_if_some!(
            stock = registries
                .filter_map(|registry| registry.from_tract.get(&TypeId::of::<Scan>()))
                .next()
        );
        with_bodies(ast, node, |ast| {
            let call = stock(ast, node)?.context("tract did not write the Scan")?;
            let RValue::Invocation(mut call) = (*call).clone() else {
                bail!("tract did not write the Scan as a call")
            };
            for argument in
                call.arguments.iter_mut().filter(|argument| argument.id == Some("body".into()))
            {
                let RValue::Literal(Literal::String(name)) = &argument.rvalue else { continue };
                let fragment = ast
                    .fragments
                    .remove(&name.as_str().into())
                    .context("tract did not write the Scan's body")?;
                argument.rvalue = publish(ast, "scan", fragment);
            }
            Ok(Arc::new(RValue::Invocation(call)))
        })
    });
}

/// A branch may give back an input or a constant, but a result may not have a parameter's name.
fn rename_passed_results(fragment: &mut FragmentDef) {
    for (position, result) in fragment.decl.results.iter_mut().enumerate() {
        if fragment.decl.parameters.iter().any(|parameter| parameter.id == result.id) {
            let alias = format!("{}__result_{position}", result.id.0);
            fragment
                .body
                .get_or_insert_default()
                .push(assignment(&alias, ident(&result.id).into()));
            result.id = alias.as_str().into();
        }
    }
}

pub(super) fn dump_if(
    ast: &mut IntoAst,
    node: &TypedNode,
    op: &If,
) -> TractResult<Option<Arc<RValue>>> {
    with_bodies(ast, node, |ast| {
        let mut named = Vec::new();
        for (branch, [body_argument, inputs_argument]) in op.branches().iter().zip(ARGUMENTS) {
            let mut body = branch.body.clone();
            rewrite_model(&mut body)?;
            let (mut fragment, mut constants) = to_fragment_def(ast, &body)?;
            rename_passed_results(&mut fragment);
            let mut inputs: Vec<RValue> = branch
                .inputs
                .iter()
                .map(|&slot| (*ast.mapping[&node.inputs[slot]]).clone())
                .collect();
            // The fragment takes its constants as further parameters, in the order of their names.
            constants.sort_by(|a, b| a.parameter_id.cmp(&b.parameter_id));
            for constant in constants {
                inputs.push((*ast.konst_variable(&constant.label, &constant.value)?).clone());
            }
            named.extend([
                (body_argument, publish(ast, "branch", fragment)),
                (inputs_argument, array(inputs)),
            ]);
        }
        Ok(invocation("tract_random_if", &[ast.mapping[&node.inputs[0]].clone()], &named))
    })
}

pub(super) fn register_if(registry: &mut Registry) {
    let branches = ARGUMENTS.into_iter().flat_map(|[body, inputs]| {
        [TypeName::String.named(body), TypeName::Scalar.tensor().array().named(inputs)]
    });
    let parameters: Vec<_> =
        [TypeName::Logical.tensor().named("condition")].into_iter().chain(branches).collect();
    registry
        .register_primitive(
            "tract_random_if",
            &parameters,
            &[("outputs", TypeName::Scalar.tensor().array())],
            load_if,
        )
        .with_doc("Runs one of two fragments, whose random nodes keep their state");
}

fn load_if(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    call.check_names()?;
    let mut inputs = tvec![call.get("condition")?.context("condition is missing")?];
    let op = If::new(
        load_branch(&mut call, ARGUMENTS[0], &mut inputs)?,
        load_branch(&mut call, ARGUMENTS[1], &mut inputs)?,
    );
    builder.wire(op, &inputs)
}

fn load_branch(
    call: &mut Call,
    [body_argument, inputs_argument]: [&str; 2],
    outer_inputs: &mut TVec<OutletId>,
) -> TractResult<Branch> {
    const DEEPEST: usize = 64;
    let name: String =
        call.get(body_argument)?.with_context(|| format!("{body_argument} is missing"))?;
    let wires: TVec<OutletId> = call.get(inputs_argument)?.unwrap_or_default();
    let outer = &*call.builder;
    let fragment =
        outer.proto_model.doc.fragments.iter().find(|fragment| fragment.decl.id.0 == name);
    let (fragment, assignments) = fragment
        .and_then(|fragment| Some((&fragment.decl, fragment.body.as_ref()?)))
        .with_context(|| format!("there is no fragment {name:?}"))?;
    ensure!(
        fragment.parameters.len() == wires.len(),
        "{name} takes {} inputs, not {}",
        fragment.parameters.len(),
        wires.len()
    );
    ensure!(
        outer.naming_scopes.len() < DEEPEST,
        "{name} is nested too deeply: does it call itself?"
    );

    let template = TypedModel { symbols: outer.model.symbols.clone(), ..TypedModel::default() };
    let mut inner = ModelBuilder::new(outer.framework, outer.proto_model, template);
    inner.registries.clone_from(&outer.registries);
    inner.naming_scopes = [&outer.naming_scopes[..], &[body_argument.into()]].concat();
    let (mut scope, mut slots) = (HashMap::new(), Vec::new());
    for (parameter, wire) in fragment.parameters.iter().zip(wires) {
        let fact = outer.model.outlet_fact(wire)?;
        let value = if let Some(constant) = &fact.konst {
            inner.model.add_const(&parameter.id.0, constant.clone())?
        } else {
            slots.push(outer_inputs.len());
            outer_inputs.push(wire);
            inner.model.add_source(&parameter.id.0, fact.datum_type.fact(fact.shape.clone()))?
        };
        scope.insert(parameter.id.clone(), Value::Wire(value));
    }
    inner.scopes.push(scope);
    inner.wire_body(assignments).with_context(|| format!("in the fragment {name}"))?;

    let scope = inner.scopes.pop().unwrap_or_default();
    let mut outputs = Vec::new();
    for result in &fragment.results {
        outputs.push(
            scope
                .get(&result.id)
                .with_context(|| format!("{name} does not assign {}", result.id.0))?
                .to(&mut inner)?,
        );
    }
    inner.model.select_output_outlets(&outputs)?;
    Ok(Branch { body: inner.model, inputs: slots })
}
