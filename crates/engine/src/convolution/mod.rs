//! Convolution and transposed convolution in `f32`.
//!
//! A transposed convolution of stride `s` is a plain one with `s` times the output channels, whose
//! results are interleaved.

mod strips;
mod views;
mod window;
mod winograd;

use std::iter::zip;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, KernelFormat, PaddingSpec, PoolSpec};
use tract_nnef::tract_core::ops::nn::DataFormat;

use crate::copies::spread;
use crate::gemm::Scratch;
use crate::limit::Limit;
use crate::ops::Method;
use crate::output::{SHORT_ROW, map_row};
use crate::tensors::elements;
use strips::phase_window;
pub(crate) use strips::{Filter, Geometry, Strip, Target};
use views::Weights;
pub(crate) use window::clip;
use winograd::{Winograd, are_moderate};

/// A convolution with its weights. It takes the input, and perhaps a *residual* of the result's shape, which it adds.
#[derive(Debug)]
pub(crate) struct Convolution {
    geometry: Geometry,
    weights: Weights,
    /// The rows of each group's weights.
    rows: usize,
    bias: Vec<f32>,
    /// The slope below 0 of a LeakyRelu that it applies to its input as it reads that.
    pub(crate) slope: Option<f32>,
    suits_winograd: bool,
}

/// The geometry of an op, if it is a convolution of floats in a form that ONNX or NNEF gives.
pub(crate) fn geometry(op: &dyn TypedOp) -> Option<Geometry> {
    let (spec, format, groups, transposed) =
        match (op.downcast_ref::<Conv>(), op.downcast_ref::<Deconv>()) {
            (Some(op), _) if op.q_params.is_none() => {
                (&op.pool_spec, op.kernel_fmt, op.group, None)
            }
            (_, Some(op))
                if matches!(
                    op.pool_spec.padding,
                    PaddingSpec::Explicit(..) | PaddingSpec::Valid
                ) =>
            {
                (&op.pool_spec, op.kernel_format, op.group, Some(op.adjustments.clone()))
            }
            _ => return None,
        };
    (format == KernelFormat::OIHW && spec.rank() > 0).then(|| Geometry {
        spec: spec.clone(),
        groups,
        transposed,
    })
}

impl Convolution {
    /// `None` if the op has no [`geometry`], or the tensors do not fit that.
    pub(crate) fn new(
        op: &dyn TypedOp,
        weights: Arc<Tensor>,
        bias: &Tensor,
    ) -> TractResult<Option<Self>> {
        rule_if_some!(geometry = geometry(op));
        let Geometry { spec, groups, transposed } = &geometry;
        let channels = spec.output_channels;
        rule_if!(
            weights.len() > 0
                && weights.shape()
                    == [&[channels, spec.input_channels / groups], &spec.kernel_shape[..]].concat()
        );
        rule_if!([1, channels].contains(&bias.len()));
        let weights = if transposed.is_some() { by_phase(&weights, spec)?.into() } else { weights };
        let (rows, views) = (weights.shape()[0] / groups, weights.len() / weights.shape()[0]);
        // A mask's zeros must cancel their inputs exactly, which they would not do in Winograd's terms.
        let values = elements::<f32>(&weights)?;
        let suits_winograd = spec.kernel_shape[..] == [3, 3]
            && spec.strides().iter().chain(&*spec.dilations()).all(|&step| step == 1)
            && (*groups, spec.data_format, transposed) == (1, DataFormat::NCHW, &None)
            && are_moderate(values)
            && values.iter().filter(|&&weight| weight == 0.0).count() < values.len() / 9;
        let rank = spec.kernel_shape.iter().filter(|&&taps| taps > 1).count().max(1);
        let weights = Weights::new(weights, rows, views, rank)?;
        let bias = elements::<f32>(bias)?.iter().copied().cycle().take(channels).collect();
        Ok(Some(Convolution { geometry, weights, rows, bias, slope: None, suits_winograd }))
    }

