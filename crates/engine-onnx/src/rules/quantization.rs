//! Quantisation per tensor, per axis and per block, and products of quantised integers.

use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::Barrier;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::{Many, One};
use super::arithmetic::round;
use super::convolution::convolve;
use super::indexing::gather;
use super::products::matmul;
use super::{Rules, per_channel};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("QuantizeLinear", One(quantize_linear)),
    ("DequantizeLinear", One(dequantize_linear)),
    (
        "DynamicQuantizeLinear",
        Many(|b, call| Ok(quantize_by_range(b, call.input(0)?)?.into_iter().collect())),
    ),
    ("MatMulInteger", One(matmul_integer)),
    ("ConvInteger", One(conv_integer)),
    ("QLinearMatMul", One(qlinear_matmul)),
    ("QLinearConv", One(qlinear_conv)),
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
    repeat_blocks(b, numbers, x, axis, block)
}

/// The number of each block along an axis, for each element of `x` there.
pub(super) fn repeat_blocks(
    b: &mut Builder,
    numbers: OutletId,
    x: OutletId,
    axis: usize,
    block: i64,
) -> TractResult<OutletId> {
    let positions = b.positions(&b.dim(x, axis)?)?;
    let blocks = b.div(positions, block as f64)?;
    gather(b, numbers, blocks, axis)
}

/// `x / scale`, rounded, shifted by a zero point that is already a float, and saturated.
pub(super) fn quantize(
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
    // Weights stay bytes until the optimiser has seen whether an integer kernel can take them.
    let are_weights = b.konst(x).is_some() && b.rank(x) >= 2 && b.datum_type(x).size_of() == 1;
    let x = if are_weights { b.wire_unsealed(Barrier, &[x])?[0] } else { x };
    let x = b.cast(x, working)?;
    zero.map_or(Ok(x), |zero| b.cast(zero, working).and_then(|zero| b.sub(x, zero)))
}

/// `(x - zero) * scale` in `f32`, where all three broadcast.
pub(super) fn dequantize(
    b: &mut Builder,
    x: OutletId,
    scale: OutletId,
    zero: Option<OutletId>,
) -> TractResult<OutletId> {
    centred(b, x, zero, DatumType::F32).and_then(|steps| b.mul(steps, scale))
}

/// A number for all channels or a list with one for each, shaped to broadcast along this axis of `x`.
fn along(b: &mut Builder, numbers: OutletId, x: OutletId, axis: usize) -> TractResult<OutletId> {
    if b.rank(numbers) == 1 && axis < b.rank(x) {
        per_channel(b, numbers, x, axis)
    } else {
        Ok(numbers)
    }
}

/// [`dequantize`] with terms for all channels, or for each along an axis.
pub(super) fn dequantize_channels(
    b: &mut Builder,
    x: OutletId,
    scale: OutletId,
    zero: Option<OutletId>,
    axis: usize,
) -> TractResult<OutletId> {
    let (scale, zero) =
        (along(b, scale, x, axis)?, zero.map(|zero| along(b, zero, x, axis)).transpose()?);
    dequantize(b, x, scale, zero)
}

/// The input at `slot`, which its one scale and its zero point follow.
pub(super) fn dequantized_input(
    b: &mut Builder,
    call: &Call,
    slot: usize,
) -> TractResult<OutletId> {
    let (scale, zero) = (
        b.as_scalar(call.input(slot + 1)?)?,
        call.optional(slot + 2).map(|zero| b.as_scalar(zero)).transpose()?,
    );
    dequantize(b, call.input(slot)?, scale, zero)
}

/// `y` quantised by the scale at `slot` and the zero point after it. Without one, it gets the type of `like`.
pub(super) fn quantized_output(
    b: &mut Builder,
    call: &Call,
    y: OutletId,
    slot: usize,
    like: OutletId,
) -> TractResult<OutletId> {
    let zero = call.optional(slot + 1).map_or_else(|| b.scalar(0.0, b.datum_type(like)), Ok)?;
    let [scale, real_zero] = [call.input(slot)?, zero]
        .map(|term| b.as_scalar(term).and_then(|term| b.cast(term, DatumType::F32)));
    quantize(b, y, scale?, real_zero?, b.datum_type(zero))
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
    dequantize(b, x, scale, zero).and_then(|y| b.cast(y, to))
}

