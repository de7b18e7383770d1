//! Drawing classes from one row of logits.

use crate::batch::{BATCH, Batch, Lanes};
use crate::dtype::Output;
use crate::error::try_vec;
use crate::generator::philox;
use crate::math::{Real, exp_parts, ln, round_to_i64, select};
use crate::simd::{cast_mut, vectorised};
use crate::{Error, Result, Stream};

/// How many classes share one sum when a row gives a single sample.
const GROUP: usize = 256;

/// The largest logit of a row that holds no NaN and something to draw.
fn peak<F: Real>(logits: &[F], row: usize) -> Result<F> {
    let (least, most) = vectorised(
        &mut (),
        #[inline(always)]
        |()| {
            let (mut least, mut most) = (F::ZERO.rank(), F::of(f64::NEG_INFINITY).rank());
            for logit in logits {
                (least, most) = (least.min(logit.rank()), most.max(logit.rank()));
            }
            (F::from_rank(least), F::from_rank(most))
        },
    );
    let problem = match most.to_f64() {
        most if most.is_nan() || least.to_f64().is_nan() => "holds NaN",
        _ if logits.is_empty() => "has no classes",
        f64::NEG_INFINITY => "is all -inf",
        _ => return Ok(most),
    };
    Err(Error::Row { row, problem: problem.into() })
}

/// `exp(logit - peak)` in fixed point. Sums of integers are the same in any order, which lets them
/// be vectorised and grouped freely.
#[inline(always)]
fn weight<F: Real>(logit: F, peak: F, one: f32) -> u64 {
    let gap = select(logit == peak, 0.0, (logit - peak).to_f64() as f32).greater(-40.0);
    let (mantissa, rounded) = exp_parts(gap);
    round_to_i64((mantissa * f32::power_of_two(rounded) * one).into()).cast_unsigned()
}

fn weigh_each<F: Real>(logits: &[F], peak: F, one: f32, out: &mut [u64]) {
    vectorised(
        out,
        #[inline(always)]
        |out| {
            for (out, &logit) in out.iter_mut().zip(logits) {
                *out = weight(logit, peak, one);
            }
        },
    );
}

fn accumulate(sums: &mut [u64], mut total: u64) {
    for sum in sums {
        total += *sum;
        *sum = total;
    }
}

/// Sampling with replacement, by inversion of the cumulative weights.
pub(crate) struct Weights<F> {
    samples: usize,
    peak: F,
    /// The weight of the peak.
    one: f32,
    /// The running total after each class, or after each group of them if `grouped`.
    sums: Vec<u64>,
    grouped: bool,
    words: Lanes<u64>,
    picks: Lanes<i64>,
}

impl<F: Real> Weights<F> {
    pub(crate) fn new(samples: usize) -> Self {
        Weights {
            samples,
            peak: F::ZERO,
            one: 1.0,
            sums: Vec::new(),
            grouped: false,
            words: Lanes::new(),
            picks: Lanes::new(),
        }
    }

    pub(crate) fn weigh(&mut self, logits: &[F], row: usize) -> Result<()> {
        let peak = peak(logits, row)?;
        let one = (1u64 << (63 - logits.len().ilog2()).min(50)) as f32;
        (self.peak, self.one, self.grouped) =
            (peak, one, self.samples == 1 && logits.len() > GROUP);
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
                            total = total.wrapping_add(weight(logit, peak, one));
                        }
                        *sum = total;
                    }
                },
            );
        } else {
            weigh_each(logits, peak, one, &mut self.sums);
        }
        accumulate(&mut self.sums, 0);
        Ok(())
    }

    /// Draws from the `logits` that were last weighed. A row has 2^32 blocks of its own, so its
    /// samples do not depend on how many the other rows take.
    pub(crate) fn draw(&mut self, stream: Stream, row: u64, logits: &[F], mut out: Output) {
        for done in (0..self.samples).step_by(BATCH) {
            let count = BATCH.min(self.samples - done);
            philox::fill_run(
                &stream,
                row << 32 | (done / 2) as u64,
                cast_mut(&mut self.words[..count.next_multiple_of(2)]),
            );
            for index in 0..count {
                self.picks[index] = self.pick(logits, self.words[index]) as i64;
            }
            out.part(done, count).store_fitting(&self.picks[..count]);
        }
    }

    fn pick(&self, logits: &[F], word: u64) -> usize {
        let target = ((u128::from(word) * u128::from(self.sums[self.sums.len() - 1])) >> 64) as u64;
        let found = self.sums.partition_point(|&sum| sum <= target);
        if !self.grouped {
            return found;
        }
        let group = &logits[found * GROUP..logits.len().min((found + 1) * GROUP)];
        let sums = &mut [0; GROUP][..group.len()];
        weigh_each(group, self.peak, self.one, sums);
        accumulate(sums, found.checked_sub(1).map_or(0, |before| self.sums[before]));
        found * GROUP + sums.partition_point(|&sum| sum <= target)
    }
}

/// Sampling without replacement: the classes in the order of their Gumbel-perturbed logits.
#[derive(Default)]
pub(crate) struct Race {
    /// Each class's perturbed logit, its noise (which breaks ties) and its index.
    entrants: Vec<(f64, f64, i64)>,
}

impl Race {
    pub(crate) fn run<F: Real>(
        &mut self,
        stream: Stream,
        address: u64,
        logits: &[F],
        row: usize,
        out: Output,
    ) -> Result<()> {
        peak(logits, row)?;
        let finite = logits.iter().map(|logit| logit.to_f64()).filter(|logit| logit.is_finite());
        let half_peak = 0.5 * finite.fold(f64::MIN, f64::greater);
        if self.entrants.capacity() < logits.len() {
            self.entrants = try_vec(Default::default(), logits.len())?;
        }
        self.entrants.clear();
        for (done, batch) in Batch::cover(stream, address * logits.len() as u64, logits.len()) {
            let energies = batch.exponentials::<f64>(0);
            let noise = lanes!(batch, |lane| -ln(energies[lane]));
            for (class, &noise) in (done..).zip(&noise[batch.live.clone()]) {
                let logit = logits[class].to_f64();
                if logit > f64::NEG_INFINITY {
                    self.entrants.push((
                        (0.5 * logit - half_peak) + 0.5 * noise,
                        noise,
                        class as i64,
                    ));
                }
            }
        }
        let (possible, samples) = (self.entrants.len(), out.len());
        if possible < samples {
            let problem = format!(
                "has {possible} possible classes, too few for {samples} samples without replacement"
            );
            return Err(Error::Row { row, problem });
        }
        let order = |a: &(f64, f64, i64), b: &(f64, f64, i64)| {
            b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2))
        };
        self.entrants.select_nth_unstable_by(samples - 1, order);
        self.entrants[..samples].sort_unstable_by(order);
        out.store_fitting(
            &self.entrants[..samples].iter().map(|entrant| entrant.2).collect::<Vec<_>>(),
        );
        Ok(())
    }
}
