//! Ops as plain functions of tensors, for [`Computed`](crate::ops::Computed) to run.
//!
//! A computation knows nothing of symbols. Whatever decides its result's shape is an ordinary input.

mod attention;
mod blocks;
mod experts;
mod layout;
mod linear_attention;
mod order;
mod pool;
mod range;
mod regions;
mod resize;
mod scalar;
mod take;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::tensors::{around, resolve_axis};

pub use attention::Attention;
pub use blocks::Blocks;
pub(crate) use blocks::{ROUNDED, round_block};
pub(crate) use experts::route;
pub use layout::PadMode;
pub use pool::{Padding, Pool, Pooling};
pub use regions::RoiAlign;
pub use resize::{Aspect, Coordinates, Interpolation, Resize, Rounding};
pub use scalar::{Accumulation, Function};

/// An op and its attributes. Each variant's doc names its inputs, whose meaning is ONNX's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Computation {
    /// Data, shape.
    Reshape { allow_zero: bool },
    /// Data, shape.
    Expand,
    /// Data, which it gives back without its axes of length 1.
    Squeeze,
    /// Data, the length of each part.
    Split { axis: usize, parts: usize },
    /// Data, repeats.
    Tile,
    /// Data, starts, ends, axes, steps.
    Slice,
    /// Data, pads, axes, value.
    Pad { mode: PadMode },
    /// Data, lengths.
    ReverseSequence { batch_axis: usize, time_axis: usize },
    /// Start, limit, delta.
    Range,
    /// Data, k. It gives values and indices.
    TopK { axis: usize, largest: bool },
    /// Booleans.
    NonZero,
    /// Data. It gives the distinct slices, their first indices, the inverse indices and the counts.
    Unique { axis: usize, sorted: bool },
    /// Data.
    Accumulate { axis: usize, operation: Accumulation, exclusive: bool, reverse: bool },
    /// Floats.
    Map { function: Function },
    /// Data, `f64` scales or `i64` sizes, and the `f64` region of interest.
    Resize(Resize),
    /// Data. A maximum gives its indices too.
    Pool(Pool),
    /// Data, regions, batch indices.
    RoiAlign(RoiAlign),
    /// Data, regions.
    MaxRoiPool { size: [usize; 2], scale: f32 },
    /// Bytes, scales, zero points. It is not folded, so that weights stay small.
    DequantizeBlocks(Blocks),
    /// Floats, which it rounds to 8 bits in blocks of 32 along the last axis.
    RoundBlocks,
    /// A cache, new steps, the steps that each row keeps, the total length.
    AppendToCache,
    /// See [`Attention`].
    Attend(Attention),
    /// Queries, keys, values, the factors that decay the state, the rates of its updates, the state. It gives
    /// the results and the new state.
    AttendLinearly { delta: bool },
    /// Rows, the experts that each has chosen, a matrix for each expert.
    MultiplyByExperts,
}

impl Computation {
    /// The tag of every variant, which is also the end of its name in NNEF.
    pub(crate) const TAGS: [&str; 24] = [
        "reshape",
        "expand",
        "squeeze",
        "split",
        "tile",
        "slice",
        "pad",
        "reverse_sequence",
        "range",
        "top_k",
        "non_zero",
        "unique",
        "accumulate",
        "map",
        "resize",
        "pool",
        "roi_align",
        "max_roi_pool",
        "dequantize_blocks",
        "round_blocks",
        "append_to_cache",
        "attend",
        "attend_linearly",
        "multiply_by_experts",
    ];

