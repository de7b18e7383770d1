//! Compiles a loop once for each width of vector, and chooses among the copies at run time.
#![allow(unsafe_code)]

/// 16 floats in registers. The compiler does not keep a tile of sums there by itself.
///
/// Invariant: a type's methods run only under [`vectorised`], which has found its instructions.
pub(super) trait Lanes: Copy {
    /// Whether the processor can multiply and add in one instruction.
    const FMA: bool;

    fn load(values: [f32; 16]) -> Self;
    fn store(self) -> [f32; 16];
    /// `self + factor * other`.
    fn add_scaled(self, factor: f32, other: Self) -> Self;
}

/// A loop over [`Lanes`], or one for the compiler to vectorise. Its `run` must be `#[inline(always)]`.
pub(super) trait Loop {
    fn run<V: Lanes>(self);
}

#[inline(always)]
pub(super) fn mul_add<V: Lanes>(a: f32, b: f32, c: f32) -> f32 {
    if V::FMA { a.mul_add(b, c) } else { a * b + c }
}

macro_rules! lanes {
    ($name:ident, [$register:ty; $count:literal], fma: $fma:literal, |$sum:ident, $factor:ident, $other:ident| $step:expr) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name([$register; $count]);

        // Without vector instructions, the registers are the floats themselves.
        #[allow(clippy::useless_transmute)]
        impl Lanes for $name {
            const FMA: bool = $fma;

            #[inline(always)]
            fn load(values: [f32; 16]) -> Self {
                // SAFETY: both types are 16 floats.
                $name(unsafe { std::mem::transmute::<[f32; 16], [$register; $count]>(values) })
            }

            #[inline(always)]
            fn store(self) -> [f32; 16] {
                // SAFETY: both types are 16 floats.
                unsafe { std::mem::transmute::<[$register; $count], [f32; 16]>(self.0) }
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn add_scaled(mut self, $factor: f32, other: Self) -> Self {
                for register in 0..$count {
                    let ($sum, $other) = (self.0[register], other.0[register]);
                    // SAFETY: by the trait's invariant, the processor has these instructions.
                    self.0[register] = unsafe { $step };
                }
                self
            }
        }
    };
}

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
use std::arch::wasm32::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
lanes!(Avx512, [__m512; 1], fma: true, |sum, x, y| _mm512_fmadd_ps(_mm512_set1_ps(x), y, sum));
#[cfg(target_arch = "x86_64")]
lanes!(Avx2, [__m256; 2], fma: true, |sum, x, y| _mm256_fmadd_ps(_mm256_set1_ps(x), y, sum));
#[cfg(target_arch = "x86_64")]
lanes!(Baseline, [__m128; 4], fma: false, |sum, x, y| _mm_add_ps(sum, _mm_mul_ps(_mm_set1_ps(x), y)));
#[cfg(target_arch = "aarch64")]
lanes!(Baseline, [float32x4_t; 4], fma: true, |sum, x, y| vfmaq_n_f32(sum, y, x));
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
lanes!(Baseline, [v128; 4], fma: false, |sum, x, y| f32x4_add(sum, f32x4_mul(f32x4_splat(x), y)));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128")))]
lanes!(Baseline, [f32; 16], fma: false, |sum, x, y| sum + x * y);

/// Whether one register holds all the lanes.
pub(super) fn is_wide() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub(super) fn vectorised(work: impl Loop) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn with_avx512(work: impl Loop) {
            work.run::<Avx512>();
        }
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl Loop) {
            work.run::<Avx2>();
        }
        if is_wide() {
            // SAFETY: the feature was detected.
            return unsafe { with_avx512(work) };
        } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the features were detected.
            return unsafe { with_avx2(work) };
        }
    }
    work.run::<Baseline>();
}
