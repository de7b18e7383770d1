//! The attention of a language model's decoder, and the rotary embedding before it.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Attention, Computation};
use tract_random_engine::limit::Limit;
use tract_random_engine::tensors::elements;

use super::blocks::positive;
use super::cache::{Quantised, Sliding, append};
use crate::Builder;
use crate::call::Rule::{Many, One};
use crate::call::{Call, Outputs};
use crate::rules::Rules;
use crate::rules::attention::{merge_heads, rotate, split_heads};
use crate::rules::indexing::gather;
use crate::rules::normalization::layer_norm;

pub(super) const RULES: Rules = &[
    ("GroupQueryAttention SparseAttention", Many(grouped_attention)),
    ("RotaryEmbedding MRotaryEmbedding", One(rotary_embedding)),
];

/// The places `[batch, steps]` of steps that start at `firsts`, which is a list with one for all or for each row.
fn places_from(b: &mut Builder, firsts: OutletId, steps: &TDim) -> TractResult<OutletId> {
    let (firsts, offsets) = (b.unsqueeze(firsts, &[1])?, b.positions(steps)?);
    b.add(firsts, offsets)
}

/// From a table `[3, batch, steps, pair]` for time, height and width, each pair's own.
fn merge_streams(b: &mut Builder, call: &Call, table: OutletId) -> TractResult<OutletId> {
    let (sections, pairs) =
        (call.get_list::<usize>("mrope_section")?, b.dim(table, 3)?.to_usize()?);
    let Some(&[time, height, width]) = sections.as_deref() else {
        bail!("its mrope_section must have three numbers")
    };
    let alternates = call.flag("mrope_layout", false)?;
    let stream = |pair: usize| match alternates {
        true if pair / 3 < [0, height, width][pair % 3] => pair % 3,
        true => 0,
        false => usize::from(pair >= time) + usize::from(pair >= time.saturating_add(height)),
    };
    let own = Vec::from_iter((0..pairs).map(|pair| (stream(pair) * pairs + pair) as i64));
    let (own, table) = (b.constant(tensor1(&own))?, b.move_axis(table, 0, 2)?);
    let table = b.merge_axes(table, 2..4)?;
    gather(b, table, own, 2)
}

