//! The operations that make, cut and resample tensors.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{self, Gather, MultiBroadcastTo, Slice};
use tract_nnef::tract_core::ops::cast::cast as cast_to;

use super::call::{Call, integers};
use crate::computations::{
    Aspect, Computation, Coordinates, Interpolation, PadMode, Resize, Rounding,
};
use crate::limit::{Limit, check_shape};
use crate::ops::CheckIndices;

/// What stands beyond the ends of an axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Border {
    /// Nothing, so that a window has fewer elements there.
    Ignore,
    Constant,
    Replicate,
    Reflect,
    /// The mirror image with the edge.
    ReflectEven,
}

impl Border {
    pub(super) fn of(call: &mut Call) -> TractResult<Border> {
        Ok(match &*call.get::<String>("border")? {
            "ignore" => Border::Ignore,
            "constant" => Border::Constant,
            // tract's own files have the second spelling.
            "replicate" | "replicated" => Border::Replicate,
            "reflect" => Border::Reflect,
            "reflect-even" => Border::ReflectEven,
            other => bail!(
                "the border {other:?} is none of ignore, constant, replicate, reflect and reflect-even"
            ),
        })
    }

    /// The position whose element stands at `at`, on an axis of this length.
    fn source(self, at: i64, len: i64) -> i64 {
        let mirrored =
            |period: i64, turn: i64| at.rem_euclid(period).min(turn - at.rem_euclid(period));
        match self {
            Border::Reflect => mirrored((2 * len - 2).max(1), (2 * len - 2).max(1)),
            Border::ReflectEven => mirrored(2 * len, 2 * len - 1),
            _ => at.clamp(0, len - 1),
        }
    }
}

/// The amounts before and after each axis. A negative one crops.
pub(super) fn paddings(call: &mut Call) -> TractResult<Vec<[i64; 2]>> {
    let pair = |pair: TVec<i64>| match pair[..] {
        [before, after] if before.unsigned_abs().max(after.unsigned_abs()) < 1 << 31 => {
            Ok([before, after])
        }
        _ => bail!("its padding must hold pairs of numbers below 2^31, not {pair:?}"),
    };
    call.get::<TVec<TVec<i64>>>("padding")?.into_iter().map(pair).collect()
}

/// Pads the last axes of a tensor.
pub(super) fn padded(
    call: &mut Call,
    mut x: OutletId,
    pads: &[[i64; 2]],
    border: Border,
    value: f32,
) -> TractResult<OutletId> {
    let first = call.shape(x).len() - pads.len();
    for (axis, &[before, after]) in (first..).zip(pads).filter(|(_, pair)| **pair != [0, 0]) {
        let (mut shape, crops) = (call.shape(x), before < 0 || after < 0);
        shape[axis] += before + after;
        check_shape(call.fact(x).datum_type, &shape)?;
        let mode = match border {
            Border::Constant | Border::Ignore if !crops => {
                let mut pads = vec![(0, 0); shape.len()];
                pads[axis] = (before as usize, after as usize);
                x = call.wire(
                    array::Pad { pads, mode: array::PadMode::Constant(rctensor0(value)) },
                    &[x],
                )?;
                continue;
            }
            Border::Constant | Border::Ignore => PadMode::Constant,
            Border::Replicate if !crops => PadMode::Edge,
            Border::Reflect if !crops => PadMode::Reflect,
            _ => {
                let len = call.length(x, axis)? as i64;
                ensure!(len > 0, "an empty axis has no edge to repeat");
                Limit::current().check_room(DatumType::I64, &[shape[axis].to_usize()?])?;
                let sources =
                    Vec::from_iter((-before..len + after).map(|at| border.source(at, len)));
                let sources = call.constant(tensor1(&sources))?;
                x = call.wire(Gather::new(axis), &[x, sources])?;
                continue;
            }
        };
        let constants = [tensor1(&[before, after]), tensor1(&[axis as i64]), tensor0(value)];
        x = call.compute(Computation::Pad { mode }, x, constants, shape)?;
    }
    Ok(x)
}

