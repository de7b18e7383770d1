//! Cuts a row of logits down by top-k, top-p and min-p, without sorting it.
//!
//! Each stage keeps the classes from some logit up. A cheap bound on that logit first leaves a few
//! candidates, and the exact one is then selected among those.

use super::cumulative::{peak_weight, real_weight, weight, whole};
use super::{ends, peak_of};
use crate::Result;
use crate::math::{Real, ln};
use crate::simd::{select, vectorised};

/// The classes that share a maximum, by which they are passed over together.
const BLOCK: usize = 128;
/// The scaled logits down to which a nucleus is looked for, before all classes are candidates.
const NUCLEUS_FLOORS: [f64; 3] = [-5.0, -8.0, -12.0];

/// The settings of one row.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) temperature: f64,
    pub(crate) top_k: f64,
    pub(crate) top_p: f64,
    pub(crate) min_p: f64,
}

/// Turns a logit into its distance from the peak, over the temperature.
#[derive(Clone, Copy)]
struct Scale<F> {
    peak: F,
    coldness: f64,
    peak_weight: f32,
}

impl<F: Real> Scale<F> {
    #[inline(always)]
    fn of(self, logit: F) -> f64 {
        select(logit == self.peak, 0.0, (logit.to_f64() - self.peak.to_f64()) * self.coldness)
    }

    #[inline(always)]
    fn weight(self, logit: F) -> u64 {
        weight(self.of(logit) as f32, 0.0, self.peak_weight)
    }
}

/// What is left of one row at a time, and working memory that is kept between rows.
#[derive(Default)]
pub(crate) struct Truncation<F> {
    /// The scaled logits of the classes that are kept.
    pub(crate) scaled: Vec<f32>,
    /// Those classes in rising order, or none if all are kept.
    pub(crate) classes: Vec<u32>,
    /// The largest logit of each block.
    maxima: Vec<F>,
    ranked: Vec<F>,
}

impl<F: Real> Truncation<F> {
    /// Cuts a row. `row` is its number, for errors.
    pub(crate) fn cut(&mut self, logits: &[F], settings: Settings, row: usize) -> Result<()> {
        let Settings { temperature, top_k, top_p, min_p } = settings;
        let peak = self.find_maxima(logits, row)?;
        if temperature == 0.0 {
            self.collect(logits, |logit| logit == peak, 1);
            self.classes.truncate(1);
            self.scaled = vec![0.0];
            return Ok(());
        }
        let scale =
            Scale { peak, coldness: 1.0 / temperature, peak_weight: peak_weight(logits.len()) };
        let least_scaled = if min_p >= f64::MIN_POSITIVE { ln(min_p) } else { f64::NEG_INFINITY };
        // The weight that the nucleus must reach.
        let share = |total: u64| ((total as f64 * top_p).ceil() as u64).clamp(1, total);

        let needed = if top_k > 0.0 && top_k < logits.len() as f64 {
            self.keep_top_k(logits, top_k as usize);
            share(self.kept(logits).map(|logit| scale.weight(logit)).sum())
        } else if top_p < 1.0 {
            let floors = NUCLEUS_FLOORS.map(|floor| F::of(peak.to_f64() + floor * temperature));
            let (total, above_floors) = weigh(logits, scale, floors);
            let needed = share(total);
            match floors.into_iter().zip(above_floors).find(|(_, above)| *above >= needed) {
                Some((floor, _)) => self.collect(logits, |logit| logit >= floor, usize::MAX),
                // A class without weight is never needed, and those end above this.
                None => self.collect(logits, |logit| scale.of(logit) as f32 >= -40.0, usize::MAX),
            }
            needed
        } else if least_scaled > f64::NEG_INFINITY {
            self.collect(logits, |logit| scale.of(logit) >= least_scaled, usize::MAX);
            0
        } else {
            self.classes.clear();
            self.scaled.resize(logits.len(), 0.0);
            map_slice!(&mut self.scaled[..], logits, |_, logit| scale.of(logit) as f32);
            return Ok(());
        };

        let least = if top_p < 1.0 {
            self.end_of_nucleus(logits, scale, needed)
        } else {
            F::of(f64::NEG_INFINITY)
        };
        let is_kept = |logit: F| logit >= least && scale.of(logit) >= least_scaled;
        self.classes.retain(|&class| is_kept(logits[class as usize]));
        self.scaled.clear();
        self.scaled
            .extend(self.classes.iter().map(|&class| scale.of(logits[class as usize]) as f32));
        Ok(())
    }

