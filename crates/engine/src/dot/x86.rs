//! SSE2, AVX2 and AVX-512, with and without VNNI.

use std::arch::x86_64::*;

use super::{Dot, IntegerLoop};
use crate::simd::{Baseline, HasAvx2, HasAvx512};

/// x86's product of bytes. Sixteen products of 15 and 127 stay below 2^15.
macro_rules! on_x86 {
    ($proof:ty, $register:ty, $splat:path, $add:path, $pairs:path, $left:ident, $right:ident, $add_16:path, $bytes:path) => {
        by_pairs!(
            $proof,
            $register,
            $splat,
            $add,
            $pairs,
            |x| [$right::<8>($left::<8>(x)), $right::<8>(x)],
            #[inline(always)]
            fn add_small(self, sums: $register, small: $register, signed: i32) -> $register {
                // SAFETY: `self` proves the instructions.
                unsafe { $add_16(sums, $bytes(small, $splat(signed))) }
            },
            #[inline(always)]
            fn widen(self, sums: $register) -> $register {
                // SAFETY: `self` proves the instructions.
                unsafe { $pairs(sums, $splat(0x0001_0001)) }
            }
        );
    };
}

by_pairs!(Baseline, __m128i, _mm_set1_epi32, _mm_add_epi32, _mm_madd_epi16, |x| [
    _mm_srai_epi16::<8>(_mm_slli_epi16::<8>(x)),
    _mm_srai_epi16::<8>(x)
]);
on_x86!(
    HasAvx2,
    __m256i,
    _mm256_set1_epi32,
    _mm256_add_epi32,
    _mm256_madd_epi16,
    _mm256_slli_epi16,
    _mm256_srai_epi16,
    _mm256_add_epi16,
    _mm256_maddubs_epi16
);
on_x86!(
    HasAvx512,
    __m512i,
    _mm512_set1_epi32,
    _mm512_add_epi32,
    _mm512_madd_epi16,
    _mm512_slli_epi16,
    _mm512_srai_epi16,
    _mm512_add_epi16,
    _mm512_maddubs_epi16
);

by_quads!(
    HasAvxVnni,
    with_avx_vnni(HasAvx2),
    "avx2,fma,f16c,avxvnni",
    __m256i,
    _mm256_set1_epi32,
    0,
    _mm256_dpbusd_avx_epi32
);
by_quads!(
    HasAvx512Vnni,
    with_avx512_vnni(HasAvx512),
    "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni",
    __m512i,
    _mm512_set1_epi32,
    0,
    _mm512_dpbusd_epi32
);

/// AVX2 for signed bytes from -64 to 64, two of whose products with unsigned bytes fit in 16 bits.
#[derive(Clone, Copy)]
pub(super) struct ReducedRange(pub(super) HasAvx2);

impl Dot for ReducedRange {
    type Register = __m256i;
    type Unsigned = i32;

    #[inline(always)]
    fn prepare(quad: i32) -> i32 {
        quad
    }

    #[inline(always)]
    fn add(self, sums: __m256i, signed: __m256i, &unsigned: &i32) -> __m256i {
        // SAFETY: `self.0` proves the instructions.
        unsafe {
            _mm256_add_epi32(
                sums,
                self.widen(_mm256_maddubs_epi16(_mm256_set1_epi32(unsigned), signed)),
            )
        }
    }

    #[inline(always)]
    fn add_small(self, sums: __m256i, small: __m256i, signed: i32) -> __m256i {
        self.0.add_small(sums, small, signed)
    }

    #[inline(always)]
    fn widen(self, sums: __m256i) -> __m256i {
        self.0.widen(sums)
    }
}
