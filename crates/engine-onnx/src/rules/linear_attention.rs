//! The layers of hybrid language models, whose past is a state of a fixed size.

use serde::Deserialize;
use tract_onnx::tract_core::ops::cnn::{Conv, KernelFormat, PaddingSpec, PoolSpec};
use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::DataFormat;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;

use super::Rule::Many;
use super::activations::swish_of;
use super::attention::{merge_heads, split_heads};
use super::convolution::bias_or_zero;
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules =
    &[("LinearAttention", Many(linear_attention)), ("CausalConvWithState", Many(causal_conv))];

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Update {
    Linear,
    Gated,
    Delta,
    GatedDelta,
}

fn linear_attention(b: &mut Builder, call: &Call) -> Outputs {
    let ([query, key, value], groups) = (call.required()?, call.int("kv_num_heads", 0)?);
    let heads = Some(call.int("v_num_heads", 0)?).filter(|&heads| heads > 0).unwrap_or(groups);
    let (query, value) =
        (split_heads(b, query, call.int("q_num_heads", 0)?)?, split_heads(b, value, heads)?);
    // ONNX Runtime lets the keys have fewer heads than the attribute says.
    let key_heads = b
        .dim(key, 2)?
        .as_i64()
        .zip(b.dim(query, 3)?.as_i64())
        .and_then(|(all, size)| all.checked_div(size));
    let key = split_heads(b, key, key_heads.unwrap_or(groups))?;
    let decay = call.optional(4).map(|decay| split_heads(b, decay, heads)).transpose()?;
    let rate = call
        .optional(5)
        .map(|rate| b.unsqueeze(rate, &[3]).and_then(|rate| b.move_axis(rate, 1, 2)))
        .transpose()?;
    let [y, state] =
        attend_linearly(b, call, [query, key, value], [decay, rate, call.optional(3)])?;
    let state_type = b.datum_type(call.optional(3).unwrap_or(query));
    let y = merge_heads(b, y)?;
    Ok(tvec![b.cast(y, b.datum_type(query))?, b.cast(state, state_type)?])
}

/// The results and the new state, in `f32`. The state is `[batch, heads, key size, value size]`, and all else
/// `[batch, heads, steps, size]`. The decay is a logarithm.
pub(super) fn attend_linearly(
    b: &mut Builder,
    call: &Call,
    projections: [OutletId; 3],
    [decay, rate, state]: [Option<OutletId>; 3],
) -> TractResult<[OutletId; 2]> {
    let rule = call.choice("update_rule", "gated_delta")?;
    let (is_gated, delta) = (
        matches!(rule, Update::Gated | Update::GatedDelta),
        matches!(rule, Update::Delta | Update::GatedDelta),
    );
    let [query, key, value] = projections.map(|x| b.cast(x, DatumType::F32));
    let (query, key, value) = (query?, key?, value?);
    let (size, mut shape) = (b.dim(query, 3)?, b.shape(value));
    let fixed = |dim: TDim| dim.to_usize().context("its heads must have a fixed number and size");
    let scale = match call.float("scale", 0.0)? {
        0.0 => (fixed(size.clone())? as f32).sqrt().recip(),
        scale => scale,
    };
    let per_step = [&shape[..3], &[1.into()]].concat();
    let decay = match is_gated {
        true => b
            .cast(decay.context("its update_rule needs a decay")?, DatumType::F32)
            .and_then(|log| b.wire(math::exp(), &[log])),
        false => b.full(1.0, DatumType::F32, &per_step),
    }?;
    let rate = match delta {
        true => b
            .cast(rate.context("its update_rule needs a beta")?, DatumType::F32)
            .and_then(|rate| b.expand(rate, &per_step)),
        false => b.full(1.0, DatumType::F32, &per_step),
    }?;
    let state_shape = tvec![shape[0].clone(), shape[1].clone(), size, shape[3].clone()];
    let state = match state {
        Some(state) => b.cast(state, DatumType::F32),
        None => b.full(0.0, DatumType::F32, &state_shape),
    }?;
    shape[1] = fixed(shape[1].clone())?.max(fixed(b.dim(query, 1)?)?).into();
    let inputs = [query, key, value, decay, rate, state];
    let outputs = b.compute_all(Computation::AttendLinearly { delta }, &inputs, |_| {
        tvec![shape, state_shape]
    })?;
    Ok([b.mul(outputs[0], f64::from(scale))?, outputs[1]])
}

/// A convolution of each channel by itself, which reads the end of the last run's input before its own.
fn causal_conv(b: &mut Builder, call: &Call) -> Outputs {
    let ([mut x, weights], dilation) = (call.required()?, call.int("dilation", 1)?);
    let Some(&[channels @ (1..), 1, taps @ (1..)]) = b.fact(weights).shape.as_concrete() else {
        bail!("its weights must have a fixed shape [channels, 1, taps]")
    };
    ensure!((1..1 << 20).contains(&dilation), "its dilation must be from 1 to 2^20 - 1");
    let (given, channels_last, mut past) =
        (b.shape(x), call.flag("channels_last", false)?, call.optional(3));
    ensure!(given.len() == 3 || channels_last && given.len() > 3, "its input must have rank 3");
    if channels_last {
        for value in [Some(&mut x), past.as_mut()].into_iter().flatten() {
            *value = b
                .merge_axes(*value, 2..b.rank(*value).max(2))
                .and_then(|flat| b.move_axis(flat, 1, 2))?;
        }
    }
    let (x, kept) = (b.fit(x, 1, channels)?, (taps - 1) * dilation as usize);
    let past_shape = [given[0].clone(), channels.into(), kept.into()];
    let past = match past {
        Some(past) => b.fit_shape(past, &past_shape),
        None => b.full(0.0, b.datum_type(x), &past_shape),
    }?;
    let (all, steps) = (b.concat(&[past, x], 2)?, b.dim(x, 2)?);
    let dilations = Some(tvec![dilation as usize]);
    let spec = PoolSpec::new(
        DataFormat::NCHW,
        tvec![taps],
        PaddingSpec::Valid,
        dilations,
        None,
        channels,
        channels,
    );
    let bias = bias_or_zero(b, call.optional(2), channels, b.datum_type(x))?;
    let y = b.wire(Conv::new(spec, KernelFormat::OIHW, channels, None), &[all, weights, bias])?;
    let y = match call.text("activation", "none")? {
        "none" => y,
        "silu" | "swish" => swish_of(b, y, 1.0)?,
        other => bail!("it names the unknown activation {other:?}"),
    };
    let mut outputs = tvec![b.fit(y, 2, &steps)?, b.slice(all, 2, &steps, steps.clone() + kept)?];
    for output in outputs.iter_mut().filter(|_| channels_last) {
        let shape = [&[given[0].clone(), b.dim(*output, 2)?], &given[2..]].concat();
        *output = b.move_axis(*output, 1, 2).and_then(|flat| b.reshape(flat, &shape))?;
    }
    Ok(outputs)
}
