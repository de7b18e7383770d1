//! The unit of work: up to 4096 elements, which a sampler takes through a few vector passes while
//! they stay in the cache.

/// Writes `$body` to every lane of `$out`. With `$constants`, the closure also gets the lane's.
macro_rules! pass {
    ($batch:expr, $out:expr, |$lane:pat_param| $body:expr) => {
        pass!($batch, $out, &$crate::batch::Constants::<u8, 0>::Shared([]), |$lane, []| $body)
    };
    ($batch:expr, $out:expr, $constants:expr, |$lane:pat_param, $row:pat_param| $body:expr) => {
        $batch.pass(
            $out,
            $constants,
            #[inline(always)]
            |$lane, _, $row| $body,
        )
    };
}

/// Replaces every lane of `$out` by `$body`, which gets its value and its constants.
macro_rules! update {
    ($batch:expr, $out:expr, |$value:pat_param| $body:expr) => {
        update!($batch, $out, &$crate::batch::Constants::<u8, 0>::Shared([]), |$value, []| $body)
    };
    ($batch:expr, $out:expr, $constants:expr, |$value:pat_param, $row:pat_param| $body:expr) => {
        $batch.pass(
            $out,
            $constants,
            #[inline(always)]
            |_, $value, $row| $body,
        )
    };
}

/// [`pass!`] into new lanes.
macro_rules! lanes {
    ($batch:expr, $($pass:tt)*) => {{
        let mut lanes = $crate::batch::Lanes::new();
        pass!($batch, &mut *lanes, $($pass)*);
        lanes
    }};
}

/// Marks a closure over one lane's constants for inlining into `$batch.$method`'s vector loop.
macro_rules! per_lane {
    ($batch:ident.$method:ident($constants:expr, |$row:pat_param| $body:expr)) => {
        $batch.$method(
            $constants,
            #[inline(always)]
            |$row| $body,
        )
    };
}

mod constants;
mod subsets;
mod variates;

use std::ops::Range;

pub(crate) use constants::Constants;
pub(crate) use subsets::Proposal;
pub(crate) use variates::exponential;

use crate::Stream;
use crate::simd::Scratch;

/// The most elements in a batch.
pub(crate) const BATCH: usize = 4096;

/// Batches start and end on multiples of this, so that no vector loop has a scalar tail.
pub(crate) const PADDING: usize = 16;

/// One value per element of a batch. Those past the batch's width are arbitrary.
pub(crate) type Column<T> = [T; BATCH];

/// A recycled [`Column`].
pub(crate) type Lanes<T> = Scratch<Column<T>>;

/// Which elements the lanes stand for, and which attempt they are at.
pub(crate) struct Batch {
    stream: Stream,
    /// The address of the first element of the run, a multiple of `PADDING`.
    base: u64,
    run_width: usize,
    /// For a subset of the run: each lane's place in it.
    places: Option<Lanes<u16>>,
    /// The lanes whose values are wanted. The rest of the width is padding.
    pub(crate) live: Range<usize>,
    attempt: u8,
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
        Batch { stream, base: address - skipped as u64, run_width, places: None, live, attempt: 0 }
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