    /// Notes each block's largest logit, and gives the row's.
    fn find_maxima(&mut self, logits: &[F], row: usize) -> Result<F> {
        self.maxima.resize(logits.len().div_ceil(BLOCK), F::ZERO);
        let of_row = vectorised(
            &mut self.maxima[..],
            #[inline(always)]
            |maxima| {
                let (mut least, mut most) = ends::<F>(&[]);
                for (maximum, block) in maxima.iter_mut().zip(logits.chunks(BLOCK)) {
                    // With its length known, a whole block has no loop.
                    let (low, high) = match <&[F; BLOCK]>::try_from(block) {
                        Ok(whole) => ends(whole),
                        Err(_) => ends(block),
                    };
                    (*maximum, least, most) =
                        (F::from_ordered(high), least.min(low), most.max(high));
                }
                (least, most)
            },
        );
        peak_of(of_row, logits.len(), row)
    }

    /// Makes the classes that pass `test` the candidates, or at least the first `enough` of them. A
    /// larger logit must pass whenever a smaller one does.
    #[inline(always)]
    fn collect(&mut self, logits: &[F], test: impl Fn(F) -> bool, enough: usize) {
        const PIECE: usize = 16;
        self.classes.clear();
        let maxima = &self.maxima;
        vectorised(
            &mut self.classes,
            #[inline(always)]
            |classes| {
                for (block, (logits, &maximum)) in logits.chunks(BLOCK).zip(maxima).enumerate() {
                    if classes.len() >= enough || !test(maximum) {
                        continue;
                    }
                    let mut flags = [0u8; BLOCK];
                    for (flag, &logit) in flags.iter_mut().zip(logits) {
                        *flag = test(logit).into();
                    }
                    for (piece, &flags) in flags.as_chunks::<PIECE>().0.iter().enumerate() {
                        let mut left = u128::from_le_bytes(flags);
                        while left != 0 {
                            classes.push(
                                (block * BLOCK + piece * PIECE) as u32 + left.trailing_zeros() / 8,
                            );
                            left &= left - 1;
                        }
                    }
                }
            },
        );
    }

    fn kept<'a>(&'a self, logits: &'a [F]) -> impl Iterator<Item = F> + 'a {
        self.classes.iter().map(|&class| logits[class as usize])
    }

    fn rank_candidates(&mut self, logits: &[F]) {
        self.ranked.clear();
        self.ranked.extend(self.classes.iter().map(|&class| logits[class as usize]));
    }

    fn keep_top_k(&mut self, logits: &[F], k: usize) {
        // Each of the k highest blocks has a class at or above the last one's maximum.
        self.ranked.clone_from(&self.maxima);
        let bound = if k <= self.ranked.len() {
            split(&mut self.ranked, k - 1)
        } else {
            F::of(f64::NEG_INFINITY)
        };
        self.collect(logits, |logit| logit >= bound, usize::MAX);
        self.rank_candidates(logits);
        let least = split(&mut self.ranked, k - 1);
        self.classes.retain(|&class| logits[class as usize] >= least);
    }

    /// The logit at which the candidates, from the largest down, reach the weight `needed`.
    fn end_of_nucleus(&mut self, logits: &[F], scale: Scale<F>, mut needed: u64) -> F {
        self.rank_candidates(logits);
        let mut open = &mut self.ranked[..];
        while open.len() > 1 {
            let half = open.len() / 2;
            split(open, half);
            let (higher, lower) = open.split_at_mut(half);
            let of_higher =
                fold_slice!(&*higher, 0u64, |sum, logit| sum.wrapping_add(scale.weight(logit)));
            (open, needed) =
                if of_higher >= needed { (higher, needed) } else { (lower, needed - of_higher) };
        }
        open[0]
    }
}

/// Puts the logit of this rank in its place, with the larger ones before it, and gives it.
fn split<F: Real>(logits: &mut [F], rank: usize) -> F {
    *logits.select_nth_unstable_by_key(rank, |logit| std::cmp::Reverse(logit.to_ordered())).1
}

/// The weight of all classes, and of those at or above each of three logits.
fn weigh<F: Real>(logits: &[F], scale: Scale<F>, floors: [F; 3]) -> (u64, [u64; 3]) {
    vectorised(
        &mut [0f32; 4 * BLOCK],
        #[inline(always)]
        |reals| {
            let (mut total, mut above) = (0u64, [0u64; 3]);
            // In one loop with the 64-bit steps, the exponential would fill half of each register.
            for logits in logits.chunks(reals.len()) {
                let reals = &mut reals[..logits.len()];
                for (real, &logit) in reals.iter_mut().zip(logits) {
                    *real = scale.of(logit) as f32;
                }
                for real in reals.iter_mut() {
                    *real = real_weight(*real, scale.peak_weight);
                }
                for (&real, &logit) in reals.iter().zip(logits) {
                    let own = whole(real);
                    total = total.wrapping_add(own);
                    for (sum, floor) in above.iter_mut().zip(floors) {
                        *sum = sum.wrapping_add(select(logit.to_f64() >= floor.to_f64(), own, 0));
                    }
                }
            }
            (total, above)
        },
    )
}
