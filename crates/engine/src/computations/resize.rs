//! ONNX's Resize, one axis at a time. Coordinates are computed in `f32`, as ONNX Runtime and PyTorch
//! do, since that decides which of two equally near pixels is taken.

use num_traits::{AsPrimitive, Float};
use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use super::take::take;
use super::{around, elements, pieces};
use crate::limit::Limit;

/// ONNX's `mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Interpolation {
    Nearest,
    #[serde(alias = "bilinear")]
    Linear,
    Cubic,
}

/// ONNX's `coordinate_transformation_mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Coordinates {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixelForNn,
    TfCropAndResize,
}

/// ONNX's `nearest_mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Rounding {
    RoundPreferFloor,
    RoundPreferCeil,
    Floor,
    Ceil,
    /// Down when enlarging and up when shrinking, as before opset 11.
    AwayFromScale,
}

/// ONNX's `keep_aspect_ratio_policy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Aspect {
    Stretch,
    NotLarger,
    NotSmaller,
}

/// The attributes of ONNX's Resize.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Resize {
    pub axes: Vec<usize>,
    pub interpolation: Interpolation,
    pub coordinates: Coordinates,
    pub rounding: Rounding,
    pub aspect: Aspect,
    pub cubic_coefficient: f32,
    pub exclude_outside: bool,
    pub antialias: bool,
    pub extrapolation: f32,
}

/// One axis to resize.
struct Resampling {
    axis: usize,
    from: usize,
    to: usize,
    scale: f32,
    region: [f32; 2],
}

impl Resize {
    pub(super) fn eval(
        &self,
        mut tensor: TValue,
        target: &Tensor,
        region: &Tensor,
        limit: Limit,
    ) -> TractResult<TValue> {
        let mut plan = self.plan(tensor.shape(), target, &elements(region)?)?;
        // Shrinking first keeps every intermediate tensor small.
        plan.sort_by(|a, b| a.scale.total_cmp(&b.scale));
        plan.retain(|axis| axis.from != axis.to || axis.scale != 1.0 || axis.region != [0.0, 1.0]);
        let datum_type = tensor.datum_type();
        let outside = tensor0(self.extrapolation).cast_to_dt(datum_type)?.into_owned();
        for axis in &plan {
            tensor = match (self.interpolation, tensor.datum_type()) {
                (Interpolation::Nearest, _) => {
                    let fill =
                        (self.coordinates == Coordinates::TfCropAndResize).then_some(&outside);
                    take(&tensor, axis.axis, axis.to, |at| self.nearest(axis, at), fill, limit)?
                }
                (_, DatumType::F16 | DatumType::F32) => {
                    self.interpolate::<f32>(&tensor, axis, limit)?
                }
                _ => self.interpolate::<f64>(&tensor, axis, limit)?,
            }
            .into_tvalue();
        }
        if tensor.datum_type() == datum_type {
            return Ok(tensor);
        }
        if datum_type.is_integer() && (self.antialias || self.interpolation == Interpolation::Cubic)
        {
            tensor = super::Function::Round.of(&tensor)?.into_tvalue();
        }
        Ok(tensor.cast_to_dt(datum_type)?.into_owned().into_tvalue())
    }

    fn plan(
        &self,
        shape: &[usize],
        target: &Tensor,
        region: &[f32],
    ) -> TractResult<Vec<Resampling>> {
        let (count, numbers) = (self.axes.len(), elements::<f64>(target)?);
        let by_scale = target.datum_type().is_float();
        ensure!(
            numbers.len() == count
                && numbers
                    .iter()
                    .all(|&number| number.is_finite()
                        && (number > 0.0 || !by_scale && number == 0.0)),
            "it needs {count} positive scales or sizes, not {numbers:?}"
        );
        let crops = self.coordinates == Coordinates::TfCropAndResize;
        ensure!(!crops || region.len() == 2 * count, "roi must hold a start and an end per axis");
        let lengths = self.axes.iter().map(|&axis| Ok(around(shape, axis)?[1]));
        let lengths: Vec<usize> = lengths.collect::<TractResult<_>>()?;
        let ratios = numbers.iter().zip(&lengths).map(|(&size, &len)| size as f32 / len as f32);
        let common = match self.aspect {
            Aspect::NotLarger if !by_scale => ratios.reduce(f32::min),
            Aspect::NotSmaller if !by_scale => ratios.reduce(f32::max),
            _ => None,
        };
        let resampling = |position: usize| {
            let (from, number) = (lengths[position], numbers[position]);
            let (scale, to) = match common {
                Some(scale) => (scale, (scale * from as f32).round() as usize),
                None if by_scale => (number as f32, (number as f32 * from as f32) as usize),
                None if number == from as f64 => (1.0, from),
                None => (number as f32 / from as f32, number as usize),
            };
            ensure!(from > 0 || to == 0, "an empty axis cannot be resized to {to}");
            let region =
                if crops { [region[position], region[position + count]] } else { [0.0, 1.0] };
            Ok(Resampling { axis: self.axes[position], from, to, scale, region })
        };
        (0..count).map(resampling).collect()
    }

