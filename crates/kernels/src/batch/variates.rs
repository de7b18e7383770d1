//! A batch's random inputs. `slot` tells a sampler's inputs apart.

use super::{Batch, Column, Lanes};
use crate::generator::{block_number, fill_words, philox};
use crate::math::{Real, ln_with, select, sin_cos};
use crate::rng::ElementRng;
use crate::simd::{Plain, Scratch, cast, cast_mut, vectorised};

/// The standard exponential variate of a word: positive, and precise near 0 too.
#[inline(always)]
pub(crate) fn exponential<F: Real>(word: F::Word) -> F {
    let (u, u_minus_one) = F::open_unit(word);
    -ln_with(u, u_minus_one)
}

/// Two independent standard normals, by the Box-Muller transform.
#[inline(always)]
fn normal_pair<F: Real>([radius, angle]: [F::Word; 2]) -> [F; 2] {
    let energy = exponential::<F>(radius);
    let radius = (energy + energy).sqrt();
    let (angle, negate, swap) = F::angle(angle);
    let (sin, cos) = sin_cos(angle);
    let radius = select(negate, -radius, radius);
    [radius * select(swap, sin, cos), radius * select(swap, cos, sin)]
}

impl Batch {
    fn whole_run(&self) -> Batch {
        Batch::run(self.stream, self.base, self.run_width)
    }

    /// Each lane's `W` from the blocks of a retry. A `W` may serve `SHARE` neighbouring elements.
    fn retry_words<W: Plain, const SHARE: u64>(&self, slot: u8, places: &Lanes<u16>) -> Lanes<W> {
        let per_block = (size_of::<[u32; 4]>() / size_of::<W>()) as u64;
        let index = |lane: usize| (self.base + u64::from(places[lane])) / SHARE;
        let numbers =
            lanes!(self, |lane| block_number(index(lane) / per_block, slot, self.attempt));
        let (mut blocks, mut words) = (Scratch::<Column<[u64; 2]>>::new(), Lanes::new());
        philox::fill_listed(
            &self.stream,
            &numbers[..self.width()],
            cast_mut(&mut blocks[..self.width()]),
        );
        let blocks = cast::<_, W>(&blocks[..self.width()]).chunks_exact(per_block as usize);
        for (lane, (word, block)) in words.iter_mut().zip(blocks).enumerate() {
            *word = block[(index(lane) % per_block) as usize];
        }
        words
    }

    /// A sequential generator of the element in `lane` of a run.
    pub(crate) fn element_rng(&self, lane: usize) -> ElementRng {
        ElementRng::new(self.stream, self.base + lane as u64)
    }

    /// One `u32` or `u64` of random bits per lane.
    pub(crate) fn words<W: Plain>(&self, slot: u8) -> Lanes<W> {
        let mut words = Lanes::<W>::new();
        match &self.places {
            None => {
                let first = self.base * (size_of::<W>() / size_of::<u32>()) as u64;
                fill_words(&self.stream, slot, first, cast_mut(&mut words[..self.width()]));
            }
            Some(places) if self.attempt == 0 => {
                self.gather_column(&self.whole_run().words(slot), places, &mut words)
            }
            Some(places) => return self.retry_words::<W, 1>(slot, places),
        }
        words
    }

    /// One standard exponential per lane.
    pub(crate) fn exponentials<F: Real>(&self, slot: u8) -> Lanes<F> {
        let words = self.words::<F::Word>(slot);
        lanes!(self, |lane| exponential(words[lane]))
    }

    /// One standard normal per lane. Elements `2k` and `2k + 1` are a Box-Muller pair.
    pub(crate) fn normals<F: Real>(&self, slot: u8) -> Lanes<F> {
        let mut normals = Lanes::<F>::new();
        match &self.places {
            None => {
                let words = self.words::<F::Word>(slot);
                vectorised(
                    &mut *normals,
                    #[inline(always)]
                    |normals| {
                        let pairs = normals[..self.width()].as_chunks_mut().0;
                        for (pair, words) in pairs.iter_mut().zip(words.as_chunks().0) {
                            *pair = normal_pair(*words);
                        }
                    },
                );
            }
            Some(places) if self.attempt == 0 => {
                self.gather_column(&self.whole_run().normals(slot), places, &mut normals)
            }
            Some(places) => {
                let words = self.retry_words::<[F::Word; 2], 2>(slot, places);
                pass!(self, &mut normals, |lane| {
                    let [even, odd] = normal_pair(words[lane]);
                    select(places[lane] % 2 == 0, even, odd)
                });
            }
        }
        normals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_words_give_finite_normals() {
        for (radius, angle) in [(0, 0), (0, !0), (!0, 0), (!0u64, !0u64)] {
            let singles = normal_pair::<f32>([radius as u32, angle as u32]);
            assert!(singles.iter().all(|&z| half::f16::from_f32(z).is_finite() && z.abs() < 6.56));
            assert!(normal_pair::<f64>([radius, angle]).iter().all(|z| z.abs() < 8.58));
        }
    }
}
