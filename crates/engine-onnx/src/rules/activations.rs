//! Activations that tract computes wrongly, or only for some types.

use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::nn::gelu_approximate::gelu_approximate;
use tract_onnx::tract_core::ops::nn::gelu_exact::gelu_exact;
use tract_onnx::tract_core::ops::nn::{self, Reducer, Softmax, SoftmaxKind};
use tract_onnx::tract_core::ops::{logic, math};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::Softplus;

use super::Rule::One;
use super::Rules;
use super::arithmetic::erf;
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("Relu", One(|b, call| b.max(call.input(0)?, 0.0))),
    ("Tanh", One(|b, call| b.wire(math::tanh(), &[call.input(0)?]))),
    ("Sigmoid", One(|b, call| sigmoid(b, call.input(0)?))),
    ("Softplus", One(|b, call| softplus(b, call.input(0)?))),
    ("LeakyRelu", One(|b, call| leaky_relu(b, call.input(0)?, call.float("alpha", 0.01)?))),
    ("PRelu", One(|b, call| with_slope(b, call.input(0)?, call.input(1)?))),
    ("Celu", One(celu)),
    ("Swish", One(swish)),
    ("Mish", One(mish)),
    ("SwiGLU", One(|b, call| swish(b, call).and_then(|gate| b.mul(gate, call.input(1)?)))),
    ("GeGLU", One(|b, call| gelu(b, call).and_then(|gate| b.mul(gate, call.input(1)?)))),
    ("Gelu", One(gelu)),
    ("HardSwish", One(hard_swish)),
    ("Softmax", One(|b, call| softmax(b, call, SoftmaxKind::Softmax))),
    ("LogSoftmax", One(|b, call| softmax(b, call, SoftmaxKind::LogSoftmax))),
    ("Hardmax", One(hardmax)),
];

pub(super) fn sigmoid(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    if b.datum_type(x) != DatumType::F64 {
        return b.wire(nn::sigmoid(), &[x]);
    }
    let negated = b.wire(math::neg(), &[x])?;
    let power = b.wire(math::exp(), &[negated])?;
    let sum = b.add(power, 1.0)?;
    b.wire(math::recip(), &[sum])
}

pub(super) fn softplus(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    b.wire(ElementWiseOp(Box::new(Softplus), None), &[x])
}

fn leaky_relu(b: &mut Builder, x: OutletId, slope: f32) -> TractResult<OutletId> {
    if b.datum_type(x) != DatumType::F64 {
        return b.wire(nn::leaky_relu(slope), &[x]);
    }
    let slope = b.scalar(slope.into(), DatumType::F64)?;
    with_slope(b, x, slope)
}

fn with_slope(b: &mut Builder, x: OutletId, slope: OutletId) -> TractResult<OutletId> {
    let (is_negative, scaled) = (b.binary(logic::CompGT, 0.0, x)?, b.mul(x, slope)?);
    b.select(is_negative, scaled, x)
}

/// `x` where it is positive, and else `alpha * (exp(x / scale) - 1)`.
fn elu(b: &mut Builder, x: OutletId, alpha: f64, scale: f64) -> TractResult<OutletId> {
    let (is_positive, scaled) = (b.less(0.0, x)?, b.div(x, scale)?);
    let power = b.wire(math::exp(), &[scaled])?;
    let below = b.sub(power, 1.0)?;
    let below = b.mul(below, alpha)?;
    b.select(is_positive, x, below)
}

fn celu(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let alpha = call.float("alpha", 1.0)?.into();
    elu(b, call.input(0)?, alpha, alpha)
}

fn swish(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    swish_of(b, call.input(0)?, call.float("alpha", 1.0)?)
}

pub(super) fn swish_of(b: &mut Builder, x: OutletId, alpha: f32) -> TractResult<OutletId> {
    let scaled = b.mul(x, f64::from(alpha))?;
    let gate = sigmoid(b, scaled)?;
    b.mul(x, gate)
}

fn mish(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let gate = softplus(b, x).and_then(|soft| b.wire(math::tanh(), &[soft]))?;
    b.mul(x, gate)
}

fn gelu(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    gelu_of(b, call.input(0)?, call.text("approximate", "none")? == "tanh")
}

/// GELU itself, or its approximation by tanh.
pub(super) fn gelu_of(b: &mut Builder, x: OutletId, by_tanh: bool) -> TractResult<OutletId> {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
    if b.datum_type(x) != DatumType::F64 {
        return b.wire(if by_tanh { gelu_approximate(false) } else { gelu_exact() }, &[x]);
    }
    let odd = if by_tanh {
        let cube = b.binary(math::Pow, x, 3.0)?;
        let cube = b.mul(cube, 0.044715)?;
        let sum = b.add(x, cube)?;
        let scaled = b.mul(sum, FRAC_2_PI.sqrt())?;
        b.wire(math::tanh(), &[scaled])?
    } else {
        let scaled = b.mul(x, FRAC_1_SQRT_2)?;
        erf(b, scaled)?
    };
    let (gate, half) = (b.add(odd, 1.0)?, b.mul(x, 0.5)?);
    b.mul(half, gate)
}

