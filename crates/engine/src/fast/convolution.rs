//! Convolution and transposed convolution at any length, strip by strip.
//!
//! A transposed convolution of stride `s` is a plain one with `s` times the output channels, whose
//! results are interleaved.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use tract_linalg::multithread::current_executor_threads;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, KernelFormat, PaddingSpec, PoolSpec};
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::nn::{DataShape, LeakyRelu};

use super::elementwise::spread;
use super::views::{Weights, Workspace};
use super::window::{Slab, Window};
use super::{Inner, Method, Replacement, are_f32, elements};
use crate::limit::Limit;
use crate::output::{Shared, filled, share};

/// The floats of input and result in a strip, so that both stay in the second cache.
const STRIP_ELEMENTS: usize = 48 << 10;
/// A strip has at least this many places if it can, so that it fills the kernels' panels.
const FEWEST_PLACES: usize = 384;

#[derive(Debug)]
struct Convolution {
    spec: PoolSpec,
    groups: usize,
    /// What a transposed convolution adds to the end of each axis.
    transposed: Option<TVec<usize>>,
    weights: Weights,
    bias: Vec<f32>,
    /// The slope below 0 of a LeakyRelu that it applies to its input, while that is in the cache.
    slope: Option<f32>,
}

/// The method of a convolution with constant weights.
pub(super) fn replacement(
    model: &TypedModel,
    node: &TypedNode,
    inputs: &[&TypedFact],
) -> TractResult<Option<Replacement>> {
    let (spec, format, groups, transposed) =
        match (node.inner_as::<Conv>(), node.inner_as::<Deconv>()) {
            (Some(op), _) if op.q_params.is_none() => {
                (&op.pool_spec, op.kernel_fmt, op.group, None)
            }
            (_, Some(op)) => {
                (&op.pool_spec, op.kernel_format, op.group, Some(op.adjustments.clone()))
            }
            _ => return Ok(None),
        };
    rule_if!(are_f32(inputs) && format == KernelFormat::OIHW && spec.rank() > 0);
    rule_if_some!((weights, bias) = inputs[1].konst.as_deref().zip(inputs[2].konst.as_deref()));
    let channels = spec.output_channels;
    rule_if!(weights.len() > 0 && weights.shape()[..2] == [channels, spec.input_channels / groups]);
    rule_if!([1, channels].contains(&bias.len()));
    let is_plain = matches!(spec.padding, PaddingSpec::Explicit(..) | PaddingSpec::Valid);
    rule_if!(
        transposed.is_none() || is_plain && spec.dilations().iter().all(|&dilation| dilation == 1)
    );
    let weights =
        if transposed.is_some() { by_phase(weights, &spec.strides())? } else { weights.clone() };
    let (rows, len) = (weights.shape()[0], weights.len());
    rule_if_some!(
        weights = Weights::new(&weights.into_shape(&[groups, rows / groups, len / rows])?)?
    );
    let bias = elements::<f32>(bias)?.iter().copied().cycle().take(channels).collect();
    let before = model.node(node.inputs[0].node);
    let slope = before
        .inner_as::<ElementWiseOp>()
        .and_then(|op| Some(op.0.downcast_ref::<LeakyRelu>()?.alpha));
    let input = if slope.is_some() { before.inputs[0] } else { node.inputs[0] };
    let method = Convolution { spec: spec.clone(), groups, transposed, weights, bias, slope };
    Ok(Some((Arc::new(method), vec![input])))
}

