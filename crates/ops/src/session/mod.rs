//! Control of a session's noise: seeds, saved state, capture and injection.

mod inert;
mod noise;
mod saved;

use std::collections::BTreeSet;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_nnef::tract_core::runtime::{Runnable, State};

pub use noise::Noise;
pub use saved::SavedState;

use crate::control_flow::{If, Loop, sessions, subgraphs};
use crate::draw::{Draw, SessionSeed};
use crate::evaluate::{Mode, Source, StreamState};
use crate::model::rows::batch_axes;
use crate::model::streams;
use crate::ops::{NoiseSwitch, SwitchState};
use crate::runtime::ScheduledState;

/// Starts sessions with a seed.
pub trait SpawnSeeded {
    /// The kind of session that this plan spawns.
    type Session;

    /// A fresh session whose noise follows `seed`: the call to make for each request.
    fn spawn_seeded(&self, seed: u64) -> TractResult<Self::Session>;
}

impl SpawnSeeded for Arc<TypedSimplePlan> {
    type Session = TypedSimpleState;

    fn spawn_seeded(&self, seed: u64) -> TractResult<TypedSimpleState> {
        let mut session = TypedSimpleState::new(self)?;
        session.reseed(seed)?;
        Ok(session)
    }
}

impl SpawnSeeded for dyn Runnable {
    type Session = Box<dyn State>;

    fn spawn_seeded(&self, seed: u64) -> TractResult<Box<dyn State>> {
        let mut session = self.spawn()?;
        session.reseed(seed)?;
        Ok(session)
    }
}

/// Controls the noise of a session, in the bodies of If, Loop and Scan too.
///
/// It covers the noise alone. A recurrent layer with a constant initial state carries its state from
/// one run of a session to the next, so only a fresh session repeats a request in every model.
pub trait RandomSession: HoldsStreams {
    /// Starts every stream over from `seed`, which wins over the nodes' own seeds.
    fn reseed(&mut self, seed: u64) -> TractResult<()> {
        restart(self.simple_state()?, &SessionSeed::of(seed))
    }

    /// Starts over with a seed per row: each row of the batch gets the noise that it would get
    /// under [`reseed`](Self::reseed) as a batch of one. A random node without the model's batch
    /// axis is refused here, and a wrong number of seeds by the next run.
    fn reseed_rows(&mut self, seeds: &[u64]) -> TractResult<()> {
        let session = self.simple_state()?;
        let axes = batch_axes(session.model())?;
        restart(session, &SessionSeed::of_rows(seeds))?;
        visit(session, &mut |draw, state| {
            state.row_axis = axes.axis(draw);
            Ok(())
        })
    }

    /// Starts over as an unseeded session, and returns the seed that it drew from the operating
    /// system. Nodes keep their own seeds; if none has one, `reseed` with the result repeats the
    /// session.
    fn reseed_from_entropy(&mut self) -> TractResult<u64> {
        let seed = SessionSeed::unseeded();
        restart(self.simple_state()?, &seed)?;
        seed.given_or_entropy()
    }

    /// The position of every stream.
    fn save_state(&mut self) -> TractResult<SavedState> {
        saved::save(self.simple_state()?)
    }

    /// Continues from a saved position. State of a model with other streams is refused, and then
    /// the session is unchanged.
    fn load_state(&mut self, state: &SavedState) -> TractResult<()> {
        saved::load(self.simple_state()?, state)
    }

    /// From now on, keeps what every random node gives, until [`take_noise`](Self::take_noise).
    fn capture_noise(&mut self) -> TractResult<()> {
        visit(self.simple_state()?, &mut |_, state| {
            state.captured.get_or_insert_default();
            Ok(())
        })
    }

    /// The noise that was captured since the last call. Capturing goes on.
    fn take_noise(&mut self) -> TractResult<Noise> {
        let mut noise = Noise::default();
        visit(self.simple_state()?, &mut |draw, state| {
            for tensor in state.captured.iter_mut().flat_map(std::mem::take) {
                noise.push(draw.stream(), tensor);
            }
            Ok(())
        })?;
        Ok(noise)
    }

    /// Ends capturing, and returns the noise that was not taken yet.
    fn stop_capturing(&mut self) -> TractResult<Noise> {
        let noise = self.take_noise()?;
        visit(self.simple_state()?, &mut |_, state| {
            state.captured = None;
            Ok(())
        })?;
        Ok(noise)
    }

    /// Makes the nodes give these tensors, in order, in place of their draws. An unknown stream is
    /// refused here; a wrong shape or type, or a node that finds no tensor, by the run.
    fn inject_noise(&mut self, noise: Noise) -> TractResult<()> {
        noise::inject(self.simple_state()?, noise)
    }

    /// Goes back to drawing, and returns the injected tensors that were not used.
    fn stop_injecting(&mut self) -> TractResult<Noise> {
        let mut unused = Noise::default();
        visit(self.simple_state()?, &mut |draw, state| {
            if let Mode::Injecting(left) = std::mem::replace(&mut state.mode, Mode::Drawing) {
                left.into_iter().for_each(|tensor| unused.push(draw.stream(), tensor));
            }
            Ok(())
        })?;
        Ok(unused)
    }
}

/// Gives [`RandomSession`] its way to the streams, and keeps other crates from implementing that.
pub trait HoldsStreams {
    /// The session whose op states hold the streams. It fails for a caller that tract serves in a
    /// batch with others, since they share one session.
    fn simple_state(&mut self) -> TractResult<&mut TypedSimpleState>;
}

impl<S: HoldsStreams + ?Sized> RandomSession for S {}

