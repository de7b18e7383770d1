//! If, with branches of any shapes.

use std::collections::HashSet;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random::internal::{Branch, If, carry_nothing};
use tract_random_engine::ops::{Assume, Dims, Fitting, Items};
use tract_random_engine::recurrence::depends_on_values;
use tract_random_engine_onnx::{
    Body, Builder, Converted, Graph, Lowering, advised, input_symbols, lowered, refuse_unread,
};

use super::{Named, constant_flag, outer_dims, scalar};

#[derive(Debug)]
struct OnnxIf {
    /// The branch for true, and the one for false.
    graphs: [Graph; 2],
    named: Named,
}

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    ensure!(
        node.input.len() == 1 && !node.input[0].is_empty(),
        "it takes one input, its condition"
    );
    refuse_unread(node, |name| matches!(name, "then_branch" | "else_branch"))?;
    let graphs =
        Graph::parse_all(ctx, [node.get_attr("then_branch")?, node.get_attr("else_branch")?])?;
    let [count, other] = graphs.each_ref().map(|graph| graph.outputs().len());
    ensure!(count == other, "its branches give {count} and {other} outputs");
    let closures = graphs.iter().flat_map(Graph::captures).cloned().collect();
    Ok((lowered(ctx, node, OnnxIf { graphs, named: Named::outputs(node, count)? }), closures))
}

impl Lowering for OnnxIf {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let condition = scalar(b, inputs[0], DatumType::Bool, "condition")?;
        let captures: [_; 2] = inputs[1..].split_at(self.graphs[0].captures().len()).into();
        if let Some(holds) = constant_flag(b, condition) {
            return self.inline(b, usize::from(!holds), captures);
        }
        let is_outer = outer_dims(b);
        let [then_body, else_body] = [0, 1].map(|side| {
            b.body(&[], captures[side], |inner, _, captured| {
                Ok(self.named.select(self.graphs[side].wire(inner.model, "", &captured)?))
            })
        });
        let mut bodies = [then_body?, else_body?];
        let ranks = bodies.each_ref().map(|body| {
            body.model
                .outputs
                .iter()
                .map(|output| body.model.node(output.node).outputs[output.slot].fact.rank())
                .collect::<Vec<_>>()
        });
        if ranks[0] != ranks[1] {
            return self.choose(b, condition, ranks, captures);
        }

        let items = (0..ranks[0].len())
            .map(|slot| reconcile(b, &mut bodies, slot))
            .collect::<TractResult<Vec<_>>>()?;
        let mut inputs = tvec![condition];
        let [then_branch, else_branch] = bodies.map(|body| {
            let slots = (inputs.len()..).take(body.captured.len()).collect();
            inputs.extend(body.captured.iter().copied());
            body.finish().map(|body| Branch { body, inputs: slots })
        });
        let outputs = b.wire_unsealed(If::new(then_branch?, else_branch?), &inputs)?;
        outputs
            .into_iter()
            .zip(items)
            .map(|(output, items)| {
                b.with_items(output, items.map(|items| items.retaining(&is_outer)))
            })
            .collect()
    }
}

impl OnnxIf {
    /// Wires one branch into the outer graph.
    fn inline(
        &self,
        b: &mut Builder,
        side: usize,
        captures: [&[OutletId]; 2],
    ) -> TractResult<TVec<OutletId>> {
        let (first_new, prefix) = (b.model.nodes.len(), format!("{}.", b.name()));
        let outputs = self.graphs[side].wire(b.model, &prefix, captures[side])?;
        carry_nothing(&mut b.model.nodes[first_new..]);
        Ok(self.named.select(outputs))
    }

    /// Decides between branches whose ranks differ, and has each run check the decision.
    ///
    /// This is how PyTorch writes `squeeze`. An axis that the user declared dynamic is taken to
    /// stay, and a computed one to have the length 1 that the model's author expected.
    fn choose(
        &self,
        b: &mut Builder,
        condition: OutletId,
        ranks: [Vec<usize>; 2],
        captures: [&[OutletId]; 2],
    ) -> TractResult<TVec<OutletId>> {
        if depends_on_values(b.model, condition) {
            let cause = format!(
                "its branches give the ranks {:?} and {:?}, and its condition depends on values",
                ranks[0], ranks[1]
            );
            return Err(advised(cause, "Make both branches give tensors of one rank"));
        }
        let lower = usize::from(ranks[1] < ranks[0]);
        let side = if tests_input_dims(b.model, condition) { 1 - lower } else { lower };
        let holds = if side == 0 {
            condition
        } else {
            b.wire(tract_onnx::tract_core::ops::logic::not(), &[condition])?
        };
        // The check comes first, since the branch itself would fail less clearly.
        let mut checked = captures[side].to_vec();
        for value in checked.iter_mut() {
            if b.known(*value).is_none_or(|known| known.iter().all(Option::is_none))
                && b.items(*value).is_none()
                && b.konst(*value).is_none()
            {
                *value = b.wire(Assume, &[*value, holds])?;
            }
        }
        let outputs = self.inline(b, side, [&checked; 2])?;
        outputs
            .into_iter()
            .map(|output| {
                b.wire(Assume, &[output, holds])
                    .and_then(|checked| b.with_items(checked, b.items(output)))
            })
            .collect()
    }
}

/// Whether a condition reads no dimension but those of the model's inputs, as they are.
fn tests_input_dims(model: &TypedModel, condition: OutletId) -> bool {
    let (given, mut pending, mut seen) =
        (input_symbols(model), vec![condition.node], HashSet::new());
    while let Some(node) = pending.pop().map(|id| model.node(id)) {
        match node.op_as::<Dims>() {
            Some(op)
                if op.elements.iter().all(|dim| {
                    dim.as_i64().is_some()
                        || matches!(dim, TDim::Sym(symbol) if given.contains(symbol))
                }) => {}
            Some(_) => return false,
            None => pending
                .extend(node.inputs.iter().map(|input| input.node).filter(|&id| seen.insert(id))),
        }
    }
    true
}

/// Gives one output the same fact in both branches, with a new symbol for each length that differs.
/// If it is a sequence, the result says what it holds.
fn reconcile(outer: &Builder, bodies: &mut [Body; 2], slot: usize) -> TractResult<Option<Items>> {
    let mut sides = bodies
        .each_mut()
        .map(|body| (body.model.outputs[slot], Builder::new(&mut body.model, outer.name())));
    let [first, second] = sides.each_ref().map(|(output, b)| b.fact(*output).without_value());
    ensure!(
        first.datum_type == second.datum_type,
        "its branches give {:?} and {:?} as the output {slot}",
        first.datum_type,
        second.datum_type
    );
    let differing = (0..first.rank()).filter(|&axis| first.shape[axis] != second.shape[axis]);
    let symbols: Vec<_> = differing.map(|axis| (axis, outer.new_symbol())).collect();
    let [first, second] = sides.each_ref().map(|(output, b)| b.items(*output));
    for (output, b) in &mut sides {
        b.model.outputs[slot] = b.fit_axes(*output, Fitting::Define, symbols.clone())?;
    }
    first.zip(second).map(|(first, second)| first.with(&second)).transpose()
}
