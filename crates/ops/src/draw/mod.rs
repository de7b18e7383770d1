//! [`Draw`]: all that a random op stores. Each of its parts has a file here.

mod addressing;
mod facts;
mod internals;
mod law;
mod provenance;
mod sequential;
mod session_seed;
mod shape;
mod stream;

use std::fmt;
use std::ops::Range;

use tract_nnef::internal::*;
use tract_random_kernels::{Distribution, Generator, Number, ParameterInfo};

pub(crate) use addressing::{Addressing, Pulsing, RowAxis};
pub use internals::DrawInternals;
pub(crate) use law::Law;
pub use law::{Argument, BasicLaw};
pub use provenance::{OnnxOp, Order, Provenance, SeedUse};
pub(crate) use sequential::Absent;
pub use sequential::{Sequential, SequentialState};
pub(crate) use session_seed::Keys;
pub use session_seed::SessionSeed;
pub(crate) use shape::Shape;
pub use stream::Seed;
pub(crate) use stream::{AnyGenerator, SeedInputs, StreamChoice};

/// A distribution with its arguments, and the identity of the stream that it is drawn from.
///
/// It becomes an op through [`Random`](crate::Random), [`RandomLike`](crate::RandomLike) or
/// [`RandomFrom`](crate::RandomFrom).
#[derive(Debug, Clone, PartialEq)]
pub struct Draw {
    /// Which stream it uses. It is the first field only for speed: tract compares many pairs of ops,
    /// and the derived `==` stops at the first field that differs.
    pub(crate) stream: StreamChoice,
    /// Where in that stream each element lies.
    pub(crate) addressing: Addressing,
    /// What is drawn.
    pub(crate) law: Law,
    /// Where the output's shape comes from.
    pub(crate) shape: Shape,
}

impl Eq for Draw {}

fn describe(stream: &str, distribution: &Distribution) -> String {
    format!("random node {stream:?} ({distribution})")
}

impl Draw {
    /// A draw on the stream called `stream`, which no other node of the model may share.
    /// Parameters that have a default may be left out.
    pub fn new<'n>(
        stream: impl Into<String>,
        distribution: &str,
        arguments: impl IntoIterator<Item = (&'n str, Argument)>,
    ) -> TractResult<Draw> {
        let (stream, distribution) = (stream.into(), Distribution::named(distribution)?);
        let law = || Law::new(distribution, distribution.arrange(arguments, Argument::Constant)?);
        Ok(Draw {
            law: law().with_context(|| describe(&stream, distribution))?,
            shape: Shape::OfParameters(None),
            addressing: Addressing::default(),
            stream: StreamChoice::named(stream),
        })
    }

    /// The output type. Without it, that is the type of the tensor that a `RandomLike` is like, or
    /// else `f32` for a continuous distribution and `i64` for a discrete one.
    #[must_use]
    pub fn with_datum_type(mut self, datum_type: impl Into<Option<DatumType>>) -> Self {
        self.law.datum_type = datum_type.into();
        self
    }

    /// The node's own seed.
    #[must_use]
    pub fn with_seed(mut self, seed: impl Into<Option<Seed>>) -> Self {
        self.stream.seed = seed.into();
        self
    }

    /// Draws from one of our generators, and from no other engine's.
    #[must_use]
    pub fn with_generator(mut self, generator: Generator) -> Self {
        self.stream.generator = AnyGenerator::Ours(generator);
        self
    }

    /// Addresses the noise by absolute frame along this axis, which counts from the end if negative.
    #[must_use]
    pub fn with_time_axis(mut self, axis: impl Into<Option<i64>>) -> Self {
        self.addressing.time_axis = axis.into();
        self
    }

    /// The name of its stream.
    pub fn stream(&self) -> &str {
        &self.stream.name
    }

    /// What it draws from.
    pub fn distribution(&self) -> &'static Distribution {
        self.law.distribution
    }

    /// One argument per parameter of the distribution.
    pub fn arguments(&self) -> &[Argument] {
        &self.law.arguments
    }

    /// The arguments' values, if all are constant.
    pub fn constants(&self) -> Option<Vec<Number>> {
        let constant = |argument: &Argument| match argument {
            Argument::Constant(number) => Some(*number),
            Argument::Input => None,
        };
        self.arguments().iter().map(constant).collect()
    }

    /// The distribution with its arguments, such as `normal(mean = 0.0, std = <input>)`.
    pub fn law(&self) -> String {
        self.law.to_string()
    }

    /// The node's own seed.
    pub fn seed(&self) -> Option<Seed> {
        self.stream.seed
    }

    /// Whether [`NoNoise`](crate::transforms::NoNoise) has made it give the same in every run.
    pub fn is_noiseless(&self) -> bool {
        self.stream.is_noiseless
    }

    /// The name of its generator, or of the engine that it imitates.
    pub fn generator_name(&self) -> &str {
        self.stream.generator.name()
    }

    /// The axis along which it is addressed by frame.
    pub fn time_axis(&self) -> Option<i64> {
        self.addressing.time_axis
    }

    /// Whether its seed is an input of the model.
    pub fn has_seed_input(&self) -> bool {
        self.stream.seed_inputs != SeedInputs::None
    }

    /// Whether it is a node of a pulsed model.
    pub fn is_pulsed(&self) -> bool {
        self.addressing.pulsing.is_some()
    }
}

/// A node's inputs are, in order: its seed inputs, the tensor whose shape a `RandomLike` takes, its
/// [`Argument::Input`] arguments, and anchors, whose values are ignored.
impl Draw {
    /// The slot after the seed inputs, which in a `RandomLike` gives the shape.
    pub(crate) fn like_input(&self) -> usize {
        self.stream.seed_inputs as usize
    }

    /// Which of the node's inputs hold its [`Argument::Input`] arguments.
    pub fn argument_inputs(&self) -> Range<usize> {
        let first = self.like_input() + usize::from(matches!(self.shape, Shape::Like));
        first..first + self.law.input_parameters().count()
    }

    /// The number of inputs that the node reads. Any later ones are anchors.
    pub(crate) fn read_input_count(&self) -> usize {
        self.argument_inputs().end
    }

    /// Each parameter whose argument is an input, with the slot of that input.
    pub(crate) fn parameter_slots(&self) -> impl Iterator<Item = (&'static ParameterInfo, usize)> {
        self.law.input_parameters().zip(self.argument_inputs())
    }
}

/// Names the node in errors.
impl fmt::Display for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(self.stream(), self.distribution()))
    }
}
