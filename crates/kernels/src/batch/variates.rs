//! The random words, exponentials and normals that samplers start from.
//!
//! A sampler that needs several independent inputs per element takes each from another `slot`.

use std::mem::MaybeUninit;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::transforms::{normal_pair, radius};
use super::{BATCH, Batch, Column, Lanes};
use crate::dtype::Output;
use crate::generator::philox::Listed;
use crate::generator::{block_number, fill_words, philox, xoshiro};
use crate::math::Real;
use crate::rng::ElementRng;
use crate::simd::{Float, Scratch, WordSlot, written_as_words};
use crate::{DType, Element, Generator};

/// What the lanes of slot 0 are filled with before a method runs.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Words,
    /// Uniforms on [0, 1).
    Units,
}

impl Batch {
    fn whole_run(&self) -> Batch {
        Batch { places: None, live: 0..self.run_width, attempt: 0, ..*self }
    }

    /// A sequential generator of the element in `lane` of a run.
    pub(crate) fn element_rng(&self, lane: usize) -> ElementRng {
        let (stream, address) = self.element(lane);
        ElementRng::new(stream, address)
    }

    /// Fills each lane with one, two or four random words.
    pub(crate) fn fill_words<W: Pod>(&self, slot: u8, out: &mut Column<W>) {
        let (own_slot, words_each) = (self.first_slot + slot, size_of::<W>() / size_of::<u32>());
        match &self.places {
            None => {
                let words = cast_slice_mut::<_, u32>(&mut out[..self.width()]);
                let Some(width) = self.draw_width else {
                    return fill_words(
                        &self.stream,
                        own_slot,
                        self.base * words_each as u64,
                        words,
                    );
                };
                let (first, blocks) = (block_number(0, own_slot, 0), words.as_chunks_mut().0);
                self.fill_blocks_of_draws(
                    first,
                    width * words_each / 4,
                    0..blocks.len() as u16,
                    blocks,
                );
            }
            Some(places) if self.attempt == 0 => {
                self.gather_column(&self.whole_run().words(slot), places, out)
            }
            // A retry takes the first words of the block at the element's address.
            Some(places) => {
                let first = block_number(self.base, own_slot, self.attempt);
                let mut blocks = Scratch::<Column<[u64; 2]>>::new();
                let (numbers, wanted) =
                    (&places[..self.width()], cast_slice_mut(&mut blocks[..self.width()]));
                match self.draw_width {
                    Some(width) => {
                        self.fill_blocks_of_draws(first, width, numbers.iter().copied(), wanted)
                    }
                    None => philox::fill_listed(
                        &self.stream,
                        first,
                        Listed { numbers, draws: None },
                        wanted,
                    ),
                }
                for lane in 0..self.width() {
                    out[lane] = cast_slice(&blocks[lane..=lane])[0];
                }
            }
        }
    }

    /// Fills the lanes of a run with the uniforms of slot 0.
    pub(crate) fn fill_units<F: Real>(&self, out: &mut Column<F>) {
        if self.stream.generator == Generator::Xoshiro {
            return self.xoshiro_units::<F, u32>(cast_slice_mut(&mut out[..self.width()]));
        }
        self.fill_words(0, out);
        update!(self, out, |bits| F::unit(bits.word()));
    }

    /// This generator is so quick that a second pass over its words would take half as long again.
    fn xoshiro_units<F: Real, S: WordSlot>(&self, out: &mut [S]) {
        let first = self.base * (size_of::<F>() / size_of::<u32>()) as u64;
        xoshiro::fill(
            &self.stream,
            self.first_slot,
            first,
            out.as_chunks_mut().0,
            #[inline(always)]
            |row| {
                let mut pairs: [u64; 8] = bytemuck::cast(row);
                for bits in cast_slice_mut::<_, F>(&mut pairs) {
                    *bits = F::unit(bits.word());
                }
                bytemuck::cast(pairs)
            },
        );
    }

    /// Initialises the `f32` or `f64` output of a full batch.
    #[allow(unsafe_code)]
    pub(crate) fn start<'m, T: Element>(
        &self,
        start: Start,
        memory: &'m mut [MaybeUninit<T>],
    ) -> &'m mut [T] {
        assert!(self.places.is_none() && self.live == (0..BATCH) && memory.len() == BATCH);
        let first = self.base * (size_of::<T>() / size_of::<u32>()) as u64;
        let wants_units = matches!(start, Start::Units);
        let is_fused = wants_units && self.stream.generator == Generator::Xoshiro;
        let write = |words: &mut [MaybeUninit<u32>]| match T::DTYPE {
            DType::F32 if is_fused => self.xoshiro_units::<f32, _>(words),
            _ if is_fused => self.xoshiro_units::<f64, _>(words),
            _ => fill_words(&self.stream, 0, first, words),
        };
        // SAFETY: the length is a multiple of 16, so the generator writes every word.
        let values = unsafe { written_as_words(memory, write) };
        match T::as_output(values) {
            _ if is_fused || !wants_units => (),
            Output::F32(out) => map_slice!(out, |bits| f32::unit(bits.word())),
            Output::F64(out) => map_slice!(out, |bits| f64::unit(bits.word())),
            _ => unreachable!("only these two types are written as words"),
        }
        values
    }

    /// [`fill_words`](Self::fill_words) into new lanes.
    pub(crate) fn words<W: Pod>(&self, slot: u8) -> Lanes<W> {
        let mut words = Lanes::new();
        self.fill_words(slot, &mut words);
        words
    }

    /// One standard exponential per lane.
    pub(crate) fn exponentials<F: Real>(&self, slot: u8) -> Lanes<F> {
        let mut lanes = self.words::<F>(slot);
        self.words_to_exponentials(&mut lanes);
        lanes
    }

    /// One standard normal per lane. At the first attempt, elements `2k` and `2k + 1` are a
    /// Box-Muller pair; a retry takes the first half of a pair of its own.
    fn fill_normals<F: Real>(&self, slot: u8, out: &mut Column<F>) {
        match &self.places {
            None => {
                self.fill_words(slot, out);
                self.words_to_normals(out);
            }
            Some(places) if self.attempt == 0 => {
                let mut all = Lanes::new();
                self.whole_run().fill_normals(slot, &mut all);
                self.gather_column(&all, places, out);
            }
            Some(_) => {
                let words = self.words::<[F::Word; 2]>(slot);
                pass!(self, out, |lane| normal_pair(radius(words[lane][0]), words[lane][1])[0]);
            }
        }
    }

    /// [`fill_normals`](Self::fill_normals) into new lanes.
    pub(crate) fn normals<F: Real>(&self, slot: u8) -> Lanes<F> {
        let mut normals = Lanes::new();
        self.fill_normals(slot, &mut normals);
        normals
    }
}
