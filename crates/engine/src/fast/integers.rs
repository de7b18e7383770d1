//! Products of bytes with constant weights, which give exact sums as `i32`.
//!
//! One operand is signed and fills the lanes, and the other is unsigned and gives the rows. With the zero
//! points `zs` and `zu`, and `n` terms, `Σ (s - zs)(u - zu) = Σ s·u - zu·Σ s - zs·(Σ u - n·zu)`.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ops::Range;

use tract_nnef::internal::*;

use super::{Method, elements};
use crate::dot::{Aligned, Dot, IntegerLoop, Line, ROWS, WIDE_LINES, on_integers, sums};
use crate::limit::probe;
use crate::output::{Shared, filled};
use crate::simd::{Simd, auto_vectorised};
use crate::team::share;

/// A tensor of `u8` or `i8`, read as the signed or the unsigned type by moving it by 128.
pub(super) struct Bytes<'t> {
    pub(super) bytes: &'t [u8],
    /// The bit that turns a byte into the wanted type.
    pub(super) flip: u8,
    /// What that adds to each value.
    pub(super) shift: i32,
}

impl<'t> Bytes<'t> {
    pub(super) fn new(tensor: &'t Tensor, wanted: DatumType) -> Self {
        let shift = match tensor.datum_type() {
            given if given == wanted => 0,
            DatumType::I8 => 128,
            _ => -128,
        };
        Bytes { bytes: crate::tensors::bytes(tensor), flip: shift as u8, shift }
    }
}

/// The last two terms of the formula, for one row and one lane.
#[inline(always)]
pub(super) fn centred(
    sum: i32,
    [row_zero, row_excess]: [i32; 2],
    lane_zero: i32,
    lane_sum: i32,
) -> i32 {
    sum.wrapping_sub(row_zero.wrapping_mul(lane_sum))
        .wrapping_sub(lane_zero.wrapping_mul(row_excess))
}

/// A row's zero point, and `Σ u - n·zu`.
#[inline(always)]
pub(super) fn row_terms(row: &[u8], zero: i32) -> [i32; 2] {
    [zero, row.iter().fold(0i32, |sum, &byte| sum.wrapping_add(i32::from(byte) - zero))]
}

/// Takes bytes whose last axis is summed over, and their zero point.
#[derive(Debug)]
pub(crate) struct IntegerProduct {
    depth: usize,
    columns: usize,
    /// For each 16 columns, a line for each four levels.
    panels: Vec<Aligned>,
    /// For each 16 columns, their zero points and their sums.
    terms: Vec<[Line; 2]>,
    has_reduced_range: bool,
}

impl IntegerProduct {
    /// From weights of the shape `[depth, columns]`, with a zero point for all columns or for each.
    pub(crate) fn new(weights: &Tensor, zeros: &[i32]) -> TractResult<Self> {
        let &[depth, columns] = weights.shape() else { bail!("weights have two axes") };
        let (Bytes { bytes, flip, shift }, quads) =
            (Bytes::new(weights, DatumType::I8), depth.div_ceil(4));
        probe(columns.next_multiple_of(16) * 4 * quads)?;
        let mut panels = vec![Aligned::default(); columns.div_ceil(16) * quads];
        let mut terms = vec![[[0i32; 16]; 2]; columns.div_ceil(16)];
        for (level, row) in bytes.chunks(columns).enumerate() {
            for (panel, row) in row.chunks(16).enumerate() {
                let lanes =
                    panels[panel * quads + level / 4].0.iter_mut().zip(&mut terms[panel][1]);
                for ((quad, sum), &byte) in lanes.zip(row) {
                    *quad |= i32::from(byte ^ flip) << (level % 4 * 8);
                    *sum = sum.wrapping_add((byte ^ flip).cast_signed().into());
                }
            }
        }
        for (column, zero) in (0..columns).zip(zeros.iter().cycle()) {
            terms[column / 16][0][column % 16] = zero + shift;
        }
        let largest = bytes
            .iter()
            .fold(0, |largest, byte| (byte ^ flip).cast_signed().unsigned_abs().max(largest));
        Ok(IntegerProduct { depth, columns, panels, terms, has_reduced_range: largest <= 64 })
    }
}

