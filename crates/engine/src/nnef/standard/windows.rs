//! The operations on sliding windows. Each is brought into a form that tract's reader gets right.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{Gather, GatherElements};
use tract_nnef::tract_core::ops::cnn::{MaxPool, PaddingSpec, PoolSpec};
use tract_nnef::tract_core::ops::nn::{DataFormat, Reduce, Reducer};

use super::call::{Call, integers};
use super::layout::{Border, checked_indices, moved_axis, padded, paddings};
use crate::limit::{Limit, check_shape};

/// A window along the last axes of a tensor. Each list has an entry for each of those.
struct Window {
    size: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    /// `None` for the automatic padding.
    pads: Option<Vec<[i64; 2]>>,
    border: Border,
}

impl Window {
    fn new(call: &mut Call, size: Vec<usize>) -> TractResult<Window> {
        let mut steps = |name: &str| match call.sizes(name, 1)? {
            given if given.is_empty() => Ok(vec![1; size.len()]),
            given if given.len() == size.len() => Ok(given),
            given => bail!("its {name} must have {} numbers, not {given:?}", size.len()),
        };
        let (strides, dilations, pads) = (steps("stride")?, steps("dilation")?, paddings(call)?);
        ensure!(
            pads.is_empty() || pads.len() == size.len(),
            "its padding must have {} pairs",
            size.len()
        );
        Ok(Window {
            size,
            strides,
            dilations,
            pads: Some(pads).filter(|pads| !pads.is_empty()),
            border: Border::of(call)?,
        })
    }

    /// That of a pool, which has a size for every axis.
    fn of_pool(call: &mut Call, x: OutletId) -> TractResult<Window> {
        let size = call.sizes("size", 1)?;
        ensure!(size.len() == call.shape(x).len(), "its size must have a number for each axis");
        Window::new(call, size)
    }

    fn span(&self, axis: usize) -> i64 {
        (self.size[axis] as i64 - 1) * self.dilations[axis] as i64 + 1
    }

    /// The padding for an input. The automatic one gives a window per stride, with its odd element at the end.
    fn pads_for(&self, call: &Call, x: OutletId) -> TractResult<Vec<[i64; 2]>> {
        let first = call.shape(x).len() - self.size.len();
        let automatic = |axis: usize| {
            let stride = self.strides[axis];
            let len = if stride == 1 { 1 } else { call.length(x, first + axis)? };
            let total = (len.next_multiple_of(stride) as i64 - stride as i64 + self.span(axis)
                - len as i64)
                .max(0);
            Ok([total / 2, total - total / 2])
        };
        self.pads.clone().map_or_else(|| (0..self.size.len()).map(automatic).collect(), Ok)
    }

    /// Pads an input by what the op cannot. Gives it, and the padding that is left to the op, which takes
    /// the borders in `own` if it crops nothing.
    fn pad(
        &self,
        call: &mut Call,
        x: OutletId,
        own: &[Border],
    ) -> TractResult<(OutletId, Vec<[i64; 2]>)> {
        let (pads, is_own) = (self.pads_for(call, x)?, own.contains(&self.border));
        let part = |is_left: bool| {
            Vec::from_iter(pads.iter().map(|pair| {
                pair.map(|amount| if (is_own && amount > 0) == is_left { amount } else { 0 })
            }))
        };
        let (x, left) = (padded(call, x, &part(false), self.border, 0.0)?, part(true));
        for (axis, len) in call.shape(x).iter().rev().take(left.len()).rev().enumerate() {
            let (fits, span) = (
                |len: i64| len + left[axis][0] + left[axis][1] >= self.span(axis),
                self.span(axis),
            );
            ensure!(
                len.as_i64().is_none_or(fits),
                "a window of {span} does not fit an axis of length {len}"
            );
        }
        Ok((x, left))
    }

    /// How many of a pool's first two axes it passes on unchanged.
    fn idle_axes(&self) -> usize {
        let is_idle = |&axis: &usize| {
            [self.size[axis], self.strides[axis], self.dilations[axis]] == [1; 3]
                && self.pads.as_ref().is_none_or(|pads| pads[axis] == [0, 0])
        };
        (0..self.size.len().saturating_sub(1).min(2)).take_while(is_idle).count()
    }

