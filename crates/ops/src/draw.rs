//! What a random node draws, and from which stream.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_kernels::keys::float_seed_key;
use tract_random_kernels::{Distribution, Generator, Number, Parameter, Role, Sampler};

use crate::engine::Engine;

/// A node's own seed, which holds when the session has none.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Seed {
    /// The key itself.
    Integer(u64),
    /// An ONNX `seed` attribute. A whole one has that integer's key.
    Float(f32),
}

impl Seed {
    /// The key of the node's stream.
    pub fn key(self) -> u64 {
        match self {
            Seed::Integer(key) => key,
            Seed::Float(seed) => float_seed_key(seed),
        }
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Seed::Integer(seed) => write!(f, "{seed}"),
            Seed::Float(seed) => write!(f, "{seed:?}"),
        }
    }
}

/// A node's place among the random nodes of the file that it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    /// How many random nodes come before it.
    pub index: u32,
    /// How many the file has. Dropout nodes, which often draw nothing, are not counted.
    pub count: u32,
}

/// Where a parameter's value comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// It is stored in the op.
    Constant(Number),
    /// It is the node's next input.
    Input,
}

impl<T: Into<Number>> From<T> for Argument {
    fn from(value: T) -> Self {
        Argument::Constant(value.into())
    }
}

/// How the output's shape is found. Each has an op type of its own.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Shape {
    Given(ShapeFact),
    Like,
    /// Broadcast from the parameters; with classes, a last axis of this many samples.
    OfParameters(Option<TDim>),
}

/// What the leading inputs say about the seed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SeedInputs {
    None,
    /// The seed. The node is evaluated once per run.
    Seed,
    /// The seed and the number of the run, by which a node in a body knows when to start over.
    SeedAndRun,
}

/// How a node of a pulsed model moves through its draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pulsing {
    /// Each evaluation takes the next frames, the first `delay` of which precede the signal.
    Advancing { delay: usize },
    /// The node's shape does not stream, so each evaluation gives the same noise.
    Held,
}

/// A distribution with its arguments, and the identity of the stream that it is drawn from.
///
/// It becomes an op through [`Random`](crate::Random), [`RandomLike`](crate::RandomLike) or
/// [`RandomFrom`](crate::RandomFrom).
//
// A node's inputs are, in order: its seed inputs, the tensor that it is like, its `Input`
// arguments, and anchors, whose values are ignored.
#[derive(Debug, Clone)]
pub struct Draw {
    pub(crate) stream: String,
    pub(crate) distribution: &'static Distribution,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) datum_type: Option<DatumType>,
    pub(crate) shape: Shape,
    pub(crate) seed: Option<Seed>,
    pub(crate) order: Option<Order>,
    pub(crate) generator: Generator,
    pub(crate) engine: Option<Arc<dyn Engine>>,
    pub(crate) time_axis: Option<i64>,
    pub(crate) pulsing: Option<Pulsing>,
    pub(crate) seed_inputs: SeedInputs,
    /// How many leading axes `batchify` has added to the output and to every input that is read.
    pub(crate) batch_axes: usize,
    /// Prepared once, if every argument is constant.
    pub(crate) sampler: Option<Arc<Sampler<'static>>>,
}

impl Draw {
    /// A draw on the stream called `stream`, which no other node of the model may share.
    /// Parameters that have a default may be left out.
    pub fn new<'n>(
        stream: impl Into<String>,
        distribution: &str,
        arguments: impl IntoIterator<Item = (&'n str, Argument)>,
    ) -> TractResult<Draw> {
        let distribution = Distribution::named(distribution)?;
        let draw = Draw {
            stream: stream.into(),
            distribution,
            arguments: Vec::new(),
            datum_type: None,
            shape: Shape::OfParameters(None),
            seed: None,
            order: None,
            generator: Generator::default(),
            engine: None,
            time_axis: None,
            pulsing: None,
            seed_inputs: SeedInputs::None,
            batch_axes: 0,
            sampler: None,
        };
        #[cfg(feature = "pulse")]
        crate::pulse::register()?;
        let arguments = distribution
            .arrange(arguments, Argument::Constant)
            .with_context(|| draw.to_string())?;
        draw.with_arguments(arguments)
    }

    pub(crate) fn with_arguments(mut self, arguments: Vec<Argument>) -> TractResult<Draw> {
        self.arguments = arguments;
        self.prepare().with_context(|| self.to_string())?;
        Ok(self)
    }

    fn prepare(&mut self) -> TractResult<()> {
        if let Some(numbers) = self.constants() {
            self.sampler = Some(Arc::new(Sampler::new(
                self.distribution,
                numbers.into_iter().map(Parameter::from),
            )?));
            return Ok(());
        }
        // The constants are checked beside tensors that stand in for the inputs.
        let parameters = self.distribution.parameters().iter().zip(&self.arguments).map(
            |(info, argument)| match (argument, info.role()) {
                (Argument::Constant(number), _) => (*number).into(),
                (Argument::Input, Role::Flag | Role::Axis) => 0.into(),
                (Argument::Input, _) => (&[0u8]).into(),
            },
        );
        Sampler::new(self.distribution, parameters)?;
        Ok(())
    }

