//! A 3 × 3 convolution of many channels, with 16 multiplications for each square of 2 × 2 results in place of 36.
//!
//! This is F(2 × 2, 3 × 3) of Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016. The
//! weights, and the 4 × 4 inputs of each square, become 16 *terms* each. For each term a matrix product sums over the
//! channels, and those sums give the square. The weights' terms are made as they are needed, so they take no memory.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ops::Range;

use tract_nnef::internal::*;

use super::window::Window;
use crate::gemm::{self, Fixed, Line, Operand, Packed, Scratch, Sink, floats, floats_mut, pieces};
use crate::limit::Limit;
use crate::output::{Shared, filled};
use crate::simd::{Lanes, Loop, Simd, vectorised};
use crate::team::{share, threads};
use crate::transpose::transpose;

/// The most squares in a block, whose terms are held at a time.
const SQUARES: usize = 96;
/// The input channels and the panels whose weights' terms are held at a time.
const CHANNELS: usize = 128;
const PANELS: usize = 2;
const ZEROS: Line = Line([0.0; 16]);

/// Whether the terms of these values stay finite. An infinity would turn into NaN.
pub(super) fn are_moderate(values: &[f32]) -> bool {
    !values.iter().fold(false, |found, value| found | (value.abs() > 1e15))
}

/// One evaluation, on images of the shape `[channels, height, width]`.
pub(super) struct Winograd<'a> {
    pub(super) weights: &'a Packed,
    pub(super) bias: &'a [f32],
    /// That of a LeakyRelu on the input.
    pub(super) slope: Option<f32>,
    /// What is added to the result, if it is not empty.
    pub(super) residual: &'a [f32],
    pub(super) channels: usize,
    pub(super) windows: [Window; 2],
}

impl Winograd<'_> {
    /// A task is one band of output channels in one block of one image.
    pub(super) fn convolve(
        &self,
        input: &[f32],
        images: usize,
        limit: Limit,
    ) -> TractResult<Tensor> {
        let [height, width] = [0, 1].map(|axis| self.windows[axis].places);
        let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
        let across = evenly(width.div_ceil(2), 16);
        let down = evenly(height.div_ceil(2), SQUARES / across);
        let rows = pieces(0..height.div_ceil(2), down);
        let blocks = Vec::from_iter(rows.flat_map(|rows| {
            pieces(0..width.div_ceil(2), across).map(move |columns| [rows.clone(), columns])
        }));
        let (count, panels) = (images * blocks.len(), self.bias.len().div_ceil(16));
        let bands =
            if count < 4 * threads() && !count.is_multiple_of(threads()) { threads() } else { 1 };
        let (band, shape) = (
            panels.div_ceil(bands).next_multiple_of(PANELS),
            [images, self.bias.len(), height, width],
        );
        limit.check_scratch(32 * SQUARES * self.channels, size_of::<f32>() * threads())?;
        let fill = |out: &mut [MaybeUninit<f32>]| {
            let (multiplications, out) = (4 * out.len() * self.channels, Shared::new(out));
            share(count * bands, multiplications, |tasks| {
                let mut buffers = Buffers::default();
                for index in tasks.start / bands..tasks.end.div_ceil(bands) {
                    let (image, squares) = (index / blocks.len(), &blocks[index % blocks.len()]);
                    let [first, end] = [tasks.start, tasks.end]
                        .map(|task| panels.min(task.saturating_sub(index * bands) * band));
                    let input = &input[image * input.len() / images..][..input.len() / images];
                    vectorised(Block {
                        all: self,
                        input,
                        squares,
                        panels: first..end,
                        buffers: &mut buffers,
                        out,
                        image,
                    });
                }
                Ok(())
            })
        };
        // SAFETY: the tasks cover every channel of every square of every image.
        unsafe { filled(&shape, fill) }
    }
}

/// What one thread works in.
#[derive(Default)]
struct Buffers {
    /// `[row][column][channel]`, with the padding.
    pixels: Vec<Line>,
    /// `[group of channels][term][square][channel]`
    inputs: Vec<Line>,
    /// `[term][panel][channel]`
    weights: Vec<Line>,
    /// `[term][square][panel]`
    sums: Vec<Line>,
    scratch: Scratch,
}

/// Some panels of output channels, for a block of squares.
struct Block<'a> {
    all: &'a Winograd<'a>,
    input: &'a [f32],
    squares: &'a [Range<usize>; 2],
    panels: Range<usize>,
    buffers: &'a mut Buffers,
    out: Shared<'a>,
    image: usize,
}

