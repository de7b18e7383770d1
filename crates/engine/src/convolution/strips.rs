//! Walks through a convolution of any length and rank, strip by strip.
#![allow(unsafe_code)]

use std::iter::zip;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice::Chunks;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{PaddingSpec, PoolSpec};
use tract_nnef::tract_core::ops::nn::DataShape;
use tract_nnef::tract_num_traits::Zero;

use super::window::{Run, Slab, Window};
use crate::copies::spread;
use crate::limit::Limit;
use crate::output::{Shared, filled};
use crate::simd::auto_vectorised;
use crate::team::{share, threads};

/// The elements of input and result in a strip, so that both stay in the second cache.
const STRIP_ELEMENTS: usize = 48 << 10;
/// A strip has at least this many places if it can, so that it fills the kernels' panels.
const FEWEST_PLACES: usize = 384;

/// A convolution's weights, and the arithmetic on them.
pub(crate) trait Filter: Sync {
    /// An element of the input and of the result.
    type Value: Datum + Copy + Zero;

    /// What one thread needs to multiply.
    type Workspace: Default;

    /// The rows that it gives for each group.
    fn rows(&self) -> usize;

    /// What stands beyond the input's edges.
    fn padding(&self) -> Self::Value;

    /// Fills a part of the buffer with the input's values that lie `step` apart.
    #[inline(always)]
    fn read(&self, buffer: &mut [Self::Value], input: &[Self::Value], step: usize) {
        spread(buffer, input, step);
    }

    /// Whether it writes 16 neighbours at a time, and so may as well write them into the result itself.
    fn writes_lines(&self) -> bool {
        true
    }

    /// Computes some rows of one strip.
    fn multiply(
        &self,
        workspace: &mut Self::Workspace,
        strip: Strip<Self::Value>,
    ) -> TractResult<()>;

    fn bias(&self, channel: usize) -> Self::Value;
}

/// Asks that `out[row][position]` be the sum of `weights[row][view] * buffer[views[view] + position]`.
pub(crate) struct Strip<'a, T> {
    pub(crate) group: usize,
    /// The first is a multiple of 16, and stands first in `out`.
    pub(crate) rows: Range<usize>,
    pub(crate) buffer: &'a [T],
    pub(crate) views: &'a [usize],
    /// A multiple of 16.
    pub(crate) positions: usize,
    /// Those of them whose sums are used, for a filter that does not write whole lines.
    pub(crate) counted: &'a [usize],
    pub(crate) out: Target<'a, T>,
}

/// The rows that a strip fills, which belong to its task alone.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a, T> {
    pub(crate) values: Shared<'a, T>,
    /// Where the first row starts, and how far the next lies.
    pub(crate) first: usize,
    pub(crate) row_step: usize,
    /// The positions that a row has room for.
    pub(crate) len: usize,
    /// Whether they are the result's own, and take their bias. Others have room up to a multiple of 16 rows.
    pub(crate) is_result: bool,
    /// What is added to the result after the bias, at the same indices. It is empty if there is nothing to add yet.
    pub(crate) residual: &'a [T],
}

#[derive(Debug)]
pub(crate) struct Geometry {
    pub(crate) spec: PoolSpec,
    pub(crate) groups: usize,
    /// What a transposed convolution adds to the end of each axis.
    pub(crate) transposed: Option<TVec<usize>>,
}

/// The taps and the dilation of the plain convolution that gives one phase of a transposed one.
pub(super) fn phase_window(taps: usize, stride: usize, dilation: usize) -> [usize; 2] {
    match dilation.is_multiple_of(stride) {
        true => [taps, dilation / stride],
        false => [((taps - 1) * dilation + 1).div_ceil(stride), 1],
    }
}

