//! Attention and rotary embeddings, as opset 23 and later export them.

use tract_onnx::tract_core::ops::nn::{Reducer, Softmax, SoftmaxKind};
use tract_onnx::tract_core::ops::{logic, math};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;

use super::Rule::{Many, One};
use super::indexing::gather;
use super::products::einsum;
use super::slicing::pad_with_zeros;
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules =
    &[("Attention", Many(attention)), ("RotaryEmbedding", One(rotary_embedding))];

/// `[batch, heads, length, size]`, from that or from `[batch, length, heads * size]`.
fn with_heads(b: &mut Builder, call: &Call, x: OutletId, heads: &str) -> TractResult<OutletId> {
    let count = call.int(heads, 0)?;
    if b.rank(x) == 4 {
        Ok(x)
    } else {
        split_heads(b, x, count).with_context(|| format!("its {heads}"))
    }
}

/// From `[batch, length, heads * size]` to `[batch, heads, length, size]`.
pub(super) fn split_heads(b: &mut Builder, x: OutletId, heads: i64) -> TractResult<OutletId> {
    let [batch, len, width] = &b.shape(x)[..] else { bail!("it needs an input of rank 3") };
    let size = dims::div(width, &heads.into())
        .filter(|_| heads > 0)
        .with_context(|| format!("the width {width} cannot be split into {heads} heads"))?;
    let split = b.reshape(x, &[batch.clone(), len.clone(), heads.into(), size])?;
    b.move_axis(split, 1, 2)
}

/// Undoes [`split_heads`].
pub(super) fn merge_heads(b: &mut Builder, y: OutletId) -> TractResult<OutletId> {
    b.move_axis(y, 1, 2).and_then(|y| b.merge_axes(y, 2..4))
}

fn like_input(b: &mut Builder, y: OutletId, input: OutletId) -> TractResult<OutletId> {
    if b.rank(input) == 4 { Ok(y) } else { merge_heads(b, y) }
}

fn attention(b: &mut Builder, call: &Call) -> Outputs {
    let ([query, key, value], softcap) = (call.required()?, f64::from(call.float("softcap", 0.0)?));

    let mut query = with_heads(b, call, query, "q_num_heads")?;
    let [mut key, mut value] =
        [with_heads(b, call, key, "kv_num_heads")?, with_heads(b, call, value, "kv_num_heads")?];
    let cached = call.optional(4).map_or(Ok(0.into()), |past| b.dim(past, 2))?;
    for (slot, own) in [(4, &mut key), (5, &mut value)] {
        *own = call.optional(slot).map_or(Ok(*own), |past| b.concat(&[past, *own], 2))?;
    }
    b.agree([(&mut query, 0), (&mut key, 0), (&mut value, 0)])?;
    let [batch, heads, queries, size] = &b.shape(query)[..] else { unreachable!("it has rank 4") };
    let (groups, keys) = (b.dim(key, 1)?, b.dim(key, 2)?);
    let shared =
        dims::div(heads, &groups).context("its query heads are no multiple of its key heads")?;
    let by_group = |last: &TDim| [batch, &groups, &shared, queries, last].map(TDim::clone);
    let by_head = |last: &TDim| [batch, heads, queries, last].map(TDim::clone);

    let grouped = b.reshape(query, &by_group(size))?;
    let products = einsum(b, "bgsqd,bgkd->bgsqk", &[grouped, key])?;
    let products = b.reshape(products, &by_head(&keys))?;
    let scale = match call.get::<f32>("scale")? {
        Some(scale) => b.scalar(scale.into(), b.datum_type(query))?,
        None => {
            b.dim_as(size, b.datum_type(query)).and_then(|size| b.wire(math::rsqrt(), &[size]))?
        }
    };
    let scores = b.mul(products, scale)?;
    let mut capped = scores;
    if softcap > 0.0 {
        capped = b
            .div(scores, softcap)
            .and_then(|ratio| b.wire(math::tanh(), &[ratio]))
            .and_then(|ratio| b.mul(ratio, softcap))?;
    }
    let masked = mask(b, call, capped, &cached)?;
    let mut weights = b.wire(
        Softmax { axes: tvec![3], quant_output_dt: None, kind: SoftmaxKind::Softmax },
        &[masked],
    )?;
    if masked != capped {
        // A query that may see no key gives zeros.
        let peak = b.reduce(masked, &[3], Reducer::Max)?;
        let is_blind = b.equal(peak, f64::NEG_INFINITY)?;
        weights = b.select(is_blind, 0.0, weights)?;
    }
    let grouped = b.reshape(weights, &by_group(&keys))?;
    let y = einsum(b, "bgsqk,bgkd->bgsqd", &[grouped, value])?;
    let y = b.reshape(y, &by_head(&b.dim(value, 3)?))?;
    let stage = usize::try_from(call.int("qk_matmul_output_mode", 0)?)
        .ok()
        .and_then(|mode| [scores, capped, masked, weights].get(mode).copied());
    Ok(tvec![
        like_input(b, y, call.input(0)?)?,
        key,
        value,
        stage.context("its qk_matmul_output_mode must be from 0 to 3")?
    ])
}

