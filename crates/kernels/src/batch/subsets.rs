//! Work on some of a batch's lanes: retrying the rejected, and choosing a method per element.

use bytemuck::Pod;

use super::flags::{GROUP, list_flagged};
use super::{BATCH, Batch, Column, Constants, Lanes, PADDING};
use crate::proposal::Proposal;
use crate::simd::{Scratch, select, vectorised};

/// Draws one value for each lane, from that lane's constants.
type Step<T, C, const N: usize> = fn(&Batch, &Constants<C, N>, &mut Column<T>);

/// A costly pass that only the flagged lanes of a batch need. It reads `K` further columns.
type FlaggedPass<T, C, const N: usize, const K: usize> =
    fn(&Batch, &Constants<C, N>, [&Column<T>; K], &mut Column<T>);

/// Some lanes of a batch, as a batch.
struct Subset {
    batch: Batch,
    /// Each lane's number in the parent batch.
    lanes: Lanes<u16>,
}

impl Batch {
    /// The live lanes whose flag is 1, or `None` if there are none.
    fn subset(&self, flags: &mut Column<u8>, attempt: u8) -> Option<Subset> {
        let end = self.width().next_multiple_of(GROUP);
        flags[..self.live.start].fill(0);
        flags[self.live.end..end].fill(0);
        let mut lanes = Lanes::<u16>::new();
        let count = vectorised(
            &mut *lanes,
            #[inline(always)]
            |lanes| list_flagged(&flags[..end], lanes),
        );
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

    pub(crate) fn any_rejected<T: Proposal>(&self, proposals: &Column<T>) -> bool {
        vectorised(
            &mut (),
            #[inline(always)]
            |()| {
                let mut any = false;
                for lane in 0..self.width() {
                    any |= proposals[lane].is_rejected();
                }
                any
            },
        )
    }

    pub(crate) fn rejected<T: Proposal>(&self, proposals: &Column<T>) -> Lanes<u8> {
        lanes!(self, |lane| u8::from(proposals[lane].is_rejected()))
    }

    /// Lets a costly `step` change the lanes of `out` whose flag is 1. It gets their constants and
    /// `inputs`, and must leave any other lane that it is given as it is.
    pub(crate) fn on_flagged<T: Pod, C: Pod + Default, const N: usize, const K: usize>(
        &self,
        flags: &mut Column<u8>,
        constants: &Constants<C, N>,
        inputs: [&Column<T>; K],
        out: &mut Column<T>,
        step: FlaggedPass<T, C, N, K>,
    ) {
        // Packing the flagged lanes together does not pay in a small batch, or if most are flagged.
        if self.width() <= 4 * PADDING
            || 2 * flags[..self.width()].iter().map(|&flag| u16::from(flag)).sum::<u16>() as usize
                > self.width()
        {
            return step(self, constants, inputs, out);
        }
        let Some(Subset { batch, lanes }) = self.subset(flags, self.attempt) else { return };
        let gather = |column: &Column<T>| {
            let mut gathered = Lanes::new();
            batch.gather_column(column, &lanes, &mut gathered);
            gathered
        };
        let (inputs, mut values) = (inputs.map(gather), gather(out));
        step(
            &batch,
            &batch.gather(constants, &lanes),
            inputs.each_ref().map(|input| &**input),
            &mut values,
        );
        batch.scatter(&values, &lanes, out);
    }

    /// Picks a parent batch's constants for this subset, whose lanes are the parent's `lanes`.
    fn gather<C: Pod, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        lanes: &Column<u16>,
    ) -> Constants<C, N> {
        match constants {
            Constants::Shared(row) => Constants::Shared(*row),
            Constants::PerLane(columns) => {
                let mut gathered = Scratch::<[Column<C>; N]>::new();
                for (to, from) in gathered.iter_mut().zip(columns.iter()) {
                    self.gather_column(from, lanes, to);
                }
                Constants::PerLane(gathered)
            }
        }
    }

    pub(super) fn gather_column<T: Copy>(
        &self,
        from: &Column<T>,
        lanes: &Column<u16>,
        to: &mut Column<T>,
    ) {
        for index in 0..self.width() {
            to[index] = from[usize::from(lanes[index]) % BATCH];
        }
    }

    fn scatter<T: Copy>(&self, from: &Column<T>, lanes: &Column<u16>, to: &mut Column<T>) {
        for (&lane, &value) in lanes.iter().zip(&from[..self.live.end]) {
            to[usize::from(lane) % BATCH] = value;
        }
    }

    /// Runs `attempt` on the batch, then on the rejected lanes alone, until none is left. A lane
    /// that fails all 256 attempts gets `fallback`. Padding may stay rejected.
    pub(crate) fn until_accepted<T: Proposal, C: Pod + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        fallback: T,
        out: &mut Column<T>,
        attempt: Step<T, C, N>,
    ) {
        attempt(self, constants, out);
        if T::RARELY_REJECTED && !self.any_rejected(out) {
            return;
        }
        let (mut pending, mut proposals) = (self.subset(&mut self.rejected(out), 1), Lanes::new());
        while let Some(Subset { batch, lanes }) = pending {
            attempt(&batch, &batch.gather(constants, &lanes), &mut proposals);
            if batch.attempt == u8::MAX {
                update!(batch, &mut *proposals, |value| select(
                    value.is_rejected(),
                    fallback,
                    value
                ));
            }
            batch.scatter(&proposals, &lanes, out);
            pending = batch
                .subset(&mut batch.rejected(&proposals), batch.attempt.wrapping_add(1))
                .map(|rest| {
                    let mut own_lanes = Lanes::new();
                    rest.batch.gather_column(&lanes, &rest.lanes, &mut own_lanes);
                    Subset { lanes: own_lanes, ..rest }
                });
        }
    }

    /// Draws the lanes whose flag is 1 by `special`, and the others by `general`.
    pub(crate) fn either<T: Pod, C: Pod + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        flags: &mut Column<u8>,
        out: &mut Column<T>,
        [special, general]: [Step<T, C, N>; 2],
    ) {
        let Some(ordinary) = self.live.clone().find(|&lane| flags[lane] == 0) else {
            return special(self, constants, out);
        };
        let Some(flagged) = self.subset(flags, self.attempt) else {
            return general(self, constants, out);
        };
        let draw_alone = |Subset { batch, lanes }, step: Step<T, C, N>, out: &mut Column<T>| {
            let mut values = Lanes::new();
            step(&batch, &batch.gather(constants, &lanes), &mut values);
            batch.scatter(&values, &lanes, out);
        };
        if 4 * flagged.batch.live.len() > self.live.len() {
            let mut unflagged = lanes!(self, |lane| flags[lane] ^ 1);
            let others = self.subset(&mut unflagged, self.attempt);
            draw_alone(others.expect("a lane is ordinary"), general, out);
            return draw_alone(flagged, special, out);
        }
        // With few special lanes, running the general method on all costs less than packing its own
        // together. The special lanes borrow an ordinary lane's constants for it, and are overwritten.
        let stand_in = constants.lane(ordinary);
        let mut harmless = Scratch::<[Column<C>; N]>::new();
        for (k, column) in harmless.iter_mut().enumerate() {
            let Constants::PerLane(columns) = constants else {
                unreachable!("shared constants have one method")
            };
            pass!(self, column, |lane| select(flags[lane] == 0, columns[k][lane], stand_in[k]));
            self.pad(column);
        }
        general(self, &Constants::PerLane(harmless), out);
        draw_alone(flagged, special, out);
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
