//! How a model is loaded, and the order of its transforms.

use tract_nnef::internal::*;
use tract_random::Generator;
use tract_random::internal::{seal_from, set_carry};
use tract_random::transforms::{
    F32ToF16, NoNoise, SeedInput, set_generator, set_no_carry, set_time_axis,
};
use tract_random_compat::{Imitation, imitate, restore};
use tract_random_engine::limit::Limit;
use tract_random_engine::recurrence::is_pulsed;
use tract_random_engine::rewrites::simplify;

use crate::error::{ErrorKind, Result, attempt};

/// How a model is loaded and run. An option that does not fit the model is refused on loading.
///
/// ```
/// let options = tract_random_runtime::Options::new().set("batch", 1).generator("xoshiro");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Options {
    pub(crate) symbols: Vec<(String, u32)>,
    generator: Option<String>,
    time_axes: Vec<(Option<String>, i64)>,
    pub(crate) seed_input: Option<SeedInput>,
    f32_to_f16: bool,
    pub(crate) has_noise: bool,
    carry_state: Option<bool>,
    #[cfg_attr(not(feature = "onnx"), allow(dead_code))]
    pub(crate) no_workarounds: bool,
    pub(crate) optimizes: bool,
    pub(crate) threads: Option<usize>,
    pub(crate) limit: Option<Limit>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            symbols: Vec::new(),
            generator: None,
            time_axes: Vec::new(),
            seed_input: None,
            f32_to_f16: false,
            has_noise: true,
            carry_state: None,
            no_workarounds: false,
            optimizes: true,
            threads: None,
            limit: None,
        }
    }
}

impl Options {
    /// The defaults: the model as it is, on all cores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a symbolic dimension a value.
    pub fn set(mut self, symbol: impl Into<String>, value: u32) -> Self {
        self.symbols.push((symbol.into(), value));
        self
    }

    /// Draws from one of the [generators](Self::generators), in place of the one that the model names.
    pub fn generator(self, name: impl Into<String>) -> Self {
        Options { generator: Some(name.into()), ..self }
    }

    /// The names of our generators, and of the engines whose numbers a model can draw.
    pub fn generators() -> impl Iterator<Item = &'static str> {
        let ours = Generator::ALL.iter().map(|ours| ours.name());
        ours.chain(Imitation::ALL.iter().map(|other| other.name()))
    }

    /// Addresses the noise of one stream, or of all, by absolute frame along this axis.
    pub fn time_axis(mut self, stream: Option<&str>, axis: i64) -> Self {
        self.time_axes.push((stream.map(Into::into), axis));
        self
    }

    /// Makes the seed the model's last input, for a converted model whose caller cannot seed it.
    pub fn seed_input(self, input: SeedInput) -> Self {
        Options { seed_input: Some(input), ..self }
    }

    /// Converts the model, with its inputs and outputs, to `f16`, and keeps its noise.
    pub fn f32_to_f16(self, convert: bool) -> Self {
        Options { f32_to_f16: convert, ..self }
    }

    /// With `false`, takes the noise out of the model for good. To leave it out of one run, use
    /// [`Request::noise`](crate::Request::noise), which says what the random nodes then give.
    pub fn noise(self, has_noise: bool) -> Self {
        Options { has_noise, ..self }
    }

    /// Whether a Scan or a recurrent layer with a constant initial state goes on from where a
    /// [`Session`](crate::Session)'s previous request left it. By default only a pulsed model does.
    pub fn carry_state(self, carry: bool) -> Self {
        Options { carry_state: Some(carry), ..self }
    }

    /// Whether the ONNX ops that are not random get our corrections of tract's importer, as they do
    /// by default.
    pub fn workarounds(self, apply: bool) -> Self {
        Options { no_workarounds: !apply, ..self }
    }

    /// With `false`, every op is evaluated as it stands. That is slow, and is the reference for a
    /// value in doubt.
    pub fn optimize(self, optimizes: bool) -> Self {
        Options { optimizes, ..self }
    }

    /// The threads that a request may use, from 1 to 1024. They change no bit of a result.
    ///
    /// By default there is one for each physical core that the process may use, and all models share them.
    /// Requests that run at the same time leave each other a core.
    pub fn threads(self, threads: usize) -> Self {
        Options { threads: Some(threads), ..self }
    }

    /// The size above which an op may not make a tensor that is larger than its inputs. The default is
    /// the process's, which is 4 GiB unless `tract_random::set_max_tensor_bytes` has changed it.
    pub fn max_tensor_bytes(self, bytes: u64) -> Self {
        Options { limit: Some(Limit(bytes)), ..self }
    }

    /// Does the work of loading within the limit, and turns its panic into an error.
    pub(crate) fn load<T>(&self, work: impl FnOnce() -> TractResult<T>) -> Result<T> {
        Limit::while_loading(self.limit, || attempt(ErrorKind::Model, work))
    }

    pub(crate) fn carries_state(&self, model: &TypedModel) -> bool {
        self.carry_state.unwrap_or_else(|| is_pulsed(model))
    }

    /// Turns a model as it was read into the one that these options describe.
    pub(crate) fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        let declutter =
            |model: &mut TypedModel| if self.optimizes { simplify(model) } else { model.compact() };
        seal_from(model, 0)?;
        if !self.has_noise {
            model.transform(&NoNoise)?;
        }
        match self.carries_state(model) {
            true if !is_pulsed(model) => set_carry(model),
            true => (),
            false => set_no_carry(model),
        }
        for (stream, axis) in &self.time_axes {
            set_time_axis(model, stream.as_deref(), *axis)?;
        }
        // Decluttering may drop a draw that another engine makes.
        self.choose_generator(model)?;
        declutter(model)?;
        if self.f32_to_f16 {
            model.transform(&F32ToF16)?;
        }
        if let Some(input) = &self.seed_input {
            model.transform(input)?;
        }
        if self.f32_to_f16 || self.seed_input.is_some() { declutter(model) } else { Ok(()) }
    }

    fn choose_generator(&self, model: &mut TypedModel) -> TractResult<()> {
        let Some(name) = &self.generator else { return restore(model) };
        if let Some(&other) = Imitation::ALL.iter().find(|other| other.name() == name) {
            return imitate(model, other);
        }
        let ours = name.parse().ok().with_context(|| {
            format!(
                "unknown generator {name:?}: there are {:?}",
                Vec::from_iter(Self::generators())
            )
        })?;
        set_generator(model, ours)
    }
}
