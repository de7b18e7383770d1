//! Ops on bytes. Each is its standard op between a dequantisation and a quantisation.

use tract_onnx::tract_core::ops::nn::{Softmax, SoftmaxKind};
use tract_onnx::tract_hir::internal::*;

use crate::Builder;
use crate::call::Rule::{Many, One};
use crate::call::{Call, Outputs};
use crate::rules::quantization::{
    self, dequantize, dequantized_input, quantize_by_range, quantized_output, scaled_product,
};
use crate::rules::{Rules, apply_as};

pub(super) const RULES: Rules = &[
    (
        "QuantizeLinear DequantizeLinear",
        Many(|b, call| apply_as(b, call, call.op(), call.inputs.clone())),
    ),
    ("QLinearAdd QLinearMul", One(|b, call| between(b, call, &[0, 3], 6))),
    ("QLinearSigmoid QLinearLeakyRelu", One(|b, call| between(b, call, &[0], 3))),
    (
        "QLinearAveragePool QLinearGlobalAveragePool",
        One(|b, call| channels_first(b, call, |b, call| between(b, call, &[0], 3))),
    ),
    ("QLinearConv", One(|b, call| channels_first(b, call, quantization::qlinear_conv))),
    (
        "NhwcMaxPool",
        One(|b, call| {
            channels_first(b, call, |b, call| {
                Ok(apply_as(b, call, "MaxPool", call.inputs.clone())?[0])
            })
        }),
    ),
    (
        "QLinearConcat",
        One(|b, call| between(b, call, &Vec::from_iter((2..call.inputs.len()).step_by(3)), 0)),
    ),
    ("QLinearWhere", One(|b, call| between(b, call, &[1, 4], 7))),
    ("QLinearSoftmax", One(softmax)),
    ("QGemm", One(gemm)),
    ("MatMulIntegerToFloat", One(integers_to_float)),
    ("DynamicQuantizeMatMul", One(dynamic_matmul)),
    ("DynamicQuantizeLSTM", Many(lstm)),
];

/// Applies the standard op to the inputs at `operands`, and quantises by the scale at `output`.
fn between(
    b: &mut Builder,
    call: &Call,
    operands: &[usize],
    output: usize,
) -> TractResult<OutletId> {
    let op = &call.op()["QLinear".len()..];
    let mut inputs = TVec::from_iter((op == "Where").then(|| call.optional(0)));
    for &slot in operands {
        inputs.push(Some(dequantized_input(b, call, slot)?));
    }
    let y = apply_as(b, call, op, inputs)?[0];
    quantized_output(b, call, y, output, call.input(operands[0])?)
}

/// Applies a rule for images in NCHW order to a node whose images may be in NHWC order.
fn channels_first(
    b: &mut Builder,
    call: &Call,
    rule: fn(&mut Builder, &Call) -> TractResult<OutletId>,
) -> TractResult<OutletId> {
    if !call.flag("channels_last", call.op() == "NhwcMaxPool")? {
        return rule(b, call);
    }
    let (x, mut moved) = (call.input(0)?, call.clone());
    ensure!(b.rank(x) > 2, "its input needs batch, spatial and channel axes");
    let last = b.rank(x) - 1;
    moved.inputs[0] = Some(b.move_axis(x, last, 1)?);
    rule(b, &moved).and_then(|y| b.move_axis(y, 1, last))
}

fn softmax(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = dequantized_input(b, call, 0)?;
    let axis = call.axis(-1, b.rank(x))?;
    let end = if call.int("opset", 13)? < 13 { b.rank(x) } else { axis + 1 };
    let y = b.wire(
        Softmax { axes: (axis..end).collect(), quant_output_dt: None, kind: SoftmaxKind::Softmax },
        &[x],
    )?;
    quantized_output(b, call, y, 3, call.input(0)?)
}

fn gemm(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, left_scale, _, right, scale] = call.required()?;
    let columns = usize::from(!call.flag("transB", false)?);
    let operands = [
        dequantized_input(b, call, 0)?,
        quantization::dequantize_channels(b, right, scale, call.optional(5), columns)?,
    ];
    // The bias is in steps of the product of the scales, and `alpha` applies to it too.
    let mut y = apply_as(b, call, "Gemm", operands.map(Some).into_iter().collect())?[0];
    if let Some(bias) = call.optional(6) {
        let step = b.mul(left_scale, scale)?;
        let step = b.mul(step, f64::from(call.float("alpha", 1.0)?))?;
        y = dequantize(b, bias, step, None).and_then(|bias| b.add(y, bias))?;
    }
    if call.optional(7).is_some() { quantized_output(b, call, y, 7, left) } else { Ok(y) }
}

fn integers_to_float(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, right, left_scale, right_scale] = call.required()?;
    let y = scaled_product(
        b,
        [left, right],
        [call.optional(4), call.optional(5)],
        [left_scale, right_scale],
    )?;
    let y = call.optional(6).map_or(Ok(y), |bias| b.add(y, bias))?;
    b.cast(y, b.datum_type(left_scale))
}

fn dynamic_matmul(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, weights, scale] = call.required()?;
    let [bytes, step, zero] = quantize_by_range(b, x)?;
    let y = scaled_product(b, [bytes, weights], [Some(zero), call.optional(3)], [step, scale])?;
    call.optional(4).map_or(Ok(y), |bias| b.add(y, bias))
}

/// An LSTM whose weights are bytes, and are stored transposed.
fn lstm(b: &mut Builder, call: &Call) -> Outputs {
    let mut inputs = call.inputs.clone();
    for slot in [1, 2] {
        let bytes = call.input(slot)?;
        ensure!(b.rank(bytes) == 3, "W and R must have rank 3");
        inputs[slot] = Some(b.move_axis(bytes, 2, 1)?);
    }
    apply_as(b, call, "LSTM", inputs)
}
