//! Sampling with replacement, by a search in the running totals of the classes' weights.

use bytemuck::cast_slice_mut;

use super::{RowPlace, peak};
use crate::batch::{BATCH, Lanes};
use crate::dtype::Output;
use crate::error::try_vec;
use crate::generator::philox;
use crate::math::{Real, exp_parts, round_to_i64};
use crate::simd::{Float, select, vectorised};
use crate::{Result, Stream};

/// For a single sample, only the total of each group of this many classes is stored. The group that
/// the sample falls in is then weighed again.
const GROUP: usize = 256;

/// `exp(logit - peak)` in fixed point. Sums of integers are the same in any order, which lets them
/// be vectorised and grouped freely.
#[inline(always)]
pub(super) fn weight<F: Real>(logit: F, peak: F, peak_weight: f32) -> u64 {
    let gap = select(logit == peak, 0.0, (logit - peak).to_f64() as f32);
    whole(real_weight(gap, peak_weight))
}

/// The weight of a logit that is `gap` from the peak, before it is rounded.
#[inline(always)]
pub(super) fn real_weight(gap: f32, peak_weight: f32) -> f32 {
    let (mantissa, rounded) = exp_parts(gap.greater(-40.0));
    // The peak's weight is a power of two, so adding to its exponent multiplies it.
    let scale = f32::from_bits((rounded.to_bits() << 23).wrapping_add(peak_weight.to_bits()));
    mantissa * scale
}

#[inline(always)]
pub(super) fn whole(real_weight: f32) -> u64 {
    round_to_i64(real_weight.into()).cast_unsigned()
}

/// The weight of the largest logit: a power of two that keeps the total within 64 bits.
pub(super) fn peak_weight(classes: usize) -> f32 {
    (1u64 << (63 - classes.ilog2()).min(50)) as f32
}

fn weigh_each<F: Real>(logits: &[F], peak: F, peak_weight: f32, out: &mut [u64]) {
    map_slice!(out, logits, |_, logit| weight(logit, peak, peak_weight));
}

fn accumulate(sums: &mut [u64], mut total: u64) {
    for sum in sums {
        total += *sum;
        *sum = total;
    }
}

/// The weights of one row at a time, and working memory that is kept between rows.
pub(crate) struct CumulativeWeights<F> {
    samples: usize,
    peak: F,
    peak_weight: f32,
    /// The running total after each class, or after each group of them if `grouped`.
    sums: Vec<u64>,
    grouped: bool,
    words: Lanes<u64>,
    picks: Lanes<i64>,
}

impl<F: Real> CumulativeWeights<F> {
    pub(crate) fn new(samples: usize) -> Self {
        CumulativeWeights {
            samples,
            peak: F::ZERO,
            peak_weight: 1.0,
            sums: Vec::new(),
            grouped: false,
            words: Lanes::new(),
            picks: Lanes::new(),
        }
    }

    /// Computes the weights of some or all of a row's `classes`. `row` is its number, for errors.
    pub(crate) fn weigh(&mut self, logits: &[F], classes: usize, row: usize) -> Result<()> {
        let peak = peak(logits, row)?;
        let peak_weight = peak_weight(classes);
        (self.peak, self.peak_weight, self.grouped) =
            (peak, peak_weight, self.samples == 1 && logits.len() > GROUP);
        let len = if self.grouped { logits.len().div_ceil(GROUP) } else { logits.len() };
        if self.sums.len() != len {
            self.sums = try_vec(0, len)?;
        }
        if self.grouped {
            vectorised(
                &mut self.sums[..],
                #[inline(always)]
                |sums| {
                    for (sum, group) in sums.iter_mut().zip(logits.chunks(GROUP)) {
                        let mut total = 0u64;
                        for &logit in group {
                            total = total.wrapping_add(weight(logit, peak, peak_weight));
                        }
                        *sum = total;
                    }
                },
            );
        } else {
            weigh_each(logits, peak, peak_weight, &mut self.sums);
        }
        accumulate(&mut self.sums, 0);
        Ok(())
    }

    /// Draws from the `logits` that were last weighed. A row has 2^32 blocks of its own, so its
    /// samples do not depend on how many the other rows take. `classes` lists the logits'
    /// classes, unless they are all of the row's.
    pub(crate) fn draw(&mut self, place: RowPlace, logits: &[F], classes: &[u32], mut out: Output) {
        let RowPlace { stream, address: row, .. } = place;
        for done in (0..self.samples).step_by(BATCH) {
            let count = BATCH.min(self.samples - done);
            philox::fill_run(
                &stream,
                row << 32 | (done / 2) as u64,
                cast_slice_mut::<_, [u32; 4]>(&mut self.words[..count.next_multiple_of(2)]),
            );
            for index in 0..count {
                let pick = self.pick(logits, self.words[index]);
                self.picks[index] = classes.get(pick).map_or(pick as i64, |&class| class.into());
            }
            out.part(done, count).store_fitting(&self.picks[..count]);
        }
    }

    /// The index that [`draw`](Self::draw) gives first at the stream's offset, and its probability.
    pub(crate) fn draw_one(&self, stream: Stream, logits: &[F]) -> (usize, f64) {
        let mut words = [0u64; 2];
        philox::fill_run(&stream, stream.offset << 32, cast_slice_mut::<_, [u32; 4]>(&mut words));
        let pick = self.pick(logits, words[0]);
        (
            pick,
            weight(logits[pick], self.peak, self.peak_weight) as f64
                / self.sums[self.sums.len() - 1] as f64,
        )
    }

    fn pick(&self, logits: &[F], word: u64) -> usize {
        let target = ((u128::from(word) * u128::from(self.sums[self.sums.len() - 1])) >> 64) as u64;
        let found = self.sums.partition_point(|&sum| sum <= target);
        if !self.grouped {
            return found;
        }
        let group = &logits[found * GROUP..logits.len().min((found + 1) * GROUP)];
        let sums = &mut [0; GROUP][..group.len()];
        weigh_each(group, self.peak, self.peak_weight, sums);
        accumulate(sums, found.checked_sub(1).map_or(0, |before| self.sums[before]));
        found * GROUP + sums.partition_point(|&sum| sum <= target)
    }
}
