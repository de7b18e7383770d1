//! Scan: tract's op, which it can optimise and pulse, where that is right, and else a Loop.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_core::ops::scan::{InputMapping, OutputMapping, Scan, ScanInfo};
use tract_onnx::tract_hir::internal::tract_itertools::Itertools;
use tract_onnx::tract_hir::internal::*;
use tract_random::control_flow::{carry_nothing, mark_scanned, mentioned_symbols};
use tract_random_engine::errors::guarded;
use tract_random_engine::guards::GuardRequest;
use tract_random_engine::kernels::resolve_axis;
use tract_random_engine::recurrence::depends_on_values;
use tract_random_engine::trial::declutter_within;
use tract_random_engine_onnx::{Builder, Converted, Graph, Lowering, advised, lowered};

use super::carried::{Start, Varying, wire_loop};
use super::{Named, subgraph};

/// How a scanned input or output is walked.
#[derive(Debug, Clone, Copy)]
struct Walk {
    axis: i64,
    is_backward: bool,
}

impl Walk {
    fn parse(node: &NodeProto, side: &str, count: usize) -> TractResult<Vec<Walk>> {
        let [axes, directions] = ["axes", "directions"].map(|kind| {
            let name = format!("scan_{side}_{kind}");
            let numbers = node.get_attr_opt_vec::<i64>(&name)?.unwrap_or_else(|| vec![0; count]);
            ensure!(numbers.len() == count, "{name} must hold {count} numbers");
            Ok(numbers)
        });
        Ok(axes?
            .into_iter()
            .zip(directions?)
            .map(|(axis, direction)| Walk { axis, is_backward: direction != 0 })
            .collect())
    }

    /// tract's form of it, for a whole tensor of this rank.
    fn info(self, rank: usize) -> TractResult<ScanInfo> {
        Ok(ScanInfo {
            axis: resolve_axis(self.axis, rank)?,
            chunk: if self.is_backward { -1 } else { 1 },
        })
    }
}

#[derive(Debug)]
struct OnnxScan {
    /// It takes the states, and one slice of each scanned input.
    graph: Graph,
    states: usize,
    inputs: Vec<Walk>,
    outputs: Vec<Walk>,
    named: Named,
    varying: Varying,
}

/// A Scan's typed inputs.
struct Operands<'a> {
    initial: &'a [OutletId],
    scanned: Vec<(OutletId, ScanInfo)>,
    captures: &'a [OutletId],
    steps: TDim,
}

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    if ctx.onnx_operator_set_version == 8 {
        return Err(advised(
            "the Scan of opset 8 has a batch axis of its own",
            "Export the model with opset 9 or later",
        ));
    }
    let (graph, scanned) =
        (subgraph(ctx, node, "body")?, node.get_attr::<usize>("num_scan_inputs")?);
    let given = node.input.iter().filter(|name| !name.is_empty()).count();
    ensure!((1..=given).contains(&scanned), "num_scan_inputs must be from 1 to its {given} inputs");
    let states = given - scanned;
    ensure!(
        graph.inputs().len() == given && graph.outputs().len() >= states,
        "its body must take {given} inputs, and give its {states} states"
    );
    let closures = graph.captures().into();
    let op = OnnxScan {
        states,
        inputs: Walk::parse(node, "input", scanned)?,
        outputs: Walk::parse(node, "output", graph.outputs().len() - states)?,
        named: Named::outputs(node, graph.outputs().len())?,
        varying: Varying::default(),
        graph,
    };
    Ok((lowered(ctx, node, op), closures))
}

impl Lowering for OnnxScan {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let (initial, rest) = inputs.split_at(self.states);
        let (scanned, captures) = rest.split_at(self.inputs.len());
        let scanned = scanned
            .iter()
            .zip(&self.inputs)
            .map(|(&value, walk)| Ok((value, walk.info(b.rank(value))?)));
        let mut scanned = scanned.collect::<TractResult<Vec<_>>>()?;
        let steps = b.agree(scanned.iter_mut().map(|(value, info)| (value, info.axis)))?;
        let operands = Operands { initial, scanned, captures, steps };
        let outputs = match self.as_stock(b, &operands)? {
            Some(outputs) => outputs,
            None => self.as_loop(b, &operands)?,
        };
        Ok(self.named.select(outputs))
    }
}

