//! Binomial counts, each with parameters of its own.

use super::counts::{SMALL_MEAN, hat, poisson_mass, search};
use crate::batch::{Batch, Column, Constants, Lanes};
use crate::math::{Real, exp, ln, ln_with, round_to_i64, whole_to_i64};
use crate::proposal::Proposal;
use crate::simd::select;

/// One count per lane, from slot 0. The parameters are `n`, and a `p` of at most 1/2.
pub(crate) fn binomial_counts(batch: &Batch, parameters: &Constants<f64, 2>) -> Lanes<i64> {
    let mut small = lanes!(batch, parameters, |_, [n, p]| u8::from(n * p < SMALL_MEAN));
    let mut counts = Lanes::new();
    batch.either(parameters, &mut small, &mut counts, [by_search, by_rejection]);
    counts
}

fn by_search(batch: &Batch, parameters: &Constants<f64, 2>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(parameters, |[n, p]| {
        let odds = p / (1.0 - p);
        [exp(n * ln_with(1.0 - p, -p)), n * odds, odds]
    }));
    search(batch, &constants, out);
}

/// `(e, f)` such that P(k) is proportional to `exp(e) / sqrt(f)`, for `k` at `offset` from the
/// mean's floor: the successes and the failures are Poisson counts with a given sum.
#[inline(always)]
fn mass(n: f64, mean: f64, offset: f64) -> (f64, f64) {
    let (k, excess) = (mean.floor() + offset, offset - (mean - mean.floor()));
    let (successes, failures) = (poisson_mass(k, excess), poisson_mass(n - k, -excess));
    (successes.0 + failures.0, successes.1 * failures.1)
}

fn by_rejection(batch: &Batch, parameters: &Constants<f64, 2>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(parameters, |[n, p]| {
        let mean = n * p;
        let spread = (mean * (1.0 - p)).sqrt();
        let b = 1.15 + 2.53 * spread;
        let (mode_exponent, mode_factor) = mass(n, mean, ((mean - mean.floor()) + p).floor());
        let scale = (2.83 + 5.1 / b) * spread / mode_factor.sqrt();
        [n, mean, -0.0873 + 0.0248 * b + 0.01 * p, b, scale, mode_exponent]
    }));
    let mut offsets = Lanes::new();
    batch.until_accepted(&constants, 0.0, &mut offsets, attempt);
    pass!(batch, out, parameters, |lane, [n, p]| whole_to_i64((n * p).floor())
        .wrapping_add(round_to_i64(offsets[lane])));
}

/// Proposes the count's distance from the mean's floor. At least 70% of attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 6>, out: &mut Column<f64>) {
    let words = batch.words::<[u64; 2]>(0);
    pass!(batch, out, constants, |lane, [n, mean, a, b, scale, mode_exponent]| {
        let (shift, slope) = hat(words[lane][0], a, b);
        let offset = (shift + (mean - mean.floor()) + 0.5).floor();
        let (k, (exponent, factor)) = (mean.floor() + offset, mass(n, mean, offset));
        let height = f64::open_unit(words[lane][1]).0 * scale / slope;
        let under = 0.5 * ln(height * height * factor) <= exponent - mode_exponent;
        select((k >= 0.0) & (k <= n) & under, offset, f64::REJECTED)
    });
}
