//! Weights of a few bits, with a scale for each block of them.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Blocks, Computation};
use tract_random_engine::tensors::{elements, resolve_axis};

use crate::Builder;
use crate::call::Call;
use crate::call::Rule::One;
use crate::rules::Rules;
use crate::rules::indexing::gather;
use crate::rules::products::einsum;
use crate::rules::quantization::{dequantize, repeat_blocks};

pub(super) const RULES: Rules = &[
    ("MatMulNBits", One(matmul_n_bits)),
    ("MatMulBnb4", One(matmul_bnb4)),
    ("GatherBlockQuantized", One(gather_blocks)),
];

/// An attribute that must be above 0. A default of 0 makes it required.
pub(super) fn positive(call: &Call, name: &str, default: i64) -> TractResult<usize> {
    let number = i32::try_from(call.int(name, default)?).ok().filter(|&number| number > 0);
    number
        .map(|number| number as usize)
        .with_context(|| format!("its {name} must be from 1 to 2^31 - 1"))
}

pub(super) fn bits(call: &Call, name: &str, default: i64) -> TractResult<usize> {
    Some(positive(call, name, default)?)
        .filter(|bits| [2, 4, 8].contains(bits))
        .with_context(|| format!("its {name} must be 2, 4 or 8"))
}

/// One zero point for each scale, or one for all. Zero points of the type `u8` are packed row by row.
pub(super) fn zero_points(
    b: &mut Builder,
    zeros: Option<OutletId>,
    scales: OutletId,
    blocks: Blocks,
) -> TractResult<OutletId> {
    let Some(zeros) = zeros else {
        return b.scalar(f64::from(1 << (blocks.bits - 1)), DatumType::U8);
    };
    if b.datum_type(zeros) != DatumType::U8 {
        return Ok(zeros);
    }
    let (packed, count) =
        (b.required_constant(zeros, "zero_points")?, blocks.len.div_ceil(blocks.block));
    let rows = elements::<u8>(&packed)?.chunks(count.div_ceil(8 / blocks.bits));
    let unpacked = Vec::from_iter(rows.flat_map(|row| {
        (0..count.min(row.len() * 8 / blocks.bits)).map(|index| blocks.stored(row, index))
    }));
    let shape = b.fact(scales).shape.as_concrete().context("its scales must have a fixed shape")?;
    b.constant(
        Tensor::from_shape(shape, &unpacked).context("its zero points do not fit its scales")?,
    )
}

/// `x` times the transpose of a matrix.
fn times_rows(b: &mut Builder, x: OutletId, weights: OutletId) -> TractResult<OutletId> {
    let x = b.fit(x, b.rank(x).saturating_sub(1), b.dim(weights, 1)?)?;
    einsum(b, "...k,nk->...n", &[x, weights])
}

/// The input and the weights with the values of each block side by side. `groups` names each value's block.
fn sorted_by_block(
    b: &mut Builder,
    [x, data, groups]: [OutletId; 3],
    blocks: Blocks,
) -> TractResult<[OutletId; 2]> {
    let (groups, stored) = (b.required_constant(groups, "g_idx")?, b.required_constant(data, "B")?);
    let groups = elements::<i32>(&groups)?.get(..blocks.len).context("its g_idx is too short")?;
    let mut order = Vec::from_iter(0..blocks.len);
    order.sort_by_key(|&index| groups[index]);
    ensure!(
        order
            .iter()
            .enumerate()
            .all(|(place, &index)| groups[index] as usize == place / blocks.block),
        "its g_idx must give each block {} values",
        blocks.block
    );
    let bytes = stored.shape()[1] * stored.shape()[2];
    ensure!(bytes * 8 >= blocks.len * blocks.bits, "its B is too short");
    let mut sorted = Tensor::zero::<u8>(stored.shape())?;
    for (new, old) in
        sorted.as_bytes_mut().chunks_mut(bytes).zip(elements::<u8>(&stored)?.chunks(bytes))
    {
        for (place, &index) in order.iter().enumerate() {
            new[place * blocks.bits / 8] |= blocks.stored(old, index) << (place * blocks.bits % 8);
        }
    }
    let (order, last) =
        (Vec::from_iter(order.into_iter().map(|index| index as i64)), b.rank(x).saturating_sub(1));
    let (order, x) = (b.constant(tensor1(&order))?, b.fit(x, last, blocks.len)?);
    Ok([gather(b, x, order, last)?, b.constant(sorted)?])
}

fn matmul_n_bits(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([mut x, mut data, scales], columns) = (call.required()?, positive(call, "N", 0)?);
    let blocks = Blocks {
        bits: bits(call, "bits", 4)?,
        block: positive(call, "block_size", 0)?,
        len: positive(call, "K", 0)?,
    };
    if b.rank(data) == 2 {
        data = b.unsqueeze(data, &[1])?;
    }
    ensure!(
        b.rank(data) == 3 && b.dim(data, 0)? == columns.into(),
        "its B must have a row for each of {columns} columns"
    );
    if let Some(groups) = call.optional(4) {
        [x, data] = sorted_by_block(b, [x, data, groups], blocks)?;
    }
    let zeros = zero_points(b, call.optional(3), scales, blocks)?;
    let weights = b.compute(
        Computation::DequantizeBlocks(blocks),
        &[data, scales, zeros],
        [columns, blocks.len].map(|len| Some(len.into())),
    )?;
    // Level 4 allows the input to be rounded to 8 bits.
    if call.int("accuracy_level", 0)? == 4 && blocks.take_rounded_input() {
        x = b.compute_like(Computation::RoundBlocks, &[x])?;
    }
    let y = times_rows(b, x, weights)?;
    call.optional(5).map_or(Ok(y), |bias| b.add(y, bias))
}

