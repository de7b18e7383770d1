//! Directed rounding to the values of a 16-bit float type, which keeps samples within bounds.

use crate::DType;
use crate::math::Real;
use crate::simd::{Float, select};

/// The values that an output type holds, among those of the type that it is sampled in.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// The low bits of an `f32` that the type lacks.
    dropped: u32,
    /// Below this magnitude the values are evenly spaced, by `step`.
    smallest_normal: f32,
    step: f32,
    largest: f32,
}

impl Grid {
    /// `None` for `f32` and `f64`, which hold every sample.
    pub(crate) fn of(dtype: DType) -> Option<Grid> {
        let largest = dtype.largest() as f32;
        match dtype {
            DType::F16 => Some(Grid {
                dropped: 0x1fff,
                smallest_normal: 1.0 / 16384.0,
                step: 1.0 / 16_777_216.0,
                largest,
            }),
            DType::BF16 => Some(Grid { dropped: 0xffff, smallest_normal: 0.0, step: 0.0, largest }),
            _ => None,
        }
    }

    /// The largest value of the type that is at most `x`, or its least value.
    #[inline(always)]
    pub(crate) fn floor<F: Real>(self, x: F) -> F {
        let x = x.to_f64() as f32;
        let normal = f32::from_bits(
            x.to_bits().wrapping_add(select(x < 0.0, self.dropped, 0)) & !self.dropped,
        );
        let rounder = f32::ROUNDER * self.step;
        let nearest = (x + rounder) - rounder;
        let subnormal = select(nearest > x, nearest - self.step, nearest);
        F::of(
            select(x.abs() < self.smallest_normal, subnormal, normal).greater(-self.largest).into(),
        )
    }

    /// [`floor`](Self::floor) of a multiple of 2^-24 in [0, 1). Where the type's values are evenly
    /// spaced, such a number is one of them, and has no bits to drop.
    #[inline(always)]
    pub(crate) fn floor_unit<F: Real>(self, x: F) -> F {
        F::of(f32::from_bits((x.to_f64() as f32).to_bits() & !self.dropped).into())
    }

    /// The least value of the type that is at least `x`, or its largest value.
    #[inline(always)]
    pub(crate) fn ceil<F: Real>(self, x: F) -> F {
        F::ZERO - self.floor(-x)
    }
}
