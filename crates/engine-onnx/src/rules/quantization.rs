//! Quantisation per tensor, per axis and per block, and products of quantised integers.

use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::{AroundStock, Many, One};
use super::arithmetic::round;
use super::convolution::convolve;
use super::indexing::gather;
use super::products::matmul;
use super::{Outputs, Rules, per_channel};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("QuantizeLinear", One(quantize_linear)),
    ("DequantizeLinear", One(dequantize_linear)),
    ("DynamicQuantizeLinear", Many(dynamic_quantize)),
    ("MatMulInteger", AroundStock(matmul_integer)),
    ("ConvInteger", AroundStock(conv_integer)),
];

/// A scale or a zero point, shaped to broadcast with `x`.
fn spread(b: &mut Builder, call: &Call, numbers: OutletId, x: OutletId) -> TractResult<OutletId> {
    let (axis, block) = (call.int("axis", 1)?, call.int("block_size", 0)?);
    if b.shape(numbers).iter().all(TDim::is_one) {
        return b.as_scalar(numbers);
    }
    let axis = resolve_axis(axis, b.rank(x))?;
    if block <= 0 {
        return per_channel(b, numbers, x, axis);
    }
    let positions = b.positions(&b.dim(x, axis)?)?;
    let blocks = b.div(positions, block as f64)?;
    gather(b, numbers, blocks, axis)
}

/// `x / scale`, rounded, shifted by a zero point that is already a float, and saturated.
fn quantize(
    b: &mut Builder,
    x: OutletId,
    scale: OutletId,
    zero: OutletId,
    to: DatumType,
) -> TractResult<OutletId> {
    ensure!(to.is_integer(), "tract lacks the type that it quantises to");
    let steps = b.div(x, scale)?;
    let steps = round(b, steps)?;
    let steps = b.cast(steps, b.datum_type(zero))?;
    let shifted = b.add(steps, zero)?;
    // A cast from floats saturates.
    b.cast(shifted, to)
}

fn quantize_linear(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, scale] = call.required()?;
    let named = if call.int("output_dtype", 0)? == 0 {
        DatumType::U8
    } else {
        call.get("output_dtype")?.context("its output_dtype is missing")?
    };
    let zero = match call.optional(2) {
        Some(zero) => spread(b, call, zero, x)?,
        None => b.scalar(0.0, named)?,
    };
    let scale = spread(b, call, scale, x)?;
    // The division is in the type that `precision` names, and else in the scale's, or a better one.
    let working = match call.int("precision", 0)? {
        0 => DatumType::F32,
        _ => call.get("precision")?.context("its precision is missing")?,
    };
    let [x, scale] = [x, scale].map(|value| b.cast(value, working));
    let real_zero = b.cast(zero, DatumType::F32);
    quantize(b, x?, scale?, real_zero?, b.datum_type(zero))
}

/// Quantised integers minus their zero point, in a type that holds the difference exactly.
fn centred(
    b: &mut Builder,
    x: OutletId,
    zero: Option<OutletId>,
    working: DatumType,
) -> TractResult<OutletId> {
    let x = b.cast(x, working)?;
    zero.map_or(Ok(x), |zero| b.cast(zero, working).and_then(|zero| b.sub(x, zero)))
}

fn dequantize_linear(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, scale] = call.required()?;
    let to = if call.int("output_dtype", 0)? == 0 {
        b.datum_type(scale)
    } else {
        call.get("output_dtype")?.context("its output_dtype is missing")?
    };
    let (scale, zero) = (
        spread(b, call, scale, x)?,
        call.optional(2).map(|zero| spread(b, call, zero, x)).transpose()?,
    );
    let steps = centred(b, x, zero, DatumType::F32)?;
    let y = b.mul(steps, scale)?;
    b.cast(y, to)
}

fn dynamic_quantize(b: &mut Builder, call: &Call) -> Outputs {
    let (x, axes) = (call.input(0)?, Vec::from_iter(0..b.rank(call.input(0)?)));
    let [low, high] = [Reducer::Min, Reducer::Max]
        .map(|reducer| b.reduce(x, &axes, reducer).and_then(|extreme| b.as_scalar(extreme)));
    let (low, high) = (b.min(low?, 0.0)?, b.max(high?, 0.0)?);
    let width = b.sub(high, low)?;
    let (is_flat, scale) = (b.equal(width, 0.0)?, b.div(width, 255.0)?);
    let (scale, depth, origin) =
        (b.select(is_flat, 1.0, scale)?, b.sub(0.0, low)?, b.scalar(0.0, DatumType::F32)?);
    let zero = quantize(b, depth, scale, origin, DatumType::U8)?;
    let real_zero = b.cast(zero, DatumType::F32)?;
    Ok(tvec![quantize(b, x, scale, real_zero, DatumType::U8)?, scale, zero])
}

/// Whether each zero point is one number, as tract's integer kernels need.
fn has_plain_zeros(b: &Builder, call: &Call) -> bool {
    call.given().iter().skip(2).all(|&zero| b.shape(zero).iter().all(TDim::is_one))
}

fn matmul_integer(b: &mut Builder, call: &Call) -> Outputs {
    let [left, right] = call.required()?;
    if has_plain_zeros(b, call) && b.rank(left) >= 2 && b.rank(right) == 2 {
        let mut inputs = call.given();
        inputs[0] = b.fit(left, b.rank(left) - 1, b.dim(right, 0)?)?;
        return call.stock(b, &inputs);
    }
    // A list of zero points has one per row of the left operand.
    let row_zeros = call.optional(2).map(|zero| {
        if b.rank(zero) == 1 && b.rank(left) > 1 { b.unsqueeze(zero, &[1]) } else { Ok(zero) }
    });
    let left = centred(b, left, row_zeros.transpose()?, DatumType::F64)?;
    let right = centred(b, right, call.optional(3), DatumType::F64)?;
    let product = matmul(b, left, right)?;
    Ok(tvec![b.cast(product, DatumType::I32)?])
}

fn conv_integer(b: &mut Builder, call: &Call) -> Outputs {
    let [x, weights] = call.required()?;
    if has_plain_zeros(b, call) && b.dim(x, 1)?.as_i64().is_some() {
        return call.stock(b, &call.given());
    }
    let channel_zeros = call
        .optional(3)
        .map(|zero| if b.rank(zero) == 1 { per_channel(b, zero, weights, 0) } else { Ok(zero) });
    let weights = centred(b, weights, channel_zeros.transpose()?, DatumType::F64)?;
    let x = centred(b, x, call.optional(2), DatumType::F64)?;
    let sums = convolve(b, call, x, weights, None)?;
    Ok(tvec![b.cast(sums, DatumType::I32)?])
}
