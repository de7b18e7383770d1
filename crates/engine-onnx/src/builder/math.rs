//! Elementwise ops and reductions, for rules to compose.

use tract_onnx::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_onnx::tract_core::ops::cast::cast;
use tract_onnx::tract_core::ops::logic::{CompEq, CompLT, Iff, Xor, not};
use tract_onnx::tract_core::ops::math::{Add, Div, Max, Min, Mul, Sub};
use tract_onnx::tract_core::ops::nn::{Reduce, Reducer};
use tract_onnx::tract_hir::internal::*;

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
        // Some processors round `f64` to `f16` at once, and others by way of `f32`.
        if (self.datum_type(value), to) == (DatumType::F64, DatumType::F16) {
            return self.cast(value, DatumType::F32).and_then(|single| self.cast(single, to));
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
        Ok(self.all_widened(&[value], |b, wide| Ok(tvec![work(b, wide[0])?]))?[0])
    }

    /// [`widened`](Self::widened) for several values and results, if the first value is `f16`.
    pub(crate) fn all_widened(
        &mut self,
        values: &[OutletId],
        work: impl FnOnce(&mut Self, &[OutletId]) -> TractResult<TVec<OutletId>>,
    ) -> TractResult<TVec<OutletId>> {
        if values.first().is_none_or(|&first| self.datum_type(first) != DatumType::F16) {
            return work(self, values);
        }
        let convert = |b: &mut Self, value, [from, to]: [DatumType; 2]| match b.konst(value) {
            _ if b.datum_type(value) != from => Ok(value),
            // A cast is not folded if its result is large.
            Some(weights) => b.constant(weights.cast_to_dt(to)?.into_owned()),
            None => b.cast(value, to),
        };
        let wide =
            values.iter().map(|&value| convert(self, value, [DatumType::F16, DatumType::F32]));
        let wide = wide.collect::<TractResult<TVec<_>>>()?;
        let results = work(self, &wide)?.into_iter();
        results.map(|result| convert(self, result, [DatumType::F32, DatumType::F16])).collect()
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

    binary_methods! { add Add, sub Sub, mul Mul,
    div Div, min Min, max Max, less CompLT, }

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
        if axes.is_empty() {
            return Ok(value);
        }
        self.wire(Reduce::new(axes.into(), reducer), &[value])
    }
}
