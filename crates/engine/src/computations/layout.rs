//! Computations that move elements without looking at them.

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;
use tract_nnef::tract_core::broadcast::multi_broadcast;

use super::take::{take, take_elements};
use super::{around, resolve_axis};
use crate::limit::Limit;

/// What stands beyond the ends of a padded axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PadMode {
    /// A given value.
    Constant,
    /// The nearest element.
    Edge,
    /// The mirror image, without the edge.
    Reflect,
    /// The other end.
    Wrap,
}

fn sizes(numbers: &[i64], what: &str) -> TractResult<TVec<usize>> {
    ensure!(
        numbers.iter().all(|&number| number >= 0),
        "the {what} {numbers:?} must not be negative"
    );
    let sizes = numbers.iter().map(|&number| usize::try_from(number)).collect::<Result<_, _>>();
    sizes.ok().with_context(|| format!("the {what} {numbers:?} is too large for this machine"))
}

pub(super) fn reshape(input: TValue, target: &[i64], allow_zero: bool) -> TractResult<Tensor> {
    let mismatch =
        || format!("a tensor of shape {:?} cannot be reshaped to {target:?}", input.shape());
    let inferred = target.iter().position(|&dim| dim == -1);
    let resolve = |(axis, &dim): (usize, &i64)| match dim {
        0 if !allow_zero => input.shape().get(axis).copied(),
        _ if Some(axis) == inferred => Some(1),
        _ => usize::try_from(dim).ok(),
    };
    let mut shape: TVec<usize> =
        target.iter().enumerate().map(resolve).collect::<Option<_>>().with_context(mismatch)?;
    let nonzero =
        |shape: &[usize]| shape.iter().try_fold(1usize, |n, &dim| n.checked_mul(dim.max(1)));
    let given =
        nonzero(&shape).filter(|&len| isize::try_from(len).is_ok()).with_context(mismatch)?;
    if let Some(axis) = inferred {
        // Beside a 0 any length would do, so the one that keeps the other axes' volume is taken.
        let len = if shape.contains(&0) { nonzero(input.shape()) } else { Some(input.len()) };
        shape[axis] = len.filter(|len| len % given == 0).with_context(mismatch)? / given;
    }
    ensure!(shape.iter().product::<usize>() == input.len(), "{}", mismatch());
    input.into_tensor().into_shape(&shape)
}

pub(super) fn expand(input: TValue, target: &[i64], limit: Limit) -> TractResult<TValue> {
    let shape =
        multi_broadcast(&[input.shape(), &sizes(target, "shape")?]).ok().with_context(|| {
            format!("a tensor of shape {:?} does not broadcast with {target:?}", input.shape())
        })?;
    if *shape == *input.shape() {
        return Ok(input);
    }
    limit.check_room(input.datum_type(), &shape)?;
    Ok(input.broadcast_to_shape(&shape)?.into_tvalue())
}

pub(super) fn tile(mut tensor: TValue, repeats: &[i64], limit: Limit) -> TractResult<TValue> {
    ensure!(repeats.len() == tensor.rank(), "{repeats:?} is not one repeat count per axis");
    let mut repeats: Vec<_> = sizes(repeats, "repeats")?.into_iter().enumerate().collect();
    // An axis that becomes empty goes first, and spares the others their work.
    repeats.sort_by_key(|&(_, count)| count);
    for (axis, count) in repeats.into_iter().filter(|&(_, count)| count != 1) {
        let len = tensor.shape()[axis];
        let tiled =
            take(&tensor, axis, len.saturating_mul(count), |at| Some(at % len), None, limit)?;
        tensor = tiled.into_tvalue();
    }
    Ok(tensor)
}

pub(super) fn slice(mut tensor: TValue, lists: [Vec<i64>; 4]) -> TractResult<TValue> {
    let [starts, ends, axes, steps] = &lists;
    ensure!(
        lists.iter().all(|list| list.len() == starts.len()),
        "starts, ends, axes and steps must have one length"
    );
    for (position, &axis) in axes.iter().enumerate() {
        let (axis, step) = (resolve_axis(axis, tensor.rank())?, i128::from(steps[position]));
        ensure!(step != 0, "a step must not be 0");
        let len = tensor.shape()[axis] as i128;
        let from_start = |bound: i64| i128::from(bound) + if bound < 0 { len } else { 0 };
        let (start, end) = (from_start(starts[position]), from_start(ends[position]));
        let (start, span) = if step > 0 {
            (start.clamp(0, len), end.clamp(0, len) - start.clamp(0, len))
        } else {
            let start = start.max(0).min(len - 1);
            (start, start - end.clamp(-1, len - 1))
        };
        let count = (span.max(0) + step.abs() - 1) / step.abs();
        if count != len || step < 0 {
            let (start, step) = (start as i64, step as i64);
            let pick = |at: usize| Some((start + at as i64 * step) as usize);
            tensor = take(&tensor, axis, count as usize, pick, None, Limit::NONE)?.into_tvalue();
        }
    }
    Ok(tensor)
}

