//! The tensors in a file.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::TensorProto;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::tract_hir::internal::*;

/// Reads a tensor. tract looks for a list of `u32` or `u64` values in the wrong field.
pub(crate) fn read(ctx: &ParsingContext, proto: &TensorProto) -> TractResult<Tensor> {
    if proto.uint64_data.is_empty() {
        return ctx.load_tensor(proto);
    }
    let shape = proto.dims.iter().map(|&dim| usize::try_from(dim));
    let tensor = Tensor::from_shape(&shape.collect::<Result<Vec<_>, _>>()?, &proto.uint64_data)?;
    Ok(tensor.cast_to_dt(DataType::try_from(proto.data_type)?.try_into()?)?.into_owned())
}
