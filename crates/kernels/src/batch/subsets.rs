//! Work on some of a batch's lanes: retrying the rejected, and choosing a method per element.

use super::{BATCH, Batch, Column, Constants, Lanes};
use crate::math::select;
use crate::simd::{Plain, cast};

/// What an attempt of a rejection sampler writes: a value, or a mark that there is none.
pub(crate) trait Proposal: Plain {
    const REJECTED: Self;
    fn is_rejected(self) -> bool;
}

macro_rules! proposals {
    ($($type:ty: $mark:expr, $test:expr;)*) => {$(
        impl Proposal for $type {
            const REJECTED: Self = $mark;

            #[inline(always)]
            fn is_rejected(self) -> bool {
                $test(self)
            }
        }
    )*};
}

proposals! {
    f32: f32::NAN, f32::is_nan;
    f64: f64::NAN, f64::is_nan;
    u32: u32::MAX, |value| value == u32::MAX;
    u64: u64::MAX, |value| value == u64::MAX;
}

/// Writes one value per lane.
type Step<T, C, const N: usize> = fn(&Batch, &Constants<C, N>, &mut Column<T>);

/// Some lanes of a batch, as a batch.
struct Subset {
    batch: Batch,
    /// Each lane's number in the parent batch.
    lanes: Lanes<u16>,
}

impl Batch {
    /// The live lanes whose flag is 1, or `None` if there are none.
    fn subset(&self, flags: &mut Column<u8>, attempt: u8) -> Option<Subset> {
        let end = self.live.end.next_multiple_of(64);
        flags[..self.live.start].fill(0);
        flags[self.live.end..end].fill(0);
        let (mut lanes, mut count) = (Lanes::<u16>::new(), 0);
        for (group, flags) in cast::<u8, [[u8; 8]; 8]>(&flags[..end]).iter().enumerate() {
            // The multiplication moves the low bit of each byte into the top byte.
            let packed = |flags: &[u8; 8]| {
                u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56
            };
            let mut mask = flags.iter().rev().fold(0, |mask, flags| mask << 8 | packed(flags));
            while mask != 0 {
                lanes[count % BATCH] = (group * 64) as u16 + mask.trailing_zeros() as u16;
                count += 1;
                mask &= mask - 1;
            }
        }
        if count == 0 {
            return None;
        }
        let mut batch = Batch { places: None, live: 0..count, attempt, ..*self };
        batch.pad(&mut lanes);
        let mut places = Lanes::new();
        match &self.places {
            Some(parent) => batch.gather_column(parent, &lanes, &mut places),
            None => places[..batch.width()].copy_from_slice(&lanes[..batch.width()]),
        }
        batch.places = Some(places);
        Some(Subset { batch, lanes })
    }

    /// Runs `attempt` on the batch, then on the rejected lanes alone, until none is left. A lane
    /// that fails all 256 attempts gets `fallback`. Padding may stay rejected.
    pub(crate) fn until_accepted<T: Proposal, C: Plain + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        fallback: T,
        out: &mut Column<T>,
        attempt: Step<T, C, N>,
    ) {
        attempt(self, constants, out);
        let mut flags = lanes!(self, |lane| u8::from(out[lane].is_rejected()));
        let mut pending = self.subset(&mut flags, 1);
        let mut proposals = Lanes::new();
        while let Some(Subset { batch, lanes }) = &mut pending {
            attempt(batch, &batch.gather(constants, lanes), &mut proposals);
            let places = batch.places.as_mut().expect("a subset has places");
            let mut kept = 0;
            for index in batch.live.clone() {
                let (lane, proposal) = (lanes[index], proposals[index]);
                out[usize::from(lane) % BATCH] = select(proposal.is_rejected(), fallback, proposal);
                (lanes[kept % BATCH], places[kept % BATCH]) = (lane, places[index]);
                kept += usize::from(proposal.is_rejected());
            }
            if kept == 0 || batch.attempt == u8::MAX {
                return;
            }
            // The lanes past `kept` still name elements of the batch, so they serve as padding.
            (batch.live, batch.attempt) = (0..kept, batch.attempt + 1);
        }
    }

    /// Draws the lanes whose flag is 1 by `special`, and the others by `general`.
    pub(crate) fn either<T: Plain, C: Plain + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        flags: &mut Column<u8>,
        out: &mut Column<T>,
        [special, general]: [Step<T, C, N>; 2],
    ) {
        let Some(ordinary) = self.live.clone().find(|&lane| flags[lane] == 0) else {
            return special(self, constants, out);
        };
        let Some(Subset { batch, lanes }) = self.subset(flags, self.attempt) else {
            return general(self, constants, out);
        };
        // Running the general method on stand-ins costs less than packing its lanes together.
        let stand_in = constants.lane(ordinary);
        let mut harmless = crate::simd::Scratch::<[Column<C>; N]>::new();
        for (k, column) in harmless.iter_mut().enumerate() {
            let Constants::PerLane(columns) = constants else {
                unreachable!("shared constants have one method")
            };
            pass!(self, column, |lane| select(flags[lane] == 0, columns[k][lane], stand_in[k]));
            self.pad(column);
        }
        general(self, &Constants::PerLane(harmless), out);

        let mut values = Lanes::new();
        special(&batch, &batch.gather(constants, &lanes), &mut values);
        for index in batch.live.clone() {
            out[usize::from(lanes[index]) % BATCH] = values[index];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stream;

    #[test]
    fn a_lane_that_is_never_accepted_gets_the_fallback() {
        let (batch, mut out) = (Batch::run(Stream::new(1), 5, 100), [0u32; BATCH]);
        batch.until_accepted(&Constants::Shared([0u8]), 7, &mut out, |batch, _, out| {
            pass!(batch, out, |_| u32::REJECTED)
        });
        assert_eq!(out[5..105], [7; 100]);
    }
}
