//! Elementary functions of one lane, from IEEE 754's exactly rounded operations alone.
//!
//! They are branch-free, so that loops over them vectorise. The error bounds are checked by sweeps
//! in `math/tests.rs`.

#[cfg(test)]
mod tests;

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::batch::Proposal;
use crate::simd::Plain;

/// `if` with both sides evaluated, which the compiler turns into a blend.
#[inline(always)]
pub(crate) fn select<T>(condition: bool, yes: T, no: T) -> T {
    if condition { yes } else { no }
}

/// A type that samplers compute in: `f32` or `f64`.
pub(crate) trait Real:
    Proposal
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The random bits that make one value.
    type Word: Plain + Default;
    /// An integer of the same width.
    type Rank: Copy + Ord;

    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;
    /// Adding this rounds a small number to a whole one, which then stands in the low bits.
    const ROUNDER: Self;
    /// ln 2 as a short head, whose small multiples are exact, and a tail.
    const LN_2_PARTS: [Self; 2];
    /// Below and above these, `exp` is 0 and infinite.
    const EXP_LIMITS: [Self; 2];
    /// (2 atanh(s) / s - 2) / s², in powers of s², for |s| ≤ 0.1716.
    const ATANH: &[Self];
    /// (sin(x) / x - 1) / x², in powers of x², for |x| ≤ π/4.
    const SIN: &[Self];
    /// (cos(x) - 1) / x², in powers of x², for |x| ≤ π/4.
    const COS: &[Self];
    /// (exp(r) - 1 - r) / r², in powers of r, for |r| ≤ ln(2) / 2.
    const EXP: &[Self];

    fn of(value: f64) -> Self;
    fn to_f64(self) -> f64;
    /// The bits, of a lane that was filled with random words.
    fn word(self) -> Self::Word;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    /// An integer in the order of `total_cmp`. Unlike floats, integers vectorise in a reduction.
    fn rank(self) -> Self::Rank;
    fn from_rank(rank: Self::Rank) -> Self;
    /// The next value towards minus infinity, of a finite one.
    fn step_down(self) -> Self;
    /// `(e, m)` with `self = m 2^e` and `m` in [√½, √2), for a positive normal number.
    fn split(self) -> (Self, Self);
    /// `2^n`, given `n + ROUNDER` for a whole `n` in the normal exponent range.
    fn power_of_two(rounded: Self) -> Self;

    /// Uniform on [0, 1).
    fn unit(word: Self::Word) -> Self;
    /// `u` uniform on (0, 1), and `u - 1` from the same bits without cancellation.
    fn open_unit(word: Self::Word) -> (Self, Self);
    /// Uniform on (-π/4, π/4), and two independent bits.
    fn angle(word: Self::Word) -> (Self, bool, bool);

    /// The smaller one; `other` if either is NaN.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        select(self < other, self, other)
    }

    /// The larger one; `other` if either is NaN.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        select(self > other, self, other)
    }

    /// Replaces an infinity by the largest finite value.
    #[inline(always)]
    fn saturated(self) -> Self {
        self.lesser(Self::MAX).greater(-Self::MAX)
    }
}

macro_rules! shared_methods {
    ($float:ident, $signed:ident) => {
        type Rank = $signed;

        const ZERO: Self = 0.0;
        const ONE: Self = 1.0;
        const MAX: Self = $float::MAX;
        const ROUNDER: Self = (3u64 << ($float::MANTISSA_DIGITS - 2)) as $float;

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as $float
        }

        #[inline(always)]
        fn to_f64(self) -> f64 {
            self.into()
        }

        #[inline(always)]
        fn word(self) -> Self::Word {
            self.to_bits()
        }

        #[inline(always)]
        fn abs(self) -> Self {
            $float::abs(self)
        }

        #[inline(always)]
        fn sqrt(self) -> Self {
            $float::sqrt(self)
        }

        #[inline(always)]
        fn floor(self) -> Self {
            $float::floor(self)
        }

        #[inline(always)]
        fn rank(self) -> $signed {
            let bits = self.to_bits().cast_signed();
            bits ^ (bits >> ($signed::BITS - 1) & $signed::MAX)
        }

        #[inline(always)]
        fn from_rank(rank: $signed) -> Self {
            $float::from_bits($float::from_bits(rank.cast_unsigned()).rank().cast_unsigned())
        }

        #[inline(always)]
        fn step_down(self) -> Self {
            let away_from_zero = (-self.abs()).to_bits().wrapping_add(1);
            $float::from_bits(select(self > 0.0, self.to_bits().wrapping_sub(1), away_from_zero))
        }

        #[inline(always)]
        fn split(self) -> (Self, Self) {
            const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
            let root = std::$float::consts::FRAC_1_SQRT_2.to_bits();
            let shifted = self.to_bits().wrapping_add(Self::ONE.to_bits() - root);
            let biased = $float::from_bits(Self::ROUNDER.to_bits() | shifted >> FRACTION);
            let exponent = biased - (Self::ROUNDER + ($float::MAX_EXP - 1) as $float);
            (exponent, $float::from_bits((shifted & ((1 << FRACTION) - 1)) + root))
        }

        #[inline(always)]
        fn power_of_two(rounded: Self) -> Self {
            $float::from_bits(
                (rounded.to_bits() << ($float::MANTISSA_DIGITS - 1))
                    .wrapping_add(Self::ONE.to_bits()),
            )
        }
    };
}

impl Real for f32 {
    type Word = u32;

