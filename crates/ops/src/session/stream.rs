//! One random node's state in one session, and its evaluation.

use std::collections::VecDeque;

use tract_nnef::internal::*;
use tract_random_kernels::Stream;

use super::seed::{Keys, SessionSeed};
use crate::allocation::allocate;
use crate::draw::{Draw, Pulsing, SeedInputs, Shape};
use crate::engine::EngineState;
use crate::fill::{Origin, Origins};
use crate::tensor::RandomTensor;

/// Where a node's values come from.
#[derive(Debug, Clone)]
pub(super) enum Source {
    Ours(Keys),
    Engine(Box<dyn EngineState>),
}

/// How far a stream has come.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    /// The number of the draw that the next evaluation takes.
    pub(super) draw: u64,
    /// In a pulsed model, how many frames of that draw have been given.
    pub(super) frame: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct StreamState {
    seed: SessionSeed,
    /// Derived from the seed when it is first needed, so that seeding costs next to nothing.
    pub(super) source: Option<Source>,
    pub(super) position: Position,
    /// The position of each of tract's lanes, in a pulsed model.
    lanes: Vec<Position>,
    /// The run that a node in a body last saw on its seed inputs.
    run: Option<i64>,
    pub(super) captured: Option<Vec<Arc<Tensor>>>,
    pub(super) injected: Option<VecDeque<Arc<Tensor>>>,
}

impl StreamState {
    pub(crate) fn new(session: SessionId) -> Self {
        let seed = SessionSeed::of_new_session(session);
        StreamState {
            seed,
            source: None,
            position: Position::default(),
            lanes: Vec::new(),
            run: None,
            captured: None,
            injected: None,
        }
    }

    pub(super) fn restart(&mut self, seed: SessionSeed) {
        (self.seed, self.source, self.position) = (seed, None, Position::default());
    }

    pub(super) fn source(&mut self, draw: &Draw) -> TractResult<&mut Source> {
        if self.source.is_none() {
            self.source = Some(start(draw, &self.seed)?);
        }
        Ok(self.source.as_mut().expect("it was just set"))
    }

    /// The short way for a node that uses none of the options, which small tensors notice.
    fn evaluate_plain(
        &mut self,
        ctx: &EvalContext,
        draw: &Draw,
        inputs: &[TValue],
    ) -> Option<TractResult<Tensor>> {
        let (Some(Source::Ours(Keys::Whole(key))), Some(sampler), Some(datum_type)) =
            (&self.source, &draw.sampler, draw.datum_type)
        else {
            return None;
        };
        let observed = self.captured.is_some() || self.injected.is_some();
        if observed
            || draw.time_axis.is_some()
            || draw.has_seed_input()
            || ctx.seating.max_lanes() > 1
        {
            return None;
        }
        let shape = match &draw.shape {
            Shape::Given(shape) => shape.as_concrete()?,
            Shape::Like => inputs[0].shape(),
            Shape::OfParameters(_) => return None,
        };
        let stream = Stream::new(*key).with_draw(self.position.draw).with_generator(draw.generator);
        self.position.draw = self.position.draw.wrapping_add(1);
        Some(Tensor::random(shape, sampler, datum_type, stream))
    }

    fn evaluate(
        &mut self,
        ctx: &EvalContext,
        draw: &Draw,
        inputs: &[TValue],
    ) -> TractResult<Arc<Tensor>> {
        if draw.seed_inputs == SeedInputs::SeedAndRun {
            let run = inputs[1].cast_to_scalar()?;
            if self.run.replace(run) != Some(run) {
                self.position.draw = 0;
            }
        }
        let (datum_type, shape) = layout(ctx, draw, inputs)?;
        let noise = match &mut self.injected {
            Some(queue) => checked(queue.pop_front(), datum_type, &shape)?,
            None => {
                Arc::new(self.draw_seats(ctx, draw, inputs, datum_type, &shape, draw.batch_axes)?)
            }
        };
        if let Some(captured) = &mut self.captured {
            captured.push(noise.clone());
        }
        self.advance(ctx, draw, &shape[draw.batch_axes..])?;
        Ok(noise)
    }

