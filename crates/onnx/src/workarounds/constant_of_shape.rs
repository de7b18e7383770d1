//! Without a `value`, tract fills with an `f64` zero, where the standard says `f32`. PyTorch writes
//! every `torch.rand(shape)` as such a tensor and a `Like` op.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::array::ConstantOfShape;

use crate::{Converted, stock};

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    if node.attribute.iter().any(|attribute| attribute.name == "value") {
        return stock(ctx, node);
    }
    Ok((expand(ConstantOfShape::new(rctensor0(0f32))), vec![]))
}
