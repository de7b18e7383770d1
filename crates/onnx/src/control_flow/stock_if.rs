//! If, for a framework without our importer. tract's converter builds the node, and our `If` takes
//! its place if a branch has a random node.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::tract_core::ops::logic::IfThenElse;
use tract_random_engine_onnx::Converted;

use crate::fallback::stock;
use crate::random::holds_random_nodes;

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    let (op, closures) = stock(ctx, node)?;
    Ok((if holds_random_nodes(node) { Box::new(RandomIf(op)) } else { op }, closures))
}

/// tract's If for inference, except that it is never evaluated ahead of time and becomes ours.
#[derive(Debug, Clone)]
struct RandomIf(Box<dyn InferenceOp>);

impl PartialEq for RandomIf {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl Eq for RandomIf {}

impl Op for RandomIf {
    fn name(&self) -> StaticName {
        "If".into()
    }

    not_a_typed_op!();
}

impl EvalOp for RandomIf {
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        self.0.eval(ctx, inputs)
    }
}

impl InferenceOp for RandomIf {
    fn infer_facts(
        &mut self,
        inputs: TVec<&InferenceFact>,
        outputs: TVec<&InferenceFact>,
        observed: TVec<&InferenceFact>,
    ) -> TractResult<(TVec<InferenceFact>, TVec<InferenceFact>, TVec<InferenceFact>)> {
        self.0.infer_facts(inputs, outputs, observed)
    }

    fn nboutputs(&self) -> TractResult<usize> {
        self.0.nboutputs()
    }

    fn to_typed(
        &self,
        source: &InferenceModel,
        node: &InferenceNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
    ) -> TractResult<TVec<OutletId>> {
        // tract's op is built on inputs without values, so that it is not run, and then taken over.
        let (mut scratch, mut sources) = (TypedModel::default(), HashMap::new());
        for (slot, input) in node.inputs.iter().enumerate() {
            sources.insert(
                *input,
                scratch.add_source(
                    slot.to_string(),
                    target.outlet_fact(mapping[input])?.without_value(),
                )?,
            );
        }
        let outputs = self.0.to_typed(source, node, &mut scratch, &sources)?;
        let built = outputs
            .first()
            .and_then(|output| scratch.node(output.node).op_as::<IfThenElse>())
            .context("tract built no If")?;
        let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        target.wire_node(&node.name, tract_random::internal::If::from(built.clone()), &inputs)
    }

    as_op!();
}