pub(super) fn pad(call: &mut Call) -> TractResult<Value> {
    let (x, pads, border) = (call.get("input")?, paddings(call)?, Border::of(call)?);
    ensure!(pads.len() == call.shape(x).len(), "its padding must have a pair for each axis");
    ensure!(border != Border::Ignore, "the border \"ignore\" has no value to pad with");
    let shape = Vec::from_iter(
        call.shape(x).into_iter().zip(&pads).map(|(len, [before, after])| len + before + after),
    );
    check_shape(call.fact(x).datum_type, &shape)?;
    // tract can pulse its own op.
    if call.is_for_tract()
        && border != Border::ReflectEven
        && pads.iter().flatten().all(|&amount| amount >= 0)
    {
        return call.by_tract("pad");
    }
    let value = call.get("value")?;
    padded(call, x, &pads, border, value).map(Value::Wire)
}

pub(super) fn slice(call: &mut Call) -> TractResult<Value> {
    let (mut x, axes) = (call.get("input")?, call.sizes("axes", 0)?);
    let mut strides: TVec<i64> = call.get("stride")?;
    if strides.is_empty() {
        strides = tvec![1; axes.len()];
        call.set("stride", integers(strides.clone()));
    }
    let shape = call.shape(x);
    ensure!(
        axes.iter().all(|&axis| axis < shape.len()),
        "a tensor of rank {} lacks one of the axes {axes:?}",
        shape.len()
    );
    ensure!(
        strides.len() == axes.len() && !strides.contains(&0),
        "it needs a stride other than 0 for each axis"
    );
    let numbers =
        |call: &Call, name: &str| match call.arguments.iter().find(|(id, _)| id.0 == name)? {
            (_, Value::Array(items)) => items
                .iter()
                .map(|item| if let Value::Dim(dim) = item { dim.as_i64() } else { None })
                .collect(),
            _ => None::<Vec<i64>>,
        };
    let (Some(begins), Some(ends)) = (numbers(call, "begin"), numbers(call, "end")) else {
        return call.by_tract("slice");
    };
    ensure!(
        begins.len() == axes.len() && ends.len() == axes.len(),
        "it needs a begin and an end for each axis"
    );
    // tract takes 0 to 0 for nothing and reverses otherwise, and fails on a bound outside the axis.
    let is_within = |(&axis, &bound): (&usize, &i64)| {
        shape[axis].as_i64().is_none_or(|len| (0..=len).contains(&bound))
    };
    let are_within = axes.iter().zip(&begins).chain(axes.iter().zip(&ends)).all(is_within);
    if call.is_for_tract() && (are_within || strides.iter().any(|&stride| stride < 0)) {
        return call.by_tract("slice");
    }
    let zero_is_the_end = strides.iter().all(|&stride| stride == 1);
    for (position, &axis) in axes.iter().enumerate() {
        let (begin, end, stride) = (begins[position], ends[position], strides[position]);
        let end = if end == 0 && zero_is_the_end { i64::MAX } else { end };
        let (mut shape, len) = (call.shape(x), call.shape(x)[axis].clone());
        let place = |bound: i64, least: i64, most: &TDim| {
            let bound = bound.clamp(-i64::from(i32::MAX), i32::MAX.into());
            match bound {
                ..0 => crate::dims::max(&(len.clone() + bound), &least.into()),
                _ if bound == i64::from(i32::MAX) => most.clone(),
                _ => crate::dims::min(&bound.into(), most),
            }
        };
        let (least, most) = if stride > 0 { (0, len.clone()) } else { (-1, len.clone() - 1) };
        let (first, last) = (place(begin, least, &most), place(end, least, &most));
        let span = crate::dims::max(&((last - &first) * stride.signum()), &0.into());
        x = match (stride, first.as_i64()) {
            (1, _) => call.wire(Slice::new(axis, first.clone(), first + span), &[x])?,
            (_, Some(-1)) => call.wire(Slice::new(axis, 0, 0), &[x])?,
            _ => {
                shape[axis] = span.div_ceil(stride.unsigned_abs().min(1 << 31));
                let lists = [begin, end, axis as i64, stride].map(|number| tensor1(&[number]));
                call.compute(Computation::Slice, x, lists, shape)?
            }
        };
    }
    Ok(Value::Wire(x))
}

