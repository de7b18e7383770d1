//! Reductions. tract's maximum starts from the lowest finite number and skips NaN. Its sum of
//! integers has 32 bits, its sum of nothing panics, and its mean multiplies by a reciprocal. It sums floats in an order that
//! follows the processor's vectors and the batch.

use num_traits::{AsPrimitive, Float, PrimInt, WrappingAdd, WrappingMul};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};

use crate::limit::Limit;
use crate::output::in_rows_of_cost;
use crate::simd;
use crate::tensors::{around, elements};

pub(super) fn reduce(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    use DatumType::*;
    rule_if_some!(op = op.downcast_ref::<Reduce>().filter(|op| !op.axes.is_empty()));
    let reduce = match inputs[0].datum_type() {
        F32 => singles,
        F64 => floats::<f64>,
        I8 => integers::<i8>,
        I16 => integers::<i16>,
        I32 => integers::<i32>,
        I64 => integers::<i64>,
        U8 => integers::<u8>,
        U16 => integers::<u16>,
        U32 => integers::<u32>,
        U64 => integers::<u64>,
        _ => return Ok(None),
    };
    Ok(reduce(op, &inputs[0])?.map(|result| tvec![result.into_tvalue()]))
}

/// The last axes of an `f32` tensor are reduced row by row, in vectors.
fn singles(op: &Reduce, x: &Tensor) -> TractResult<Option<Tensor>> {
    let from = x.rank() - op.axes.len();
    let is_by_rows =
        matches!(op.reducer, Reducer::Sum | Reducer::Mean | Reducer::Max | Reducer::Min);
    if !is_by_rows || op.axes.iter().any(|&axis| axis < from) {
        return floats::<f32>(op, x);
    }
    let (values, mut shape) = (elements(x)?, TVec::from_slice(x.shape()));
    let len: usize = shape[from..].iter().product();
    shape[from..].fill(1);
    let mut totals = Tensor::zero::<f32>(&shape)?;
    in_rows_of_cost(
        totals.try_as_plain_ram_mut()?.as_slice_mut()?,
        1,
        4 * len.max(1),
        |first, out| {
            simd::auto_vectorised(
                #[inline(always)]
                || {
                    for (row, out) in (first..).zip(out) {
                        let row = &values[row * len..][..len];
                        *out = match op.reducer {
                            Reducer::Max => largest(row, 1.0),
                            Reducer::Min => -largest(row, -1.0),
                            Reducer::Mean => simd::sum(row, |value| value) / len as f32,
                            _ => simd::sum(row, |value| value),
                        };
                    }
                },
            )
        },
    )?;
    Ok(Some(totals))
}

/// The largest of the values times `sign`, or NaN if one is. They are compared as integers, since the compiler
/// may reorder a maximum of those, and so keeps many under way.
#[inline(always)]
fn largest(values: &[f32], sign: f32) -> f32 {
    // It turns a float's bits into an integer of the same order, and back.
    let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let mut most = ordered(f32::NEG_INFINITY.to_bits().cast_signed());
    for value in values {
        let value = if value.is_nan() { f32::NAN } else { sign * value };
        most = most.max(ordered(value.to_bits().cast_signed()));
    }
    f32::from_bits(ordered(most).cast_unsigned())
}

/// Sums are made in `f64`, element after element.
fn floats<T>(op: &Reduce, x: &Tensor) -> TractResult<Option<Tensor>>
where
    T: Datum + Float + AsPrimitive<f64>,
{
    let add = |sum: f64, value: T| sum + value.as_();
    let (first, others) = op.axes.split_last().context("it has no axes")?;
    let mut sums = match op.reducer {
        Reducer::Sum | Reducer::Mean => fold_axis(x, *first, 0.0, add),
        Reducer::MeanOfSquares => {
            fold_axis(x, *first, 0.0, |sum, value: T| add(sum, value * value))
        }
        _ => return extremes(op, x, [T::neg_infinity(), T::infinity()]),
    }?;
    if !others.is_empty() {
        sums = fold(&sums, others, 0f64, |a, b| a + b)?;
    }
    if op.reducer != Reducer::Sum {
        let count = op.axes.iter().map(|&axis| x.shape()[axis] as f64).product::<f64>();
        sums.try_as_plain_ram_mut()?
            .as_slice_mut::<f64>()?
            .iter_mut()
            .for_each(|sum| *sum /= count);
    }
    Ok(Some(sums.cast_to::<T>()?.into_owned()))
}

