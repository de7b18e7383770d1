//! A number that keeps every digit of an integer.

use std::fmt;
use std::str::FromStr;

/// A scalar parameter. Whole numbers are kept exactly, so that 64-bit bounds survive.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// Given as an integer or a `bool`.
    Whole(i128),
    /// Given as a float.
    Real(f64),
}

impl Number {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        // Out of line, or the compiler would make the slow call for a float too.
        #[cold]
        #[inline(never)]
        fn convert(whole: i128) -> f64 {
            whole as f64
        }
        match self {
            Number::Whole(value) => convert(value),
            Number::Real(value) => value,
        }
    }

    /// The exact value, if it is whole.
    pub fn to_whole(self) -> Option<i128> {
        match self {
            Number::Whole(value) => Some(value),
            Number::Real(value) => {
                (value.abs() < 1e38 && value.trunc() == value).then_some(value as i128)
            }
        }
    }
}

/// The shortest text that parses back to the same number.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Whole(value) => write!(f, "{value}"),
            Number::Real(value) => write!(f, "{value:?}"),
        }
    }
}

/// Reads an integer exactly, a float (`inf` too), `true` or `false`.
impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = text
            .parse()
            .ok()
            .or_else(|| text.to_ascii_lowercase().parse::<bool>().ok().map(i128::from));
        whole.map_or_else(|| text.parse().map(Number::Real), |whole| Ok(Number::Whole(whole)))
    }
}