impl OnnxScan {
    fn as_stock(
        &self,
        b: &mut Builder,
        operands: &Operands,
    ) -> TractResult<Option<TVec<OutletId>>> {
        let Operands { initial, scanned, captures, .. } = operands;
        rule_if!(initial.iter().chain(*captures).all(|&value| b.items(value).is_none()));
        let mut facts: Vec<_> =
            initial.iter().map(|&state| b.fact(state).without_value()).collect();
        for (value, info) in scanned {
            let mut slice = b.fact(*value).without_value();
            slice.shape.set(info.axis, 1.into());
            facts.push(slice);
        }
        let state = |slot| OutputMapping {
            state: true,
            last_value_slot: Some(slot),
            ..OutputMapping::default()
        };
        let mut output_mapping: Vec<_> = (0..self.states).map(state).collect();
        let body = b.body(&facts, captures, |inner, mut own, captured| {
            for (slice, (_, info)) in own[self.states..].iter_mut().zip(scanned) {
                *slice = inner.squeeze(*slice, &[info.axis])?;
            }
            let mut outputs = self.graph.wire(inner.model, "", &[own, captured].concat())?;
            for (row, walk) in outputs[self.states..].iter_mut().zip(&self.outputs) {
                let info = walk.info(inner.rank(*row) + 1)?;
                *row = inner.unsqueeze(*row, &[info.axis])?;
                output_mapping.push(OutputMapping {
                    scan: Some((output_mapping.len(), info)),
                    ..OutputMapping::default()
                });
            }
            Ok(outputs)
        })?;
        let inputs: Vec<_> = initial
            .iter()
            .chain(scanned.iter().map(|(value, _)| value))
            .chain(&body.captured)
            .copied()
            .collect();
        let mut input_mapping = vec![InputMapping::State; self.states];
        input_mapping.extend(scanned.iter().map(|(_, info)| InputMapping::Scan(*info)));
        input_mapping.resize(inputs.len(), InputMapping::Full);
        let mut body = body.finish()?;
        carry_nothing(&mut body.nodes);
        mark_scanned(&mut body)?;
        let decluttered = body.clone().into_decluttered()?;
        rule_if!(suits_stock(&decluttered, &input_mapping)? && keeps_states(&body, self.states)?);
        // Where a panic cannot be caught, as in wasm, the trial below must not meet one.
        rule_if!(cfg!(panic = "unwind") || !reads_a_value_twice(&decluttered));

        let op = Scan::new(body, input_mapping, output_mapping, 0)?;
        rule_if!(guarded(|| try_optimising(b, &op, &inputs)).is_ok());
        // tract would hand a move of axes from one Scan to the other and back, for ever.
        let mut earlier = b.model.nodes.iter().filter_map(|node| node.op_as::<Scan>());
        rule_if!(!(moves_axes(&op) && earlier.any(moves_axes)));

        let first_new = b.model.nodes.len();
        let mut outputs = b.wire_all(op, &inputs)?;
        b.follow_initial_states(first_new, &mut outputs)?;
        Ok(Some(outputs))
    }

    fn as_loop(&self, b: &mut Builder, operands: &Operands) -> TractResult<TVec<OutletId>> {
        let Operands { initial, scanned, captures, steps } = operands;
        let ordered =
            scanned.iter().map(
                |&(value, info)| if info.chunk < 0 { b.flip(value, info.axis) } else { Ok(value) },
            );
        let captures = [&ordered.collect::<TractResult<Vec<_>>>()?, *captures].concat();
        let start = Start {
            trip_count: Some(b.dim_as(steps, DatumType::I64)?),
            condition: b.constant(tensor0(true))?,
            initial,
            captures: &captures,
            may_gain_axes: &|_| false,
            carries_over: !initial.is_empty()
                && !initial.iter().any(|&state| depends_on_values(b.model, state)),
        };
        let mut outputs =
            wire_loop(b, &start, &self.varying, |inner, iteration, states, views| {
                let mut given = [states, views].concat();
                for (value, (_, info)) in given[self.states..].iter_mut().zip(scanned) {
                    *value = inner.gather(*value, iteration, info.axis)?;
                }
                let mut outputs = self.graph.wire(inner.model, "", &given)?;
                outputs.insert(0, inner.constant(tensor0(true))?);
                Ok(outputs)
            })?;
        for (stacked, walk) in outputs[self.states..].iter_mut().zip(&self.outputs) {
            let ordered = if walk.is_backward { b.flip(*stacked, 0)? } else { *stacked };
            *stacked = b.move_axis(ordered, 0, walk.info(b.rank(ordered))?.axis)?;
        }
        Ok(outputs)
    }
}

