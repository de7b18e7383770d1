//! Sums of products of bytes, on the processor's integer instructions. All are exact: x86's product of
//! bytes saturates at 16 bits, so it is used only where one factor has at most seven bits.
//!
//! Four bytes that are neighbours along the summed axis make a *quad*, which is held as an `i32`.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
use std::arch::wasm32::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use tract_random_kernels::internal::{PerSet, run_on_current_set};

use crate::simd::{Baseline, Simd};
#[cfg(target_arch = "x86_64")]
use crate::simd::{HasAvx2, HasAvx512};

/// A quad for each of 16 lanes, or their sums.
pub(crate) type Line = [i32; 16];

/// The rows whose sums are kept in registers at a time.
pub(crate) const ROWS: usize = 4;

/// Integer instructions that the processor has. As with [`Simd`], a value is the proof.
pub(crate) trait Dot: Copy {
    /// What [`Dot::add`] subtracts from each unsigned byte.
    const OFFSET: i32 = 0;

    type Register: Pod;

    /// An unsigned quad, in the form that the instructions read.
    type Unsigned: Copy;

    fn prepare(quad: i32) -> Self::Unsigned;

    /// Adds to each lane the products of its four signed bytes with the four unsigned ones. Those are
    /// borrowed, so that they are spread over a register straight from memory.
    fn add(
        self,
        sums: Self::Register,
        signed: Self::Register,
        unsigned: &Self::Unsigned,
    ) -> Self::Register;

    /// The same for bytes from 0 to 15 and a quad of bytes from -127 to 127. It may be called eight
    /// times before [`Dot::widen`] must be.
    fn add_small(self, sums: Self::Register, small: Self::Register, signed: i32) -> Self::Register;

    /// Turns the sums of `add_small` into one `i32` for each lane.
    #[inline(always)]
    fn widen(self, sums: Self::Register) -> Self::Register {
        sums
    }
}

/// The register number `index` of a line.
#[inline(always)]
fn register<D: Dot>(line: &Line, index: usize) -> D::Register {
    let size = size_of::<D::Register>();
    pod_read_unaligned(&cast_slice(line)[index * size..][..size])
}

/// A line takes at most this many registers.
const MOST: usize = 4;

#[inline(always)]
fn joined<D: Dot>(registers: [D::Register; MOST]) -> Line {
    let mut line = [0; 16];
    cast_slice_mut::<_, u8>(&mut line)
        .copy_from_slice(&cast_slice(&registers)[..size_of::<Line>()]);
    line
}

/// For each of `R` rows of unsigned quads, its products with the signed `lines`, summed along the row.
#[inline(always)]
pub(crate) fn sums<'l, const R: usize, D: Dot>(
    dot: D,
    rows: &[D::Unsigned],
    lines: impl Iterator<Item = &'l Line>,
) -> [Line; R] {
    let depth = rows.len() / R;
    let rows: [&[D::Unsigned]; R] = std::array::from_fn(|row| &rows[row * depth..][..depth]);
    let mut sums = [[D::Register::zeroed(); MOST]; R];
    for (level, line) in (0..depth).zip(lines) {
        for row in 0..R {
            for index in 0..size_of::<Line>() / size_of::<D::Register>() {
                sums[row][index] =
                    dot.add(sums[row][index], register::<D>(line, index), &rows[row][level]);
            }
        }
    }
    let mut lines = [[0; 16]; R];
    for row in 0..R {
        lines[row] = joined::<D>(sums[row]);
    }
    lines
}

/// For each row of 32 signed bytes, its products with 32 values of four bits in each lane. A line holds
/// two quads in each lane: one in the low halves of its bytes, and the next in the high halves.
#[inline(always)]
pub(crate) fn small_sums<const R: usize, D: Dot>(
    dot: D,
    rows: [&[i32; 8]; R],
    lines: &[Line; 4],
) -> [Line; R] {
    let mut sums = [[D::Register::zeroed(); MOST]; R];
    for level in 0..8 {
        let mut small = lines[level / 2];
        for quad in &mut small {
            *quad = *quad >> (level % 2 * 4) & 0x0f0f_0f0f;
        }
        for row in 0..R {
            for index in 0..size_of::<Line>() / size_of::<D::Register>() {
                sums[row][index] =
                    dot.add_small(sums[row][index], register::<D>(&small, index), rows[row][level]);
            }
        }
    }
    let mut lines = [[0; 16]; R];
    for row in 0..R {
        for index in 0..size_of::<Line>() / size_of::<D::Register>() {
            sums[row][index] = dot.widen(sums[row][index]);
        }
        lines[row] = joined::<D>(sums[row]);
    }
    lines
}

