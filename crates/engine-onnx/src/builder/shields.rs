//! Keeps values away from those of tract's simplifications that would be wrong for them.

use std::collections::HashSet;

use tract_onnx::tract_core::ops::array::TypedConcat;
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::cast::Cast;
use tract_onnx::tract_core::ops::einsum::EinSum;
use tract_onnx::tract_core::ops::logic::Iff;
use tract_onnx::tract_core::ops::math::{Add, Div, Mul, Pow, Sub};
use tract_onnx::tract_core::ops::nn::Reduce;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::arithmetic::Quotient;
use tract_random_engine::ops::{Barrier, is_elementwise, moves_elements};

use super::Builder;

/// How far a shield looks back through the graph.
const REACH: usize = 32;

/// tract compares a constant with 0 and 1 as an `f32`, whatever its type.
fn is_nearly(value: f64, target: f64) -> bool {
    value != target && value as f32 == target as f32
}

impl Builder<'_> {
    /// The number that every element of a float tensor is known to be.
    fn uniform(&self, value: OutletId) -> Option<f64> {
        let mut node = self.model.node(value.node);
        while moves_elements(node) {
            node = self.model.node(node.inputs[0].node);
        }
        let fact = if node.outputs.len() == 1 { &node.outputs[0].fact } else { self.fact(value) };
        fact.uniform.as_ref().filter(|_| fact.datum_type.is_float())?.cast_to_scalar().ok()
    }

    /// The number that every element of an integer tensor is known to be.
    pub(crate) fn uniform_whole(&self, value: OutletId) -> Option<i64> {
        let mut node = self.model.node(value.node);
        while moves_elements(node) || node.op_is::<Barrier>() {
            node = self.model.node(node.inputs[0].node);
        }
        node.outputs[0]
            .fact
            .uniform
            .as_ref()
            .filter(|_| node.outputs.len() == 1)?
            .cast_to_scalar()
            .ok()
    }

    /// Hides a constant operand that tract would take for a neutral or an absorbing element. It
    /// drops an `f64` factor of `1 + 1e-9` or addend of `1e-50`, and gives 0 for infinity times 0.
    pub(super) fn shield_constants(
        &mut self,
        op: &TypedBinOp,
        operands: &mut [OutletId],
    ) -> TractResult<()> {
        if op.0.is::<Mul>()
            && !self.datum_type(operands[0]).is_float()
            && operands.iter().all(|&operand| self.konst(operand).is_none())
        {
            // The two may turn out to be one value, and tract squares floats only.
            operands[1] = self.wire(Barrier, &[operands[1]])?;
        }
        for slot in 0..2 {
            let other = operands[1 - slot];
            let is_absorbing = |value| op.0.absorbing_element() == Some(value);
            if !self.datum_type(other).is_float()
                && self.uniform_whole(operands[slot]).is_some_and(is_absorbing)
                && !self.definers(&self.shape(other), &[]).is_empty()
            {
                // tract would expand the constant to a shape that the run has not found yet.
                operands[slot] = self.wire(Barrier, &[operands[slot]])?;
            }
        }
        for slot in 0..2 {
            let (Some(value), other) = (self.uniform(operands[slot]), operands[1 - slot]) else {
                continue;
            };
            let is_divisor = op.0.is::<Div>() && slot == 1;
            let is_misread = if op.0.is::<Add>() || op.0.is::<Sub>() {
                is_nearly(value, 0.0)
            } else if op.0.is::<Mul>() || op.0.is::<Div>() {
                let factor = if is_divisor { value.recip() } else { value };
                let merges_badly =
                    self.earlier_factors(other).any(|earlier| is_nearly(earlier * factor, 0.0));
                // A draw times 0 has always been dropped, and saved states do not list its stream.
                is_nearly(factor, 0.0)
                    || is_nearly(factor, 1.0)
                    || merges_badly
                    || factor == 0.0 && !self.is_random(other)
            } else {
                op.0.is::<Pow>() && is_nearly(value, 1.0)
            };
            if is_misread {
                operands[slot] = self.wire(Barrier, &[operands[slot]])?;
            }
        }
        Ok(())
    }

    /// The products of the constant factors before a value, which tract may merge with a later one.
    fn earlier_factors(&self, mut value: OutletId) -> impl Iterator<Item = f64> {
        let mut product = 1.0;
        let step = move || {
            let node = self.model.node(value.node);
            let Some(op) = node.op_as::<TypedBinOp>() else {
                value = *node.inputs.first().filter(|_| {
                    moves_elements(node) || node.op_is::<Reduce>() || node.op_is::<Cast>()
                })?;
                return Some(product);
            };
            let slot = node.inputs.iter().position(|&input| self.uniform(input).is_some())?;
            let constant = self.uniform(node.inputs[slot])?;
            if op.0.is::<Mul>() || op.0.is::<Div>() {
                product *= if op.0.is::<Div>() && slot == 1 { constant.recip() } else { constant };
            }
            value = node.inputs[1 - slot];
            Some(product)
        };
        std::iter::from_fn(step).take(REACH)
    }

    /// Whether a value depends on an op that tract marks as random.
    fn is_random(&self, value: OutletId) -> bool {
        let (mut pending, mut seen) = (vec![value.node], HashSet::new());
        while let Some(node) = pending.pop().map(|id| self.model.node(id)) {
            if node.op.validation() == Validation::Random {
                return true;
            }
            pending
                .extend(node.inputs.iter().map(|input| input.node).filter(|&id| seen.insert(id)));
        }
        false
    }

    /// Hides an expansion from a product that needs it. tract removes every expansion before an
    /// EinSum, which is right only along the output axes that the other operand has too.
    pub(super) fn shield_expansions(
        &mut self,
        op: &EinSum,
        operands: &mut [OutletId],
    ) -> TractResult<()> {
        // If both operands are expanded, one of them must stay so.
        let mut stays_whole = false;
        for slot in 0..operands.len().min(2) {
            let (other, rank) = (operands.get(1 - slot).copied(), self.rank(operands[slot]));
            let is_covered = |axis: usize| {
                let (Ok(axis), Some(other)) = (op.axes.axis((InOut::In(slot), axis)), other) else {
                    return false;
                };
                let is_long = |&position: &usize| !self.fact(other).shape[position].is_one();
                !axis.outputs[0].is_empty() && axis.inputs[1 - slot].iter().any(is_long)
            };
            let needed = (0..rank).map(|axis| stays_whole || !is_covered(axis)).collect();
            if self.may_be_expanded(operands[slot], needed, REACH) {
                operands[slot] = self.wire(Barrier, &[operands[slot]])?;
            } else {
                stays_whole = self.may_be_expanded(operands[slot], vec![true; rank], REACH);
            }
        }
        Ok(())
    }

    /// Hides every expansion from a Scan, since tract moves products out of its body.
    pub(super) fn shield_from_scan(&mut self, operands: &mut [OutletId]) -> TractResult<()> {
        for operand in operands {
            if self.konst(*operand).is_none()
                && self.may_be_expanded(*operand, vec![true; self.rank(*operand)], REACH)
            {
                *operand = self.wire(Barrier, &[*operand])?;
            }
        }
        Ok(())
    }

    /// Whether simplification may leave `value` as an expansion along one of the flagged axes.
    fn may_be_expanded(&self, value: OutletId, flagged: Vec<bool>, reach: usize) -> bool {
        let node = self.model.node(value.node);
        // A slice, or empty neighbours, may leave one input of a concatenation in its place.
        let is_concat = node.op_is::<TypedConcat>();
        let passes_through = moves_elements(node) || is_elementwise(node) || is_concat;
        if !passes_through || reach == 0 {
            return passes_through;
        }
        let shape = &self.fact(value).shape;
        let is_constant = |input: &OutletId| self.fact(*input).uniform.is_some();
        if node.op_is::<TypedBinOp>() && !node.inputs.iter().any(is_constant)
            || node.op_is::<Iff>() && !is_constant(&node.inputs[0])
        {
            return false;
        }
        let variable = |input: &&OutletId| node.inputs.len() == 1 || self.konst(**input).is_none();
        node.inputs.iter().filter(variable).any(|&input| {
            let from = &self.fact(input).shape;
            let inner: Vec<bool> = match node.op_as::<AxisOp>() {
                Some(op) => {
                    let merged = (0..shape.len())
                        .any(|axis| flagged[axis] && op.recip().transform_axis(axis).is_none());
                    (0..from.len())
                        .map(|axis| op.transform_axis(axis).map_or(merged, |axis| flagged[axis]))
                        .collect()
                }
                None => flagged[shape.len() - from.len()..].into(),
            };
            let grows = |axis: usize| {
                flagged[axis]
                    && !shape[axis].is_one()
                    && (axis + from.len())
                        .checked_sub(shape.len())
                        .is_none_or(|axis| from[axis].is_one())
            };
            !node.op_is::<AxisOp>() && !is_concat && (0..shape.len()).any(grows)
                || self.may_be_expanded(
                    input,
                    inner,
                    reach / node.inputs.len().min(2) - usize::from(node.inputs.len() == 1),
                )
        })
    }

    /// Makes the divisions behind a value true ones, before an op such as Floor shows their rounding.
    pub(crate) fn divide_exactly(&mut self, value: OutletId) {
        let (mut pending, mut budget) = (std::collections::VecDeque::from([value]), REACH);
        while let Some(value) = pending.pop_front().filter(|_| budget > 0) {
            let node = self.model.node(value.node);
            if !self.datum_type(value).is_float() || !(is_elementwise(node) || moves_elements(node))
            {
                continue;
            }
            budget -= 1;
            pending.extend(&node.inputs);
            let is_power_of_two = |divisor: f64| divisor.to_bits() << 12 == 0;
            if node.op_as::<TypedBinOp>().is_some_and(|op| op.0.is::<Div>())
                && !self.uniform(node.inputs[1]).is_some_and(is_power_of_two)
            {
                self.model.node_mut(value.node).op = Box::new(TypedBinOp(Box::new(Quotient), None));
            }
        }
    }
}