/// The scores with the mask added, and minus infinity for every key that a query may not see.
fn mask(
    b: &mut Builder,
    call: &Call,
    mut scores: OutletId,
    cached: &TDim,
) -> TractResult<OutletId> {
    let (queries, keys) = (b.dim(scores, 2)?, b.dim(scores, 3)?);
    let columns = b.positions(&keys)?;
    let hide_from = |b: &mut Builder, scores, limit| {
        b.less(columns, limit).and_then(|seen| b.select(seen, scores, f64::NEG_INFINITY))
    };
    if let Some(mask) = call.optional(3) {
        // The keys beyond a mask's end are hidden.
        let last = b.rank(mask).checked_sub(1).context("its mask must have an axis")?;
        let len = b.dim(mask, last)?;
        let mask = pad_with_zeros(b, mask, last, [0.into(), keys.clone() - &len])?;
        scores = if b.datum_type(mask) == DatumType::Bool {
            b.select(mask, scores, f64::NEG_INFINITY)
        } else {
            b.add(scores, mask)
        }?;
        if len != keys {
            let limit = b.dim_as(&len, DatumType::I64)?;
            scores = hide_from(b, scores, limit)?;
        }
    }
    let mut offset = b.dim_as(cached, DatumType::I64)?;
    if let Some(lengths) = call.optional(6) {
        let (lengths, count) =
            (b.unsqueeze(lengths, &[1, 2, 3])?, b.dim_as(&queries, DatumType::I64)?);
        scores = hide_from(b, scores, lengths)?;
        offset = b.sub(lengths, count)?;
    }
    if call.flag("is_causal", false)? {
        scores = hide_future(b, scores, offset)?;
    }
    Ok(scores)
}

/// The scores with minus infinity for each key after its query. The first query stands at the key `offset`.
pub(super) fn hide_future(
    b: &mut Builder,
    scores: OutletId,
    offset: OutletId,
) -> TractResult<OutletId> {
    let rows = b.positions(&b.dim(scores, 2)?).and_then(|rows| b.unsqueeze(rows, &[1]))?;
    let (last_seen, columns) = (b.add(rows, offset)?, b.positions(&b.dim(scores, 3)?)?);
    let seen = b.binary(logic::CompLTE, columns, last_seen)?;
    b.select(seen, scores, f64::NEG_INFINITY)
}

fn rotary_embedding(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [input, cos, sin] = call.required()?;
    let x = with_heads(b, call, input, "num_heads")?;
    let size = b.dim(x, 3)?;
    let rotated =
        Some(call.int("rotary_embedding_dim", 0)?).filter(|&len| len > 0).map_or(size, TDim::from);
    let [cos, sin] = [cos, sin].map(|table| {
        call.optional(3).map_or(Ok(table), |positions| gather(b, table, positions, 0))
    });
    let y = rotate(b, x, [cos?, sin?], rotated, call.flag("interleaved", false)?)?;
    like_input(b, y, input)
}

/// Turns the pairs among the first `rotated` elements of each head. The tables have the cosines and the
/// sines of the angles, as `[batch, length, pair]`.
pub(super) fn rotate(
    b: &mut Builder,
    x: OutletId,
    tables: [OutletId; 2],
    rotated: TDim,
    interleaved: bool,
) -> TractResult<OutletId> {
    let (size, half) = (b.dim(x, 3)?, rotated.clone() / 2);
    let [cos, sin] = tables.map(|table| {
        let table = b.slice(table, 2.min(b.rank(table).saturating_sub(1)), 0, &half)?;
        b.unsqueeze(table, &[1])
    });
    let (cos, sin) = (cos?, sin?);

    // The two members of each pair get an axis of their own.
    let (part, axis) = (b.slice(x, 3, 0, &rotated)?, if interleaved { 4 } else { 3 });
    let mut paired = [&b.shape(x)[..3], &[half]].concat();
    paired.insert(axis, 2.into());
    let pairs = b.reshape(part, &paired)?;
    let [first, second] = [0, 1].map(|member| {
        b.slice(pairs, axis, member, member + 1).and_then(|member| b.squeeze(member, &[axis]))
    });
    let (first, second) = (first?, second?);
    let products =
        [b.mul(first, cos)?, b.mul(second, sin)?, b.mul(first, sin)?, b.mul(second, cos)?];
    let turned = [b.sub(products[0], products[1])?, b.add(products[2], products[3])?];
    let turned = [b.unsqueeze(turned[0], &[axis])?, b.unsqueeze(turned[1], &[axis])?];
    let turned = b.concat(&turned, axis).and_then(|pairs| b.merge_axes(pairs, 3..5))?;
    let rest = b.slice(x, 3, rotated, size)?;
    b.concat(&[turned, rest], 3)
}
