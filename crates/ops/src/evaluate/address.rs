//! Finds the address of a node's next draw: its key, the number of the draw, and the first frame.

use tract_nnef::internal::*;
use tract_random_kernels::Stream;

use crate::draw::{Draw, Keys, Pulsing, SeedInputs};

/// Where the noise of a tensor, or of one row of it, begins.
#[derive(Debug, Clone, Copy)]
pub(super) struct Origin {
    pub(super) stream: Stream,
    /// The absolute number of the first frame. Frames before 0 are zeros.
    pub(super) frame: i64,
}

/// Where the noise of one evaluation begins.
pub(super) enum Origins {
    Whole(Origin),
    /// One origin per row of the batch, each of which is drawn as a batch of one.
    Rows(Vec<Origin>),
}

/// How far a stream has come.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Position {
    /// The number of the draw that the next evaluation takes.
    pub(crate) next_draw: u64,
    /// In a pulsed model, how many frames of that draw have been given.
    pub(crate) frame: u64,
}

impl Position {
    /// The one place where a key and a position become a `Stream`.
    #[inline(always)]
    fn origin(self, draw: &Draw, key: u64, first_draw: u64) -> Origin {
        let delay = match draw.addressing.pulsing {
            Some(Pulsing::Advancing { delay }) => delay as i64,
            _ => 0,
        };
        // With a seed input, every run starts the stream over.
        let number = if draw.stream.seed_inputs == SeedInputs::Seed { 0 } else { self.next_draw };
        Origin {
            stream: Stream::new(key)
                .with_draw(number.wrapping_add(first_draw))
                .with_generator(draw.stream.generator.ours()),
            frame: self.frame.cast_signed().saturating_sub(delay),
        }
    }
}

/// The part of a node's state that changes with each evaluation.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cursor {
    pub(crate) position: Position,
    /// The position of each caller that tract serves in one batch, by its `LaneId`, in a pulsed model.
    callers: Vec<Position>,
    /// The run that a node in a body last saw on its seed inputs.
    run: Option<i64>,
    /// Where a request with a step starts to count its draws: one number, or one for each row.
    pub(crate) first_draws: Vec<u64>,
}

impl Cursor {
    /// Starts the stream over if this run is not the one that it saw last.
    pub(super) fn enter_run(&mut self, run: i64) {
        if self.run.replace(run) != Some(run) {
            self.position.next_draw = 0;
        }
    }

    /// The position of the lane in this seat, if the node is pulsed and runs on lanes.
    pub(super) fn caller_position(
        &self,
        seating: &Seating,
        draw: &Draw,
        seat: usize,
    ) -> Option<Position> {
        let lane =
            seating.lanes().get(seat).filter(|_| seating.max_lanes() > 1 && draw.is_pulsed())?;
        self.callers.get(lane.0).copied()
    }

    /// The origin of an output that has one key.
    #[inline(always)]
    pub(super) fn whole_origin(&self, position: Position, draw: &Draw, key: u64) -> Origin {
        position.origin(draw, key, self.first_draws.first().copied().unwrap_or(0))
    }

    /// The origins of an output of this shape. Rows that have no lane of their own are at `position`.
    pub(super) fn origins(
        &self,
        position: Position,
        seating: &Seating,
        draw: &Draw,
        keys: &Keys,
        shape: &[usize],
    ) -> TractResult<Origins> {
        let (on_lanes, seats) = (seating.max_lanes() > 1, seating.occupancy());
        ensure!(
            !on_lanes || shape.first() == Some(&seats),
            "its shape {shape:?} has no row for each of the {seats} lanes, which would share their noise"
        );
        let first_draw = |row: usize| {
            self.first_draws.get(row).or(self.first_draws.first()).copied().unwrap_or(0)
        };
        let of_row = |row: usize, key: u64| {
            self.caller_position(seating, draw, row).unwrap_or(position).origin(
                draw,
                key,
                first_draw(row),
            )
        };
        Ok(match keys {
            Keys::Whole(key) if on_lanes && draw.is_pulsed() => {
                Origins::Rows((0..seats).map(|row| of_row(row, *key)).collect())
            }
            Keys::Whole(key) => Origins::Whole(self.whole_origin(position, draw, *key)),
            Keys::Rows(keys) => {
                Origins::Rows(keys.iter().enumerate().map(|(row, key)| of_row(row, *key)).collect())
            }
        })
    }

    /// Moves past an output of this shape, which does not include the batch axes.
    pub(super) fn advance(
        &mut self,
        seating: &Seating,
        draw: &Draw,
        shape: &[usize],
    ) -> TractResult<()> {
        match (draw.addressing.pulsing, draw.addressing.resolved_time_axis(shape.len())?) {
            (None, _) => self.position.next_draw = self.position.next_draw.wrapping_add(1),
            (Some(Pulsing::Advancing { .. }), Some(axis)) => {
                self.position.frame = self.position.frame.saturating_add(shape[axis] as u64);
                for lane in seating.lanes() {
                    if let Some(position) = self.callers.get_mut(lane.0) {
                        position.frame += shape[axis] as u64;
                    }
                }
            }
            _ => (),
        }
        Ok(())
    }

    /// tract has given this lane to a new caller, who gets the next draw, from its first frame.
    pub(super) fn admit_caller(&mut self, lane: LaneId) {
        if self.callers.len() <= lane.0 {
            self.callers.resize(lane.0 + 1, Position::default());
        }
        self.position = Position { next_draw: self.position.next_draw.wrapping_add(1), frame: 0 };
        self.callers[lane.0] = self.position;
    }
}
