//! The attentions of encoders, and of decoders whose cache grows by joining.

use tract_onnx::tract_core::ops::logic::{And, not};
use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::{Softmax, SoftmaxKind};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;

use super::cache::{append, follow_beams};
use super::{member, refuse_inputs};
use crate::Builder;
use crate::call::Rule::Many;
use crate::call::{Call, Outputs};
use crate::rules::Rules;
use crate::rules::attention::{hide_future, merge_heads, split_heads};
use crate::rules::products::{einsum, matmul};
use crate::rules::quantization::scaled_product;

pub(super) const RULES: Rules = &[
    ("Attention", Many(attention)),
    ("QAttention", Many(quantised_attention)),
    ("MultiHeadAttention DecoderMaskedMultiHeadAttention", Many(multi_head)),
];

fn attention(b: &mut Builder, call: &Call) -> Outputs {
    refuse_inputs(call, 6, &["past_sequence_length"])?;
    let projected = matmul(b, call.input(0)?, call.input(1)?)?;
    attend_to_projected(b, call, projected, [call.optional(3), call.optional(4), call.optional(5)])
}

fn quantised_attention(b: &mut Builder, call: &Call) -> Outputs {
    let (operands, scales) = (call.required()?, [call.input(3)?, call.input(4)?]);
    let projected = scaled_product(b, operands, [call.optional(6), call.optional(7)], scales)?;
    attend_to_projected(b, call, projected, [call.optional(5), call.optional(8), None])
}

/// Attention whose queries, keys and values lie side by side, and whose cache holds keys and values.
fn attend_to_projected(
    b: &mut Builder,
    call: &Call,
    projected: OutletId,
    [mask, past, bias]: [Option<OutletId>; 3],
) -> Outputs {
    let projected = call.optional(2).map_or(Ok(projected), |bias| b.add(projected, bias))?;
    let width = b.dim(projected, 2)?.to_usize().context("its weights must have a fixed width")?;
    let (widths, heads) =
        (call.sizes("qkv_hidden_sizes", width / 3, 3)?, call.int("num_heads", 0)?);
    ensure!(
        widths.iter().try_fold(width, |rest, &own| rest.checked_sub(own)) == Some(0),
        "its queries, keys and values do not fill the width {width}"
    );
    let [query, key, value] = [0, 1, 2].map(|part| {
        let start: usize = widths[..part].iter().sum();
        b.slice(projected, 2, start, start + widths[part])
            .and_then(|part| split_heads(b, part, heads))
    });
    let [past_key, past_value] =
        [0, 1].map(|part| past.map(|past| member(b, past, 0, part)).transpose());
    let [y, key, value, _] =
        attend(b, call, [query?, key?, value?], [past_key?, past_value?], mask, bias)?;
    if !call.wants(1) {
        return Ok(tvec![y]);
    }
    let present = [b.unsqueeze(key, &[0])?, b.unsqueeze(value, &[0])?];
    Ok(tvec![y, b.concat(&present, 0)?])
}

fn multi_head(b: &mut Builder, call: &Call) -> Outputs {
    // The slots of the bias, the mask, the bias on the scores, the two caches, their length and their beams.
    let slots = if call.op() == "MultiHeadAttention" {
        [3, 4, 5, 6, 7, 8, 9]
    } else {
        [10, 3, 4, 5, 6, 7, 9]
    };
    let [bias, mask, score_bias, past_key, past_value, cached, beams] =
        slots.map(|slot| call.optional(slot));
    let (heads, mut start) = (call.int("num_heads", 0)?, TDim::Val(0));
    // An input of rank 5 holds its own part and the later ones.
    let packed = (0..2).find(|&slot| call.optional(slot).is_some_and(|input| b.rank(input) == 5));
    let [query, key, value] = [0, 1, 2].map(|part| {
        let x = match packed.filter(|&slot| slot <= part) {
            Some(slot) => {
                member(b, call.input(slot)?, 3, part - slot).and_then(|x| b.merge_axes(x, 2..4))?
            }
            None if call.optional(1).is_none() => {
                let (all, width) = (call.input(0)?, b.dim(call.input(0)?, 2)? / 3);
                b.slice(all, 2, width.clone() * part, width * (part + 1))?
            }
            None => call.input(part)?,
        };
        // Keys and values of rank 4 come from a cache, and have their bias already.
        if b.rank(x) == 4 {
            return Ok(x);
        }
        let end = start.clone() + b.dim(x, 2)?;
        let bias = bias.map(|bias| b.slice(bias, 0, &start, &end)).transpose()?;
        start = end;
        let x = bias.map_or(Ok(x), |bias| b.add(x, bias))?;
        split_heads(b, x, heads)
    });
    let projections = [query?, key?, value?];
    let (Some(past_key), Some(past_value), Some(cached)) = (past_key, past_value, cached) else {
        return Ok(
            attend(b, call, projections, [past_key, past_value], mask, score_bias)?[..].into()
        );
    };
    // The caches have a fixed size, and only their first steps count.
    let cached = b.cast(cached, DatumType::I64).and_then(|cached| b.as_scalar(cached))?;
    let len = b.length(cached)?;
    let [used_key, used_value] = [past_key, past_value].map(|past| {
        let used = b.slice(past, 2, 0, &len)?;
        beams.map_or(Ok(used), |beams| follow_beams(b, used, beams))
    });
    let [y, .., scores] =
        attend(b, call, projections, [Some(used_key?), Some(used_value?)], mask, score_bias)?;
    let (kept, total) = (b.expand(cached, &[b.dim(past_key, 0)?])?, b.scalar(0.0, DatumType::I64)?);
    let [key, value] = [(past_key, 1), (past_value, 2)]
        .map(|(past, part)| append(b, past, projections[part], kept, total));
    Ok(tvec![y, key?, value?, scores])
}

