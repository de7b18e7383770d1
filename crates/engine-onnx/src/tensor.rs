//! The tensors in a file.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::TensorProto;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::errors::guarded;

/// Initializers by name.
pub(crate) type Weights = HashMap<String, Tensor>;

/// Reads the large initializers, and frees the bytes of each before the next. One that cannot be read
/// is left, since the model may not need it.
pub(crate) fn take_weights<'p>(
    ctx: &ParsingContext,
    initializers: impl Iterator<Item = &'p mut TensorProto>,
) -> Weights {
    const LARGE: usize = 1 << 14;
    let take = |proto: &mut TensorProto| {
        let tensor = guarded(|| read(ctx, proto)).ok()?;
        proto.raw_data = Default::default();
        Some((proto.name.clone(), tensor))
    };
    initializers.filter(|proto| proto.raw_data.len() >= LARGE).filter_map(take).collect()
}

/// Reads a tensor. tract looks for a list of `u32` or `u64` values in the wrong field.
pub(crate) fn read(ctx: &ParsingContext, proto: &TensorProto) -> TractResult<Tensor> {
    if proto.uint64_data.is_empty() {
        return ctx.load_tensor(proto);
    }
    let shape = proto.dims.iter().map(|&dim| usize::try_from(dim));
    let tensor = Tensor::from_shape(&shape.collect::<Result<Vec<_>, _>>()?, &proto.uint64_data)?;
    Ok(tensor.cast_to_dt(DataType::try_from(proto.data_type)?.try_into()?)?.into_owned())
}
