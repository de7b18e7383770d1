//! Products with constant weights of a few bits, which stay that small in memory.
//!
//! An input that the model rounds to bytes meets the weights in integer instructions. For any
//! other, the [matrix product](crate::gemm) gets them as floats, a part at a time.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ops::Range;

use tract_nnef::internal::*;

use super::{Method, elements};
use crate::computations::{Blocks, ROUNDED, round_block};
use crate::dot::{Dot, IntegerLoop, Line, ROWS, on_integers, small_sums};
use crate::gemm::{self, Columns, Fixed, GROUP, Operand, Scratch, Sink};
use crate::limit::probe;
use crate::output::{Shared, filled};
use crate::simd::{Lanes, Loop, Simd, auto_vectorised, vectorised};
use crate::team::share;

/// Takes floats whose last axis is summed over.
#[derive(Debug)]
pub(crate) struct BlockProduct {
    blocks: Blocks,
    columns: usize,
    rounds_input: bool,
    /// For each 16 columns, their values in lines. A lane holds its first four values in the lowest bits of
    /// its four bytes, the next four above those, and so on.
    panels: Vec<Line>,
    /// For each 16 columns and each block.
    scales: Vec<[f32; 16]>,
    /// Likewise, or one for all.
    zeros: Vec<[f32; 16]>,
}

impl BlockProduct {
    /// From the inputs of [`Blocks`], in which each row of weights gives a column.
    pub(crate) fn new(
        blocks: Blocks,
        inputs: [&Tensor; 3],
        rounds_input: bool,
    ) -> TractResult<Self> {
        let ([data, scales, zeros], [columns, bytes, count]) = (inputs, blocks.measure(inputs)?);
        let (per_lane, lines) =
            (32 / blocks.bits, blocks.len.next_multiple_of(ROUNDED) * blocks.bits / 32);
        probe(columns.div_ceil(16) * lines * size_of::<Line>())?;
        let mut panels = vec![[0; 16]; columns.div_ceil(16) * lines];
        for (column, row) in data.as_bytes().chunks(bytes).enumerate() {
            for (line, four) in panels[column / 16 * lines..][..lines].iter_mut().zip(row.chunks(4))
            {
                let mut given = [0; 4];
                given[..four.len()].copy_from_slice(four);
                let placed =
                    |index: usize| i32::from(blocks.stored(&given, index)) << blocks.shift(index);
                line[column % 16] = match blocks.bits {
                    4 => by_halves(u32::from_le_bytes(given)),
                    _ => (0..per_lane).fold(0, |lane, index| lane | placed(index)),
                };
            }
        }
        let by_panel = |numbers: &Tensor| {
            let numbers = numbers.cast_to::<f32>()?;
            let (numbers, mut lines) =
                (elements::<f32>(&numbers)?, vec![[0.0; 16]; columns.div_ceil(16) * count]);
            for (column, row) in numbers.chunks(count).enumerate() {
                lines[column / 16 * count..]
                    .iter_mut()
                    .zip(row)
                    .for_each(|(line, &number)| line[column % 16] = number);
            }
            TractResult::Ok(lines)
        };
        let zeros =
            if zeros.len() == 1 { vec![[zeros.cast_to_scalar()?; 16]] } else { by_panel(zeros)? };
        Ok(BlockProduct { blocks, columns, rounds_input, panels, scales: by_panel(scales)?, zeros })
    }

    /// Gives `take` these levels in turn, each with its weights in `P` panels as floats.
    #[inline(always)]
    fn unpack<const P: usize>(
        &self,
        first_panel: usize,
        levels: Range<usize>,
        mut take: impl FnMut(usize, [[f32; 16]; P]),
    ) {
        let Blocks { bits, block, .. } = self.blocks;
        let (per_lane, mask) = (32 / bits, (1 << bits) - 1);
        let panels: [Panel; P] = from_fn(|index| self.panel(first_panel + index));
        for number in levels.start / block..levels.end.div_ceil(block) {
            let terms: [_; P] = from_fn(|index| panels[index].terms(number));
            for level in levels.start.max(number * block)..levels.end.min((number + 1) * block) {
                let (place, shift) =
                    (level >> per_lane.ilog2(), self.blocks.shift(level & (per_lane - 1)));
                let mut weights = [[0.0; 16]; P];
                for index in 0..P {
                    let (line, [scales, zeros]) = (&panels[index].lines[place], terms[index]);
                    for lane in 0..16 {
                        weights[index][lane] =
                            ((line[lane] >> shift & mask) as f32 - zeros[lane]) * scales[lane];
                    }
                }
                take(level, weights);
            }
        }
    }

