//! One invocation of a standard operation: its arguments, and the ways to wire it.

use tract_nnef::deser::CoerceFrom;
use tract_nnef::internal::*;

use super::wiring::{Arguments, invoke};
use crate::computations::Computation;
use crate::limit::check_shape;
use crate::ops::Computed;

pub(super) struct Call<'c, 'b> {
    pub(super) builder: &'c mut ModelBuilder<'b>,
    pub(super) invocation: &'c ResolvedInvocation<'c>,
    /// They are resolved once, since an expression may hold a draw.
    pub(super) arguments: Arguments,
}

impl<'c, 'b> Call<'c, 'b> {
    pub(super) fn new(
        builder: &'c mut ModelBuilder<'b>,
        invocation: &'c ResolvedInvocation<'c>,
    ) -> TractResult<Self> {
        let mut arguments = Arguments::new();
        for Parameter { id, .. } in invocation.default_params {
            let resolve = |builder: &mut ModelBuilder| invocation.named_arg_as(builder, &id.0);
            // tract lets the bounds of a slice introduce symbols.
            let value = match (invocation.get_named_arg(&id.0).as_deref(), &*id.0) {
                (Some(RValue::Literal(literal)), _) => super::wiring::literal(literal),
                (_, "begin" | "end") => builder.allowing_new_symbols(resolve),
                _ => resolve(builder),
            };
            arguments.push((id.clone(), value?));
        }
        Ok(Call { builder, invocation, arguments })
    }

    pub(super) fn name(&self) -> &'c str {
        &self.invocation.invocation.id.0
    }

    /// Whether the file was written for tract, so that an operation that tract reads has its meaning there.
    pub(super) fn is_for_tract(&self) -> bool {
        let document = &self.builder.proto_model.doc;
        document
            .extension
            .iter()
            .any(|(first, others)| first.0.starts_with("tract_") || others.contains("tract_"))
            || document
                .fragments
                .iter()
                .any(|fragment| fragment.decl.id.0 == "tract_core_properties")
    }

    pub(super) fn get<T: CoerceFrom<Value>>(&mut self, name: &str) -> TractResult<T> {
        let (_, value) = self
            .arguments
            .iter()
            .find(|(id, _)| id.0 == name)
            .with_context(|| format!("it has no {name}"))?;
        value.to(self.builder).with_context(|| format!("its {name}"))
    }

    /// A list of numbers from `least` on. None is so large that arithmetic on them could overflow.
    pub(super) fn sizes(&mut self, name: &str, least: i64) -> TractResult<Vec<usize>> {
        let numbers: TVec<i64> = self.get(name)?;
        ensure!(
            numbers.iter().all(|number| (least..1 << 31).contains(number)),
            "its {name} must hold numbers from {least} on, not {numbers:?}"
        );
        Ok(numbers.into_iter().map(|number| number as usize).collect())
    }

    /// An axis of a tensor.
    pub(super) fn axis(&mut self, name: &str, x: OutletId) -> TractResult<usize> {
        let (axis, rank) = (self.get::<i64>(name)?, self.shape(x).len());
        usize::try_from(axis)
            .ok()
            .filter(|&axis| axis < rank)
            .with_context(|| format!("a tensor of rank {rank} has no axis {axis}"))
    }

    /// Changes an argument, for [`by_tract`](Self::by_tract).
    pub(super) fn set(&mut self, name: &str, value: Value) {
        match self.arguments.iter_mut().find(|(id, _)| id.0 == name) {
            Some((_, old)) => *old = value,
            None => self.arguments.push((name.into(), value)),
        }
    }

    /// Leaves the call to tract's reader of this operation.
    pub(super) fn by_tract(&mut self, name: &str) -> TractResult<Value> {
        let (types, registries) =
            (self.invocation.dt_from_quant_file, &self.builder.framework.registries);
        invoke(self.builder, name, None, self.arguments.clone(), |builder, call| {
            let mut results = registries
                .iter()
                .filter_map(|registry| registry.deserialize(builder, call, types).transpose());
            results.next().with_context(|| format!("tract has no {name}"))?
        })
    }

    /// The same, for an operation that gives one tensor.
    pub(super) fn tensor_by_tract(&mut self, name: &str) -> TractResult<OutletId> {
        self.by_tract(name)?.to(self.builder)
    }

    /// Calls an operation on two tensors, which NNEF broadcasts from their first axes on.
    pub(super) fn binary(&mut self, name: &str, x: Value, y: Value) -> TractResult<Value> {
        let arguments = vec![("x".into(), x), ("y".into(), y)];
        invoke(self.builder, name, None, arguments, |builder, call| {
            builder.wire_invocation(call, &[])
        })
    }

    pub(super) fn fact(&self, x: OutletId) -> &TypedFact {
        &self.builder.model.nodes[x.node].outputs[x.slot].fact
    }

    pub(super) fn shape(&self, x: OutletId) -> TVec<TDim> {
        self.fact(x).shape.to_tvec()
    }

    /// A length that must be a number.
    pub(super) fn length(&self, x: OutletId, axis: usize) -> TractResult<usize> {
        let len = &self.fact(x).shape[axis];
        len.as_usize()
            .with_context(|| format!("it needs a number as the length of axis {axis}, not {len}"))
    }

    pub(super) fn wire(
        &mut self,
        op: impl Into<Box<dyn TypedOp>>,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        Ok(self.builder.wire_as_outlets(op, inputs)?[0])
    }

    pub(super) fn constant(&mut self, tensor: Tensor) -> TractResult<OutletId> {
        self.builder.add_const(tensor)
    }

    pub(super) fn reshape(
        &mut self,
        x: OutletId,
        at: usize,
        count: usize,
        to: TVec<TDim>,
    ) -> TractResult<OutletId> {
        self.wire(AxisOp::Reshape(at, self.shape(x)[at..at + count].into(), to), &[x])
    }

    /// Wires a computation, whose other inputs are these constants.
    pub(super) fn compute(
        &mut self,
        computation: Computation,
        x: OutletId,
        constants: impl IntoIterator<Item = Tensor>,
        shape: TVec<TDim>,
    ) -> TractResult<OutletId> {
        check_shape(self.fact(x).datum_type, &shape)?;
        let mut inputs = vec![x];
        for tensor in constants {
            inputs.push(self.constant(tensor)?);
        }
        self.wire(Computed { computation, shapes: tvec![shape], defines: false }, &inputs)
    }
}

/// Numbers as the value of an argument.
pub(super) fn integers(numbers: impl IntoIterator<Item = impl ToDim>) -> Value {
    Value::Array(numbers.into_iter().map(|number| Value::Dim(number.to_dim())).collect())
}