/// Declutters the Scan alone. For some bodies tract fails at that, moves two axes back and forth, or
/// leaves an output with one step.
fn try_optimising(b: &Builder, op: &Scan, inputs: &[OutletId]) -> TractResult<()> {
    const CHANGES_PER_NODE: usize = 20;
    let mut alone =
        b.body(&[], inputs, |inner, _, views| inner.wire_all(op.clone(), &views))?.finish()?;
    let ones = |model: &TypedModel| -> TractResult<Vec<Vec<bool>>> {
        let of = |&output| Ok(model.outlet_fact(output)?.shape.iter().map(TDim::is_one).collect());
        model.outputs.iter().map(of).collect()
    };
    let before = ones(&alone)?;
    declutter_within(&mut alone, CHANGES_PER_NODE * op.body.nodes.len())?;
    ensure!(ones(&alone)? == before, "an output has lost its steps");
    Ok(())
}

/// Whether a Scan transposes something, in its body or by walking along different axes.
fn moves_axes(op: &Scan) -> bool {
    let inputs = op.input_mapping.iter().filter_map(|input| Some(input.as_scan()?.axis));
    let outputs = op.output_mapping.iter().filter_map(|output| Some(output.scan?.1.axis));
    !inputs.chain(outputs).all_equal()
        || op.body.nodes.iter().any(|node| matches!(node.op_as(), Some(AxisOp::Move(..))))
}

/// tract panics when it moves a node such as `x + x` out of the body.
fn reads_a_value_twice(body: &TypedModel) -> bool {
    body.nodes.iter().any(|node| !node.inputs.iter().all_unique())
}

/// Whether each state leaves the body with exactly the fact that it came with.
fn keeps_states(body: &TypedModel, states: usize) -> TractResult<bool> {
    (0..states)
        .try_fold(true, |kept, slot| Ok(kept && body.input_fact(slot)? == body.output_fact(slot)?))
}

/// Whether tract's Scan runs this decluttered body rightly. It drops any input that the body does
/// not read, even a state, or the only scanned input, which gives the number of steps. It also keeps
/// a symbol's first value for all steps.
fn suits_stock(body: &TypedModel, inputs: &[InputMapping]) -> TractResult<bool> {
    let is_read = |slot: usize| !body.outlet_successors(body.inputs[slot]).is_empty();
    let slots = |kind: fn(&InputMapping) -> bool| {
        (0..inputs.len()).filter(move |&slot| kind(&inputs[slot]))
    };
    let is_given = |symbol: &Symbol| {
        (0..inputs.len())
            .filter(|&slot| is_read(slot))
            .any(|slot| body.input_fact(slot).is_ok_and(|fact| fact.shape.contains(&symbol.into())))
    };
    let is_own = |(slot, output): (usize, &OutletId)| {
        !body.inputs.contains(output) && !body.outputs[..slot].contains(output)
    };
    let states = slots(InputMapping::is_state).count();
    Ok(slots(InputMapping::is_state).all(is_read)
        && slots(InputMapping::is_scan).any(is_read)
        && body.outputs.iter().enumerate().take(states).all(is_own)
        && keeps_states(body, states)?
        && mentioned_symbols(body).iter().all(is_given)
        && !body.nodes.iter().any(|node| node.op_is::<GuardRequest>()))
}