    #[inline(always)]
    fn panel(&self, panel: usize) -> Panel<'_> {
        let panels = self.columns.div_ceil(16);
        let (lines, count) = (self.panels.len() / panels, self.scales.len() / panels);
        let zeros =
            if self.zeros.len() > 1 { &self.zeros[panel * count..][..count] } else { &self.zeros };
        Panel {
            lines: &self.panels[panel * lines..][..lines],
            scales: &self.scales[panel * count..][..count],
            zeros,
        }
    }
}

/// The part of a [`BlockProduct`] that belongs to 16 columns.
struct Panel<'a> {
    lines: &'a [Line],
    scales: &'a [[f32; 16]],
    zeros: &'a [[f32; 16]],
}

impl<'a> Panel<'a> {
    /// The scales and the zero points of a block.
    #[inline(always)]
    fn terms(&self, block: usize) -> [&'a [f32; 16]; 2] {
        [&self.scales[block], &self.zeros[block.min(self.zeros.len() - 1)]]
    }
}

impl Columns for BlockProduct {
    type Levels = Fixed<16>;

    fn block<'s>(
        &'s self,
        panels: Range<usize>,
        levels: Range<usize>,
        scratch: &'s mut Vec<gemm::Line>,
    ) -> Operand<'s, usize, Fixed<16>> {
        scratch.resize(panels.len() * levels.len(), gemm::Line([0.0; 16]));
        auto_vectorised(
            #[inline(always)]
            || {
                for (panel, lines) in panels.zip(scratch.chunks_mut(levels.len())) {
                    self.unpack(
                        panel,
                        levels.clone(),
                        #[inline(always)]
                        |level, [line]| lines[level - levels.start].0 = line,
                    );
                }
            },
        );
        Operand { values: gemm::floats(scratch), starts: 16 * levels.len(), levels: Fixed }
    }

    fn is_in_place(&self) -> bool {
        false
    }
}

impl Blocks {
    /// Where a lane holds its value number `index`.
    #[inline(always)]
    fn shift(self, index: usize) -> usize {
        index % 4 * 8 + index / 4 * self.bits
    }
}

/// Eight values of four bits in a lane's order, with a few shifts in place of one for each.
fn by_halves(values: u32) -> i32 {
    let spread =
        |four: u32| (four & 0xf) | (four & 0xf0) << 4 | (four & 0xf00) << 8 | (four & 0xf000) << 12;
    (spread(values) | spread(values >> 16) << 4).cast_signed()
}

/// A block of the input that is rounded to bytes.
#[derive(Clone, Copy, Default)]
struct Rounded {
    quads: [i32; ROUNDED / 4],
    step: f32,
    sum: f32,
}

struct Rounding<'a> {
    x: &'a [f32],
    len: usize,
    out: &'a mut [Rounded],
}

impl Loop for Rounding<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        for (row, out) in
            self.x.chunks(self.len).zip(self.out.chunks_mut(self.len.div_ceil(ROUNDED)))
        {
            let ((whole, rest), mut last) = (row.as_chunks(), [0.0; ROUNDED]);
            last[..rest.len()].copy_from_slice(rest);
            for (index, out) in out.iter_mut().enumerate() {
                let mut multiples = [0; ROUNDED];
                let step = round_block(whole.get(index).unwrap_or(&last), &mut multiples);
                let sum = multiples.iter().map(|&multiple| i32::from(multiple)).sum::<i32>() as f32;
                *out = Rounded { quads: bytemuck::cast(multiples), step, sum };
            }
        }
    }
}

impl Method for BlockProduct {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (x, len) = (elements::<f32>(&inputs[0])?, self.blocks.len);
        ensure!(
            inputs[0].shape().last() == Some(&len),
            "its input's last axis must have the length {len}"
        );
        let rows = x.len() / len;
        let count = if self.rounds_input { rows * len.div_ceil(ROUNDED) } else { 0 };
        probe(count * size_of::<Rounded>())?;
        let mut rounded = vec![Rounded::default(); count];
        vectorised(Rounding { x, len, out: &mut rounded });
        let shape = [&inputs[0].shape()[..inputs[0].rank() - 1], &[self.columns]].concat();
        let fill = |out: &mut [MaybeUninit<f32>]| {
            let out = Shared::new(out);
            let count = self.columns.div_ceil(16);
            share(count.div_ceil(GROUP), rows.max(4) * self.columns * len, |groups| {
                let panels = groups.start * GROUP..count.min(groups.end * GROUP);
                let task = Task { product: self, x, rounded: &rounded, rows, panels, out: &out };
                match rows {
                    _ if self.rounds_input => on_integers(task),
                    1 => vectorised(task),
                    _ => gemm::multiply(
                        (Operand { values: x, starts: len, levels: Fixed::<1> }, 0..rows),
                        (self, task.panels.clone()),
                        len,
                        &mut Scratch::default(),
                        &&task,
                    ),
                }
                Ok(())
            })
        };
        // SAFETY: the tasks cover every panel, and each writes all rows.
        unsafe { filled(&shape, fill) }
    }
}

