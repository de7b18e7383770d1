//! Lays out a convolution's input so that each tap of its window is one shifted view.
//!
//! A *slab* holds what a strip of the result reads, with its padding. A stride splits an axis into
//! *planes*, each with every so-manyth element. A channel's planes are stored flat, so the positions
//! of a view run on past the end of each line; what is computed there is dropped.

use tract_nnef::internal::*;

/// One spatial axis of a convolution in one run.
#[derive(Debug, Clone)]
pub(crate) struct Window {
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    pub(crate) padding: usize,
    /// The number of places of the window.
    pub(crate) places: usize,
    /// The input's length and stride.
    pub(crate) input: [usize; 2],
    /// The result's length and stride.
    pub(crate) output: [usize; 2],
    /// A transposed convolution gives this many results in a row at each place; any other, one.
    pub(crate) phases: usize,
    /// The results that are cut from the start.
    pub(crate) cropped: usize,
}

/// `len` elements to copy between a tensor and consecutive elements of a buffer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run {
    pub(crate) tensor: usize,
    pub(crate) buffer: usize,
    pub(crate) len: usize,
}

struct Planes {
    /// Each plane's first element, in the padded input.
    starts: TVec<usize>,
    /// Each tap's plane, and how far it is shifted there.
    taps: TVec<[usize; 2]>,
    /// The places in a strip.
    places: usize,
    /// A plane's length, and the slab's strides along it and from plane to plane.
    len: usize,
    step: usize,
    plane_step: usize,
}

/// The slab of a strip, which is cut from the first axis.
pub(crate) struct Slab<'w> {
    windows: &'w [Window],
    axes: Vec<Planes>,
    /// The elements of one channel.
    pub(crate) channel_len: usize,
}

impl<'w> Slab<'w> {
    pub(crate) fn new(windows: &'w [Window], strip: usize) -> Self {
        let planes = |(axis, window): (usize, &Window)| {
            let places = if axis == 0 { strip } else { window.places };
            // Taps that lie further apart than the strip is long have nothing to share.
            let shares = window.dilation / window.stride <= places;
            let (mut starts, mut taps) = (TVec::new(), TVec::new());
            for reach in (0..window.taps).map(|tap| tap * window.dilation) {
                let (start, shift) = if shares {
                    (reach % window.stride, reach / window.stride)
                } else {
                    (reach, 0)
                };
                let plane = starts.iter().position(|&own| own == start).unwrap_or(starts.len());
                starts.extend((plane == starts.len()).then_some(start));
                taps.push([plane, shift]);
            }
            let len = places + taps.last().map_or(0, |[_, shift]| *shift);
            Planes { starts, taps, places, len, step: 0, plane_step: 0 }
        };
        let (mut axes, mut size): (Vec<_>, _) =
            (windows.iter().enumerate().map(planes).collect(), 1);
        for axis in axes.iter_mut().rev() {
            (axis.step, size) = (size, size * axis.len);
        }
        for axis in axes.iter_mut().rev() {
            (axis.plane_step, size) = (size, size * axis.starts.len());
        }
        Slab { windows, axes, channel_len: size }
    }

    /// Where each tap's view starts, for each of these channels.
    pub(crate) fn views(&self, channels: usize) -> Vec<usize> {
        let taps = self.axes.iter().map(|axis| axis.taps.len()).product::<usize>();
        let mut starts = vec![0; channels.max(1) * taps];
        // Each axis repeats the views of the axes inside it, and so do the channels.
        let mut count = 1;
        let mut repeat = |times: usize, offset: &dyn Fn(usize) -> usize| {
            for time in (0..times).rev() {
                let offset = offset(time);
                (0..count).for_each(|view| starts[time * count + view] = starts[view] + offset);
            }
            count *= times;
        };
        for axis in self.axes.iter().rev() {
            repeat(axis.taps.len(), &|tap| {
                axis.taps[tap][0] * axis.plane_step + axis.taps[tap][1] * axis.step
            });
        }
        repeat(channels, &|channel| channel * self.channel_len);
        starts.truncate(count);
        starts
    }

