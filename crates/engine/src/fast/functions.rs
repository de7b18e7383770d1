//! The elementwise functions that have a vector loop. None calls the system's mathematics.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::logic::{And, CompEq, CompGT, CompGTE, CompLT, CompLTE, Not, Or};
use tract_nnef::tract_core::ops::math;

use super::powers::Powers;
use crate::mended::function;
use crate::ops::arithmetic::Quotient;
use crate::simd::{Loop, Simd, vectorised};

/// Changes each value.
pub(super) type Unary = fn(&mut [f32]);

/// Writes the result for each pair. Were it done in place, the compiler would use masked stores, which are slow.
pub(super) type Binary = fn(&mut [f32], [&[f32]; 2]);

struct Each<'a, F>(&'a mut [f32], F);

impl<F: Fn(f32) -> f32> Loop for Each<'_, F> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        for value in self.0 {
            *value = self.1(*value);
        }
    }
}

struct Pairs<'a, F>(&'a mut [f32], [&'a [f32]; 2], F);

impl<F: Fn(f32, f32) -> f32> Loop for Pairs<'_, F> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Pairs(out, [left, right], op) = self;
        for ((out, &a), &b) in out.iter_mut().zip(left).zip(right) {
            *out = op(a, b);
        }
    }
}

macro_rules! each {
    ($op:expr) => {
        |values| vectorised(Each(values, $op))
    };
}

macro_rules! pairs {
    ($op:expr) => {
        |out, operands| vectorised(Pairs(out, operands, $op))
    };
}

/// Booleans are held as 0 and 1.
#[inline(always)]
fn flag(is_true: bool) -> f32 {
    if is_true { 1.0 } else { 0.0 }
}

/// The function of an op on one operand, or of a power with this constant exponent.
pub(super) fn unary(op: &dyn TypedOp, exponent: Option<f32>) -> Option<Unary> {
    if matches!(op.downcast_ref(), Some(TypedBinOp(op, None)) if op.is::<math::Pow>()) {
        return match exponent? {
            2.0 => Some(each!(|x| x * x)),
            3.0 => Some(each!(|x| x * x * x)),
            _ => None,
        };
    }
    let whole @ ElementWiseOp(op, None) = op.downcast_ref()? else { return None };
    Some(match op {
        _ if op.is::<math::Neg>() => each!(|x: f32| -x),
        _ if op.is::<math::Abs>() => each!(f32::abs),
        _ if op.is::<math::Square>() => each!(|x| x * x),
        _ if op.is::<math::Sqrt>() => each!(f32::sqrt),
        _ if op.is::<math::Rsqrt>() => each!(|x: f32| x.sqrt().recip()),
        _ if op.is::<math::Recip>() => each!(f32::recip),
        _ if op.is::<math::IsNan>() => each!(|x: f32| flag(x.is_nan())),
        _ if op.is::<Not>() => each!(|x| 1.0 - x),
        _ => function(whole)?.0,
    })
}

/// The function of an op on two operands.
pub(super) fn binary(op: &dyn TypedOp) -> Option<Binary> {
    let TypedBinOp(op, None) = op.downcast_ref()? else { return None };
    Some(match op {
        _ if op.is::<math::Add>() => pairs!(|a, b| a + b),
        _ if op.is::<math::Sub>() => pairs!(|a, b| a - b),
        _ if op.is::<math::Mul>() || op.is::<And>() => pairs!(|a, b| a * b),
        _ if op.is::<math::Div>() || op.is::<Quotient>() => pairs!(|a, b| a / b),
        _ if op.is::<math::Min>() => pairs!(|a: f32, b| if a < b || a.is_nan() { a } else { b }),
        _ if op.is::<math::Max>() || op.is::<Or>() => {
            pairs!(|a: f32, b| if a > b || a.is_nan() { a } else { b })
        }
        _ if op.is::<math::Pow>() => |out, operands| vectorised(Powers(out, operands)),
        _ if op.is::<CompEq>() => pairs!(|a, b| flag(a == b)),
        _ if op.is::<CompLT>() => pairs!(|a, b| flag(a < b)),
        _ if op.is::<CompGT>() => pairs!(|a, b| flag(a > b)),
        _ if op.is::<CompLTE>() => pairs!(|a, b| flag(a <= b)),
        _ if op.is::<CompGTE>() => pairs!(|a, b| flag(a >= b)),
        _ => return None,
    })
}

/// A LeakyRelu, whose second operand is its slope.
pub(super) const LEAKY_RELU: Binary = pairs!(|x, slope| if x < 0.0 { x * slope } else { x });

/// Writes for each flag the one or the other value.
pub(super) struct Select<'a>(pub(super) &'a mut [f32], pub(super) [&'a [f32]; 3]);

impl Loop for Select<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Select(out, [flags, yes, no]) = self;
        // If the compiler sees a choice here, it chooses between the addresses, one element at a time.
        let all_bits = std::hint::black_box(u32::MAX);
        for (((out, &flag), yes), no) in out.iter_mut().zip(flags).zip(yes).zip(no) {
            let mask = if flag == 0.0 { 0 } else { all_bits };
            *out = f32::from_bits(yes.to_bits() & mask | no.to_bits() & !mask);
        }
    }
}
