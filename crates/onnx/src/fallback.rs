//! What a converter gives for a node that is not ours.

use std::sync::LazyLock;

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::ops::unimpl::UnimplementedOp;
use tract_random_engine_onnx::Converted;

/// What tract makes of a node without this crate.
pub(crate) fn stock(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    static STOCK: LazyLock<Onnx> = LazyLock::new(tract_onnx::onnx);
    match STOCK.op_register.0.get(&node.op_type) {
        Some(convert) => convert(ctx, node),
        None => unsupported(node),
    }
}

pub(crate) fn unsupported(node: &NodeProto) -> Converted {
    Ok((UnimplementedOp::new(node.output.len(), &node.op_type, &node.domain).into(), vec![]))
}
