//! Pulsifiers for the seals and the checks that our importer adds, which tract-pulse does not know.

use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_pulse::internal::*;
use tract_pulse::ops::OpPulsifier;
use tract_random_engine::dims::{are_equal, for_long_axes};
use tract_random_engine::ops::Fit;
use tract_random_engine::sealed::{Sealed, seal};

type Mapping = HashMap<OutletId, OutletId>;
type Pulsified = TractResult<Option<TVec<OutletId>>>;

pub(super) fn register() -> TractResult<()> {
    OpPulsifier::register::<Fit>(fit)?;
    OpPulsifier::register::<Sealed>(sealed)
}

/// A streamed signal is assumed to be so long that every `min` and `max` in a length is decided. Two
/// lengths that are then equal need no check.
fn fit(
    source: &TypedModel,
    node: &TypedNode,
    _: &mut PulsedModel,
    mapping: &Mapping,
    _: &Symbol,
    _: &TDim,
) -> Pulsified {
    let (given, wanted) = (&source.outlet_fact(node.inputs[0])?.shape, &node.outputs[0].fact.shape);
    rule_if!(
        given
            .iter()
            .zip(wanted.iter())
            .all(|(given, wanted)| are_equal(&for_long_axes(given), &for_long_axes(wanted)))
    );
    Ok(Some(tvec![mapping[&node.inputs[0]]]))
}

/// Hands tract the op inside a seal, and seals what tract makes of it.
fn sealed(
    source: &TypedModel,
    node: &TypedNode,
    target: &mut PulsedModel,
    mapping: &Mapping,
    symbol: &Symbol,
    pulse: &TDim,
) -> Pulsified {
    rule_if_some!(op = node.op_as::<Sealed>());
    let op = op.unsealed(&source.node_input_facts(node.id)?)?;
    let (mut unsealed, first_new) = (TypedNode { op, ..node.clone() }, target.nodes.len());
    if let Some(op) = unsealed.op_as_mut::<Slice>()
        && [&op.start, &op.end].iter().any(|bound| bound.symbols().contains(symbol))
    {
        (op.start, op.end) = (for_long_axes(&op.start), for_long_axes(&op.end));
        let (axis, len) = (op.axis, op.end.clone() - &op.start);
        unsealed.outputs[0].fact.shape.set(axis, len);
    }
    let slots =
        unsealed.op_as_mut::<Scan>().map(|op| for_streaming(op, source, node)).transpose()?;
    rule_if_some!(mut outputs = OpPulsifier::pulsify(source, &unsealed, target, mapping, symbol, pulse)?);
    for id in first_new..target.nodes.len() {
        let inputs =
            target.node_input_facts(id)?.into_iter().map(TypedFact::from).collect::<Vec<_>>();
        let pulsed = target.node(id).op.clone();
        let typed = seal(pulsed.to_typed(), &Vec::from_iter(&inputs));
        target.node_mut(id).op = Box::new(Resealed { pulsed, typed });
    }
    if let Some(slots) = slots {
        outputs = slots.into_iter().map(|slot| outputs[slot]).collect();
    }
    Ok(Some(outputs))
}

/// Makes a Scan carry its state from pulse to pulse, and drops its last values, which a stream does
/// not have. Gives the new slot of each output. One that is dropped is never read.
fn for_streaming(op: &mut Scan, source: &TypedModel, node: &TypedNode) -> TractResult<Vec<usize>> {
    op.reset_every_turn = false;
    let (mut slots, mut count) = (vec![0; node.outputs.len()], 0);
    for mapping in &mut op.output_mapping {
        if let Some(last) = mapping.last_value_slot.take().map(|slot| OutletId::new(node.id, slot))
        {
            ensure!(
                source.outlet_successors(last).is_empty() && !source.outputs.contains(&last),
                "the last state of {node} is read, and a stream has no last step"
            );
        }
        if let Some((slot, _)) = &mut mapping.scan {
            (slots[*slot], *slot, count) = (count, count, count + 1);
        }
    }
    ensure!(count > 0, "{node} gives nothing for each step, so it cannot be pulsed");
    Ok(slots)
}

/// An op that tract has pulsed, and which is sealed again in the typed model.
#[derive(Debug, Clone)]
struct Resealed {
    pulsed: Box<dyn PulsedOp>,
    typed: Box<dyn TypedOp>,
}

impl PartialEq for Resealed {
    fn eq(&self, other: &Self) -> bool {
        *self.typed == *other.typed
    }
}

impl Eq for Resealed {}

impl Op for Resealed {
    fn name(&self) -> StaticName {
        self.pulsed.name()
    }

    fn as_typed(&self) -> Option<&dyn TypedOp> {
        Some(&*self.typed)
    }
}

impl EvalOp for Resealed {
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        self.typed.eval(ctx, inputs)
    }

    fn state(&self, ctx: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        self.typed.state(ctx)
    }
}

impl PulsedOp for Resealed {
    fn to_typed(&self) -> Box<dyn TypedOp> {
        self.typed.clone()
    }

    fn pulsed_output_facts(&self, inputs: &[&PulsedFact]) -> TractResult<TVec<PulsedFact>> {
        self.pulsed.pulsed_output_facts(inputs)
    }

    as_op!();
}
