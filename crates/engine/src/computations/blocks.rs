//! Weights of a few bits with a scale for each block, and the rounding of the input that meets them.

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::tensors::elements;

/// How rows of weights are stored. The inputs are their bytes, a row in the last two axes with its
/// first value in the lowest bits, a scale for each block of each row, and as many zero points or just one. A value is `(q - zero) * scale`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blocks {
    /// The bits of a value: 2, 4 or 8.
    pub bits: usize,
    /// The values in a block.
    pub block: usize,
    /// The values in a row. Its bytes may hold more.
    pub len: usize,
}

impl Blocks {
    /// Checks the inputs' shapes, and gives the number of rows, and a row's bytes and blocks.
    pub(crate) fn measure(self, [data, scales, zeros]: [&Tensor; 3]) -> TractResult<[usize; 3]> {
        let Blocks { bits, block, len } = self;
        ensure!(
            [2, 4, 8].contains(&bits) && block > 0,
            "it needs values of 2, 4 or 8 bits, in blocks that are not empty"
        );
        let (leading, [parts, part]) =
            data.shape().split_last_chunk().context("its weights need two axes")?;
        let (rows, bytes, blocks) =
            (leading.iter().product::<usize>(), parts * part, len.div_ceil(block));
        ensure!(
            data.datum_type() == DatumType::U8
                && bytes >= len.div_ceil(8 / bits)
                && scales.len() == rows * blocks
                && [1, scales.len()].contains(&zeros.len()),
            "weights of the shape {:?} with {} scales and {} zero points are no rows of {len} values in blocks of {block}",
            data.shape(),
            scales.len(),
            zeros.len()
        );
        Ok([rows, bytes, blocks])
    }

    /// Whether an input that is rounded to bytes can meet these weights in integer instructions.
    pub fn take_rounded_input(self) -> bool {
        self.block.is_multiple_of(ROUNDED)
    }

    /// Value number `index` of a row, as it is stored.
    #[inline(always)]
    pub fn stored(self, row: &[u8], index: usize) -> u8 {
        row[index * self.bits / 8] >> (index * self.bits % 8) & u8::MAX >> (8 - self.bits)
    }

    pub(super) fn dequantize(self, inputs: [&Tensor; 3], limit: Limit) -> TractResult<Tensor> {
        let ([data, scales, zeros], [_, bytes, blocks]) = (inputs, self.measure(inputs)?);
        let shape = [&data.shape()[..data.rank() - 2], &[self.len]].concat();
        limit.check_room(DatumType::F32, &shape)?;
        let mut values = Tensor::zero::<f32>(&shape)?;
        if values.len() > 0 {
            let (wide_scales, zeros) = (scales.cast_to::<f32>()?, zeros.cast_to::<f32>()?);
            let mut terms =
                elements::<f32>(&wide_scales)?.iter().zip(elements::<f32>(&zeros)?.iter().cycle());
            let mut values = values.try_as_plain_ram_mut()?;
            for (out, row) in values
                .as_slice_mut::<f32>()?
                .chunks_mut(self.len)
                .zip(data.as_bytes().chunks(bytes))
            {
                for ((block, out), (scale, zero)) in
                    (0..blocks).zip(out.chunks_mut(self.block)).zip(&mut terms)
                {
                    for (index, out) in (block * self.block..).zip(out) {
                        *out = (f32::from(self.stored(row, index)) - zero) * scale;
                    }
                }
            }
        }
        in_type(values, scales.datum_type())
    }
}

/// The input is rounded in blocks of this many values.
pub(crate) const ROUNDED: usize = 32;

/// Rounds a block to multiples of a step, of which the largest value has 127. Gives the step, which is
/// NaN unless all values are finite.
#[inline(always)]
pub(crate) fn round_block(values: &[f32; ROUNDED], multiples: &mut [i8; ROUNDED]) -> f32 {
    /// Adding this rounds to a whole number, which then stands in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let largest =
        f32::from_bits(values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)));
    let factor = if largest >= 1e-36 { 127.0 / largest } else { 0.0 };
    for (multiple, value) in multiples.iter_mut().zip(values) {
        *multiple = (value * factor + ROUNDER).to_bits() as i8;
    }
    if largest.is_finite() { largest / 127.0 } else { f32::NAN }
}

/// The tensor with each block along its last axis rounded.
pub(super) fn round(x: &Tensor) -> TractResult<Tensor> {
    let (len, mut rounded) =
        (*x.shape().last().context("its input needs an axis")?, x.cast_to::<f32>()?.into_owned());
    let mut plain = rounded.try_as_plain_ram_mut()?;
    for block in
        plain.as_slice_mut::<f32>()?.chunks_mut(len.max(1)).flat_map(|row| row.chunks_mut(ROUNDED))
    {
        let (mut padded, mut multiples) = ([0.0; ROUNDED], [0; ROUNDED]);
        padded[..block.len()].copy_from_slice(block);
        let step = round_block(&padded, &mut multiples);
        block
            .iter_mut()
            .zip(multiples)
            .for_each(|(value, multiple)| *value = f32::from(multiple) * step);
    }
    in_type(rounded, x.datum_type())
}

fn in_type(values: Tensor, datum_type: DatumType) -> TractResult<Tensor> {
    Ok(if values.datum_type() == datum_type {
        values
    } else {
        values.cast_to_dt(datum_type)?.into_owned()
    })
}
