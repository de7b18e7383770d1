//! The AVX2 and AVX-512 layers.

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;

use half::f16;

use super::{Level, Vector, VectorKernel, WordSlot};

pub(super) fn detect() -> Vec<Level> {
    let avx2 = has!("avx2")
        && has!("bmi1")
        && has!("bmi2")
        && has!("popcnt")
        && has!("f16c")
        && has!("fma");
    let avx512 =
        avx2 && has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
    avx2.then_some(Level::Avx2).into_iter().chain(avx512.then_some(Level::Avx512)).collect()
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,popcnt")]
pub(super) fn with_avx2<O: ?Sized, R>(out: &mut O, body: impl FnOnce(&mut O) -> R) -> R {
    body(out)
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2,popcnt")]
pub(super) fn with_avx512<O: ?Sized, R>(out: &mut O, body: impl FnOnce(&mut O) -> R) -> R {
    body(out)
}

#[target_feature(enable = "avx2")]
pub(super) fn run_avx2(kernel: impl VectorKernel) {
    kernel.run::<Avx2>(Detected(()));
}

#[target_feature(enable = "avx512f")]
pub(super) fn run_avx512(kernel: impl VectorKernel) {
    kernel.run::<Avx512>(Detected(()));
}

#[target_feature(enable = "avx,f16c")]
pub(super) fn store_halves(values: &[f32], out: &mut [f16]) -> usize {
    let (least, most) = (_mm256_set1_ps(f16::MIN.to_f32()), _mm256_set1_ps(f16::MAX.to_f32()));
    let (singles, halves) = (values.as_chunks::<8>().0, out.as_chunks_mut::<8>().0);
    for (halves, singles) in halves.iter_mut().zip(singles) {
        let within = _mm256_max_ps(_mm256_min_ps(bytemuck::cast(*singles), most), least);
        *halves =
            bytemuck::cast::<_, [u16; 8]>(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(within))
                .map(f16::from_bits);
    }
    8 * singles.len()
}

/// One bit for each of these bytes, which are 0 or 1.
#[inline(always)]
pub(crate) fn bits_of_flags(flags: &[u8; 64]) -> u64 {
    let mut bits = 0;
    for (index, sixteen) in flags.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every x86-64 processor has SSE2.
        let packed = unsafe { _mm_movemask_epi8(_mm_slli_epi16::<7>(bytemuck::cast(*sixteen))) };
        bits |= u64::from(packed as u16) << (16 * index);
    }
    bits
}

/// Made only by `run_avx2` and `run_avx512`, each for the vector type whose features it runs under.
#[derive(Clone, Copy)]
struct Detected(());

/// Calls intrinsics that touch no memory.
macro_rules! registers {
    ($call:expr) => {
        // SAFETY: a vector or a token exists only where its instruction set was detected.
        unsafe { $call }
    };
}

/// Its low half holds the even lanes and its high half the odd ones. Then no word changes halves when it
/// is stored.
#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Avx2 {
    /// In each half, two words of `first` and then two of `second`.
    #[inline(always)]
    fn words<const CHOICE: i32>(first: __m256i, second: __m256i) -> Self {
        Avx2(registers!(_mm256_castps_si256(_mm256_shuffle_ps::<CHOICE>(
            _mm256_castsi256_ps(first),
            _mm256_castsi256_ps(second)
        ))))
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    const GROUP: usize = 3;
    type Token = Detected;

    #[inline(always)]
    fn splat(_: Detected, word: u32) -> Self {
        Avx2(registers!(_mm256_set1_epi32(word.cast_signed())))
    }

    #[inline(always)]
    fn load(_: Detected, values: &[u16]) -> Self {
        // SAFETY: AVX2 was detected, and the slice is checked to hold the values that are read.
        Avx2(unsafe {
            let pairs = _mm_loadu_si128(values[..Self::LANES].as_ptr().cast());
            _mm256_setr_m128i(
                _mm_and_si128(pairs, _mm_set1_epi32(0xffff)),
                _mm_srli_epi32::<16>(pairs),
            )
        })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Avx2(registers!(_mm256_add_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Avx2(registers!(_mm256_xor_si256(self.0, other.0)))
    }

    #[inline(always)]
    fn product(self, splat: Self) -> [Self; 2] {
        let even = registers!(_mm256_mul_epu32(self.0, splat.0));
        let odd = registers!(_mm256_mul_epu32(_mm256_srli_epi64::<32>(self.0), splat.0));
        [Self::words::<0b10_00_10_00>(even, odd), Self::words::<0b11_01_11_01>(even, odd)]
    }

    #[inline(always)]
    fn swapped(self) -> Self {
        Self::words::<0b11_01_10_00>(self.0, self.0)
    }

    #[inline(always)]
    fn store_blocks<S: WordSlot>([a, b, c, d]: [Self; 4], out: &mut [[S; 4]]) {
        let out = out[..Self::LANES].as_mut_ptr().cast::<__m256i>();
        // SAFETY: AVX2 was detected, and the slice is checked to hold four vectors.
        unsafe {
            let ab = [_mm256_unpacklo_epi32(a.0, b.0), _mm256_unpackhi_epi32(a.0, b.0)];
            let cd = [_mm256_unpacklo_epi32(c.0, d.0), _mm256_unpackhi_epi32(c.0, d.0)];
            _mm256_storeu_si256(out, Self::words::<0b01_00_01_00>(ab[0], cd[0]).0);
            _mm256_storeu_si256(out.add(1), Self::words::<0b11_10_01_00>(ab[1], cd[0]).0);
            _mm256_storeu_si256(out.add(2), Self::words::<0b01_00_11_10>(ab[0], cd[1]).0);
            _mm256_storeu_si256(out.add(3), Self::words::<0b11_10_11_10>(ab[1], cd[1]).0);
        }
    }
}

/// Each word is the low half of a 64-bit lane, whose high half is unspecified.
#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl Vector for Avx512 {
    const LANES: usize = 8;
    const GROUP: usize = 4;
    type Token = Detected;

    #[inline(always)]
    fn splat(_: Detected, word: u32) -> Self {
        Avx512(registers!(_mm512_set1_epi64(word.into())))
    }

    #[inline(always)]
    fn load(_: Detected, values: &[u16]) -> Self {
        // SAFETY: AVX-512 was detected, and the slice is checked to hold the values that are read.
        Avx512(unsafe {
            _mm512_cvtepu16_epi64(_mm_loadu_si128(values[..Self::LANES].as_ptr().cast()))
        })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Avx512(registers!(_mm512_add_epi64(self.0, other.0)))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Avx512(registers!(_mm512_xor_si512(self.0, other.0)))
    }

    #[inline(always)]
    fn product(self, splat: Self) -> [Self; 2] {
        let product = registers!(_mm512_mul_epu32(self.0, splat.0));
        [Avx512(product), Avx512(registers!(_mm512_shuffle_epi32::<0xb1>(product)))]
    }

    #[inline(always)]
    fn store_blocks<S: WordSlot>([a, b, c, d]: [Self; 4], out: &mut [[S; 4]]) {
        let out = out[..Self::LANES].as_mut_ptr().cast::<__m512i>();
        // SAFETY: AVX-512 was detected, and the slice is checked to hold two vectors.
        unsafe {
            let low_halves =
                _mm512_setr_epi32(0, 16, 2, 18, 4, 20, 6, 22, 8, 24, 10, 26, 12, 28, 14, 30);
            let ab = _mm512_permutex2var_epi32(a.0, low_halves, b.0);
            let cd = _mm512_permutex2var_epi32(c.0, low_halves, d.0);
            let first = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let second = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
            _mm512_storeu_si512(out, _mm512_permutex2var_epi64(ab, first, cd));
            _mm512_storeu_si512(out.add(1), _mm512_permutex2var_epi64(ab, second, cd));
        }
    }
}
