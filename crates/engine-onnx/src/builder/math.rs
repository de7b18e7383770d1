//! Elementwise ops and reductions, for rules to compose.

use tract_onnx::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_onnx::tract_core::ops::cast::cast;
use tract_onnx::tract_core::ops::logic::{BitXor, CompEq, CompLT, Iff, Xor, not};
use tract_onnx::tract_core::ops::math::{Add, Div, Max, Min, Mul, Sub};
use tract_onnx::tract_core::ops::nn::{Reduce, Reducer};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;
use tract_random_engine::ops::arithmetic::Quotient;
use tract_random_engine::ops::{Reduced, Reduction};

use super::Builder;

/// A value, or a number that takes the other operand's type.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Value(OutletId),
    Number(f64),
}

impl From<OutletId> for Operand {
    fn from(value: OutletId) -> Self {
        Operand::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Operand::Number(number)
    }
}

macro_rules! binary_methods {
    ($($method:ident $op:ident,)*) => {
        $(
            pub(crate) fn $method(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> TractResult<OutletId> {
                self.binary($op, a, b)
            }
        )*
    };
}

impl Builder<'_> {
    /// A value in another type.
    pub fn cast(&mut self, value: OutletId, to: DatumType) -> TractResult<OutletId> {
        if self.datum_type(value) == to {
            return Ok(value);
        }
        // A list of lengths often passes through int32.
        let known = self.known(value).filter(|_| self.is_symbolic(value) && to.size_of() >= 4);
        let converted = self.wire(cast(to), &[value])?;
        self.with_known(converted, known.unwrap_or_default())
    }

    /// A scalar constant.
    pub fn scalar(&mut self, number: f64, datum_type: DatumType) -> TractResult<OutletId> {
        self.constant(tensor0(number).cast_to_dt(datum_type)?.into_owned())
    }

    /// Runs `work` in `f32` if the value is `f16`, whose range is too small for sums and squares.
    pub(crate) fn widened(
        &mut self,
        value: OutletId,
        work: impl FnOnce(&mut Self, OutletId) -> TractResult<OutletId>,
    ) -> TractResult<OutletId> {
        if self.datum_type(value) != DatumType::F16 {
            return work(self, value);
        }
        let wide = self.cast(value, DatumType::F32)?;
        let result = work(self, wide)?;
        self.cast(result, DatumType::F16)
    }

    /// Two operands in one type.
    fn operands(&mut self, pair: [Operand; 2]) -> TractResult<[OutletId; 2]> {
        let types = pair.iter().filter_map(|operand| match operand {
            Operand::Value(value) => Some(self.datum_type(*value)),
            Operand::Number(_) => None,
        });
        let common = DatumType::super_type_for(types).context("its inputs' types do not match")?;
        let [a, b] = pair.map(|operand| match operand {
            Operand::Value(value) => self.cast(value, common),
            Operand::Number(number) => self.scalar(number, common),
        });
        Ok([a?, b?])
    }

    /// A binary op with NumPy's broadcasting.
    pub(crate) fn binary(
        &mut self,
        op: impl BinMiniOp,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> TractResult<OutletId> {
        let operands = self.operands([a.into(), b.into()])?;
        self.wire(TypedBinOp(Box::new(op), None), &operands)
    }

    binary_methods! { add Add, sub Sub, mul Mul, min Min, max Max, less CompLT, }

    pub(crate) fn div(
        &mut self,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> TractResult<OutletId> {
        let [a, b] = self.operands([a.into(), b.into()])?;
        let is_safe = |divisors: Vec<Option<TDim>>| {
            divisors.iter().all(|divisor| {
                divisor.as_ref().and_then(TDim::as_i64).is_some_and(|divisor| divisor != 0)
            })
        };
        if self.datum_type(a).is_float() || self.known(b).is_some_and(is_safe) {
            self.binary(Div, a, b)
        } else {
            self.binary(Quotient, a, b)
        }
    }

    pub(crate) fn equal(
        &mut self,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> TractResult<OutletId> {
        let [a, b] = self.operands([a.into(), b.into()])?;
        if self.datum_type(a) != DatumType::Bool {
            return self.binary(CompEq, a, b);
        }
        let differ = self.binary(Xor, a, b)?;
        self.wire(not(), &[differ])
    }

    /// `a` where the condition holds, and else `b`.
    pub(crate) fn select(
        &mut self,
        condition: OutletId,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> TractResult<OutletId> {
        let [a, b] = self.operands([a.into(), b.into()])?;
        let mut operands = [self.cast(condition, DatumType::Bool)?, a, b];
        self.broadcast(&mut operands)?;
        self.wire(Iff, &operands)
    }

    /// Reduces some axes, given in ascending order, to length 1.
    pub(crate) fn reduce(
        &mut self,
        value: OutletId,
        axes: &[usize],
        reducer: Reducer,
    ) -> TractResult<OutletId> {
        let may_be_empty =
            axes.iter().any(|&axis| !dims::at_most(&1.into(), &self.fact(value).shape[axis]));
        let to = match reducer {
            _ if axes.is_empty() => return Ok(value),
            Reducer::Max if self.datum_type(value).is_float() => Reduced::Max,
            Reducer::Min if self.datum_type(value).is_float() => Reduced::Min,
            Reducer::Sum if may_be_empty || self.datum_type(value).is_integer() => Reduced::Sum,
            _ if matches!(self.datum_type(value), DatumType::U32 | DatumType::U64) => {
                return self.reduce_unsigned(value, axes, reducer);
            }
            _ => return self.wire(Reduce::new(axes.into(), reducer), &[value]),
        };
        self.wire(Reduction { axes: axes.into(), to }, &[value])
    }

    /// tract reduces no `u32` or `u64`, so they go through `i64`. For comparing, the top bit is
    /// flipped on the way, which keeps their order.
    fn reduce_unsigned(
        &mut self,
        value: OutletId,
        axes: &[usize],
        reducer: Reducer,
    ) -> TractResult<OutletId> {
        let top_bit =
            self.constant(tensor0(if reducer == Reducer::Prod { 0 } else { i64::MIN }))?;
        let signed = self.cast(value, DatumType::I64)?;
        let signed = self.binary(BitXor, signed, top_bit)?;
        let reduced = self.reduce(signed, axes, reducer)?;
        if matches!(reducer, Reducer::ArgMax(_) | Reducer::ArgMin(_)) {
            return Ok(reduced);
        }
        let reduced = self.binary(BitXor, reduced, top_bit)?;
        self.cast(reduced, self.datum_type(value))
    }
}