    fn convolve(&self, input: &Tensor, residual: &[f32], limit: Limit) -> TractResult<Tensor> {
        let (x, shape) = (elements::<f32>(input)?, input.shape());
        let (
            true,
            Weights::Packed(groups),
            &[images @ (1..), channels, height @ (3..), width @ (3..)],
        ) = (self.suits_winograd, &self.weights, shape)
        else {
            return self.geometry.convolve(self, x, shape, residual, limit);
        };
        ensure!(channels == self.geometry.spec.input_channels, "its input has {channels} channels");
        let windows = [self.geometry.window(0, height)?, self.geometry.window(1, width)?];
        let winograd = Winograd {
            weights: &groups[0],
            bias: &self.bias,
            slope: self.slope,
            residual,
            channels,
            windows,
        };
        let mut result = winograd.convolve(x, images, limit)?;
        for (index, image) in
            x.chunks(x.len() / images).enumerate().filter(|(_, image)| !are_moderate(image))
        {
            let residual = &residual[index * residual.len() / images..][..residual.len() / images];
            let direct = self.geometry.convolve(
                self,
                image,
                &[1, channels, height, width],
                residual,
                limit,
            )?;
            result.assign_slice(index..=index, &direct, .., 0)?;
        }
        Ok(result)
    }
}

/// The weights of the plain convolution that gives each phase of a transposed one as a channel.
fn by_phase(weights: &Tensor, spec: &PoolSpec) -> TractResult<Tensor> {
    let (&[outputs, inputs], window) =
        weights.shape().split_first_chunk().context("weights have channels")?;
    let axes = (0..spec.rank()).map(|axis| (window[axis], spec.stride(axis), spec.dilation(axis)));
    let padded = axes.clone().map(|(len, stride, dilation)| {
        phase_window(len, stride, dilation)[0].saturating_mul(stride)
    });
    let taps = padded.fold(1usize, usize::saturating_mul);
    Limit::current()
        .check_scratch(taps, 3 * outputs * inputs * size_of::<f32>() + size_of::<Vec<usize>>())?;
    // For each phase and each new tap, the old tap that it is, if there is one.
    let mut phases = vec![vec![Some(0)]];
    for (len, stride, dilation) in axes {
        let [count, spacing] = phase_window(len, stride, dilation);
        let along = |outer: &[Option<usize>], phase: usize| {
            let reaches = (0..count).rev().map(|tap| phase + tap * spacing * stride);
            let taps = reaches.map(|reach| {
                Some(reach / dilation).filter(|&tap| tap < len && tap * dilation == reach)
            });
            outer
                .iter()
                .flat_map(|&outer| taps.clone().map(move |tap| Some(outer? * len + tap?)))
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
        let residual = inputs.get(1).map_or(Ok(&[][..]), |residual| elements(residual))?;
        let result = self.convolve(&inputs[0], residual, Limit::of(ctx))?;
        ensure!(
            inputs[1..].iter().all(|residual| residual.shape() == result.shape()),
            "what is added to it does not have its shape, {:?}",
            result.shape()
        );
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

    #[inline(always)]
    fn read(&self, buffer: &mut [f32], input: &[f32], step: usize) {
        let leaky = |x: f32, slope: f32| if x < 0.0 { x * slope } else { x };
        match (self.slope, step) {
            // For a short line this is quicker than the system's copy, which is a call.
            (None, 1) if buffer.len() < SHORT_ROW => map_row(buffer, [input], |[x]| x),
            (None, _) => spread(buffer, input, step),
            (Some(slope), 1) => map_row(buffer, [input], |[x]| leaky(x, slope)),
            (Some(slope), _) => {
                zip(buffer, input.iter().step_by(step)).for_each(|(out, &x)| *out = leaky(x, slope))
            }
        }
    }

    fn writes_lines(&self) -> bool {
        matches!(self.weights, Weights::Plain(_))
    }

    fn multiply(&self, scratch: &mut Scratch, strip: Strip<f32>) -> TractResult<()> {
        self.weights.multiply(scratch, self.rows, &self.bias, strip)
    }

    fn bias(&self, channel: usize) -> f32 {
        self.bias[channel]
    }
}
