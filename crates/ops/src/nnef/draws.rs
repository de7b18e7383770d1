//! Declares, reads and writes the primitive of each distribution: its parameters, then its options.

use tract_nnef::internal::*;
use tract_random_engine::errors::AcrossTract;
use tract_random_kernels::{Distribution, Role};

use super::call::Call;
use super::options::{OPTIONS, Reading, Writing, literal};
use crate::draw::{Argument, Draw};

const PREFIX: &str = "tract_random_";

pub(super) fn register(registry: &mut Registry) {
    let output = [("output", TypeName::Scalar.tensor())];
    for distribution in Distribution::all() {
        registry
            .register_primitive(
                format!("{PREFIX}{distribution}"),
                &declare(distribution),
                &output,
                |builder, call| load(builder, call).summed_up(),
            )
            .with_doc(distribution.summary());
    }
}

fn declare(distribution: &Distribution) -> Vec<Parameter> {
    let own = distribution.parameters().iter().map(|info| match info.role() {
        Role::Flag => TypeName::Logical.named(info.name()),
        Role::Axis => TypeName::Integer.named(info.name()),
        _ if info.is_whole() => TypeName::Integer.tensor().named(info.name()),
        _ => TypeName::Scalar.tensor().named(info.name()),
    });
    own.chain(OPTIONS.iter().map(|option| (option.spec)().named(option.name))).collect()
}

fn load(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    call.check_names()?;
    let distribution = Distribution::named(invocation.invocation.id.0.trim_start_matches(PREFIX))?;
    let (mut arguments, mut tensors) = (Vec::new(), Vec::new());
    for info in distribution.parameters() {
        if let Some((argument, tensor)) = call.argument(info)? {
            arguments.push((info.name(), argument));
            tensors.extend(tensor);
        }
    }
    let draw = Draw::new(call.stream()?, distribution.name(), arguments)?;
    let mut node = Reading { draw, seed_inputs: tvec![], like: None };
    for option in OPTIONS.iter().filter(|option| invocation.get_named_arg(option.name).is_some()) {
        (option.read)(&mut call, option.name, &mut node)?;
    }
    let inputs: TVec<_> = node.seed_inputs.into_iter().chain(node.like).chain(tensors).collect();
    call.wire(node.draw, &inputs)
}

pub(super) fn dump(
    ast: &mut IntoAst,
    node: &TypedNode,
    draw: &Draw,
) -> TractResult<Option<Arc<RValue>>> {
    let read = &node.inputs[..draw.read_input_count()];
    let inputs = read.iter().map(|input| (*ast.mapping[input]).clone()).collect();
    let node = Writing { draw, inputs, datum_type: node.outputs[0].fact.datum_type };
    let (mut tensors, mut named) = (node.inputs[draw.argument_inputs()].iter(), Vec::new());
    for (info, argument) in draw.law.parameters() {
        let value = match argument {
            Argument::Constant(flag) if info.role() == Role::Flag => logical(flag.to_f64() != 0.0),
            Argument::Constant(number) => literal(number),
            Argument::Input => tensors.next().context("an input is missing")?.clone(),
        };
        named.push((info.name(), value));
    }
    for option in OPTIONS {
        let value = (option.write)(&node).with_context(|| draw.to_string())?;
        named.extend(value.map(|value| (option.name, value)));
    }
    Ok(Some(invocation(format!("{PREFIX}{}", draw.distribution()), &[], &named)))
}