/// The weights of the plain convolution that gives each phase of a transposed one as a channel.
fn by_phase(weights: &Tensor, strides: &[usize]) -> TractResult<Tensor> {
    let (&[outputs, inputs], window) =
        weights.shape().split_first_chunk().context("weights have channels")?;
    let padded = window.iter().zip(strides).map(|(len, &stride)| len.next_multiple_of(stride));
    let taps = padded.fold(1usize, usize::saturating_mul);
    Limit::current()
        .check_scratch(taps, 3 * outputs * inputs * size_of::<f32>() + size_of::<Vec<usize>>())?;
    // For each phase and each new tap, the old tap that it is, if there is one.
    let mut phases = vec![vec![Some(0)]];
    for (&len, &stride) in window.iter().zip(strides) {
        let along = |outer: &[Option<usize>], phase: usize| {
            let taps = (0..len.div_ceil(stride)).rev().map(|tap| phase + tap * stride);
            outer
                .iter()
                .flat_map(|outer| {
                    taps.clone()
                        .map(move |tap| outer.filter(|_| tap < len).map(|outer| outer * len + tap))
                })
                .collect()
        };
        phases = phases
            .iter()
            .flat_map(|outer| (0..stride).map(move |phase| along(outer, phase)))
            .collect();
    }
    let (old, mut new) = (elements::<f32>(weights)?, Vec::new());
    for channel in old.chunks(old.len() / outputs) {
        for taps in &phases {
            for window in channel.chunks(channel.len() / inputs) {
                new.extend(taps.iter().map(|tap| tap.map_or(0.0, |tap| window[tap])));
            }
        }
    }
    Tensor::from_shape(&[outputs * phases.len(), inputs * phases[0].len()], &new)
}

impl Convolution {
    /// The result's length along an axis, and the window there but for the tensors' strides.
    fn window(&self, axis: usize, len: usize) -> TractResult<Window> {
        let spec = &self.spec;
        let (taps, stride, dilation) =
            (spec.kernel_shape[axis], spec.stride(axis), spec.dilation(axis));
        let Some(extra) = &self.transposed else {
            let padded = spec.padding.compute_one(axis, &len, taps, dilation, stride);
            let (span, places) = ((taps - 1) * dilation + 1, padded.convoluted);
            ensure!(
                len + padded.pad_before + padded.pad_after + stride >= span,
                "its input has the length {len} along a spatial axis, less than its window's {span}"
            );
            let (padding, input, output) = (padded.pad_before, [len, 0], [places, 0]);
            return Ok(Window {
                taps,
                stride,
                dilation,
                padding,
                places,
                input,
                output,
                phases: 1,
                cropped: 0,
            });
        };
        let (cropped, at_end) = match &spec.padding {
            PaddingSpec::Explicit(before, after) => (before[axis], after[axis]),
            _ => (0, 0),
        };
        let result = (len * stride + taps + extra[axis]).checked_sub(stride + cropped + at_end);
        let result = result.with_context(|| {
            format!("its input is too short for its padding, with the length {len}")
        })?;
        let (taps, places) = (taps.div_ceil(stride), (result + cropped).div_ceil(stride));
        Ok(Window {
            taps,
            stride: 1,
            dilation: 1,
            padding: taps - 1,
            places,
            input: [len, 0],
            output: [result, 0],
            phases: stride,
            cropped,
        })
    }
}

impl Method for Convolution {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let format = self.spec.data_format;
        let from = format.shape(TVec::from_slice(inputs[0].shape()))?;
        ensure!(*from.c() == self.spec.input_channels, "its input has {} channels", from.c());
        let windows = from.hw_dims().iter().enumerate().map(|(axis, &len)| self.window(axis, len));
        let mut windows = windows.collect::<TractResult<Vec<_>>>()?;
        let lens: TVec<usize> = windows.iter().map(|window| window.output[0]).collect();
        let images = from.n().copied().unwrap_or(1);
        let to = format.from_n_c_hw(images, self.spec.output_channels, lens)?;
        for (axis, window) in windows.iter_mut().enumerate() {
            (window.input[1], window.output[1]) = (from.hw_strides()[axis], to.hw_strides()[axis]);
        }
        // An axis that does nothing would make the strips or the runs as short as itself.
        let is_idle = |window: &Window| {
            [window.taps, window.phases, window.places, window.input[0]] == [1; 4]
                && window.padding == 0
        };
        while let Some(idle) = windows.iter().position(is_idle).filter(|_| windows.len() > 1) {
            windows.remove(idle);
        }