    /// The output type. Without it, that is the type of the tensor that a `RandomLike` is like, or
    /// else `f32` for a continuous distribution and `i64` for a discrete one.
    #[must_use]
    pub fn with_datum_type(self, datum_type: impl Into<Option<DatumType>>) -> Self {
        Draw { datum_type: datum_type.into(), ..self }
    }

    /// The node's own seed.
    #[must_use]
    pub fn with_seed(self, seed: impl Into<Option<Seed>>) -> Self {
        Draw { seed: seed.into(), ..self }
    }

    /// The node's place in its file.
    #[must_use]
    pub fn with_order(self, order: impl Into<Option<Order>>) -> Self {
        Draw { order: order.into(), ..self }
    }

    /// Draws from one of our generators, and from no other engine's.
    #[must_use]
    pub fn with_generator(self, generator: Generator) -> Self {
        Draw { generator, engine: None, ..self }
    }

    /// Draws another engine's numbers.
    #[must_use]
    pub fn with_engine(self, engine: Arc<dyn Engine>) -> Self {
        Draw { engine: Some(engine), ..self }
    }

    /// Addresses the noise by absolute frame along this axis, which counts from the end if negative.
    #[must_use]
    pub fn with_time_axis(self, axis: impl Into<Option<i64>>) -> Self {
        Draw { time_axis: axis.into(), ..self }
    }

    /// The name of its stream.
    pub fn stream(&self) -> &str {
        &self.stream
    }

    /// What it draws from.
    pub fn distribution(&self) -> &'static Distribution {
        self.distribution
    }

    /// One argument per parameter of the distribution.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// The arguments' values, if all are constant.
    pub fn constants(&self) -> Option<Vec<Number>> {
        self.arguments
            .iter()
            .map(
                |argument| {
                    if let Argument::Constant(number) = argument { Some(*number) } else { None }
                },
            )
            .collect()
    }

    /// The node's own seed.
    pub fn seed(&self) -> Option<Seed> {
        self.seed
    }

    /// The node's place in its file.
    pub fn order(&self) -> Option<Order> {
        self.order
    }

    /// The name of its generator, or of the engine that it imitates.
    pub fn generator_name(&self) -> &str {
        self.engine.as_ref().map_or(self.generator.name(), |engine| engine.name())
    }

    /// The axis along which it is addressed by frame.
    pub fn time_axis(&self) -> Option<i64> {
        self.time_axis
    }

    /// Whether its seed is an input of the model.
    pub fn has_seed_input(&self) -> bool {
        self.seed_inputs != SeedInputs::None
    }

    /// Whether it is a node of a pulsed model.
    pub fn is_pulsed(&self) -> bool {
        self.pulsing.is_some()
    }

    /// Which of the node's inputs hold its [`Argument::Input`] arguments.
    pub fn argument_inputs(&self) -> std::ops::Range<usize> {
        let first = self.like_input() + usize::from(self.shape == Shape::Like);
        first
            ..first
                + self
                    .arguments
                    .iter()
                    .filter(|argument| matches!(argument, Argument::Input))
                    .count()
    }

    /// The first input after the seed inputs.
    pub(crate) fn like_input(&self) -> usize {
        self.seed_inputs as usize
    }

    /// The first anchor.
    pub(crate) fn read_inputs(&self) -> usize {
        self.argument_inputs().end
    }

    /// The role and the slot of each argument that is an input.
    pub(crate) fn input_roles(&self) -> impl Iterator<Item = (Role, usize)> {
        let parameters = self.distribution.parameters().iter().zip(&self.arguments);
        parameters
            .filter(|(_, argument)| matches!(argument, Argument::Input))
            .map(|(info, _)| info.role())
            .zip(self.argument_inputs())
    }

    /// The distribution with its arguments, such as `normal(mean = 0.0, std = <input>)`.
    pub fn law(&self) -> String {
        let arguments =
            self.distribution.parameters().iter().zip(&self.arguments).map(|(info, argument)| {
                match argument {
                    Argument::Constant(number) if info.role() == Role::Flag => {
                        format!("{} = {}", info.name(), number.to_f64() != 0.0)
                    }
                    Argument::Constant(Number::Real(value))
                        if f64::from(*value as f32) == *value =>
                    {
                        format!("{} = {:?}", info.name(), *value as f32)
                    }
                    Argument::Constant(number) => format!("{} = {number}", info.name()),
                    Argument::Input => format!("{} = <input>", info.name()),
                }
            });
        format!("{}({})", self.distribution, arguments.collect::<Vec<_>>().join(", "))
    }
}

/// Names the node in errors.
impl fmt::Display for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "random node {:?} ({})", self.stream, self.distribution)
    }
}

/// tract merges equal ops that have equal inputs. The stream name keeps twin draws apart.
impl PartialEq for Draw {
    fn eq(&self, other: &Self) -> bool {
        let what = |draw: &Draw| {
            (draw.distribution, draw.datum_type, draw.time_axis, draw.pulsing, draw.batch_axes)
        };
        let seeding = |draw: &Draw| (draw.seed.map(Seed::key), draw.order, draw.seed_inputs);
        (&self.stream, &self.arguments, &self.shape)
            == (&other.stream, &other.arguments, &other.shape)
            && (what(self), seeding(self), self.generator_name())
                == (what(other), seeding(other), other.generator_name())
    }
}

impl Eq for Draw {}
