//! Pooling over regions of interest in images.

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use super::{elements, typed_like};
use crate::limit::Limit;
use crate::simd::larger;

/// The attributes of ONNX's RoiAlign.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoiAlign {
    /// The height and width of each region's output.
    pub size: [usize; 2],
    /// The factor from the regions' coordinates to the image's.
    pub scale: f32,
    /// The samples per bin along each axis, or 0 for one per pixel.
    pub samples: usize,
    /// Whether a pixel's centre lies at half a unit.
    pub half_pixel: bool,
    /// Whether a bin gives its largest weighted pixel, and not the mean of its samples.
    pub largest: bool,
}

/// The most samples per bin along an axis.
const MOST_SAMPLES: f32 = 4096.0;

/// Calls `bin` with each region's index, each plane of its image, and each row and column of bins.
fn pool(
    input: &Tensor,
    images: &[i64],
    [rows, columns]: [usize; 2],
    limit: Limit,
    bin: impl Fn(usize, &[f32], [usize; 2]) -> f32,
) -> TractResult<Tensor> {
    let &[batch, channels, height, width] = input.shape() else {
        bail!("the input must have rank 4")
    };
    ensure!(
        images.iter().all(|&image| (0..batch as i64).contains(&image) && height * width > 0),
        "a region lies in no image of the batch"
    );
    let shape = [images.len(), channels, rows, columns];
    let pixels = elements::<f32>(input)?;
    limit.check_room(DatumType::F32, &shape)?;
    let mut pooled = Vec::with_capacity(shape.iter().product());
    for (region, &image) in images.iter().enumerate() {
        for channel in 0..channels {
            let plane =
                &pixels[(image as usize * channels + channel) * height * width..][..height * width];
            pooled.extend(
                (0..rows * columns).map(|at| bin(region, plane, [at / columns, at % columns])),
            );
        }
    }
    typed_like(input, &shape, &pooled)
}

impl RoiAlign {
    pub(super) fn eval(
        &self,
        input: &Tensor,
        regions: &Tensor,
        images: &[i64],
        limit: Limit,
    ) -> TractResult<Tensor> {
        ensure!(
            regions.shape() == [images.len(), 4],
            "each region needs four coordinates and a batch index"
        );
        let corners = elements::<f32>(regions)?;
        pool(input, images, self.size, limit, |region, plane, [row, column]| {
            let (corners, width) = (&corners[4 * region..], input.shape()[3]);
            let ys = self.samples_of([corners[1], corners[3]], row, self.size[0], input.shape()[2]);
            let xs = self.samples_of([corners[0], corners[2]], column, self.size[1], width);
            let taps = ys.iter().flatten().flat_map(|&(y, y_weight)| {
                xs.iter()
                    .flatten()
                    .map(move |&(x, x_weight)| y_weight * x_weight * plane[y * width + x])
            });
            match self.largest {
                true => taps.reduce(larger).unwrap_or(0.0),
                false => taps.sum::<f32>() / (ys.len() * xs.len()).max(1) as f32,
            }
        })
    }

    /// For each sample of a bin along one axis, the two pixels around it and their weights.
    fn samples_of(
        &self,
        bounds: [f32; 2],
        bin: usize,
        bins: usize,
        len: usize,
    ) -> Vec<[(usize, f32); 2]> {
        let [start, end] =
            bounds.map(|bound| bound * self.scale - if self.half_pixel { 0.5 } else { 0.0 });
        let size = if self.half_pixel { end - start } else { (end - start).max(1.0) } / bins as f32;
        let count =
            if self.samples > 0 { self.samples as f32 } else { size.ceil() }.min(MOST_SAMPLES);
        let sample = |index: usize| {
            let at = start + bin as f32 * size + (index as f32 + 0.5) * size / count;
            if !(-1.0..=len as f32).contains(&at) {
                return [(0, 0.0); 2];
            }
            let at = at.clamp(0.0, (len - 1) as f32);
            [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(len - 1), at.fract())]
        };
        (0..count as usize).map(sample).collect()
    }
}

/// ONNX's MaxRoiPool. Each region is a batch index and four coordinates.
pub(super) fn max_pool(
    input: &Tensor,
    regions: &Tensor,
    size: [usize; 2],
    scale: f32,
    limit: Limit,
) -> TractResult<Tensor> {
    ensure!(
        matches!(regions.shape(), [_, 5]),
        "each region needs a batch index and four coordinates"
    );
    let numbers = elements::<f32>(regions)?;
    let images: Vec<i64> = numbers.iter().step_by(5).map(|&image| image as i64).collect();
    pool(input, &images, size, limit, |region, plane, bin| {
        let pixels = |axis: usize| {
            let [start, end] =
                [2 - axis, 4 - axis].map(|at| (numbers[5 * region + at] * scale).round());
            let step = (end - start + 1.0).max(1.0) / size[axis] as f32;
            let clamp = |at: f32| ((start + at) as usize).min(input.shape()[2 + axis]);
            clamp((bin[axis] as f32 * step).floor())..clamp(((bin[axis] + 1) as f32 * step).ceil())
        };
        let values =
            pixels(0).flat_map(|y| pixels(1).map(move |x| plane[y * input.shape()[3] + x]));
        values.reduce(larger).unwrap_or(0.0)
    })
}