impl Geometry {
    /// The result's length along an axis, and the window there but for the tensors' strides.
    pub(crate) fn window(&self, axis: usize, len: usize) -> TractResult<Window> {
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
        let span = (taps - 1) * dilation + 1;
        let result = (len * stride + span + extra[axis]).checked_sub(stride + cropped + at_end);
        let result = result.with_context(|| {
            format!("its input is too short for its padding, with the length {len}")
        })?;
        let [taps, dilation] = phase_window(taps, stride, dilation);
        Ok(Window {
            taps,
            stride: 1,
            dilation,
            padding: (taps - 1) * dilation,
            places: (result + cropped).div_ceil(stride),
            input: [len, 0],
            output: [result, 0],
            phases: stride,
            cropped,
        })
    }

    /// The result for an input of this shape, plus the residual unless that is empty.
    pub(crate) fn convolve<F: Filter>(
        &self,
        filter: &F,
        input: &[F::Value],
        shape: &[usize],
        residual: &[F::Value],
        limit: Limit,
    ) -> TractResult<Tensor> {
        let rows = filter.rows();
        let format = self.spec.data_format;
        let from = format.shape(TVec::from_slice(shape))?;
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

        let fill = |out: &mut [MaybeUninit<F::Value>]| {
            let (places, line) = (
                windows[0].places,
                windows[1..].iter().map(|window| window.places).product::<usize>(),
            );
            let (channels, planes) = (from.c() / self.groups, images * self.groups);
            let per_place = channels
                * windows.iter().map(|window| window.stride.min(window.taps)).product::<usize>()
                + rows;
            let mut strips =
                places.div_ceil((STRIP_ELEMENTS / per_place).max(FEWEST_PLACES).div_ceil(line));
            let multiplications =
                out.len() * channels * windows.iter().map(|window| window.taps).product::<usize>();
            // Where the threads would lack tasks, a long result is cut into more strips, and a short one into bands of channels.
            let wanted = (4 * (threads() - 1)).div_ceil(planes);
            strips = strips.max(wanted.min(places * line / FEWEST_PLACES));
            let results = to.c() / self.groups;
            let band = results.div_ceil(wanted.div_ceil(strips).max(1)).next_multiple_of(64);
            let strip = places
                .div_ceil(strips)
                .next_multiple_of(if line == 1 { 16 } else { 1 })
                .min(places);
            let slab = Slab::new(&windows, strip);
            let count =
                channels * slab.channel_len + rows.next_multiple_of(16) * slab.positions(strip);
            limit.check_scratch(count, size_of::<F::Value>() * threads())?;
            let job = Job {
                filter,
                input,
                residual,
                out: Shared::new(out),
                groups: self.groups,
                windows: &windows,
                views: slab.views(channels),
                slab,
                strip,
                band,
                planes,
                from: &from,
                to: &to,
            };
            share(
                places.div_ceil(strip) * planes * results.div_ceil(band),
                multiplications,
                |tasks| job.run(tasks),
            )
        };
        // SAFETY: the tasks cover every strip of every channel of every image.
        unsafe { filled(&to.shape, fill) }
    }
}

/// One evaluation. A task is one band of channels in one strip of one group of one image.
struct Job<'a, F: Filter> {
    filter: &'a F,
    input: &'a [F::Value],
    residual: &'a [F::Value],
    out: Shared<'a, F::Value>,
    groups: usize,
    windows: &'a [Window],
    slab: Slab<'a>,
    views: Vec<usize>,
    strip: usize,
    band: usize,
    /// The images times the groups.
    planes: usize,
    from: &'a DataShape,
    to: &'a DataShape,
}