/// The bytes, the scale and the zero point that span the values of `x` and 0.
pub(super) fn quantize_by_range(b: &mut Builder, x: OutletId) -> TractResult<[OutletId; 3]> {
    let axes = Vec::from_iter(0..b.rank(x));
    let [low, high] = [Reducer::Min, Reducer::Max]
        .map(|reducer| b.reduce(x, &axes, reducer).and_then(|extreme| b.as_scalar(extreme)));
    let (low, high) = (b.min(low?, 0.0)?, b.max(high?, 0.0)?);
    let width = b.sub(high, low)?;
    let (is_flat, scale) = (b.equal(width, 0.0)?, b.div(width, 255.0)?);
    let (scale, depth, origin) =
        (b.select(is_flat, 1.0, scale)?, b.sub(0.0, low)?, b.scalar(0.0, DatumType::F32)?);
    let zero = quantize(b, depth, scale, origin, DatumType::U8)?;
    let real_zero = b.cast(zero, DatumType::F32)?;
    Ok([quantize(b, x, scale, real_zero, DatumType::U8)?, scale, zero])
}

/// A list of scales or zero points for a product's left operand has one for each row.
fn per_row(b: &mut Builder, numbers: OutletId, left: OutletId) -> TractResult<OutletId> {
    b.rank(left).checked_sub(2).map_or(Ok(numbers), |rows| along(b, numbers, left, rows))
}

/// The product of two operands minus their zero points.
fn centred_product(
    b: &mut Builder,
    [left, right]: [OutletId; 2],
    zeros: [Option<OutletId>; 2],
    working: DatumType,
) -> TractResult<OutletId> {
    let row_zeros = zeros[0].map(|zero| per_row(b, zero, left)).transpose()?;
    let (left, right) =
        (centred(b, left, row_zeros, working)?, centred(b, right, zeros[1], working)?);
    matmul(b, left, right)
}

/// The product of two quantised operands, in `f32`.
pub(super) fn scaled_product(
    b: &mut Builder,
    operands: [OutletId; 2],
    zeros: [Option<OutletId>; 2],
    scales: [OutletId; 2],
) -> TractResult<OutletId> {
    let sums = centred_product(b, operands, zeros, DatumType::F32)?;
    let [left, right] = scales.map(|scale| {
        let scale = b.cast(scale, DatumType::F32)?;
        if b.shape(scale).iter().all(TDim::is_one) { b.as_scalar(scale) } else { Ok(scale) }
    });
    let scale = b.mul(left?, right?)?;
    b.mul(sums, scale)
}

fn matmul_integer(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, right] = call.required()?;
    // An `f32` holds a sum of up to 256 products of bytes exactly.
    let is_short = b.shape(left).last().and_then(TDim::as_i64).is_some_and(|depth| depth <= 256);
    let working = if is_short { DatumType::F32 } else { DatumType::F64 };
    centred_product(b, [left, right], [call.optional(2), call.optional(3)], working)
        .and_then(|sums| b.cast(sums, DatumType::I32))
}

fn qlinear_matmul(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, left_scale, left_zero, right, right_scale, right_zero] = call.required()?;
    let scales = [per_row(b, left_scale, left)?, right_scale];
    let y = scaled_product(b, [left, right], [Some(left_zero), Some(right_zero)], scales)?;
    quantized_output(b, call, y, 6, left)
}

/// The convolution of two operands minus their zero points.
fn centred_convolution(
    b: &mut Builder,
    call: &Call,
    [x, weights]: [OutletId; 2],
    zeros: [Option<OutletId>; 2],
    working: DatumType,
) -> TractResult<OutletId> {
    let channel_zeros = zeros[1].map(|zero| along(b, zero, weights, 0)).transpose()?;
    let (x, weights) =
        (centred(b, x, zeros[0], working)?, centred(b, weights, channel_zeros, working)?);
    convolve(b, call, x, weights, None)
}

fn conv_integer(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let sums = centred_convolution(
        b,
        call,
        call.required()?,
        [call.optional(2), call.optional(3)],
        DatumType::F64,
    )?;
    b.cast(sums, DatumType::I32)
}

pub(super) fn qlinear_conv(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, x_scale, x_zero, weights, scale, zero] = call.required()?;
    let mut sums =
        centred_convolution(b, call, [x, weights], [Some(x_zero), Some(zero)], DatumType::F32)?;
    if let Some(bias) = call.optional(8) {
        let bias = b.cast(bias, DatumType::F32)?;
        sums = along(b, bias, sums, 1).and_then(|bias| b.add(sums, bias))?;
    }
    let scale = b.mul(x_scale, scale).and_then(|scale| along(b, scale, sums, 1))?;
    let y = b.mul(sums, scale)?;
    quantized_output(b, call, y, 6, x)
}
