//! Converts a model to half precision, and keeps the law of its noise.

mod kept;

use std::cell::RefCell;

use tract_nnef::internal::translator::Translate;
use tract_nnef::internal::*;
use tract_nnef::tract_core::floats::FloatPrecisionTranslator;
use tract_nnef::tract_core::ops::cast::cast;
use tract_nnef::tract_core::ops::math::{max, min};
use tract_nnef::tract_core::transform::ModelTransform;
use tract_random_engine::errors::AcrossTract;
use tract_random_engine::ops::halve_precision;

use crate::control_flow::bodies_mut;
use crate::draw::{BasicLaw, Draw};
use crate::sealing::seal_from;
use crate::stock_generator::f16_below;

/// Converts a model from `f32` to `f16`, keeping its noise up to rounding.
///
/// Random nodes give `f16` themselves, so a uniform never rounds up to `high` as it does after tract's
/// own `f32_to_f16`. Where `f16` would change a law, `f32` stays: for the constant parameters of a
/// draw, and from a draw through elementwise ops to a comparison or a cast to an integer.
#[derive(Debug, Clone, Copy, Default)]
pub struct F32ToF16;

impl ModelTransform for F32ToF16 {
    fn name(&self) -> StaticName {
        "tract_random_f32_to_f16".into()
    }

    fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        *model = halve(model)?;
        Ok(())
    }
}

tract_nnef::tract_core::register_simple_model_transform!("tract_random_f32_to_f16", F32ToF16);

fn halve(model: &TypedModel) -> TractResult<TypedModel> {
    let mut model = model.clone();
    seal_from(&mut model, 0)?;
    let model = &model;
    let halving =
        Halving { kept: kept::in_single_precision(model)?, converted: RefCell::default() };
    let mut halved = halving.translate_model(model).without_wrappers()?;
    for slot in 0..halved.outputs.len() {
        let output = halved.outputs[slot];
        halved.outputs[slot] = halving.convert(&mut halved, output, DatumType::F16)?;
        if let Some(label) = halved.outlet_labels.remove(&output) {
            halved.set_outlet_label(halved.outputs[slot], label)?;
        }
    }
    seal_from(&mut halved, 0)?;
    Ok(halved)
}

/// Translates one graph. tract's own translator converts the ordinary nodes.
struct Halving {
    /// For each node of the source, whether it stays in `f32`.
    kept: Vec<bool>,
    /// For values of the target, their copy in the other of the two types.
    converted: RefCell<HashMap<OutletId, OutletId>>,
}

impl std::fmt::Debug for Halving {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("to f16")
    }
}

impl Translate<TypedFact, Box<dyn TypedOp>, TypedFact, Box<dyn TypedOp>> for Halving {
    fn translate_node(
        &self,
        source: &TypedModel,
        node: &TypedNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
    ) -> TractResult<TVec<OutletId>> {
        let (is_kept, draw) = (self.kept[node.id], Draw::of(node.op()));
        let working_type = if is_kept { DatumType::F32 } else { DatumType::F16 };
        let mut inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        for (slot, input) in inputs.iter_mut().enumerate() {
            // A draw reads parameters of any type.
            let must_match = draw.is_none_or(|draw| draw.data_input() == Some(slot));
            if must_match && source.outlet_fact(node.inputs[slot])?.datum_type == DatumType::F32 {
                *input = self.convert(target, *input, working_type)?;
            }
        }
        if let Some(draw) = draw {
            let datum_type = match node.outputs[0].fact.datum_type {
                DatumType::F32 => working_type,
                other => other,
            };
            return target.wire_node(
                &node.name,
                draw.clone().with_datum_type(datum_type).into_op(),
                &inputs,
            );
        }
        if is_kept {
            return target.wire_node(&node.name, node.op.clone(), &inputs);
        }

        let mut node = node.clone();
        halve_precision(&mut node);
        if bodies_mut(&mut node)?.is_empty() {
            let mapping = node.inputs.iter().copied().zip(inputs).collect();
            let stock = FloatPrecisionTranslator::new(DatumType::F32, DatumType::F16);
            return stock.translate_node(source, &node, target, &mapping);
        }
        for body in bodies_mut(&mut node)? {
            *body = halve(body)?;
        }
        target.wire_node(&node.name, node.op, &inputs)
    }
}

impl Halving {
    /// Converts a value to `f32` or `f16`, if it has the other of the two types.
    fn convert(
        &self,
        model: &mut TypedModel,
        value: OutletId,
        to: DatumType,
    ) -> TractResult<OutletId> {
        let fact = model.outlet_fact(value)?;
        let from = if to == DatumType::F16 { DatumType::F32 } else { DatumType::F16 };
        if fact.datum_type != from || !fact.is_plain() {
            return Ok(value);
        }
        if let Some(&copy) = self.converted.borrow().get(&value) {
            return Ok(copy);
        }
        let name = format!("{}.{}.as_{to:?}", model.node(value.node).name, value.slot);
        let bounded =
            if to == DatumType::F16 { within_bounds(model, &name, value)? } else { value };
        let copy = model.wire_node(name, cast(to), &[bounded])?[0];
        self.converted.borrow_mut().insert(value, copy);
        Ok(copy)
    }
}

/// Clamps a uniform draw in `f32` so that rounding it to the nearest `f16` leaves it in its range.
fn within_bounds(model: &mut TypedModel, name: &str, value: OutletId) -> TractResult<OutletId> {
    let law = Draw::of(model.node(value.node).op()).and_then(BasicLaw::of);
    let Some(BasicLaw::Uniform { low, high }) = law else { return Ok(value) };
    let nearest = f16::from_f64(low);
    let (least, most) =
        (if nearest.to_f64() < low { -f16_below(-low) } else { nearest }, f16_below(high));
    if least > most {
        return Ok(value);
    }
    let mut clamped = value;
    for (side, op, bound) in [("least", max(), least), ("most", min(), most)] {
        let bound = model.add_const(format!("{name}.{side}"), tensor0(bound.to_f32()))?;
        clamped =
            wire_with_rank_broadcast(format!("{name}.at_{side}"), model, op, &[clamped, bound])?[0];
    }
    Ok(clamped)
}
