//! Binary ops that tract lacks, rounds differently, or panics in.

use num_traits::{AsPrimitive, Float, PrimInt};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::BinMiniOp;

/// An operation on one pair of numbers.
trait Scalar {
    /// Integers of every type are widened, and the result wraps back. `None` is a division by zero.
    fn whole(_: i128, _: i128, _bits: u32) -> Option<i128> {
        None
    }

    fn real<T: Float>(_: T, _: T) -> Option<T> {
        None
    }
}

fn apply<T: Datum + Copy>(
    [a, b]: [&Tensor; 2],
    output: &mut Tensor,
    operation: impl Fn(T, T) -> Option<T>,
    failure: &str,
) -> TractResult<()> {
    let spread = |operand: &Tensor| match operand.len() == 1 || operand.shape() == output.shape() {
        true => Ok(None),
        false => operand.broadcast_to_shape(output.shape()).map(Some),
    };
    let (wide_a, wide_b) = (spread(a)?, spread(b)?);
    let a = wide_a.as_ref().unwrap_or(a).try_as_plain_ram()?.as_slice::<T>()?;
    let b = wide_b.as_ref().unwrap_or(b).try_as_plain_ram()?.as_slice::<T>()?;
    let (a_step, b_step) = (usize::from(a.len() > 1), usize::from(b.len() > 1));
    let mut output = output.try_as_plain_ram_mut()?;
    for (index, result) in output.as_slice_mut::<T>()?.iter_mut().enumerate() {
        let Some(value) = operation(a[index * a_step], b[index * b_step]) else {
            bail!("{failure}")
        };
        *result = value;
    }
    Ok(())
}

fn wholes<S: Scalar, T>(operands: [&Tensor; 2], output: &mut Tensor) -> TractResult<()>
where
    T: Datum + PrimInt + AsPrimitive<i128>,
    i128: AsPrimitive<T>,
{
    let operation =
        |a: T, b: T| S::whole(a.as_(), b.as_(), T::zero().count_zeros()).map(|c| c.as_());
    apply(operands, output, operation, "an integer is divided by zero")
}

fn evaluate<S: Scalar>(operands: [&Tensor; 2], output: &mut Tensor) -> TractResult<()> {
    use DatumType::*;
    const NO_FLOATS: &str = "it takes integers";
    match output.datum_type() {
        F16 => apply::<f16>(operands, output, S::real, NO_FLOATS),
        F32 => apply::<f32>(operands, output, S::real, NO_FLOATS),
        F64 => apply::<f64>(operands, output, S::real, NO_FLOATS),
        I8 => wholes::<S, i8>(operands, output),
        I16 => wholes::<S, i16>(operands, output),
        I32 => wholes::<S, i32>(operands, output),
        I64 => wholes::<S, i64>(operands, output),
        U8 => wholes::<S, u8>(operands, output),
        U16 => wholes::<S, u16>(operands, output),
        U32 => wholes::<S, u32>(operands, output),
        U64 => wholes::<S, u64>(operands, output),
        other => bail!("it takes numbers, not {other:?}"),
    }
}

macro_rules! binary_ops {
    ($($(#[$doc:meta])* $op:ident,)*) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Clone, PartialEq, Eq)]
            pub struct $op;

            impl BinMiniOp for $op {
                fn name(&self) -> &'static str {
                    stringify!($op)
                }

                fn is_commutative(&self) -> bool {
                    false
                }

                fn result_datum_type(&self, a: DatumType, b: DatumType) -> TractResult<DatumType> {
                    ensure!(a == b, "the operands are {a:?} and {b:?}, and must have one type");
                    Ok(a)
                }

                fn eval_in_a(&self, a: &mut Tensor, b: &Tensor) -> TractResult<()> {
                    evaluate::<$op>([&a.clone(), b], a)
                }

                fn eval_out_of_place(&self, c: &mut Tensor, a: &Tensor, b: &Tensor) -> TractResult<()> {
                    evaluate::<$op>([a, b], c)
                }
            }
        )*
    };
}

binary_ops! {
    /// A division that refuses to divide an integer by zero, where tract's panics.
    Quotient,
    /// The smaller of two floats, or NaN if either is.
    Least,
    /// The larger of two floats, or NaN if either is.
    Greatest,
    /// The remainder that has the sign of the divisor.
    Modulo,
    /// The remainder that has the sign of the dividend.
    Remainder,
    /// A power without the system's mathematics. One of integers wraps around, and is truncated for a negative exponent.
    Power,
    /// A shift that gives 0 once every bit is shifted out, or if the amount is negative.
    ShiftLeft,
    /// A shift that gives the sign once every bit is shifted out, or if the amount is negative.
    ShiftRight,
}

/// The ops that have a primitive in NNEF, each with the end of its name.
pub(crate) const ALL: &[(&str, &dyn BinMiniOp)] = &[
    ("quotient", &Quotient),
    ("modulo", &Modulo),
    ("remainder", &Remainder),
    ("power", &Power),
    ("shift_left", &ShiftLeft),
    ("shift_right", &ShiftRight),
];

impl Scalar for Least {
    fn real<T: Float>(a: T, b: T) -> Option<T> {
        Some(if a < b || a.is_nan() { a } else { b })
    }
}

impl Scalar for Greatest {
    fn real<T: Float>(a: T, b: T) -> Option<T> {
        Some(if a > b || a.is_nan() { a } else { b })
    }
}

impl Scalar for Quotient {
    fn whole(a: i128, b: i128, _: u32) -> Option<i128> {
        a.checked_div(b)
    }

    fn real<T: Float>(a: T, b: T) -> Option<T> {
        Some(a / b)
    }
}

impl Scalar for Modulo {
    fn whole(a: i128, b: i128, _: u32) -> Option<i128> {
        let rest = a.checked_rem(b)?;
        Some(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
    }

    fn real<T: Float>(a: T, b: T) -> Option<T> {
        let rest = a % b;
        Some(match rest.is_zero() {
            true => rest.copysign(b),
            false if (rest < T::zero()) != (b < T::zero()) => rest + b,
            false => rest,
        })
    }
}

impl Scalar for Remainder {
    fn whole(a: i128, b: i128, _: u32) -> Option<i128> {
        a.checked_rem(b)
    }

    fn real<T: Float>(a: T, b: T) -> Option<T> {
        Some(a % b)
    }
}

impl Scalar for Power {
    fn real<T: Float>(base: T, exponent: T) -> Option<T> {
        T::from(libm::pow(base.to_f64()?, exponent.to_f64()?))
    }

    fn whole(base: i128, exponent: i128, _: u32) -> Option<i128> {
        // An exponent's parity is all that matters to a base of -1, and any other base overflows.
        let capped = u32::try_from(exponent.abs()).unwrap_or(128 + (exponent & 1) as u32);
        match base {
            0 if exponent < 0 => None,
            _ if exponent < 0 && base.abs() > 1 => Some(0),
            _ => Some(base.wrapping_pow(capped)),
        }
    }
}

impl Scalar for ShiftLeft {
    fn whole(a: i128, amount: i128, bits: u32) -> Option<i128> {
        Some(if (0..bits.into()).contains(&amount) { a << amount } else { 0 })
    }
}

impl Scalar for ShiftRight {
    fn whole(a: i128, amount: i128, bits: u32) -> Option<i128> {
        Some(a >> if (0..bits.into()).contains(&amount) { amount } else { bits.into() })
    }
}
