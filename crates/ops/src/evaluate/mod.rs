//! Evaluates a random node in a session. There is one path, in `StreamState::evaluate`:
//!
//! 1. `layout` finds the output's type and shape.
//! 2. The noise is injected, or it is drawn: the session's seed gives the key, `address` the place in that
//!    key's stream, and `fill` the values there.
//! 3. The stream moves on. After an error it does not, so the next evaluation takes the same draw.

mod address;
mod ahead;
mod fill;
mod layout;

use std::collections::VecDeque;

use tract_nnef::internal::*;

pub(crate) use address::Position;
use address::{Cursor, Origin};
use ahead::Ahead;
use layout::{Layout, resolve_dims};
use tract_random_engine::errors::diagnosed;
use tract_random_engine::limit::Limit;

use crate::draw::{Draw, DrawInternals, Keys, RowAxis, SeedInputs, SequentialState, SessionSeed};
use crate::tensor::{with_element, zeros};

/// What a node draws from in one session.
#[derive(Debug, Clone)]
pub(crate) enum Source {
    Ours(Keys),
    Sequential(Box<dyn SequentialState>),
}

impl Source {
    /// The source of a node in a session that starts from `seed`.
    pub(crate) fn start(draw: &Draw, seed: &SessionSeed) -> TractResult<Source> {
        let generator =
            draw.stream.generator.sequential().map(|generator| generator.start(draw, seed));
        Ok(match generator.transpose()?.flatten() {
            Some(_) if seed.is_per_row() => bail!(
                "the generator {:?} is sequential, so it cannot have a seed per row",
                draw.generator_name()
            ),
            Some(generator) => Source::Sequential(generator),
            None => Source::Ours(seed.keys(draw)?),
        })
    }
}

/// How a node gets its noise.
#[derive(Debug, Clone)]
pub(crate) enum Mode {
    Drawing,
    /// It gives its mean or its likeliest value, and its stream stays where it is.
    Noiseless,
    /// It takes these tensors, in order.
    Injecting(VecDeque<Arc<Tensor>>),
}

/// One random node's state in one session.
#[derive(Debug, Clone)]
pub(crate) struct StreamState {
    seed: SessionSeed,
    /// Derived from the seed when it is first needed, so that seeding a session is cheap.
    pub(crate) source: Option<Source>,
    pub(crate) cursor: Cursor,
    /// The axis of the batch, where the session has a seed per row.
    pub(crate) row_axis: usize,
    pub(crate) mode: Mode,
    /// What the node has given, while the session captures noise.
    pub(crate) captured: Option<Vec<Arc<Tensor>>>,
    ahead: Ahead,
}

/// An evaluation of a node, or of one seat of a node that `batchify` has batched.
#[derive(Clone, Copy)]
struct Request<'a> {
    session: SessionId,
    limit: Limit,
    seating: &'a Seating,
    position: Position,
    inputs: &'a [TValue],
    datum_type: DatumType,
    shape: &'a [usize],
}

impl StreamState {
    pub(crate) fn new(session: SessionId) -> Self {
        let seed = SessionSeed::of_new_session(session);
        StreamState {
            seed,
            source: None,
            cursor: Cursor::default(),
            row_axis: 0,
            mode: Mode::Drawing,
            captured: None,
            ahead: Ahead::default(),
        }
    }

    pub(crate) fn restart(&mut self, seed: SessionSeed) {
        (self.seed, self.source, self.cursor.position) = (seed, None, Position::default());
    }

    /// The node's source, which is started if it has none yet, and its cursor.
    pub(crate) fn source(&mut self, draw: &Draw) -> TractResult<(&mut Source, &Cursor)> {
        let source = match &mut self.source {
            Some(source) => source,
            unset => unset.insert(Source::start(draw, &self.seed)?),
        };
        Ok((source, &self.cursor))
    }

    fn evaluate(
        &mut self,
        ctx: &EvalContext,
        draw: &Draw,
        inputs: &mut [TValue],
    ) -> TractResult<TValue> {
        inputs.iter_mut().try_for_each(|input| resolve_dims(ctx, input))?;
        if draw.stream.seed_inputs == SeedInputs::SeedAndRun {
            self.cursor.enter_run(inputs[1].cast_to_scalar()?);
        }
        let (mut found, batch_axes) = (TVec::new(), draw.addressing.batch_axes);
        let layout = Layout::of(ctx, draw, inputs, &mut found)?;
        let noise = match &mut self.mode {
            Mode::Injecting(queue) => {
                let next =
                    queue.pop_front().context("the injected noise is missing an array for it");
                next.and_then(|next| layout.admit(next)).map_err(|error| diagnosed(error, None))?
            }
            Mode::Drawing | Mode::Noiseless => {
                let request = Request {
                    session: ctx.session,
                    limit: Limit::of(ctx),
                    seating: ctx.seating,
                    position: self.cursor.position,
                    inputs,
                    datum_type: layout.datum_type,
                    shape: layout.shape,
                };
                match self.generate_ahead(draw, &request)? {
                    Some(noise) => noise,
                    None => Arc::new(self.generate_each_seat(draw, request, batch_axes)?),
                }
            }
        };
        if let Some(captured) = &mut self.captured {
            captured.push(noise.clone());
        }
        // A pulse counts frames, which pass with or without noise.
        if draw.is_pulsed() || !self.is_noiseless(draw) {
            self.cursor.advance(ctx.seating, draw, &layout.shape[batch_axes..])?;
        }
        Ok(noise.into_tvalue())
    }