    /// The positions of a view, up to the last that counts, in a strip of this length.
    pub(crate) fn positions(&self, strip: usize) -> usize {
        let inner = self.axes[1..].iter().map(|axis| (axis.places - 1) * axis.step);
        (strip - 1) * self.axes[0].step + inner.sum::<usize>() + 1
    }

    /// The positions that count, in a strip of this length.
    pub(crate) fn counted(&self, strip: usize) -> Vec<usize> {
        let first = Vec::from_iter((0..strip).map(|place| place * self.axes[0].step));
        self.axes[1..].iter().fold(first, |outer, axis| {
            outer
                .iter()
                .flat_map(|start| (0..axis.places).map(move |place| start + place * axis.step))
                .collect()
        })
    }

    /// How one channel of the input fills the slab of the strip that starts at `first`.
    pub(crate) fn reads(&self, first: usize) -> Vec<Run> {
        self.runs(|index, window, axis| {
            let (skipped, [len, stride]) =
                (if index == 0 { first * window.stride } else { 0 }, window.input);
            let plane = |(plane, start): (usize, &usize)| {
                let (from, at, count) =
                    clip(start + skipped, window.stride, axis.len, window.padding, len);
                Run {
                    tensor: at * stride,
                    buffer: plane * axis.plane_step + from * axis.step,
                    len: count,
                }
            };
            (axis.starts.iter().enumerate().map(plane).collect(), window.stride * stride)
        })
    }

    /// How the rows of one channel, `row_len` apart with one for each phase, fill the result.
    pub(crate) fn writes(&self, first: usize, row_len: usize) -> Vec<Run> {
        self.runs(|index, window, axis| {
            let (skipped, [len, stride]) =
                (if index == 0 { first * window.phases } else { 0 }, window.output);
            let rows: usize = self.windows[index + 1..].iter().map(|inner| inner.phases).product();
            let phase = |phase: usize| {
                let (from, at, count) =
                    clip(phase + skipped, window.phases, axis.places, window.cropped, len);
                Run {
                    tensor: at * stride,
                    buffer: phase * rows * row_len + from * axis.step,
                    len: count,
                }
            };
            ((0..window.phases).map(phase).collect(), window.phases * stride)
        })
    }

    /// Combines each axis's runs, which come with their step in the tensor, into runs along the last.
    fn runs(&self, along: impl Fn(usize, &Window, &Planes) -> (TVec<Run>, usize)) -> Vec<Run> {
        let mut runs = vec![Run { tensor: 0, buffer: 0, len: 0 }];
        for (index, (window, axis)) in self.windows.iter().zip(&self.axes).enumerate() {
            let ((own, step), is_last) = (along(index, window, axis), index + 1 == self.axes.len());
            let lines = |run: &Run| if is_last { run.len.min(1) } else { run.len };
            let mut inner = Vec::with_capacity(runs.len() * own.iter().map(lines).sum::<usize>());
            for outer in &runs {
                for run in &own {
                    let (tensor, buffer) = (outer.tensor + run.tensor, outer.buffer + run.buffer);
                    inner.extend((0..lines(run)).map(|line| Run {
                        tensor: tensor + line * step,
                        buffer: buffer + line * axis.step,
                        len: run.len,
                    }));
                }
            }
            runs = inner;
        }
        runs
    }
}

/// Of the `count` indices `start - margin`, `+ step`..., those within `0..len`: the number of the
/// first, its index, and how many they are.
pub(crate) fn clip(
    start: usize,
    step: usize,
    count: usize,
    margin: usize,
    len: usize,
) -> (usize, usize, usize) {
    let from = margin.saturating_sub(start).div_ceil(step);
    let to = (len + margin).saturating_sub(start).div_ceil(step).min(count);
    (from, start + from * step - margin, to.saturating_sub(from))
}
