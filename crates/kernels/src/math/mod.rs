//! Elementary functions of one lane, from IEEE 754's exactly rounded operations alone.
//!
//! They are branch-free, so that loops over them vectorise. The error bounds are checked by sweeps
//! in `tests.rs`.

mod real;
#[cfg(test)]
mod tests;

pub(crate) use real::Real;

use crate::simd::{Float, select};

/// Horner's rule on every `stride`-th coefficient from `first` on.
#[inline(always)]
fn horner<F: Real>(coefficients: &[F], first: usize, stride: usize, x: F) -> F {
    let mut index = first + (coefficients.len() - 1 - first) / stride * stride;
    let mut sum = coefficients[index];
    while index > first {
        index -= stride;
        sum = sum * x + coefficients[index];
    }
    sum
}

/// From five coefficients on, the even and the odd powers are summed apart, to halve the latency.
#[inline(always)]
fn polynomial<F: Real>(coefficients: &[F], x: F) -> F {
    if coefficients.len() < 5 {
        horner(coefficients, 0, 1, x)
    } else {
        horner(coefficients, 0, 2, x * x) + x * horner(coefficients, 1, 2, x * x)
    }
}

/// `s` with `1 + f = (1 + s) / (1 - s)`.
#[inline(always)]
pub(crate) fn ln_quotient<F: Real>(f: F) -> F {
    f / (F::of(2.0) + f)
}

/// `f - ln(1 + f)`, for `1 + f` in [√½, √2) and its [`ln_quotient`].
#[inline(always)]
pub(crate) fn ln_deficit<F: Real>(f: F, s: F) -> F {
    let z = s * s;
    s * (f - z * polynomial(F::ATANH, z))
}

/// `(e ln 2, f)` with `y = (1 + f) 2^e`. Near 1, `f` is the more exact `y_minus_one`.
#[inline(always)]
pub(crate) fn ln_reduced<F: Real>(y: F, y_minus_one: F) -> (F, F) {
    let (exponent, mantissa) = y.split();
    (
        exponent * F::of(std::f64::consts::LN_2),
        select(exponent == F::ZERO, y_minus_one, mantissa - F::ONE),
    )
}

/// `ln(y)` of a positive normal number, given `y - 1` as well. Within 2 ULP.
#[inline(always)]
pub(crate) fn ln_with<F: Real>(y: F, y_minus_one: F) -> F {
    let (octaves, f) = ln_reduced(y, y_minus_one);
    octaves + (f - ln_deficit(f, ln_quotient(f)))
}

/// `ln(y)` of a positive normal number. Within 2 ULP.
#[inline(always)]
pub(crate) fn ln<F: Real>(y: F) -> F {
    ln_with(y, y - F::ONE)
}

/// `ln(1 + x) - x` for `x > -1`, without cancellation near 0. Within 16 ULP.
#[inline(always)]
pub(crate) fn ln_1p_minus<F: Real>(x: F) -> F {
    let (octaves, f) = ln_reduced(F::ONE + x, x);
    (octaves + (f - x)) - ln_deficit(f, ln_quotient(f))
}

/// `exp(x - n ln 2)` and `n + ROUNDER`, for the whole `n` nearest to `x / ln 2`.
#[inline(always)]
pub(crate) fn exp_parts<F: Real>(x: F) -> (F, F) {
    let rounded = x * F::of(std::f64::consts::LOG2_E) + F::ROUNDER;
    let n = rounded - F::ROUNDER;
    let r = (x - n * F::LN_2_PARTS[0]) - n * F::LN_2_PARTS[1];
    (F::ONE + (r + r * r * polynomial(F::EXP, r)), rounded)
}

/// `exp(x)` of any number but NaN, with gradual underflow. Within 2 ULP.
#[inline(always)]
pub(crate) fn exp<F: Real>(x: F) -> F {
    let (mantissa, rounded) = exp_parts(x.greater(F::EXP_LIMITS[0]).lesser(F::EXP_LIMITS[1]));
    let half = (rounded - F::ROUNDER) * F::of(0.5) + F::ROUNDER;
    mantissa * F::power_of_two(half) * F::power_of_two((rounded - half) + F::ROUNDER)
}

/// `exp(x) - 1`, without cancellation near 0. Within 8 ULP.
#[inline(always)]
pub(crate) fn exp_m1(x: f64) -> f64 {
    select(x.abs() < 0.34375, x + x * x * polynomial(f64::EXP, x), exp(x) - 1.0)
}

/// `atan(t)` of a finite number. Within 3 ULP.
#[inline(always)]
pub(crate) fn atan(t: f64) -> f64 {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};
    /// (atan(x) / x - 1) / x², in powers of x², for |x| ≤ tan(π/8).
    const ATAN: &[f64] = &[
        -0.3333333333333333,
        0.19999999999995516,
        -0.14285714284665682,
        0.11111111015187018,
        -0.0909090457530649,
        0.07692183125376892,
        -0.06664510525508936,
        0.05858140904866328,
        -0.050854078345894844,
        0.03923044778479309,
        -0.019175404711104935,
    ];
    // The angle is measured from the nearest multiple of π/4.
    let size = t.abs();
    let choose =
        |low, middle, high| select(size < 0.4142, low, select(size < 2.4143, middle, high));
    let x = choose(size, size - 1.0, -1.0) / choose(1.0, size + 1.0, size);
    let angle = choose(0.0, FRAC_PI_4, FRAC_PI_2) + (x + x * (x * x) * polynomial(ATAN, x * x));
    select(t < 0.0, -angle, angle)
}

/// `(sin(x), cos(x))` for |x| ≤ π/4. Within 2 ULP.
#[inline(always)]
pub(crate) fn sin_cos<F: Real>(x: F) -> (F, F) {
    let z = x * x;
    (x + x * z * polynomial(F::SIN, z), F::ONE + z * polynomial(F::COS, z))
}

/// The whole number nearest to `x`, for |x| < 2^51. Unlike `as`, it vectorises.
#[inline(always)]
pub(crate) fn round_to_i64(x: f64) -> i64 {
    (x + f64::ROUNDER).to_bits().wrapping_sub(f64::ROUNDER.to_bits()).cast_signed()
}

/// A whole `x` in [0, 2^63) as an integer.
#[inline(always)]
pub(crate) fn whole_to_i64(x: f64) -> i64 {
    const WORD: f64 = (1u64 << 32) as f64;
    let high = (x * (1.0 / WORD)).floor();
    (round_to_i64(high) << 32).wrapping_add(round_to_i64(x - high * WORD))
}

/// The high and low halves of `a b`, from 32-bit products, which vectorise.
#[inline(always)]
pub(crate) fn wide_product(a: u64, b: u64) -> (u64, u64) {
    const LOW: u64 = 0xffff_ffff;
    let carry = (a >> 32) * (b & LOW) + (((a & LOW) * (b & LOW)) >> 32);
    let middle = (a & LOW) * (b >> 32) + (carry & LOW);
    ((a >> 32) * (b >> 32) + (carry >> 32) + (middle >> 32), a.wrapping_mul(b))
}
