//! Poisson counts, each at a rate of its own.

use super::counts::{SMALL_MEAN, hat, poisson_mass, search};
use crate::batch::{Batch, Column, Constants, Lanes};
use crate::math::{Real, exp, ln, round_to_i64, whole_to_i64};
use crate::simd::{Scratch, select};

/// From this rate on, the rejection test is computed in `f64`.
const DOUBLE_FROM: f64 = 1024.0;

/// One count per lane, from slot 0, for rates up to 9e18.
pub(crate) fn poisson_counts(batch: &Batch, rates: &Constants<f64, 1>) -> Lanes<i64> {
    let mut small = lanes!(batch, rates, |_, [rate]| u8::from(rate < SMALL_MEAN));
    let mut counts = Lanes::new();
    batch.either(rates, &mut small, &mut counts, [by_search, by_rejection]);
    counts
}

fn by_search(batch: &Batch, rates: &Constants<f64, 1>, out: &mut Column<i64>) {
    search(batch, &per_lane!(batch.derive(rates, |[rate]| [exp(-rate), rate, 0.0])), out);
}

fn by_rejection(batch: &Batch, rates: &Constants<f64, 1>, out: &mut Column<i64>) {
    if !per_lane!(batch.any(rates, |[rate]| rate >= DOUBLE_FROM)) {
        return reject::<f32>(batch, rates, out);
    }
    let mut large = lanes!(batch, rates, |_, [rate]| u8::from(rate >= DOUBLE_FROM));
    batch.either(rates, &mut large, out, [reject::<f64>, reject::<f32>]);
}

fn reject<F: Real>(batch: &Batch, rates: &Constants<f64, 1>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(rates, |[rate]| {
        [
            F::of(rate.floor()),
            F::of(rate - rate.floor()),
            F::of(0.931) + F::of(2.53) * F::of(rate).sqrt(),
        ]
    }));
    let mut offsets = Lanes::new();
    batch.until_accepted(&constants, F::ZERO, &mut offsets, attempt);
    pass!(batch, out, rates, |lane, [rate]| whole_to_i64(rate.floor())
        .wrapping_add(round_to_i64(offsets[lane].to_f64())));
}

/// A point under the hat: its distance from the hat's centre, and the hat's height there.
#[inline(always)]
fn propose<F: Real>(word: F::Word, b: F) -> (F, F) {
    let (shift, slope) = hat(word, F::of(-0.059) + F::of(0.02483) * b, b);
    // The paper's 1.1239 and 1.1328, raised by 1%: its hat dips below the law, by up to 0.6%.
    let scale = F::of(1.1352) * (b - F::of(3.4)) + F::of(1.1442);
    (shift, scale / ((b - F::of(3.4)) * slope))
}

/// Proposes the count's distance from the rate's floor. At least 73% of attempts succeed.
fn attempt<F: Real>(batch: &Batch, constants: &Constants<F, 3>, out: &mut Column<F>) {
    let (of, words) = (F::of, batch.words::<[F::Word; 2]>(0));
    let mut proposals = Scratch::<[Column<F>; 2]>::new();
    batch.pass_each(
        &mut proposals,
        constants,
        #[inline(always)]
        |lane, [_, fraction, b]| {
            let (shift, height) = propose(words[lane][0], b);
            [(shift + fraction + of(0.43)).floor(), F::open_unit(words[lane][1]).0 * height]
        },
    );
    let [offsets, heights] = &*proposals;
    pass!(batch, out, constants, |lane, [base, fraction, _]| {
        let (offset, height) = (offsets[lane], heights[lane]);
        let (exponent, factor) = poisson_mass(base + offset, offset - fraction);
        select(
            (base + offset >= F::ZERO) & (of(0.5) * ln(height * height * factor) <= exponent),
            offset,
            F::REJECTED,
        )
    });
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Discrete, Poisson};

    use super::propose;

    #[test]
    fn the_hat_covers_the_law() {
        let mut highest = 0.0f64;
        for rate in (0..900).map(|step| 10.0 * 1.007f64.powi(step)) {
            let law = Poisson::new(rate).unwrap();
            for word in (1..4096).map(|step| step << 52) {
                let (shift, height) = propose::<f64>(word, 0.931 + 2.53 * rate.sqrt());
                let count = (shift + rate + 0.43).floor();
                if count >= 0.0 {
                    highest = highest.max(law.pmf(count as u64) / height);
                }
            }
        }
        assert!((0.99..1.0).contains(&highest), "{highest}");
    }
}
