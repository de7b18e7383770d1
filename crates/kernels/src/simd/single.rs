//! A vector of one lane, which needs no special instructions.

use super::{Vector, WordSlot};

impl Vector for u32 {
    const LANES: usize = 1;
    const GROUP: usize = 1;
    type Token = ();

    #[inline(always)]
    fn splat((): (), word: u32) -> Self {
        word
    }

    #[inline(always)]
    fn load((): (), values: &[u16]) -> Self {
        values[0].into()
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn product(self, splat: Self) -> [Self; 2] {
        let product = u64::from(self) * u64::from(splat);
        [product as u32, (product >> 32) as u32]
    }

    #[inline(always)]
    fn store_blocks<S: WordSlot>(words: [Self; 4], out: &mut [[S; 4]]) {
        out[0] = words.map(S::of);
    }
}
