//! Keeps draws whose values the optimiser finds unneeded, since each moves PyTorch's generator.

use tract_nnef::internal::*;
use tract_nnef::ser::array;
use tract_random_engine::sealed::Inner;

const PRIMITIVE: &str = "tract_random_keep_draws";

/// Gives its first input, once the others have been computed.
#[derive(Debug, Clone, PartialEq, Eq)]
struct KeepDraws;

/// Makes the model's first output wait for these nodes.
pub(super) fn keep_alive(model: &mut TypedModel, draws: &[usize]) -> TractResult<()> {
    let (Some(&output), false) = (model.outputs.first(), draws.is_empty()) else { return Ok(()) };
    if model.node(output.node).inner_is::<KeepDraws>() {
        return Ok(());
    }
    let name = tract_random::output_names(model).remove(0);
    let inputs: Vec<OutletId> =
        [output].into_iter().chain(draws.iter().map(|&id| id.into())).collect();
    model.outputs[0] =
        model.wire_node(model.unique_name("keep_draws").into_owned(), KeepDraws, &inputs)?[0];
    if !model.outputs.contains(&output) {
        model.outlet_labels.remove(&output);
    }
    model.set_outlet_label(model.outputs[0], name)
}

/// The NNEF registry that a model with the generator `torch` needs, beside `with_tract_random()`.
pub fn tract_random_torch_registry() -> Registry {
    let mut registry = Registry::new("tract_random_torch");
    let parameters = [
        TypeName::Scalar.tensor().named("input"),
        TypeName::Scalar.tensor().array().named("draws"),
    ];
    registry.register_primitive(
        PRIMITIVE,
        &parameters,
        &[("output", TypeName::Scalar.tensor())],
        |builder, invocation| {
            let mut inputs: TVec<OutletId> = tvec![invocation.named_arg_as(builder, "input")?];
            inputs.extend(invocation.named_arg_as::<TVec<OutletId>>(builder, "draws")?);
            builder.wire(KeepDraws, &inputs)
        },
    );
    registry.register_dumper(|ast, node, _: &KeepDraws| {
        let draws: Vec<RValue> =
            node.inputs[1..].iter().map(|input| (*ast.mapping[input]).clone()).collect();
        Ok(Some(invocation(
            PRIMITIVE,
            &[ast.mapping[&node.inputs[0]].clone()],
            &[("draws", array(draws))],
        )))
    });
    registry
}

impl Op for KeepDraws {
    fn name(&self) -> StaticName {
        "KeepDraws".into()
    }

    op_as_typed_op!();
}

impl EvalOp for KeepDraws {
    not_out_of_plan!();

    fn eval(&self, _: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        inputs.truncate(1);
        Ok(inputs)
    }

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }
}

impl TypedOp for KeepDraws {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![inputs[0].datum_type.fact(inputs[0].shape.clone())])
    }

    as_op!();
}
