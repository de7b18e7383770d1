//! Convolutions of bytes with constant weights, in the integer instructions of the [products](super::integers).
#![allow(unsafe_code)]

use std::iter::zip;
use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::PoolSpec;

use super::integers::{Bytes, centred, prepare, row_terms};
use super::{Method, elements};
use crate::convolution::{Filter, Geometry, Strip, Target};
use crate::dot::{Dot, IntegerLoop, Line, ROWS, WIDE_LINES, on_integers, sums};
use crate::limit::Limit;
use crate::output::{filled, in_rows_of_cost};
use crate::simd::{Simd, auto_vectorised};

/// Takes bytes in NCHW order, and their zero point. Each four channels of a group are joined into one
/// channel of quads. A channel that is missing from the last holds the zero point, and so adds nothing.
#[derive(Debug)]
pub(crate) struct IntegerConvolution {
    /// It counts the channels of quads.
    geometry: Geometry,
    channels: usize,
    /// For each output channel, a quad for each channel of quads and each tap.
    weights: Vec<i32>,
    terms: Vec<[i32; 2]>,
}

impl IntegerConvolution {
    /// From weights in OIHW order, with a zero point for all output channels or for each.
    pub(crate) fn new(spec: &PoolSpec, groups: usize, weights: &Tensor, zeros: &[i32]) -> Self {
        let Bytes { bytes, flip, shift } = Bytes::new(weights, DatumType::U8);
        let (channels, taps) =
            (spec.input_channels / groups, spec.kernel_shape.iter().product::<usize>());
        let depth = channels.div_ceil(4) * taps;
        let (mut quads, mut terms) = (vec![0i32; spec.output_channels * depth], Vec::new());
        for ((quads, row), zero) in
            quads.chunks_mut(depth).zip(bytes.chunks(channels * taps)).zip(zeros.iter().cycle())
        {
            let joined = bytemuck::cast_slice_mut::<_, u8>(quads);
            for (channel, window) in row.chunks(taps).enumerate() {
                let places = joined[channel / 4 * 4 * taps + channel % 4..].iter_mut().step_by(4);
                places.zip(window).for_each(|(place, byte)| *place = byte ^ flip);
            }
            terms.push(row_terms(joined, zero + shift));
        }
        let spec = PoolSpec { input_channels: groups * channels.div_ceil(4), ..spec.clone() };
        IntegerConvolution {
            geometry: Geometry { spec, groups, transposed: None },
            channels,
            weights: quads,
            terms,
        }
    }
}

impl Method for IntegerConvolution {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (x, mut shape) =
            (Bytes::new(&inputs[0], DatumType::I8), TVec::from_slice(inputs[0].shape()));
        ensure!(
            shape[1] == self.channels * self.geometry.groups,
            "its input has {} channels",
            shape[1]
        );
        let zero = inputs[1].cast_to_scalar::<i32>()? + x.shift;
        shape[1] = self.geometry.spec.input_channels;
        let plane = shape[2..].iter().product::<usize>();
        let (missing, flip) = (vec![zero as u8 ^ x.flip; plane], i32::from_le_bytes([x.flip; 4]));
        let fours = Vec::from_iter(
            x.bytes
                .chunks((self.channels * plane).max(1))
                .flat_map(|group| group.chunks(4 * plane)),
        );
        let join = |first: usize, quads: &mut [MaybeUninit<i32>]| {
            for (quads, four) in quads.chunks_mut(plane).zip(&fours[first / plane..]) {
                let [a, b, c, d] =
                    [0, 1, 2, 3].map(|index| four.chunks(plane).nth(index).unwrap_or(&missing));
                auto_vectorised(
                    #[inline(always)]
                    || {
                        for (quad, ((&a, &b), (&c, &d))) in zip(quads, zip(zip(a, b), zip(c, d))) {
                            quad.write(i32::from_le_bytes([a, b, c, d]) ^ flip);
                        }
                    },
                );
            }
        };
        // SAFETY: each channel of the shape is written from four planes of its length.
        let quads = unsafe { filled(&shape, |quads| in_rows_of_cost(quads, plane, 8, join)) }?;
        let quads = elements(&quads)?;
        self.geometry.convolve(
            &Centred { convolution: self, zero },
            quads,
            &shape,
            &[],
            Limit::of(ctx),
        )
    }
}

/// A convolution with the zero point that its input has in this run.
struct Centred<'a> {
    convolution: &'a IntegerConvolution,
    zero: i32,
}

