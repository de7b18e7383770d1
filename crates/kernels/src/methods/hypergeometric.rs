//! Hypergeometric counts: the good items in a sample that is taken without replacement.
//!
//! The parameters are `[good, bad, sample]`. What is drawn is the rarer kind's count in the smaller of
//! the sample and the rest, whose least value is always 0.

use super::counts::{NEGLIGIBLE, SMALL_MEAN, poisson_mass};
use crate::batch::{Batch, Column, Constants, Lanes, PADDING};
use crate::math::{Real, ln, round_to_i64};
use crate::proposal::Proposal;
use crate::simd::{Float, select, vectorised};
use crate::table::{LARGEST_MEAN, Table};

/// The number of rare items, of those taken, and of all.
#[inline(always)]
fn reduce([good, bad, sample]: [f64; 3]) -> [f64; 3] {
    let total = good + bad;
    [good.lesser(bad), sample.lesser(total - sample), total]
}

#[inline(always)]
fn mean([rare, taken, total]: [f64; 3]) -> f64 {
    rare * taken / total.greater(1.0)
}

/// `P(k + 1) / P(k)`.
#[inline(always)]
fn ratio([rare, taken, total]: [f64; 3], k: f64) -> f64 {
    (rare - k) * (taken - k) / ((k + 1.0) * ((total - rare - taken) + (k + 1.0)))
}

/// The table for scalar parameters, unless the mean is too large for one.
pub(crate) fn hypergeometric_table(parameters: [f64; 3]) -> Option<Table> {
    let urn = reduce(parameters);
    (mean(urn) <= LARGEST_MEAN).then(|| Table::new(mean(urn) as u16, |k| ratio(urn, k)))
}

/// One count per lane, from slot 0.
pub(crate) fn hypergeometric_counts(
    batch: &Batch,
    parameters: &Constants<f64, 3>,
    table: Option<&Table>,
) -> Lanes<i64> {
    let mut counts = Lanes::<f64>::new();
    if let Some(table) = table {
        let narrow = table.draw(batch);
        pass!(batch, &mut *counts, |lane| narrow[lane].into());
    } else {
        let urns = per_lane!(batch.derive(parameters, |parameters| reduce(parameters)));
        let mut small = lanes!(batch, &urns, |_, urn| u8::from(mean(urn) < SMALL_MEAN));
        batch.either(&urns, &mut small, &mut counts, [by_search, by_rejection]);
    }
    lanes!(batch, parameters, |lane, [good, bad, sample]| {
        let [_, taken, _] = reduce([good, bad, sample]);
        let good_taken = select(good <= bad, counts[lane], taken - counts[lane]);
        round_to_i64(select(taken == sample, good_taken, good - good_taken))
    })
}

/// Inversion by a search from 0, in weights that start from 1. A first walk finds their sum.
fn by_search(batch: &Batch, urns: &Constants<f64, 3>, out: &mut Column<f64>) {
    let words = batch.words::<u64>(0);
    vectorised(
        out,
        #[inline(always)]
        |out| {
            // A few lanes at a time stay in registers, and seldom wait long for their slowest.
            for first in (0..batch.width()).step_by(PADDING) {
                let urns = urns.group(first);
                let urn = |lane: usize| [urns[0][lane], urns[1][lane], urns[2][lane]];
                let (mut weights, mut rests, mut k) = ([1.0; PADDING], [1.0; PADDING], 0.0);
                while weights.iter().fold(false, |any, &weight| any | (weight > 0.0)) {
                    for lane in 0..PADDING {
                        let next = weights[lane] * ratio(urn(lane), k);
                        weights[lane] = select(next >= NEGLIGIBLE * rests[lane], next, 0.0);
                        rests[lane] += weights[lane];
                    }
                    k += 1.0;
                }
                for (rest, &word) in rests.iter_mut().zip(&words[first..][..PADDING]) {
                    *rest *= f64::unit(word);
                }
                let (mut weights, mut counts, mut k) = ([1.0; PADDING], [0.0; PADDING], 0.0);
                while weights.iter().fold(false, |any, &weight| any | (weight > 0.0)) {
                    for lane in 0..PADDING {
                        let next = weights[lane] * ratio(urn(lane), k);
                        let beyond = (rests[lane] >= weights[lane]) & (next >= NEGLIGIBLE);
                        rests[lane] -= weights[lane];
                        weights[lane] = select(beyond, next, 0.0);
                        counts[lane] += select(beyond, 1.0, 0.0);
                    }
                    k += 1.0;
                }
                out[first..][..PADDING].copy_from_slice(&counts);
            }
        },
    );
}

/// `(e, f)` such that P(k) is proportional to `exp(e) / sqrt(f)`: the cells of the two-by-two table are
/// Poisson counts with given margins, and each is off its mean by the same amount.
#[inline(always)]
fn mass([rare, taken, total]: [f64; 3], mean: f64, k: f64) -> (f64, f64) {
    let excess = k - mean;
    let (a, b) = (poisson_mass(k, excess), poisson_mass((total - rare - taken) + k, excess));
    let (c, d) = (poisson_mass(rare - k, -excess), poisson_mass(taken - k, -excess));
    ((a.0 + b.0) + (c.0 + d.0), (a.1 * b.1) * (c.1 * d.1))
}

/// The ratio of uniforms, with the hat of Stadlober, "The ratio of uniforms approach for generating
/// discrete random variates" (1990).
fn by_rejection(batch: &Batch, urns: &Constants<f64, 3>, out: &mut Column<f64>) {
    let constants = per_lane!(batch.derive(urns, |urn| {
        let ([rare, taken, total], mean) = (urn, mean(urn));
        let variance = mean * (total - rare) * (total - taken) / (total * (total - 1.0));
        // The constants are 2 sqrt(2 / e) and 3 - 2 sqrt(3 / e).
        let width = 1.7155277699214135 * (variance + 0.5).sqrt() + 0.8989161620588988;
        let mode = ((rare + 1.0) * (taken + 1.0) / (total + 2.0)).floor();
        let (mode_exponent, mode_factor) = mass(urn, mean, mode);
        [rare, taken, total, mean, width, mode_exponent, 1.0 / mode_factor]
    }));
    batch.until_accepted(&constants, 0.0, out, attempt);
}

/// At least half of the attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 7>, out: &mut Column<f64>) {
    let words = batch.words::<[u64; 2]>(0);
    pass!(batch, out, constants, |lane, [rare, taken, total, mean, width, peak, scale]| {
        let (u, v) = (f64::open_unit(words[lane][0]).0, f64::open_unit(words[lane][1]).0);
        let offset = (((mean - mean.floor()) + 0.5) + width * (v - 0.5) / u).floor();
        let k = mean.floor() + offset;
        let (exponent, factor) = mass([rare, taken, total], mean, k);
        let under = 0.5 * ln((u * u) * (u * u) * (factor * scale)) <= exponent - peak;
        select((k >= 0.0) & (k <= rare.lesser(taken)) & under, k, f64::REJECTED)
    });
}
