//! Normalisations. Each keeps its epsilon, however small.

use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::{GroupNorm, LayerNorm, Reducer, RmsNorm};
use tract_onnx::tract_hir::internal::*;

use super::Rule::{AroundStock, Many, One};
use super::reduction::reduce_by_name;
use super::{Outputs, Rules, per_channel, sorted_axes};
use crate::call::Call;
use crate::{Builder, advised};

pub(super) const RULES: Rules = &[
    ("LayerNormalization", Many(layer)),
    ("RMSNormalization SimplifiedLayerNormalization", Many(layer)),
    ("BatchNormalization", One(batch)),
    ("InstanceNormalization", One(instance)),
    ("GroupNormalization", AroundStock(group)),
    ("LpNormalization", One(lp)),
    ("MeanVarianceNormalization", One(mean_variance)),
    (
        "LRN",
        AroundStock(|b, call| {
            Ok(tvec![b.widened(call.input(0)?, |b, x| Ok(call.stock(b, &[x])?[0]))?])
        }),
    ),
];

/// The mean if `centred`, the reciprocal of the deviation, and `x` normalised by them.
fn normalize(
    b: &mut Builder,
    x: OutletId,
    axes: &[usize],
    epsilon: f32,
    centred: bool,
) -> TractResult<[OutletId; 3]> {
    let mean = b.reduce(x, axes, Reducer::Mean)?;
    let deviations = if centred { b.sub(x, mean)? } else { x };
    let squares = b.wire(math::square(), &[deviations])?;
    let variance = b.reduce(squares, axes, Reducer::Mean)?;
    let variance = b.add(variance, f64::from(epsilon))?;
    let factor = b.wire(math::rsqrt(), &[variance])?;
    Ok([mean, factor, b.mul(deviations, factor)?])
}

/// The result in the type of `x`, the mean, and the reciprocal of the deviation, over the axes from `first` on.
pub(super) fn layer_norm(
    b: &mut Builder,
    x: OutletId,
    first: usize,
    epsilon: f32,
    centred: bool,
    scale: OutletId,
    bias: Option<OutletId>,
) -> TractResult<[OutletId; 3]> {
    let (datum_type, axes) = (b.datum_type(x), Vec::from_iter(first..b.rank(x)));
    let working = if datum_type == DatumType::F64 { datum_type } else { DatumType::F32 };
    let x = b.cast(x, working)?;
    let [mean, factor, mut y] = normalize(b, x, &axes, epsilon, centred)?;
    if let (&[axis], DatumType::F32) = (&axes[..], working) {
        let eps = rctensor0(epsilon);
        y = if centred {
            b.wire(LayerNorm { axis, eps }, &[x])
        } else {
            b.wire(RmsNorm { axis, eps }, &[x])
        }?;
    }
    y = b.mul(y, scale)?;
    y = bias.map_or(Ok(y), |bias| b.add(y, bias))?;
    Ok([b.cast(y, datum_type)?, mean, factor])
}

fn layer(b: &mut Builder, call: &Call) -> Outputs {
    let ([x, scale], centred) = (call.required()?, call.op() == "LayerNormalization");
    let (first, epsilon) = (call.axis(-1, b.rank(x))?, call.float("epsilon", 1e-5)?);
    let [y, mean, factor] = layer_norm(b, x, first, epsilon, centred, scale, call.optional(2))?;
    let stash = call.get("stash_type")?.unwrap_or(DatumType::F32);
    let statistics = if centred { &[mean, factor][..] } else { &[factor] };
    let mut outputs = tvec![y];
    for &statistic in statistics {
        outputs.push(b.cast(statistic, stash)?);
    }
    Ok(outputs)
}

/// `x * scale + bias`, with one of each per channel.
fn affine(b: &mut Builder, x: OutletId, scale: OutletId, bias: OutletId) -> TractResult<OutletId> {
    // PyTorch exports a group norm around an instance norm whose bias is 0.
    let bias_is_zero =
        b.fact(bias).uniform.as_ref().is_some_and(|bias| bias.is_all_zero().unwrap_or(false));
    let [scale, bias] = [scale, bias]
        .map(|list| b.cast(list, b.datum_type(x)).and_then(|list| per_channel(b, list, x, 1)));
    let scaled = b.mul(x, scale?)?;
    if bias_is_zero { Ok(scaled) } else { b.add(scaled, bias?) }
}

fn batch(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [mut x, scale, bias, mean, variance] = call.required()?;
    if call.flag("training_mode", false)? || (1..call.outputs()).any(|output| call.wants(output)) {
        return Err(advised(
            "it is in training mode",
            "Export the model after model.eval(), with only its Dropout layers set to train",
        ));
    }
    x = b.fit(x, 1, b.dim(scale, 0)?)?;
    let [scale, bias, mean, variance] =
        [scale, bias, mean, variance].map(|list| b.cast(list, DatumType::F64));
    let variance = b.add(variance?, f64::from(call.float("epsilon", 1e-5)?))?;
    let deviation = b.wire(math::sqrt(), &[variance])?;
    let slope = b.div(scale?, deviation)?;
    let shift = b.mul(mean?, slope)?;
    let intercept = b.sub(bias?, shift)?;
    affine(b, x, slope, intercept)
}

fn instance(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [mut x, mut scale, bias] = call.required()?;
    let (channels, epsilon) =
        (b.agree([(&mut x, 1), (&mut scale, 0)])?, call.float("epsilon", 1e-5)?);
    let axes = Vec::from_iter(2..b.rank(x));
    let normalized =
        match channels.as_usize().filter(|_| b.datum_type(x) != DatumType::F64 && !axes.is_empty())
        {
            Some(groups) => b.wire(
                GroupNorm { axis: 1, groups, reduced_axes: axes.into(), eps: rctensor0(epsilon) },
                &[x],
            )?,
            None => normalize(b, x, &axes, epsilon, true)?[2],
        };
    affine(b, normalized, scale, bias)
}

fn group(b: &mut Builder, call: &Call) -> Outputs {
    let [mut x, mut scale, bias] = call.required()?;
    // Before opset 21 there was one scale per group.
    if call.opset() >= 21 {
        b.agree([(&mut x, 1), (&mut scale, 0)])?;
    }
    call.stock(b, &[x, scale, bias])
}

fn lp(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let p = call.int("p", 2)?;
    ensure!(p == 1 || p == 2, "its p must be 1 or 2");
    b.widened(call.input(0)?, |b, x| {
        let norm = reduce_by_name(b, &format!("L{p}"), x, &[call.axis(-1, b.rank(x))?])?;
        let is_zero = b.equal(norm, 0.0)?;
        let divisor = b.select(is_zero, 1.0, norm)?;
        b.div(x, divisor)
    })
}

fn mean_variance(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    b.widened(call.input(0)?, |b, x| {
        let axes = sorted_axes(&call.ints("axes")?.unwrap_or(vec![0, 2, 3]), b.rank(x))?;
        let mean = b.reduce(x, &axes, Reducer::Mean)?;
        let deviations = b.sub(x, mean)?;
        let squares = b.wire(math::square(), &[deviations])?;
        let variance = b.reduce(squares, &axes, Reducer::Mean)?;
        let deviation = b.wire(math::sqrt(), &[variance])?;
        let divisor = b.add(deviation, f64::from(call.float("epsilon", 1e-9)?))?;
        b.div(deviations, divisor)
    })
}
