//! The bridge to `rand`: our generators behind its traits, and its distributions on our addresses.

use std::convert::Infallible;

use rand::distr::Distribution;
use rand::{SeedableRng, TryRng};

use crate::generator::{ADDRESSES, fill_words, philox};
use crate::{Error, Result, Stream};

/// A stream's words in order, as a `rand` generator. Its period is 2^50 words.
///
/// ```
/// use tract_random_kernels::{Stream, StreamRng, rand::RngExt};
///
/// let roll = StreamRng::new(Stream::new(7)).random_range(1..=6);
/// assert!((1..=6).contains(&roll));
/// ```
#[derive(Debug, Clone)]
pub struct StreamRng {
    stream: Stream,
    next: u64,
    tile: Box<[u32; Self::TILE]>,
}

impl StreamRng {
    const TILE: usize = 4096;

    /// Starts at the word whose number is the stream's offset.
    pub fn new(stream: impl Into<Stream>) -> Self {
        let stream = stream.into();
        let mut rng = StreamRng { stream, next: stream.offset, tile: Box::new([0; Self::TILE]) };
        rng.refill();
        rng
    }

    fn refill(&mut self) {
        self.next %= 4 * ADDRESSES;
        fill_words(&self.stream, 0, self.next - self.next % Self::TILE as u64, &mut *self.tile);
    }

    #[inline]
    fn word(&mut self) -> u32 {
        let word = self.tile[(self.next % Self::TILE as u64) as usize];
        self.next += 1;
        if self.next.is_multiple_of(Self::TILE as u64) {
            self.refill();
        }
        word
    }
}

/// The seed is the key, in little-endian order.
impl SeedableRng for StreamRng {
    type Seed = [u8; 8];

    fn from_seed(seed: [u8; 8]) -> Self {
        StreamRng::new(u64::from_le_bytes(seed))
    }

    fn seed_from_u64(key: u64) -> Self {
        StreamRng::new(key)
    }
}

/// The words of one element: the Philox blocks at its index, with the top 16 bits counting up.
pub(crate) struct ElementRng {
    stream: Stream,
    next_block: u64,
    block: [u32; 4],
    used: usize,
}

impl ElementRng {
    pub(crate) fn new(stream: Stream, address: u64) -> Self {
        ElementRng { stream, next_block: address, block: [0; 4], used: 4 }
    }

    #[inline]
    fn word(&mut self) -> u32 {
        if self.used == self.block.len() {
            (self.block, self.used) =
                (philox::block(self.stream.key, self.stream.draw, self.next_block), 0);
            let (next, exhausted) = self.next_block.overflowing_add(ADDRESSES);
            // After 2^18 words the element goes on under another key, so that no loop cycles.
            (self.next_block, self.stream.key) =
                (next, self.stream.key.wrapping_add(u64::from(exhausted) << 32));
        }
        self.used += 1;
        self.block[self.used - 1]
    }
}

macro_rules! rng_from_words {
    ($($type:ty)*) => {$(
        impl TryRng for $type {
            type Error = Infallible;

            #[inline]
            fn try_next_u32(&mut self) -> Result<u32, Infallible> {
                Ok(self.word())
            }

            #[inline]
            fn try_next_u64(&mut self) -> Result<u64, Infallible> {
                Ok(u64::from(self.word()) | u64::from(self.word()) << 32)
            }

            fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
                rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u32())
            }
        }
    )*};
}
rng_from_words!(StreamRng ElementRng);

/// Fills `out` from any `rand` distribution, each element from its own address.
///
/// A range is filled alone by giving the stream its offset. The words are Philox's, whichever
/// generator the stream names. The values are `rand_distr`'s work, so they may differ between its
/// versions and between platforms.
///
/// ```
/// use tract_random_kernels::{Stream, fill_from_rand, rand_distr::SkewNormal};
///
/// let (law, mut whole, mut tail) = (SkewNormal::new(0.0, 1.0, 4.0)?, [0f32; 8], [0f32; 3]);
/// fill_from_rand(Stream::new(1), law, &mut whole)?;
/// fill_from_rand(Stream::new(1).with_offset(5), law, &mut tail)?;
/// assert_eq!(tail, whole[5..]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn fill_from_rand<T>(
    stream: impl Into<Stream>,
    distribution: impl Distribution<T>,
    out: &mut [T],
) -> Result<()> {
    let stream = stream.into();
    if stream.offset.saturating_add(out.len() as u64) > ADDRESSES {
        return Err(Error::Shape("a draw has at most 2^48 elements".into()));
    }
    for (address, out) in (stream.offset..).zip(out) {
        *out = distribution.sample(&mut ElementRng::new(stream, address));
    }
    Ok(())
}