    /// Draws each seat along the `batch_axes` leading axes as the unbatched node would.
    fn draw_seats(
        &mut self,
        ctx: &EvalContext,
        draw: &Draw,
        inputs: &[TValue],
        datum_type: DatumType,
        shape: &[usize],
        batch_axes: usize,
    ) -> TractResult<Tensor> {
        if batch_axes == 0 {
            return self.draw(ctx, draw, inputs, datum_type, shape);
        }
        let mut out = allocate(datum_type, shape)?;
        for seat in 0..shape[0] {
            let of_seat = |input: &TValue| {
                let index = seat.min(input.shape()[0] - 1);
                Ok(input.slice(0, index, index + 1)?.into_shape(&input.shape()[1..])?.into_tvalue())
            };
            let inputs = inputs.iter().map(of_seat).collect::<TractResult<TVec<_>>>()?;
            // On lanes, the outermost batch axis counts the seats, each of which has its own position.
            let (alone, position) = (Seating::single(), self.position);
            self.position = self.lane_position(ctx, draw, seat).unwrap_or(position);
            let noise = self.draw_seats(
                &EvalContext { seating: &alone, ..*ctx },
                draw,
                &inputs,
                datum_type,
                &shape[1..],
                batch_axes - 1,
            );
            self.position = position;
            out.assign_slice(seat..=seat, &noise?.broadcast_into_rank(shape.len())?, .., 0)?;
        }
        Ok(out)
    }

    fn draw(
        &mut self,
        ctx: &EvalContext,
        draw: &Draw,
        inputs: &[TValue],
        datum_type: DatumType,
        shape: &[usize],
    ) -> TractResult<Tensor> {
        if draw.has_seed_input() {
            let seeds: TVec<u64> = inputs[0]
                .try_as_plain_ram()?
                .as_slice::<i64>()?
                .iter()
                .map(|seed| seed.cast_unsigned())
                .collect();
            let seed = if inputs[0].rank() == 0 {
                SessionSeed::of(seeds[0])
            } else {
                SessionSeed::of_rows(&seeds)
            };
            self.source = Some(Source::Ours(seed.keys(draw)?));
        }
        let keys = match self.source(draw)? {
            Source::Ours(keys) => keys.clone(),
            Source::Engine(engine) => {
                ensure!(
                    draw.time_axis.is_none(),
                    "the generator {:?} is sequential, so it cannot have a time axis",
                    draw.generator_name()
                );
                let mut out = allocate(datum_type, shape)?;
                engine.fill(ctx.session, draw, &mut out)?;
                return Ok(out);
            }
        };
        let origin = |key: u64, row: usize| {
            let position = self.lane_position(ctx, draw, row).unwrap_or(self.position);
            let delay = if let Some(Pulsing::Advancing { delay }) = draw.pulsing {
                delay as i64
            } else {
                0
            };
            // With a seed input, a run is a function of its inputs.
            let number = if draw.seed_inputs == SeedInputs::Seed { 0 } else { position.draw };
            Origin {
                stream: Stream::new(key).with_draw(number).with_generator(draw.generator),
                frame: position.frame.cast_signed().saturating_sub(delay),
            }
        };
        let (on_lanes, seats) = (ctx.seating.max_lanes() > 1, ctx.seating.occupancy());
        ensure!(
            !on_lanes || shape.first() == Some(&seats),
            "its shape {shape:?} has no row for each of the {seats} lanes, which would share their noise"
        );
        let origins = match keys {
            Keys::Whole(key) if on_lanes && draw.pulsing.is_some() => {
                Origins::Rows((0..seats).map(|row| origin(key, row)).collect())
            }
            Keys::Whole(key) => Origins::Whole(origin(key, 0)),
            Keys::Rows(keys) => {
                Origins::Rows((0..).zip(keys).map(|(row, key)| origin(key, row)).collect())
            }
        };
        draw.fill(&origins, datum_type, shape, &inputs[draw.argument_inputs()])
    }

    /// The position of the lane in this seat, if the node is pulsed and runs on lanes.
    fn lane_position(&self, ctx: &EvalContext, draw: &Draw, seat: usize) -> Option<Position> {
        let lane = ctx
            .seating
            .lanes()
            .get(seat)
            .filter(|_| ctx.seating.max_lanes() > 1 && draw.pulsing.is_some())?;
        self.lanes.get(lane.0).copied()
    }

