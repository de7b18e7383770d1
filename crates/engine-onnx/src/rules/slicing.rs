//! Ops that take part of an axis, or add to it.

use tract_onnx::tract_core::ops::Downsample;
use tract_onnx::tract_core::ops::array::{self, Pad};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Computation, PadMode};
use tract_random_engine::dims;
use tract_random_engine::limit::check_shape;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::{Many, One};
use super::{Outputs, Rules};
use crate::call::Call;
use crate::{Builder, Extent};

pub(super) const RULES: Rules = &[
    ("Slice", One(slice)),
    ("Split", Many(split)),
    ("Pad", One(pad)),
    ("CenterCropPad", One(center_crop_pad)),
];

/// Exporters write "to the end" as a large number, the smallest of which is tf2onnx's.
const ENDLESS: i64 = 1_000_000_000;

/// A bound of a slice as a position from 0 to `len`, if its sign is known. `shift` is added to a
/// bound once it counts from the start.
fn position(b: &Builder, bound: &TDim, len: &TDim, shift: i64) -> Extent {
    match bound.as_i64() {
        Some(ENDLESS..) if len.as_i64().is_none_or(|len| len < ENDLESS) => Some(len.clone()),
        Some(far) if far <= -ENDLESS && len.as_i64().is_none_or(|len| len < ENDLESS) => {
            Some(0.into())
        }
        _ if b.is_length(bound) => Some(dims::min(&dims::add(bound, &shift.into())?, len)),
        _ if dims::at_most(bound, &(-1).into()) => {
            dims::sub(len, &dims::min(&dims::sub(&(-shift).into(), bound)?, len))
        }
        _ => None,
    }
}

/// The part of an axis that a slice runs over, in either direction.
fn span(b: &Builder, [start, end]: [&TDim; 2], step: i64, len: &TDim) -> Option<(TDim, TDim)> {
    let (low, high) = if step > 0 {
        (position(b, start, len, 0)?, position(b, end, len, 0)?)
    } else {
        // A start before the axis is moved onto its first element.
        let last = position(b, start, len, 1)?;
        (
            position(b, end, len, 1)?,
            if last == *len { last } else { dims::max(&last, &dims::min(&1.into(), len)) },
        )
    };
    Some((dims::min(&low, &high), high))
}

fn slice(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let starts = call.list(b, "starts", 1)?.context("its starts are missing")?;
    let ends = call.list(b, "ends", 2)?.context("its ends are missing")?;
    let bounds = [b.list(starts, "starts")?, b.list(ends, "ends")?];
    let count = bounds[0].len();
    let axes = call
        .list(b, "axes", 3)?
        .map_or_else(|| b.constant(tensor1(&Vec::from_iter(0..count as i64))), Ok)?;
    let steps =
        call.list(b, "steps", 4)?.map_or_else(|| b.constant(tensor1(&vec![1i64; count])), Ok)?;
    let (axis_list, step_list) = (b.list(axes, "axes")?, b.list(steps, "steps")?);
    ensure!(
        [&bounds[1], &axis_list, &step_list].iter().all(|list| list.len() == count),
        "its starts, ends, axes and steps must have one length"
    );

    // A slice puts two more clamps around a length.
    let is_sliced = |axis: usize| {
        let rank = b.rank(x);
        axis_list
            .iter()
            .flatten()
            .any(|listed| *listed == axis.into() || *listed == axis.to_dim() - rank)
    };
    let shape = b.shape(x);
    let deep = Vec::from_iter(
        (0..shape.len()).filter(|&axis| is_sliced(axis) && dims::nested_clamps(&shape[axis]) > 1),
    );
    let x = b.with_new_symbols(x, |axis, _| deep.contains(&axis))?;
    let from = b.shape(x);
    let (mut shape, mut plan): (Vec<Extent>, _) =
        (from.iter().cloned().map(Some).collect(), Some(Vec::new()));
    for index in 0..count {
        let number = |list: &[Extent]| list[index].as_ref().and_then(TDim::as_i64);
        let Some(axis) = number(&axis_list) else {
            return b.compute(
                Computation::Slice,
                &[x, starts, ends, axes, steps],
                vec![None; from.len()],
            );
        };
        let (axis, step) = (resolve_axis(axis, from.len())?, number(&step_list));
        ensure!(step != Some(0), "a step is 0");
        let derive = || {
            let step = step?.clamp(-ENDLESS, ENDLESS);
            let (low, high) = span(
                b,
                [bounds[0][index].as_ref()?, bounds[1][index].as_ref()?],
                step,
                &from[axis],
            )?;
            Some((dims::div_ceil(&dims::sub(&high, &low)?, step.abs())?, (axis, low, high, step)))
        };
        let (len, part) = derive().unzip();
        shape[axis] = len;
        plan = plan
            .zip(part.filter(|part| part.3 > 0))
            .map(|(plan, part)| [plan, vec![part]].concat());
    }
    let Some(plan) = plan else {
        return b.compute(Computation::Slice, &[x, starts, ends, axes, steps], shape);
    };
    plan.into_iter().try_fold(x, |x, (axis, low, high, step)| {
        let part = b.slice(x, axis, low, high)?;
        if step == 1 {
            return Ok(part);
        }
        b.wire(Downsample::new(axis, step as isize, 0), &[part])
    })
}