fn integers<T>(op: &Reduce, x: &Tensor) -> TractResult<Option<Tensor>>
where
    T: Datum + PrimInt + WrappingAdd + WrappingMul,
{
    match op.reducer {
        Reducer::Sum => fold(x, &op.axes, T::zero(), |a, b| a.wrapping_add(&b)).map(Some),
        Reducer::Prod => fold(x, &op.axes, T::one(), |a, b| a.wrapping_mul(&b)).map(Some),
        _ => extremes(op, x, [T::min_value(), T::max_value()]),
    }
}

/// A maximum, a minimum, or the place of one. NaN beats every number.
fn extremes<T: Datum + Copy + PartialOrd>(
    op: &Reduce,
    x: &Tensor,
    [lowest, highest]: [T; 2],
) -> TractResult<Option<Tensor>> {
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    let above = |a: T, b: T| a > b || is_nan(a) && !is_nan(b);
    match (op.reducer, &op.axes[..]) {
        (Reducer::Max, axes) => {
            fold(x, axes, lowest, |a, b| if b > a || is_nan(b) { b } else { a })
        }
        (Reducer::Min, axes) => {
            fold(x, axes, highest, |a, b| if b < a || is_nan(b) { b } else { a })
        }
        (Reducer::ArgMax(last), &[axis]) => place(x, axis, last, above),
        (Reducer::ArgMin(last), &[axis]) => {
            place(x, axis, last, |a: T, b: T| a < b || is_nan(a) && !is_nan(b))
        }
        _ => return Ok(None),
    }
    .map(Some)
}

/// Combines the elements along each of some axes in turn, from `start` on.
fn fold<T: Datum + Copy>(
    x: &Tensor,
    axes: &[usize],
    start: T,
    combine: impl Fn(T, T) -> T,
) -> TractResult<Tensor> {
    let mut result = Cow::Borrowed(x);
    for &axis in axes.iter().rev() {
        result = Cow::Owned(fold_axis(&result, axis, start, &combine)?);
    }
    Ok(result.into_owned())
}

fn fold_axis<T: Datum + Copy, R: Datum + Copy>(
    x: &Tensor,
    axis: usize,
    start: R,
    combine: impl Fn(R, T) -> R,
) -> TractResult<Tensor> {
    let (mut shape, [outer, len, inner]) = (x.shape().to_vec(), around(x.shape(), axis)?);
    shape[axis] = 1;
    Limit::NONE.check_room(R::datum_type(), &shape)?;
    let mut results = vec![start; outer * inner];
    let blocks = elements::<T>(x)?.chunks((len * inner).max(1));
    for (results, block) in results.chunks_mut(inner.max(1)).zip(blocks) {
        if let [result] = results {
            *result = block.iter().fold(start, |result, &value| combine(result, value));
            continue;
        }
        for row in block.chunks(inner) {
            results
                .iter_mut()
                .zip(row)
                .for_each(|(result, &value)| *result = combine(*result, value));
        }
    }
    Tensor::from_shape(&shape, &results)
}

/// The first, or the last, index along an axis whose element no other `beats`.
fn place<T: Datum + Copy>(
    x: &Tensor,
    axis: usize,
    last: bool,
    beats: impl Fn(T, T) -> bool,
) -> TractResult<Tensor> {
    let ([outer, len, inner], values) = (around(x.shape(), axis)?, elements::<T>(x)?);
    ensure!(len > 0 || outer * inner == 0, "an empty axis has no largest or smallest element");
    let best = |line: usize| {
        let values = values[line / inner * len * inner + line % inner..].iter().step_by(inner);
        let keep = |best: (usize, T), next: (usize, T)| {
            let wins = if last { !beats(best.1, next.1) } else { beats(next.1, best.1) };
            if wins { next } else { best }
        };
        values.copied().take(len).enumerate().reduce(keep).map_or(0, |(index, _)| index as i64)
    };
    let mut shape = x.shape().to_vec();
    shape[axis] = 1;
    Tensor::from_shape(&shape, &Vec::from_iter((0..outer * inner).map(best)))
}