    /// Lets `work` see a pool as one over the spatial axes of images, and gives its result.
    fn on_images(
        mut self,
        call: &mut Call,
        x: OutletId,
        work: impl FnOnce(&mut Call, OutletId, Window) -> TractResult<OutletId>,
    ) -> TractResult<Value> {
        let idle = self.idle_axes();
        for list in [&mut self.size, &mut self.strides, &mut self.dilations] {
            list.drain(..idle);
        }
        self.pads.iter_mut().for_each(|pads| drop(pads.drain(..idle)));
        let images = (idle..2).try_fold(x, |x, _| call.wire(AxisOp::Add(idle), &[x]))?;
        let result = if self.size.is_empty() { images } else { work(call, images, self)? };
        (idle..2).try_fold(result, |x, _| call.wire(AxisOp::Rm(idle), &[x])).map(Value::Wire)
    }

    /// Sets the arguments that tract's reader takes, with this many axes before the window's.
    fn set(&self, call: &mut Call, x: OutletId, pads: &[[i64; 2]], leading: usize) {
        let list = |numbers: &[usize]| integers([&vec![1; leading], numbers].concat());
        call.set("input", Value::Wire(x));
        call.set("stride", list(&self.strides));
        call.set("dilation", list(&self.dilations));
        call.set(
            "padding",
            Value::Array(
                [&vec![[0, 0]; leading], pads].concat().into_iter().map(integers).collect(),
            ),
        );
        call.set("border", Value::String("constant".into()));
    }
}

/// The input of a convolution, its filter with the filter's shape, and its window.
fn convolution(call: &mut Call) -> TractResult<(OutletId, OutletId, Vec<usize>, Window)> {
    let (x, filter) = (call.get("input")?, call.get("filter")?);
    let shape = call
        .fact(filter)
        .shape
        .as_concrete()
        .context("its filter must have a fixed shape")?
        .to_vec();
    ensure!(
        shape.len() > 2 && shape.len() == call.shape(x).len() && !shape.contains(&0),
        "its input and its filter must have one rank, of 3 or more"
    );
    let window = Window::new(call, shape[2..].into())?;
    Ok((x, filter, shape, window))
}

pub(super) fn conv(call: &mut Call) -> TractResult<Value> {
    let is_plain = Border::of(call)? == Border::Constant
        && paddings(call)?.iter().flatten().all(|&amount| amount >= 0);
    if is_plain && call.is_for_tract() {
        return call.by_tract("conv");
    }
    let (x, _, shape, window) = convolution(call)?;
    let groups = groups(call, call.length(x, 1)?)?;
    ensure!(shape[0].is_multiple_of(groups), "{groups} groups do not divide {} channels", shape[0]);
    // tract's automatic padding needs no fixed length.
    if !is_plain || window.pads.is_some() {
        let (x, pads) = window.pad(call, x, &[Border::Constant, Border::Ignore])?;
        window.set(call, x, &pads, 0);
    }
    call.by_tract("conv")
}

/// The number of groups, of which 0 stands for one per channel.
fn groups(call: &mut Call, channels: usize) -> TractResult<usize> {
    let groups = Some(call.sizes("groups", 0)?)
        .filter(|given| given.len() == 1)
        .context("its groups must be a number")?[0];
    let groups = if groups == 0 { channels.max(1) } else { groups };
    call.set("groups", Value::Dim(groups.into()));
    Ok(groups)
}

pub(super) fn deconv(call: &mut Call) -> TractResult<Value> {
    if call.is_for_tract() {
        ensure!(Border::of(call)? == Border::Constant, "only the border \"constant\" is supported");
        return call.by_tract("deconv");
    }
    let (x, filter, shape, window) = convolution(call)?;
    let wanted = call.sizes("output_shape", 1)?;
    let groups = groups(call, wanted.get(1).copied().unwrap_or(shape[0]))?;
    ensure!(
        call.length(x, 1)? == shape[0] && shape[0].is_multiple_of(groups),
        "its filter {shape:?} must start with the input's channels, which its {groups} groups must divide"
    );
    // tract wants the output channels first.
    let filter = call.reshape(filter, 0, 1, tvec![groups.into(), (shape[0] / groups).into()])?;
    let filter = call.wire(AxisOp::Move(1, 2), &[filter])?;
    let filter = call.reshape(filter, 0, 2, tvec![(groups * shape[1]).into()])?;
    call.set("filter", Value::Wire(filter));
    transposed(call, x, &window, &wanted).map(Value::Wire)
}