/// Weights that are four-bit codes, the first in a byte's high half, times their block's largest value.
fn matmul_bnb4(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    /// The positive values of FP4, times 12.
    const FP4: [f32; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];
    /// Dettmers et al., "QLoRA", 2023, appendix E.
    const NF4: [f32; 16] = [
        -1.0,
        -0.696_192_8,
        -0.525_073_05,
        -0.394_917_5,
        -0.284_441_38,
        -0.184_773_43,
        -0.091_050_036,
        0.0,
        0.079_580_3,
        0.160_930_2,
        0.246_112_3,
        0.337_915_24,
        0.440_709_83,
        0.562_617,
        0.722_956_84,
        1.0,
    ];
    let values = match call.int("quant_type", 1)? {
        0 => std::array::from_fn(|code| FP4[code % 8] / if code < 8 { 12.0 } else { -12.0 }),
        1 => NF4,
        other => bail!("its quant_type is {other}, and must be 0 or 1"),
    };
    let ([x, data, scales], block) = (call.required()?, positive(call, "block_size", 0)?);
    let (data, scales) = (b.required_constant(data, "B")?, b.required_constant(scales, "absmax")?);
    let codes = elements::<u8>(&data)?.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let scales =
        elements::<f32>(&scales)?.iter().flat_map(|scale| std::iter::repeat_n(scale, block));
    let shape = [positive(call, "N", 0)?, positive(call, "K", 0)?];
    let weights = Vec::from_iter(
        codes
            .zip(scales)
            .take(shape[0].saturating_mul(shape[1]))
            .map(|(code, scale)| values[usize::from(code)] * scale),
    );
    let weights = b.constant(
        Tensor::from_shape(&shape, &weights).context("its B and its absmax are too short")?,
    )?;
    times_rows(b, x, weights)
}

fn gather_blocks(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([data, indices, scales], bits, block) =
        (call.required()?, bits(call, "bits", 4)?, positive(call, "block_size", 128)?);
    let rank = b.rank(data);
    let (axis, blocked) = (
        resolve_axis(call.int("gather_axis", 0)?, rank)?,
        resolve_axis(call.int("quantize_axis", 1)?, rank)?,
    );
    // An index that is out of range gives zeros.
    let (len, indices) =
        (b.dim_as(&b.dim(data, axis)?, DatumType::I64)?, b.cast(indices, DatumType::I64)?);
    let (is_negative, from_end) = (b.less(indices, 0.0)?, b.add(indices, len)?);
    let (indices, last) = (b.select(is_negative, from_end, indices)?, b.sub(len, 1.0)?);
    let within = b.max(indices, 0.0).and_then(|index| b.min(index, last))?;
    let y = if b.datum_type(data) == DatumType::U8 {
        ensure!(
            blocked == rank - 1 && axis != blocked,
            "its bytes must be in blocks along the last axis, and gathered along another"
        );
        let blocks = Blocks { bits, block, len: b.dim(data, blocked)?.to_usize()? * (8 / bits) };
        ensure!(blocks.len > 0, "its rows are empty");
        let mut inputs = [data, scales, zero_points(b, call.optional(3), scales, blocks)?];
        for input in &mut inputs[..if call.optional(3).is_some() { 3 } else { 2 }] {
            *input = gather(b, *input, within, axis)?;
        }
        let mut shape = b.shape(inputs[0]);
        shape.pop();
        inputs[0] = b.unsqueeze(inputs[0], &[shape.len()])?;
        b.compute(
            Computation::DequantizeBlocks(blocks),
            &inputs,
            shape.into_iter().chain([blocks.len.into()]).map(Some),
        )?
    } else {
        let values = gather(b, data, within, axis)?;
        let mut spread = |terms: OutletId| {
            if axis == blocked {
                return b
                    .div(within, block as f64)
                    .and_then(|blocks| gather(b, terms, blocks, axis));
            }
            let terms = gather(b, terms, within, axis)?;
            let blocked = if blocked > axis { blocked + b.rank(within) - 1 } else { blocked };
            repeat_blocks(b, terms, values, blocked, block as i64)
        };
        let (scale, zero) = (spread(scales)?, call.optional(3).map(spread).transpose()?);
        dequantize(b, values, scale, zero).and_then(|y| b.cast(y, b.datum_type(scales)))?
    };
    let is_within = b.equal(within, indices)?;
    let is_within = b.unsqueeze(is_within, &Vec::from_iter(b.rank(within)..b.rank(y) - axis))?;
    b.select(is_within, y, 0.0)
}
