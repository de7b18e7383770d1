//! The float operations that every sampler is built from.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;

/// `if` with both sides evaluated, which the compiler turns into a blend.
#[inline(always)]
pub(crate) fn select<T>(condition: bool, yes: T, no: T) -> T {
    if condition { yes } else { no }
}

/// The operations on `f32` and `f64` that samplers may use. IEEE 754 fixes the result of each, so
/// it has the same bits on every machine.
pub(crate) trait Float:
    Pod
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The random bits that make one value. For `f64` they are two consecutive words, the first in
    /// the low half.
    type Word: Pod + Default;
    /// An integer of the same width.
    type Ordered: Copy + Ord;

    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;
    /// Adding this rounds a small number to a whole one, which then stands in the low bits.
    const ROUNDER: Self;

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn to_f64(self) -> f64;
    /// The bits of this value, for a lane that was filled with random words.
    fn word(self) -> Self::Word;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    /// An integer in the order of `total_cmp`. Unlike floats, integers vectorise in a reduction.
    fn to_ordered(self) -> Self::Ordered;
    fn from_ordered(ordered: Self::Ordered) -> Self;
    /// The next value towards minus infinity, of a finite one.
    fn step_down(self) -> Self;
    /// `(e, m)` with `self = m 2^e` and `m` in [√½, √2), for a positive normal number.
    fn split(self) -> (Self, Self);
    /// `2^n`, given `n + ROUNDER` for a whole `n` in the normal exponent range.
    fn power_of_two(rounded: Self) -> Self;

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

macro_rules! impl_float {
    ($float:ident, $unsigned:ident, $signed:ident) => {
        impl Float for $float {
            type Word = $unsigned;
            type Ordered = $signed;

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
            fn to_ordered(self) -> $signed {
                let bits = self.to_bits().cast_signed();
                bits ^ (bits >> ($signed::BITS - 1) & $signed::MAX)
            }

            #[inline(always)]
            fn from_ordered(ordered: $signed) -> Self {
                $float::from_bits(
                    $float::from_bits(ordered.cast_unsigned()).to_ordered().cast_unsigned(),
                )
            }

            #[inline(always)]
            fn step_down(self) -> Self {
                let away_from_zero = (-self.abs()).to_bits().wrapping_add(1);
                $float::from_bits(select(
                    self > 0.0,
                    self.to_bits().wrapping_sub(1),
                    away_from_zero,
                ))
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
        }
    };
}

impl_float!(f32, u32, i32);
impl_float!(f64, u64, i64);