impl HoldsStreams for TypedSimpleState {
    fn simple_state(&mut self) -> TractResult<&mut TypedSimpleState> {
        Ok(self)
    }
}

impl HoldsStreams for dyn State {
    fn simple_state(&mut self) -> TractResult<&mut TypedSimpleState> {
        if self.is::<ScheduledState>() {
            return self
                .downcast_mut::<ScheduledState>()
                .context("it is a session of ours")
                .map(|ours| &mut ours.state);
        }
        self.downcast_mut().context("this session (a lane, say) cannot reach its ops' state: seed it through a model input, with `SeedInput`")
    }
}

/// Whether a session of this graph is as good as a new one once it is reseeded: its only state is
/// that of its streams.
pub fn restarts_by_seed(model: &TypedModel) -> bool {
    model.nodes().iter().all(|node| {
        if node.op_is::<If>() || node.op_as::<Loop>().is_some_and(|op| !op.carries_over) {
            return subgraphs(node).bodies.into_iter().all(restarts_by_seed);
        }
        Draw::of(node.op()).is_some()
            || node.op_is::<NoiseSwitch>()
            || matches!(node.op.state(&EvalContext::out_of_plan()), Ok(None))
    })
}

fn restart(session: &mut TypedSimpleState, seed: &SessionSeed) -> TractResult<()> {
    visit(session, &mut |draw, state| {
        ensure!(
            !draw.has_seed_input() || seed.given().is_none(),
            "{draw} takes its seed from a model input, not from the session"
        );
        state.restart(seed.clone());
        Ok(())
    })
}

/// Gives the nodes of an unseeded session that follow the system's entropy a new one, as a forked
/// process needs. A node that follows its own seed goes on where it was.
pub fn renew_entropy(session: &mut TypedSimpleState) -> TractResult<()> {
    let seed = SessionSeed::unseeded();
    visit(session, &mut |draw, state| {
        let trial = SessionSeed::unseeded();
        Source::start(draw, &trial)?;
        if trial.has_drawn_entropy() {
            state.restart(seed.clone());
        }
        Ok(())
    })
}

/// Makes the next run of a session that was just seeded be this step, or each row's own. With no steps, it
/// counts from 0 again. Each must be below 2^32.
pub fn set_steps(session: &mut TypedSimpleState, steps: &[u64]) -> TractResult<()> {
    let plan = session.plan().clone();
    let infos = streams(plan.model())?;
    let repeating = BTreeSet::from_iter(
        infos.iter().filter(|info| info.repeats).map(|info| info.draw.stream()),
    );
    visit(session, &mut |draw, state| {
        if steps.iter().any(|&step| step > 0) {
            ensure!(
                !draw.is_pulsed(),
                "{draw} counts the frames of a stream, so it cannot start at a step"
            );
            ensure!(
                draw.has_seed_input() || matches!(state.source(draw)?.0, Source::Ours(_)),
                "{draw} draws from the sequential generator {:?}, which cannot start at a step",
                draw.generator_name()
            );
        }
        let shift = if repeating.contains(draw.stream()) { 32 } else { 0 };
        state.cursor.first_draws = steps.iter().map(|step| step << shift).collect();
        Ok(())
    })
}

/// Makes the next runs give no noise, or give it again. The model must have been through
/// [`allow_runs_without_noise`](crate::internal::allow_runs_without_noise).
pub fn set_noise(session: &mut TypedSimpleState, has_noise: bool) -> TractResult<()> {
    visit_states(session, &mut |_, state| {
        if let Some(stream) = state.downcast_mut::<StreamState>() {
            stream.mode = if has_noise { Mode::Drawing } else { Mode::Noiseless };
        } else if let Some(switch) = state.downcast_mut::<SwitchState>() {
            switch.is_noiseless = !has_noise;
        }
        Ok(())
    })
}

/// Calls `work` on every random node of the session.
fn visit(
    session: &mut TypedSimpleState,
    work: &mut dyn FnMut(&Draw, &mut StreamState) -> TractResult<()>,
) -> TractResult<()> {
    visit_states(session, &mut |node, state| match Draw::of(node.op())
        .filter(|draw| !draw.is_noiseless())
    {
        Some(draw) => work(draw, state.downcast_mut().context("a random node lacks its state")?),
        None => Ok(()),
    })
}

/// Calls `work` on every node that has a state, in bodies too.
fn visit_states(
    session: &mut TypedSimpleState,
    work: &mut dyn FnMut(&TypedNode, &mut dyn OpState) -> TractResult<()>,
) -> TractResult<()> {
    let plan = session.plan().clone();
    for (node, state) in plan.model().nodes().iter().zip(&mut session.op_states) {
        match state {
            Some(state) => work(node, &mut **state)?,
            // Of the ops without a state, only tract's own If can hold a random node.
            None if node.inputs.is_empty() || !node.op_is::<IfThenElse>() => continue,
            None => (),
        }
        if Draw::of(node.op()).is_some() {
            continue;
        }
        // Its type is in one of tract's ONNX crates, which this crate does not depend on.
        ensure!(
            node.op.name() != "Random",
            "{node} is stock tract's random op, which no seed reaches: load the model `with_tract_random()`"
        );
        let bodies = sessions(node, state.as_deref_mut())?;
        bodies.iter_mut().try_for_each(|body| visit_states(body, work))?;
    }
    Ok(())
}

/// The names of the session's streams. Two nodes on one stream are refused.
fn stream_names(session: &TypedSimpleState) -> TractResult<BTreeSet<&str>> {
    Ok(streams(session.model())?.iter().map(|info| info.draw.stream()).collect())
}