/// The result with its heads merged, all keys and values, and the scores.
fn attend(
    b: &mut Builder,
    call: &Call,
    [query, mut key, mut value]: [OutletId; 3],
    past: [Option<OutletId>; 2],
    mask: Option<OutletId>,
    bias: Option<OutletId>,
) -> TractResult<[OutletId; 4]> {
    let cached = past[0].map_or(Ok(0.into()), |past| b.dim(past, 2))?;
    for (past, own) in past.into_iter().zip([&mut key, &mut value]) {
        *own = past.map_or(Ok(*own), |past| b.concat(&[past, *own], 2))?;
    }
    b.agree([(&mut key, 2), (&mut value, 2)])?;
    let scale = match call.float("scale", 0.0)? {
        0.0 => b
            .dim_as(&b.dim(query, 3)?, b.datum_type(query))
            .and_then(|size| b.wire(math::rsqrt(), &[size]))?,
        scale => b.scalar(scale.into(), b.datum_type(query))?,
    };
    let scaled = b.mul(query, scale)?;
    let mut scores = einsum(b, "bhqd,bhkd->bhqk", &[scaled, key])?;
    let (queries, keys, penalty) =
        (b.dim(scores, 2)?, b.dim(scores, 3)?, call.float("mask_filter_value", -10000.0)?);
    if let Some(mask) = mask {
        let (kept, none) = (kept_keys(b, mask, scores)?, b.scalar(0.0, b.datum_type(scores))?);
        scores = b
            .select(kept, none, f64::from(penalty))
            .and_then(|penalties| b.add(scores, penalties))?;
    }
    scores = bias.map_or(Ok(scores), |bias| b.add(scores, bias))?;
    if call.flag("unidirectional", false)? {
        // A single query sees every key.
        let [count, cached, all] =
            [&queries, &cached, &keys].map(|dim| b.dim_as(dim, DatumType::I64));
        let offset =
            b.equal(count?, 1.0).and_then(|is_single| b.select(is_single, all?, cached?))?;
        scores = hide_future(b, scores, offset)?;
    }
    let weights = b.wire(
        Softmax { axes: tvec![3], quant_output_dt: None, kind: SoftmaxKind::Softmax },
        &[scores],
    )?;
    let y = einsum(b, "bhqk,bhkd->bhqd", &[weights, value])?;
    Ok([merge_heads(b, y)?, key, value, scores])
}

/// Which keys a mask keeps, shaped to broadcast with the scores. A list gives where the keys of each row
/// end, and if it is twice as long as the batch, then where they start.
fn kept_keys(b: &mut Builder, mask: OutletId, scores: OutletId) -> TractResult<OutletId> {
    let (batch, queries, keys) = (b.dim(scores, 0)?, b.dim(scores, 2)?, b.dim(scores, 3)?);
    let flags = match b.rank(mask) {
        1 => {
            let (len, columns) = (b.dim(mask, 0)?, b.positions(&keys)?);
            let has_starts = dims::are_equal(&len, &(batch.clone() * 2));
            let is_longer = has_starts || dims::are_equal(&len, &(batch.clone() * 3 + 2));
            let mask = if is_longer { mask } else { b.fit(mask, 0, &batch)? };
            let mut before = |part: i64| {
                let bounds = b.slice(mask, 0, batch.clone() * part, batch.clone() * (part + 1))?;
                b.unsqueeze(bounds, &[1, 2, 3]).and_then(|bounds| b.less(columns, bounds))
            };
            let before_end = before(0)?;
            if !has_starts {
                return Ok(before_end);
            }
            let from_start = before(1).and_then(|before_start| b.wire(not(), &[before_start]))?;
            return b.binary(And, from_start, before_end);
        }
        2 => b.unsqueeze(mask, &[1, 2])?,
        3 => b.unsqueeze(mask, &[1])?,
        4 => b
            .slice(mask, 2, keys.clone() - queries, &keys)
            .and_then(|rows| b.slice(rows, 3, 0, &keys))?,
        _ => bail!("its mask must have a rank from 1 to 4"),
    };
    b.less(0.0, flags)
}
