//! Vectors for the fast methods. The kernel crate chooses the instruction set, so its
//! `InstructionSet::scope` holds here too.
//!
//! A value of a [`Simd`] type proves that the processor has that type's instructions. Every vector is
//! made from such a value, so the safe methods of a vector can use them.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
use std::arch::wasm32::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use bytemuck::NoUninit;
use rten_simd::functional::simd_map;
use rten_simd::{Isa, SimdUnaryOp, isa};
#[cfg(target_arch = "x86_64")]
pub(crate) use tract_random_kernels::internal::{HasAvx2, HasAvx512};
use tract_random_kernels::internal::{PerSet, run_on_current_set};

/// An instruction set that the processor has.
pub(crate) trait Simd: Copy {
    /// Whether one register holds all 16 lanes.
    const IS_WIDE: bool;

    /// Whether a multiply-add rounds once.
    const IS_FUSED: bool;

    type Lanes: Lanes;

    /// `a * b + c`, rounded as by [`Lanes::add_scaled`].
    #[inline(always)]
    fn mul_add(a: f32, b: f32, c: f32) -> f32 {
        if Self::IS_FUSED { a.mul_add(b, c) } else { a * b + c }
    }

    fn load(self, values: [f32; 16]) -> Self::Lanes;

    /// The nearest floats.
    #[inline(always)]
    fn convert(self, wholes: [i32; 16]) -> Self::Lanes {
        let mut floats = [0.0; 16];
        for lane in 0..16 {
            floats[lane] = wholes[lane] as f32;
        }
        self.load(floats)
    }

    /// The same set, for rten's vector functions.
    fn isa(self) -> impl Isa;
}

/// 16 floats in registers. The compiler does not keep an array of sums there by itself.
pub(crate) trait Lanes: NoUninit {
    /// `self + factor * other`, with one rounding where the processor can.
    fn add_scaled(self, factor: f32, other: Self) -> Self;

    fn times(self, other: Self) -> Self;

    /// `self + a * b`, rounded as by `add_scaled`.
    fn add_product(self, a: Self, b: Self) -> Self;
}

/// What every processor of the target has.
#[derive(Clone, Copy)]
pub(crate) struct Baseline;

