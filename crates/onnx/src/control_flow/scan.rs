//! Scan: tract's op, which it can pulse, where the shapes stay the same, and else a Loop.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_core::ops::scan::{InputMapping, OutputMapping, Scan, ScanInfo};

use tract_onnx::tract_hir::internal::*;
use tract_random::internal::{carry_nothing, mark_scanned};

use tract_random_engine::recurrence::depends_on_values;
use tract_random_engine::tensors::resolve_axis;

use tract_random_engine_onnx::{
    Builder, Converted, Graph, Lowering, advised, lowered, refuse_unread,
};

use super::carried::{Start, Varying, wire_loop};
use super::{Named, outer_dims, subgraph};

const ATTRIBUTES: [&str; 6] = [
    "body",
    "num_scan_inputs",
    "scan_input_axes",
    "scan_input_directions",
    "scan_output_axes",
    "scan_output_directions",
];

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
    refuse_unread(node, |name| ATTRIBUTES.contains(&name))?;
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
        let is_outer = outer_dims(b);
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
        rule_if!(is_steady(&body, self.states, is_outer)?);
        let mut op = Scan::new(body, input_mapping, output_mapping, 0)?;
        op.reset_every_turn = initial.iter().any(|&state| depends_on_values(b.model, state));
        b.wire_all(op, &inputs).map(Some)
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

/// Whether each state leaves the body with the fact that it came with, as a value of its own, which
/// NNEF needs. The other outputs must keep their shapes from step to step.
fn is_steady(
    body: &TypedModel,
    states: usize,
    is_outer: impl Fn(&TDim) -> bool,
) -> TractResult<bool> {
    for (slot, output) in body.outputs.iter().enumerate() {
        let fact = body.outlet_fact(*output)?;
        let is_own = !body.inputs.contains(output) && !body.outputs[..slot].contains(output);
        let is_kept = slot >= states || body.input_fact(slot)? == fact;
        if !(is_own && is_kept && fact.konst.is_none() && fact.shape.iter().all(&is_outer)) {
            return Ok(false);
        }
    }
    Ok(true)
}