fn rotary_embedding(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [input, mut places, cos, sin] = call.required()?;
    let (scale, has_streams) = (call.float("scale", 1.0)?, call.op() == "MRotaryEmbedding");
    ensure!(has_streams || scale == 1.0, "its scale must be 1");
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
    let mut tables = [gather(b, cos, places, 0)?, gather(b, sin, places, 0)?];
    for table in tables.iter_mut().filter(|_| has_streams) {
        *table = merge_streams(b, call, *table).and_then(|table| b.mul(table, f64::from(scale)))?;
    }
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

/// The attributes of the computation, for these queries.
fn attributes(b: &Builder, call: &Call, query: OutletId) -> TractResult<Attention> {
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
    Ok(Attention {
        scale,
        softcap: call.float("softcap", 0.0)?,
        causal: call.flag("causal", true)?,
        window,
    })
}

/// An input that has one number for each row, as a list of `i64`.
fn per_row(b: &mut Builder, numbers: OutletId) -> TractResult<OutletId> {
    let numbers = b.cast(numbers, DatumType::I64).and_then(|numbers| b.with_rank(numbers, 1))?;
    b.merge_axes(numbers, 0..b.rank(numbers))
}

/// The bias that hides the blocks of keys that SparseAttention's layouts leave out. Heads take the layouts in turn.
fn sparse_bias(
    b: &mut Builder,
    call: &Call,
    heads: &TDim,
    places: OutletId,
    keys: &TDim,
) -> TractResult<OutletId> {
    let starts = b.required_constant(call.input(5)?, "block_row_indices")?;
    let columns = b.required_constant(call.input(6)?, "block_col_indices")?;
    let (&[layouts @ (1..), bounds @ (2..)], &[_, listed @ (1..)]) =
        (starts.shape(), columns.shape())
    else {
        bail!("its block indices must be matrices that are not empty")
    };
    let (blocks, size) = (bounds - 1, positive(call, "sparse_block_size", 0)? as f64);
    let (shape, zero) = ([layouts, blocks, blocks], b.scalar(0.0, DatumType::I64)?);
    Limit::current().check_room(DatumType::F32, &shape)?;
    let mut table = vec![f32::NEG_INFINITY; layouts * blocks * blocks];
    let given =
        elements::<i32>(&starts)?.chunks(bounds).zip(elements::<i32>(&columns)?.chunks(listed));
    let rows = given.flat_map(|(starts, columns)| {
        starts.windows(2).map(|ends| columns.get(ends[0] as usize..ends[1] as usize))
    });
    for (row, seen) in table.chunks_mut(blocks).zip(rows) {
        for &column in seen.context("its block_row_indices are out of range")? {
            *row.get_mut(column as usize).context("its block_col_indices are out of range")? = 0.0;
        }
    }
    let table = b.constant(Tensor::from_shape(&shape, &table)?)?;
    let turns = Vec::from_iter((0..heads.to_usize()?).map(|head| (head % layouts) as i64));
    let (turns, keys) = (b.constant(tensor1(&turns))?, b.positions(keys)?);
    // A cache of a fixed size may be longer than the layout.
    let [rows, columns] = [places, keys].map(|at| {
        b.div(at, size)
            .and_then(|block| b.min(block, (blocks - 1) as f64))
            .and_then(|block| b.max(block, zero))
    });
    let bias = gather(b, table, rows?, 1).and_then(|bias| gather(b, bias, turns, 0))?;
    let bias = b.move_axis(bias, 0, 1)?;
    gather(b, bias, columns?, 3)
}

/// GroupQueryAttention, and SparseAttention, which differs in its inputs from 5 on.
fn grouped_attention(b: &mut Builder, call: &Call) -> Outputs {
    let [mut query, mut key, value] = projections(b, call)?;
    let (steps, is_sparse) = (b.dim(query, 2)?, call.op() == "SparseAttention");
    let (lengths, total, tables, [given_places, bias, sinks]) = match is_sparse {
        true => (per_row(b, call.input(8)?)?, call.input(7)?, [9, 10], [None; 3]),
        false => {
            let lengths = per_row(b, call.input(5)?).and_then(|last| b.add(last, 1.0))?;
            (lengths, call.input(6)?, [7, 8], [9, 10, 11].map(|slot| call.optional(slot)))
        }
    };
    let mut total = b.cast(total, DatumType::I64).and_then(|total| b.as_scalar(total))?;
    let mut kept = match call.optional(16) {
        Some(counts) => per_row(b, counts).and_then(|counts| b.sub(lengths, counts))?,
        None => {
            // A first prompt is as long as the total. Its shorter rows are padded at their ends.
            let count = b.dim_as(&b.dim(key, 2)?, DatumType::I64)?;
            let (is_prompt, earlier) = (b.equal(count, total)?, b.sub(lengths, count)?);
            b.select(is_prompt, 0.0, earlier)?
        }
    };
    let places = given_places.map_or_else(|| places_from(b, kept, &steps), Ok)?;
    let interleaved = call.flag("rotary_interleaved", false)?;
    if call.flag("do_rotary", false)? {
        let [cos, sin] = [call.input(tables[0])?, call.input(tables[1])?];
        let (tables, rotated) =
            ([gather(b, cos, places, 0)?, gather(b, sin, places, 0)?], b.dim(cos, 1)? * 2);
        for part in [&mut query, &mut key] {
            *part = b.all_widened(&[*part, tables[0], tables[1]], |b, wide| {
                Ok(tvec![rotate(b, wide[0], [wide[1], wide[2]], rotated.clone(), interleaved)?])
            })?[0];
        }
    }

    let (attention, mut lengths, mut slide) = (attributes(b, call, query)?, lengths, None);
    if call.flag("sliding_window_cache", false)? {
        ensure!(
            attention.window > 0 && bias.is_none(),
            "a sliding cache needs a local_window_size, and takes no attention_bias"
        );
        let sliding = Sliding { capacity: b.dim(call.input(3)?, 2)?, window: attention.window };
        // From here on, places count from the first step that the cache still has.
        let (before, after) = (sliding.dropped(b, kept)?, sliding.dropped(b, lengths)?);
        (kept, lengths) = (b.sub(kept, before)?, b.sub(lengths, before)?);
        total = b.dim_as(&(sliding.capacity.clone() + &steps), DatumType::I64)?;
        slide = Some((sliding, b.sub(after, before)?));
    }
    let (mut caches, mut present) = ([key, value], tvec![]);
    for (part, cache) in caches.iter_mut().enumerate() {
        let quantised = Quantised::of(b, call, part, *cache)?;
        let new = quantised.as_ref().map_or(Ok(*cache), |form| form.store(b, *cache))?;
        let mut empty = b.shape(new);
        empty[2] = 0.into();
        let past =
            call.optional(3 + part).map_or_else(|| b.full(0.0, b.datum_type(new), &empty), Ok)?;
        let all = append(b, past, new, kept, total)?;
        *cache = quantised.map_or(Ok(all), |form| form.read(b, all))?;
        present.push(
            slide.as_ref().map_or(Ok(all), |(sliding, firsts)| sliding.keep(b, all, *firsts))?,
        );
    }

    let (none, heads) = (b.constant(Tensor::zero::<f32>(&[0])?)?, b.dim(query, 1)?);
    let bias = match is_sparse {
        true => sparse_bias(b, call, &heads, places, &b.dim(caches[0], 2)?)?,
        false => bias.unwrap_or(none),
    };
    let sinks = match (call.flag("smooth_softmax", false)?, sinks) {
        (_, Some(sinks)) => sinks,
        (true, None) => b.full(0.0, DatumType::F32, &[heads])?,
        (false, None) => none,
    };
    let shape = [&b.shape(query)[..3], &[b.dim(value, 3)?]].concat();
    let inputs = [query, caches[0], caches[1], kept, lengths, bias, sinks];
    let y = b.compute(Computation::Attend(attention), &inputs, shape.into_iter().map(Some))?;
    present.insert(0, merge_heads(b, y)?);
    Ok(present)
}