impl Filter for Centred<'_> {
    type Value = i32;
    type Workspace = ();

    fn rows(&self) -> usize {
        self.convolution.terms.len() / self.convolution.geometry.groups
    }

    fn padding(&self) -> i32 {
        i32::from_le_bytes([self.zero as u8; 4])
    }

    fn multiply(&self, (): &mut (), strip: Strip<i32>) -> TractResult<()> {
        let Strip { group, rows, buffer, views: starts, positions, out, .. } = strip;
        let first = group * self.rows() + rows.start;
        ensure!(
            starts.iter().all(|start| start + positions <= buffer.len()),
            "a view lies beyond the buffer"
        );
        on_integers(Band {
            weights: &self.convolution.weights[first * starts.len()..],
            terms: &self.convolution.terms[first..][..rows.len()],
            views: Views { buffer, starts, lines: positions / 16 },
            zero: self.zero,
            out,
        });
        Ok(())
    }

    fn bias(&self, _: usize) -> i32 {
        0
    }
}

/// Invariant: the buffer holds `lines` whole lines from each start on.
#[derive(Clone, Copy)]
struct Views<'a> {
    buffer: &'a [i32],
    starts: &'a [usize],
    lines: usize,
}

impl<'a> Views<'a> {
    /// `L` lines of each view, from this one on.
    #[inline(always)]
    fn lines<const L: usize>(self, first: usize) -> impl Iterator<Item = [&'a Line; L]> {
        assert!(first + L <= self.lines);
        self.starts.iter().map(move |start| {
            // SAFETY: by the invariant, the lines lie within the buffer.
            unsafe { &*self.buffer.as_ptr().add(start + 16 * first).cast::<[Line; L]>() }.each_ref()
        })
    }
}

/// Some output channels of one group, in one strip.
struct Band<'a> {
    weights: &'a [i32],
    terms: &'a [[i32; 2]],
    views: Views<'a>,
    zero: i32,
    out: Target<'a, i32>,
}

impl IntegerLoop for Band<'_> {
    #[inline(always)]
    fn run<D: Dot, S: Simd>(self, dot: D, _: S) {
        let mut prepared =
            vec![D::prepare(i32::from_le_bytes([D::OFFSET as u8 + 1; 4])); self.views.starts.len()];
        let mut totals = vec![[0; 16]; self.views.lines];
        for (index, total) in totals.iter_mut().enumerate() {
            [[*total]] = sums(dot, &prepared, self.views.lines(index));
        }
        let mut row = 0;
        while row < self.terms.len() {
            row += match self.terms.len() - row {
                ROWS.. => self.multiply::<ROWS, D>(dot, row, &totals, &mut prepared),
                _ => self.multiply::<1, D>(dot, row, &totals, &mut prepared),
            };
        }
    }
}

impl Band<'_> {
    /// Computes `R` channels, and returns `R`.
    #[inline(always)]
    fn multiply<const R: usize, D: Dot>(
        &self,
        dot: D,
        first: usize,
        totals: &[Line],
        prepared: &mut Vec<D::Unsigned>,
    ) -> usize {
        let (depth, mut line) = (self.views.starts.len(), 0);
        prepare::<D>(prepared, &self.weights[first * depth..][..R * depth]);
        while line < totals.len() {
            line += match totals.len() - line {
                WIDE_LINES.. if D::IS_WIDE => {
                    self.tile::<R, WIDE_LINES, D>(dot, prepared, totals, first, line)
                }
                2.. if D::IS_WIDE => self.tile::<R, 2, D>(dot, prepared, totals, first, line),
                _ => self.tile::<R, 1, D>(dot, prepared, totals, first, line),
            };
        }
        R
    }

    /// Computes `L` lines of `R` channels, and returns `L`.
    #[inline(always)]
    fn tile<const R: usize, const L: usize, D: Dot>(
        &self,
        dot: D,
        weights: &[D::Unsigned],
        totals: &[Line],
        first_row: usize,
        first_line: usize,
    ) -> usize {
        let (Target { values, first, row_step, len, .. }, levels) =
            (self.out, self.views.lines(first_line));
        for (row, lines) in (first_row..).zip(&sums::<R, L, D>(dot, weights, levels)) {
            let [zero, excess] = self.terms[row];
            for (index, &(mut line)) in (first_line..).zip(lines) {
                for lane in 0..16 {
                    line[lane] = centred(
                        line[lane],
                        [zero - D::OFFSET, excess],
                        self.zero,
                        totals[index][lane],
                    );
                }
                // SAFETY: the target belongs to this task alone.
                unsafe {
                    values.write_line(
                        first + row * row_step + 16 * index,
                        1,
                        line,
                        len - 16 * index,
                    )
                };
            }
        }
        L
    }
}
