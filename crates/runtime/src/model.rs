//! A model that is ready to run, and the path of one request through it.

use std::fmt;
use std::sync::Mutex;

use tract_linalg::multithread::multithread_tract_scope;
use tract_nnef::internal::*;
use tract_nnef::tract_core::runtime::{Runnable, Runtime, State};
use tract_random::internal::{HoldsStreams, RandomRuntime, restarts_by_seed, set_noise, set_steps};
use tract_random::{Noise, RandomSession};
use tract_random_engine::controls::Controls;
use tract_random_engine::errors::guarded;
use tract_random_engine::limit::Limit;

use crate::description::Description;
use crate::error::{ErrorKind, Result, attempt};
use crate::graph::{Graph, Purpose};
use crate::inputs;
use crate::options::Options;
use crate::request::{Outputs, Request, Seed, Step};
use crate::source::Source;
use crate::threads::Threads;

/// An optimised model. Any number of threads may run it at once, and a clone shares it.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

struct Loaded {
    plan: Box<dyn Runnable>,
    graph: Arc<TypedModel>,
    /// States that have answered a request, if a seed makes them as good as new.
    idle: Option<Mutex<Vec<Box<dyn State>>>>,
    description: Description,
    output_names: Arc<[String]>,
    options: Options,
    threads: Arc<Threads>,
}

impl Model {
    /// Loads a model from a path or from bytes, with the default options.
    pub fn load<'a>(source: impl Into<Source<'a>>) -> Result<Model> {
        Self::load_with(source, &Options::new())
    }

    /// Loads a model with these options.
    pub fn load_with<'a>(source: impl Into<Source<'a>>, options: &Options) -> Result<Model> {
        let source = source.into();
        options.load(|| {
            let threads = options
                .threads
                .map_or_else(Threads::shared, |count| Threads::start(count).map(Arc::new))?;
            let failure = format!("cannot run {source}");
            let Graph { model, description } = Graph::load(source, options, Purpose::Running)?;
            let runtime = RandomRuntime { optimizes: options.optimizes };
            let plan = guarded(|| runtime.prepare(model)).context(failure)?;
            let graph = plan.typed_model().context("the plan has no model")?.clone();
            let idle = restarts_by_seed(&graph).then(Mutex::default);
            let output_names = description.outputs.iter().map(|info| info.name().into()).collect();
            let options = options.clone();
            Ok(Model(Arc::new(Loaded {
                plan,
                graph,
                idle,
                description,
                output_names,
                options,
                threads,
            })))
        })
    }

    /// Its inputs, outputs, random nodes and metadata.
    pub fn description(&self) -> &Description {
        &self.0.description
    }

    /// Answers a request, whatever came before it: the same seed and inputs give the same outputs.
    ///
    /// Without a seed the noise comes from the system's entropy, except that a node with a seed of
    /// its own repeats in every request. In a [`Session`](crate::Session) it goes on.
    pub fn run(&self, mut request: Request) -> Result<Outputs> {
        let inputs = self.take_inputs(&mut request)?;
        let is_repeatable = request.seed.is_some()
            || request.is_noiseless
            || self.description().random_nodes.is_empty();
        // Waiting for the lock is never worth it, and in a forked process might never end.
        let idle = || self.0.idle.as_ref().filter(|_| is_repeatable)?.try_lock().ok();
        let used = idle().and_then(|mut states| states.pop());
        let mut state = self.start(used, request.seed.as_ref())?;
        let outputs = self.run_in(&mut *state, inputs, request)?;
        if let Some(mut states) = idle() {
            states.push(state);
        }
        Ok(outputs)
    }

    /// Whether a session carries recurrent state from request to request, beside its streams.
    pub fn carries_state(&self) -> bool {
        self.0.options.carries_state(&self.0.graph)
    }

    pub(crate) fn take_inputs(&self, request: &mut Request) -> Result<TVec<TValue>> {
        attempt(ErrorKind::Request, || {
            // An input that is made up is a tensor like any other.
            Limit::while_loading(self.0.options.limit, || {
                guarded(|| inputs::take(self.description(), request))
            })
        })
    }

    /// The state of a model that has not run yet.
    pub(crate) fn spawn(&self, seed: Option<&Seed>) -> Result<Box<dyn State>> {
        self.start(None, seed)
    }

    fn start(&self, used: Option<Box<dyn State>>, seed: Option<&Seed>) -> Result<Box<dyn State>> {
        attempt(ErrorKind::Request, || {
            let mut state = used.map_or_else(|| self.0.plan.spawn(), Ok)?;
            match seed {
                Some(Seed::One(seed)) => state.reseed(*seed)?,
                Some(Seed::Rows(seeds)) => state.reseed_rows(seeds)?,
                None => (),
            }
            Ok(state)
        })
    }

    /// Runs a request in this state. After an error the state is of no further use.
    pub(crate) fn run_in(
        &self,
        state: &mut dyn State,
        inputs: TVec<TValue>,
        request: Request,
    ) -> Result<Outputs> {
        let Request {
            injected,
            allows_missing_noise,
            captures,
            is_noiseless,
            stop,
            profile,
            step,
            ..
        } = request;
        let (graph, injects) = (&*self.0.graph, injected.is_some());
        attempt(ErrorKind::Request, || {
            if is_noiseless {
                ensure!(!injects, "a request without noise cannot have noise injected");
                if let Some(refusal) = &self.description().no_noise_refusal {
                    bail!("{refusal}");
                }
                set_noise(state.simple_state()?, false)?;
            }
            match &step {
                Some(Step::One(step)) => set_steps(state.simple_state()?, &[*step])?,
                Some(Step::Rows(steps)) => set_steps(state.simple_state()?, steps)?,
                None => (),
            }
            if let Some(arrays) = injected {
                let noise = Noise::from_arrays(graph, arrays)?;
                state.inject_noise(if allows_missing_noise { noise.partial() } else { noise })?;
            }
            if captures { state.capture_noise() } else { Ok(()) }
        })?;
        attempt(ErrorKind::Run, || {
            let recording = profile.map(|profile| profile.0);
            let span = recording.clone().map(|recording| (recording.begin([]), recording));
            Controls { limit: self.0.options.limit, stop, recording }
                .install(state.simple_state()?);
            let values = multithread_tract_scope(self.0.threads.executor()?, || {
                guarded(|| state.run(inputs))
            })?;
            if let Some((span, recording)) = span {
                recording.end(span, None, &[]);
            }
            // The state may be kept, and must not keep the caller's condition alive.
            Controls::default().install(state.simple_state()?);
            if is_noiseless {
                set_noise(state.simple_state()?, true)?;
            }
            if step.is_some() {
                set_steps(state.simple_state()?, &[])?;
            }
            let unused = if injects { state.stop_injecting()? } else { Noise::default() };
            Ok(Outputs {
                names: self.0.output_names.clone(),
                tensors: values.into_iter().map(plain_tensor).collect::<TractResult<_>>()?,
                noise: if captures { state.stop_capturing()?.into_arrays(graph)? } else { vec![] },
                unused_noise: unused
                    .streams()
                    .map(|name| (name.into(), unused.get(name).len()))
                    .collect(),
            })
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(self.description()).finish()
    }
}

/// An output as a caller expects it: tract's dimensions become `i64`.
fn plain_tensor(value: TValue) -> TractResult<Arc<Tensor>> {
    Ok(match value.datum_type().is_tdim() {
        true => value.cast_to::<i64>()?.into_owned().into_arc_tensor(),
        false => value.into_arc_tensor(),
    })
}
