//! Which stream a random node draws from: its name, its seed and its generator.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_kernels::Generator;
use tract_random_kernels::keys::float_seed_key;

use crate::engine::Engine;

/// What decides the key and the generator of a node's stream, apart from the session's seed.
#[derive(Debug, Clone)]
pub(crate) struct StreamChoice {
    /// tract merges equal ops that have equal inputs. The name keeps two such nodes apart.
    pub(crate) name: String,
    pub(crate) seed: Option<Seed>,
    pub(crate) seed_use: SeedUse,
    /// Whether a Bernoulli node gives 1 with the probability `1 - p`, as its exporter expects.
    pub(crate) is_reversed: bool,
    pub(crate) seed_inputs: SeedInputs,
    pub(crate) generator: AnyGenerator,
    /// Another engine's generator may need these three, to follow the file as that engine would.
    pub(crate) order: Option<Order>,
    pub(crate) dropout_index: Option<u32>,
    pub(crate) onnx_op: Option<String>,
    /// Whether the node gives its mean or its likeliest value, and so uses no stream.
    pub(crate) is_noiseless: bool,
}

impl StreamChoice {
    pub(crate) fn named(name: String) -> Self {
        StreamChoice {
            name,
            seed: None,
            seed_use: SeedUse::AsKey,
            is_reversed: false,
            seed_inputs: SeedInputs::None,
            generator: AnyGenerator::Ours(Generator::default()),
            order: None,
            dropout_index: None,
            onnx_op: None,
            is_noiseless: false,
        }
    }
}

/// Seeds are compared by their keys, since a float seed may be NaN.
impl PartialEq for StreamChoice {
    fn eq(&self, other: &Self) -> bool {
        let StreamChoice {
            name,
            seed,
            seed_use,
            is_reversed,
            seed_inputs,
            generator,
            order,
            dropout_index,
            onnx_op,
            is_noiseless,
        } = self;
        *name == other.name
            && seed.map(Seed::key) == other.seed.map(Seed::key)
            && (seed_use, is_reversed) == (&other.seed_use, &other.is_reversed)
            && (seed_inputs, generator) == (&other.seed_inputs, &other.generator)
            && (order, dropout_index) == (&other.order, &other.dropout_index)
            && (onnx_op, is_noiseless) == (&other.onnx_op, &other.is_noiseless)
    }
}

/// One of our generators, or another engine's.
#[derive(Debug, Clone)]
pub(crate) enum AnyGenerator {
    Ours(Generator),
    Engine(Arc<dyn Engine>),
}

impl AnyGenerator {
    pub(crate) fn name(&self) -> &str {
        match self {
            AnyGenerator::Ours(generator) => generator.name(),
            AnyGenerator::Engine(engine) => engine.name(),
        }
    }

    pub(crate) fn engine(&self) -> Option<&dyn Engine> {
        match self {
            AnyGenerator::Ours(_) => None,
            AnyGenerator::Engine(engine) => Some(&**engine),
        }
    }

    /// The generator for our own streams. A node with an engine uses those too when `Engine::start`
    /// gives `None`, and then with the default generator.
    pub(crate) fn ours(&self) -> Generator {
        match self {
            AnyGenerator::Ours(generator) => *generator,
            AnyGenerator::Engine(_) => Generator::default(),
        }
    }
}

impl PartialEq for AnyGenerator {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

/// Which of the node's first inputs carry a seed. A variant's discriminant counts those inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SeedInputs {
    None = 0,
    /// The seed, for a node that is evaluated once per run.
    Seed = 1,
    /// The seed and the number of the run, by which a node in a body knows when to start over.
    SeedAndRun = 2,
}

/// What our generators make of a node's own seed. Other engines take it as it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeedUse {
    /// It is the stream's key.
    AsKey,
    /// It is mixed with the stream's name, as a session's seed is.
    WithName,
    /// Its exporter writes it where there is no seed.
    Ignored,
}

/// A node's own seed, which is used when the session has none.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Seed {
    /// The key itself.
    Integer(u64),
    /// An ONNX `seed` attribute. If it is a whole number, it has the key of that integer.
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
