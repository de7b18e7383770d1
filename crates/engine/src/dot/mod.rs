//! Sums of products of bytes, on the processor's integer instructions. All are exact: x86's product of
//! bytes saturates at 16 bits, so it is used only where one factor has at most seven bits.
//!
//! Four bytes that are neighbours along the summed axis make a *quad*, which is held as an `i32`.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use tract_random_kernels::internal::{PerSet, run_on_current_set};

use crate::simd::{Baseline, Simd};
#[cfg(target_arch = "x86_64")]
use crate::simd::{HasAvx2, HasAvx512};

/// A quad for each of 16 lanes, or their sums.
pub(crate) type Line = [i32; 16];

/// A stored line, which lies in one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Aligned(pub(crate) Line);

/// The rows whose sums are kept in registers at a time.
pub(crate) const ROWS: usize = 4;

/// The lines that meet them at a time, if a line is [one register](Dot::IS_WIDE). With fewer, each
/// instruction would wait for the one before it.
pub(crate) const WIDE_LINES: usize = 4;

/// Integer instructions that the processor has. As with [`Simd`], a value is the proof.
pub(crate) trait Dot: Copy {
    /// What [`Dot::add`] subtracts from each unsigned byte.
    const OFFSET: i32 = 0;

    /// Whether one register holds a whole line.
    const IS_WIDE: bool = size_of::<Self::Register>() == size_of::<Line>();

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

/// For each of `R` rows of unsigned quads and each of `L` signed lines, their products, summed along the row.
/// `levels` gives the lines for each quad of a row.
#[inline(always)]
pub(crate) fn sums<'l, const R: usize, const L: usize, D: Dot>(
    dot: D,
    rows: &[D::Unsigned],
    levels: impl Iterator<Item = [&'l Line; L]>,
) -> [[Line; L]; R] {
    let depth = rows.len() / R;
    let rows: [&[D::Unsigned]; R] = std::array::from_fn(|row| &rows[row * depth..][..depth]);
    let mut sums = [[[D::Register::zeroed(); MOST]; L]; R];
    for (level, lines) in (0..depth).zip(levels) {
        for row in 0..R {
            for (sums, line) in sums[row].iter_mut().zip(lines) {
                for index in 0..size_of::<Line>() / size_of::<D::Register>() {
                    sums[index] =
                        dot.add(sums[index], register::<D>(line, index), &rows[row][level]);
                }
            }
        }
    }
    let mut lines = [[[0; 16]; L]; R];
    for row in 0..R {
        for line in 0..L {
            lines[row][line] = joined::<D>(sums[row][line]);
        }
    }
    lines
}

/// For each row of 32 signed bytes, its products with 32 values of up to four bits in each lane. `quads`
/// gives the eight lines of those, each value in a byte of its own.
#[inline(always)]
pub(crate) fn small_sums<const R: usize, D: Dot>(
    dot: D,
    rows: [&[i32; 8]; R],
    quads: impl Fn(usize) -> Line,
) -> [Line; R] {
    let mut sums = [[D::Register::zeroed(); MOST]; R];
    for level in 0..8 {
        let small = quads(level);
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

/// Implements [`Dot`] by an instruction that sums four products of bytes, which `$run` has detected.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! by_quads {
    ($proof:ident, $run:ident($simd:ty), $features:literal, $register:ty, $splat:path, $offset:literal, $quads:path) => {
        #[derive(Clone, Copy)]
        struct $proof(());

        #[target_feature(enable = $features)]
        pub(super) fn $run(work: impl IntegerLoop, simd: $simd) {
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

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128")))]
mod scalar;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod wasm;
#[cfg(target_arch = "x86_64")]
mod x86;

/// A loop over [`Dot`]. Its `run` must be `#[inline(always)]`.
pub(crate) trait IntegerLoop {
    fn run<D: Dot, S: Simd>(self, dot: D, simd: S);

    /// Whether all its signed bytes are from -64 to 64, as a quantiser's reduced range has them.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    fn has_reduced_range(&self) -> bool {
        false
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
                return unsafe { arm::with_dot_product(self.0, Baseline) };
            }
            self.0.run(Baseline, Baseline);
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx2(self, proof: HasAvx2) {
            match is_x86_feature_detected!("avxvnni") {
                // SAFETY: the feature was detected, and `proof` has the others.
                true => unsafe { x86::with_avx_vnni(self.0, proof) },
                false if self.0.has_reduced_range() => self.0.run(x86::ReducedRange(proof), proof),
                false => self.0.run(proof, proof),
            }
        }

        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn avx512(self, proof: HasAvx512) {
            match is_x86_feature_detected!("avx512vnni") {
                // SAFETY: the feature was detected, and `proof` has the others.
                true => unsafe { x86::with_avx512_vnni(self.0, proof) },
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
                let with_zeros = lines.iter().map(|line| [&[0; 16], line]);
                assert_eq!(sums(dot, &row.map(D::prepare), with_zeros), [[[0; 16], exact]]);
            }
            let exact = expected(&|lane, level, index| {
                i32::from(of(lines[level / 2][lane], index) >> (level % 2 * 4) & 15)
                    * i32::from(of(row[level], index).cast_signed())
            });
            let halves =
                |level: usize| lines[level / 2].map(|quad| quad >> (level % 2 * 4) & 0x0f0f_0f0f);
            assert_eq!(small_sums(dot, [&row], halves), [exact]);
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
