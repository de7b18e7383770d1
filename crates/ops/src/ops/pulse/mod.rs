//! Streaming: how tract-pulse turns a random node into one that gives a pulse of frames per run.

mod importer;

use std::sync::Once;

use tract_pulse::fact::StreamInfo;
use tract_pulse::internal::*;
use tract_pulse::ops::OpPulsifier;
use tract_pulse_opl::ops::Delay;

use super::{Random, RandomFrom, RandomLike};
use crate::control_flow::holds_draws;
use crate::control_flow::{If, Loop};
use crate::draw::{Draw, Pulsing, Shape};

pub(super) fn register() {
    static REGISTERED: Once = Once::new();
    // It fails only if tract-pulse's table is poisoned, and then pulsing fails with that error too.
    REGISTERED.call_once(|| drop(register_each()));
}

fn register_each() -> TractResult<()> {
    OpPulsifier::register::<Random>(pulsify)?;
    OpPulsifier::register::<RandomLike>(pulsify)?;
    OpPulsifier::register::<RandomFrom>(pulsify)?;
    OpPulsifier::register::<If>(|_, node, _, _, _, _| {
        ensure!(!holds_draws(node), "{node} holds random nodes, and an If cannot be pulsed");
        Ok(None)
    })?;
    OpPulsifier::register::<Loop>(|_, node, _, _, _, _| {
        bail!("{node} is a Loop, which cannot be pulsed")
    })?;
    importer::register()
}

fn pulsify(
    _source: &TypedModel,
    node: &TypedNode,
    target: &mut PulsedModel,
    mapping: &HashMap<OutletId, OutletId>,
    symbol: &Symbol,
    pulse: &TDim,
) -> TractResult<Option<TVec<OutletId>>> {
    let draw = Draw::of(node.op()).context("not a random node")?;
    let inputs =
        node.inputs[..draw.read_input_count()].iter().map(|input| mapping[input]).collect();
    wire(draw, node, target, inputs, symbol, pulse).with_context(|| draw.to_string()).map(Some)
}

fn wire(
    draw: &Draw,
    node: &TypedNode,
    target: &mut PulsedModel,
    mut inputs: TVec<OutletId>,
    symbol: &Symbol,
    pulse: &TDim,
) -> TractResult<TVec<OutletId>> {
    let fact = &node.outputs[0].fact;
    let streaming = fact.shape.iter().position(|dim| dim.symbols().contains(symbol));
    let batch_axes = draw.addressing.batch_axes;
    let time_axis = draw.addressing.resolved_time_axis(fact.rank() - batch_axes)?;
    let Some(axis) = time_axis.map(|axis| axis + batch_axes) else {
        bail!(
            "it has no time axis, so it cannot be pulsed: set one with `transforms::set_time_axis(&mut model, Some({:?}), {})`, or when you convert the model",
            draw.stream(),
            streaming.unwrap_or(fact.rank().saturating_sub(1))
        );
    };
    let mut draw = draw.clone();
    let Some(streaming) = streaming else {
        draw.addressing.pulsing = Some(Pulsing::Held);
        return target.wire_node(&node.name, Pulsed { op: draw.into_op(), stream: None }, &inputs);
    };
    ensure!(streaming == axis, "its time axis is {axis}, but it streams along axis {streaming}");

    let delay = synchronise(&node.name, target, &mut inputs)?;
    if let Shape::Given(shape) = &mut draw.shape {
        // The frames that one more pulse of input adds, far from the signal's start.
        let after = |pulses: i64| fact.shape[axis].substitute(symbol, &(pulse.clone() * pulses));
        shape.set(axis - batch_axes, after(1025)? - after(1024)?);
    }
    draw.addressing.pulsing = Some(Pulsing::Advancing { delay });
    let stream = StreamInfo { axis, dim: fact.shape[axis].clone(), delay };
    target.wire_node(&node.name, Pulsed { op: draw.into_op(), stream: Some(stream) }, &inputs)
}

/// Delays the streaming inputs to match the latest, and returns that delay.
fn synchronise(
    name: &str,
    target: &mut PulsedModel,
    inputs: &mut [OutletId],
) -> TractResult<usize> {
    let facts = inputs
        .iter()
        .map(|input| target.outlet_fact(*input).cloned())
        .collect::<TractResult<TVec<_>>>()?;
    let latest = facts
        .iter()
        .filter_map(|fact| fact.stream.as_ref())
        .map(|stream| stream.delay)
        .max()
        .unwrap_or(0);
    for (slot, (input, fact)) in inputs.iter_mut().zip(&facts).enumerate() {
        if let Some(stream) = fact.stream.as_ref().filter(|stream| stream.delay < latest) {
            let delay = Delay::new_typed(&fact.into(), stream.axis, latest - stream.delay, 0);
            *input = target.wire_node(format!("{name}.delay-{slot}"), delay, &[*input])?[0];
        }
    }
    Ok(latest)
}

/// A random op in a pulsed model, with the axis and the delay of its output if that streams.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Pulsed {
    op: Box<dyn TypedOp>,
    stream: Option<StreamInfo>,
}

impl Op for Pulsed {
    fn name(&self) -> StaticName {
        self.op.name()
    }

    fn as_typed(&self) -> Option<&dyn TypedOp> {
        Some(&*self.op)
    }
}

impl EvalOp for Pulsed {
    not_out_of_plan!();

    fn state(&self, ctx: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        self.op.state(ctx)
    }
}

impl PulsedOp for Pulsed {
    fn to_typed(&self) -> Box<dyn TypedOp> {
        self.op.clone()
    }

    fn pulsed_output_facts(&self, inputs: &[&PulsedFact]) -> TractResult<TVec<PulsedFact>> {
        let inputs: TVec<TypedFact> = inputs.iter().map(|fact| fact.to_pulse_fact()).collect();
        let TypedFact { datum_type, shape, .. } =
            self.op.output_facts(&inputs.iter().collect::<TVec<_>>())?.remove(0);
        Ok(tvec![PulsedFact { datum_type, shape, stream: self.stream.clone() }])
    }

    as_op!();
}
