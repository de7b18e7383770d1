//! Finds dropout that a graph spells out as a uniform draw and arithmetic.
//!
//! Keras, PyTorch's dropout of whole channels, stochastic depth and `convert --stock` all give that.
//! Without noise the uniform is its mean, so the result is scaled, or zero, and not the input.

use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_random_engine::ops::{is_elementwise, moves_elements};
use tract_random_engine::sealed::Inner;

use crate::control_flow::subgraphs;
use crate::draw::Draw;

/// What to tell a user who runs the model without noise.
#[doc(hidden)]
pub fn no_noise_warnings(model: &TypedModel) -> Vec<String> {
    let warning = |node: &TypedNode| {
        let draw = Draw::of(node.op()).filter(|_| is_written_out_dropout(model, node))?;
        Some(format!(
            "{draw} looks like a dropout that the exporter spelled out. Without noise its input stays scaled, or is dropped whole: export the model in inference mode"
        ))
    };
    let in_bodies = |node| subgraphs(node).bodies.into_iter().flat_map(no_noise_warnings);
    model.nodes().iter().flat_map(|node| warning(node).into_iter().chain(in_bodies(node))).collect()
}

/// Whether a uniform becomes a mask, which is applied together with a scale.
pub(super) fn is_written_out_dropout(model: &TypedModel, node: &TypedNode) -> bool {
    let is_uniform =
        Draw::of(node.op()).is_some_and(|draw| draw.distribution().name() == "uniform");
    let is_scalar =
        |input: &OutletId| model.outlet_fact(*input).is_ok_and(|fact| fact.shape.volume().is_one());
    let scales = |node: &TypedNode| {
        matches!(&*node.op.name(), "Mul" | "Div") && node.inputs.iter().any(is_scalar)
    };
    // Values that follow from the draw and numbers alone, and whether each is a mask yet.
    let mut values = Vec::from_iter(is_uniform.then_some((node, false)));
    let mut seen = HashSet::new();
    while let Some((value, is_mask)) = values.pop() {
        for inlet in &value.outputs[0].successors {
            let reader = model.node(inlet.node);
            let others = || reader.inputs.iter().filter(|input| input.node != value.id);
            let name = reader.op.name();
            let applies = name == "Mul" || name == "Iff" && inlet.slot == 0;
            if is_mask
                && (scales(reader)
                    || applies && others().any(|input| scales(model.node(input.node))))
            {
                return true;
            }
            let passes_on = moves_elements(reader.inner()) || is_elementwise(reader.inner());
            if passes_on && others().all(is_scalar) && seen.insert(reader.id) {
                let masks = matches!(&*name, "LT" | "LTE" | "GT" | "GTE" | "Floor");
                values.push((reader, is_mask || masks));
            }
        }
    }
    false
}