        let fill = |out: &mut [MaybeUninit<f32>]| {
            let (places, line) = (
                windows[0].places,
                windows[1..].iter().map(|window| window.places).product::<usize>(),
            );
            let (channels, planes) = (from.c() / self.groups, images * self.groups);
            let per_place = channels
                * windows.iter().map(|window| window.stride.min(window.taps)).product::<usize>()
                + self.weights.rows();
            let mut strips =
                places.div_ceil((STRIP_ELEMENTS / per_place).max(FEWEST_PLACES).div_ceil(line));
            let multiplications =
                out.len() * channels * windows.iter().map(|window| window.taps).product::<usize>();
            if planes == 1 {
                strips = strips.next_multiple_of(current_executor_threads());
            }
            let strip = places
                .div_ceil(strips)
                .next_multiple_of(if line == 1 { self.weights.width() } else { 1 })
                .min(places);
            let slab = Slab::new(&windows, strip);
            let floats = channels * slab.channel_len + self.weights.rows() * slab.positions(strip);
            Limit::of(ctx).check_scratch(floats, size_of::<f32>() * current_executor_threads())?;
            let job = Job {
                convolution: self,
                windows: &windows,
                views: slab.views(channels),
                slab,
                strip,
                planes,
                from: &from,
                to: &to,
            };
            let (input, out) = (elements(&inputs[0])?, Shared::new(out));
            share(places.div_ceil(strip) * planes, multiplications, |tasks| {
                job.run(tasks, input, &out)
            })
        };
        // SAFETY: the tasks cover every strip of every channel of every image.
        unsafe { filled(&to.shape, fill) }
    }
}

/// One evaluation. A task is one strip of one group of one image.
struct Job<'a> {
    convolution: &'a Convolution,
    windows: &'a [Window],
    slab: Slab<'a>,
    views: Vec<usize>,
    strip: usize,
    /// The images times the groups.
    planes: usize,
    from: &'a DataShape,
    to: &'a DataShape,
}

impl Job<'_> {
    fn run(&self, tasks: Range<usize>, input: &[f32], out: &Shared) -> TractResult<()> {
        let Job {
            convolution: Convolution { groups, weights, bias, slope, .. },
            slab,
            from,
            to,
            ..
        } = self;
        let (channels, results, last) =
            (from.c() / groups, to.c() / groups, &self.windows[self.windows.len() - 1]);
        let row_len = slab.positions(self.strip).next_multiple_of(weights.width());
        let rows_per_result: usize = self.windows.iter().map(|window| window.phases).product();
        let mut buffer = vec![0f32; channels * slab.channel_len + weights.width()];
        let (mut sums, mut workspace) =
            (Tensor::zero::<f32>(&[weights.rows(), row_len])?, Workspace::default());
        for strip in tasks.start / self.planes..tasks.end.div_ceil(self.planes) {
            let first = strip * self.strip;
            let (reads, writes) = (slab.reads(first), slab.writes(first, row_len));
            let positions = slab.positions(self.strip.min(self.windows[0].places - first));
            // The padding of this strip may lie where an earlier one had values.
            if strip * self.planes > tasks.start
                && reads.iter().map(|run| run.len).sum::<usize>() < slab.channel_len
            {
                buffer.fill(0.0);
            }
            for task in
                tasks.start.max(strip * self.planes)..tasks.end.min((strip + 1) * self.planes)
            {
                let (image, group) = (task % self.planes / groups, task % groups);
                let start = |shape: &DataShape, channel: usize| {
                    image * shape.n_stride().unwrap_or(&0) + channel * shape.c_stride()
                };
                for (channel, buffer) in
                    buffer.chunks_mut(slab.channel_len).take(channels).enumerate()
                {
                    let start = start(from, group * channels + channel);
                    for run in &reads {
                        spread(
                            &mut buffer[run.buffer..][..run.len],
                            &input[start + run.tensor..],
                            last.stride * last.input[1],
                        );
                    }
                    if let Some(slope) = *slope {
                        buffer.iter_mut().for_each(|x| *x *= if *x < 0.0 { slope } else { 1.0 });
                    }
                }
                workspace.multiply(
                    (weights, group),
                    (&buffer, &self.views),
                    positions.next_multiple_of(weights.width()),
                    &mut sums,
                )?;
                for (rows, channel) in elements(&sums)?
                    .chunks(rows_per_result * row_len)
                    .zip(group * results..(group + 1) * results)
                {
                    let (start, bias, step) =
                        (start(to, channel), bias[channel], last.phases * last.output[1]);
                    for run in &writes {
                        // SAFETY: this channel's elements in this strip belong to this task alone.
                        unsafe {
                            out.write(
                                start + run.tensor,
                                step,
                                &rows[run.buffer..][..run.len],
                                |sum| sum + bias,
                            )
                        };
                    }
                }
            }
        }
        Ok(())
    }
}
