//! Finds the samplers that an exporter has rewritten as a uniform draw and arithmetic.
//!
//! The law stays the same, but PyTorch's own sampler uses the generator in another way. A model may also
//! have been written like that, so all that can be given is a warning.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::logic::{CompGTE, CompLT, Iff};
use tract_nnef::tract_core::ops::math::{Add, Div, Floor, Ln, Mul, Neg, Sub, Tan};
use tract_random::Draw;
use tract_random::internal::BasicLaw;
use tract_random_engine::ops::{Assume, Barrier, Fit, Hint, is_binary, is_unary, moves_elements};
use tract_random_engine::sealed::Inner;

use crate::Imitation;

/// A warning for each node that draws PyTorch's numbers, and looks like an exporter's rewrite.
pub fn torch_warnings(model: &TypedModel) -> Vec<String> {
    let warning = |node: &TypedNode| {
        let draw =
            Draw::of(node.op()).filter(|draw| draw.generator_name() == Imitation::Torch.name())?;
        let Some(BasicLaw::Uniform { low, high }) = BasicLaw::of(draw) else { return None };
        let calls =
            origin(model, node, (low, high) != (0.0, 1.0)).filter(|_| !draw.is_noiseless())?;
        Some(format!(
            "{draw} looks like an export of {calls}. If it is, its values and those of all later draws differ from PyTorch's, which draws that in another way"
        ))
    };
    model.nodes().iter().filter_map(warning).collect()
}

/// The PyTorch calls that export to a uniform with these readers.
fn origin(model: &TypedModel, draw: &TypedNode, has_own_bounds: bool) -> Option<&'static str> {
    let readers = |node: &TypedNode| {
        Vec::from_iter(
            node.outputs[0].successors.iter().map(|inlet| (model.node(inlet.node), inlet.slot)),
        )
    };
    let is_read_by = |node: &TypedNode, is_op: fn(&dyn TypedOp) -> bool| {
        readers(node).iter().any(|(reader, _)| is_op(reader.original()))
    };
    let is_cast = |op: &dyn TypedOp| op.is::<Cast>();
    let gives_floats = |node: &TypedNode| node.outputs[0].fact.datum_type.is_float();
    let is_widened = |node: &TypedNode| {
        [draw, node].map(|node| node.outputs[0].fact.datum_type) == [DatumType::F32, DatumType::F64]
    };
    // The draw, and what it is scaled or shifted to. Each is marked if it falls as the draw rises.
    let mut values = vec![(draw, false)];
    while let Some((value, is_negated)) = values.pop() {
        for (reader, slot) in readers(value) {
            let with_scalar = || {
                let other = reader
                    .inputs
                    .get(usize::from(slot == 0))
                    .and_then(|&other| model.outlet_fact(other).ok());
                other.is_some_and(|other| other.shape.volume().is_one())
            };
            let only_forwards = moves_elements(reader.inner())
                || reader.op_is::<Barrier>()
                || slot == 0
                    && (reader.op_is::<Fit>()
                        || reader.op_is::<Assume>()
                        || reader.op_is::<Hint>());
            match reader.original() {
                _ if only_forwards => values.push((reader, is_negated)),
                op if is_cast(op)
                    && is_widened(reader)
                    && is_read_by(reader, is_binary::<CompLT>) =>
                {
                    return Some("bernoulli_ with an f64 tensor");
                }
                op if is_cast(op) && gives_floats(reader) => values.push((reader, is_negated)),
                op if is_unary::<Neg>(op) => values.push((reader, !is_negated)),
                op if (is_binary::<Add>(op) || is_binary::<Mul>(op) || is_binary::<Div>(op))
                    && with_scalar() =>
                {
                    values.push((reader, is_negated))
                }
                op if is_binary::<Sub>(op) && with_scalar() => {
                    values.push((reader, is_negated != (slot == 1)))
                }
                op if is_unary::<Floor>(op) || is_cast(op) => return Some("randint or random_"),
                op if is_unary::<Ln>(op)
                    && (is_negated || is_read_by(value, is_binary::<CompGTE>)) =>
                {
                    return Some("exponential_, geometric_ or gumbel_softmax");
                }
                op if is_unary::<Tan>(op) => return Some("cauchy_"),
                op if is_binary::<CompLT>(op) && with_scalar() && is_read_by(reader, is_cast) => {
                    return Some("bernoulli_ with a number, or of a Dropout of whole channels");
                }
                op if is_binary::<Mul>(op)
                    && has_own_bounds
                    && is_read_by(reader, |op| op.is::<Iff>()) =>
                {
                    return Some("rrelu");
                }
                _ => (),
            }
        }
    }
    None
}
