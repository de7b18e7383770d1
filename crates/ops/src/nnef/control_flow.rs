//! `tract_random_if` and `tract_random_loop`, and the writing of tract's own If and Scan.

use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_nnef::ser::array;
use tract_nnef::tract_core::ops::cast::wire_cast;
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_random_engine::errors::AcrossTract;
use tract_random_engine::limit::check_shape;
use tract_random_engine::nnef::{inputs, spell_all};

use super::ALWAYS_ENABLED;
use super::bodies::{self, embedded, with_bodies};
use super::call::Call;
use crate::control_flow::{Branch, If, Loop};

const BRANCHES: [[&str; 2]; 2] = [["then_body", "then_inputs"], ["else_body", "else_inputs"]];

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
                argument.rvalue = embedded(fragment);
            }
            Ok(Arc::new(RValue::Invocation(call)))
        })
    });
}

pub(super) fn dump_if(
    ast: &mut IntoAst,
    node: &TypedNode,
    op: &If,
) -> TractResult<Option<Arc<RValue>>> {
    with_bodies(ast, node, |ast| {
        let (inputs, mut named) = (inputs(ast, node), Vec::new());
        for (branch, [body_argument, inputs_argument]) in op.branches().iter().zip(BRANCHES) {
            let (name, constants) = bodies::dump(ast, &branch.body)?;
            let own = branch.inputs.iter().map(|&slot| (*inputs[slot]).clone());
            named.extend([
                (body_argument, name),
                (inputs_argument, array(Vec::from_iter(own.chain(constants)))),
            ]);
        }
        Ok(invocation("tract_random_if", &inputs[..1], &named))
    })
}

pub(super) fn dump_loop(
    ast: &mut IntoAst,
    node: &TypedNode,
    op: &Loop,
) -> TractResult<Option<Arc<RValue>>> {
    with_bodies(ast, node, |ast| {
        let (inputs, (name, constants)) = (inputs(ast, node), bodies::dump(ast, op.body())?);
        let mut values = inputs[2..].iter().map(|input| (**input).clone()).chain(constants);
        let carried_shapes =
            (1..=op.carried).map(|slot| spell_all(&op.body().input_fact(slot)?.shape));
        let shapes = op.shapes.iter().map(|shape| spell_all(shape));
        let mut named = vec![
            ("body", name),
            ("carried", array(Vec::from_iter(values.by_ref().take(op.carried)))),
            ("captured", array(Vec::from_iter(values))),
            ("carried_shapes", array(carried_shapes.collect::<TractResult<Vec<_>>>()?)),
            ("shapes", array(shapes.collect::<TractResult<Vec<_>>>()?)),
        ];
        named.extend(op.carries_over.then(|| ("carries_over", logical(true))));
        named.extend(
            (op.may_carry_over && !op.carries_over).then(|| ("may_carry_over", logical(true))),
        );
        Ok(invocation("tract_random_loop", &inputs[..2], &named))
    })
}

pub(super) fn register(registry: &mut Registry) {
    let tensors = |name: &str| TypeName::Scalar.tensor().array().named(name);
    let shapes = |name: &str| TypeName::Integer.array().array().named(name);
    let condition = TypeName::Logical.tensor().named("condition");
    let outputs = [("outputs", TypeName::Scalar.tensor().array())];

    let branches = BRANCHES
        .into_iter()
        .flat_map(|[body, inputs]| [TypeName::String.named(body), tensors(inputs)]);
    let parameters: Vec<_> = [condition.clone()].into_iter().chain(branches).collect();
    registry
        .register_primitive("tract_random_if", &parameters, &outputs, |builder, call| {
            load_if(builder, call).summed_up()
        })
        .with_doc("Runs one of two fragments, whose random nodes keep their state");

    let parameters = [
        TypeName::Integer.tensor().named("trip_count"),
        condition,
        TypeName::String.named("body"),
        tensors("carried"),
        tensors("captured"),
        shapes("carried_shapes"),
        shapes("shapes"),
        TypeName::Logical.named("carries_over").default(false),
        TypeName::Logical.named("may_carry_over").default(false),
    ];
    registry
        .register_primitive("tract_random_loop", &parameters, &outputs, |builder, call| {
            load_loop(builder, call).summed_up()
        })
        .with_doc("Runs a fragment while a condition holds, at most `trip_count` times");
}

fn load_if(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    call.check_names()?;
    let mut inputs: TVec<OutletId> = tvec![call.require("condition")?];
    let [then_branch, else_branch] = BRANCHES.map(|[body_argument, inputs_argument]| {
        let name: String = call.require(body_argument)?;
        let wires: TVec<OutletId> = call.get(inputs_argument)?.unwrap_or_default();
        let (body, captured) = bodies::load(call.builder, body_argument, &name, &[], &wires)?;
        let slots = (inputs.len()..).take(captured.len()).collect();
        inputs.extend(captured);
        TractResult::Ok(Branch { body, inputs: slots })
    });
    builder.wire(If::new(then_branch?, else_branch?), &inputs)
}

fn load_loop(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    call.check_names()?;
    let mut inputs: TVec<OutletId> = tvec![call.require("trip_count")?, call.require("condition")?];
    // A literal trip count is read as a dimension.
    inputs[0] = wire_cast(
        call.builder.generate_node_name(),
        &mut call.builder.model,
        &inputs[..1],
        DatumType::I64,
    )?[0];
    let carried: TVec<OutletId> = call.get("carried")?.unwrap_or_default();
    let carried_shapes: TVec<TVec<TDim>> = call.get("carried_shapes")?.unwrap_or_default();
    ensure!(
        carried.len() == carried_shapes.len(),
        "carried_shapes must have a shape for each carried value"
    );
    let mut facts = vec![i64::scalar_fact()];
    for (&value, shape) in carried.iter().zip(carried_shapes) {
        let datum_type = call.builder.model.outlet_fact(value)?.datum_type;
        check_shape(datum_type, &shape)?;
        facts.push(datum_type.fact(shape));
    }
    let name: String = call.require("body")?;
    let captured: TVec<OutletId> = call.get("captured")?.unwrap_or_default();
    let (body, captured) = bodies::load(call.builder, "body", &name, &facts, &captured)?;
    let shapes: TVec<TVec<TDim>> = call.require("shapes")?;
    shapes.iter().try_for_each(|shape| check_shape(DatumType::U8, shape))?;
    let mut op = Loop::new(body, carried.len(), shapes.into_vec());
    op.carries_over = call.get("carries_over")?.unwrap_or(false);
    op.may_carry_over = op.carries_over || call.require("may_carry_over")?;
    inputs.extend(carried.into_iter().chain(captured));
    builder.wire(op, &inputs)
}
