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
        let tensor = guarded(|| read_initializer(ctx, proto)).ok()?;
        proto.raw_data = Default::default();
        Some((proto.name.clone(), tensor))
    };
    initializers.filter(|proto| proto.raw_data.len() >= LARGE).filter_map(take).collect()
}

/// The bits and the signedness of an integer type that is narrower than a byte.
pub(crate) fn narrow_type(proto: &TensorProto) -> Option<(usize, bool)> {
    // UINT4, INT4, UINT2 and INT2, which tract's list of types lacks.
    [(21, (4, false)), (22, (4, true)), (25, (2, false)), (26, (2, true))]
        .into_iter()
        .find(|(id, _)| *id == proto.data_type)
        .map(|(_, narrow)| narrow)
}

/// The bytes that a tensor's type and shape need.
pub(crate) fn stored_bytes(proto: &TensorProto) -> Option<u64> {
    let whole =
        || Some(8 * DatumType::try_from(DataType::try_from(proto.data_type).ok()?).ok()?.size_of());
    let bits = narrow_type(proto).map(|(bits, _)| bits).or_else(whole)? as u64;
    Some(
        proto
            .dims
            .iter()
            .try_fold(bits, |bits, &dim| bits.checked_mul(dim.try_into().ok()?))?
            .div_ceil(8),
    )
}

/// Reads an initializer. Integers that are narrower than a byte become `i8`.
pub(crate) fn read_initializer(ctx: &ParsingContext, proto: &TensorProto) -> TractResult<Tensor> {
    let Some((bits, is_signed)) = narrow_type(proto) else { return read(ctx, proto) };
    let bytes = Vec::from_iter(
        proto.raw_data.iter().copied().chain(proto.int32_data.iter().map(|&byte| byte as u8)),
    );
    ensure!(
        stored_bytes(proto) == Some(bytes.len() as u64),
        "its {} bytes do not fit the shape {:?}",
        bytes.len(),
        proto.dims
    );
    let shape = Vec::from_iter(proto.dims.iter().map(|&dim| dim as usize));
    let value = |index: usize| {
        let at_top = bytes[index * bits / 8] << (8 - bits - index * bits % 8);
        if is_signed {
            at_top.cast_signed() >> (8 - bits)
        } else {
            (at_top >> (8 - bits)).cast_signed()
        }
    };
    Tensor::from_shape(&shape, &Vec::from_iter((0..shape.iter().product()).map(value)))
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
