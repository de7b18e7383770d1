//! Convolutions of bytes with constant weights, in the integer instructions of the [products](super::integers).
#![allow(unsafe_code)]

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::PoolSpec;

use super::Method;
use super::integers::{Bytes, centred, prepare, row_terms};
use crate::convolution::{Filter, Geometry, Strip};
use crate::dot::{Dot, IntegerLoop, Line, ROWS, on_integers, sums};
use crate::limit::{Limit, probe};
use crate::simd::Simd;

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
        let (plane, len) = (shape[2..].iter().product::<usize>(), shape.iter().product::<usize>());
        probe(4 * len)?;
        let (mut quads, missing) = (Vec::with_capacity(len), vec![zero as u8 ^ x.flip; plane]);
        for four in
            x.bytes.chunks((self.channels * plane).max(1)).flat_map(|group| group.chunks(4 * plane))
        {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|index| four.chunks(plane).nth(index).unwrap_or(&missing));
            let bytes = a.iter().zip(b).zip(c.iter().zip(d));
            quads.extend(bytes.map(|((&a, &b), (&c, &d))| {
                i32::from_le_bytes([a, b, c, d]) ^ i32::from_le_bytes([x.flip; 4])
            }));
        }
        self.geometry.convolve(&Centred { convolution: self, zero }, &quads, &shape, Limit::of(ctx))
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
        let Strip { group, rows, buffer, views: starts, positions, out, row_len, .. } = strip;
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
            out: &mut out[..rows.len() * row_len],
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
    /// One line of each view.
    #[inline(always)]
    fn line(self, index: usize) -> impl Iterator<Item = &'a Line> {
        assert!(index < self.lines);
        // SAFETY: by the invariant, the line lies within the buffer.
        self.starts
            .iter()
            .map(move |start| unsafe { &*self.buffer.as_ptr().add(start + 16 * index).cast() })
    }
}

/// Some output channels of one group, in one strip.
struct Band<'a> {
    weights: &'a [i32],
    terms: &'a [[i32; 2]],
    views: Views<'a>,
    zero: i32,
    out: &'a mut [i32],
}

impl IntegerLoop for Band<'_> {
    #[inline(always)]
    fn run<D: Dot, S: Simd>(mut self, dot: D, _: S) {
        let mut prepared =
            vec![D::prepare(i32::from_le_bytes([D::OFFSET as u8 + 1; 4])); self.views.starts.len()];
        let mut totals = vec![[0; 16]; self.views.lines];
        for (index, total) in totals.iter_mut().enumerate() {
            [*total] = sums::<1, D>(dot, &prepared, self.views.line(index));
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
        &mut self,
        dot: D,
        first: usize,
        totals: &[Line],
        prepared: &mut Vec<D::Unsigned>,
    ) -> usize {
        let (depth, row_len) = (self.views.starts.len(), self.out.len() / self.terms.len());
        prepare::<D>(prepared, &self.weights[first * depth..][..R * depth]);
        for (index, totals) in totals.iter().enumerate() {
            for (row, mut line) in
                (first..).zip(sums::<R, D>(dot, prepared, self.views.line(index)))
            {
                let [zero, excess] = self.terms[row];
                for lane in 0..16 {
                    line[lane] =
                        centred(line[lane], [zero - D::OFFSET, excess], self.zero, totals[lane]);
                }
                self.out[row * row_len + 16 * index..][..16].copy_from_slice(&line);
            }
        }
        R
    }
}