/// Implements [`Dot`] by an instruction that multiplies 16-bit numbers and adds each two neighbours. The
/// even and the odd bytes are widened apart. `$small` holds `add_small`, if the set has a faster way.
macro_rules! by_pairs {
    ($proof:ty, $register:ty, $splat:path, $add:path, $pairs:path, |$x:ident| [$even:expr, $odd:expr] $(, $small:item)*) => {
        impl Dot for $proof {
            type Register = $register;
            type Unsigned = [i32; 2];

            #[inline(always)]
            fn prepare(quad: i32) -> [i32; 2] {
                [quad & 0x00ff_00ff, quad >> 8 & 0x00ff_00ff]
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn add(self, sums: $register, $x: $register, &[even, odd]: &[i32; 2]) -> $register {
                // SAFETY: `self` proves the instructions.
                unsafe { $add($add(sums, $pairs($even, $splat(even))), $pairs($odd, $splat(odd))) }
            }

            by_pairs!(@small $register $(, $small)*);
        }
    };
    (@small $register:ty) => {
        #[inline(always)]
        fn add_small(self, sums: $register, small: $register, signed: i32) -> $register {
            let [a, b, c, d] = signed.to_le_bytes().map(|byte| i16::from(byte.cast_signed()));
            self.add(sums, small, &bytemuck::cast([a, c, b, d]))
        }
    };
    (@small $register:ty, $($small:item),+) => { $($small)+ };
}

/// x86's product of bytes. Sixteen products of 15 and 127 stay below 2^15.
#[cfg(target_arch = "x86_64")]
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

/// Implements [`Dot`] by an instruction that sums four products of bytes, which `$run` has detected.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! by_quads {
    ($proof:ident, $run:ident($simd:ty), $features:literal, $register:ty, $splat:path, $offset:literal, $quads:path) => {
        #[derive(Clone, Copy)]
        struct $proof(());

        #[target_feature(enable = $features)]
        fn $run(work: impl IntegerLoop, simd: $simd) {
            work.run($proof(()), simd);
        }

        impl Dot for $proof {
            const OFFSET: i32 = $offset;

            type Register = $register;
            type Unsigned = i32;

            #[inline(always)]
            fn prepare(quad: i32) -> i32 {
                quad ^ i32::from_le_bytes([$offset; 4])
            }

            #[inline(always)]
            fn add(self, sums: $register, signed: $register, &unsigned: &i32) -> $register {
                // SAFETY: `self` proves the instructions.
                unsafe { $quads(sums, $splat(unsigned), signed) }
            }

            #[inline(always)]
            fn add_small(self, sums: $register, small: $register, signed: i32) -> $register {
                // SAFETY: `self` proves the instructions.
                unsafe { $quads(sums, small, $splat(signed)) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;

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
}

#[cfg(target_arch = "x86_64")]
by_quads!(
    HasAvxVnni,
    with_avx_vnni(HasAvx2),
    "avx2,fma,f16c,avxvnni",
    __m256i,
    _mm256_set1_epi32,
    0,
    _mm256_dpbusd_avx_epi32
);
#[cfg(target_arch = "x86_64")]
by_quads!(
    HasAvx512Vnni,
    with_avx512_vnni(HasAvx512),
    "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni",
    __m512i,
    _mm512_set1_epi32,
    0,
    _mm512_dpbusd_epi32
);

#[cfg(target_arch = "aarch64")]
by_quads!(
    HasDotProduct,
    with_dot_product(Baseline),
    "dotprod",
    int32x4_t,
    vdupq_n_s32,
    128,
    signed_quads
);
#[cfg(target_arch = "aarch64")]
by_pairs!(Baseline, int32x4_t, vdupq_n_s32, vaddq_s32, neon_pairs, |x| [
    vreinterpretq_s32_s16(vshrq_n_s16::<8>(vshlq_n_s16::<8>(vreinterpretq_s16_s32(x)))),
    vreinterpretq_s32_s16(vshrq_n_s16::<8>(vreinterpretq_s16_s32(x)))
]);

/// NEON's `sdot`, whose intrinsic is not stable yet.
#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "dotprod")]
#[inline]
fn signed_quads(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction reads and writes only these registers.
    unsafe {
        std::arch::asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    }
    sums
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
#[inline]
fn neon_pairs(a: int32x4_t, b: int32x4_t) -> int32x4_t {
    let (a, b) = (vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
    vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b))
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
by_pairs!(Baseline, v128, i32x4_splat, i32x4_add, i32x4_dot_i16x8, |x| [
    i16x8_shr(i16x8_shl(x, 8), 8),
    i16x8_shr(x, 8)
]);

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128")))]
mod scalar {
    use super::*;

    fn splat(value: i32) -> Line {
        [value; 16]
    }

    fn add(a: Line, b: Line) -> Line {
        std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]))
    }

    fn pairs(a: [i16; 32], b: Line) -> Line {
        let product =
            |index: usize| i32::from(a[index]) * i32::from(cast_slice::<_, i16>(&b)[index]);
        std::array::from_fn(|lane| product(2 * lane) + product(2 * lane + 1))
    }

    fn shifted(x: Line, left: u32) -> [i16; 32] {
        bytemuck::cast::<_, [i16; 32]>(x).map(|pair| pair << left >> 8)
    }

    by_pairs!(Baseline, Line, splat, add, pairs, |x| [shifted(x, 8), shifted(x, 0)]);
}

/// A loop over [`Dot`]. Its `run` must be `#[inline(always)]`.
pub(crate) trait IntegerLoop {
    fn run<D: Dot, S: Simd>(self, dot: D, simd: S);

    /// Whether all its signed bytes are from -64 to 64, as a quantiser's reduced range has them.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    fn has_reduced_range(&self) -> bool {
        false
    }
}

/// AVX2 for signed bytes from -64 to 64, two of whose products with unsigned bytes fit in 16 bits.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
struct ReducedRange(HasAvx2);

#[cfg(target_arch = "x86_64")]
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

/// Runs a loop on the current instruction set, with the processor's instruction for quads if it has one.
pub(crate) fn on_integers(work: impl IntegerLoop) {
    struct Forms<L>(L);

    impl<L: IntegerLoop> PerSet for Forms<L> {
        #[inline(always)]
        fn baseline(self) {
            #[cfg(target_arch = "aarch64")]
            if std::arch::is_aarch64_feature_detected!("dotprod") {
                // SAFETY: the feature was detected.
                return unsafe { with_dot_product(self.0, Baseline) };
            }
            self.0.run(Baseline, Baseline);
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx2(self, proof: HasAvx2) {
            match is_x86_feature_detected!("avxvnni") {
                // SAFETY: the feature was detected, and `proof` has the others.
                true => unsafe { with_avx_vnni(self.0, proof) },
                false if self.0.has_reduced_range() => self.0.run(ReducedRange(proof), proof),
                false => self.0.run(proof, proof),
            }
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx512(self, proof: HasAvx512) {
            match is_x86_feature_detected!("avx512vnni") {
                // SAFETY: the feature was detected, and `proof` has the others.
                true => unsafe { with_avx512_vnni(self.0, proof) },
                false => self.0.run(proof, proof),
            }
        }
    }

    run_on_current_set(Forms(work));
}

#[cfg(test)]
mod tests {
    use tract_random_kernels::InstructionSet;

    use super::*;

    /// Holds both kinds of sums to plain arithmetic, on bytes at the ends of their ranges too.
    struct Check(u8);

    impl IntegerLoop for Check {
        fn run<D: Dot, S: Simd>(self, dot: D, _: S) {
            let byte = |index: usize| (index as u8).wrapping_mul(self.0).wrapping_add(127);
            let quads =
                |from: usize| i32::from_le_bytes(std::array::from_fn(|index| byte(from + index)));
            let lines: [Line; 8] = std::array::from_fn(|level| {
                std::array::from_fn(|lane| quads(67 * level + 4 * lane))
            });
            let row: [i32; 8] =
                std::array::from_fn(|level| quads(4 * level) | i32::from_le_bytes([1; 4]));
            let expected = |product: &dyn Fn(usize, usize, usize) -> i32| -> Line {
                std::array::from_fn(|lane| {
                    (0..32).map(|index| product(lane, index / 4, index % 4)).sum()
                })
            };
            let of = |quad: i32, index: usize| quad.to_le_bytes()[index];
            for row in [row, [-1; 8]] {
                let exact = expected(&|lane, level, index| {
                    i32::from(of(lines[level][lane], index).cast_signed())
                        * (i32::from(of(row[level], index)) - D::OFFSET)
                });
                assert_eq!(sums::<1, D>(dot, &row.map(D::prepare), lines.iter()), [exact]);
            }
            let exact = expected(&|lane, level, index| {
                i32::from(of(lines[level / 2][lane], index) >> (level % 2 * 4) & 15)
                    * i32::from(of(row[level], index).cast_signed())
            });
            assert_eq!(small_sums(dot, [&row], lines.first_chunk().unwrap()), [exact]);
        }
    }

    #[test]
    fn sums_are_exact_on_every_instruction_set() {
        for set in InstructionSet::available() {
            for step in [0, 1, 37, 128] {
                set.scope(|| on_integers(Check(step)));
            }
        }
    }
}
