//! Finds each Dropout in a graph, and lets it act as in inference.
//!
//! A Dropout is stored as `select(mask, x / keep, 0)`, where the mask is a Bernoulli draw of the
//! probability `keep`. Without noise the mask keeps everything, and the division has to go too. In an
//! archive, tract may have turned it into a product, or folded it into a constant `x` or the nodes that give `x`.

mod scalars;
mod spelled_out;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cast::{Cast, cast};
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::identity::Identity;
use tract_nnef::tract_core::ops::logic::{And, Iff};
use tract_nnef::tract_core::ops::math::{Div, Mul, Recip, mul};
use tract_random_engine::graph::{add_constant, relink};
use tract_random_engine::ops::moves_elements;
use tract_random_engine::sealed::Inner;

use spelled_out::{Findings, Layer};
use tract_random_engine::sealing::seal_node;

use crate::control_flow::bodies_mut;
use crate::control_flow::holds_draws;
use crate::draw::DrawInternals;
use crate::draw::OnnxOp;
use crate::draw::{Argument, Draw, Shape};
use crate::ops::NoiseSwitch;
use crate::sealing::seal_from;

/// When the Dropouts of a model are to act as in inference.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inference {
    Always,
    /// In the runs of a session that is told to give no noise.
    OnRequest,
}

/// Rewires every Dropout that it is sure of, and returns a refusal if there is another.
pub(super) fn rewire(model: &mut TypedModel, when: Inference) -> TractResult<Option<String>> {
    let was_written = model.properties.contains_key("tract_nnef_ser_version");
    let mut rewiring = Rewiring { when, was_written, refusal: None, names: 0 };
    rewiring.graph(model, false)?;
    Ok(rewiring.refusal)
}

struct Rewiring {
    when: Inference,
    /// Whether tract wrote the model as NNEF. The first release did that without marking Dropout.
    was_written: bool,
    refusal: Option<String>,
    /// How many nodes have been named.
    names: usize,
}

/// The probability of keeping an element.
#[derive(Clone, Copy)]
enum Keep {
    Known(f64),
    Computed(OutletId),
}

/// A node that picks between its scaled input and 0.
struct Select {
    node: usize,
    /// The input of the product or quotient before it that is the scale, if that is still apart.
    scale: Option<InletId>,
}

impl Rewiring {
    fn graph(&mut self, model: &mut TypedModel, is_body: bool) -> TractResult<()> {
        let (names, first_new, mut layers) = (self.names, model.nodes.len(), Vec::new());
        for id in 0..model.nodes.len() {
            if !holds_draws(model.node(id)) {
                continue;
            }
            let Some(draw) = Draw::of(model.node(id).op()).cloned() else {
                // The random nodes of a body that cannot be changed still have their means.
                match bodies_mut(model.node_mut(id)) {
                    Ok(bodies) => bodies.into_iter().try_for_each(|body| self.graph(body, true))?,
                    Err(error) => self.refusal = Some(error.to_string()),
                }
                continue;
            };
            if let Some(keep) = keep_of(model, id, &draw)?
                && let Some(selects) = self.recognise(model, id, &draw, keep, is_body)?
            {
                let mut mask = draw;
                mask.provenance_mut().onnx_op = Some(OnnxOp::Dropout);
                model.node_mut(id).op = mask.into_op();
                selects.iter().try_for_each(|select| self.unscale(model, select, keep))?;
                continue;
            }
            let found = Findings::of(model, model.node(id), &draw);
            if found.is_in_doubt() {
                self.refusal = Some(format!(
                    "{draw} looks like a dropout whose scale cannot be found, so it cannot run without noise: export the model in inference mode"
                ));
            }
            layers.extend(found.layers);
        }
        layers.iter().try_for_each(|layer| self.bypass(model, layer))?;
        if !layers.is_empty() {
            relink(model);
        }
        if self.names > names {
            seal_from(model, first_new).and_then(|()| model.compact())
        } else {
            Ok(())
        }
    }

