//! The random words, exponentials and normals that samplers start from.
//!
//! A sampler that needs several independent inputs per element takes each from another `slot`.

use std::mem::MaybeUninit;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{BATCH, Batch, Column, Lanes, PADDING};
use crate::Element;
use crate::generator::{block_number, fill_words, philox};
use crate::math::{Real, ln_with, sin_cos};
use crate::rng::ElementRng;
use crate::simd::{Scratch, select, vectorised, written_as_words};

/// The standard exponential variate of a word: positive, and precise near 0 too.
#[inline(always)]
pub(crate) fn exponential<F: Real>(word: F::Word) -> F {
    let (u, u_minus_one) = F::open_unit(word);
    -ln_with(u, u_minus_one)
}

/// The radius of a Box-Muller pair.
#[inline(always)]
pub(crate) fn radius<F: Real>(word: F::Word) -> F {
    let half_square = exponential::<F>(word);
    (half_square + half_square).sqrt()
}

/// The two independent standard normals at this radius and at the angle of `word`.
#[inline(always)]
fn normal_pair<F: Real>(radius: F, word: F::Word) -> [F; 2] {
    let (angle, negate, swap) = F::angle(word);
    let (sin, cos) = sin_cos(angle);
    let radius = select(negate, -radius, radius);
    [radius * select(swap, sin, cos), radius * select(swap, cos, sin)]
}

impl Batch {
    fn whole_run(&self) -> Batch {
        Batch::run(self.stream, self.base, self.run_width).with_first_slot(self.first_slot)
    }

    /// The pairs of lanes that a pass computes. Any bits are valid words, so it may run past the width.
    #[inline(always)]
    fn pairs(&self) -> usize {
        ((self.width() / 2 + PADDING - 1) & !(PADDING - 1)).min(BATCH / 2)
    }

    /// A sequential generator of the element in `lane` of a run.
    pub(crate) fn element_rng(&self, lane: usize) -> ElementRng {
        ElementRng::new(self.stream, self.base + lane as u64)
    }

    /// Fills each lane with one, two or four random words.
    pub(crate) fn fill_words<W: Pod>(&self, slot: u8, out: &mut Column<W>) {
        match &self.places {
            None => {
                let first = self.base * (size_of::<W>() / size_of::<u32>()) as u64;
                fill_words(
                    &self.stream,
                    self.first_slot + slot,
                    first,
                    cast_slice_mut::<_, u32>(&mut out[..self.width()]),
                );
            }
            Some(places) if self.attempt == 0 => {
                self.gather_column(&self.whole_run().words(slot), places, out)
            }
            // A retry takes the first words of the block at the element's address.
            Some(places) => {
                let first = block_number(self.base, self.first_slot + slot, self.attempt);
                let mut blocks = Scratch::<Column<[u64; 2]>>::new();
                philox::fill_listed(
                    &self.stream,
                    first,
                    &places[..self.width()],
                    cast_slice_mut(&mut blocks[..self.width()]),
                );
                for lane in 0..self.width() {
                    out[lane] = cast_slice(&blocks[lane..=lane])[0];
                }
            }
        }
    }

    /// Initialises the `f32` or `f64` output of a full batch with the words of slot 0.
    #[allow(unsafe_code)]
    pub(crate) fn start_from_words<'m, T: Element>(
        &self,
        memory: &'m mut [MaybeUninit<T>],
    ) -> &'m mut [T] {
        assert!(self.places.is_none() && self.live == (0..BATCH) && memory.len() == BATCH);
        let first = self.base * (size_of::<T>() / size_of::<u32>()) as u64;
        // SAFETY: the length is a multiple of 16, so `fill_words` writes every word.
        unsafe { written_as_words(memory, |words| fill_words(&self.stream, 0, first, words)) }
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
        update!(self, &mut *lanes, |bits| exponential(bits.word()));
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

    /// Replaces the words in the lanes of a run by standard normals.
    pub(crate) fn words_to_normals<F: Real>(&self, out: &mut Column<F>) {
        // Two short passes keep more vectors in flight than a long one. They go by whole blocks and take
        // both words of a pair, because a loop that reads every other word ends with scalar steps.
        let (mut halves, words) = (Lanes::<F>::new(), &*out);
        vectorised(
            &mut *halves,
            #[inline(always)]
            |halves| {
                let (radii, angles) = halves.split_at_mut(BATCH / 2);
                let blocks = radii
                    .as_chunks_mut::<PADDING>()
                    .0
                    .iter_mut()
                    .zip(angles.as_chunks_mut::<PADDING>().0);
                for ((radii, angles), words) in
                    blocks.zip(words[..2 * self.pairs()].as_chunks::<{ 2 * PADDING }>().0)
                {
                    for pair in 0..PADDING {
                        (radii[pair], angles[pair]) =
                            (radius(words[2 * pair].word()), words[2 * pair + 1]);
                    }
                }
            },
        );
        let (radii, angles) = halves.split_at(BATCH / 2);
        vectorised(
            out,
            #[inline(always)]
            |out| {
                let blocks =
                    radii.as_chunks::<PADDING>().0.iter().zip(angles.as_chunks::<PADDING>().0);
                for ((radii, angles), out) in
                    blocks.zip(out[..2 * self.pairs()].as_chunks_mut::<{ 2 * PADDING }>().0)
                {
                    for pair in 0..PADDING {
                        [out[2 * pair], out[2 * pair + 1]] =
                            normal_pair(radii[pair], angles[pair].word());
                    }
                }
            },
        );
    }

    /// [`fill_normals`](Self::fill_normals) into new lanes.
    pub(crate) fn normals<F: Real>(&self, slot: u8) -> Lanes<F> {
        let mut normals = Lanes::new();
        self.fill_normals(slot, &mut normals);
        normals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_words_give_finite_normals() {
        for (first, angle) in [(0, 0), (0, !0), (!0, 0), (!0u64, !0u64)] {
            let singles = normal_pair::<f32>(radius(first as u32), angle as u32);
            assert!(singles.iter().all(|&z| half::f16::from_f32(z).is_finite() && z.abs() < 6.56));
            assert!(normal_pair::<f64>(radius(first), angle).iter().all(|z| z.abs() < 8.58));
        }
    }
}
