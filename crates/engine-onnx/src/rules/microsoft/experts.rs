//! Mixtures of experts: each token goes through the few feed-forward layers that a router has chosen.

use tract_onnx::tract_core::ops::nn::{Reducer, Softmax, SoftmaxKind};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Blocks, Computation};

use super::blocks::{bits, positive, zero_points};
use super::refuse_inputs;
use crate::Builder;
use crate::call::Call;
use crate::call::Rule::One;
use crate::rules::Rules;
use crate::rules::activations::{gelu_of, swish_of};
use crate::rules::indexing::{gather, gather_elements};

pub(super) const RULES: Rules = &[("MoE QMoE", One(mixture))];

/// The experts that each token takes, and their weights, both `[tokens, k]`.
fn choose(b: &mut Builder, call: &Call) -> TractResult<[OutletId; 2]> {
    let (logits, count) = (call.input(1)?, positive(call, "k", 1)?);
    ensure!(b.rank(logits) == 2, "its router_probs must have rank 2");
    let (k, shape) =
        (b.constant(tensor1(&[count as i64]))?, tvec![b.dim(logits, 0)?, count.into()]);
    let top = b.compute_all(
        Computation::TopK { axis: 1, largest: true },
        &[logits, k],
        |_| tvec![shape; 2],
    )?;
    let softmax = Softmax { axes: tvec![1], quant_output_dt: None, kind: SoftmaxKind::Softmax };
    let all = call.optional(14).map_or_else(|| b.wire(softmax, &[logits]), Ok)?;
    let mut weights = gather_elements(b, all, top[1], 1)?;
    if call.flag("normalize_routing_weights", false)? {
        weights = b.reduce(weights, &[1], Reducer::Sum).and_then(|total| b.div(weights, total))?;
    }
    Ok([top[1], weights])
}

/// The slot of a layer's weights. QMoE's scales come next, and then the bias.
fn first_slot(call: &Call, layer: usize) -> usize {
    2 + layer * if call.op() == "QMoE" { 3 } else { 2 }
}

/// The result of layer 0, 1 or 2 of each chosen expert, for an input `[tokens, k or 1, width]`.
fn project(
    b: &mut Builder,
    call: &Call,
    layer: usize,
    mut x: OutletId,
    chosen: OutletId,
) -> TractResult<OutletId> {
    let (slot, is_quantised) = (first_slot(call, layer), call.op() == "QMoE");
    let mut weights = call.input(slot)?;
    let Some(&[experts, columns, stored]) = b.fact(weights).shape.as_concrete() else {
        bail!("its experts' weights must have a fixed shape of rank 3")
    };
    if is_quantised {
        let default = call.int("expert_weight_bits", 4)?;
        let bits = bits(call, &format!("fc{}_expert_weight_bits", layer + 1), default)?;
        let (len, scales) = (stored * 8 / bits, call.input(slot + 1)?);
        let in_blocks = call.int("block_size", 0)? > 0;
        ensure!(
            len > 0 && b.rank(scales) == 2 + usize::from(in_blocks),
            "its scales do not fit its block_size"
        );
        let blocks = Blocks {
            bits,
            block: if in_blocks { positive(call, "block_size", 0)? } else { len },
            len,
        };
        // With one zero point for each column, those of an expert are packed together.
        let packing = if in_blocks { blocks } else { Blocks { bits, block: 1, len: columns } };
        let inputs = [
            b.unsqueeze(weights, &[2])?,
            scales,
            zero_points(b, call.optional(11 + layer), scales, packing)?,
        ];
        let shape = [experts, columns, len].map(|len| Some(len.into()));
        weights = b.compute(Computation::DequantizeBlocks(blocks), &inputs, shape)?;
        if call.int("accuracy_level", 0)? == 4 && blocks.take_rounded_input() {
            x = b.compute_like(Computation::RoundBlocks, &[x])?;
        }
    }
    let shape = b.shape(chosen).into_iter().chain([columns.into()]);
    let y = b.compute(Computation::MultiplyByExperts, &[x, chosen, weights], shape.map(Some))?;
    let Some(bias) = call.optional(slot + 1 + usize::from(is_quantised)) else { return Ok(y) };
    gather(b, bias, chosen, 0).and_then(|bias| b.add(y, bias))
}

fn mixture(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    refuse_inputs(call, 15, &["fc1_global_scale", "fc2_global_scale"])?;
    ensure!(call.text("quant_type", "int")? == "int", "its quant_type must be int");
    let (input, [chosen, weights]) = (call.input(0)?, choose(b, call)?);
    let last = b.rank(input).checked_sub(1).context("its input needs an axis")?;
    let x = b.merge_axes(input, 0..last).and_then(|x| b.unsqueeze(x, &[1]))?;
    let mut hidden = project(b, call, 0, x, chosen)?;
    let mut linear =
        call.optional(first_slot(call, 2)).map(|_| project(b, call, 2, x, chosen)).transpose()?;
    let (activation, fusion) =
        (call.text("activation_type", "relu")?, call.int("swiglu_fusion", 0)?);
    if activation.ends_with("glu") && linear.is_none() {
        // The gate and the linear part alternate, or with a fusion of 2 follow each other.
        let (mut shape, axis) = (b.shape(hidden), if fusion == 2 { 2 } else { 3 });
        shape[2] /= 2;
        shape.insert(axis, 2.into());
        let both = b.reshape(hidden, &shape)?;
        (hidden, linear) =
            (super::member(b, both, axis, 0)?, Some(super::member(b, both, axis, 1)?));
    }
    let (alpha, beta) = (call.float("activation_alpha", 1.0)?, call.float("activation_beta", 0.0)?);
    let limit = f64::from(call.float("swiglu_limit", f32::INFINITY)?);
    hidden = match (activation, &mut linear) {
        ("identity", _) => hidden,
        ("relu", _) => b.max(hidden, 0.0)?,
        ("gelu" | "geglu", _) => gelu_of(b, hidden, true)?,
        ("silu", _) => swish_of(b, hidden, 1.0)?,
        ("swiglu", Some(linear)) => {
            let clipped = b.min(*linear, limit).and_then(|x| b.max(x, -limit))?;
            *linear = b.add(clipped, f64::from(beta))?;
            let gate = b.min(hidden, limit)?;
            swish_of(b, gate, alpha)?
        }
        (other, _) => bail!("it names the unknown activation {other:?}"),
    };
    hidden = linear.map_or(Ok(hidden), |linear| b.mul(hidden, linear))?;
    let (y, weights) = (project(b, call, 1, hidden, chosen)?, b.unsqueeze(weights, &[2])?);
    let y = b.mul(y, weights).and_then(|y| b.reduce(y, &[1], Reducer::Sum))?;
    let y = b.squeeze(y, &[1]).and_then(|y| b.fit(y, 0, b.dim(x, 0)?))?;
    b.reshape(y, &b.shape(input))
}
