//! Writes and reads this crate's ops. Each primitive takes its tensors as one array, `inputs`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_nnef::ser::{array, datum_type, ints};

use tract_nnef::tract_core::ops::identity::Identity;
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};

use super::{PREFIX, dims, spell_all};

use crate::computations::Computation;
use crate::ops::sequence::{Action, SEQUENCE, Sequence};
use crate::ops::{Assume, Barrier, CheckIndices, Computed, Dims, Fit, Hint, Softplus, arithmetic};

const SEQUENCE_GROUP: &str = "sequence_";

fn call(
    ast: &IntoAst,
    node: &TypedNode,
    name: &str,
    named: &[(&str, RValue)],
) -> Option<Arc<RValue>> {
    let inputs: Vec<RValue> =
        node.inputs.iter().map(|input| (*ast.mapping[input]).clone()).collect();
    Some(invocation(format!("{PREFIX}{name}"), &[array(inputs).into()], named))
}

pub(super) fn register_dumpers(registry: &mut Registry) {
    registry.register_dumper(|ast, node, _: &Hint| Ok(Some(ast.mapping[&node.inputs[0]].clone())));
    registry.register_dumper(|ast, node, _: &Barrier| Ok(call(ast, node, "barrier", &[])));
    registry.register_dumper(|ast, node, op: &CheckIndices| {
        Ok(call(ast, node, "check_indices", &[("lengths", spell_all(&op.lengths)?)]))
    });

    registry.register_dumper(|ast, node, op: &Fit| {
        let fitting = literal(&serde_json::to_value(op.fitting)?)?;
        let named =
            [("axes", ints(&op.axes)), ("lengths", spell_all(&op.lengths)?), ("fitting", fitting)];
        Ok(call(ast, node, "fit", &named))
    });
    registry.register_dumper(|ast, node, op: &Dims| {
        let elements = ("elements", spell_all(&op.elements)?);
        Ok(call(
            ast,
            node,
            "dims",
            &[elements, ("shape", ints(&op.shape)), ("datum_type", datum_type(op.datum_type))],
        ))
    });
    registry.register_dumper(|ast, node, _: &Assume| Ok(call(ast, node, "assume", &[])));

    registry.register_dumper(|ast, node, op: &Computed| {
        let shapes =
            op.shapes.iter().map(|shape| spell_all(shape)).collect::<TractResult<Vec<_>>>()?;
        tagged_call(
            ast,
            node,
            "",
            &op.computation,
            &[("shapes", array(shapes)), ("defines", logical(op.defines))],
        )
    });
    registry.register_dumper(|ast, node, op: &Sequence| {
        let result = [("datum_type", datum_type(op.datum_type)), ("shape", spell_all(&op.shape)?)];
        tagged_call(
            ast,
            node,
            SEQUENCE_GROUP,
            &op.action,
            if op.datum_type == SEQUENCE { &[] } else { &result },
        )
    });
}

/// Writes an enum's variant as the primitive of its name, and its fields as attributes.
fn tagged_call(
    ast: &IntoAst,
    node: &TypedNode,
    group: &str,
    variant: &impl Serialize,
    common: &[(&str, RValue)],
) -> TractResult<Option<Arc<RValue>>> {
    let Json::Object(mut attributes) = serde_json::to_value(variant)? else {
        bail!("an op has no fields")
    };
    let (tag, mut named) = (attributes.remove("op").unwrap_or_default(), common.to_vec());
    for (name, value) in &attributes {
        named.push((name, literal(value).with_context(|| format!("the attribute {name}"))?));
    }
    Ok(call(ast, node, &format!("{group}{}", tag.as_str().unwrap_or_default()), &named))
}

