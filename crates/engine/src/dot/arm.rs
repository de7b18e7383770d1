//! NEON, with and without its dot product.

use std::arch::aarch64::*;

use super::{Dot, IntegerLoop};
use crate::simd::Baseline;

by_quads!(
    HasDotProduct,
    with_dot_product(Baseline),
    "dotprod",
    int32x4_t,
    vdupq_n_s32,
    128,
    signed_quads
);
by_pairs!(Baseline, int32x4_t, vdupq_n_s32, vaddq_s32, neon_pairs, |x| [
    vreinterpretq_s32_s16(vshrq_n_s16::<8>(vshlq_n_s16::<8>(vreinterpretq_s16_s32(x)))),
    vreinterpretq_s32_s16(vshrq_n_s16::<8>(vreinterpretq_s16_s32(x)))
]);

/// NEON's `sdot`, whose intrinsic is not stable yet.
#[target_feature(enable = "dotprod")]
#[inline]
fn signed_quads(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction reads and writes only these registers.
    unsafe {
        std::arch::asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    }
    sums
}

#[target_feature(enable = "neon")]
#[inline]
fn neon_pairs(a: int32x4_t, b: int32x4_t) -> int32x4_t {
    let (a, b) = (vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
    vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b))
}
