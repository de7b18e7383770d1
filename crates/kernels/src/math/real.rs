//! What differs between `f32` and `f64`: polynomial coefficients, and how words become uniforms.

use crate::proposal::Proposal;
use crate::simd::Float;

/// A type that samplers compute in: `f32` or `f64`.
pub(crate) trait Real: Float + Proposal {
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

    /// Uniform on [0, 1).
    fn unit(word: Self::Word) -> Self;
    /// `u` uniform on (0, 1), and `u - 1` from the same bits without cancellation.
    fn open_unit(word: Self::Word) -> (Self, Self);
    /// Uniform on (-π/4, π/4), and two independent bits.
    fn angle(word: Self::Word) -> (Self, bool, bool);
}

impl Real for f32 {
    const LN_2_PARTS: [f32; 2] = [2839.0 / 4096.0, 3.1946183e-5];
    const EXP_LIMITS: [f32; 2] = [-105.0, 90.0];
    const ATANH: &[f32] = &[0.66666687, 0.39988777, 0.29580045];
    const SIN: &[f32] = &[-0.16666664, 0.008332748, -0.0001958789];
    const COS: &[f32] = &[-0.5, 0.04166665, -0.0013887589, 2.4463789e-5];
    const EXP: &[f32] = &[0.5, 0.16666576, 0.041666556, 0.008363178, 0.0013926182];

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

    // Below AVX-512 no instruction converts 64-bit integers, so these functions put the bits
    // into a float's fraction and subtract its leading 1.

    #[inline(always)]
    fn unit(word: u64) -> f64 {
        const HIGH: f64 = (1u32 << 20) as f64;
        let high = f64::from_bits(HIGH.to_bits() | word & 0xffff_ffe0);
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
