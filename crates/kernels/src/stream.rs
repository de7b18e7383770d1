use std::fmt;
use std::str::FromStr;

use crate::Error;

/// The source of a stream's random words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Generator {
    /// Philox4x32-10, which computes every block of four words from its address.
    #[default]
    Philox,
    /// Sixteen lanes of xoshiro128++, seeded from Philox for every tile of 4096 words. It is
    /// faster, and as reproducible.
    Xoshiro,
}

impl Generator {
    /// Every generator.
    pub const ALL: &[Generator] = &[Generator::Philox, Generator::Xoshiro];

    /// The name that files and the command use.
    pub fn name(self) -> &'static str {
        match self {
            Generator::Philox => "philox",
            Generator::Xoshiro => "xoshiro",
        }
    }
}

impl fmt::Display for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Generator {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Generator::ALL.iter().find(|generator| generator.name() == name);
        found.copied().ok_or_else(|| {
            Error::unknown("generator", name, Generator::ALL.iter().map(|g| g.name()))
        })
    }
}

/// Says which noise a tensor gets: a generator, a key, and the number of a draw.
///
/// A stream is a value, not a cursor: filling from it twice gives the same numbers twice. Take the
/// next [`draw`](Stream::with_draw) for fresh ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Stream {
    /// The generator's key.
    pub key: u64,
    /// Which of the key's 2^64 independent tensors this is.
    pub draw: u64,
    /// The source of words.
    pub generator: Generator,
    /// The address of the tensor's first element.
    pub offset: u64,
}

impl Stream {
    /// Draw 0 of `key`, on the default generator.
    pub fn new(key: u64) -> Self {
        Stream { key, draw: 0, generator: Generator::default(), offset: 0 }
    }

    /// Another draw of the same key.
    #[must_use]
    pub fn with_draw(self, draw: u64) -> Self {
        Stream { draw, ..self }
    }

    /// The same address on another generator.
    #[must_use]
    pub fn with_generator(self, generator: Generator) -> Self {
        Stream { generator, ..self }
    }

    /// Treats the tensor as the continuation of one that held `offset` elements. Parameters are
    /// still indexed from the tensor's own start. A sampler that draws by row needs whole rows.
    #[must_use]
    pub fn with_offset(self, offset: u64) -> Self {
        Stream { offset, ..self }
    }
}

impl From<u64> for Stream {
    fn from(key: u64) -> Self {
        Stream::new(key)
    }
}
