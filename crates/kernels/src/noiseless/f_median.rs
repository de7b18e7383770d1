//! The median of a noncentral F distribution that has no mean: one whose `dfden` is at most 2.
//!
//! The variate is (X / a) / (Y / b), where 2X and 2Y are chi-squared with 2a and 2b degrees of freedom.
//! For b ≤ 1, Y is an exponential times a Beta(b, 1 - b) variate B. So P(Y ≥ s X) is the mean, over B,
//! of X's Laplace transform at s / B. That is one smooth integral, however extreme a and `nonc` are.

use libm::{exp, expm1, log, log1p};

/// The trapezoid rule's step along x = ln(1 / B - 1). Its error is about exp(-π² / `STEP`).
const STEP: f64 = 0.3;
/// From this far out, both the density and the transform are plain exponentials in x.
const FLAT: f64 = 36.0;

/// ln(1 + exp(x)).
fn softplus(x: f64) -> f64 {
    x.max(0.0) + log1p(exp(-x.abs()))
}

/// P(Y ≥ s X).
fn probability(a: f64, b: f64, nonc: f64, ln_s: f64) -> f64 {
    // B's density at a step, up to a factor, and the transform there.
    let point = |step: i32| {
        let x = f64::from(step) * STEP;
        let ln_u = ln_s + softplus(x);
        let ln_transform = -a * softplus(ln_u) - 0.5 * nonc * exp(-softplus(-ln_u));
        (exp(-b * x - softplus(-x)), exp(ln_transform))
    };
    let (first, last) = ((-FLAT / STEP) as i32, ((FLAT - ln_s.min(0.0)) / STEP) as i32);
    let (mut total, mut covered) = (0.0, 0.0);
    for (density, transform) in (first..=last).map(point) {
        (total, covered) = (total + density, covered + density * transform);
    }
    // The steps beyond both ends are geometric series.
    let series = |decay: f64| 1.0 / expm1(decay.max(1e-301) * STEP);
    let ((left, at_left), (right, at_right)) = (point(first), point(last));
    total += left * series(1.0 - b) + right * series(b);
    covered += left * at_left * series(1.0 - b) + right * at_right * series(a + b);
    covered / total
}

/// The median, to about 12 digits.
pub(crate) fn f_median(dfnum: f64, dfden: f64, nonc: f64) -> f64 {
    if dfnum == dfden && nonc == 0.0 {
        return 1.0;
    }
    let (a, b) = (0.5 * dfnum.min(1e300), 0.5 * dfden);
    let nonc = if dfnum > 1e300 { nonc * (1e300 / dfnum) } else { nonc };
    let excess = |ln_median: f64| probability(a, b, nonc, log(b) - log(a) - ln_median) - 0.5;

    // Steps that double find two logarithms that enclose the median's.
    let (mut old, mut new) = ((0.0, excess(0.0)), (0.0, 0.0));
    let direction = if old.1 < 0.0 { 1.0 } else { -1.0 };
    for doubling in 0..=10 {
        let next = direction * f64::from(1 << doubling);
        new = (next, excess(next));
        if new.1 * direction >= 0.0 {
            break;
        }
        old = new;
    }
    // The Illinois form of false position. If the median is beyond the floats, both ends are one.
    for _ in 0..100 {
        if (new.0 - old.0).abs() < 1e-13 || new.1.abs() < 1e-16 {
            break;
        }
        let next = new.0 - new.1 * (new.0 - old.0) / (new.1 - old.1);
        let at_next = excess(next);
        old = if (at_next < 0.0) == (new.1 < 0.0) { (old.0, 0.5 * old.1) } else { new };
        new = (next, at_next);
    }
    exp(new.0)
}