    /// The variant's name.
    pub fn name(&self) -> &'static str {
        match self {
            Computation::Reshape { .. } => "Reshape",
            Computation::Expand => "Expand",
            Computation::Squeeze => "Squeeze",
            Computation::Split { .. } => "Split",
            Computation::Tile => "Tile",
            Computation::Slice => "Slice",
            Computation::Pad { .. } => "Pad",
            Computation::ReverseSequence { .. } => "ReverseSequence",
            Computation::Range => "Range",
            Computation::TopK { .. } => "TopK",
            Computation::NonZero => "NonZero",
            Computation::Unique { .. } => "Unique",
            Computation::Accumulate { .. } => "Accumulate",
            Computation::Map { .. } => "Map",
            Computation::Resize(_) => "Resize",
            Computation::Pool(_) => "Pool",
            Computation::RoiAlign(_) => "RoiAlign",
            Computation::MaxRoiPool { .. } => "MaxRoiPool",
            Computation::DequantizeBlocks(_) => "DequantizeBlocks",
            Computation::RoundBlocks => "RoundBlocks",
            Computation::AppendToCache => "AppendToCache",
            Computation::Attend(_) => "Attend",
            Computation::AttendLinearly { .. } => "AttendLinearly",
            Computation::MultiplyByExperts => "MultiplyByExperts",
        }
    }

    /// Checks the number of inputs, and gives the type of each output.
    pub fn output_types(&self, inputs: &[&TypedFact]) -> TractResult<TVec<DatumType>> {
        use Computation::*;
        let (count, indices) = match self {
            NonZero | Squeeze | RoundBlocks | Accumulate { .. } | Map { .. } => (1, 0),
            Pool(pool) => (1, usize::from(pool.pooling == Pooling::Max)),
            Unique { .. } => (1, 3),
            TopK { .. } => (2, 1),
            Reshape { .. }
            | Expand
            | Split { .. }
            | Tile
            | ReverseSequence { .. }
            | MaxRoiPool { .. } => (2, 0),
            Range | Resize(_) | RoiAlign(_) | DequantizeBlocks(_) | MultiplyByExperts => (3, 0),
            AttendLinearly { .. } => (6, 0),
            Pad { .. } | AppendToCache => (4, 0),
            Attend(_) => (7, 0),
            Slice => (5, 0),
        };
        ensure!(
            inputs.len() == count,
            "{} takes {count} inputs, not {}",
            self.name(),
            inputs.len()
        );
        if let Split { parts, .. } = self {
            ensure!((1..1 << 16).contains(parts), "it must have from 1 to 65535 outputs");
            return Ok(tvec![inputs[0].datum_type; *parts]);
        }
        let first = match self {
            NonZero => DatumType::I64,
            AttendLinearly { .. } => return Ok(tvec![DatumType::F32; 2]),
            DequantizeBlocks(_) => inputs[1].datum_type,
            _ => inputs[0].datum_type,
        };
        Ok([first].into_iter().chain([DatumType::I64].repeat(indices)).collect())
    }

    /// Computes the outputs, from as many inputs as [`output_types`](Self::output_types) accepts.
    pub fn eval(&self, mut inputs: TVec<TValue>, limit: Limit) -> TractResult<TVec<TValue>> {
        let (x, rest) = (inputs.remove(0), &inputs);
        let one = |tensor: Tensor| tvec![tensor.into_tvalue()];
        Ok(match self {
            Computation::Reshape { allow_zero } => {
                one(layout::reshape(x, &wholes(&rest[0])?, *allow_zero)?)
            }
            Computation::Expand => tvec![layout::expand(x, &wholes(&rest[0])?, limit)?],
            Computation::Squeeze => {
                let shape: TVec<usize> =
                    x.shape().iter().copied().filter(|&len| len != 1).collect();
                one(x.into_tensor().into_shape(&shape)?)
            }
            Computation::Split { axis, parts } => {
                layout::split(&x, &wholes(&rest[0])?, *axis, *parts)?
            }
            Computation::Tile => tvec![layout::tile(x, &wholes(&rest[0])?, limit)?],
            Computation::Slice => {
                let lists =
                    [wholes(&rest[0])?, wholes(&rest[1])?, wholes(&rest[2])?, wholes(&rest[3])?];
                tvec![layout::slice(x, lists)?]
            }
            Computation::Pad { mode } => {
                tvec![layout::pad(
                    x,
                    &wholes(&rest[0])?,
                    &wholes(&rest[1])?,
                    &rest[2],
                    *mode,
                    limit
                )?]
            }
            Computation::ReverseSequence { batch_axis, time_axis } => one(
                layout::reverse_sequence(&x, &wholes(&rest[0])?, *batch_axis, *time_axis, limit)?,
            ),
            Computation::Range => one(range::range(&x, &rest[0], &rest[1], limit)?),
            Computation::TopK { axis, largest } => {
                order::top_k(&x, &wholes(&rest[0])?, *axis, *largest, limit)?
            }
            Computation::NonZero => one(order::non_zero(&x, limit)?),
            Computation::Unique { axis, sorted } => order::unique(&x, *axis, *sorted, limit)?,
            Computation::Accumulate { axis, operation, exclusive, reverse } => {
                one(operation.along(&x, *axis, *exclusive, *reverse)?)
            }
            Computation::Map { function } => one(function.of(&x)?),
            Computation::Resize(resize) => tvec![resize.eval(x, &rest[0], &rest[1], limit)?],
            Computation::DequantizeBlocks(blocks) => {
                one(blocks.dequantize([&x, &rest[0], &rest[1]], limit)?)
            }
            Computation::RoundBlocks => one(blocks::round(&x)?),
            Computation::AppendToCache => one(attention::append(
                &x,
                &rest[0],
                &wholes(&rest[1])?,
                rest[2].cast_to_scalar()?,
                limit,
            )?),
            Computation::Attend(attention) => one(attention.eval(&x, rest, limit)?),
            Computation::AttendLinearly { delta } => linear_attention::attend(
                [&x, &rest[0], &rest[1], &rest[2], &rest[3]],
                &rest[4],
                *delta,
                limit,
            )?,
            Computation::MultiplyByExperts => {
                one(experts::multiply(&x, &rest[0], &rest[1], limit)?)
            }
            Computation::Pool(pool) => pool.eval(&x, limit)?,
            Computation::RoiAlign(align) => {
                one(align.eval(&x, &rest[0], &wholes(&rest[1])?, limit)?)
            }
            Computation::MaxRoiPool { size, scale } => {
                one(regions::max_pool(&x, &rest[0], *size, *scale, limit)?)
            }
        })
    }
}

