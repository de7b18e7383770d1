//! The guard around a recurrent op.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::scan::{self, OptScan};

/// An optimised recurrent op that starts anew when the shape of its initial state changes, and that
/// gives the state it starts from when there are no steps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guarded(pub Box<dyn TypedOp>);

impl Op for Guarded {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    fn info(&self) -> TractResult<Vec<String>> {
        self.0.info()
    }

    fn mints_runtime_symbols(&self) -> bool {
        self.0.mints_runtime_symbols()
    }

    fn required_bound_symbols(&self, inputs: &[&TypedFact]) -> TVec<Symbol> {
        self.0.required_bound_symbols(inputs)
    }

    op_as_typed_op!();
}

impl EvalOp for Guarded {
    not_out_of_plan!();

    fn state(&self, ctx: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        Ok(self
            .0
            .state(ctx)?
            .map(|inner| Box::new(GuardState { inner, shapes: None, last: None }) as _))
    }
}

impl TypedOp for Guarded {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        self.0.output_facts(inputs)
    }

    as_op!();
}

/// The state of a [`Guarded`] op.
#[derive(Debug, Clone)]
pub struct GuardState {
    /// The state of tract's op.
    pub inner: Box<dyn OpState>,
    /// The shapes of the initial states in the previous evaluation.
    shapes: Option<TVec<TVec<usize>>>,
    /// The final states that are carried, by output slot.
    last: Option<TVec<(usize, TValue)>>,
}

impl GuardState {
    /// Forgets the carried state. A Scan keeps its body's session, where random ops count their draws.
    fn restart(&mut self, ctx: &EvalContext, op: &dyn TypedOp) -> TractResult<()> {
        let mut fresh = op.state(ctx)?.context("a recurrent op has no state")?;
        if let (Some(old), Some(new)) =
            (self.inner.downcast_mut::<scan::State>(), fresh.downcast_mut::<scan::State>())
        {
            std::mem::swap(&mut old.model_state, &mut new.model_state);
        }
        (self.inner, self.last) = (fresh, None);
        Ok(())
    }
}

impl OpState for GuardState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let Guarded(op) = op.downcast_ref().context("a guard's state belongs to another op")?;
        let scan = op.downcast_ref::<OptScan>();
        let is_state = |slot: &usize| {
            scan.map_or(slot + 1 == inputs.len(), |scan| scan.input_mapping[*slot].is_state())
        };
        let initial: Vec<&TValue> =
            (0..inputs.len()).filter(is_state).map(|slot| &inputs[slot]).collect();
        let shapes: TVec<TVec<usize>> = initial.iter().map(|state| state.shape().into()).collect();
        if self.shapes.as_ref().is_some_and(|before| *before != shapes) {
            self.restart(ctx, &**op)?;
        }
        self.shapes = Some(shapes);
        let Some(scan) = scan else { return self.inner.eval(ctx, op.as_op(), inputs) };

        let finals = || {
            scan.output_mapping
                .iter()
                .filter(|output| output.state)
                .map(|output| output.last_value_slot)
        };
        let is_empty = |(slot, input): (usize, &scan::InputMapping)| {
            input.as_scan().is_some_and(|info| inputs[slot].shape()[info.axis] == 0)
        };
        let unchanged = scan.input_mapping.iter().enumerate().any(is_empty).then(|| {
            let given = || {
                finals()
                    .zip(initial)
                    .filter_map(|(slot, state)| Some((slot?, state.clone())))
                    .collect()
            };
            self.last.clone().unwrap_or_else(given)
        });
        let mut outputs = self.inner.eval(ctx, op.as_op(), inputs)?;
        for (slot, state) in unchanged.into_iter().flatten() {
            outputs[slot] = state;
        }
        if !scan.reset_every_turn {
            self.last =
                Some(finals().flatten().map(|slot| (slot, outputs[slot].clone())).collect());
        }
        Ok(outputs)
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        self.inner.reset_lanes(lanes)
    }
}
