//! Keeps tract from folding an operand whose elements it knows to be one integer.
//!
//! tract follows such an integer through casts and arithmetic, also among floats. Where it finds 0 or 1
//! before And, Where, a product, a quotient or a power, it puts a scalar in the operand's place, and
//! the result loses the operand's shape.

use tract_onnx::tract_core::ops::array::TypedConcat;
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::logic::{And, Iff};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::{Barrier, is_elementwise, moves_elements};

use super::Builder;

/// How many values are looked at for one operand.
const VISITS: usize = 128;

/// A tensor that simplification may show to hold one value.
#[derive(Clone, Copy)]
struct Fill {
    /// Whether it is made from an integer or a boolean, or passes through one.
    is_whole: bool,
}

impl Builder<'_> {
    /// Hides the operands of `op` that tract may replace by a scalar.
    pub(super) fn shield_fills(
        &mut self,
        op: &dyn TypedOp,
        operands: &mut [OutletId],
    ) -> TractResult<()> {
        let foldable = match op.downcast_ref::<TypedBinOp>() {
            Some(TypedBinOp(op, _)) if op.is::<And>() || op.neutral_element() == Some(1) => 2,
            _ => usize::from(op.is::<Iff>()),
        };
        for operand in &mut operands[..foldable] {
            let mut visits = VISITS;
            if self.konst(*operand).is_none()
                && self.as_fill(*operand, &mut visits).is_some_and(|fill| fill.is_whole)
            {
                *operand = self.wire(Barrier, &[*operand])?;
            }
        }
        Ok(())
    }

    fn as_fill(&self, value: OutletId, visits: &mut usize) -> Option<Fill> {
        *visits = visits.checked_sub(1)?;
        let (node, fact) = (self.model.node(value.node), self.fact(value));
        let mut is_whole = !fact.datum_type.is_float();
        if fact.konst.is_some() {
            return fact.uniform.as_ref().map(|_| Fill { is_whole });
        }
        // A slice, or empty neighbours, may leave one input of a concatenation in its place.
        let is_concat = node.op_is::<TypedConcat>();
        if !(is_concat || is_elementwise(node) || moves_elements(node)) {
            return None;
        }
        let fills = Vec::from_iter(node.inputs.iter().map(|&input| self.as_fill(input, visits)));
        let mut filled =
            node.inputs.iter().zip(&fills).filter_map(|(&input, fill)| fill.and(Some(input)));
        let absorbing = node.op_as::<TypedBinOp>().and_then(|op| op.0.absorbing_element());
        let may_absorb = |input: OutletId| {
            let known = self.fact(input).uniform.as_ref().and_then(|x| x.cast_to_scalar().ok());
            absorbing.is_some_and(|x| known.is_none_or(|y: f64| y == x as f64))
        };
        let is_filled = match &*fills {
            _ if is_concat => filled.any(|input| self.konst(input).is_none()),
            [condition, a, b] if node.op_is::<Iff>() => condition.and(a.or(*b)).is_some(),
            _ => fills.iter().all(Option::is_some) || filled.any(may_absorb),
        };
        is_whole |= fills.iter().flatten().any(|fill| fill.is_whole);
        is_filled.then_some(Fill { is_whole })
    }
}