/// All rows against some panels.
struct Task<'a> {
    product: &'a BlockProduct,
    x: &'a [f32],
    rounded: &'a [Rounded],
    rows: usize,
    panels: Range<usize>,
    out: &'a Shared<'a>,
}

impl IntegerLoop for Task<'_> {
    #[inline(always)]
    fn run<D: Dot, S: Simd>(self, dot: D, simd: S) {
        match self.product.blocks.bits {
            2 => self.all_on_bytes::<2>(dot, simd),
            4 => self.all_on_bytes::<4>(dot, simd),
            _ => self.all_on_bytes::<8>(dot, simd),
        }
    }
}

/// The bits of each byte that a mask keeps after a shift.
#[inline(always)]
fn bit_field(mut line: Line, shift: usize, mask: u8) -> Line {
    for quad in &mut line {
        *quad = *quad >> shift & i32::from_ne_bytes([mask; 4]);
    }
    line
}

/// A single row uses each weight once, and so as it is unpacked.
impl Loop for Task<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let mut panel = self.panels.start;
        while panel < self.panels.end {
            panel += match self.panels.end - panel {
                GROUP.. if S::IS_WIDE => self.one_row::<GROUP>(simd, panel),
                2.. if S::IS_FUSED => self.one_row::<2>(simd, panel),
                _ => self.one_row::<1>(simd, panel),
            };
        }
    }
}

impl Sink for &Task<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, _: S, row: usize, panel: usize, sums: S::Lanes) {
        let columns = self.product.columns;
        // SAFETY: this panel's columns belong to this task alone.
        unsafe { self.out.write_line(row * columns + 16 * panel, 1, sums, columns - 16 * panel) };
    }
}

impl Task<'_> {
    #[inline(always)]
    fn all_on_bytes<const BITS: usize>(&self, dot: impl Dot, simd: impl Simd) {
        for panel in self.panels.clone() {
            let mut row = 0;
            while row < self.rows {
                row += match self.rows - row {
                    ROWS.. => self.on_bytes::<ROWS, BITS>(dot, simd, row, panel),
                    _ => self.on_bytes::<1, BITS>(dot, simd, row, panel),
                };
            }
        }
    }

    /// Computes `R` rows of a panel from the rounded input, and returns `R`.
    #[inline(always)]
    fn on_bytes<const R: usize, const BITS: usize>(
        &self,
        dot: impl Dot,
        simd: impl Simd,
        first: usize,
        panel: usize,
    ) -> usize {
        let (weights, count) =
            (self.product.panel(panel), self.product.blocks.len.div_ceil(ROUNDED));
        let (lines, per_block) =
            (&weights.lines.as_chunks::<BITS>().0[..count], self.product.blocks.block / ROUNDED);
        let rows: [&[Rounded]; R] = from_fn(|row| &self.rounded[(first + row) * count..][..count]);
        let mut totals = [simd.load([0.0; 16]); R];
        for block in 0..weights.scales.len() {
            let [scales, zeros] = weights.terms(block);
            for index in block * per_block..count.min((block + 1) * per_block) {
                let (quads, lines) =
                    (from_fn::<_, R, _>(|row| &rows[row][index].quads), &lines[index]);
                let mask = u8::MAX >> (8 - BITS.min(4));
                let mut sums = small_sums(
                    dot,
                    quads,
                    #[inline(always)]
                    |level| bit_field(lines[level * BITS / 8], level * BITS % 8, mask),
                );
                // Whole bytes are multiplied by halves, so that no sum saturates.
                if BITS == 8 {
                    let high = small_sums(
                        dot,
                        quads,
                        #[inline(always)]
                        |level| bit_field(lines[level], 4, mask),
                    );
                    for row in 0..R {
                        for lane in 0..16 {
                            sums[row][lane] += high[row][lane] << 4;
                        }
                    }
                }
                for row in 0..R {
                    let Rounded { step, sum, .. } = rows[row][index];
                    let centred = simd.convert(sums[row]).add_scaled(-sum, simd.load(*zeros));
                    totals[row] = totals[row].add_scaled(step, centred.times(simd.load(*scales)));
                }
            }
        }
        for row in 0..R {
            self.put(simd, first + row, panel, totals[row]);
        }
        R
    }

    /// Computes `P` panels of a single row from the input as it is, and returns `P`.
    #[inline(always)]
    fn one_row<const P: usize>(&self, simd: impl Simd, first: usize) -> usize {
        let mut totals = [simd.load([0.0; 16]); P];
        self.product.unpack::<P>(
            first,
            0..self.x.len(),
            #[inline(always)]
            |level, lines| {
                for index in 0..P {
                    totals[index] =
                        totals[index].add_scaled(self.x[level], simd.load(lines[index]));
                }
            },
        );
        for index in 0..P {
            self.put(simd, 0, first + index, totals[index]);
        }
        P
    }
}
