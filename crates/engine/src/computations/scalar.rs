//! Computations that compute in 64 bits, one element at a time.

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use super::{around, elements, flat, generated, typed_like};

/// A function of floats that tract lacks, or lacks for `f64`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// The error function.
    Erf,
    /// `exp(x) - 1`.
    Expm1,
    /// `ln(1 + x)`.
    Log1p,
    /// The nearest whole number, and the even one of two.
    Round,
}

impl Function {
    pub(super) fn of(self, input: &Tensor) -> TractResult<Tensor> {
        let function = match self {
            Function::Erf => libm::erf,
            Function::Expm1 => libm::expm1,
            Function::Log1p => libm::log1p,
            Function::Round => f64::round_ties_even,
        };
        generated(input.datum_type(), input.shape(), |piece| {
            Ok(elements(&*flat(input, piece)?)?.into_iter().map(function).collect())
        })
    }
}

/// What is accumulated along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accumulation {
    /// The product.
    Product,
    /// The logarithm of the sum of the exponentials.
    LogSumExp,
}

impl Accumulation {
    pub(super) fn along(
        self,
        input: &Tensor,
        axis: usize,
        exclusive: bool,
        reverse: bool,
    ) -> TractResult<Tensor> {
        let order = (axis, exclusive, reverse);
        match self {
            Accumulation::Product if input.datum_type().is_float() => {
                accumulate(input, order, 1f64, |a, b| a * b)
            }
            Accumulation::Product => accumulate(input, order, 1, i64::wrapping_mul),
            Accumulation::LogSumExp => accumulate(input, order, f64::NEG_INFINITY, |a, b| {
                if a == b {
                    a + std::f64::consts::LN_2
                } else {
                    a.max(b) + libm::log1p(libm::exp(-(a - b).abs()))
                }
            }),
        }
    }
}

fn accumulate<T: Datum + Copy>(
    input: &Tensor,
    (axis, exclusive, reverse): (usize, bool, bool),
    neutral: T,
    combine: impl Fn(T, T) -> T,
) -> TractResult<Tensor> {
    let [_, len, inner] = around(input.shape(), axis)?;
    let mut values: Vec<T> = elements(input)?;
    for block in values.chunks_exact_mut((len * inner).max(1)) {
        for column in 0..inner {
            let mut total = neutral;
            for step in 0..len {
                let value =
                    &mut block[if reverse { len - 1 - step } else { step } * inner + column];
                let next = combine(total, *value);
                *value = if exclusive { total } else { next };
                total = next;
            }
        }
    }
    typed_like(input, input.shape(), &values)
}