impl Method for IntegerProduct {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        /// The bytes of weights in a task, which stay in the second cache while all its rows pass.
        const TASK_BYTES: usize = 192 << 10;
        const TASK_ROWS: usize = 32 * ROWS;
        let (x, depth) = (Bytes::new(&inputs[0], DatumType::U8), self.depth);
        ensure!(
            inputs[0].shape().last() == Some(&depth),
            "its input's last axis must have the length {depth}"
        );
        let (zero, rows) = (inputs[1].cast_to_scalar::<i32>()? + x.shift, x.bytes.len() / depth);
        probe(rows * (depth + 12))?;
        let (mut quads, mut terms) =
            (vec![0i32; rows * depth.div_ceil(4)], Vec::with_capacity(rows));
        auto_vectorised(
            #[inline(always)]
            || {
                for (quads, row) in quads.chunks_mut(depth.div_ceil(4)).zip(x.bytes.chunks(depth)) {
                    let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(quads)[..depth];
                    bytes.iter_mut().zip(row).for_each(|(byte, given)| *byte = given ^ x.flip);
                    terms.push(row_terms(bytes, zero));
                }
            },
        );
        let shape = [&inputs[0].shape()[..inputs[0].rank() - 1], &[self.columns]].concat();
        let (panels, each) =
            (self.terms.len(), TASK_BYTES.div_ceil(16 * depth).next_multiple_of(WIDE_LINES));
        let groups = panels.div_ceil(each);
        let fill = |out: &mut [MaybeUninit<i32>]| {
            let out = Shared::new(out);
            share(rows.div_ceil(TASK_ROWS) * groups, rows.max(4) * self.columns * depth, |tasks| {
                for (first_row, first_panel) in
                    tasks.map(|task| (task / groups * TASK_ROWS, task % groups * each))
                {
                    let (rows, panels) = (
                        first_row..rows.min(first_row + TASK_ROWS),
                        first_panel..panels.min(first_panel + each),
                    );
                    on_integers(ProductTask {
                        product: self,
                        quads: &quads,
                        terms: &terms,
                        rows,
                        panels,
                        out: &out,
                    });
                }
                Ok(())
            })
        };
        // SAFETY: the tasks cover every row and every column.
        unsafe { filled(&shape, fill) }
    }
}

/// Some rows against some panels.
struct ProductTask<'a> {
    product: &'a IntegerProduct,
    quads: &'a [i32],
    terms: &'a [[i32; 2]],
    rows: Range<usize>,
    panels: Range<usize>,
    out: &'a Shared<'a, i32>,
}

impl IntegerLoop for ProductTask<'_> {
    fn has_reduced_range(&self) -> bool {
        self.product.has_reduced_range
    }

    #[inline(always)]
    fn run<D: Dot, S: Simd>(self, dot: D, _: S) {
        let (mut row, mut prepared) = (self.rows.start, Vec::new());
        while row < self.rows.end {
            row += match self.rows.end - row {
                ROWS.. => self.multiply::<ROWS, D>(dot, row, &mut prepared),
                2.. => self.multiply::<2, D>(dot, row, &mut prepared),
                _ => self.multiply::<1, D>(dot, row, &mut prepared),
            };
        }
    }
}

impl ProductTask<'_> {
    /// Computes `R` rows, and returns `R`.
    #[inline(always)]
    fn multiply<const R: usize, D: Dot>(
        &self,
        dot: D,
        first: usize,
        prepared: &mut Vec<D::Unsigned>,
    ) -> usize {
        let (depth, mut panel) = (self.product.depth.div_ceil(4), self.panels.start);
        prepare::<D>(prepared, &self.quads[first * depth..][..R * depth]);
        while panel < self.panels.end {
            panel += match self.panels.end - panel {
                WIDE_LINES.. if D::IS_WIDE => {
                    self.tile::<R, WIDE_LINES, D>(dot, prepared, first, panel)
                }
                _ => self.tile::<R, 1, D>(dot, prepared, first, panel),
            };
        }
        R
    }

    /// Computes `R` rows of `P` panels, and returns `P`.
    #[inline(always)]
    fn tile<const R: usize, const P: usize, D: Dot>(
        &self,
        dot: D,
        rows: &[D::Unsigned],
        first_row: usize,
        first_panel: usize,
    ) -> usize {
        let (IntegerProduct { columns, panels, terms, .. }, depth) = (self.product, rows.len() / R);
        let panels: [&[Aligned]; P] =
            from_fn(|index| &panels[(first_panel + index) * depth..][..depth]);
        let levels = (0..depth).map(|level| from_fn(|index| &panels[index][level].0));
        for (row, lines) in (first_row..).zip(&sums::<R, P, D>(dot, rows, levels)) {
            let [zero, excess] = self.terms[row];
            for (panel, &(mut line)) in (first_panel..).zip(lines) {
                let [zeros, totals] = &terms[panel];
                for lane in 0..16 {
                    line[lane] =
                        centred(line[lane], [zero - D::OFFSET, excess], zeros[lane], totals[lane]);
                }
                // SAFETY: these elements belong to this task alone.
                unsafe {
                    self.out.write_line(row * columns + 16 * panel, 1, line, columns - 16 * panel)
                };
            }
        }
        P
    }
}

#[inline(always)]
pub(super) fn prepare<D: Dot>(prepared: &mut Vec<D::Unsigned>, quads: &[i32]) {
    prepared.resize(quads.len(), D::prepare(0));
    for (prepared, &quad) in prepared.iter_mut().zip(quads) {
        *prepared = D::prepare(quad);
    }
}

/// The whole numbers of a tensor of zero points, unless one is no such number of the bytes' type.
pub(crate) fn zero_points(zeros: &Tensor, of: DatumType) -> Option<Vec<i32>> {
    let (reals, range) = (
        zeros.cast_to::<f64>().ok()?,
        if of == DatumType::U8 { 0.0..=255.0 } else { -128.0..=127.0 },
    );
    let whole = |zero: &f64| (range.contains(zero) && zero.fract() == 0.0).then_some(*zero as i32);
    elements::<f64>(&reals).ok()?.iter().map(whole).collect()
}
