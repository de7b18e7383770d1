//! Loop.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine_onnx::{
    Builder, Converted, Graph, Lowering, declared_rank, lowered, refuse_unread,
};

use super::carried::{Start, Varying, wire_loop};
use super::{Named, scalar, subgraph};

/// Ops that read only their operands' elements, after broadcasting them.
const BROADCASTING: [&str; 11] =
    ["Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "And", "Or", "Where"];

#[derive(Debug)]
struct OnnxLoop {
    /// It takes the iteration, the condition and the carried values.
    graph: Graph,
    has_trip_count: bool,
    has_condition: bool,
    /// The ranks that the body declares for the iteration and the condition.
    ranks: [Option<usize>; 2],
    named: Named,
    varying: Varying,
}

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    refuse_unread(node, |name| name == "body")?;
    let (graph, carried) = (subgraph(ctx, node, "body")?, node.input.get(2..).unwrap_or_default());
    ensure!(carried.iter().all(|name| !name.is_empty()), "a carried value has no initial value");
    ensure!(
        graph.inputs().len() == 2 + carried.len() && graph.outputs().len() > carried.len(),
        "its body must take the iteration, the condition and {} carried values, and give all but the first",
        carried.len()
    );
    let [has_trip_count, has_condition] =
        [0, 1].map(|slot| node.input.get(slot).is_some_and(|name| !name.is_empty()));
    let body: &GraphProto = node.get_attr("body")?;
    let ranks = [0, 1].map(|slot| body.input.get(slot).and_then(declared_rank));
    let (closures, named) =
        (graph.captures().into(), Named::outputs(node, graph.outputs().len() - 1)?);
    Ok((
        lowered(
            ctx,
            node,
            OnnxLoop {
                graph,
                has_trip_count,
                has_condition,
                ranks,
                named,
                varying: Varying::default(),
            },
        ),
        closures,
    ))
}

impl Lowering for OnnxLoop {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        // tract's own converters give integers as symbolic dimensions.
        let as_data = |&input: &OutletId| {
            if b.datum_type(input).is_tdim() { b.cast(input, DatumType::I64) } else { Ok(input) }
        };
        let mut inputs = inputs.iter().map(as_data).collect::<TractResult<Vec<_>>>()?;
        let trip_count = self
            .has_trip_count
            .then(|| scalar(b, inputs.remove(0), DatumType::I64, "trip count"))
            .transpose()?;
        let condition =
            if self.has_condition { inputs.remove(0) } else { b.constant(tensor0(true))? };
        // The body runs only while the condition holds.
        let holds = tensor0(true)
            .broadcast_into_rank(self.ranks[1].unwrap_or(b.rank(condition)))?
            .into_arc_tensor();
        let condition = scalar(b, condition, DatumType::Bool, "condition")?;

        // tf2onnx carries weights and shapes too. As captures they stay constant.
        let carried = self.graph.inputs().len() - 2;
        let (changing, captured): (Vec<usize>, Vec<usize>) = (0..inputs.len())
            .partition(|&slot| slot < carried && !self.graph.passes_on(2 + slot, 1 + slot));
        let [initial, captures] = [&changing, &captured]
            .map(|slots| Vec::from_iter(slots.iter().map(|&slot| inputs[slot])));
        let may_gain_axes = |index: usize| {
            self.graph.readers(2 + changing[index]).all(|op| BROADCASTING.contains(&op))
        };
        let start = Start {
            trip_count,
            condition,
            initial: &initial,
            captures: &captures,
            may_gain_axes: &may_gain_axes,
            carries_over: false,
        };
        let results = wire_loop(b, &start, &self.varying, |inner, iteration, values, views| {
            let iteration = inner.with_rank(iteration, self.ranks[0].unwrap_or(0))?;
            let mut given = vec![iteration; 2 + inputs.len()];
            given[1] = inner.constant(holds.clone())?;
            for (slot, &value) in changing.iter().zip(values).chain(captured.iter().zip(views)) {
                given[2 + slot] = value;
            }
            let outputs = self.graph.wire(inner.model, "", &given)?;
            let goes_on = scalar(inner, outputs[0], DatumType::Bool, "condition")?;
            Ok([goes_on]
                .into_iter()
                .chain(changing.iter().map(|slot| outputs[1 + slot]))
                .chain(outputs[1 + carried..].iter().copied())
                .collect())
        })?;

        inputs.truncate(carried);
        changing.iter().zip(&results).for_each(|(&slot, &result)| inputs[slot] = result);
        Ok(self.named.select(inputs.into_iter().chain(results[changing.len()..].iter().copied())))
    }
}