    /// Makes the last node of a dropout that is spelled out give what it gives in inference.
    fn bypass(&mut self, model: &mut TypedModel, layer: &Layer) -> TractResult<()> {
        self.names += 1;
        let node = model.node(layer.node).clone();
        let (name, fact) =
            (format!("{}.inference.{}", node.name, self.names), &node.outputs[0].fact);
        let constant = |model: &mut TypedModel, datum_type: DatumType| {
            let one = tensor0(true).cast_to_dt(datum_type)?.into_owned();
            add_constant(model, &name, one.broadcast_into_rank(fact.rank())?)
        };
        let quiet = layer.input.map_or_else(|| constant(model, fact.datum_type), Ok)?;
        // The node keeps its readers and its name, and a copy of it does its work.
        let noisy = model.add_node(&name, node.op.clone(), tvec![fact.clone()])?;
        model.node_mut(noisy).inputs.clone_from(&node.inputs);
        let (op, inputs): (Box<dyn TypedOp>, _) = match self.when {
            Inference::OnRequest => (Box::new(NoiseSwitch), vec![noisy.into(), quiet]),
            Inference::Always if model.outlet_fact(quiet)?.shape == fact.shape => {
                (Box::new(Identity), vec![quiet])
            }
            Inference::Always => {
                (Box::new(Iff), vec![constant(model, DatumType::Bool)?, quiet, noisy.into()])
            }
        };
        (model.node_mut(layer.node).op, model.node_mut(layer.node).inputs) = (op, inputs);
        if self.when == Inference::Always { seal_node(model, layer.node) } else { Ok(()) }
    }

    /// The selects of a draw, if it is a Dropout's mask.
    fn recognise(
        &mut self,
        model: &TypedModel,
        id: usize,
        draw: &Draw,
        keep: Keep,
        is_body: bool,
    ) -> TractResult<Option<Vec<Select>>> {
        let (mut selects, mut is_read_otherwise) = (Vec::new(), false);
        let mut masks = vec![OutletId::new(id, 0)];
        while let Some(mask) = masks.pop() {
            is_read_otherwise |= is_body && model.outputs.contains(&mask);
            for inlet in model.outlet_successors(mask) {
                let node = model.node(inlet.node);
                let is_copy =
                    node.op_is::<Cast>() && node.outputs[0].fact.datum_type == DatumType::Bool;
                if moves_elements(node.inner()) || is_copy {
                    masks.push(node.id.into());
                } else if node.inner_is::<Iff>()
                    && inlet.slot == 0
                    && value(model, node.inputs[2]) == Some(0.0)
                {
                    selects.push(Select {
                        node: node.id,
                        scale: scale_of(model, node.inputs[1], keep),
                    });
                } else {
                    // The mask that a Dropout gives out passes through an And.
                    is_read_otherwise |=
                        !node.inner_as::<TypedBinOp>().is_some_and(|op| op.0.is::<And>());
                }
            }
        }
        if draw.is_dropout() {
            if selects.is_empty() && is_read_otherwise {
                self.refusal = Some(format!(
                    "{draw} is a Dropout whose scale cannot be found, so it cannot run without noise: use the ONNX file"
                ));
            }
            return Ok(Some(selects));
        }
        if !selects.is_empty() && selects.iter().all(|select| select.scale.is_some()) {
            return Ok(Some(selects));
        }
        // A Dropout never picks a model's input, or the tensor that it is like, without a scale.
        let like = (draw.shape == Shape::Like).then(|| model.node(id).inputs[draw.like_input()]);
        let may_hide_a_scale = |select: &Select| {
            let picked = model.node(select.node).inputs[1];
            Some(picked) != like && !model.inputs.contains(&picked)
        };
        let is_in_doubt =
            selects.iter().any(may_hide_a_scale) || is_body && model.outputs.contains(&id.into());
        if self.was_written && is_in_doubt {
            self.refusal = Some(format!(
                "{draw} may be a Dropout whose scale was folded into other nodes, so it cannot run without noise: use the ONNX file, or give it onnx_op = \"Dropout\" or \"Bernoulli\" in graph.nnef"
            ));
        }
        Ok(None)
    }

    /// Gives a select the input that it has in inference.
    fn unscale(&mut self, model: &mut TypedModel, select: &Select, keep: Keep) -> TractResult<()> {
        let scaled = model.node(select.node).inputs[1];
        let (datum_type, rank) =
            model.outlet_fact(scaled).map(|fact| (fact.datum_type, fact.rank()))?;
        let stem = model.node(select.node).name.clone();
        let mut name = || {
            self.names += 1;
            format!("{stem}.inference.{}", self.names)
        };
        let one = tensor0(1f32).cast_to_dt(datum_type)?.into_owned().broadcast_into_rank(rank)?;
        let one = model.add_const(name(), one)?;
        // The node that gives the scaled value may have other readers, so it is copied.
        let (op, mut inputs, slot, quiet) = match select.scale {
            Some(InletId { node, slot }) => {
                (model.node(node).op.clone(), model.node(node).inputs.clone(), slot, one)
            }
            None => {
                let keep = match keep {
                    Keep::Known(keep) => model.add_const(name(), tensor0(keep))?,
                    Keep::Computed(keep) => keep,
                };
                let keep = model.wire_node(name(), cast(datum_type), &[keep])?[0];
                let keep = wire_with_rank_broadcast(name(), model, mul(), &[keep, one])?[0];
                (mul().into(), vec![scaled, one], 1, keep)
            }
        };
        inputs[slot] = match self.when {
            Inference::OnRequest => {
                model.wire_node(name(), NoiseSwitch, &[inputs[slot], quiet])?[0]
            }
            Inference::Always => {
                let all = model.add_const(name(), tensor0(true).broadcast_into_rank(rank)?)?;
                if model.outlet_fact(scaled)?.shape == model.node(select.node).outputs[0].fact.shape
                {
                    model.add_edge(all, InletId::new(select.node, 0))?;
                }
                quiet
            }
        };
        let unscaled = model.wire_node(name(), op, &inputs)?[0];
        model.add_edge(unscaled, InletId::new(select.node, 1))
    }
}

