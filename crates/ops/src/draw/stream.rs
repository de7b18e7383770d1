//! Which stream a random node draws from: its name, its seed and its generator.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_kernels::Generator;
use tract_random_kernels::keys::float_seed_key;

use super::{Provenance, Sequential};

/// What decides the key and the generator of a node's stream, apart from the session's seed.
#[derive(Debug, Clone)]
pub(crate) struct StreamChoice {
    /// tract merges equal ops that have equal inputs. The name keeps two such nodes apart.
    pub(crate) name: String,
    pub(crate) seed: Option<Seed>,
    pub(crate) provenance: Provenance,
    pub(crate) seed_inputs: SeedInputs,
    pub(crate) generator: AnyGenerator,

    /// Whether the node gives its mean or its likeliest value, and so uses no stream.
    pub(crate) is_noiseless: bool,
}

impl StreamChoice {
    pub(crate) fn named(name: String) -> Self {
        StreamChoice {
            name,
            seed: None,
            provenance: Provenance::default(),
            seed_inputs: SeedInputs::None,
            generator: AnyGenerator::Ours(Generator::default()),

            is_noiseless: false,
        }
    }
}

/// Seeds are compared by their keys, since a float seed may be NaN.
impl PartialEq for StreamChoice {
    fn eq(&self, other: &Self) -> bool {
        let StreamChoice { name, seed, provenance, seed_inputs, generator, is_noiseless } = self;
        *name == other.name
            && seed.map(Seed::key) == other.seed.map(Seed::key)
            && (seed_inputs, generator) == (&other.seed_inputs, &other.generator)
            && (provenance, is_noiseless) == (&other.provenance, &other.is_noiseless)
    }
}

/// One of our generators, or another engine's.
#[derive(Debug, Clone)]
pub(crate) enum AnyGenerator {
    Ours(Generator),
    Sequential(Arc<dyn Sequential>),
}

impl AnyGenerator {
    pub(crate) fn name(&self) -> &str {
        match self {
            AnyGenerator::Ours(generator) => generator.name(),
            AnyGenerator::Sequential(generator) => generator.name(),
        }
    }

    pub(crate) fn sequential(&self) -> Option<&dyn Sequential> {
        match self {
            AnyGenerator::Ours(_) => None,
            AnyGenerator::Sequential(generator) => Some(&**generator),
        }
    }

    /// The generator for our own streams. A node with a sequential one uses those too when `Sequential::start`
    /// gives `None`, and then with the default generator.
    pub(crate) fn ours(&self) -> Generator {
        match self {
            AnyGenerator::Ours(generator) => *generator,
            AnyGenerator::Sequential(_) => Generator::default(),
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
