//! The attention of a language model's decoder, and the rotary embedding before it.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Attention, Computation};

use super::refuse_inputs;
use crate::Builder;
use crate::call::Rule::{Many, One};
use crate::call::{Call, Outputs};
use crate::rules::Rules;
use crate::rules::attention::{merge_heads, rotate, split_heads};
use crate::rules::indexing::gather;
use crate::rules::normalization::layer_norm;

pub(super) const RULES: Rules =
    &[("GroupQueryAttention", Many(grouped_attention)), ("RotaryEmbedding", One(rotary_embedding))];

/// The places `[batch, steps]` of steps that start at `firsts`, which is a list with one for all or for each row.
fn places_from(b: &mut Builder, firsts: OutletId, steps: &TDim) -> TractResult<OutletId> {
    let (firsts, offsets) = (b.unsqueeze(firsts, &[1])?, b.positions(steps)?);
    b.add(firsts, offsets)
}

fn rotary_embedding(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [input, mut places, cos, sin] = call.required()?;
    ensure!(call.float("scale", 1.0)? == 1.0, "its scale must be 1");
    let (heads, rotated) = (call.int("num_heads", 0)?, call.int("rotary_embedding_dim", 0)?);
    let (is_partial, rotated) =
        (rotated > 0, if rotated > 0 { rotated.into() } else { b.dim(cos, 1)? * 2 });
    let x = match b.rank(input) {
        4 => input,
        _ if is_partial => split_heads(b, input, heads)?,
        _ => {
            let heads = b.dim(input, 2)?.to_i64()?.checked_div(rotated.to_i64()?);
            split_heads(b, input, heads.context("its cos_cache is empty")?)?
        }
    };
    if b.rank(places) < 2 {
        let first = b.as_scalar(places).and_then(|first| b.with_rank(first, 1))?;
        places = places_from(b, first, &b.dim(x, 2)?)?;
    }
    let tables = [gather(b, cos, places, 0)?, gather(b, sin, places, 0)?];
    let y = rotate(b, x, tables, rotated, call.flag("interleaved", false)?)?;
    if b.rank(input) == 4 { Ok(y) } else { merge_heads(b, y) }
}

/// The queries, keys and values, each `[batch, heads, steps, size]`. Without keys, the first input holds all three.
fn projections(b: &mut Builder, call: &Call) -> TractResult<[OutletId; 3]> {
    let (heads, groups) = (call.int("num_heads", 0)?, call.int("kv_num_heads", 0)?);
    ensure!(
        (1..1 << 20).contains(&heads) && groups > 0 && heads % groups == 0,
        "its num_heads must be a multiple of its kv_num_heads"
    );
    let [query, key, value] = match call.optional(1) {
        Some(_) => [(0, heads), (1, groups), (2, groups)]
            .map(|(slot, count)| split_heads(b, call.input(slot)?, count)),
        None => {
            let all = split_heads(b, call.input(0)?, heads + 2 * groups)?;
            [(0, heads), (heads, groups), (heads + groups, groups)]
                .map(|(start, count)| b.slice(all, 1, start, start + count))
        }
    };
    let (mut parts, epsilon) = ([query?, key?, value?], call.float("qk_norm_epsilon", 1e-6)?);
    for (part, slot, name) in [(0, 14, "q_norm_epsilon"), (1, 15, "k_norm_epsilon")] {
        let epsilon = call.float(name, epsilon)?;
        if let Some(scale) = call.optional(slot) {
            [parts[part], ..] = layer_norm(b, parts[part], 3, epsilon, false, scale, None)?;
        }
    }
    Ok(parts)
}

fn grouped_attention(b: &mut Builder, call: &Call) -> Outputs {
    refuse_inputs(call, 12, &["k_scale", "v_scale"])?;
    refuse_inputs(call, 16, &["query_seqlens"])?;
    for name in ["k_quant_type", "v_quant_type"] {
        ensure!(
            call.text(name, "NONE")? == "NONE",
            "its {name} must be NONE: a quantised cache is not supported"
        );
    }
    let [mut query, mut key, mut value] = projections(b, call)?;
    let (steps, datum_type) = (b.dim(query, 2)?, b.datum_type(query));
    let lengths = b.cast(call.input(5)?, DatumType::I64).and_then(|last| b.add(last, 1.0))?;
    let lengths =
        b.with_rank(lengths, 1).and_then(|lengths| b.merge_axes(lengths, 0..b.rank(lengths)))?;
    let total = b.cast(call.input(6)?, DatumType::I64).and_then(|total| b.as_scalar(total))?;
    // A first prompt is as long as the total. Its shorter rows are padded at their ends.
    let count = b.dim_as(&b.dim(key, 2)?, DatumType::I64)?;
    let (is_prompt, earlier) = (b.equal(count, total)?, b.sub(lengths, count)?);
    let kept = b.select(is_prompt, 0.0, earlier)?;

    let interleaved = call.flag("rotary_interleaved", false)?;
    if call.flag("do_rotary", false)? {
        let [cos, sin] = [call.input(7)?, call.input(8)?];
        let places = call.optional(9).map_or_else(|| places_from(b, kept, &steps), Ok)?;
        let (tables, rotated) =
            ([gather(b, cos, places, 0)?, gather(b, sin, places, 0)?], b.dim(cos, 1)? * 2);
        for part in [&mut query, &mut key] {
            *part = b.all_widened(&[*part, tables[0], tables[1]], |b, wide| {
                Ok(tvec![rotate(b, wide[0], [wide[1], wide[2]], rotated.clone(), interleaved)?])
            })?[0];
        }
    }
    for (slot, new) in [(3, &mut key), (4, &mut value)] {
        let mut shape = b.shape(*new);
        shape[2] = 0.into();
        let past = call.optional(slot).map_or_else(|| b.full(0.0, datum_type, &shape), Ok)?;
        let shape = shape.into_iter().enumerate().map(|(axis, len)| (axis != 2).then_some(len));
        *new = b.compute(Computation::AppendToCache, &[past, *new, kept, total], shape)?;
    }

    let (none, heads) = (b.constant(Tensor::zero::<f32>(&[0])?)?, b.dim(query, 1)?);
    let sinks = match (call.flag("smooth_softmax", false)?, call.optional(11)) {
        (_, Some(sinks)) => sinks,
        (true, None) => b.full(0.0, DatumType::F32, &[heads])?,
        (false, None) => none,
    };
    let scale = match call.float("scale", 0.0)? {
        0.0 => (b.dim(query, 3)?.to_i64().context("its heads must have a fixed size")? as f32)
            .sqrt()
            .recip(),
        scale => scale,
    };
    let window = match call.int("local_window_size", -1)? {
        -1 => 0,
        window => usize::try_from(window)
            .ok()
            .filter(|&window| window > 0)
            .context("its local_window_size must be -1, or above 0")?,
    };
    let attention = Attention {
        scale,
        softcap: call.float("softcap", 0.0)?,
        causal: call.flag("causal", true)?,
        window,
    };
    let shape = [&b.shape(query)[..3], &[b.dim(value, 3)?]].concat();
    let inputs = [query, key, value, kept, lengths, call.optional(10).unwrap_or(none), sinks];
    let y = b.compute(Computation::Attend(attention), &inputs, shape.into_iter().map(Some))?;
    Ok(tvec![merge_heads(b, y)?, key, value])
}
