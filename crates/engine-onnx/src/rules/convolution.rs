//! Convolutions, with their padding made explicit wherever tract or its NNEF would lose it.

use tract_onnx::tract_core::ops::cnn::{Conv, Deconv, KernelFormat, PaddingSpec, PoolSpec};
use tract_onnx::tract_core::ops::nn::DataFormat;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Padding, Pool, Pooling};
use tract_random_engine::dims;
use tract_random_engine::ops::Fitting;

use super::Rule::One;
use super::pooling::window;
use super::slicing::pad_with_zeros;
use super::{Rules, per_channel};
use crate::call::Call;
use crate::{Builder, advised};

pub(super) const RULES: Rules = &[
    ("Conv", One(|b, call| convolve(b, call, call.input(0)?, call.input(1)?, call.optional(2)))),
    ("ConvTranspose", One(conv_transpose)),
];

/// The shape of the weights, the number of groups, and the window that the weights span.
fn geometry(
    b: &Builder,
    call: &Call,
    x: OutletId,
    weights: OutletId,
) -> TractResult<(TVec<usize>, usize, Pool)> {
    let shape: TVec<usize> =
        b.fact(weights).shape.as_concrete().map(TVec::from).ok_or_else(|| {
            advised(
                format!("its weights have the symbolic shape [{:?}]", b.fact(weights).shape),
                "Export the model with those dimensions fixed, or set them",
            )
        })?;
    ensure!(
        shape.len() > 2 && shape.len() == b.rank(x),
        "its input and its weights must have one rank, of 3 or more"
    );
    ensure!(
        b.datum_type(x) == b.datum_type(weights),
        "its input and its weights must have one type"
    );
    let groups = usize::try_from(call.int("group", 1)?)
        .ok()
        .filter(|&groups| groups > 0 && shape[0].is_multiple_of(groups));
    let groups =
        groups.with_context(|| format!("its group does not divide {} channels", shape[0]))?;
    ensure!(
        call.get_list::<usize>("kernel_shape")?
            .is_none_or(|given| given.is_empty() || given == shape[2..]),
        "its kernel_shape is not that of its weights, {:?}",
        &shape[2..]
    );
    let window = window(call, Pooling::Sum, shape[2..].to_vec())?;
    Ok((shape, groups, window))
}

pub(super) fn spec(window: &Pool, padding: PaddingSpec, channels: [usize; 2]) -> PoolSpec {
    let unless_ones = |list: &[usize]| list.iter().any(|&number| number != 1).then(|| list.into());
    let (dilations, strides) = (unless_ones(&window.dilations), unless_ones(&window.strides));
    PoolSpec::new(
        DataFormat::NCHW,
        window.window[..].into(),
        padding,
        dilations,
        strides,
        channels[0],
        channels[1],
    )
}

pub(super) fn bias_or_zero(
    b: &mut Builder,
    bias: Option<OutletId>,
    channels: usize,
    datum_type: DatumType,
) -> TractResult<OutletId> {
    let Some(bias) = bias else { return b.scalar(0.0, datum_type) };
    let bias = b.fit_shape(bias, &[channels.into()])?;
    if channels == 1 { b.as_scalar(bias) } else { Ok(bias) }
}

pub(super) fn convolve(
    b: &mut Builder,
    call: &Call,
    x: OutletId,
    weights: OutletId,
    bias: Option<OutletId>,
) -> TractResult<OutletId> {
    let (shape, groups, window) = geometry(b, call, x, weights)?;
    let (channels, rank) = ([shape[1] * groups, shape[0]], shape.len() - 2);
    let mut x =
        b.fit(x, 1, channels[0]).context("the channels of its input and its weights differ")?;
    let (mut before, mut after): (TVec<usize>, TVec<usize>) =
        (window.pads[..rank].into(), window.pads[rank..].into());
    let mut lengths = Vec::new();
    if window.padding == Padding::SameLower {
        for axis in 0..rank {
            let (len, stride) = (b.dim(x, axis + 2)?, window.strides[axis]);
            if let Some(len) = len.as_usize().or((stride == 1).then_some(1)) {
                [before[axis], after[axis], _] = window.geometry(axis, len)?;
                continue;
            }
            let windows = b.plain_length(len.clone())?.div_ceil(stride as u64);
            let covered = b.plain_length(windows.clone())? * stride + window.span(axis) - stride;
            let missing = covered - b.plain_length(len)?;
            let total = b.plain_length(dims::max(&missing, &0.into()))?;
            x = pad_with_zeros(b, x, axis + 2, [total.clone().div_ceil(2), total / 2])?;
            x = b.with_new_symbols(x, |own, _| own == axis + 2)?;
            lengths.push((axis + 2, windows));
        }
    }
    let padding = if window.padding == Padding::SameUpper {
        PaddingSpec::SameUpper
    } else {
        PaddingSpec::Explicit(before, after)
    };
    let bias = bias_or_zero(b, bias, channels[1], b.datum_type(x))?;
    let op = Conv::new(spec(&window, padding, channels), KernelFormat::OIHW, groups, None);
    let y = b.wire(op, &[x, weights, bias])?;
    b.fit_axes(y, Fitting::Equal, lengths)
}

