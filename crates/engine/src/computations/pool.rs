//! Pooling in its general form, for the cases that tract's ops or its NNEF lose.

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ndarray::{Dimension, indices};

use super::{elements, generated, typed_like};
use crate::limit::Limit;

/// What a window's elements become.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    /// Their maximum.
    Max,
    /// Their mean.
    Mean,
    /// Their mean, with the padding counted as zeros.
    MeanWithPadding,
    /// Their sum.
    Sum,
}

/// Where the padding comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Padding {
    /// From `pads`. A window that does not fit is dropped.
    Floor,
    /// From `pads`. A window that does not fit is kept, unless it starts in the end's padding.
    Ceil,
    /// As much as gives one window per stride, the odd one at the end.
    SameUpper,
    /// As much as gives one window per stride, the odd one at the start.
    SameLower,
}

/// The attributes of ONNX's pools. Each list has an entry per spatial axis, and `pads` has two.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Pool {
    pub pooling: Pooling,
    pub padding: Padding,
    pub window: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub pads: Vec<usize>,
    /// Whether the indices of a maximum run over the spatial axes in column-major order.
    pub column_major: bool,
}

impl Pool {
    /// Refuses lists of the wrong length, and zeros where a step is needed.
    pub fn check(&self, spatial_rank: usize) -> TractResult<()> {
        let steps = [&self.window, &self.strides, &self.dilations];
        ensure!(
            steps.iter().all(|list| list.len() == spatial_rank && !list.contains(&0))
                && self.pads.len() == 2 * spatial_rank,
            "kernel_shape, strides and dilations need {spatial_rank} positive numbers, and pads twice as many"
        );
        ensure!(
            steps.into_iter().chain([&self.pads]).flatten().all(|&number| number < 1 << 24),
            "kernel_shape, strides, dilations and pads must be below 2^24"
        );
        Ok(())
    }

    /// The distance that a window spans along a spatial axis.
    pub fn span(&self, axis: usize) -> usize {
        (self.window[axis] - 1) * self.dilations[axis] + 1
    }

    /// The padding before and after a spatial axis of this length, and the number of windows.
    pub fn geometry(&self, axis: usize, len: usize) -> TractResult<[usize; 3]> {
        let (span, stride) = (self.span(axis), self.strides[axis]);
        let (before, after) = (self.pads[axis], self.pads[axis + self.window.len()]);
        if let Padding::SameUpper | Padding::SameLower = self.padding {
            let count = len.div_ceil(stride);
            let total = (count * stride + span).saturating_sub(len + stride);
            let before = (total + usize::from(self.padding == Padding::SameLower)) / 2;
            return Ok([before, total - before, count]);
        }
        let spare = if self.padding == Padding::Ceil { stride - 1 } else { 0 };
        let room = (len + before + after + spare + stride).checked_sub(span);
        let count = room
            .with_context(|| format!("a window of {span} does not fit an axis of length {len}"))?
            / stride;
        let starts_outside =
            self.padding == Padding::Ceil && count > 0 && (count - 1) * stride >= len + before;
        Ok([before, after, count - usize::from(starts_outside)])
    }

    /// The input positions in one window along an axis, and its number of taps with the padding.
    fn window(
        &self,
        axis: usize,
        [before, len, after]: [usize; 3],
        index: usize,
    ) -> (impl ExactSizeIterator<Item = usize> + Clone, usize) {
        let (start, dilation) = (index * self.strides[axis], self.dilations[axis]);
        let taps_below =
            |end: usize| end.saturating_sub(start).div_ceil(dilation).min(self.window[axis]);
        let inside = taps_below(before)..taps_below(before + len);
        (inside.map(move |tap| start + tap * dilation - before), taps_below(before + len + after))
    }

    pub(super) fn eval(&self, input: &Tensor, limit: Limit) -> TractResult<TVec<TValue>> {
        ensure!(input.rank() > 2, "it needs batch, channel and spatial axes");
        let (leading, spatial) = input.shape().split_at(2);
        self.check(spatial.len())?;
        let geometry = (0..spatial.len()).map(|axis| self.geometry(axis, spatial[axis]));
        let geometry: Vec<[usize; 3]> = geometry.collect::<TractResult<_>>()?;
        let counts: Vec<usize> = geometry.iter().map(|&[.., count]| count).collect();
        let shape = [leading, &counts].concat();
        limit.check_room(input.datum_type(), &shape)?;
        let values = elements::<f64>(input)?;
        let (planes, plane) =
            (leading.iter().product::<usize>(), spatial.iter().product::<usize>());
        let outputs_per_plane: usize = counts.iter().product();
        let largest_window = self.window.iter().zip(spatial).map(|(&taps, &len)| taps.min(len));
        let (outputs, lists) =
            (planes * outputs_per_plane, 1 + usize::from(self.pooling == Pooling::Max));
        limit.check_scratch(
            lists * outputs + 4 * largest_window.product::<usize>(),
            size_of::<f64>(),
        )?;
        let (mut pooled, mut found) = (vec![0f64; outputs], vec![0i64; (lists - 1) * outputs]);
        for (slot, at) in indices(&*counts).into_iter().enumerate().take(pooled.len()) {
            let (mut offsets, mut padded_len) = (vec![0], 1);
            for (axis, &index) in at.slice().iter().enumerate() {
                let [before, after, _] = geometry[axis];
                let (inside, len) = self.window(axis, [before, spatial[axis], after], index);
                let spread =
                    |&offset: &usize| inside.clone().map(move |at| offset * spatial[axis] + at);
                (offsets, padded_len) =
                    (offsets.iter().flat_map(spread).collect(), padded_len * len);
            }
            for index in 0..planes {
                let (values, to) =
                    (&values[index * plane..][..plane], index * outputs_per_plane + slot);
                let sum = || offsets.iter().map(|&offset| values[offset]).sum::<f64>();
                pooled[to] = match self.pooling {
                    Pooling::Sum => sum(),
                    Pooling::Mean => sum() / offsets.len().max(1) as f64,
                    Pooling::MeanWithPadding => sum() / padded_len as f64,
                    Pooling::Max => {
                        let larger = |best: usize, next: usize| {
                            let wins = values[next] > values[best] || values[next].is_nan();
                            if wins { next } else { best }
                        };
                        let best = offsets.iter().copied().reduce(larger);
                        found[to] = best.map_or(-1, |best| {
                            (index * plane + self.reported(best, spatial)) as i64
                        });
                        best.map_or(f64::NEG_INFINITY, |best| values[best])
                    }
                };
            }
        }
        let mut outputs = tvec![typed_like(input, &shape, &pooled)?.into_tvalue()];
        if self.pooling == Pooling::Max {
            outputs.push(
                generated(DatumType::I64, &shape, |piece| Ok(found[piece].to_vec()))?.into_tvalue(),
            );
        }
        Ok(outputs)
    }

    /// The index that is reported for a row-major offset in a plane.
    fn reported(&self, offset: usize, spatial: &[usize]) -> usize {
        if !self.column_major {
            return offset;
        }
        spatial
            .iter()
            .rev()
            .fold((0, offset), |(index, rest), len| (index * len + rest % len, rest / len))
            .0
    }
}