pub(super) fn split(call: &mut Call) -> TractResult<Value> {
    let (x, ratios) = (call.get("value")?, call.sizes("ratios", 0)?);
    let (axis, total) = (call.axis("axis", x)?, ratios.iter().sum::<usize>());
    let len = call.length(x, axis)?;
    ensure!(
        total > 0 && len.is_multiple_of(total),
        "the ratios {ratios:?} do not divide a length of {len}"
    );
    let mut end = 0;
    let part = |ratio: usize| {
        let start = end;
        end += ratio * (len / total);
        call.wire(Slice::new(axis, start, end), &[x])
    };
    ratios.into_iter().map(part).collect::<TractResult<TVec<_>>>().map(Value::from)
}

/// Indices as `i64`, which each run holds to an axis of this length.
pub(super) fn checked_indices(call: &mut Call, name: &str, len: TDim) -> TractResult<OutletId> {
    let indices = call.get(name)?;
    let datum_type = call.fact(indices).datum_type;
    ensure!(datum_type.is_integer() || datum_type.is_tdim(), "its {name} must hold integers");
    let indices = call.wire(cast_to(DatumType::I64), &[indices])?;
    call.wire(CheckIndices { lengths: tvec![len] }, &[indices])
}

pub(super) fn gather(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    let axis = call.axis("axis", x)?;
    let indices = checked_indices(call, "indices", call.shape(x)[axis].clone())?;
    call.wire(Gather::new(axis), &[x, indices]).map(Value::Wire)
}

/// The type between the angle brackets of the call.
fn generic_type(call: &Call) -> Option<DatumType> {
    match call.invocation.invocation.generic_type_name? {
        TypeName::Scalar => Some(DatumType::F32),
        TypeName::Integer => Some(DatumType::I64),
        TypeName::Logical => Some(DatumType::Bool),
        _ => None,
    }
}

pub(super) fn cast(call: &mut Call) -> TractResult<Value> {
    let (x, to) =
        (call.get("input")?, generic_type(call).context("it needs a type, as in cast<scalar>(x)")?);
    call.wire(cast_to(to), &[x]).map(Value::Wire)
}

pub(super) fn constant(call: &mut Call) -> TractResult<Value> {
    let (shape, values): (TVec<TDim>, TVec<Value>) = (call.get("shape")?, call.get("value")?);
    let (own, numbers): (_, TractResult<Vec<f64>>) = match values.first() {
        Some(Value::Bool(_)) => (
            DatumType::Bool,
            values.iter().map(|value| Ok(f64::from(value.to::<bool>(call.builder)?))).collect(),
        ),
        Some(Value::Dim(_)) if generic_type(call) == Some(DatumType::I64) => (
            DatumType::I64,
            values.iter().map(|value| Ok(value.to::<i64>(call.builder)? as f64)).collect(),
        ),
        _ => (
            DatumType::F32,
            values.iter().map(|value| Ok(value.to::<f32>(call.builder)?.into())).collect(),
        ),
    };
    let tensor = tensor1(&numbers?).cast_to_dt(generic_type(call).unwrap_or(own))?.into_owned();
    check_shape(tensor.datum_type(), &shape)?;
    if tensor.len() == 1 {
        let value = call.constant(tensor.into_shape(&[])?.broadcast_into_rank(shape.len())?)?;
        return call.wire(MultiBroadcastTo::new(shape.into()), &[value]).map(Value::Wire);
    }
    let shape = shape.iter().map(TDim::to_usize).collect::<Result<Vec<_>, _>>()?;
    ensure!(
        tensor.len() == shape.iter().product::<usize>(),
        "{} values do not fill the shape {shape:?}",
        tensor.len()
    );
    call.constant(tensor.into_shape(&shape)?).map(Value::Wire)
}