pub(super) fn split(
    input: &Tensor,
    lengths: &[i64],
    axis: usize,
    parts: usize,
) -> TractResult<TVec<TValue>> {
    let ([_, len, _], sizes) = (around(input.shape(), axis)?, sizes(lengths, "sizes")?);
    let total = sizes.iter().try_fold(0usize, |total, &size| total.checked_add(size));
    ensure!(
        sizes.len() == parts && total == Some(len),
        "{lengths:?} does not split an axis of length {len} in {parts}"
    );
    let mut end = 0;
    let part = |size: usize| {
        end += size;
        Ok(take(input, axis, size, |at| Some(end - size + at), None, Limit::NONE)?.into_tvalue())
    };
    sizes.into_iter().map(part).collect()
}

pub(super) fn pad(
    mut tensor: TValue,
    pads: &[i64],
    axes: &[i64],
    value: &Tensor,
    mode: PadMode,
    limit: Limit,
) -> TractResult<TValue> {
    ensure!(
        pads.len() == 2 * axes.len(),
        "{pads:?} is not two amounts for each of {} axes",
        axes.len()
    );
    ensure!(value.len() == 1, "the value to pad with must be a scalar");
    let fill = value.cast_to_dt(tensor.datum_type())?.into_owned().into_shape(&[])?;
    for (position, &axis) in axes.iter().enumerate() {
        let (axis, before, after) =
            (resolve_axis(axis, tensor.rank())?, pads[position], pads[position + axes.len()]);
        if (before, after) == (0, 0) {
            continue;
        }
        let len = tensor.shape()[axis] as i64;
        let padded =
            len.checked_add(before).and_then(|sum| usize::try_from(sum.checked_add(after)?).ok());
        let padded = padded.with_context(|| {
            format!("an axis of length {len} cannot be padded by {before} and {after}")
        })?;
        // Negative amounts crop first, and the rest is what gets repeated.
        let first = before.min(0).saturating_neg();
        let kept = len.saturating_sub(first).saturating_add(after.min(0));
        let is_empty = padded == 0
            || tensor.shape().iter().enumerate().any(|(other, &len)| other != axis && len == 0);
        ensure!(
            mode == PadMode::Constant || kept > 0 || is_empty,
            "an empty axis has no edge to repeat"
        );
        let pick = |at: usize| {
            let offset = at as i64 - before.max(0);
            let offset = match mode {
                _ if (0..kept).contains(&offset) => offset,
                PadMode::Constant => return None,
                PadMode::Edge => offset.clamp(0, kept - 1),
                PadMode::Wrap => offset.rem_euclid(kept),
                PadMode::Reflect => {
                    let period = (2 * kept - 2).max(1);
                    offset.rem_euclid(period).min(period - offset.rem_euclid(period))
                }
            };
            Some((first + offset) as usize)
        };
        tensor = take(&tensor, axis, padded, pick, Some(&fill), limit)?.into_tvalue();
    }
    Ok(tensor)
}

pub(super) fn reverse_sequence(
    input: &Tensor,
    lengths: &[i64],
    batch_axis: usize,
    time_axis: usize,
    limit: Limit,
) -> TractResult<Tensor> {
    let [_, rows, row_stride] = around(input.shape(), batch_axis)?;
    let [_, steps, step_stride] = around(input.shape(), time_axis)?;
    ensure!(
        lengths.len() == rows && lengths.iter().all(|&len| (0..=steps as i64).contains(&len)),
        "it needs {rows} lengths from 0 to {steps}, not {lengths:?}"
    );
    let source = |at: usize| {
        let (step, len) = (at / step_stride % steps, lengths[at / row_stride % rows] as usize);
        if step < len { at - step * step_stride + (len - 1 - step) * step_stride } else { at }
    };
    limit.check_scratch(input.len(), size_of::<usize>())?;
    take_elements(input, input.shape(), &(0..input.len()).map(source).collect::<Vec<_>>())
}
