//! Puts this importer in the place of a framework's converters.

use std::sync::LazyLock;

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;

use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::unimpl::UnimplementedOp;

use crate::attributes::{is_read_by_tract, refuse_unread};
use crate::call::Node;
use crate::delegate::Delegate;
use crate::refusal::op_name;
use crate::{Converted, functions, lowered, rules};

type Converter = fn(&ParsingContext, &NodeProto) -> Converted;

/// The register holds plain function pointers, so a replaced converter is kept under this prefix.
const REPLACED: &str = "replaced by tract-random: ";

const MACHINE_LEARNING: &str = "ArrayFeatureExtractor CategoryMapper LinearClassifier LinearRegressor Normalizer TreeEnsembleClassifier";

/// ONNX Runtime's own ops that tract reads.
const MICROSOFT: &str = "GridSample Trilu";

/// Makes every op of the framework go through this importer. Where the framework has a converter
/// that is not tract's, that one still builds the op.
pub fn register(onnx: &mut Onnx) {
    if is_registered(onnx) {
        return;
    }
    let register = &mut onnx.op_register.0;
    // A constant needs no typing, and tract's inference must see its value.
    let replaced: Vec<_> = register.extract_if(|op, _| op != "Constant").collect();
    let convert: Converter = convert;
    for (op, converter) in replaced {
        register.insert(format!("{REPLACED}{op}"), converter);
        register.insert(op, convert);
    }
    for op in rules::ops().chain([REPLACED]) {
        register.insert(op.into(), convert);
    }
}

/// Whether [`register`] was called on this framework.
pub fn is_registered(onnx: &Onnx) -> bool {
    onnx.op_register.0.contains_key(REPLACED)
}

/// Refuses a call of a local function, which this importer can only inline if it has the whole file.
pub fn refuse_calls(ctx: &ParsingContext, node: &NodeProto) -> TractResult<()> {
    if is_registered(ctx.framework) { functions::refuse_calls(ctx, node) } else { Ok(()) }
}

/// Whether the converter that builds this op is neither tract's nor this importer's.
pub(crate) fn has_foreign_converter(onnx: &Onnx, op: &str) -> bool {
    static STOCK: LazyLock<Onnx> = LazyLock::new(tract_onnx::onnx);
    let is_stock = |converter| {
        STOCK.op_register.0.get(op).is_some_and(|&stock| std::ptr::fn_addr_eq(converter, stock))
    };
    let register = &onnx.op_register.0;
    // `register` leaves a mark under the name `REPLACED`, which is this importer's own converter.
    let is_ours = |converter| {
        register.get(REPLACED).is_some_and(|&ours| std::ptr::fn_addr_eq(converter, ours))
    };
    let mut converters = [op, &format!("{REPLACED}{op}")]
        .map(|name| register.get(name).copied())
        .into_iter()
        .flatten();
    converters.any(|converter: Converter| !is_stock(converter) && !is_ours(converter))
}

fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    refuse_calls(ctx, node)?;
    let replaced = ctx.framework.op_register.0.get(&format!("{REPLACED}{}", node.op_type)).copied();
    let is_foreign = replaced.is_some() && has_foreign_converter(ctx.framework, &node.op_type);
    let lists = |ops: &str| ops.split_whitespace().any(|op| op == node.op_type);
    let (is_known, rule) = match &*node.domain {
        _ if is_foreign => (true, None),
        "" | "ai.onnx" => (true, rules::find(&node.op_type)),
        "ai.onnx.ml" => (lists(MACHINE_LEARNING), None),
        "com.microsoft" => (lists(MICROSOFT), rules::find_microsoft(&node.op_type)),
        _ => (false, None),
    };
    match (rule, replaced) {
        (Some(rule), _) => Ok((lowered(ctx, node, Node::new(ctx, node, rule, replaced)?), vec![])),
        (None, Some(converter)) if is_known => {
            let (op, closures) = converter(ctx, node)?;
            if op.as_op().is::<UnimplementedOp>() {
                return Ok((op, closures));
            }
            if !is_foreign {
                refuse_unread(node, |name| is_read_by_tract(&node.op_type, name))?;
            }
            Ok((lowered(ctx, node, Delegate::new(op, node)), closures))
        }
        _ => Ok((UnimplementedOp::new(node.output.len(), op_name(node), "").into(), vec![])),
    }
}