/// tract computes a tile of small constants as it reads it, however large.
pub(super) fn tile(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    if let Ok(repeats) = call.get::<TVec<TDim>>("repeats") {
        let length =
            |(len, count): (TDim, &TDim)| crate::dims::mul(&len, count).unwrap_or(i64::MAX.into());
        let shape = Vec::from_iter(call.shape(x).into_iter().zip(&repeats).map(length));
        if call.fact(x).konst.is_some() {
            check_shape(call.fact(x).datum_type, &shape)?;
        }
    }
    call.by_tract("tile")
}

/// Over several axes, the index counts their elements in row-major order.
pub(super) fn index_of_extremum(call: &mut Call) -> TractResult<Value> {
    let (mut x, mut axes) = (call.get("input")?, call.sizes("axes", 0)?);
    let mut shape = call.shape(x);
    axes.sort();
    axes.dedup();
    ensure!(
        axes.iter().all(|&axis| axis < shape.len()),
        "a tensor of rank {} lacks one of the axes {axes:?}",
        shape.len()
    );
    if axes.len() == 1 {
        return call.by_tract(call.name());
    }
    let (kept, volume) =
        (shape.len() - axes.len(), axes.iter().map(|&axis| &shape[axis]).product());
    for (moved, &axis) in axes.iter().enumerate() {
        x = moved_axis(call, x, axis - moved, shape.len() - 1)?;
        shape[axis] = 1.into();
    }
    let rows = call.reshape(x, kept, axes.len(), tvec![volume])?;
    call.set("input", Value::Wire(rows));
    call.set("axes", integers([kept]));
    let indices = call.tensor_by_tract(call.name())?;
    call.reshape(indices, 0, kept + 1, shape).map(Value::Wire)
}

pub(super) fn moved_axis(
    call: &mut Call,
    x: OutletId,
    from: usize,
    to: usize,
) -> TractResult<OutletId> {
    if from == to { Ok(x) } else { call.wire(AxisOp::Move(from, to), &[x]) }
}

fn resized(
    call: &mut Call,
    x: OutletId,
    interpolation: Interpolation,
    coordinates: Coordinates,
) -> TractResult<OutletId> {
    let (factors, mut shape) = (call.sizes("factor", 1)?, call.shape(x));
    shape[2..].iter_mut().zip(&factors).for_each(|(len, &factor)| *len *= factor);
    let resize = Resize {
        axes: (2..shape.len()).collect(),
        interpolation,
        coordinates,
        rounding: Rounding::Floor,
        aspect: Aspect::Stretch,
        cubic_coefficient: 0.0,
        exclude_outside: false,
        antialias: false,
        extrapolation: 0.0,
    };
    let scales = tensor1(&Vec::from_iter(factors.iter().map(|&factor| factor as f64)));
    call.compute(Computation::Resize(resize), x, [scales, tensor0(0f64)], shape)
}

pub(super) fn upsample(call: &mut Call) -> TractResult<Value> {
    let (x, factors) = (call.get("input")?, call.sizes("factor", 1)?);
    ensure!(
        factors.len() + 2 == call.shape(x).len(),
        "it needs a factor for each axis after the first two"
    );
    if call.name() == "nearest_upsample" {
        return resized(call, x, Interpolation::Nearest, Coordinates::Asymmetric).map(Value::Wire);
    }
    let coordinates = match &*call.get::<String>("method")? {
        "symmetric" => Coordinates::HalfPixel,
        "asymmetric" => Coordinates::Asymmetric,
        "aligned" => Coordinates::AlignCorners,
        other => bail!("the method {other:?} is none of symmetric, asymmetric and aligned"),
    };
    let border = Border::of(call)?;
    if coordinates == Coordinates::AlignCorners || border == Border::Replicate {
        return resized(call, x, Interpolation::Linear, coordinates).map(Value::Wire);
    }
    ensure!(border != Border::Ignore, "the border \"ignore\" has no value to interpolate with");
    let framed = padded(call, x, &vec![[1, 1]; factors.len()], border, 0.0)?;
    let framed = resized(call, framed, Interpolation::Linear, coordinates)?;
    let frame = Vec::from_iter(factors.iter().map(|&factor| [-(factor as i64); 2]));
    padded(call, framed, &frame, Border::Constant, 0.0).map(Value::Wire)
}
