//! Mends tract's recurrent ops once its optimiser is done with them, which it would not be if they
//! were wrapped from the start.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::gru_seq::GruSeq;
use tract_nnef::tract_core::ops::scan::{self, OptScan, Scan};

/// Gives its input. When the model is optimised, it wraps each recurrent op of its graph in a
/// [`Guarded`], and disappears.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GuardRequest;

impl Op for GuardRequest {
    fn name(&self) -> StaticName {
        "GuardRequest".into()
    }

    op_as_typed_op!();
}

impl EvalOp for GuardRequest {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(inputs)
    }
}

impl TypedOp for GuardRequest {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let [input] = inputs else { bail!("it takes one input") };
        Ok(tvec![input.without_value()])
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        AxesMapping::natural(inputs, outputs)
    }

    fn change_axes(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        _: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        Ok(Some(AxisChangeConsequence::new(model, node, None, change)))
    }

    fn codegen(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        let is_recurrent = |other: &&TypedNode| {
            other.op_is::<Scan>() || other.op_is::<OptScan>() || other.op_is::<GruSeq>()
        };
        let Some(next) =
            model.eval_order()?.into_iter().map(|id| model.node(id)).find(is_recurrent)
        else {
            return TypedModelPatch::shunt_one_op(model, node);
        };
        match next.op.codegen(model, next)? {
            Some(own) => Ok(Some(own)),
            None => TypedModelPatch::replace_single_op(
                model,
                next,
                &next.inputs,
                Guarded(next.op.clone()),
            )
            .map(Some),
        }
    }

    as_op!();
}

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
