//! The unit of work: up to 4096 elements, which a sampler takes through a few vector passes while
//! they stay in the cache.

#[macro_use]
mod passes;

mod constants;
mod draws;
mod flags;
mod subsets;
mod transforms;
mod variates;

use std::ops::Range;

pub(crate) use constants::Constants;
pub(crate) use transforms::exponential;
pub(crate) use variates::Start;

use crate::Stream;
use crate::simd::Scratch;

/// The most elements in a batch.
pub(crate) const BATCH: usize = 4096;

/// Batches start and end on multiples of this, so that no vector loop has a scalar tail.
pub(crate) const PADDING: usize = 16;

/// One value per element of a batch. Those past the batch's width are arbitrary.
pub(crate) type Column<T> = [T; BATCH];

/// A [`Column`] in recycled memory.
pub(crate) type Lanes<T> = Scratch<Column<T>>;

/// Says which element each lane stands for. A *run* is a batch of consecutive elements. A *subset*
/// holds some lanes of a run, such as those that a rejection sampler must try again.
pub(crate) struct Batch {
    stream: Stream,
    /// The address of the first element of the run, a multiple of `PADDING`.
    base: u64,
    /// The number of lanes of the run, with its padding.
    run_width: usize,
    /// If the run holds several draws: how many of the first elements of each, a power of two.
    draw_width: Option<usize>,
    /// For a subset of the run: each lane's place in it.
    places: Option<Lanes<u16>>,
    /// The lanes whose values are wanted. The rest of the width is padding.
    pub(crate) live: Range<usize>,
    /// How many times a rejection sampler has already rejected these lanes.
    attempt: u8,
    /// Added to every slot, for a method that runs several times for one address.
    first_slot: u8,
}

impl Batch {
    /// Cuts `len` elements from `address` on into batches, each with its offset in that range.
    pub(crate) fn cover(
        stream: Stream,
        address: u64,
        len: usize,
    ) -> impl Iterator<Item = (usize, Batch)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let next = address + done as u64;
            let count = (len - done).min(BATCH - (next % BATCH as u64) as usize);
            done += count;
            (count > 0).then(|| (done - count, Batch::run(stream, next, count)))
        })
    }

    /// The `count` elements from `address` on, which must not cross a multiple of `BATCH`.
    pub(crate) fn run(stream: Stream, address: u64, count: usize) -> Batch {
        let skipped = (address % PADDING as u64) as usize;
        let live = skipped..skipped + count;
        let run_width = live.end.next_multiple_of(PADDING);
        let base = address - skipped as u64;
        Batch {
            stream,
            base,
            run_width,
            draw_width: None,
            places: None,
            live,
            attempt: 0,
            first_slot: 0,
        }
    }

    /// The same lanes, whose slots are counted from `first_slot`.
    pub(crate) fn with_first_slot(self, first_slot: u8) -> Batch {
        Batch { first_slot, ..self }
    }

    /// A batch without elements, on which a method's `check` sees only scalar parameters.
    pub(crate) fn empty() -> Batch {
        Batch::run(Stream::new(0), 0, 0)
    }

    /// The number of lanes that a pass computes.
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        ((self.live.end + PADDING - 1) & !(PADDING - 1)).min(BATCH)
    }

    /// Copies the nearest live lane into the padding, so that it holds valid parameters.
    pub(crate) fn pad<T: Copy>(&self, column: &mut Column<T>) {
        if let [first, .., last] | [first @ last] = column[self.live.clone()] {
            column[..self.live.start].fill(first);
            column[self.live.end..self.width()].fill(last);
        }
    }
}