/// `alpha * x + beta`, clipped to [0, 1].
fn hard_sigmoid(b: &mut Builder, x: OutletId, alpha: f64, beta: f64) -> TractResult<OutletId> {
    let scaled = b.mul(x, alpha)?;
    let shifted = b.add(scaled, beta)?;
    let capped = b.min(shifted, 1.0)?;
    b.max(capped, 0.0)
}

fn hard_swish(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    if b.datum_type(x) != DatumType::F64 {
        return b.wire(nn::hard_swish(), &[x]);
    }
    let gate = hard_sigmoid(b, x, 1.0 / 6.0, 0.5)?;
    b.mul(x, gate)
}

/// The axes that a softmax runs over. Before opset 13 they were all those from `axis` on.
fn class_axes(b: &Builder, call: &Call) -> TractResult<std::ops::Range<usize>> {
    let rank = b.rank(call.input(0)?);
    Ok(match call.opset() {
        ..13 => call.axis(1, rank)?..rank,
        _ => call.axis(-1, rank).map(|axis| axis..axis + 1)?,
    })
}

fn softmax(b: &mut Builder, call: &Call, kind: SoftmaxKind) -> TractResult<OutletId> {
    b.wire(
        Softmax { axes: class_axes(b, call)?.collect(), quant_output_dt: None, kind },
        &[call.input(0)?],
    )
}

fn hardmax(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, axes) = (call.input(0)?, class_axes(b, call)?);
    let flat = b.merge_axes(x, axes.clone())?;
    let first = b.reduce(flat, &[axes.start], Reducer::ArgMax(false))?;
    let classes = b.positions(&b.dim(flat, axes.start)?)?;
    let classes = super::per_channel(b, classes, flat, axes.start)?;
    let is_first = b.equal(classes, first)?;
    let marked = b.cast(is_first, b.datum_type(x))?;
    b.reshape(marked, &b.shape(x))
}

/// The defaults of the parameters that an activation has, by its name in lower case.
pub(super) fn default_parameters(name: &str) -> [Option<f32>; 2] {
    match name {
        "leakyrelu" => [Some(0.01), None],
        "elu" | "thresholdedrelu" => [Some(1.0), None],
        "hardsigmoid" => [Some(0.2), Some(0.5)],
        "affine" => [Some(1.0), Some(0.0)],
        "scaledtanh" | "parametricsoftplus" => [Some(1.0), Some(1.0)],
        "selu" => [Some(1.673_263_2), Some(1.050_701)],
        "clip" => [Some(f32::MIN), Some(f32::MAX)],
        _ => [None, None],
    }
}

/// The activation that a recurrent layer or a fused op names, in lower case.
pub(super) fn by_name(
    b: &mut Builder,
    name: &str,
    x: OutletId,
    [alpha, beta]: [f64; 2],
) -> TractResult<OutletId> {
    match name {
        "sigmoid" => sigmoid(b, x),
        "tanh" => b.wire(math::tanh(), &[x]),
        "relu" => b.max(x, 0.0),
        "softplus" => softplus(b, x),
        "leakyrelu" => leaky_relu(b, x, alpha as f32),
        "elu" => elu(b, x, alpha, 1.0),
        "hardsigmoid" => hard_sigmoid(b, x, alpha, beta),
        "affine" => b.mul(x, alpha).and_then(|scaled| b.add(scaled, beta)),
        "thresholdedrelu" => b.less(alpha, x).and_then(|passes| b.select(passes, x, 0.0)),
        "scaledtanh" => {
            b.mul(x, beta).and_then(|x| b.wire(math::tanh(), &[x])).and_then(|y| b.mul(y, alpha))
        }
        "softsign" => b
            .wire(math::abs(), &[x])
            .and_then(|size| b.add(size, 1.0))
            .and_then(|sum| b.div(x, sum)),
        "clip" => b.max(x, alpha).and_then(|x| b.min(x, beta)),
        "hardswish" => hard_sigmoid(b, x, 1.0 / 6.0, 0.5).and_then(|gate| b.mul(x, gate)),
        "selu" => elu(b, x, alpha, 1.0).and_then(|y| b.mul(y, beta)),
        "parametricsoftplus" => {
            b.mul(x, beta).and_then(|x| softplus(b, x)).and_then(|y| b.mul(y, alpha))
        }
        other => bail!("it names the unknown activation {other:?}"),
    }
}
