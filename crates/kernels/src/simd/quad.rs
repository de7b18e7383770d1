//! The layer for NEON and for wasm's `simd128`, whose compilers leave Philox scalar.

use super::{Vector, WordSlot};
use registers::{Words, add, interleave, product, xor};

#[derive(Clone, Copy)]
pub(super) struct Quad(Words);

#[inline(always)]
fn words(values: [u32; 4]) -> Words {
    // SAFETY: both types are four words.
    unsafe { std::mem::transmute(values) }
}

#[inline(always)]
fn values(words: Words) -> [u32; 4] {
    // SAFETY: both types are four words.
    unsafe { std::mem::transmute(words) }
}

impl Vector for Quad {
    const LANES: usize = 4;
    const GROUP: usize = 3;
    type Token = ();

    #[inline(always)]
    fn splat((): (), word: u32) -> Self {
        Quad(words([word; 4]))
    }

    #[inline(always)]
    fn load((): (), values: &[u16]) -> Self {
        Quad(words(std::array::from_fn(|lane| values[lane].into())))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Quad(add(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Quad(xor(self.0, other.0))
    }

    #[inline(always)]
    fn product(self, splat: Self) -> [Self; 2] {
        let [low, high] = product(self.0, splat.0);
        [Quad(low), Quad(high)]
    }

    #[inline(always)]
    fn store_blocks<S: WordSlot>([a, b, c, d]: [Self; 4], out: &mut [[S; 4]]) {
        let (ac, bd) = (interleave(a.0, c.0), interleave(b.0, d.0));
        let blocks = [interleave(ac[0], bd[0]), interleave(ac[1], bd[1])];
        for (out, &block) in out[..Self::LANES].iter_mut().zip(blocks.as_flattened()) {
            *out = values(block).map(S::of);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::aarch64::*;

    pub(super) type Words = uint32x4_t;

    #[inline(always)]
    pub(super) fn add(a: Words, b: Words) -> Words {
        // SAFETY: the target has NEON.
        unsafe { vaddq_u32(a, b) }
    }

    #[inline(always)]
    pub(super) fn xor(a: Words, b: Words) -> Words {
        // SAFETY: the target has NEON.
        unsafe { veorq_u32(a, b) }
    }

    /// The low and the high halves of the products.
    #[inline(always)]
    pub(super) fn product(a: Words, b: Words) -> [Words; 2] {
        // SAFETY: the target has NEON.
        unsafe {
            let first = vreinterpretq_u32_u64(vmull_u32(vget_low_u32(a), vget_low_u32(b)));
            let second = vreinterpretq_u32_u64(vmull_high_u32(a, b));
            [vuzp1q_u32(first, second), vuzp2q_u32(first, second)]
        }
    }

    #[inline(always)]
    pub(super) fn interleave(a: Words, b: Words) -> [Words; 2] {
        // SAFETY: the target has NEON.
        unsafe { [vzip1q_u32(a, b), vzip2q_u32(a, b)] }
    }
}

#[cfg(target_arch = "wasm32")]
mod registers {
    use std::arch::wasm32::*;
    pub(super) use std::arch::wasm32::{u32x4_add as add, v128 as Words, v128_xor as xor};

    /// The low and the high halves of the products.
    #[inline(always)]
    pub(super) fn product(a: Words, b: Words) -> [Words; 2] {
        let (first, second) = (u64x2_extmul_low_u32x4(a, b), u64x2_extmul_high_u32x4(a, b));
        [u32x4_shuffle::<0, 2, 4, 6>(first, second), u32x4_shuffle::<1, 3, 5, 7>(first, second)]
    }

    #[inline(always)]
    pub(super) fn interleave(a: Words, b: Words) -> [Words; 2] {
        [u32x4_shuffle::<0, 4, 1, 5>(a, b), u32x4_shuffle::<2, 6, 3, 7>(a, b)]
    }
}
