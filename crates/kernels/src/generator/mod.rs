//! The generators: from an address to random words.

pub(crate) mod philox;
pub(crate) mod xoshiro;

use std::convert::identity;

use crate::simd::WordSlot;
use crate::{Generator, Stream};

/// Addresses end here, so that two words per element fit the 48 index bits of a block number.
pub(crate) const ADDRESSES: u64 = 1 << 48;

/// The number of the block at `index` in the sequence of one slot and attempt.
#[inline(always)]
pub(crate) fn block_number(index: u64, slot: u8, attempt: u8) -> u64 {
    index | u64::from(slot) << 48 | u64::from(attempt) << 56
}

/// Writes the first attempt's words of `slot`, from word `first` on. Both `first` and the length
/// are multiples of 16, and every word of `out` is written.
pub(crate) fn fill_words<S: WordSlot>(stream: &Stream, slot: u8, first: u64, out: &mut [S]) {
    match stream.generator {
        Generator::Philox => {
            philox::fill_run(stream, block_number(first / 4, slot, 0), out.as_chunks_mut().0)
        }
        Generator::Xoshiro => xoshiro::fill(stream, slot, first, out.as_chunks_mut().0, identity),
    }
}