/// The probability of a draw that is marked as a Dropout's mask, or has the form of one.
fn keep_of(model: &TypedModel, id: usize, draw: &Draw) -> TractResult<Option<Keep>> {
    let node = model.node(id);
    let has_the_form = draw.provenance().onnx_op.is_none()
        && draw.distribution().name() == "bernoulli"
        && node.outputs[0].fact.datum_type == DatumType::Bool
        && !matches!(draw.shape, Shape::OfParameters(_));
    if !draw.is_dropout() && !has_the_form {
        return Ok(None);
    }
    let Argument::Constant(keep) = draw.arguments()[0] else {
        let keep = node.inputs[draw.argument_inputs().start];
        let is_scalar = model.outlet_fact(keep)?.shape.volume().is_one();
        let known = value(model, keep).map_or(Keep::Computed(keep), Keep::Known);
        return Ok((is_scalar || draw.is_dropout()).then_some(known));
    };
    Ok(Some(Keep::Known(keep.to_f64())))
}

/// The value of a constant whose elements are all the same.
fn value(model: &TypedModel, outlet: OutletId) -> Option<f64> {
    model.outlet_fact(outlet).ok()?.uniform.as_ref()?.cast_to_scalar().ok()
}

/// The input of the node that gives `scaled` by which it divides by `keep`, if it does.
fn scale_of(model: &TypedModel, scaled: OutletId, keep: Keep) -> Option<InletId> {
    let node = model.node(scaled.node);
    let op = &node.inner_as::<TypedBinOp>()?.0;
    let (slots, is_reciprocal) = match () {
        _ if op.is::<Mul>() => (0..2, true),
        _ if op.is::<Div>() => (1..2, false),
        _ => return None,
    };
    let is_scale = |&slot: &usize| {
        let operand = node.inputs[slot];
        let is_scalar = model.outlet_fact(operand).is_ok_and(|fact| fact.shape.volume().is_one());
        is_scalar
            && match (keep, value(model, operand)) {
                (Keep::Known(keep), Some(scale)) => {
                    is_scale_of(keep, scale, is_reciprocal, node.outputs[0].fact.datum_type)
                }
                (Keep::Known(_), None) => false,
                (Keep::Computed(keep), _) => {
                    origin(model, operand) == (origin(model, keep).0, is_reciprocal)
                }
            }
    };
    slots.rev().find(is_scale).map(|slot| InletId::new(node.id, slot))
}

/// Whether `scale` is `keep`, or its reciprocal, but for the rounding of this type.
fn is_scale_of(keep: f64, scale: f64, is_reciprocal: bool, datum_type: DatumType) -> bool {
    let exact = if is_reciprocal { 1.0 / keep } else { keep };
    if datum_type != DatumType::F16 {
        return (scale / exact - 1.0).abs() < 1e-6;
    }
    // A small `keep` loses digits in `f16`, and its reciprocal may overflow.
    let rounding = 2e-3 + f16::MIN_POSITIVE_SUBNORMAL.to_f64() / keep;
    let largest = f16::MAX.to_f64();
    (scale.min(largest) / exact.min(largest) - 1.0).abs() < rounding
}

/// The value that this one is a copy of in another type or rank, and whether it is its reciprocal.
fn origin(model: &TypedModel, mut outlet: OutletId) -> (OutletId, bool) {
    let mut is_reciprocal = false;
    loop {
        let node = model.node(outlet.node);
        if node.inner_as::<ElementWiseOp>().is_some_and(|op| op.0.is::<Recip>()) {
            is_reciprocal = !is_reciprocal;
        } else if !node.op_is::<Cast>() && !node.inner_is::<AxisOp>() {
            return (outlet, is_reciprocal);
        }
        outlet = node.inputs[0];
    }
}