    fn is_noiseless(&self, draw: &Draw) -> bool {
        draw.is_noiseless() || matches!(self.mode, Mode::Noiseless)
    }

    fn generate(&mut self, draw: &Draw, request: Request) -> TractResult<Tensor> {
        let Request { inputs, datum_type, shape, limit, .. } = request;
        let (parameters, is_noiseless) = (&inputs[draw.argument_inputs()], self.is_noiseless(draw));
        let row_axis = match draw.addressing.row_axis {
            Some(RowAxis::At(axis)) => axis,
            _ => self.row_axis,
        };
        let time_axis = draw.addressing.resolved_time_axis(shape.len())?;
        let fill_from = |keys: &Keys, cursor: &Cursor| {
            let origins = cursor.origins(request.position, request.seating, draw, keys, shape)?;
            // tract's lanes lie along axis 0.
            let row_axis = if matches!(keys, Keys::Rows(_)) { row_axis } else { 0 };
            ensure!(
                row_axis == 0 || request.seating.max_lanes() == 1,
                "on lanes, its batch must be its axis 0"
            );
            fill::Output { draw, datum_type, shape, time_axis, parameters, is_noiseless, limit }
                .draw_at(&origins, row_axis)
        };
        if is_noiseless {
            return fill_from(&Keys::Whole(0), &self.cursor);
        }
        if draw.has_seed_input() {
            self.source = Some(Source::Ours(SessionSeed::of_input(&inputs[0])?.keys(draw)?));
        }
        match self.source(draw)? {
            (Source::Ours(keys), cursor) => fill_from(keys, cursor),
            (Source::Sequential(generator), _) => {
                ensure!(
                    draw.time_axis().is_none(),
                    "the generator {:?} is sequential, so it cannot have a time axis",
                    draw.generator_name()
                );
                let mut out = zeros(datum_type, shape, limit)?;
                generator.fill(request.session, draw, parameters, &mut out)?;
                Ok(out)
            }
        }
    }

    /// The noise of a small node whose draws differ in their number alone, if it is drawn ahead.
    fn generate_ahead(
        &mut self,
        draw: &Draw,
        request: &Request,
    ) -> TractResult<Option<Arc<Tensor>>> {
        let Request { position, seating, datum_type, shape, limit, .. } = *request;
        let len = shape.iter().fold(1usize, |len, &dim| len.saturating_mul(dim));
        rule_if!(
            (1..=ahead::MOST_LEN).contains(&len) && (len * datum_type.size_of()) as u64 <= limit.0
        );
        rule_if_some!(sampler = draw.law.sampler.as_ref().filter(|_| seating.max_lanes() == 1));
        rule_if!(
            draw.addressing.batch_axes == 0 && draw.time_axis().is_none() && !draw.is_pulsed()
        );
        rule_if!(
            !self.is_noiseless(draw) && !draw.has_seed_input() && !draw.provenance().is_reversed
        );
        let (&mut Source::Ours(Keys::Whole(key)), cursor) = self.source(draw)? else {
            return Ok(None);
        };
        let Origin { stream, frame: 0 } = cursor.whole_origin(position, draw, key) else {
            return Ok(None);
        };
        with_element!(datum_type, |T| Ok(self.ahead.draw::<T>(sampler, stream, shape, len)))
    }

    /// Draws each seat along the `batch_axes` leading axes as the unbatched node would.
    fn generate_each_seat(
        &mut self,
        draw: &Draw,
        request: Request,
        batch_axes: usize,
    ) -> TractResult<Tensor> {
        if batch_axes == 0 {
            return self.generate(draw, request);
        }
        let mut out = zeros(request.datum_type, request.shape, request.limit)?;
        for seat in 0..request.shape[0] {
            let of_seat = |input: &TValue| {
                let index = seat.min(input.shape()[0] - 1);
                Ok(input.slice(0, index, index + 1)?.into_shape(&input.shape()[1..])?.into_tvalue())
            };
            // On lanes, the outermost batch axis counts the seats, each of which has its own position.
            let on_lane = self.cursor.caller_position(request.seating, draw, seat);
            let alone = Request {
                seating: &Seating::single(),
                position: on_lane.unwrap_or(request.position),
                inputs: &request.inputs.iter().map(of_seat).collect::<TractResult<TVec<_>>>()?,
                shape: &request.shape[1..],
                ..request
            };
            let noise = self.generate_each_seat(draw, alone, batch_axes - 1)?;
            out.assign_slice(seat..=seat, &noise.broadcast_into_rank(out.rank())?, .., 0)?;
        }
        Ok(out)
    }
}

impl OpState for StreamState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let draw = op.as_typed().and_then(|op| Draw::of(op.as_op()));
        let draw = draw.context("a random state belongs to another op")?;
        let noise = self.evaluate(ctx, draw, &mut inputs[..draw.read_input_count()]);
        Ok(tvec![noise.with_context(|| draw.to_string())?])
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        lanes.iter().for_each(|&lane| self.cursor.admit_caller(lane));
        Ok(())
    }
}
