//! When two Ranges share a length that is found during the run, tract may take the derived one for
//! the length's definition, and fails with "Undetermined symbol". If the two also share their start
//! and step, the second is a cast of the first.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::array::Range;
use tract_onnx::tract_hir::tract_core::ops::{array::Range as TypedRange, cast::cast};

use crate::Converted;

pub(super) fn convert(_: &ParsingContext, _: &NodeProto) -> Converted {
    Ok((expand(SharedRange), vec![]))
}

#[derive(Debug, Clone)]
struct SharedRange;

/// The start, step and length of a Range node that counts in whole numbers up to a run-time limit.
fn sequence<'m>(model: &'m TypedModel, node: &'m TypedNode) -> Option<([f64; 2], &'m ShapeFact)> {
    let constant = |slot: usize| model.outlet_fact(node.inputs[slot]).ok()?.konst.as_ref();
    let whole = |slot: usize| {
        constant(slot)?.cast_to_scalar::<f64>().ok().filter(|value| value.fract() == 0.0)
    };
    if node.op_is::<TypedRange>() && constant(1).is_none() {
        Some(([whole(0)?, whole(2)?], &node.outputs[0].fact.shape))
    } else {
        None
    }
}

impl Expansion for SharedRange {
    fn name(&self) -> StaticName {
        Range.name()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        Expansion::rules(&Range, s, inputs, outputs)
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let outputs = Range.wire(name, model, inputs)?;
        let (second, datum_type) =
            (model.node(outputs[0].node), model.outlet_fact(outputs[0])?.datum_type);
        let first = sequence(model, second).and_then(|own| {
            model.nodes()[..second.id].iter().find(|node| sequence(model, node) == Some(own))
        });
        match first.map(|first| first.id) {
            Some(first) => {
                model.wire_node(format!("{name}.shared"), cast(datum_type), &[first.into()])
            }
            None => Ok(outputs),
        }
    }
}