/// A transposed convolution with the call's filter, bias and groups. `wanted` ends in the result's lengths, or is empty.
fn transposed(
    call: &mut Call,
    x: OutletId,
    window: &Window,
    wanted: &[usize],
) -> TractResult<OutletId> {
    let rank = window.size.len();
    ensure!(
        matches!(window.border, Border::Constant | Border::Ignore),
        "only the border \"constant\" is supported"
    );
    ensure!(
        wanted.is_empty() || wanted.len() >= rank,
        "its output_shape must have a number for each axis"
    );
    let (mut pads, mut lengths) = (Vec::new(), Vec::new());
    for (axis, len) in call.shape(x)[2..].iter().enumerate() {
        let stride = window.strides[axis] as i64;
        let whole = (len.clone() - 1) * stride + window.span(axis);
        let given = window.pads.as_ref().map(|pads| pads[axis]);
        let length = match (wanted.is_empty(), given) {
            (false, _) => wanted[wanted.len() - rank + axis].to_dim(),
            (true, Some([before, after])) => whole.clone() - before - after,
            (true, None) => len.clone() * stride,
        };
        let cropped = (whole - &length)
            .to_i64()
            .context("its output_shape needs an input of a fixed shape")?;
        let [before, after] =
            given.unwrap_or([cropped.max(0) / 2, cropped.max(0) - cropped.max(0) / 2]);

        let fits = match given {
            Some(_) => (0..stride).contains(&(before + after - cropped)),
            None => wanted.is_empty() || length.clone().div_ceil(stride as u64) == *len,
        };
        ensure!(
            fits && length.as_i64().is_none_or(|len| len > 0),
            "an axis of length {len} cannot give one of length {length}"
        );
        pads.push([before, cropped - before]);
        lengths.push(length);
    }
    check_shape(call.fact(x).datum_type, &lengths)?;
    let crops = Vec::from_iter(pads.iter().map(|pair| pair.map(|amount| amount.max(0))));
    window.set(call, x, &crops, 0);
    call.set("output_shape", Value::Array(vec![]));
    if crops == pads {
        return call.tensor_by_tract("deconv");
    }
    // A negative crop adds places that have the bias alone.
    let bias: OutletId = call.get("bias")?;
    call.set("bias", Value::Scalar(0.0));
    let (y, added) = (
        call.tensor_by_tract("deconv")?,
        Vec::from_iter(pads.iter().map(|pair| pair.map(|amount| (-amount).max(0)))),
    );
    let y = padded(call, y, &added, Border::Constant, 0.0)?;
    let bias = call.reshape(
        bias,
        0,
        call.shape(bias).len(),
        tvec![1.into(), call.fact(bias).shape.volume()],
    )?;
    call.binary("add", Value::Wire(y), Value::Wire(bias))?.to(call.builder)
}

pub(super) fn debox(call: &mut Call) -> TractResult<Value> {
    let (x, normalizes): (_, bool) = (call.get("input")?, call.get("normalize")?);
    let (window, wanted) = (Window::of_pool(call, x)?, call.sizes("output_shape", 1)?);
    // tract's own takes the automatic padding otherwise, and ignores `normalize`.
    if call.is_for_tract() && !normalizes && window.border == Border::Constant {
        return call.by_tract("debox");
    }
    window.on_images(call, x, |call, x, window| {
        let (channels, datum_type) = (call.length(x, 1)?, call.fact(x).datum_type);
        let shape = [&[channels, 1], &window.size[..]].concat();
        Limit::current().check_room(datum_type, &shape)?;
        let weight =
            if normalizes { 1.0 / window.size.iter().product::<usize>() as f64 } else { 1.0 };
        let filter =
            call.constant(tensor0(weight).cast_to_dt(datum_type)?.broadcast_to_shape(&shape)?)?;
        call.set("filter", Value::Wire(filter));
        call.set("bias", Value::Scalar(0.0));
        call.set("groups", Value::Dim(channels.into()));
        transposed(call, x, &window, &wanted)
    })
}

/// Whether tract's reader takes a pool as it stands. It takes the borders "constant" and "ignore" alike in a maximum.
fn tract_reads(window: &Window) -> bool {
    window.idle_axes() == 2
        && matches!(window.border, Border::Constant | Border::Ignore)
        && window.pads.iter().flatten().flatten().all(|&amount| amount >= 0)
}

pub(super) fn sum_pool(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    let window = Window::of_pool(call, x)?;
    if tract_reads(&window) && (call.is_for_tract() || window.pads.is_none()) {
        return call.by_tract("box");
    }
    window.on_images(call, x, |call, x, window| {
        let (x, pads) = window.pad(call, x, &[Border::Constant, Border::Ignore])?;
        window.set(call, x, &pads, 2);
        call.set("size", integers([&[1, 1], &window.size[..]].concat()));
        if window.border == Border::Ignore {
            call.set("border", Value::String("ignore".into()));
        }
        call.tensor_by_tract("box")
    })
}