    fn advance(&mut self, ctx: &EvalContext, draw: &Draw, shape: &[usize]) -> TractResult<()> {
        match (draw.pulsing, draw.resolved_time_axis(shape.len())?) {
            (None, _) => self.position.draw = self.position.draw.wrapping_add(1),
            (Some(Pulsing::Advancing { .. }), Some(axis)) => {
                self.position.frame = self.position.frame.saturating_add(shape[axis] as u64);
                for lane in ctx.seating.lanes() {
                    if let Some(position) = self.lanes.get_mut(lane.0) {
                        position.frame += shape[axis] as u64;
                    }
                }
            }
            _ => (),
        }
        Ok(())
    }
}

pub(super) fn start(draw: &Draw, seed: &SessionSeed) -> TractResult<Source> {
    let engine = draw.engine.as_ref().map(|engine| engine.start(draw, seed)).transpose()?.flatten();
    Ok(match engine {
        Some(_) if seed.is_per_row() => bail!(
            "the generator {:?} is sequential, so it cannot have a seed per row",
            draw.generator_name()
        ),
        Some(engine) => Source::Engine(engine),
        None => Source::Ours(seed.keys(draw)?),
    })
}

/// The output's type and whole shape.
fn layout(
    ctx: &EvalContext,
    draw: &Draw,
    inputs: &[TValue],
) -> TractResult<(DatumType, TVec<usize>)> {
    let resolve = |dim: &TDim| {
        let value = dim.eval_to_i64(ctx.symbols)?;
        usize::try_from(value)
            .map_err(|_| format_err!("its dimension {dim} = {value} is negative or too large"))
    };
    let mut shape = draw.output_shape(|slot| &inputs[slot].shape()[draw.batch_axes..], resolve)?;
    if draw.batch_axes > 0 {
        let batches: TVec<_> =
            inputs.iter().map(|input| &input.shape()[..draw.batch_axes]).collect();
        shape.insert_from_slice(0, &tract_nnef::tract_core::broadcast::multi_broadcast(&batches)?);
    }
    Ok((draw.output_type(|slot| inputs[slot].datum_type())?, shape))
}

fn checked(
    injected: Option<Arc<Tensor>>,
    datum_type: DatumType,
    shape: &[usize],
) -> TractResult<Arc<Tensor>> {
    let tensor = injected.context("the injected noise is missing an array for it")?;
    ensure!(
        tensor.shape() == shape,
        "the injected noise has the shape {:?}, not {shape:?}",
        tensor.shape()
    );
    ensure!(
        tensor.datum_type() == datum_type,
        "the injected noise has the type {:?}, not {datum_type:?}",
        tensor.datum_type()
    );
    Ok(tensor)
}

/// Replaces a tensor of dimensions by their values.
fn resolve_dims(ctx: &EvalContext, input: &mut TValue) -> TractResult<()> {
    if input.datum_type().is_tdim() {
        let dims = input.try_as_plain_ram()?.as_slice::<TDim>()?;
        let values =
            dims.iter().map(|dim| dim.eval_to_i64(ctx.symbols)).collect::<TractResult<Vec<_>>>()?;
        *input = Tensor::from_shape(input.shape(), &values)?.into_tvalue();
    }
    Ok(())
}

impl OpState for StreamState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let draw = op
            .as_typed()
            .and_then(|op| Draw::of(op.as_op()))
            .context("a random state belongs to another op")?;
        if let Some(noise) = self.evaluate_plain(ctx, draw, &inputs) {
            return Ok(tvec![noise.with_context(|| draw.to_string())?.into_tvalue()]);
        }
        inputs.truncate(draw.read_inputs());
        let noise = inputs
            .iter_mut()
            .try_for_each(|input| resolve_dims(ctx, input))
            .and_then(|()| self.evaluate(ctx, draw, &inputs));
        Ok(tvec![noise.with_context(|| draw.to_string())?.into_tvalue()])
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        for lane in lanes {
            if self.lanes.len() <= lane.0 {
                self.lanes.resize(lane.0 + 1, Position::default());
            }
            // Each stream that takes a lane gets a draw of its own.
            self.position = Position { draw: self.position.draw.wrapping_add(1), frame: 0 };
            self.lanes[lane.0] = self.position;
        }
        Ok(())
    }
}