/// A tensor's elements, converted to `T`.
fn elements<T: Datum + Copy>(tensor: &Tensor) -> TractResult<Vec<T>> {
    Limit::NONE.check_scratch(tensor.len(), size_of::<T>())?;
    let mut elements = Vec::with_capacity(tensor.len());
    for piece in pieces(tensor.len()) {
        elements.extend(crate::tensors::elements::<T>(&*flat(tensor, piece)?.cast_to::<T>()?)?);
    }
    Ok(elements)
}

/// Cuts `0..len` into pieces, so that converting a tensor needs no second copy of it.
fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    const PIECE: usize = 1 << 14;
    (0..len).step_by(PIECE).map(move |start| start..len.min(start + PIECE))
}

/// Some elements of a tensor, in row-major order. A piece that is all of it keeps its shape.
fn flat(tensor: &Tensor, piece: Range<usize>) -> TractResult<Cow<'_, Tensor>> {
    let (datum_type, size) = (tensor.datum_type(), tensor.datum_type().size_of());
    if piece.len() == tensor.len() {
        return Ok(Cow::Borrowed(tensor));
    }
    ensure!(datum_type.is_copy(), "it takes numbers, not {datum_type:?}");
    let mut part = Tensor::zero_dt(datum_type, &[piece.len()])?;
    part.as_bytes_mut().copy_from_slice(&tensor.as_bytes()[piece.start * size..piece.end * size]);
    Ok(Cow::Owned(part))
}

/// A tensor of this type and shape. `piece` gives its elements, a range at a time and in any type.
fn generated<T: Datum + Copy>(
    datum_type: DatumType,
    shape: &[usize],
    mut piece: impl FnMut(Range<usize>) -> TractResult<Vec<T>>,
) -> TractResult<Tensor> {
    ensure!(datum_type.is_copy(), "it gives numbers, not {datum_type:?}");
    Limit::NONE.check_room(datum_type, shape)?;
    let (mut tensor, size) = (Tensor::zero_dt(datum_type, shape)?, datum_type.size_of());
    for range in pieces(tensor.len()) {
        let part = &mut tensor.as_bytes_mut()[range.start * size..range.end * size];
        part.copy_from_slice(tensor1(&piece(range)?).cast_to_dt(datum_type)?.as_bytes());
    }
    Ok(tensor)
}

fn wholes(tensor: &Tensor) -> TractResult<Vec<i64>> {
    elements(tensor)
}

/// A tensor of `like`'s type.
fn typed_like<T: Datum + Copy>(
    like: &Tensor,
    shape: &[usize],
    values: &[T],
) -> TractResult<Tensor> {
    generated(like.datum_type(), shape, |piece| Ok(values[piece].to_vec()))
}