fn conv_transpose(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, weights] = call.required()?;
    let (shape, groups, window) = geometry(b, call, x, weights)?;
    let (channels, rank) = ([shape[0], shape[1] * groups], shape.len() - 2);
    let x = b.fit(x, 1, channels[0]).context("the channels of its input and its weights differ")?;
    let crops = crops(b, call, x, &window)?;

    // tract wants the output channels first.
    let split: Vec<TDim> =
        [groups, shape[0] / groups].iter().chain(&shape[1..]).map(TDim::from).collect();
    let weights = b.reshape(weights, &split)?;
    let weights = b.move_axis(weights, 1, 2)?;
    let weights = b.merge_axes(weights, 0..2)?;

    // tract's op takes the crops that are fixed and not negative. A negative one adds zeros.
    let inner = |side: usize| {
        crops
            .iter()
            .map(|crop| crop[side].as_i64().map_or(0, |crop| crop.max(0) as usize))
            .collect::<TVec<_>>()
    };
    let (before, after) = (inner(0), inner(1));
    let rest: Vec<[TDim; 2]> = (0..rank)
        .map(|axis| {
            [before[axis].to_dim() - &crops[axis][0], after[axis].to_dim() - &crops[axis][1]]
        })
        .collect();
    let is_complete = rest.iter().flatten().all(|amount| *amount == 0.into());
    let bias =
        bias_or_zero(b, call.optional(2).filter(|_| is_complete), channels[1], b.datum_type(x))?;
    let op = Deconv::new(
        spec(&window, PaddingSpec::Explicit(before, after), channels),
        KernelFormat::OIHW,
        tvec![0; rank],
        groups,
    );
    let mut y = b.wire(op, &[x, weights, bias])?;
    for (axis, amounts) in rest.into_iter().enumerate() {
        y = pad_with_zeros(b, y, axis + 2, amounts)?;
    }
    match call.optional(2).filter(|_| !is_complete) {
        Some(bias) => per_channel(b, bias, y, 1).and_then(|bias| b.add(y, bias)),
        None => Ok(y),
    }
}

/// What is cut from the start and from the end of each axis of the full transposed convolution.
fn crops(b: &mut Builder, call: &Call, x: OutletId, window: &Pool) -> TractResult<Vec<[TDim; 2]>> {
    let rank = window.window.len();
    let (extra, wanted) = (call.sizes("output_padding", 0, rank)?, call.ints("output_shape")?);
    ensure!(
        wanted.as_ref().is_none_or(|wanted| wanted.len() >= rank),
        "its output_shape needs {rank} numbers"
    );
    let crop = |axis: usize| {
        let (stride, reach) = (window.strides[axis], window.span(axis) + extra[axis]);
        let total = match (&wanted, window.padding) {
            (Some(wanted), _) => {
                (b.plain_length(b.dim(x, axis + 2)?)? - 1) * stride + reach
                    - wanted[wanted.len() - rank + axis]
            }
            (None, Padding::SameUpper | Padding::SameLower) => {
                reach.saturating_sub(stride).to_dim()
            }
            (None, _) => {
                return Ok([
                    window.pads[axis].to_dim(),
                    window.pads[axis + rank].to_dim() - extra[axis],
                ]);
            }
        };
        let shared = b.plain_length(dims::max(&total, &0.into()))?;
        let half =
            if window.padding == Padding::SameUpper { shared / 2 } else { shared.div_ceil(2) };
        let before = b.plain_length(half)?;
        Ok([before.clone(), total - extra[axis] - before])
    };
    (0..rank).map(crop).collect()
}