fn split(b: &mut Builder, call: &Call) -> Outputs {
    let (x, parts) = (call.input(0)?, call.outputs());
    let axis = call.axis(0, b.rank(x))?;
    call.confirm("num_outputs", &parts.into())?;
    let Some(sizes) = call.list(b, "split", 1)?.filter(|&sizes| b.shape(sizes)[..] != [0.into()])
    else {
        return split_evenly(b, x, axis, parts, call.opset() >= 18);
    };
    split_by(b, x, sizes, axis, parts)
}

/// Cuts an axis into parts whose lengths are the list `sizes`.
pub(super) fn split_by(
    b: &mut Builder,
    mut x: OutletId,
    sizes: OutletId,
    axis: usize,
    parts: usize,
) -> Outputs {
    let lengths = b.list(sizes, "split")?;
    ensure!(lengths.len() == parts, "it has {parts} outputs, and {} sizes", lengths.len());
    let ends = lengths.iter().scan(TDim::Val(0), |end, len| {
        *end = dims::add(end, len.as_ref().filter(|len| b.is_length(len))?)?;
        Some(end.clone())
    });
    let bounds: Vec<TDim> = [0.into()].into_iter().chain(ends).collect();
    if bounds.len() > parts {
        x = b.fit(x, axis, &bounds[parts])?;
        return bounds.windows(2).map(|bounds| b.slice(x, axis, &bounds[0], &bounds[1])).collect();
    }
    let from = b.shape(x);
    b.compute_all(Computation::Split { axis, parts }, &[x, sizes], |new| {
        let shape = |len: Extent| {
            [&from[..axis], &[len.unwrap_or_else(&mut *new)], &from[axis + 1..]].concat().into()
        };
        lengths.into_iter().map(shape).collect()
    })
}

/// Since opset 18 the last part may be shorter.
fn split_evenly(
    b: &mut Builder,
    mut x: OutletId,
    axis: usize,
    parts: usize,
    last_is_shorter: bool,
) -> Outputs {
    ensure!(parts > 0, "it has no outputs");
    if dims::div_ceil(&b.dim(x, axis)?, parts as i64).is_none() {
        x = b.with_new_symbols(x, |own, _| own == axis)?;
    }
    let len = b.dim(x, axis)?;
    let size = len.clone().div_ceil(parts as u64);
    let total = if last_is_shorter { len } else { size.clone() * parts };
    x = b.fit(x, axis, &total)?;
    let bound = |part: usize| {
        if part == parts { total.clone() } else { dims::min(&(size.clone() * part), &total) }
    };
    (0..parts).map(|part| b.slice(x, axis, bound(part), bound(part + 1))).collect()
}

fn pad(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    // Opset 1 had another name for them.
    let name = if call.opset() == 1 { "paddings" } else { "pads" };
    let amounts = call.list(b, name, 1)?.context("its pads are missing")?;
    let value = match call.optional(2).filter(|&value| !b.shape(value).contains(&0.into())) {
        Some(value) => b.as_scalar(value)?,
        None => b.scalar(call.float("value", 0.0)?.into(), b.datum_type(x))?,
    };
    let axes = call.list(b, "axes", 3)?;
    pad_axes(b, x, amounts, axes, value, call.choice("mode", "constant")?)
}