    /// Where an output pixel lies in the input, unless it takes the extrapolation value.
    fn source(&self, axis: &Resampling, at: usize) -> Option<f32> {
        let (x, from, to, scale) = (at as f32, axis.from as f32, axis.to as f32, axis.scale);
        let centred = (x + 0.5) / scale - 0.5;
        Some(match self.coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if axis.to == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => centred,
            Coordinates::HalfPixelSymmetric => from / 2.0 * (1.0 - to / (scale * from)) + centred,
            Coordinates::AlignCorners => x * (from - 1.0) / (to - 1.0),
            Coordinates::Asymmetric => x / scale,
            Coordinates::TfHalfPixelForNn => (x + 0.5) / scale,
            Coordinates::TfCropAndResize => {
                let ([start, end], last) = (axis.region, from - 1.0);
                let source = match axis.to {
                    1 => 0.5 * (start + end) * last,
                    _ => start * last + x * (end - start) * last / (to - 1.0),
                };
                return (0.0..=last).contains(&source).then_some(source);
            }
        })
    }

    fn nearest(&self, axis: &Resampling, at: usize) -> Option<usize> {
        let source = self.source(axis, at)?;
        let pixel = match self.rounding {
            Rounding::RoundPreferFloor if source - source.floor() == 0.5 => source.floor(),
            Rounding::RoundPreferFloor | Rounding::RoundPreferCeil => source.round(),
            Rounding::AwayFromScale if axis.scale < 1.0 => source.ceil(),
            Rounding::Floor | Rounding::AwayFromScale => source.floor(),
            Rounding::Ceil => source.ceil(),
        };
        Some((pixel as usize).min(axis.from - 1))
    }

    /// The weight of a pixel at this distance.
    fn filter(&self, distance: f64) -> f64 {
        let (x, a) = (distance.abs(), f64::from(self.cubic_coefficient));
        match self.interpolation {
            Interpolation::Cubic if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            Interpolation::Cubic if x < 2.0 => ((x - 5.0) * x + 8.0) * x * a - 4.0 * a,
            Interpolation::Cubic => 0.0,
            _ => (1.0 - x).max(0.0),
        }
    }

    /// The input pixels that an output pixel mixes, with their weights.
    fn taps(&self, axis: &Resampling, source: f64) -> TVec<(usize, f64)> {
        let stretch = if self.antialias { f64::from(1.0 / axis.scale).max(1.0) } else { 1.0 };
        let reach = stretch * if self.interpolation == Interpolation::Cubic { 2.0 } else { 1.0 };
        let last = axis.from as i64 - 1;
        let mut taps: TVec<(usize, f64)> = ((source - reach).ceil() as i64
            ..=(source + reach).floor() as i64)
            .filter(|pixel| !self.exclude_outside || (0..=last).contains(pixel))
            .map(|pixel| {
                (pixel.clamp(0, last) as usize, self.filter((pixel as f64 - source) / stretch))
            })
            .filter(|&(_, weight)| weight != 0.0)
            .collect();
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        taps.iter_mut().for_each(|(_, weight)| *weight /= total);
        taps
    }

    fn interpolate<T: Datum + Float>(
        &self,
        input: &Tensor,
        axis: &Resampling,
        limit: Limit,
    ) -> TractResult<Tensor>
    where
        f64: AsPrimitive<T>,
    {
        let [_, _, inner] = around(input.shape(), axis.axis)?;
        let mut shape: TVec<usize> = input.shape().into();
        shape[axis.axis] = axis.to;
        limit.check_room(T::datum_type(), &shape)?;
        let (input, mut output) = (input.cast_to::<T>()?, Tensor::zero::<T>(&shape)?);
        if output.len() == 0 {
            return Ok(output);
        }
        let taps_of = |at| {
            let taps = self.taps(axis, self.source(axis, at)?.into());
            Some(taps.into_iter().map(|(pixel, weight)| (pixel * inner, weight.as_())).collect())
        };
        let mut plain = output.try_as_plain_ram_mut()?;
        let (output_rows, input_rows) =
            (plain.as_slice_mut::<T>()?, crate::tensors::elements::<T>(&input)?);
        // A pixel's taps are many times its size, so they are listed for a piece of the axis at a time.
        for piece in pieces(axis.to) {
            let reach = if self.antialias { (1.0 / axis.scale).max(1.0) as usize } else { 1 };
            limit
                .check_scratch(piece.len().saturating_mul(4 * reach), size_of::<(usize, f64)>())?;
            let all_taps: Vec<Option<TVec<(usize, T)>>> = piece.clone().map(taps_of).collect();
            let rows = input_rows.chunks_exact(axis.from * inner);
            for (to, from) in output_rows.chunks_exact_mut(axis.to * inner).zip(rows) {
                for (pixel, taps) in
                    to[piece.start * inner..].chunks_exact_mut(inner).zip(&all_taps)
                {
                    match taps {
                        Some(taps) => mix(pixel, from, taps),
                        None => pixel.fill(f64::from(self.extrapolation).as_()),
                    }
                }
            }
        }
        Ok(output)
    }
}

/// Adds the pixels of `row` that start at the taps' offsets, with their weights, to one of zeros.
fn mix<T: Float>(pixel: &mut [T], row: &[T], taps: &[(usize, T)]) {
    if let [value] = pixel {
        *value = taps.iter().fold(T::zero(), |sum, &(at, weight)| sum + weight * row[at]);
        return;
    }
    for &(at, weight) in taps {
        for (sum, &value) in pixel.iter_mut().zip(&row[at..]) {
            *sum = *sum + weight * value;
        }
    }
}