macro_rules! simd {
    ($proof:ty, $isa:expr, $lanes:ident[$register:ty; $count:literal], $splat:path, $mul:path, |$sum:ident, $a:ident, $b:ident| $step:expr) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(crate) struct $lanes([$register; $count]);

        // SAFETY: it is nothing but registers of floats.
        unsafe impl NoUninit for $lanes {}

        impl Simd for $proof {
            const IS_WIDE: bool = $count == 1;
            const IS_FUSED: bool = $count <= 2 || cfg!(target_arch = "aarch64");

            type Lanes = $lanes;

            #[inline(always)]
            fn load(self, values: [f32; 16]) -> $lanes {
                $lanes(bytemuck::cast(values))
            }

            #[inline(always)]
            fn isa(self) -> impl Isa {
                $isa.expect("the set was detected")
            }
        }

        impl Lanes for $lanes {
            #[inline(always)]
            #[allow(unused_unsafe)]
            fn add_scaled(self, factor: f32, other: Self) -> Self {
                // SAFETY: only `load` makes this type, and it takes the proof of these instructions.
                self.add_product($lanes([unsafe { $splat(factor) }; $count]), other)
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn times(mut self, other: Self) -> Self {
                for register in 0..$count {
                    // SAFETY: as above.
                    self.0[register] = unsafe { $mul(self.0[register], other.0[register]) };
                }
                self
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn add_product(mut self, a: Self, b: Self) -> Self {
                for register in 0..$count {
                    let ($sum, $a, $b) = (self.0[register], a.0[register], b.0[register]);
                    // SAFETY: as above.
                    self.0[register] = unsafe { $step };
                }
                self
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
simd!(HasAvx512, isa::Avx512Isa::new(), Avx512Lanes[__m512; 1], _mm512_set1_ps, _mm512_mul_ps,
    |sum, a, b| _mm512_fmadd_ps(a, b, sum));
#[cfg(target_arch = "x86_64")]
simd!(HasAvx2, isa::Avx2Isa::new(), Avx2Lanes[__m256; 2], _mm256_set1_ps, _mm256_mul_ps,
    |sum, a, b| _mm256_fmadd_ps(a, b, sum));
#[cfg(target_arch = "x86_64")]
simd!(Baseline, Some(isa::GenericIsa::new()), SseLanes[__m128; 4], _mm_set1_ps, _mm_mul_ps,
    |sum, a, b| _mm_add_ps(sum, _mm_mul_ps(a, b)));
#[cfg(target_arch = "aarch64")]
simd!(Baseline, isa::ArmNeonIsa::new(), NeonLanes[float32x4_t; 4], vdupq_n_f32, vmulq_f32,
    |sum, a, b| vfmaq_f32(sum, a, b));
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
simd!(Baseline, isa::Wasm32Isa::new(), WasmLanes[v128; 4], f32x4_splat, f32x4_mul,
    |sum, a, b| f32x4_add(sum, f32x4_mul(a, b)));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128")))]
simd!(Baseline, Some(isa::GenericIsa::new()), ScalarLanes[f32; 16], std::convert::identity, std::ops::Mul::mul,
    |sum, a, b| sum + a * b);

/// A loop that is compiled once for each instruction set. Its `run` must be `#[inline(always)]`.
pub(crate) trait Loop {
    fn run<S: Simd>(self, simd: S);
}

/// Runs a loop on the current instruction set.
pub(crate) fn vectorised(work: impl Loop) {
    struct Forms<L>(L);

    impl<L: Loop> PerSet for Forms<L> {
        #[inline(always)]
        fn baseline(self) {
            self.0.run(Baseline);
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx2(self, proof: HasAvx2) {
            self.0.run(proof);
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx512(self, proof: HasAvx512) {
            self.0.run(proof);
        }
    }

    run_on_current_set(Forms(work));
}

/// Runs plain loops with the current set's instructions. The closure, and what it calls, must be
/// `#[inline(always)]`. Without this, the compiler may only use what every processor of the target has.
pub(crate) fn auto_vectorised(work: impl FnOnce()) {
    struct Plain<F>(F);

    impl<F: FnOnce()> Loop for Plain<F> {
        #[inline(always)]
        fn run<S: Simd>(self, _: S) {
            self.0();
        }
    }

    vectorised(Plain(work));
}

/// Applies one of rten's vector functions in place.
pub(crate) fn map(function: impl SimdUnaryOp<f32>, values: &mut [f32]) {
    vectorised(Map(function, values));
}

/// The loop of [`map`].
struct Map<'a, F>(F, &'a mut [f32]);

impl<F: SimdUnaryOp<f32>> Loop for Map<'_, F> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Map(function, values), isa) = (self, simd.isa());
        simd_map(
            isa.f32(),
            values,
            #[inline(always)]
            |x| function.eval(isa, x),
        );
    }
}

/// Folds `map` of the values in 16 lanes, which the compiler may not do to floats by itself.
#[inline(always)]
pub(crate) fn fold(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    op: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((chunks, rest), mut result) = (values.as_chunks::<16>(), start);
    if !chunks.is_empty() {
        let mut lanes = [start; 16];
        for chunk in chunks {
            lanes = std::array::from_fn(|lane| op(lanes[lane], map(chunk[lane])));
        }
        let quarter: [f32; 4] = std::array::from_fn(|lane| {
            op(op(lanes[lane], lanes[lane + 8]), op(lanes[lane + 4], lanes[lane + 12]))
        });
        result = op(op(quarter[0], quarter[2]), op(quarter[1], quarter[3]));
    }
    rest.iter().fold(result, |result, &value| op(result, map(value)))
}

/// The sum of `map` of the values. Blocks keep the rounding of a long row small.
#[inline(always)]
pub(crate) fn sum(values: &[f32], map: impl Fn(f32) -> f32 + Copy) -> f32 {
    let mut total = 0.0;
    for block in values.chunks(2048) {
        total += f64::from(fold(block, 0.0, map, |a, b| a + b));
    }
    total as f32
}

/// The larger number, or NaN if one is. `f32::max` drops NaN, and leaves it to the processor whether 0 or -0 is larger.
#[inline(always)]
pub(crate) fn larger<T: num_traits::Float>(a: T, b: T) -> T {
    if b > a || b.is_nan() { b } else { a }
}

/// Asks for the memory at an address to be brought to the second cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(_address: *const f32) {
    // SAFETY: the instruction is part of SSE, and reads nothing that could fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
