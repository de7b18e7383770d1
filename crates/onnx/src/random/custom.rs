//! Every distribution, as an op of our own ONNX domain.
//!
//! The op is the distribution's name in CamelCase. Each parameter is the input at its position, or
//! else an attribute of its name. One more input, or the attribute `shape`, gives the shape.

use tract_onnx::model::{OnnxOpRegister, ParsingContext};
use tract_onnx::pb::NodeProto;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::tract_hir::internal::*;
use tract_random::Argument;
use tract_random::internal::datum_type;
use tract_random::kernels::{Distribution, Number};
use tract_random_engine_onnx::Converted;

use super::identity::NOTE;
use super::identity::{describe, new_draw};
use super::node::{RandomNode, Shape, dtype};
use crate::domains::DOMAIN;
use crate::fallback::stock;

/// The attributes that a node may have beside its parameters. `convert` reads all but `instance`,
/// which only keeps another tool from merging two nodes that are otherwise alike.
const OTHER_ATTRIBUTES: [&str; 5] = ["shape", "samples", "dtype", "seed", "instance"];

fn op_type(distribution: &Distribution) -> String {
    distribution.name().split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

pub(crate) fn register(register: &mut OnnxOpRegister) {
    for distribution in Distribution::all() {
        register.0.insert(op_type(distribution), |ctx, node| {
            if node.domain == DOMAIN {
                convert(ctx, node).with_context(|| describe(node))
            } else {
                stock(ctx, node)
            }
        });
    }
}

/// A float, an integer, or text, which can hold any `f64` or `u64` exactly.
fn number(node: &NodeProto, name: &str) -> TractResult<Option<Number>> {
    let Some(attribute) = node.attribute.iter().find(|attribute| attribute.name == name) else {
        return Ok(None);
    };
    Ok(Some(match attribute.r#type() {
        AttributeType::Int => attribute.i.into(),
        AttributeType::Float => attribute.f.into(),
        _ => node
            .get_attr::<&str>(name)?
            .parse()
            .with_context(|| format!("the attribute {name} is not a number"))?,
    }))
}

pub(crate) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    let distribution =
        Distribution::all().iter().find(|distribution| op_type(distribution) == node.op_type);
    let distribution =
        distribution.with_context(|| format!("the domain {DOMAIN} has no such op"))?;
    let parameters = distribution.parameters();
    let known: Vec<_> = parameters.iter().map(|info| info.name()).chain(OTHER_ATTRIBUTES).collect();
    if let Some(unknown) = node
        .attribute
        .iter()
        .find(|attribute| !known.contains(&&*attribute.name) && attribute.name != NOTE)
    {
        bail!("unknown attribute {:?}: choose from {known:?}", unknown.name);
    }

    let has_input = |position: usize| node.input.get(position).is_some_and(|name| !name.is_empty());
    let mut arguments = Vec::new();
    for (position, info) in parameters.iter().enumerate() {
        arguments.extend(has_input(position).then_some((info.name(), Argument::Input)));
        arguments.extend(
            number(node, info.name())?.map(|number| (info.name(), Argument::Constant(number))),
        );
    }
    let samples = node.get_attr_opt("samples")?;
    ensure!(
        samples.is_none() || distribution.has_sample_axis(),
        "only a draw from logits takes samples"
    );
    let shape =
        match (node.get_attr_opt_slice::<i64>("shape")?, has_input(parameters.len()), samples) {
            (Some(shape), false, None) => {
                Shape::Given(shape.iter().map(|dim| dim.to_dim()).collect())
            }
            (None, true, None) => Shape::Input,
            (None, false, samples) => Shape::OfParameters(samples),
            _ => bail!("give at most one of the shape attribute, the shape input and samples"),
        };
    let datum_type = dtype(node)?.or(distribution.default_dtype().map(datum_type).transpose()?);
    RandomNode { draw: new_draw(ctx, node, distribution.name(), arguments)?, shape, datum_type }
        .convert(ctx, node)
}