    const LN_2_PARTS: [f32; 2] = [2839.0 / 4096.0, 3.1946183e-5];
    const EXP_LIMITS: [f32; 2] = [-105.0, 90.0];
    const ATANH: &[f32] = &[0.66666687, 0.39988777, 0.29580045];
    const SIN: &[f32] = &[-0.16666664, 0.008332748, -0.0001958789];
    const COS: &[f32] = &[-0.5, 0.04166665, -0.0013887589, 2.4463789e-5];
    const EXP: &[f32] = &[0.5, 0.16666576, 0.041666556, 0.008363178, 0.0013926182];

    shared_methods!(f32, i32);

    #[inline(always)]
    fn unit(word: u32) -> f32 {
        (word >> 8).cast_signed() as f32 * (1.0 / (1u32 << 24) as f32)
    }

    #[inline(always)]
    fn open_unit(word: u32) -> (f32, f32) {
        const SCALE: f32 = 1.0 / (1u32 << 31) as f32;
        let odd = (word >> 1 | 1).cast_signed();
        (odd as f32 * SCALE, (odd | i32::MIN) as f32 * SCALE)
    }

    #[inline(always)]
    fn angle(word: u32) -> (f32, bool, bool) {
        const SCALE: f32 = std::f32::consts::FRAC_PI_4 / (1u32 << 31) as f32;
        ((word << 2 | 2).cast_signed() as f32 * SCALE, word >> 31 != 0, word >> 30 & 1 != 0)
    }
}

impl Real for f64 {
    /// Two consecutive words, the first in the low half.
    type Word = u64;

    const LN_2_PARTS: [f64; 2] = [0.6931471803691238, 1.9082149292705877e-10];
    const EXP_LIMITS: [f64; 2] = [-747.0, 711.0];
    const ATANH: &[f64] = &[
        0.666666666666667,
        0.3999999999989945,
        0.28571428626001427,
        0.22222211130560726,
        0.18182889433757515,
        0.15331711346672997,
        0.14616576421644387,
    ];
    const SIN: &[f64] = &[
        -0.16666666666666666,
        0.008333333333330948,
        -0.00019841269836758574,
        2.755731610255244e-6,
        -2.5051131845003624e-8,
        1.5918129294866608e-10,
    ];
    const COS: &[f64] = &[
        -0.5,
        0.04166666666666664,
        -0.0013888888888880775,
        2.480158729369346e-5,
        -2.7557315566341895e-7,
        2.0875886738047052e-9,
        -1.1367998654022494e-11,
    ];
    const EXP: &[f64] = &[
        0.5,
        0.1666666666666667,
        0.04166666666666667,
        0.008333333333326136,
        0.001388888888888375,
        0.00019841269874815834,
        2.480158732554432e-5,
        2.7557255406285044e-6,
        2.7557273647451087e-7,
        2.5105214474751413e-8,
        2.0914685161418067e-9,
    ];

    shared_methods!(f64, i64);

    // Below AVX-512 no instruction converts 64-bit integers, so these place bits in a fraction.

    #[inline(always)]
    fn unit(word: u64) -> f64 {
        const HIGH: f64 = (1u32 << 25) as f64;
        let high = f64::from_bits(HIGH.to_bits() | (word & 0xffff_ffff) >> 5);
        let low = f64::from_bits(0.5f64.to_bits() | word >> 38);
        (high - (HIGH + 0.5)) + low
    }

    #[inline(always)]
    fn open_unit(word: u64) -> (f64, f64) {
        let u = f64::from_bits(1f64.to_bits() | word >> 12) - (1.0 - f64::EPSILON / 2.0);
        (u, u - 1.0)
    }

    #[inline(always)]
    fn angle(word: u64) -> (f64, bool, bool) {
        let centred = (Self::open_unit(word << 2).0 - 0.5) * std::f64::consts::FRAC_PI_2;
        (centred, word >> 63 != 0, word >> 62 & 1 != 0)
    }
}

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

/// `f - ln(1 + f)`, for `1 + f` in [√½, √2).
#[inline(always)]
fn ln_deficit<F: Real>(f: F) -> F {
    let s = f / (F::of(2.0) + f);
    let z = s * s;
    s * (f - z * polynomial(F::ATANH, z))
}

/// `(e ln 2, f)` with `y = (1 + f) 2^e`. Near 1, `f` is the more exact `y_minus_one`.
#[inline(always)]
fn reduce<F: Real>(y: F, y_minus_one: F) -> (F, F) {
    let (exponent, mantissa) = y.split();
    (
        exponent * F::of(std::f64::consts::LN_2),
        select(exponent == F::ZERO, y_minus_one, mantissa - F::ONE),
    )
}

/// `ln(y)` of a positive normal number, given `y - 1` as well. Within 2 ULP.
#[inline(always)]
pub(crate) fn ln_with<F: Real>(y: F, y_minus_one: F) -> F {
    let (octaves, f) = reduce(y, y_minus_one);
    octaves + (f - ln_deficit(f))
}

/// `ln(y)` of a positive normal number. Within 2 ULP.
#[inline(always)]
pub(crate) fn ln<F: Real>(y: F) -> F {
    ln_with(y, y - F::ONE)
}

/// `ln(1 + x) - x` for `x > -1`, without cancellation near 0. Within 16 ULP.
#[inline(always)]
pub(crate) fn ln_1p_minus<F: Real>(x: F) -> F {
    let (octaves, f) = reduce(F::ONE + x, x);
    (octaves + (f - x)) - ln_deficit(f)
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
