//! Convolution and transposed convolution in `f32`, with constant weights.
//!
//! A transposed convolution of stride `s` is a plain one with `s` times the output channels, whose
//! results are interleaved.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, KernelFormat, PaddingSpec};
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::nn::{DataFormat, LeakyRelu};

use super::strips::{Filter, Geometry, Strip};
use super::views::Weights;
use super::winograd::{Winograd, are_moderate};
use super::{Inner, Method, Replacement, are_f32, elements};
use crate::gemm::Scratch;
use crate::limit::Limit;

#[derive(Debug)]
struct Convolution {
    geometry: Geometry,
    weights: Weights,
    /// The rows of each group's weights.
    rows: usize,
    bias: Vec<f32>,
    /// The slope below 0 of a LeakyRelu that it applies to its input, while that is in the cache.
    slope: Option<f32>,
    suits_winograd: bool,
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
    rule_if_some!((weights, bias) = inputs[1].konst.as_ref().zip(inputs[2].konst.as_deref()));
    let channels = spec.output_channels;
    rule_if!(weights.len() > 0 && weights.shape()[..2] == [channels, spec.input_channels / groups]);
    rule_if!([1, channels].contains(&bias.len()));
    let is_plain = matches!(spec.padding, PaddingSpec::Explicit(..) | PaddingSpec::Valid);
    rule_if!(
        transposed.is_none() || is_plain && spec.dilations().iter().all(|&dilation| dilation == 1)
    );
    let weights = if transposed.is_some() {
        by_phase(weights, &spec.strides())?.into()
    } else {
        weights.clone()
    };
    let (rows, views) = (weights.shape()[0] / groups, weights.len() / weights.shape()[0]);
    // A mask's zeros must cancel their inputs exactly, which they would not do in Winograd's terms.
    let values = elements::<f32>(&weights)?;
    let suits_winograd = spec.kernel_shape[..] == [3, 3]
        && spec.strides().iter().chain(&*spec.dilations()).all(|&step| step == 1)
        && (groups, spec.data_format, &transposed) == (1, DataFormat::NCHW, &None)
        && are_moderate(values)
        && values.iter().filter(|&&weight| weight == 0.0).count() < values.len() / 9;
    let weights = Weights::new(
        weights,
        rows,
        views,
        spec.kernel_shape.iter().filter(|&&taps| taps > 1).count().max(1),
    )?;
    let bias = elements::<f32>(bias)?.iter().copied().cycle().take(channels).collect();
    let before = model.node(node.inputs[0].node);
    let slope = before
        .inner_as::<ElementWiseOp>()
        .and_then(|op| Some(op.0.downcast_ref::<LeakyRelu>()?.alpha));
    let input = if slope.is_some() { before.inputs[0] } else { node.inputs[0] };
    let method = Convolution {
        geometry: Geometry { spec: spec.clone(), groups, transposed },
        weights,
        rows,
        bias,
        slope,
        suits_winograd,
    };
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

impl Method for Convolution {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (x, shape, limit) = (elements::<f32>(&inputs[0])?, inputs[0].shape(), Limit::of(ctx));
        let (
            true,
            Weights::Packed(groups),
            &[images @ (1..), channels, height @ (3..), width @ (3..)],
        ) = (self.suits_winograd, &self.weights, shape)
        else {
            return self.geometry.convolve(self, x, shape, limit);
        };
        ensure!(channels == self.geometry.spec.input_channels, "its input has {channels} channels");
        let windows = [self.geometry.window(0, height)?, self.geometry.window(1, width)?];
        let winograd = Winograd {
            weights: &groups[0],
            bias: &self.bias,
            slope: self.slope,
            channels,
            windows,
        };
        let mut result = winograd.convolve(x, images, limit)?;
        for (index, image) in
            x.chunks(x.len() / images).enumerate().filter(|(_, image)| !are_moderate(image))
        {
            let direct =
                self.geometry.convolve(self, image, &[1, channels, height, width], limit)?;
            result.assign_slice(index..=index, &direct, .., 0)?;
        }
        Ok(result)
    }
}

impl Filter for Convolution {
    type Value = f32;
    type Workspace = Scratch;

    fn rows(&self) -> usize {
        self.rows
    }

    fn padding(&self) -> f32 {
        0.0
    }

    fn prepare(&self, channel: &mut [f32]) {
        if let Some(slope) = self.slope {
            channel.iter_mut().for_each(|x| *x *= if *x < 0.0 { slope } else { 1.0 });
        }
    }

    fn multiply(&self, scratch: &mut Scratch, strip: Strip<f32>) -> TractResult<()> {
        self.weights.multiply(scratch, self.rows, strip)
    }

    fn bias(&self, channel: usize) -> f32 {
        self.bias[channel]
    }
}