fn center_crop_pad(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, shape] = call.required()?;
    let from = b.shape(x);
    let listed = call.ints("axes")?.unwrap_or_else(|| (0..from.len() as i64).collect());
    let mut axes = Vec::new();
    for &axis in &listed {
        let axis = resolve_axis(axis, from.len())?;
        ensure!(!axes.contains(&axis), "its axes name the axis {axis} twice");
        axes.push(axis);
    }
    let shape = b.cast(shape, DatumType::I64)?;
    let shape = b.fit_shape(shape, &[axes.len().into()])?;
    let wanted = b.list(shape, "shape")?;
    if let Some(len) = wanted.iter().flatten().filter_map(TDim::as_i64).find(|&len| len < 0) {
        bail!("its shape holds the negative length {len}");
    }
    if axes.is_empty() {
        return Ok(x);
    }

    // A negative amount crops. The division rounds towards zero, so the odd element is added to the
    // end, or taken from it.
    let lengths = b.dims(&Vec::from_iter(axes.iter().map(|&axis| from[axis].clone())))?;
    let missing = b.sub(shape, lengths)?;
    let before = b.div(missing, 2.0)?;
    let after = b.sub(missing, before)?;
    let (amounts, listed) = (b.concat(&[before, after], 0)?, b.constant(tensor1(&listed))?);
    let zero = match b.datum_type(x) {
        DatumType::String => b.constant(tensor0(String::new()))?,
        datum_type => b.scalar(0.0, datum_type)?,
    };
    let y = pad_axes(b, x, amounts, Some(listed), zero, PadMode::Constant)?;
    let mut known = axes.into_iter().zip(wanted).filter_map(|(axis, len)| Some((axis, len?)));
    known.try_fold(y, |y, (axis, len)| b.fit(y, axis, len))
}

/// Pads one axis with zeros, or crops it where an amount is negative.
pub(super) fn pad_with_zeros(
    b: &mut Builder,
    x: OutletId,
    axis: usize,
    amounts: [TDim; 2],
) -> TractResult<OutletId> {
    let (amounts, axes, zero) =
        (b.dims(&amounts)?, b.dims(&[axis.into()])?, b.scalar(0.0, b.datum_type(x))?);
    pad_axes(b, x, amounts, Some(axes), zero, PadMode::Constant)
}

