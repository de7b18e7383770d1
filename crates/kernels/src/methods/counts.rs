//! What the samplers of counts share.

use crate::batch::{BATCH, Batch, Column, Constants, Lanes};
use crate::math::{Real, ln_1p_minus, round_to_i64, whole_to_i64};
use crate::simd::{Float, Scratch, select, vectorised};

/// Below this mean a count is found by search, and from it on by transformed rejection.
pub(crate) const SMALL_MEAN: f64 = 10.0;

/// The search stops at a value less likely than this, which is below the uniform's resolution.
pub(crate) const NEGLIGIBLE: f64 = 1.0 / (1u64 << 60) as f64;

/// Inverts the law with `P(0) = first` and `P(k + 1) = P(k) (a - b k) / (k + 1)` by a search from
/// 0, on the uniform of slot 0. The constants are `[first, a, b]`.
pub(crate) fn search(batch: &Batch, constants: &Constants<f64, 3>, out: &mut Column<i64>) {
    let words = batch.words::<u64>(0);
    let mut state = Scratch::<[Column<f64>; 4]>::new();
    let [rest, mass, a, b] = &mut *state;
    pass!(batch, rest, |lane| f64::unit(words[lane]));
    pass!(batch, mass, constants, |_, [first, _, _]| first);
    pass!(batch, a, constants, |_, [_, a, _]| a);
    pass!(batch, b, constants, |_, [_, _, b]| b);
    let mut counts = lanes!(batch, |_| 0i64);
    vectorised(
        &mut *state,
        #[inline(always)]
        |[rest, mass, a, b]| {
            let mut k = 0.0;
            loop {
                let (reciprocal, mut moved) = (1.0 / (k + 1.0), 0);
                for lane in 0..batch.width().min(BATCH) {
                    let next = mass[lane] * ((a[lane] - b[lane] * k) * reciprocal);
                    let beyond = (rest[lane] >= mass[lane]) & (next >= NEGLIGIBLE);
                    // A lane that has stopped has no mass, so it never moves again.
                    (rest[lane], mass[lane]) = (rest[lane] - mass[lane], select(beyond, next, 0.0));
                    counts[lane] += i64::from(beyond);
                    moved |= i64::from(beyond);
                }
                if moved == 0 {
                    break;
                }
                k += 1.0;
            }
        },
    );
    out[..batch.width()].copy_from_slice(&counts[..batch.width()]);
}

/// `(e, f)` such that the Poisson probability of `k` is `exp(e) / sqrt(f)`, given `excess`, which
/// is `k` minus the mean. No large terms cancel, so it holds up to any mean (Loader, "Fast and
/// accurate computation of binomial probabilities").
#[inline(always)]
pub(crate) fn poisson_mass<F: Real>(k: F, excess: F) -> (F, F) {
    let of = F::of;
    let r = F::ONE / k.greater(F::ONE);
    let s = r * r;
    let series = r
        * (of(1.0 / 12.0) - s * (of(1.0 / 360.0) - s * (of(1.0 / 1260.0) - s * of(1.0 / 1680.0))));
    let small = select(
        k == of(1.0),
        of(0.08106146679532726),
        select(k == of(2.0), of(0.0413406959554093), of(0.02767792568499834)),
    );
    let exponent = k * ln_1p_minus(-excess * r) - select(k < of(4.0), small, series);
    (
        select(k == F::ZERO, excess, exponent),
        select(k == F::ZERO, F::ONE, of(std::f64::consts::TAU) * k),
    )
}

/// Draws from the *hat*, the envelope that covers the law in Hörmann's transformed rejection. Gives
/// the offset from the hat's centre, and the reciprocal of the hat's density there.
#[inline(always)]
pub(crate) fn hat<F: Real>(word: F::Word, a: F, b: F) -> (F, F) {
    let (u, u_minus_one) = F::open_unit(word);
    let reciprocal = F::ONE / u.lesser(-u_minus_one);
    (((a + a) * reciprocal + b) * (u - F::of(0.5)), a * reciprocal * reciprocal + b)
}

/// Turns whole floats below 2^63 into integers. A logarithm does not resolve a huge count, so all
/// bits after its first 37 come from slot 1. The law is flat over such a range.
pub(crate) fn with_random_low_bits(batch: &Batch, counts: &Column<f64>) -> Lanes<i64> {
    const LEAST_UNRESOLVED: f64 = (1u64 << 37) as f64;
    let mut wholes = lanes!(batch, |lane| whole_to_i64(counts[lane]));
    let live = &counts[batch.live.clone()];
    if fold_slice!(live, false, |found, count| found | (count >= LEAST_UNRESOLVED)) {
        let words = batch.words::<u32>(1);
        batch.pass(
            &mut wholes,
            &Constants::<u8, 0>::Shared([]),
            #[inline(always)]
            |lane, whole: i64, []| {
                let top_bit = f64::from_bits(counts[lane].to_bits() & f64::INFINITY.to_bits());
                let mask =
                    round_to_i64((top_bit * (2.0 / LEAST_UNRESOLVED)).greater(1.0)).wrapping_sub(1);
                whole & !mask | i64::from(words[lane]) & mask
            },
        );
    }
    wholes
}
