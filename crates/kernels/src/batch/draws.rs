//! A batch that holds several small draws, one after another. One vector pass then serves them all.

use super::{BATCH, Batch, Column};
use crate::generator::philox::{self, Listed};
use crate::simd::{Scratch, vectorised};
use crate::{Generator, Stream};

impl Batch {
    /// The first `width` elements of the stream's draw and of the next ones, as `count` lanes. `None` unless
    /// each draw starts on a block, and the draws' numbers share their high half.
    pub(crate) fn of_draws(stream: Stream, width: usize, count: usize) -> Option<Batch> {
        let is_whole_blocks = width >= 4 && width.is_power_of_two() && stream.offset == 0;
        let fits = is_whole_blocks
            && stream.generator == Generator::Philox
            && count <= BATCH
            && stream.draw % (1 << 32) + count.div_ceil(width) as u64 <= 1 << 32;
        fits.then(|| Batch {
            draw_width: (count > width).then_some(width),
            ..Batch::run(stream, 0, count)
        })
    }

    /// The stream and the address of the element in `lane` of a run.
    pub(super) fn element(&self, lane: usize) -> (Stream, u64) {
        let Some(width) = self.draw_width else { return (self.stream, self.base + lane as u64) };
        (self.stream.with_draw(self.stream.draw + (lane / width) as u64), (lane % width) as u64)
    }

    /// Fills `out` with the blocks at `places`, where each draw has `per_draw` places from the block `first` on.
    pub(super) fn fill_blocks_of_draws(
        &self,
        first: u64,
        per_draw: usize,
        places: impl Iterator<Item = u16>,
        out: &mut [[u32; 4]],
    ) {
        let (mut lists, bits) = (Scratch::<[Column<u16>; 2]>::new(), per_draw.ilog2());
        vectorised(
            &mut *lists,
            #[inline(always)]
            |[numbers, draws]| {
                for ((number, draw), place) in numbers.iter_mut().zip(draws).zip(places) {
                    (*number, *draw) = (place & ((1 << bits) - 1), place >> bits);
                }
            },
        );
        let listed = Listed { numbers: &lists[0], draws: Some(&lists[1]) };
        philox::fill_listed(&self.stream, first, listed, out);
    }
}
