//! Powers of `f32`, as `2^(y log2 |x|)` by two series in `f64`. Before the last rounding the relative error is below 1e-10.

use std::f64::consts::{LN_2, LOG2_E};

use crate::simd::{Loop, Simd};

/// Adding this rounds an `f64` to a whole number, which then stands in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// Writes the power of each base and exponent.
pub(super) struct Powers<'a>(pub(super) &'a mut [f32], pub(super) [&'a [f32]; 2]);

impl Loop for Powers<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        const PIECE: usize = 128;
        let Powers(out, [bases, exponents]) = self;
        for ((out, bases), exponents) in
            out.chunks_mut(PIECE).zip(bases.chunks(PIECE)).zip(exponents.chunks(PIECE))
        {
            // Two short passes let the processor work on more vectors at once than a long one.
            let (mut logs, mut are_usual) = ([0.0; PIECE], true);
            for ((log, &x), &y) in logs.iter_mut().zip(bases).zip(exponents) {
                *log = f64::from(y) * log2(x.abs());
                are_usual &= is_usual(x, y);
            }
            for (((out, &log), &x), &y) in out.iter_mut().zip(&logs).zip(bases).zip(exponents) {
                let (size, y) = (exp2(log), f64::from(y));
                let whole = y + ROUNDER;
                let signed = f64::from_bits(size.to_bits() | whole.to_bits() << 63);
                let of_negative = if whole - ROUNDER == y { signed } else { f64::NAN };
                *out = (if x < 0.0 { of_negative } else { size }) as f32;
            }
            if !are_usual {
                let all = out.iter_mut().zip(bases).zip(exponents);
                all.filter(|((_, x), y)| !is_usual(**x, **y))
                    .for_each(|((out, &x), &y)| *out = libm::powf(x, y));
            }
        }
    }
}

#[inline(always)]
fn is_usual(x: f32, y: f32) -> bool {
    (x.abs() >= f32::MIN_POSITIVE) & (x.abs() <= f32::MAX) & (y.abs() < 1e9)
}

/// The polynomial whose coefficients are the reciprocals of these pairs, the highest first.
#[inline(always)]
fn series<const N: usize>(x: f64, divisors: [[f64; 2]; N]) -> f64 {
    let mut sum = 0.0;
    for [odd, even] in divisors {
        sum = sum * (x * x) + (x * (1.0 / odd) + 1.0 / even);
    }
    sum
}

#[inline(always)]
fn log2(x: f32) -> f64 {
    // The mantissa is taken from √½ to √2, where `ln m = 2 atanh((m - 1) / (m + 1))` converges fast.
    let bits = x.to_bits().cast_signed();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let mantissa = f64::from(f32::from_bits(bits.wrapping_sub(exponent << 23).cast_unsigned()));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    f64::from(exponent)
        + 2.0
            * LOG2_E
            * ratio
            * series(ratio * ratio, [[15.0, 13.0], [11.0, 9.0], [7.0, 5.0], [3.0, 1.0]])
}

#[inline(always)]
fn exp2(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    let rounded = x + ROUNDER;
    let factorials =
        [[362_880.0, 40_320.0], [5040.0, 720.0], [120.0, 24.0], [6.0, 2.0], [1.0, 1.0]];
    let size = series((x - (rounded - ROUNDER)) * LN_2, factorials);
    f64::from_bits(size.to_bits().wrapping_add(rounded.to_bits() << 52))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::vectorised;

    #[test]
    fn powers_are_within_one_rounding() {
        let sizes = (0..=f32::INFINITY.to_bits())
            .step_by(1 << 19)
            .map(f32::from_bits)
            .chain([1.000_001, 0.999_999, 3.0, 10.0]);
        let bases = Vec::from_iter(sizes.flat_map(|x| [x, -x]).chain([f32::NAN]));
        for y in
            [0.0, 1.0, -1.0, 4.0, 5.0, -3.0, 0.5, -1.7, 1e-9, 7e7, 3e9, f32::INFINITY, f32::NAN]
        {
            let mut powers = vec![0.0; bases.len()];
            vectorised(Powers(&mut powers, [&bases, &vec![y; bases.len()]]));
            for (&x, power) in bases.iter().zip(powers) {
                let right = libm::pow(x.into(), y.into()) as f32;
                let is_close = power.to_bits().abs_diff(right.to_bits()) <= 1;
                assert!(
                    is_close || power.is_nan() && right.is_nan(),
                    "{x}^{y} is {right}, not {power}"
                );
            }
        }
    }
}
