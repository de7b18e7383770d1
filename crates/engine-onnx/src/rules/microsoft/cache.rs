//! A decoder's cache of keys or values, `[batch, heads, length, size]`: quantised, sliding, or shared by beams.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;

use super::member;
use crate::Builder;
use crate::call::Call;
use crate::rules::indexing::gather;
use crate::rules::quantization::quantize;

/// The first `kept[row]` steps of `past`, then the new ones, and zeros up to `total` or the length of `past`.
pub(super) fn append(
    b: &mut Builder,
    past: OutletId,
    new: OutletId,
    kept: OutletId,
    total: OutletId,
) -> TractResult<OutletId> {
    let shape = b.shape(new).into_iter().enumerate().map(|(axis, len)| (axis != 2).then_some(len));
    b.compute(Computation::AppendToCache, &[past, new, kept, total], shape)
}

/// For each row and place, the step `steps` of the row `rows`. Both broadcast to `[batch, 1, places]`.
fn pick(
    b: &mut Builder,
    cache: OutletId,
    rows: OutletId,
    steps: OutletId,
) -> TractResult<OutletId> {
    let (heads, len) = (b.dim(cache, 1)?, b.dim(cache, 2)?);
    let own = b.positions(&heads).and_then(|own| b.unsqueeze(own, &[1]))?;
    let mut index = rows;
    for (count, inner) in [(heads, own), (len, steps)] {
        let count = b.dim_as(&count, DatumType::I64)?;
        index = b.mul(index, count).and_then(|first| b.add(first, inner))?;
    }
    let flat = b.merge_axes(cache, 0..3)?;
    gather(b, flat, index, 0)
}

/// The cache in which each step comes from the beam that `beams`, `[batch, beam, step]`, names.
pub(super) fn follow_beams(
    b: &mut Builder,
    cache: OutletId,
    beams: OutletId,
) -> TractResult<OutletId> {
    let (len, width) = (b.dim(cache, 2)?, b.dim_as(&b.dim(beams, 1)?, DatumType::I64)?);
    let beams = b.slice(beams, 2, 0, &len).and_then(|beams| b.cast(beams, DatumType::I64))?;
    let requests = b.positions(&b.dim(beams, 0)?).and_then(|own| b.unsqueeze(own, &[1, 2]))?;
    let rows = b.mul(requests, width).and_then(|first| b.add(first, beams))?;
    let rows = b.merge_axes(rows, 0..2).and_then(|rows| b.unsqueeze(rows, &[1]))?;
    let steps = b.positions(&len)?;
    pick(b, cache, rows, steps)
}

/// A cache of a fixed capacity, which drops its oldest steps in batches that leave a whole window.
pub(super) struct Sliding {
    pub(super) capacity: TDim,
    pub(super) window: usize,
}

impl Sliding {
    /// How many steps it has dropped once it was given these numbers of them.
    pub(super) fn dropped(&self, b: &mut Builder, given: OutletId) -> TractResult<OutletId> {
        let batch = b.dim_as(&(self.capacity.clone() + 1 - self.window), DatumType::I64)?;
        // A cache that is too small then fails where it is read.
        let batch = b.max(batch, 1.0)?;
        let beyond = b.sub(given, self.window as f64).and_then(|beyond| b.max(beyond, 0.0))?;
        b.div(beyond, batch).and_then(|batches| b.mul(batches, batch))
    }

    /// What it keeps of a longer cache, from the step `firsts[row]` on.
    pub(super) fn keep(
        &self,
        b: &mut Builder,
        longer: OutletId,
        firsts: OutletId,
    ) -> TractResult<OutletId> {
        let (firsts, offsets) = (b.unsqueeze(firsts, &[1, 2])?, b.positions(&self.capacity)?);
        let last = b.dim_as(&(b.dim(longer, 2)? - 1), DatumType::I64)?;
        let steps = b.add(firsts, offsets).and_then(|steps| b.min(steps, last))?;
        let rows = b.positions(&b.dim(longer, 0)?).and_then(|rows| b.unsqueeze(rows, &[1, 2]))?;
        pick(b, longer, rows, steps)
    }
}

/// A cache of signed bytes, or of two values in a byte: the first in its low half, and each plus 8.
pub(super) struct Quantised {
    scale: OutletId,
    has_halves: bool,
}

impl Quantised {
    /// That of the keys (0) or the values (1), of which these are new steps.
    pub(super) fn of(
        b: &mut Builder,
        call: &Call,
        part: usize,
        new: OutletId,
    ) -> TractResult<Option<Self>> {
        let (name, bits) =
            (["k_quant_type", "v_quant_type"][part], call.int("kv_cache_bit_width", 0)?);
        let shape = match call.text(name, "NONE")? {
            "NONE" => return Ok(None),
            "PER_TENSOR" => vec![],
            "PER_CHANNEL" => vec![b.dim(new, 1)?, 1.into(), b.dim(new, 3)?],
            other => bail!("it names the unknown {name} {other:?}"),
        };
        ensure!([4, 8].contains(&bits), "its kv_cache_bit_width must be 4 or 8");
        Ok(Some(Quantised {
            scale: b.reshape(call.input(12 + part)?, &shape)?,
            has_halves: bits == 4,
        }))
    }

    pub(super) fn store(&self, b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
        let (x, zero) = (b.cast(x, DatumType::F32)?, b.scalar(0.0, DatumType::F32)?);
        let bytes = quantize(b, x, self.scale, zero, DatumType::I8)?;
        if !self.has_halves {
            return Ok(bytes);
        }
        let halves = b
            .cast(bytes, DatumType::F32)
            .and_then(|x| b.max(x, -8.0))
            .and_then(|x| b.min(x, 7.0))?;
        let shape = [&b.shape(x)[..3], &[b.dim(x, 3)? / 2, 2.into()]].concat();
        let pairs = b.add(halves, 8.0).and_then(|halves| b.reshape(halves, &shape))?;
        let (low, high) = (member(b, pairs, 4, 0)?, member(b, pairs, 4, 1)?);
        let joined = b.mul(high, 16.0).and_then(|high| b.add(high, low))?;
        b.cast(joined, DatumType::U8)
    }

    pub(super) fn read(&self, b: &mut Builder, cache: OutletId) -> TractResult<OutletId> {
        let mut steps = b.cast(cache, DatumType::F32)?;
        if self.has_halves {
            let both = b.unsqueeze(steps, &[4])?;
            let high = b
                .div(both, 16.0)
                .and_then(|high| b.wire(tract_core::ops::math::floor(), &[high]))?;
            let low = b.mul(high, 16.0).and_then(|rest| b.sub(both, rest))?;
            let halves = b.concat(&[low, high], 4).and_then(|pairs| b.merge_axes(pairs, 3..5))?;
            steps = b.sub(halves, 8.0)?;
        }
        b.mul(steps, self.scale)
    }
}
