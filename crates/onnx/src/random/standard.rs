//! The random ops of the ONNX standard, through opset 22.

use tract_onnx::model::{OnnxOpRegister, ParsingContext};
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random::Argument;
use tract_random::internal::{DrawInternals, OnnxOp};
use tract_random_engine_onnx::{Converted, refuse_calls, refuse_unread};

use super::exporters::reverses_coins;
use super::identity::{describe, new_draw};
use super::node::{RandomNode, Shape, dtype};
use super::{custom, dropout};
use crate::domains::{DOMAIN, STANDARD_RANDOM_OPS, is_standard};
use crate::fallback::unsupported;

pub(crate) fn register(register: &mut OnnxOpRegister) {
    for op in STANDARD_RANDOM_OPS {
        register.insert(op, |ctx, node| convert(ctx, node).with_context(|| describe(node)));
    }
}

/// The attributes that an op's converter reads.
fn attributes(op: &str) -> &'static [&'static str] {
    match op {
        "RandomUniform" => &["seed", "dtype", "low", "high", "shape"],
        "RandomUniformLike" => &["seed", "dtype", "low", "high"],
        "RandomNormal" => &["seed", "dtype", "mean", "scale", "shape"],
        "RandomNormalLike" => &["seed", "dtype", "mean", "scale"],
        "Multinomial" => &["seed", "dtype", "sample_size"],
        "Bernoulli" => &["seed", "dtype"],
        _ => &["seed"],
    }
}

fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    refuse_calls(ctx, node)?;
    if is_standard(node) {
        refuse_unread(node, |name| attributes(&node.op_type).contains(&name))?;
    }
    let op = match &*node.op_type {
        // tract looks ops up without their domain, and ours has a Bernoulli too.
        _ if node.domain == DOMAIN => return custom::convert(ctx, node),
        _ if !is_standard(node) => return unsupported(node),
        "Dropout" => return dropout::convert(ctx, node),
        "Bernoulli" => {
            let mut draw = new_draw(ctx, node, "bernoulli", [("p", Argument::Input)])?;
            draw.provenance_mut().onnx_op = Some(OnnxOp::Bernoulli);
            draw.provenance_mut().is_reversed = reverses_coins(ctx.model);
            RandomNode { draw, shape: Shape::OfParameters(None), datum_type: dtype(node)? }
        }
        "Multinomial" => multinomial(ctx, node)?,
        _ => uniform_or_normal(ctx, node)?,
    };
    op.convert(ctx, node)
}

fn uniform_or_normal(ctx: &ParsingContext, node: &NodeProto) -> TractResult<RandomNode> {
    let attribute = |name, default: f32| {
        node.get_attr_opt(name).map(|value| Argument::from(value.unwrap_or(default)))
    };
    let draw = if node.op_type.starts_with("RandomUniform") {
        new_draw(
            ctx,
            node,
            "uniform",
            [("low", attribute("low", 0.0)?), ("high", attribute("high", 1.0)?)],
        )?
    } else {
        let arguments = [("mean", attribute("mean", 0.0)?), ("std", attribute("scale", 1.0)?)];
        new_draw(ctx, node, "normal", arguments).context("reading mean and scale (the std)")?
    };
    if node.op_type.ends_with("Like") {
        return Ok(RandomNode { draw, shape: Shape::Like, datum_type: dtype(node)? });
    }
    let shape = node.get_attr_slice::<i64>("shape")?.iter().map(|dim| dim.to_dim()).collect();
    Ok(RandomNode {
        draw,
        shape: Shape::Given(shape),
        datum_type: dtype(node)?.or(Some(DatumType::F32)),
    })
}

fn multinomial(ctx: &ParsingContext, node: &NodeProto) -> TractResult<RandomNode> {
    let datum_type = dtype(node)?.unwrap_or(DatumType::I32);
    ensure!(
        matches!(datum_type, DatumType::I32 | DatumType::I64),
        "dtype must be int32 or int64, not {datum_type:?}"
    );
    let draw = new_draw(ctx, node, "categorical", [("logits", Argument::Input)])?;
    Ok(RandomNode {
        draw,
        shape: Shape::OfParameters(node.get_attr_opt("sample_size")?.or(Some(1))),
        datum_type: Some(datum_type),
    })
}
