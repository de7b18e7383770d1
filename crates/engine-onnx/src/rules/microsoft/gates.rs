//! The gated delta network, and the gates around it.

use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;

use super::refuse_inputs;
use crate::Builder;
use crate::call::Rule::{Many, One};
use crate::call::{Call, Outputs};
use crate::rules::Rules;
use crate::rules::activations::{sigmoid, softplus, swish_of};
use crate::rules::linear_attention::attend_linearly;
use crate::rules::normalization::layer_norm;

pub(super) const RULES: Rules = &[
    ("GatedDeltaNet", Many(gated_delta_net)),
    ("LinearAttentionGate", Many(attention_gate)),
    ("GatedRMSNorm", One(gated_norm)),
    ("GatedAdd", One(gated_add)),
];

fn gated_add(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    refuse_inputs(call, 3, &["gate_weight"])?;
    let [x, y, gate] = call.required()?;
    b.mul(y, gate).and_then(|gated| b.add(x, gated))
}

fn attention_gate(b: &mut Builder, call: &Call) -> Outputs {
    let [x, bias, scale] = call.required()?;
    let decay = b.widened(x, |b, x| {
        let rate = b.add(x, bias).and_then(|x| softplus(b, x))?;
        b.mul(rate, scale)
    })?;
    [Ok(decay)].into_iter().chain(call.optional(3).map(|x| sigmoid(b, x))).collect()
}

fn gated_norm(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([x, scale, gate], epsilon) = (call.required()?, call.float("epsilon", 1e-5)?);
    let (shape, size) = (b.shape(x), b.dim(scale, 0)?);
    let (width, leading) = shape.split_last().context("its input needs an axis")?;
    let heads =
        dims::div(width, &size).context("its input's width is no multiple of its scale's")?;
    let by_head = b.reshape(x, &[leading, &[heads, size]].concat())?;
    let [normed, ..] = layer_norm(b, by_head, shape.len(), epsilon, false, scale, None)?;
    let gate = match call.text("activation", "silu")? {
        "silu" | "swish" => swish_of(b, gate, 1.0),
        "sigmoid" => sigmoid(b, gate),
        other => bail!("it names the unknown activation {other:?}"),
    }?;
    b.reshape(normed, &shape).and_then(|normed| b.mul(normed, gate))
}

/// The queries, keys and values of one packed input, whose heads the state tells.
fn unpacked(b: &mut Builder, packed: OutletId, state: OutletId) -> TractResult<[OutletId; 3]> {
    let (shape, state) = (b.shape(packed), b.shape(state));
    let (Some((all, tokens)), [_, heads, width, size]) = (shape.split_last(), &state[..]) else {
        bail!("its initial_state must have rank 4")
    };
    let keys = (all.clone() - heads.clone() * width) / 2;
    let groups =
        dims::div(&keys, size).context("its packed input does not fit its initial_state")?;
    let [query, key, value] =
        [(0, &groups, size), (1, &groups, size), (2, heads, width)].map(|(part, heads, size)| {
            let start = keys.clone() * part;
            let x = b.slice(packed, tokens.len(), &start, start.clone() + heads.clone() * size)?;
            b.reshape(x, &[tokens, &[heads.clone(), size.clone()]].concat())
        });
    Ok([query?, key?, value?])
}

/// The logarithm of the decay, from `[batch, heads, steps, 1 or key size]`.
fn activate_decay(b: &mut Builder, call: &Call, x: OutletId) -> TractResult<OutletId> {
    let (name, bound) =
        (call.text("gate_activation", "none")?, call.float("gate_lower_bound", -5.0)?);
    if name == "none" {
        return Ok(x);
    }
    let heads = b.dim(x, 1)?;
    let [log_rate, bias] = [7, 8].map(|slot| {
        let terms = b.cast(call.input(slot)?, DatumType::F32)?;
        let each = dims::div(&b.fact(terms).shape.volume().clone(), &heads)
            .context("its gate does not fit its heads")?;
        b.reshape(terms, &[heads.clone(), 1.into(), each])
    });
    let (rate, x) = (b.wire(math::exp(), &[log_rate?])?, b.add(x, bias?)?);
    match name {
        "softplus" | "qwen" => {
            softplus(b, x).and_then(|y| b.mul(y, rate)).and_then(|y| b.mul(y, -1.0))
        }
        "sigmoid" | "kda" => {
            b.mul(x, rate).and_then(|x| sigmoid(b, x)).and_then(|y| b.mul(y, f64::from(bound)))
        }
        other => bail!("it names the unknown gate_activation {other:?}"),
    }
}

fn gated_delta_net(b: &mut Builder, call: &Call) -> Outputs {
    refuse_inputs(call, 3, &["cu_seqlens"])?;
    refuse_inputs(call, 9, &["capture_count"])?;
    let given = match call.optional(1) {
        Some(_) => call.required()?,
        None => unpacked(b, call.input(0)?, call.input(6)?)?,
    };
    let shape = b.shape(given[2]);
    let tokens = match &shape[..] {
        [batch, steps, _, _] => [batch.clone(), steps.clone()],
        [all, _, _] => {
            let batch = b.dim(call.input(6)?, 0)?;
            let steps =
                dims::div(all, &batch).context("its tokens are no multiple of its state's rows")?;
            [batch, steps]
        }
        _ => bail!("its values must have rank 3 or 4"),
    };
    let by_head = |b: &mut Builder, x: OutletId| {
        let own = b.shape(x);
        let heads = own.get(shape.len() - 2..).context("an input lacks its axis of heads")?;
        let x =
            b.reshape(x, &[&tokens, heads, &[1.into()][..usize::from(heads.len() == 1)]].concat())?;
        b.move_axis(x, 1, 2).and_then(|x| b.cast(x, DatumType::F32))
    };
    let mut projections = [by_head(b, given[0])?, by_head(b, given[1])?, by_head(b, given[2])?];
    if call.flag("qk_l2_norm", false)? {
        for x in &mut projections[..2] {
            let squares =
                b.mul(*x, *x).and_then(|squares| b.reduce(squares, &[3], Reducer::Sum))?;
            let factor =
                b.add(squares, 1e-12).and_then(|squares| b.wire(math::rsqrt(), &[squares]))?;
            *x = b.mul(*x, factor)?;
        }
    }
    let decay = call
        .optional(4)
        .map(|x| by_head(b, x).and_then(|x| activate_decay(b, call, x)))
        .transpose()?;
    let rate = call
        .optional(5)
        .map(|x| match call.text("beta_activation", "none")? {
            "none" => by_head(b, x),
            "sigmoid" => by_head(b, x).and_then(|x| sigmoid(b, x)),
            other => bail!("it names the unknown beta_activation {other:?}"),
        })
        .transpose()?;
    let state = call.optional(6).map(|state| b.move_axis(state, 2, 3)).transpose()?;
    let [y, state] = attend_linearly(b, call, projections, [decay, rate, state])?;
    let y = b.move_axis(y, 1, 2).and_then(|y| b.reshape(y, &shape))?;
    Ok(tvec![b.cast(y, b.datum_type(given[0]))?, b.move_axis(state, 2, 3)?])
}