pub(super) fn max_pool(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    let window = Window::of_pool(call, x)?;
    // tract's reader ignores the padding at either border. Its op gives indices too, and so would get no remedy.
    let is_tracts = tract_reads(&window) && call.is_for_tract();
    // A window that may see nothing gives -inf, also after `convert --stock`.
    let may_be_outside =
        |(axis, pair): (usize, &[i64; 2])| pair[0].max(pair[1]) >= window.span(axis);
    if window.border == Border::Ignore
        && !is_tracts
        && window.pads.iter().flatten().enumerate().any(may_be_outside)
    {
        return reduce_windows(call, Reducer::Max);
    }
    window.on_images(call, x, |call, x, window| {
        let side =
            |pads: &[[i64; 2]], side: usize| pads.iter().map(|pair| pair[side] as usize).collect();
        let (x, padding) = match &window.pads {
            None if is_tracts || window.border == Border::Ignore => (x, PaddingSpec::SameUpper),
            Some(pads) if is_tracts => (x, PaddingSpec::Explicit(side(pads, 0), side(pads, 1))),
            _ => {
                let (x, pads) = window.pad(call, x, &[Border::Ignore])?;
                (x, PaddingSpec::ExplicitOnnxPool(side(&pads, 0), side(&pads, 1), false))
            }
        };
        let (channels, Window { size, strides, dilations, .. }) = (call.length(x, 1)?, window);
        let pool_spec = PoolSpec::new(
            DataFormat::NCHW,
            size.into(),
            padding,
            Some(dilations.into()),
            Some(strides.into()),
            channels,
            channels,
        );
        call.wire(MaxPool { pool_spec, with_index_outputs: None }, &[x])
    })
}

/// The elements of each window, in row-major order along a new last axis.
fn elements_of_windows(call: &mut Call) -> TractResult<OutletId> {
    let x = call.get("input")?;
    let window = Window::of_pool(call, x)?;
    let (pads, rank) = (window.pads_for(call, x)?, window.size.len());
    let outside = if window.border == Border::Ignore { f32::NEG_INFINITY } else { 0.0 };
    let mut x = padded(call, x, &pads, window.border, outside)?;
    for axis in (0..rank).rev() {
        let (size, stride, dilation) =
            (window.size[axis], window.strides[axis], window.dilations[axis]);
        if [size, stride] == [1, 1] {
            continue;
        }
        let room = usize::try_from(call.length(x, axis)? as i64 - window.span(axis));
        let count = room.context("its window does not fit its input")? / stride + 1;
        Limit::current().check_room(DatumType::I64, &[count, size])?;
        let places =
            (0..count * size).map(|tap| (tap / size * stride + tap % size * dilation) as i64);
        let places = call.constant(Tensor::from_shape(&[count, size], &Vec::from_iter(places))?)?;
        x = call.wire(Gather::new(axis), &[x, places])?;
        x = moved_axis(call, x, axis + 1, rank)?;
    }
    let taps = &call.shape(x)[rank..];
    call.reshape(x, rank, taps.len(), tvec![taps.iter().product()])
}

pub(super) fn argmax_pool(call: &mut Call) -> TractResult<Value> {
    reduce_windows(call, Reducer::ArgMax(false))
}

fn reduce_windows(call: &mut Call, reducer: Reducer) -> TractResult<Value> {
    let windows = elements_of_windows(call)?;
    let last = call.shape(windows).len() - 1;
    let results = call.wire(Reduce::new(tvec![last], reducer), &[windows])?;
    call.wire(AxisOp::Rm(last), &[results]).map(Value::Wire)
}

pub(super) fn sample(call: &mut Call) -> TractResult<Value> {
    let windows = elements_of_windows(call)?;
    let (shape, last) = (call.shape(windows), call.shape(windows).len() - 1);
    let indices = checked_indices(call, "index", shape[last].clone())?;
    ensure!(
        call.shape(indices)[..] == shape[..last],
        "its index must have the shape {:?}",
        &shape[..last]
    );
    let indices = call.wire(AxisOp::Add(last), &[indices])?;
    let chosen = call.wire(GatherElements::new(last), &[windows, indices])?;
    call.wire(AxisOp::Rm(last), &[chosen]).map(Value::Wire)
}

/// tract's indices count the whole plane, and the standard's the window.
pub(super) fn max_pool_with_index(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    let indices = match tract_reads(&Window::of_pool(call, x)?) && call.is_for_tract() {
        true => {
            let both = call.by_tract("max_pool_with_index")?;
            Value::Wire(both.to::<(OutletId, OutletId)>(call.builder)?.1)
        }
        false => argmax_pool(call)?,
    };
    Ok(Value::Tuple(vec![max_pool(call)?, indices]))
}