/// Applies a transform to the rows of a matrix, and then to the columns.
macro_rules! both_ways {
    ($transform:ident, [$($row:expr),*], [$($column:literal)*]) => {{
        let rows = [$($transform($row)),*];
        [$($transform(from_fn(#[inline(always)] |row| rows[row][$column]))),*]
    }};
}

#[inline(always)]
fn input_terms<L: Lanes>([a, b, c, d]: [L; 4]) -> [L; 4] {
    [a.add_scaled(-1.0, c), b.add_scaled(1.0, c), c.add_scaled(-1.0, b), d.add_scaled(-1.0, b)]
}

/// The middle two lack their factor 1/2, which [`results`] applies.
#[inline(always)]
fn weight_terms<L: Lanes>([a, b, c]: [L; 3]) -> [L; 4] {
    let ends = a.add_scaled(1.0, c);
    [a, ends.add_scaled(1.0, b), ends.add_scaled(-1.0, b), c]
}

#[inline(always)]
fn results<L: Lanes>([a, b, c, d]: [L; 4]) -> [L; 2] {
    let (sum, difference) = (b.add_scaled(1.0, c), b.add_scaled(-1.0, c));
    [a.add_scaled(0.5, sum), d.add_scaled(0.5, difference)]
}

/// Writes 16 terms, `step` lines apart.
#[inline(always)]
fn store<L: Lanes>(lines: &mut [Line], step: usize, terms: [[L; 4]; 4]) {
    for (index, &term) in terms.as_flattened().iter().enumerate() {
        lines[index * step].0 = bytemuck::cast(term);
    }
}

impl Loop for Block<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let (channels, count) = (self.all.channels, self.squares[0].len() * self.squares[1].len());
        self.gather();
        self.transform_input(simd);
        for panels in pieces(self.panels.clone(), PANELS) {
            let Buffers { inputs, weights, sums, scratch, .. } = &mut *self.buffers;
            // One more line in each term keeps the terms off each other's sets of the cache.
            let (weight_step, sum_step) = (PANELS * CHANNELS + 1, PANELS * count + 1);
            weights.resize(16 * weight_step, ZEROS);
            sums.resize(16 * sum_step, ZEROS);
            for (group, own) in pieces(0..channels, CHANNELS).enumerate() {
                for (index, panel) in panels.clone().enumerate() {
                    for (channel, taps) in self.all.weights.panel(panel).as_chunks::<9>().0
                        [own.clone()]
                    .iter()
                    .enumerate()
                    {
                        let row = |row: usize| {
                            [
                                simd.load(taps[row].0),
                                simd.load(taps[row + 1].0),
                                simd.load(taps[row + 2].0),
                            ]
                        };
                        let terms = both_ways!(weight_terms, [row(0), row(3), row(6)], [0 1 2 3]);
                        store(&mut weights[index * CHANNELS + channel..], weight_step, terms);
                    }
                }
                for term in 0..16 {
                    let values = floats(&inputs[(16 * group + term) * input_step(count)..]);
                    let left = Operand { values, starts: CHANNELS, levels: Fixed::<1> };
                    let right = Operand {
                        values: floats(&weights[term * weight_step..]),
                        starts: 16 * CHANNELS,
                        levels: Fixed::<16>,
                    };
                    let sink = Sums {
                        lines: Shared::over(floats_mut(&mut sums[term * sum_step..][..sum_step])),
                        adds: group > 0,
                    };
                    gemm::multiply(
                        (left, 0..count),
                        (&right, 0..panels.len()),
                        own.len(),
                        scratch,
                        &sink,
                    );
                }
            }
            self.write(simd, panels, sum_step);
        }
    }
}

/// The lines between two terms of the input.
fn input_step(squares: usize) -> usize {
    squares * CHANNELS / 16 + 1
}

impl Block<'_> {
    /// The rows and the columns of pixels that it reads.
    fn extent(&self) -> [usize; 2] {
        [0, 1].map(|axis| 2 * self.squares[axis].len() + 2)
    }

    /// Copies its pixels, with the channels innermost.
    #[inline(always)]
    fn gather(&mut self) {
        let (Winograd { channels, windows, slope, .. }, extent) = (self.all, self.extent());
        let (pixels, depth) = (&mut self.buffers.pixels, channels.next_multiple_of(16));
        pixels.clear();
        pixels.resize(extent[0] * extent[1] * depth / 16, ZEROS);
        // Along each axis, the places in the block that are no padding, and where the first lies in the image.
        let [(rows, top), (columns, left)] = [0, 1].map(|axis| {
            let (first, Window { padding, input: [len, _], .. }) =
                (2 * self.squares[axis].start, &windows[axis]);
            (
                padding.saturating_sub(first)
                    ..extent[axis].min((len + padding).saturating_sub(first)),
                first.saturating_sub(*padding),
            )
        });
        // SAFETY: the floats have the layout of the slice, and only floats are written to it.
        let room =
            unsafe { &mut *(std::ptr::from_mut(floats_mut(pixels)) as *mut [MaybeUninit<f32>]) };
        for (row, y) in rows.zip(top..).filter(|_| !columns.is_empty()) {
            let from = (&self.input[y * windows[1].input[0] + left..], self.input.len() / channels);
            transpose(
                from,
                (&mut room[(row * extent[1] + columns.start) * depth..], depth),
                [*channels, columns.len()],
            );
        }
        if let Some(slope) = *slope {
            floats_mut(pixels).iter_mut().for_each(|x| *x *= if *x < 0.0 { slope } else { 1.0 });
        }
    }

    #[inline(always)]
    fn transform_input(&mut self, simd: impl Simd) {
        let ([down, across], [_, width]) = (self.squares.each_ref().map(Range::len), self.extent());
        let (Buffers { pixels, inputs, .. }, depth) =
            (&mut *self.buffers, self.all.channels.div_ceil(16));
        let (step, per_group) = (input_step(down * across), CHANNELS / 16);
        inputs.resize(16 * depth.div_ceil(per_group) * step, ZEROS);
        for square in 0..down * across {
            for line in 0..depth {
                let corner =
                    &pixels[2 * (square / across * width + square % across) * depth + line..];
                macro_rules! row {
                    ($row:literal) => {
                        from_fn(
                            #[inline(always)]
                            |column| simd.load(corner[($row * width + column) * depth].0),
                        )
                    };
                }
                let terms =
                    both_ways!(input_terms, [row!(0), row!(1), row!(2), row!(3)], [0 1 2 3]);
                store(
                    &mut inputs
                        [16 * (line / per_group) * step + square * per_group + line % per_group..],
                    step,
                    terms,
                );
            }
        }
    }

    /// Turns the sums of these panels into results, a row of squares at a time.
    #[inline(always)]
    fn write(&mut self, simd: impl Simd, panels: Range<usize>, step: usize) {
        let (Winograd { bias, residual, windows, .. }, [rows, columns]) = (self.all, self.squares);
        let [height, width] = [0, 1].map(|axis| windows[axis].places);
        let (mut lines, mut by_channel) = ([[ZEROS; 32]; 2], [MaybeUninit::uninit(); 16 * 32]);
        let len = (2 * columns.len()).min(width - 2 * columns.start);
        for (index, panel) in panels.enumerate() {
            for (place, row) in rows.clone().enumerate() {
                for column in 0..columns.len() {
                    let sums =
                        &self.buffers.sums[PANELS * (place * columns.len() + column) + index..];
                    macro_rules! terms {
                        ($first:literal) => {
                            from_fn(
                                #[inline(always)]
                                |term| simd.load(sums[($first + term) * step].0),
                            )
                        };
                    }
                    let square =
                        both_ways!(results, [terms!(0), terms!(4), terms!(8), terms!(12)], [0 1]);
                    for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                        lines[y][2 * column + x].0 = bytemuck::cast(square[y][x]);
                    }
                }
                for (y, lines) in (2 * row..height).zip(&lines) {
                    transpose((floats(lines), 16), (&mut by_channel, 32), [32, 16]);
                    // SAFETY: the transposition has written all of it.
                    let by_channel = unsafe { by_channel.assume_init_ref() };
                    for (channel, values) in (16 * panel..bias.len()).zip(by_channel.chunks(32)) {
                        let first = ((self.image * bias.len() + channel) * height + y) * width
                            + 2 * columns.start;
                        // SAFETY: this channel's squares in this block belong to this task alone.
                        unsafe {
                            self.out.write_sums(first, 1, &values[..len], bias[channel], residual)
                        };
                    }
                }
            }
        }
    }
}

/// One term's sums, to which each group of channels adds.
#[derive(Clone, Copy)]
struct Sums<'a> {
    lines: Shared<'a>,
    adds: bool,
}

impl Sink for Sums<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, simd: S, square: usize, panel: usize, mut sums: S::Lanes) {
        let first = 16 * (PANELS * square + panel);
        // SAFETY: the lines hold values already, and one product runs on one thread.
        unsafe {
            if self.adds {
                sums = sums.add_scaled(1.0, simd.load(self.lines.read_line(first)));
            }
            self.lines.write_line(first, 1, sums, 16);
        }
    }
}
