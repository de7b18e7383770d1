//! Multiplies a convolution's weights with shifted views of a buffer.
#![allow(unsafe_code)]

use tract_nnef::internal::*;

use super::strips::{Strip, Target};
use crate::gemm::{self, Fixed, Listed, Matrix, Operand, Packed, Scratch, Sink};
use crate::output::Shared;
use crate::simd::{Lanes, Simd};
use crate::tensors::elements;

/// For each group a matrix, with a row for each result and a column for each view.
#[derive(Debug)]
pub(super) enum Weights {
    /// The vectors run along the buffer, which suits long lines, few rows or few views.
    Plain(Arc<Tensor>),
    /// The vectors run across the rows. Then a small image wastes none of them, but each sum is stored by itself.
    Packed(Vec<Packed>),
}

impl Weights {
    /// From a tensor whose elements are `[groups, rows, views]`, for a window of this rank.
    pub(super) fn new(
        weights: Arc<Tensor>,
        rows: usize,
        views: usize,
        rank: usize,
    ) -> TractResult<Weights> {
        // In wasm a product takes so long that the single stores never matter, and a short line's padding does.
        let has_long_lines = rank == 1 && !cfg!(target_arch = "wasm32");
        if has_long_lines || views < 512 || rows.next_multiple_of(16) * 8 > rows * 9 {
            return Ok(Weights::Plain(weights));
        }
        let pack = |values| {
            Packed::new(Matrix { values, columns: rows, column_step: views, level_step: 1 }, views)
        };
        Ok(Weights::Packed(
            elements(&weights)?.chunks(rows * views).map(pack).collect::<TractResult<_>>()?,
        ))
    }

    /// Computes a strip. `scratch` is one thread's.
    pub(super) fn multiply(
        &self,
        scratch: &mut Scratch,
        rows: usize,
        bias: &[f32],
        strip: Strip<f32>,
    ) -> TractResult<()> {
        let (depth, views) = (strip.views.len(), Listed::new(strip.views));
        match self {
            Weights::Plain(all) => {
                let first_row = strip.group * rows + strip.rows.start;
                let values = &elements::<f32>(all)?[first_row * depth..];
                let left = Operand { values, starts: depth, levels: Fixed::<1> };
                let right = Operand { values: strip.buffer, starts: 16, levels: views };
                let bias = if strip.out.is_result { &bias[first_row..] } else { &[] };
                let sink = Along { out: strip.out, bias };
                gemm::multiply(
                    (left, 0..strip.rows.len()),
                    (&right, 0..strip.positions / 16),
                    depth,
                    scratch,
                    &sink,
                );
            }
            Weights::Packed(groups) => {
                let left = Operand {
                    values: strip.buffer,
                    starts: Listed::new(strip.counted),
                    levels: views,
                };
                let panels = strip.rows.start / 16..strip.rows.end.div_ceil(16);
                let sink = Across {
                    out: strip.out.values,
                    row_len: strip.out.row_step,
                    first: panels.start,
                    positions: strip.counted,
                };
                gemm::multiply(
                    (left, 0..strip.counted.len()),
                    (&groups[strip.group], panels),
                    depth,
                    scratch,
                    &sink,
                );
            }
        }
        Ok(())
    }
}

/// Takes 16 positions of one row.
#[derive(Clone, Copy)]
struct Along<'a> {
    out: Target<'a, f32>,
    /// Empty if it is added later.
    bias: &'a [f32],
}

impl Sink for Along<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, simd: S, row: usize, panel: usize, mut sums: S::Lanes) {
        #[cold]
        #[inline(never)]
        fn padded(rest: &[f32]) -> [f32; 16] {
            std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0.0))
        }
        let Target { values, first, row_step, len, residual, .. } = self.out;
        let first = first + row * row_step + 16 * panel;
        if let Some(bias) = self.bias.get(row) {
            sums = sums.add_scaled(*bias, simd.load([1.0; 16]));
        }
        if let Some(rest @ [_, ..]) = residual.get(first..) {
            sums = match rest.first_chunk() {
                Some(line) => sums.add_scaled(1.0, simd.load(*line)),
                None => sums.add_scaled(1.0, simd.load(padded(rest))),
            };
        }
        // SAFETY: these elements belong to this task alone.
        unsafe { values.write_line(first, 1, sums, len - 16 * panel) };
    }
}

/// Takes 16 rows of one position.
#[derive(Clone, Copy)]
struct Across<'a> {
    out: Shared<'a>,
    row_len: usize,
    first: usize,
    positions: &'a [usize],
}

impl Sink for Across<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, _: S, place: usize, panel: usize, sums: S::Lanes) {
        let first = 16 * (panel - self.first) * self.row_len + self.positions[place];
        // SAFETY: one product runs on one thread.
        unsafe { self.out.write_line(first, self.row_len, sums, 16) };
    }
}
