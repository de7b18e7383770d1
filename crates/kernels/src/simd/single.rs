//! A vector of one lane, which needs no special instructions.

use super::{Vector, WordSlot};

/// The lane's low and high half.
#[derive(Clone, Copy)]
pub(crate) struct Single(pub(crate) u32, u32);

impl Vector for Single {
    const LANES: usize = 1;
    type Token = ();

    #[inline(always)]
    fn splat((): (), value: u64) -> Self {
        Single(value as u32, (value >> 32) as u32)
    }

    #[inline(always)]
    fn load((): (), values: &[u16]) -> Self {
        Single(values[0].into(), 0)
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Single(self.0.wrapping_add(other.0), self.1)
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Single(self.0 ^ other.0, self.1 ^ other.1)
    }

    #[inline(always)]
    fn widening_mul(self, other: Self) -> Self {
        Self::splat((), u64::from(self.0) * u64::from(other.0))
    }

    #[inline(always)]
    fn high_half(self) -> Self {
        Single(self.1, 0)
    }

    #[inline(always)]
    fn store_blocks<S: WordSlot>([a, b, c, d]: [Self; 4], out: &mut [[S; 4]]) {
        out[0] = [a.0, b.0, c.0, d.0].map(S::of);
    }
}
