use std::str::FromStr;

use crate::DType;

/// The result of building or running a sampler.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sampler was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter, or one element of it, is outside its domain.
    #[error("{name}{} = {value}: {requirement}", subscript(.index))]
    #[non_exhaustive]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// The element's index in the parameter; empty for a scalar.
        index: Vec<usize>,
        /// The value that was given.
        value: String,
        /// What the value fails to meet.
        requirement: String,
    },
    /// A parameter's shape does not fit the distribution or the output.
    #[error("{name} {problem}")]
    #[non_exhaustive]
    ParameterShape {
        /// The parameter's name.
        name: &'static str,
        /// What is wrong with its shape.
        problem: String,
    },
    /// A row of logits leaves nothing to draw.
    #[error("row {row} of logits {problem}")]
    #[non_exhaustive]
    Row {
        /// The row, counted in row-major order.
        row: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// The distribution does not give this type.
    #[error("{distribution} cannot give {dtype}: it gives {offered}")]
    #[non_exhaustive]
    OutputType {
        /// The distribution's name.
        distribution: &'static str,
        /// The type that was asked for.
        dtype: DType,
        /// The types on offer.
        offered: String,
    },
    /// A discrete value is outside the whole numbers that the output type holds.
    #[error("{dtype} cannot hold {value}: choose a wider output type")]
    #[non_exhaustive]
    Overflow {
        /// The value.
        value: i128,
        /// The output type.
        dtype: DType,
    },
    /// Shapes or ranges do not fit together, or are too large.
    #[error("{0}")]
    Shape(String),
    /// A distribution, parameter, generator or type is unknown, missing or given twice.
    #[error("{0}")]
    Name(String),
    /// The allocator refused this many bytes.
    #[error("out of memory: cannot allocate {0} bytes")]
    Allocation(u128),
}

impl Error {
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = known.into_iter().collect::<Vec<_>>().join(", ");
        Error::Name(format!("unknown {kind} {name:?}: choose from [{known}]"))
    }
}

fn subscript(index: &[usize]) -> String {
    if index.is_empty() { String::new() } else { format!("{index:?}") }
}

/// `vec![value; len]`, with a failed allocation as an error.
pub(crate) fn try_vec<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vec = Vec::new();
    vec.try_reserve_exact(len)
        .map_err(|_| Error::Allocation(len as u128 * size_of::<T>() as u128))?;
    vec.resize(len, value);
    Ok(vec)
}

impl DType {
    /// Refuses a whole number outside [`DType::whole_range`].
    pub(crate) fn check_holds(self, value: i128) -> Result<(), Error> {
        if self.whole_range().contains(&value) {
            Ok(())
        } else {
            Err(Error::Overflow { value, dtype: self })
        }
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = DType::ALL.iter().find(|dtype| dtype.name().eq_ignore_ascii_case(name));
        found
            .copied()
            .ok_or_else(|| Error::unknown("type", name, DType::ALL.iter().map(|t| t.name())))
    }
}