/// Adds the readers of this crate's primitives.
pub fn register_primitives(registry: &mut Registry) {
    dims::register(registry);
    for (name, op) in arithmetic::ALL {
        registry.register_binary(format!("{PREFIX}{name}"), *op);
    }
    registry.register_unit_element_wise(format!("{PREFIX}softplus"), &Softplus);
    let mut add = |name: &str, own: &[Parameter], load: ToTract| {
        let parameters = [&[TypeName::Scalar.tensor().array().named("inputs")], own].concat();
        let outputs = [("outputs", TypeName::Scalar.tensor().array())];
        registry.register_primitive(format!("{PREFIX}{name}"), &parameters, &outputs, load);
    };
    let integers = |name: &str| TypeName::Integer.array().named(name);
    add("barrier", &[], |builder, call| wire(builder, call, Barrier));
    add("check_indices", &[integers("lengths")], |builder, call| {
        let op = CheckIndices { lengths: call.named_arg_as(builder, "lengths")? };
        wire(builder, call, op)
    });
    // Nothing writes `reduce` and `guards`, but archives hold them.
    add("reduce", &[integers("axes"), TypeName::String.named("to")], |builder, call| {
        let reducer = match &*call.named_arg_as::<String>(builder, "to")? {
            "max" => Reducer::Max,
            "min" => Reducer::Min,
            "sum" => Reducer::Sum,
            other => bail!("to = {other:?} must be max, min or sum"),
        };
        let (axes, input): (TVec<usize>, TVec<OutletId>) =
            (call.named_arg_as(builder, "axes")?, call.named_arg_as(builder, "inputs")?);
        let facts = crate::graph::facts(&builder.model, &input)?;
        ensure!(
            facts.len() == 1 && axes.iter().all(|&axis| axis < facts[0].rank()),
            "it takes one tensor that has the axes {axes:?}"
        );
        let op = crate::sealed::seal(Reduce::new(axes, reducer), &facts);
        drop(facts);
        builder.wire(op, &input)
    });
    add("guards", &[], |builder, call| wire(builder, call, Identity));
    add(
        "fit",
        &[integers("axes"), integers("lengths"), TypeName::String.named("fitting")],
        |builder, call| {
            let op = Fit {
                fitting: from_json(json(&*call.named_arg("fitting")?)?)?,
                axes: call.named_arg_as(builder, "axes")?,
                lengths: call.named_arg_as(builder, "lengths")?,
            };
            wire(builder, call, op)
        },
    );
    add(
        "dims",
        &[integers("elements"), integers("shape"), TypeName::String.named("datum_type")],
        |builder, call| {
            let op = Dims {
                elements: call.named_arg_as(builder, "elements")?,
                shape: call.named_arg_as(builder, "shape")?,
                datum_type: call.named_arg_as::<String>(builder, "datum_type")?.parse()?,
            };
            wire(builder, call, op)
        },
    );
    add("assume", &[], |builder, call| wire(builder, call, Assume));

    for tag in Action::TAGS {
        let gives_tensor = matches!(tag, "at" | "length" | "concat");
        let result = [TypeName::String.named("datum_type"), integers("shape")];
        add(
            &format!("{SEQUENCE_GROUP}{tag}"),
            if gives_tensor { &result } else { &[] },
            load_sequence,
        );
    }
    for tag in Computation::TAGS {
        let shapes = TypeName::Integer.array().array().named("shapes");
        add(tag, &[shapes, TypeName::Logical.named("defines").default(false)], load_computed);
    }
}

fn wire(
    builder: &mut ModelBuilder,
    call: &ResolvedInvocation,
    op: impl TypedOp,
) -> TractResult<Value> {
    let inputs: TVec<OutletId> = call.named_arg_as(builder, "inputs")?;
    builder.wire(op, &inputs)
}

/// Reads what [`tagged_call`] wrote.
fn variant<T: DeserializeOwned>(call: &ResolvedInvocation, group: &str) -> TractResult<T> {
    let tag = call.invocation.id.0.trim_start_matches(PREFIX).trim_start_matches(group);
    let mut attributes = Map::from_iter([("op".into(), tag.into())]);
    for argument in &call.invocation.arguments {
        let is_common =
            |name: &&Identifier| call.default_params.iter().any(|known| known.id == **name);
        if let Some(name) = argument.id.as_ref().filter(|name| !is_common(name)) {
            attributes.insert(name.0.clone(), json(&argument.rvalue)?);
        }
    }
    from_json(attributes.into())
}

fn load_sequence(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let mut op = Sequence::building(variant(call, SEQUENCE_GROUP)?);
    if matches!(op.action, Action::At {} | Action::Length {} | Action::Concat { .. }) {
        op.datum_type = call.named_arg_as::<String>(builder, "datum_type")?.parse()?;
        op.shape = call.named_arg_as(builder, "shape")?;
    }
    wire(builder, call, op)
}

fn load_computed(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let op = Computed {
        computation: variant(call, "")?,
        shapes: call.named_arg_as(builder, "shapes")?,
        defines: call.named_arg_as(builder, "defines")?,
    };
    wire(builder, call, op)
}

fn from_json<T: DeserializeOwned>(value: Json) -> TractResult<T> {
    serde_json::from_value(value).context("an attribute is wrong")
}

fn literal(value: &Json) -> TractResult<RValue> {
    Ok(match value {
        Json::Bool(flag) => logical(*flag),
        Json::Number(number) => {
            RValue::Literal(Literal::Numeric(number.to_string().replace("e+", "e")))
        }
        Json::String(text) => string(text),
        Json::Array(items) => array(items.iter().map(literal).collect::<TractResult<Vec<_>>>()?),
        Json::Null | Json::Object(_) => bail!("NNEF cannot spell it"),
    })
}

fn json(value: &RValue) -> TractResult<Json> {
    Ok(match value {
        RValue::Literal(Literal::Logical(flag)) => (*flag).into(),
        RValue::Literal(Literal::Numeric(text)) => Json::Number(text.parse()?),
        RValue::Literal(Literal::String(text)) => text.as_str().into(),
        RValue::Array(items) => items.iter().map(json).collect::<TractResult<_>>()?,
        _ => bail!("an attribute must be a literal"),
    })
}
