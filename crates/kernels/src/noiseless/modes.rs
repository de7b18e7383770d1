//! The likeliest values of laws of counts.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// The greatest whole number below `x`, and at least 0. A count's probability rises up to there.
///
/// Where `x` is whole, two counts tie. Parameters such as 0.1 miss that by their rounding, so an `x`
/// that is whole but for its last bits counts as whole.
pub(crate) fn whole_below(x: f64) -> i128 {
    let rounding = (x * 4.0 * f64::EPSILON).min(1e-6);
    ((x - rounding).ceil() as i128 - 1).max(0)
}

/// The greatest whole number below `(n + 1) p`.
pub(crate) fn binomial_mode(n: i128, p: f64) -> i128 {
    let product = (n + 1) as f64 * p;
    if product < 1e9 {
        return whole_below(product).min(n);
    }
    // A float would lose the product's low digits. Here `p` is above 2^-34, and so is a whole
    // multiple of 2^-87.
    let (fraction, exponent) = libm::frexp(p);
    let digits = (fraction * (1u64 << 53) as f64) as i128;
    ((n + 1) * digits - 1) >> (53 - exponent)
}

/// A class's claim to its next count. Of equal claims the last class's wins.
#[derive(PartialEq)]
struct Claim {
    quotient: f64,
    class: usize,
}

impl Eq for Claim {}

impl Ord for Claim {
    fn cmp(&self, other: &Self) -> Ordering {
        self.quotient.total_cmp(&other.quotient).then(self.class.cmp(&other.class))
    }
}

impl PartialOrd for Claim {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Shares out `total` by D'Hondt's rule: each unit goes to the largest `weight / (count + 1)`.
///
/// That gives the multinomial's likeliest counts, and of several the first in lexical order. `sum` is
/// that of the weights.
pub(crate) fn apportion(total: i64, weights: &[f64], sum: f64, counts: &mut [i64]) {
    // The rule gives each class at least its exact share, rounded down. The margin covers rounding.
    let per_weight = total as f64 / sum * (1.0 - 64.0 * f64::EPSILON);
    for (count, weight) in counts.iter_mut().zip(weights) {
        *count = (weight * per_weight) as i64;
    }
    let claim =
        |class: usize, count: i64| Claim { quotient: weights[class] / (count + 1) as f64, class };
    let mut claims: BinaryHeap<_> =
        counts.iter().enumerate().map(|(class, &count)| claim(class, count)).collect();
    for _ in counts.iter().sum()..total {
        let mut best = claims.peek_mut().expect("there is a class");
        counts[best.class] += 1;
        *best = claim(best.class, counts[best.class]);
    }
}