impl<F: Filter> Job<'_, F> {
    fn run(&self, tasks: Range<usize>) -> TractResult<()> {
        let Job { filter, groups, slab, from, to, .. } = self;
        let (channels, results, last) =
            (from.c() / groups, to.c() / groups, &self.windows[self.windows.len() - 1]);
        let (bands, phases) = (results.div_ceil(self.band), filter.rows() / results);
        // An odd number of lines spreads the rows over the cache's sets.
        let row_len = (slab.positions(self.strip).div_ceil(16) | 1) * 16;
        let mut buffer = vec![filter.padding(); channels * slab.channel_len + 16];
        let most = (results.min(tasks.len() * self.band) * phases).next_multiple_of(16);
        let (mut sums, mut workspace) = (Vec::new(), F::Workspace::default());
        let planes = tasks.start / bands..tasks.end.div_ceil(bands);
        for strip in planes.start / self.planes..planes.end.div_ceil(self.planes) {
            let (first, places) =
                (strip * self.strip, self.strip.min(self.windows[0].places - strip * self.strip));
            let (reads, writes) = (slab.reads(first), slab.writes(first, row_len));
            let counted = if filter.writes_lines() { Vec::new() } else { slab.counted(places) };
            let len = slab.positions(places);
            let is_direct = filter.writes_lines()
                && (phases, last.output[1]) == (1, 1)
                && matches!(writes[..], [run] if (run.buffer, run.len) == (0, len));
            if !is_direct {
                sums.resize(most * row_len, F::Value::zero());
            }
            // The padding of this strip may lie where an earlier one had values.
            if strip * self.planes > planes.start
                && reads.iter().map(|run| run.len).sum::<usize>() < slab.channel_len
            {
                buffer.fill(filter.padding());
            }
            for plane in
                planes.start.max(strip * self.planes)..planes.end.min((strip + 1) * self.planes)
            {
                let (image, group) = (plane % self.planes / groups, plane % groups);
                self.read(image, group * channels..(group + 1) * channels, &reads, &mut buffer);
                let [low, high] = [tasks.start, tasks.end]
                    .map(|task| results.min(task.saturating_sub(plane * bands) * self.band));
                let own = group * results + low..group * results + high;
                let target = match is_direct {
                    true => Target {
                        values: self.out,
                        first: start(to, image, own.start) + writes[0].tensor,
                        row_step: *to.c_stride(),
                        len,
                        is_result: true,
                        residual: self.residual,
                    },
                    false => Target {
                        values: Shared::over(&mut sums),
                        first: 0,
                        row_step: row_len,
                        len: row_len,
                        is_result: false,
                        residual: &[],
                    },
                };
                let strip = Strip {
                    group,
                    rows: low * phases..high * phases,
                    buffer: &buffer,
                    views: &self.views,
                    positions: len.next_multiple_of(16),
                    counted: &counted,
                    out: target,
                };
                filter.multiply(&mut workspace, strip)?;
                if !is_direct {
                    self.write(image, own, &writes, sums.chunks(phases * row_len));
                }
            }
        }
        Ok(())
    }

    /// Copies these runs of each channel to the buffer.
    fn read(&self, image: usize, channels: Range<usize>, runs: &[Run], buffer: &mut [F::Value]) {
        let last = &self.windows[self.windows.len() - 1];
        auto_vectorised(
            #[inline(always)]
            || {
                for (channel, buffer) in zip(channels, buffer.chunks_mut(self.slab.channel_len)) {
                    let start = start(self.from, image, channel);
                    for run in runs {
                        let input = &self.input[start + run.tensor..];
                        let buffer = &mut buffer[run.buffer..][..run.len];
                        self.filter.read(buffer, input, last.stride * last.input[1]);
                    }
                }
            },
        );
    }

    /// Turns these runs of each channel's sums into results.
    fn write(&self, image: usize, channels: Range<usize>, runs: &[Run], sums: Chunks<F::Value>) {
        let last = &self.windows[self.windows.len() - 1];
        let step = last.phases * last.output[1];
        auto_vectorised(
            #[inline(always)]
            || {
                for (channel, rows) in zip(channels, sums) {
                    let (start, bias) = (start(self.to, image, channel), self.filter.bias(channel));
                    for run in runs {
                        let (first, sums) = (start + run.tensor, &rows[run.buffer..][..run.len]);
                        // SAFETY: this channel's elements in this strip belong to this task alone.
                        unsafe { self.out.write_sums(first, step, sums, bias, self.residual) };
                    }
                }
            },
        );
    }
}

/// Where a channel of an image starts.
fn start(shape: &DataShape, image: usize, channel: usize) -> usize {
    image * shape.n_stride().unwrap_or(&0) + channel * shape.c_stride()
}