fn pad_axes(
    b: &mut Builder,
    x: OutletId,
    amounts: OutletId,
    axes: Option<OutletId>,
    value: OutletId,
    mode: PadMode,
) -> TractResult<OutletId> {
    let from = b.shape(x);
    let axes =
        axes.map_or_else(|| b.constant(tensor1(&Vec::from_iter(0..from.len() as i64))), Ok)?;
    let (axis_list, amount_list) = (b.list(axes, "axes")?, b.list(amounts, "pads")?);
    ensure!(
        amount_list.len() == 2 * axis_list.len(),
        "it needs {} pads, not {}",
        2 * axis_list.len(),
        amount_list.len()
    );
    let inputs = [x, amounts, axes, value];

    let (mut shape, mut fixed): (Vec<Extent>, _) =
        (from.iter().cloned().map(Some).collect(), Some(vec![(0, 0); from.len()]));
    for (index, axis) in axis_list.iter().enumerate() {
        let Some(axis) = axis.as_ref().and_then(TDim::as_i64) else {
            return b.compute(Computation::Pad { mode }, &inputs, vec![None; from.len()]);
        };
        let axis = resolve_axis(axis, from.len())?;
        let pair = amount_list[index].as_ref().zip(amount_list[index + axis_list.len()].as_ref());
        shape[axis] =
            pair.and_then(|(before, after)| dims::add(&dims::add(&from[axis], before)?, after));
        let size = |amount: &TDim| usize::try_from(amount.as_i64()?).ok();
        match (&mut fixed, pair.and_then(|(before, after)| size(before).zip(size(after)))) {
            (Some(fixed), Some(sizes)) => fixed[axis] = sizes,
            _ => fixed = None,
        }
    }
    // NNEF stores the value of tract's op as an `f32` literal.
    let survives = |value: &Arc<Tensor>| {
        value.cast_to_scalar::<f64>().is_ok_and(|value| f64::from(value as f32) == value)
    };
    match (
        fixed,
        b.konst(value).filter(survives),
        shape.iter().cloned().collect::<Option<Vec<_>>>(),
    ) {
        (Some(pads), _, _) if pads.iter().all(|&pair| pair == (0, 0)) => Ok(x),
        (Some(pads), Some(value), Some(shape))
            if mode == PadMode::Constant && b.datum_type(x).is_number() =>
        {
            check_shape(b.datum_type(x), &shape)?;
            b.wire(Pad { pads, mode: array::PadMode::Constant(value) }, &[x])
        }
        _ => b.compute(Computation::Pad { mode }, &inputs, shape),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    fn center_crop_pad(axes: &[i64], datum_type: DatumType, shape: &str) -> Graph {
        Graph::of(node("CenterCropPad", &["x", "shape"], &["y"]).ints("axes", axes))
            .input("x", datum_type, shape)
    }

    #[test]
    fn center_crop_pad_crops_and_pads_the_odd_element_at_the_end() -> TractResult<()> {
        let x = tensor2(&[[1f32, 2., 3., 4.]]);
        let cases: [&[f32]; 7] = [
            &[],
            &[2.],
            &[2., 3.],
            &[1., 2., 3.],
            &[1., 2., 3., 4.],
            &[1., 2., 3., 4., 0.],
            &[0., 1., 2., 3., 4., 0., 0.],
        ];
        for row in cases {
            let expected = tensor1(row).into_shape(&[1, row.len()])?;
            let shape = tensor1(&[row.len() as i64]);
            for lengths in ["1,4", "N,4", "N,W"] {
                let graph = || center_crop_pad(&[-1], DatumType::F32, lengths);
                let constant = graph().constant("shape", shape.clone());
                assert_eq!(first_output(&constant, std::slice::from_ref(&x))?, expected);
                for count in ["1", "K"] {
                    let given = graph().input("shape", DatumType::I64, count);
                    assert_eq!(first_output(&given, &[x.clone(), shape.clone()])?, expected);
                }
            }
        }
        Ok(())
    }

    #[test]
    fn center_crop_pad_takes_all_axes_or_those_listed_in_their_order() -> TractResult<()> {
        let all = Graph::of(node("CenterCropPad", &["x", "shape"], &["y"])).input(
            "x",
            DatumType::I32,
            "H,W",
        );
        let reversed = center_crop_pad(&[1, 0], DatumType::I32, "H,W");
        for (graph, shape) in [(all, [3, 1]), (reversed, [1, 3])] {
            let graph = graph.input("shape", DatumType::I32, "2");
            let y = first_output(&graph, &[tensor2(&[[1, 2, 3]]), tensor1(&shape)])?;
            assert_eq!(y, tensor2(&[[0], [2], [0]]));
        }
        Ok(())
    }

    #[test]
    fn center_crop_pad_takes_the_open_shape_of_another_input() -> TractResult<()> {
        let nodes =
            [node("Shape", &["like"], &["shape"]), node("CenterCropPad", &["x", "shape"], &["y"])];
        let graph = Graph::new(nodes, &["y"]).input("x", DatumType::F32, "H,W").input(
            "like",
            DatumType::F32,
            "A,B",
        );
        let y =
            first_output(&graph, &[tensor2(&[[1f32, 2., 3., 4.]]), Tensor::zero::<f32>(&[4, 1])?])?;
        assert_eq!(y, tensor2(&[[0f32], [2.], [0.], [0.]]));
        Ok(())
    }

    #[test]
    fn center_crop_pad_fills_with_the_zero_of_each_type() -> TractResult<()> {
        for expected in
            [tensor1(&[true, false]), tensor1(&[7u8, 0]), tensor1(&[f16::ONE, f16::ZERO])]
        {
            for length in ["1", "N"] {
                let graph = center_crop_pad(&[0], expected.datum_type(), length)
                    .constant("shape", tensor1(&[2i64]));
                assert_eq!(first_output(&graph, &[expected.slice(0, 0, 1)?])?, expected);
            }
        }
        Ok(())
    }

    #[test]
    fn center_crop_pad_refuses_wrong_axes_and_shapes() {
        let cases: [(&[i64], &[i64], &str); 3] = [
            (&[0, -1], &[2, 2], "the axis 0 twice"),
            (&[0], &[2, 2], "must have length 1"),
            (&[0], &[-1], "the negative length -1"),
        ];
        for (axes, shape, cause) in cases {
            let graph =
                center_crop_pad(axes, DatumType::F32, "N").constant("shape", tensor1(shape));
            let error = first_output(&graph, &[tensor1(&[1f32])]).unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
        let graph = center_crop_pad(&[0], DatumType::F32, "N").input("shape", DatumType::I64, "1");
        assert!(first_output(&graph, &[tensor1(&[1f32]), tensor1(&[-1i64])]).is_err());
    }
}
